//! Outcomes and amounts, in words.

use std::time::Duration;

use wakeline_domain::{Envelope, JobState, NewsKind, Outcome, Timestamp};

/// Such as "failed (exit code 101) after 2m 3s".
pub(super) fn of(job: &Envelope) -> String {
    let after =
        job.outcome.duration.map(|it| format!(" after {}", rounded(it))).unwrap_or_default();
    match job.check_in() {
        Some(NewsKind::Ready) => format!("is ready{after}, and still running"),
        Some(_) => format!("is quiet{after}, and still running"),
        None => ending(&job.outcome),
    }
}

fn ending(outcome: &Outcome) -> String {
    let code = outcome.exit_code.map(|code| format!("exit code {code}"));
    let signal = outcome.signal.map(|number| match signal_name(number) {
        Some(name) => format!("signal {number}, {name}"),
        None => format!("signal {number}"),
    });
    let mut status = outcome.state.to_string();
    let facts = Vec::from_iter(code.into_iter().chain(signal));
    if !facts.is_empty() {
        status += &format!(" ({})", facts.join(", "));
    }
    if let Some(duration) = outcome.duration {
        let word = if outcome.state == JobState::Succeeded { "in" } else { "after" };
        status += &format!(" {word} {}", rounded(duration));
    }
    status
}

/// The job may have run on another system, so only numbers that Linux and macOS share are named.
fn signal_name(number: i32) -> Option<&'static str> {
    Some(match number {
        1 => "SIGHUP",
        2 => "SIGINT",
        3 => "SIGQUIT",
        4 => "SIGILL",
        5 => "SIGTRAP",
        6 => "SIGABRT",
        8 => "SIGFPE",
        9 => "SIGKILL",
        11 => "SIGSEGV",
        13 => "SIGPIPE",
        14 => "SIGALRM",
        15 => "SIGTERM",
        24 => "SIGXCPU",
        25 => "SIGXFSZ",
        _ => return None,
    })
}

fn rounded(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.subsec_millis()),
        seconds @ 1..10 => format!("{seconds}.{}s", duration.subsec_millis() / 100),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds @ 3600..36_000_000 => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        _ => "10000h+".to_owned(),
    }
}

/// To the millisecond, since two runs may start within a second.
pub(super) fn time(at: Timestamp) -> String {
    at.format("%Y-%m-%dT%H:%M:%S%.3fZ").to_string()
}

/// Such as "1 line" or "20 lines". The cap keeps fifty statuses within a turn, whatever is reported.
pub(super) fn count(amount: u64, noun: &str) -> String {
    const MOST: u64 = 999_999_999_999;
    match amount {
        1 => format!("1 {noun}"),
        ..=MOST => format!("{amount} {noun}s"),
        _ => format!("{MOST}+ {noun}s"),
    }
}
