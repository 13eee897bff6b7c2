//! A wake in one line, for the person who watches an agent's screen.

use wakeline_domain::{Envelope, JobState};

use super::{quote, status};
use crate::{Secrets, line};

const NAME_BYTES: usize = 60;
const MOST_NAMED: usize = 3;

/// Such as "`cargo test` failed (exit code 101) after 2m 3s". What went wrong comes first.
pub fn headline<'a>(jobs: impl IntoIterator<Item = &'a Envelope>) -> String {
    let mut jobs = Vec::from_iter(jobs);
    jobs.sort_by_key(|job| (job.outcome.state == JobState::Succeeded, job.started_at));
    let told =
        |job: &&Envelope| format!("{} {}", name_of(&job.label, &job.command), status::of(job));
    let mut parts = Vec::from_iter(jobs.iter().take(MOST_NAMED).map(told));
    parts
        .extend((jobs.len() > MOST_NAMED).then(|| format!("and {} more", jobs.len() - MOST_NAMED)));
    parts.join("; ")
}

/// A job's label, or else its command: short, and quoted.
pub fn name_of(label: &str, command: &str) -> String {
    match [label, command].into_iter().find(|name| !name.is_empty()) {
        Some(name) => quote::inline(&line(name, NAME_BYTES, &Secrets::default())),
        None => "a job".into(),
    }
}
