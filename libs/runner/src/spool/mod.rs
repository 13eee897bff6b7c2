//! The folder that launchers, supervisors and the runner share.
//!
//! A job's folder moves from `new/` to `open/` to `done/`, each time by one rename.

pub(crate) mod fifo;
mod job_dir;
mod room;
pub(crate) mod stored;

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

pub(crate) use job_dir::{JobDir, LOCK};
pub use room::{FinishedLogs, Space};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use wakeline_domain::{JobId, RunnerId};

use self::stored::Stored;
use crate::{Log, Stream};

/// Being put together by a launcher. The runner does not look here.
const NEW: &str = "new";
/// The result is not acknowledged yet.
const OPEN: &str = "open";
/// The service did not know the job, as when the stack was started with another database. Each new
/// runner tries it again.
const STRAY: &str = "stray";
/// Kept only for its logs.
const DONE: &str = "done";

/// In the order in which a folder moves, so that a move cannot hide it.
const SEARCHED: [&str; 4] = [STRAY, OPEN, STRAY, DONE];

const KEEP_DONE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const KEEP_STRAY: Duration = Duration::from_secs(90 * 24 * 60 * 60);
const KEEP_NEW: Duration = Duration::from_secs(60 * 60);

/// The folder that holds the runner's id, and each job's record, logs and result.
#[derive(Debug, Clone)]
pub struct Spool {
    dir: PathBuf,
    runner_id: RunnerId,
}

impl Spool {
    /// Opens `$WAKELINE_HOME/jobs`, creating it if need be.
    pub fn open(dir: &Path) -> io::Result<Self> {
        let dir = std::path::absolute(dir)?;
        for part in [NEW, OPEN, STRAY, DONE] {
            create_private_dir(&dir.join(part)).map_err(at(&dir))?;
        }
        let id_file = dir.join("runner-id");
        let runner_id = runner_id(&dir, &id_file).map_err(at(&id_file))?;
        Ok(Self { dir, runner_id })
    }

    pub fn runner_id(&self) -> &RunnerId {
        &self.runner_id
    }

    /// Whether a runner is at work on this spool.
    pub fn has_runner(&self) -> io::Result<bool> {
        JobDir::is_held(self.runner_lock()?)
    }

    /// The jobs whose result the service has not acknowledged, running ones included.
    pub fn unacknowledged(&self) -> io::Result<Vec<JobId>> {
        self.jobs_in(OPEN)
    }

    /// Asks a job to stop, without the service. False if it is not running here.
    pub fn stop(&self, id: JobId) -> io::Result<bool> {
        self.find(id).map_or(Ok(false), |job| job.is_owned().inspect(|_| job.ask_to_stop()))
    }

    fn jobs_in(&self, part: &str) -> io::Result<Vec<JobId>> {
        let mut ids = Vec::new();
        for entry in fs::read_dir(self.dir.join(part))? {
            ids.extend(entry?.file_name().to_str().and_then(|name| name.parse::<JobId>().ok()));
        }
        Ok(ids)
    }

    /// One stream of a job's output, or `None` if the job did not run here or has been pruned.
    pub fn log(&self, id: JobId, stream: Stream) -> io::Result<Option<Log>> {
        for part in SEARCHED {
            if let Some(dir) = if_found(File::open(self.path(part, id)))? {
                return Log::open(dir, stream).map(Some);
            }
        }
        Ok(None)
    }

    /// The home that this spool belongs to.
    pub(crate) fn home(&self) -> &Path {
        self.dir.parent().unwrap_or(&self.dir)
    }

    pub(crate) fn job(&self, id: JobId) -> JobDir {
        JobDir::new(self.path(OPEN, id))
    }

    /// The job's folder, wherever it is now.
    pub(crate) fn find(&self, id: JobId) -> Option<JobDir> {
        SEARCHED.iter().map(|part| self.path(part, id)).find(|path| path.exists()).map(JobDir::new)
    }

    /// The jobs whose supervisors are alive.
    pub fn running(&self) -> io::Result<Vec<JobId>> {
        let mut running = Vec::new();
        for id in self.unacknowledged()? {
            if self.log(id, Stream::Stdout)?.map_or(Ok(false), |log| log.is_running())? {
                running.push(id);
            }
        }
        Ok(running)
    }

    pub fn has(&self, id: JobId) -> bool {
        self.find(id).is_some()
    }

