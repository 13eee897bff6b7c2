//! What makes a running job worth a wake: a line that says it is ready, or a long quiet.

mod lines;
mod quiet;
mod ready;

use std::time::{Duration, Instant};

use lines::Lines;
use quiet::Quiet;
pub use ready::Pattern;
use serde::{Deserialize, Serialize};
use wakeline_domain::{Invalid, NewsKind};

use crate::Stream;

/// A line that has no end yet is taken for whole once nothing has been added for this long.
const SETTLING: Duration = Duration::from_millis(250);

/// The check-ins that a job is to give. Each comes once at most.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CheckIns {
    /// A regular expression for the line that says the job is ready.
    pub ready: Option<String>,
    /// How long it may print nothing and use no processor. A job that is ready may do so for ever.
    pub quiet_after: Option<Duration>,
}

impl CheckIns {
    /// The quiet time of a job that an agent starts.
    pub const FOR_AGENTS: Duration = Duration::from_secs(10 * 60);
    const SHORTEST_QUIET: Duration = Duration::from_secs(1);

    /// A length of time, or `never`.
    pub fn parse_quiet_after(text: &str) -> Result<Option<Duration>, Invalid> {
        if text.trim().eq_ignore_ascii_case("never") {
            return Ok(None);
        }
        let time = humantime::parse_duration(text.trim()).ok();
        let problem = || Invalid::new("must be `never`, or a time of at least 1s, such as 30m");
        time.filter(|time| *time >= Self::SHORTEST_QUIET).map(Some).ok_or_else(problem)
    }
}

/// Watches one job for its check-ins. Time comes in as an argument.
pub(crate) struct Sentry {
    /// Absent once it has matched.
    pattern: Option<Pattern>,
    /// Absent once the job has been quiet, or ready.
    quiet: Option<Quiet>,
    lines: [Lines; 2],
    /// The stream that printed last.
    latest: Stream,
    /// When the lines that have no end are to be tried.
    settles_at: Option<Instant>,
    found: Vec<(NewsKind, String)>,
}

impl Sentry {
    pub fn new(wanted: &CheckIns, now: Instant) -> Self {
        Self {
            pattern: wanted.ready.as_deref().and_then(|text| Pattern::new(text).ok()),
            quiet: wanted.quiet_after.map(|limit| Quiet::new(limit, now)),
            lines: Default::default(),
            latest: Stream::Stdout,
            settles_at: None,
            found: Vec::new(),
        }
    }

    pub fn hear(&mut self, stream: Stream, bytes: &[u8], now: Instant) {
        if bytes.is_empty() {
            return;
        }
        let (lines, mut matched) = (&mut self.lines[stream as usize], None);
        if let Some(pattern) = &self.pattern {
            lines.push(bytes, |line| {
                if matched.is_none() && pattern.matches(line) {
                    matched = Some(line.to_vec());
                }
            });
            self.settles_at = Some(now + SETTLING);
        } else if self.quiet.is_some() {
            lines.push_end(bytes);
        }
        self.latest = stream;
        self.restart(now);
        matched.into_iter().for_each(|line| self.is_ready(&line));
    }

    /// Counts the job's quiet from now.
    pub fn restart(&mut self, now: Instant) {
        self.quiet.iter_mut().for_each(|quiet| quiet.restart(now));
    }

    /// When [`Self::look`] has something to do, if nothing more is printed.
    pub fn due(&self) -> Option<Instant> {
        self.settles_at.into_iter().chain(self.quiet.as_ref().and_then(Quiet::due)).min()
    }

    /// The check-ins that are new, with their details. `used` gives the job's processor time.
    pub fn look(
        &mut self,
        now: Instant,
        used: impl FnOnce() -> Duration,
    ) -> Vec<(NewsKind, String)> {
        if self.settles_at.take_if(|at| *at <= now).is_some() {
            let matches = |line: &&[u8]| self.pattern.as_ref().is_some_and(|it| it.matches(line));
            let matched = self.lines.iter().filter_map(Lines::unfinished).find(matches);
            matched.map(<[u8]>::to_vec).into_iter().for_each(|line| self.is_ready(&line));
        }
        let last = &self.lines[self.latest as usize];
        if let Some(how) = self.quiet.as_mut().and_then(|quiet| quiet.judge(now, last, used)) {
            self.quiet = None;
            self.found.push((NewsKind::Quiet, how));
        }
        std::mem::take(&mut self.found)
    }

    fn is_ready(&mut self, line: &[u8]) {
        (self.pattern, self.quiet, self.settles_at) = (None, None, None);
        self.found.push((NewsKind::Ready, String::from_utf8_lossy(line).into()));
    }
}

#[cfg(test)]
mod tests;
