//! How a wake ends: what is in doubt, and how to read on.

use wakeline_domain::{Envelope, Evidence, JobState, LogReader};

use super::statuses;
use crate::excerpt::first_cut;

pub(super) fn footer(jobs: &[Envelope]) -> String {
    let doubts = statuses().filter_map(|state| {
        let doubt = jobs.iter().find(|job| job.status() == state)?.doubt()?;
        Some(if jobs.len() == 1 { doubt.into() } else { format!("For each {state} job: {doubt}") })
    });
    doubts.chain(reading_on(jobs)).map(|line| format!("\n{line}")).collect()
}

/// Absent if no job has a log.
fn reading_on(jobs: &[Envelope]) -> Option<String> {
    let readers = Vec::from_iter(jobs.iter().filter_map(|job| job.evidence.log_reader.as_ref()));
    // The jobs share a conversation, so what reads one of their logs reads the others.
    let surest = |reader: &&&LogReader| match reader {
        LogReader::Tools => 2,
        LogReader::Command | LogReader::Program(_) => 1,
        LogReader::Copy => 0,
    };
    let reader = readers.iter().max_by_key(surest)?;
    let id = if let [job] = jobs { job.work_id().to_string() } else { "ID".into() };
    let (logs, result) = match reader {
        LogReader::Tools => ("the read_job_log tool".into(), Some("get_job")),
        LogReader::Command => (format!("wakeline job logs {id}"), Some("wakeline job show ID")),
        // `job show` needs the services, which a sandbox may keep out of reach.
        LogReader::Program(program) => (format!("`{} job logs {id}`", program.words()), None),
        LogReader::Copy => (format!("the read_job_log tool, or wakeline job logs {id}"), None),
    };
    let which = if readers.len() < jobs.len() { " of those that have a log" } else { "" };
    let mut words = format!("Full output{which}: {logs}");
    if let Some(result) = result.filter(|_| jobs.len() > 1) {
        words += &format!(". Full result: {result}");
    }
    // In a shared turn, any failure may have lost lines.
    let mut failures = jobs.iter().filter(|job| job.outcome.state != JobState::Succeeded);
    if failures.any(|job| jobs.len() > 1 || has_gaps(&job.evidence)) {
        words += match reader {
            LogReader::Tools | LogReader::Copy => {
                "\nFor omitted lines, give their stream and offset, or a search."
            }
            _ => "\nFor omitted lines, add --stdout or --stderr and --offset N, or --search REGEX.",
        };
    }
    Some(words)
}

fn has_gaps(Evidence { excerpt, stdout, stderr, .. }: &Evidence) -> bool {
    match excerpt {
        Some(it) => [&it.stdout, &it.stderr].into_iter().any(|passages| {
            passages.iter().any(|it| it.omitted_lines > 0) || first_cut(passages).is_some()
        }),
        None => stdout.omitted_bytes > 0 || stderr.omitted_bytes > 0,
    }
}