    /// Whether the job ran here, and does not keep its output out of its result.
    pub fn shows_output(&self, id: JobId) -> io::Result<bool> {
        let Some(dir) = self.find(id) else { return Ok(false) };
        Ok(dir.read::<stored::StoredJob>()?.intact().is_some_and(|record| !record.no_tail))
    }

    /// Creates a job's folder and returns its lock, which is held before the runner can see it.
    pub(crate) fn admit(&self, id: JobId, record: &stored::StoredJob) -> io::Result<File> {
        if let Ok(space) = File::open(&self.dir).and_then(Space::at)
            && space.is_full()
        {
            FinishedLogs::in_spool(&self.dir).free(space.shortfall());
        }
        let new = self.path(NEW, id);
        let admitted = JobDir::new(new.clone())
            .create(record)
            .and_then(|lock| fs::rename(&new, self.path(OPEN, id)).map(|()| lock));
        if admitted.is_err() {
            let _ = fs::remove_dir_all(&new);
        }
        admitted.map_err(at(&self.dir))
    }

    /// Puts a job with the finished ones. If a crash undoes this, its result is only sent again.
    pub(crate) fn retire(&self, id: JobId) -> io::Result<()> {
        let open = self.path(OPEN, id);
        if_found(fs::remove_file(open.join(stored::Recipe::FILE)))?;
        File::open(&open)?.set_modified(SystemTime::now())?;
        create_private_dir(&self.dir.join(DONE))?;
        fs::rename(open, self.path(DONE, id))
    }

    pub(crate) fn set_aside(&self, id: JobId) -> io::Result<()> {
        fs::rename(self.path(OPEN, id), self.path(STRAY, id))
    }

    pub(crate) fn reopen_strays(&self) -> io::Result<()> {
        let reopen = |id| fs::rename(self.path(STRAY, id), self.path(OPEN, id));
        self.jobs_in(STRAY)?.into_iter().try_for_each(reopen)
    }

    /// Has a finished job reported again. False if it is not kept.
    pub(crate) fn reopen(&self, id: JobId) -> io::Result<bool> {
        Ok(if_found(fs::rename(self.path(DONE, id), self.path(OPEN, id)))?.is_some())
    }

    /// Removes the log and the result of a finished job. False if it has none here, or if something
    /// that it started still writes to them.
    pub fn purge(&self, id: JobId) -> io::Result<bool> {
        let done = self.path(DONE, id);
        Ok(!JobDir::new(done.clone()).is_owned()? && if_found(fs::remove_dir_all(done))?.is_some())
    }

    /// Removes a job that the service does not have.
    pub(crate) fn discard(&self, id: JobId) -> io::Result<()> {
        discard(&self.path(OPEN, id))
    }

    /// Removes old finished jobs, and what killed launchers left half made.
    pub(crate) fn prune(&self, now: SystemTime) -> io::Result<()> {
        for (part, keep) in [(DONE, KEEP_DONE), (STRAY, KEEP_STRAY), (NEW, KEEP_NEW)] {
            for entry in fs::read_dir(self.dir.join(part))? {
                let entry = entry?;
                let Ok(modified) = entry.metadata().and_then(|about| about.modified()) else {
                    continue;
                };
                if now.duration_since(modified).is_ok_and(|age| age > keep)
                    && !JobDir::new(entry.path()).is_owned().unwrap_or(true)
                    && let Err(error) = fs::remove_dir_all(entry.path())
                {
                    tracing::warn!(path = %entry.path().display(), %error, "cannot prune");
                }
            }
        }
        Ok(())
    }

    pub(crate) fn runner_lock(&self) -> io::Result<File> {
        let path = self.dir.join("runner.lock");
        append_private(&path).map_err(at(&path))
    }

    /// The FIFO that carries the ids of jobs with news.
    pub(crate) fn nudges(&self) -> PathBuf {
        self.dir.join("nudge")
    }

    fn path(&self, part: &str, id: JobId) -> PathBuf {
        self.dir.join(part).join(id.to_string())
    }
}

/// Removes the folder of an open job. It leaves the runner's sight first, so that the runner never
/// meets half of it.
pub(crate) fn discard(folder: &Path) -> io::Result<()> {
    let (spool, name) =
        folder.ancestors().nth(2).zip(folder.file_name()).ok_or(ErrorKind::NotFound)?;
    let new = spool.join(NEW).join(name);
    fs::rename(folder, &new)?;
    fs::remove_dir_all(new)
}

