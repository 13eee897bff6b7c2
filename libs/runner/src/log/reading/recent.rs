//! What a job that has not ended printed last.

use std::{
    cmp::Reverse,
    fmt, io,
    time::{Duration, SystemTime},
};

use wakeline_domain::Job;
use wakeline_evidence::{NOTICE, quote};

use super::{Logs, Output, PAGE_BYTES};
use crate::Spool;

const LINES: usize = 10;
const BYTES: usize = 2 * 1024;

/// Its `Display` is for a model or a person, with the job's text quoted.
pub struct Recent {
    pub stdout: String,
    pub stderr: String,
    /// Absent if it has printed nothing.
    pub printed_at: Option<SystemTime>,
}

impl Recent {
    /// Absent if the job has ended, runs elsewhere, or keeps its output out of its result.
    pub fn of(job: &Job, spool: &Spool) -> io::Result<Option<Self>> {
        if job.state.is_final() || !spool.shows_output(job.id)? {
            return Ok(None);
        }
        let Ok(Logs { stdout, stderr, .. }) = Logs::on_disk(job.id, Some(spool))? else {
            return Ok(None);
        };
        let printed_at = stdout.printed_at().max(stderr.printed_at());
        Ok(Some(Self { stdout: last_lines(&stdout)?, stderr: last_lines(&stderr)?, printed_at }))
    }

    /// How long ago it printed.
    pub fn silence(&self) -> Option<Duration> {
        self.printed_at.map(|at| at.elapsed().unwrap_or_default())
    }
}

impl Logs {
    /// The last line that is not blank, of the stream that printed last if it has one.
    pub fn last_line(&self) -> io::Result<Option<String>> {
        let mut streams = [&self.stdout, &self.stderr];
        streams.sort_by_key(|output| Reverse(output.printed_at()));
        let is_the_jobs = |line: &&str| !line.is_empty() && !line.starts_with("[wakeline: ");
        for output in streams {
            let text = output.page(None, PAGE_BYTES)?.text();
            if let Some(line) = text.lines().map(str::trim).rfind(is_the_jobs) {
                return Ok(Some(line.to_owned()));
            }
        }
        Ok(None)
    }
}

fn last_lines(output: &Output) -> io::Result<String> {
    let text = output.page(None, PAGE_BYTES)?.text();
    let lines = text.split_inclusive('\n').rev().take(LINES).map(str::len).sum::<usize>();
    Ok(text[text.ceil_char_boundary(text.len() - lines.min(BYTES))..].to_owned())
}

impl fmt::Display for Recent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(silence) = self.silence() else { return writeln!(f, "It has printed nothing.") };
        let silence = humantime::format_duration(Duration::from_secs(silence.as_secs()));
        writeln!(f, "It last printed {silence} ago.")?;
        let streams = [("stdout", &self.stdout), ("stderr", &self.stderr)];
        let mut notice = NOTICE;
        for (name, text) in streams.into_iter().filter(|(_, text)| !text.trim().is_empty()) {
            write!(f, "{}The end of {name}:\n{}", std::mem::take(&mut notice), quote::block(text))?;
        }
        Ok(())
    }
}
