//! Reads from a job's folder what has become of the job.

use std::io;

use wakeline_domain::{CheckIn, Evidence, JobId, JobState, LogCopy, NewsKind, Outcome};
use wakeline_evidence::{OutputBuffer, Secrets};

use super::restart::restart;
use crate::{
    Spool, Stream,
    log::{self, reading::Logs},
    reason,
    spool::stored::{CheckedIn, Ended, Found, Started, Starting, StoredCheckIn, StoredJob},
};

pub enum Status {
    /// It has no folder among the unacknowledged jobs.
    Gone,
    Launching,
    Running,
    /// Its supervisor had died, and it has just been started again.
    Restarted,
    /// Its launcher or supervisor gave up, or died, before the command was started.
    Abandoned,
    Ended(Box<Ended>),
}

/// If the supervisor has died, this also kills what is left of the job, and starts it again if it
/// is restartable. It may block for seconds.
pub fn inspect(spool: &Spool, id: JobId) -> io::Result<Status> {
    let dir = spool.job(id);
    // The lock first: a supervisor that ends between two looks must not seem to have left no result.
    let owned = dir.is_owned()?;
    let (code, detail) = match dir.read::<Ended>()? {
        Found::Intact(ended) => return Ok(Status::Ended(Box::new(ended))),
        _ if owned && dir.has::<Started>()? => return Ok(Status::Running),
        _ if owned => return Ok(Status::Launching),
        Found::Damaged => (reason::RESULT_UNREADABLE, "its result on disk is damaged"),
        Found::Absent if dir.has::<Starting>()? => {
            (reason::SUPERVISOR_DIED, "its supervisor was killed, or the machine restarted")
        }
        Found::Absent if dir.path().is_dir() => return Ok(Status::Abandoned),
        Found::Absent => return Ok(Status::Gone),
    };

    let killed = dir.read::<Started>()?.intact().map(|started| started.kill());
    let detail = match dir.read()?.intact().filter(|_| code == reason::SUPERVISOR_DIED) {
        None => detail.to_owned(),
        Some(recipe) => match restart(spool, id, recipe) {
            Ok(()) => return Ok(Status::Restarted),
            Err(cause) => format!("{detail}; it could not be started again, because {cause}"),
        },
    };
    let detail = match killed {
        Some(Ok(false)) => detail,
        Some(Ok(true)) => format!("{detail}; the processes that were left have been killed"),
        Some(Err(error)) => format!("{detail}; its processes could not be killed: {error}"),
        None => format!("{detail}; its processes are not known, and may still be running"),
    };
    let (outcome, evidence) = wakeline_evidence::sanitize(
        Outcome::new(JobState::OutcomeUnknown).because(code, detail),
        from_logs(spool, id, JobState::OutcomeUnknown)?,
        &Secrets::default(),
    );
    Ok(Status::Ended(Box::new(Ended { outcome, evidence })))
}

/// The job's check-in that comes after so many others, with its last lines. It may block for seconds.
pub fn check_in(spool: &Spool, id: JobId, after: usize) -> io::Result<Option<CheckIn>> {
    let stored = spool.job(id).read::<CheckedIn>()?.intact().unwrap_or_default();
    let Some(StoredCheckIn { kind, detail, duration }) = stored.all.into_iter().nth(after) else {
        return Ok(None);
    };
    let said =
        if kind == NewsKind::Ready { CheckIn::ready(detail) } else { CheckIn::quiet(detail) };
    let outcome = Outcome { duration: Some(duration), ..said.outcome };
    // As for a success: nothing has failed, so there is no cause to look for.
    let evidence = from_logs(spool, id, JobState::Succeeded)?;
    Ok(Some(CheckIn { kind, outcome, evidence }))
}

/// Absent if the job keeps its output to itself, or if that cannot be read.
pub fn log_copy(spool: &Spool, id: JobId) -> Option<[LogCopy; 2]> {
    spool.job(id).read::<StoredJob>().ok()?.intact().filter(|record| !record.no_tail)?;
    let copy = |stream| spool.log(id, stream).ok()??.copy().ok();
    Some([copy(Stream::Stdout)?, copy(Stream::Stderr)?])
}

fn from_logs(spool: &Spool, id: JobId, state: JobState) -> io::Result<Evidence> {
    let no_tail = spool.job(id).read::<StoredJob>()?.intact().is_none_or(|record| record.no_tail);
    let logs = Logs::on_disk(id, Some(spool)).ok().and_then(Result::ok);
    let streams = [Stream::Stdout, Stream::Stderr].map(|stream| {
        // Only the supervisor knows the job's secrets, and it has already masked them in the log.
        let mut output = OutputBuffer::new(&Secrets::default());
        _ = logs.as_ref().map(|logs| logs.stream(stream).pour_into(&mut output));
        output
    });
    Ok(log::evidence(streams, state, no_tail))
}