/// The stored name, and a mark of this machine and folder, so that a copy of a home is another runner.
fn runner_id(dir: &Path, file: &Path) -> io::Result<RunnerId> {
    if !file.try_exists()? {
        let mut draft = NamedTempFile::new_in(dir)?;
        writeln!(draft, "runner-{}", JobId::random())?;
        draft.as_file().sync_all()?;
        match draft.persist_noclobber(file) {
            Ok(_) => File::open(dir)?.sync_all()?,
            Err(lost_race) if lost_race.error.kind() == ErrorKind::AlreadyExists => {}
            Err(failure) => return Err(failure.error),
        }
    }
    let place = Sha256::new_with_prefix(fs::read("/etc/machine-id").unwrap_or_default())
        .chain_update(dir.canonicalize()?.as_os_str().as_encoded_bytes())
        .finalize();
    let place: String = place[..4].iter().map(|byte| format!("{byte:02x}")).collect();
    let stored = fs::read_to_string(file)?;
    let name = stored.trim_start_matches('\u{feff}').trim().parse::<RunnerId>();
    name.and_then(|name| format!("{name}-{place}").parse()).map_err(|why| {
        let problem = format!("the runner's id {why}; delete this file to get a new id");
        io::Error::new(ErrorKind::InvalidData, problem)
    })
}

fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(crate) fn append_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

pub(crate) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Names the path in an error.
fn at(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::{os::unix::fs::PermissionsExt, thread};

    use super::*;

    fn admit(spool: &Spool) -> (JobId, File) {
        let id = JobId::random();
        let record = stored::StoredJob {
            execution_id: "one".parse().unwrap(),
            no_tail: false,
            log_reader: None,
        };
        (id, spool.admit(id, &record).unwrap())
    }

    #[test]
    fn racing_openers_agree_on_the_runners_id() {
        let home = tempfile::tempdir().unwrap();
        let open = || Spool::open(&home.path().join("jobs")).unwrap().runner_id;
        let ids = thread::scope(|scope| {
            [(); 8].map(|()| scope.spawn(open)).map(|opener| opener.join().unwrap())
        });
        assert!(ids.iter().all(|id| *id == open()), "{ids:?}");
    }

    #[test]
    fn a_resaved_id_file_is_read_and_an_empty_one_names_the_remedy() {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("runner-id"), "\u{feff}mine\r\n\r\n").unwrap();
        assert!(Spool::open(home.path()).unwrap().runner_id().as_str().starts_with("mine-"));
        fs::write(home.path().join("runner-id"), "").unwrap();
        let error = Spool::open(home.path()).unwrap_err().to_string();
        assert!(error.contains("runner-id") && error.contains("delete this file"), "{error}");
    }

    #[test]
    fn a_job_is_private_and_locked_from_the_moment_it_can_be_seen() {
        let home = tempfile::tempdir().unwrap();
        let spool = Spool::open(&home.path().join("jobs")).unwrap();
        let (id, _lock) = admit(&spool);
        assert_eq!(spool.unacknowledged().unwrap(), [id]);
        assert!(spool.job(id).is_owned().unwrap());

        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!([mode(&spool.dir), mode(spool.job(id).path())], [0o700; 2]);
        for file in fs::read_dir(spool.job(id).path()).unwrap() {
            assert_eq!(mode(&file.unwrap().path()), 0o600);
        }
    }

    #[test]
    fn a_finished_job_is_kept_for_a_week_and_an_unacknowledged_one_for_ever() {
        let home = tempfile::tempdir().unwrap();
        let spool = Spool::open(home.path()).unwrap();
        let (finished, waiting) = (admit(&spool).0, admit(&spool).0);
        let (with_children, _supervisor) = admit(&spool);
        for id in [finished, with_children] {
            spool.retire(id).unwrap();
        }
        let after_days = |days: u64| SystemTime::now() + Duration::from_secs(days * 86_400);

        spool.prune(after_days(6)).unwrap();
        assert!(spool.log(finished, Stream::Stdout).unwrap().is_some());
        spool.prune(after_days(8)).unwrap();
        assert!(spool.log(finished, Stream::Stdout).unwrap().is_none());
        assert!(spool.stop(with_children).unwrap());
        assert_eq!(spool.unacknowledged().unwrap(), [waiting]);
    }
}
