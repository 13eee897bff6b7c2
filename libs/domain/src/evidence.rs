//! What a job leaves behind, and what a host is told of it.

use serde::{Deserialize, Serialize};

use crate::{JobId, JobState, LogReader, Outcome, Parent, Timestamp};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub stdout: Tail,
    pub stderr: Tail,
    pub validations: Vec<Validation>,
    pub artifacts: Vec<Artifact>,
    /// What the wake shows of the output. `None` if that is just the tails.
    #[serde(default)]
    pub excerpt: Option<Excerpt>,
    /// `None` if no way to read its log is known.
    #[serde(default)]
    pub log_reader: Option<LogReader>,
}

/// The lines that say why a job did not succeed, chosen from all of its output, and its end.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub stdout: Vec<Passage>,
    pub stderr: Vec<Passage>,
}

/// Lines of one stream that follow each other, and the gap before them. Offsets are places in the
/// job's log.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passage {
    pub omitted_lines: u64,
    /// Where the omitted lines begin.
    pub omitted_offset: u64,
    /// Where `text` begins.
    pub offset: u64,
    /// Whole lines. Empty only in a last passage that counts the lines left out at the end.
    pub text: String,
}

/// The end of one output stream, and how much came before it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tail {
    pub text: String,
    pub omitted_lines: u64,
    pub omitted_bytes: u64,
}

impl From<&str> for Tail {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }
}

/// The result of one set of checks, such as a JUnit report.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Validation {
    pub name: String,
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
    /// The first failing checks; there may be more.
    pub failing: Vec<String>,
    /// Why the report could not be read. Empty if it was.
    pub problem: String,
    /// What is known of the first failing checks besides their names.
    #[serde(default)]
    pub failures: Vec<Failure>,
}

impl Validation {
    /// The `failures`, and then those of which only the name is known.
    pub fn all_failures(&self) -> Vec<Failure> {
        let is_explained = |name: &&String| self.failures.iter().any(|it| it.name == **name);
        let bare = self.failing.iter().filter(|name| !is_explained(name));
        let bare = bare.map(|name| Failure { name: name.clone(), ..Failure::default() });
        self.failures.iter().cloned().chain(bare).collect()
    }
}

/// Why one check failed. What is not known is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub name: String,
    pub message: String,
    /// Such as `src/cart.rs:12`.
    pub place: String,
}

/// A link to something that a job made, in the shape of an MCP resource link.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    pub uri: String,
    pub name: String,
    pub description: String,
    pub mime_type: String,
    pub size: Option<u64>,
}

/// All that a host is told about one ended job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Envelope {
    pub job_id: JobId,
    pub label: String,
    pub command: String,
    /// Where it ran. May be empty.
    pub folder: String,
    /// When the work began, as near as is known. A turn tells of its jobs in this order.
    pub started_at: Option<Timestamp>,
    /// Set if it is news of another job, such as a late result.
    pub parent: Option<Parent>,
    pub outcome: Outcome,
    pub evidence: Evidence,
}

impl Envelope {
    /// If the evidence has been pruned, the envelope says so, lest the job seem to have been silent.
    pub fn new(
        job_id: JobId,
        label: String,
        command: String,
        mut outcome: Outcome,
        evidence: Option<Evidence>,
    ) -> Self {
        if evidence.is_none() {
            let separator = if outcome.detail.is_empty() { "" } else { "; " };
            outcome.detail = format!("its output is no longer kept{separator}{}", outcome.detail);
        }
        let (folder, evidence) = (String::new(), evidence.unwrap_or_default());
        Self { job_id, label, command, folder, started_at: None, parent: None, outcome, evidence }
    }

    /// The id by which its conversation knows the work: its parent's, or else its own.
    pub fn work_id(&self) -> JobId {
        self.parent.map_or(self.job_id, |parent| parent.job_id)
    }

    /// Its kind, if it is a check-in of a job that is still running.
    pub fn check_in(&self) -> Option<crate::NewsKind> {
        self.parent?.check_in()
    }

    /// The word for people: a check-in's kind, and any other job's state.
    pub fn status(&self) -> &'static str {
        self.check_in().map_or(self.outcome.state.as_str(), crate::NewsKind::as_str)
    }

    /// What is not known of the job, and how to find out before running it again.
    pub fn doubt(&self) -> Option<&'static str> {
        match self.outcome.state {
            JobState::OutcomeUnknown if self.check_in().is_some() => Some(
                "This job was left running, and it does not check in twice. If it is stuck, or \
                 waits for input that nobody can give, stop it. If it is only slow, go on waiting \
                 for its end.",
            ),
            JobState::Lost => Some(
                "Nothing was heard from this job in time. It may have finished, failed, or still \
                 be running. If its result comes late, that wakes whoever this job was to wake. \
                 Before running it again, check whether it is still running and what it has \
                 changed.",
            ),
            JobState::OutcomeUnknown => Some(
                "This job is over, but its exit status was not recorded. It may have done all, \
                 some or none of its work. Before running it again, check its output and \
                 what it has changed.",
            ),
            _ => None,
        }
    }
}
