//! Whether a job has gone quiet: it prints nothing, and uses next to no processor.

use std::time::{Duration, Instant};

use super::lines::Lines;

const AT_A_PROMPT: Duration = Duration::from_secs(15);
/// Looks at the processes within the shorter limit. Listing them is costly.
const LOOKS: u32 = 10;
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// An idle program's timers use less than one part in this many of a core.
const IDLE_SHARE: u32 = 200;

/// In lower case. A line that ends in one of these asks something, wherever the cursor is.
const CHOICES: [&str; 6] =
    ["y/n", "yes/no", "y/n/a", "yes/no/[fingerprint", "password", "passphrase"];
/// In lower case, at a line's start.
const INVITATIONS: [&str; 3] = ["press ", "hit enter", "› press "];

pub struct Quiet {
    limit: Duration,
    /// Its last sign of life.
    since: Instant,
    /// The processor time that it has used since.
    used: Duration,
    looked_at: Instant,
    /// Its processor time at the last look, unless it has printed since.
    total: Option<Duration>,
}

impl Quiet {
    pub fn new(limit: Duration, now: Instant) -> Self {
        Self { limit, since: now, used: Duration::ZERO, looked_at: now, total: None }
    }

    pub fn restart(&mut self, now: Instant) {
        *self = Self::new(self.limit, now);
    }

    /// Often at first, so that a prompt is soon noticed.
    pub fn due(&self) -> Option<Instant> {
        let is_early = self.looked_at - self.since <= 2 * self.at_a_prompt();
        let limit = if is_early { self.at_a_prompt() } else { self.limit };
        self.looked_at.checked_add((limit / LOOKS).max(SHORTEST_PAUSE))
    }

    /// In what way it is quiet, if it is.
    pub fn judge(
        &mut self,
        now: Instant,
        lines: &Lines,
        total: impl FnOnce() -> Duration,
    ) -> Option<String> {
        self.due().filter(|due| *due <= now)?;
        let total = total();
        // It falls when a process leaves, which is a sign of life too.
        self.used += self.total.replace(total).map_or(Duration::ZERO, |was| was.abs_diff(total));
        self.looked_at = now;
        let prompt = prompt(lines);
        let limit = if prompt.is_some() { self.at_a_prompt() } else { self.limit };
        if self.used > limit / IDLE_SHARE {
            (self.since, self.used) = (now, Duration::ZERO);
        }
        let quiet = Some(now - self.since).filter(|quiet| *quiet >= limit)?;
        let quiet = humantime::format_duration(Duration::from_secs(quiet.as_secs()));
        let prompt = prompt.map(|line| format!(", and its last line looks like a prompt: {line}"));
        Some(format!("no output and no processor time for {quiet}{}", prompt.unwrap_or_default()))
    }

    fn at_a_prompt(&self) -> Duration {
        AT_A_PROMPT.min(self.limit)
    }
}

/// The last line, if it seems to wait for an answer.
fn prompt(lines: &Lines) -> Option<String> {
    let line = String::from_utf8_lossy(lines.last());
    let lower = line.trim().to_lowercase();
    let question = lower.trim_end_matches([' ', '?', ':', ')', ']']);
    let offers_a_choice = question != lower && CHOICES.iter().any(|it| question.ends_with(it));
    // A server says how to interrupt it, and waits for nothing.
    let invites = INVITATIONS.iter().any(|it| lower.starts_with(it)) && !lower.contains("ctrl");
    let asks = lower.starts_with("? ")
        || lower.ends_with(['?', ':', '>', '$', '#', ')']) && line.ends_with([' ', '?', ':']);
    let is_a_prompt = offers_a_choice || invites || asks && lines.unfinished().is_some();
    is_a_prompt.then(|| line.trim().into())
}
