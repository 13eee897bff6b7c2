//! Printing for people and for programs.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
    time::Duration,
};

use console::{Alignment, measure_text_width, pad_str, style};
use serde_json::Value;
pub use wakeline_client::advice::short;
use wakeline_client::{Code, Timestamp};
use wakeline_runner::LaunchError;

use crate::Globals;
pub use crate::remark::note;

/// What a command that ran to its end exits with.
pub type Exit = anyhow::Result<ExitCode>;

/// A mistake in the command line, found after it was parsed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

pub fn report_failure(error: &anyhow::Error) -> ExitCode {
    // The reader had seen enough, as in `wakeline job list | head`.
    if error.downcast_ref().is_some_and(|io: &io::Error| io.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::from(141);
    }
    let service = match error.downcast_ref() {
        Some(LaunchError::Service(service)) => Some(service),
        _ => error.downcast_ref::<wakeline_client::Error>(),
    };
    let code = service.and_then(wakeline_client::Error::code);
    let heading = style("error:").for_stderr().red().bold();
    match service {
        Some(refusal) if refusal.reason() == Some("BAD_TOKEN") => {
            note(format!(
                "{heading} the token was refused; check WAKELINE_TOKEN or WAKELINE_TOKEN_FILE"
            ));
        }
        Some(wakeline_client::Error::Unreachable(_)) => {
            note(format!("{heading} {error:#}; `wakeline doctor` looks for the cause"));
        }
        _ if code == Some(Code::Unimplemented) => note(format!(
            "{heading} that address does not serve this call; check WAKELINE_URL, and set \
             WAKELINE_DISPATCHER_URL and WAKELINE_SESSION_HEALTH_URL if those services have \
             addresses of their own"
        )),
        _ => note(format!("{heading} {error:#}")),
    }
    let is_usage = error.is::<Usage>()
        || code == Some(Code::InvalidArgument)
        || matches!(error.downcast_ref(), Some(LaunchError::Invalid { .. }));
    ExitCode::from(if is_usage { 2 } else { 1 })
}

pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

/// Prints a command's result in the form that was asked for.
pub fn print(globals: &Globals, json: Value, text: impl Display) -> Exit {
    if globals.json { line(format_args!("{json:#}")) } else { line(text) }?;
    Ok(ExitCode::SUCCESS)
}

/// For JSON, where what is absent is `null`.
pub fn if_any(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

/// Aligned columns. The last is not padded, so it may be long.
pub fn columns<const N: usize>(rows: &[[String; N]]) -> String {
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0)
    });
    let lines = rows.iter().map(|row| {
        let cells = row.iter().zip(widths);
        let cells = cells.map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let heading = heading.map(|title| style(title).dim().to_string());
    columns(&std::iter::once(heading).chain(rows).collect::<Vec<_>>())
}

/// Named values, one to a line. Empty ones are left out.
pub fn fields(fields: impl IntoIterator<Item = (&'static str, String)>) -> String {
    let shown = fields.into_iter().filter(|(_, value)| !value.is_empty());
    columns(&shown.map(|(name, value)| [style(name).dim().to_string(), value]).collect::<Vec<_>>())
}

pub fn state(word: impl Display) -> String {
    let word = style(word.to_string());
    match console::strip_ansi_codes(&word.to_string()).as_ref() {
        "succeeded" | "delivered" | "accepted" | "ok" | "idle" | "ready" => word.green(),
        "failed" | "timed_out" | "problem" => word.red(),
        "lost" | "outcome_unknown" | "delivery_unknown" | "unknown" | "recovering" => word.yellow(),
        "note" | "stale" | "orphaned" | "overdue" | "busy" | "quiet" => word.yellow(),
        "running" | "pending" | "claimed" | "active" | "held" | "closing" => word.cyan(),
        _ => word,
    }
    .to_string()
}

/// As a shell takes it.
pub fn quoted(word: impl Display) -> String {
    shlex::try_quote(&word.to_string()).unwrap_or_default().into()
}

/// A duration in its two largest units.
pub fn span(duration: Duration) -> String {
    let rounded = match duration.as_secs() {
        0 => Duration::from_millis(duration.subsec_millis().into()),
        seconds => Duration::from_secs(seconds),
    };
    let exact = humantime::format_duration(rounded).to_string();
    exact.split(' ').take(2).collect::<Vec<_>>().join(" ")
}

pub fn since(at: Timestamp) -> Duration {
    Duration::from_secs((chrono::Utc::now() - at).num_seconds().max(0).unsigned_abs())
}

pub fn until(at: Timestamp) -> Duration {
    Duration::from_secs((at - chrono::Utc::now()).num_seconds().max(0).unsigned_abs())
}

pub fn ago(at: Timestamp) -> String {
    format!("{} ago", span(since(at)))
}
