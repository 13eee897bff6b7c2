//! A job, and how it ended.

use std::time::Duration;

use chrono::TimeDelta;

use serde::{Deserialize, Serialize};

use crate::{
    ContinuationSpec, Envelope, Evidence, ExecutionId, Invalid, JobId, JobKey, NewsKind, Parent,
    Registration, RunnerId, Timestamp, limits,
};

words! {
    JobState {
        Queued = "queued",
        Running = "running",
        Recovering = "recovering",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
        TimedOut = "timed_out",
        /// Its lease, its runner's grace or its deadline ran out.
        Lost = "lost",
        /// Its runner is there and cannot tell how it ended.
        OutcomeUnknown = "outcome_unknown",
    }
}

impl JobState {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Recovering)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub state: JobState,
    /// Absent, never 0, when the job has none.
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// A code for programs, such as `START_FAILED`. May be empty.
    pub reason: String,
    /// The cause in words. May be empty.
    pub detail: String,
    pub duration: Option<Duration>,
}

impl Outcome {
    /// An outcome of which only the state is known.
    pub fn new(state: JobState) -> Self {
        Self {
            state,
            exit_code: None,
            signal: None,
            reason: String::new(),
            detail: String::new(),
            duration: None,
        }
    }

    /// The outcome of a process that exited by itself.
    pub fn exited(code: i32) -> Self {
        let state = if code == 0 { JobState::Succeeded } else { JobState::Failed };
        Self { exit_code: Some(code), ..Self::new(state) }
    }

    pub fn because(self, reason: &str, detail: impl Into<String>) -> Self {
        Self { reason: reason.to_owned(), detail: detail.into(), ..self }
    }

    pub fn add_detail(&mut self, more: &str) {
        let joint = if self.detail.is_empty() { "" } else { "; " };
        self.detail.extend([joint, more]);
    }

    /// Whether two reports tell of the same ending. Their words and timing may differ.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (self.state, self.exit_code, self.signal) == (other.state, other.exit_code, other.signal)
    }

    /// Finds the field, if any, that makes this outcome impossible.
    pub fn check(&self) -> Result<(), (&'static str, Invalid)> {
        let succeeded = self.state == JobState::Succeeded;
        let is_code = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
        let (field, problem) = if !self.state.is_final() {
            ("state", "must be a final state")
        } else if succeeded && self.exit_code.is_some_and(|code| code != 0) {
            ("exit_code", "must be 0 or absent for a success")
        } else if succeeded && self.signal.is_some() {
            ("signal", "must be absent for a success")
        } else if self.signal.is_some_and(|signal| !(1..=127).contains(&signal)) {
            ("signal", "must be from 1 to 127")
        } else if self.reason.len() > limits::REASON_BYTES || !self.reason.chars().all(is_code) {
            ("reason", "must be at most 64 of A-Z, 0-9 and _")
        } else {
            return Ok(());
        };
        Err((field, Invalid::new(problem)))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub id: JobId,
    pub key: JobKey,
    pub label: String,
    pub command: String,
    /// Where it runs. May be empty.
    pub folder: String,
    pub state: JobState,
    pub version: u64,
    pub execution_id: Option<ExecutionId>,
    pub runner_id: Option<RunnerId>,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub stop_requested_at: Option<Timestamp>,
    /// The name of the token that asked. Empty if that is not known.
    pub stop_requested_by: String,
    pub outcome: Option<Outcome>,
    /// Absent until the job ends, once it has been pruned, and in lists.
    pub evidence: Option<Evidence>,
    /// The text that a wake would carry, which is its late result's if it has one. Absent until the
    /// job ends, and in lists.
    pub message: Option<String>,
    pub notes: Vec<JobNote>,
    /// Of the call that created it.
    pub trace: Option<crate::TraceContext>,
    /// Set if it is news of another job.
    pub parent: Option<Parent>,
    /// The jobs that are news of this one, at most one of each kind.
    pub news: Vec<Job>,
}

impl Job {
    /// What people call it: its label, or else its command, or else its key.
    pub fn name(&self) -> &str {
        let name = [&self.label, &self.command].into_iter().find(|it| !it.is_empty());
        name.map_or(self.key.as_str(), |it| it)
    }

    pub fn envelope(&self) -> Option<Envelope> {
        let (label, command) = (self.label.clone(), self.command.clone());
        let outcome = self.outcome.clone()?;
        let times = JobTimes {
            has_runner: self.runner_id.is_some(),
            created_at: self.created_at,
            started_at: self.started_at,
            ended_at: self.ended_at,
        };
        Some(Envelope {
            folder: self.folder.clone(),
            started_at: Some(times.start(outcome.duration)),
            parent: self.parent,
            ..Envelope::new(self.id, label, command, outcome, self.evidence.clone())
        })
    }

    /// The result that came after it was lost, as a job of its own.
    pub fn late_result(&self) -> Option<&Self> {
        self.news.iter().find(|news| news.is_late_result())
    }

    /// What it has said of itself while it ran, each as a job of its own, oldest first.
    pub fn check_ins(&self) -> impl Iterator<Item = &Self> {
        self.news.iter().filter(|news| news.check_in().is_some())
    }

    /// The message of its result, or else of its latest check-in.
    pub fn news_so_far(&self) -> Option<&str> {
        let latest = self.check_ins().last().filter(|_| !self.state.is_final());
        latest.unwrap_or(self).message.as_deref()
    }

    /// When it was made or, for news, when that came. News has its parent's `created_at`.
    pub fn known_since(&self) -> Timestamp {
        self.parent.and(self.ended_at).unwrap_or(self.created_at)
    }

    /// Its kind, if it is a check-in of another job.
    pub fn check_in(&self) -> Option<NewsKind> {
        self.parent?.check_in()
    }

    /// The word for people: a check-in's kind, and any other job's state.
    pub fn status(&self) -> &'static str {
        self.check_in().map_or(self.state.as_str(), NewsKind::as_str)
    }

    /// The late result that one of its notes became, if it did.
    pub fn news_from(&self, note: &JobNote) -> Option<&Self> {
        let agrees = |late: &&Self| late.outcome.iter().any(|it| it.agrees_with(&note.outcome));
        self.late_result().filter(agrees)
    }

    fn is_late_result(&self) -> bool {
        self.parent.is_some_and(|parent| parent.kind == NewsKind::LateResult)
    }

    /// The job whose outcome and evidence say how the work went: its late result, or else itself.
    pub fn result(&self) -> &Self {
        self.late_result().unwrap_or(self)
    }

    /// The id under which the work ran and its logs are kept: its parent's, or else its own.
    pub fn work_id(&self) -> JobId {
        self.parent.map_or(self.id, |parent| parent.job_id)
    }
}

/// When the service heard of each step of a job.
#[derive(Debug, Clone, Copy)]
pub struct JobTimes {
    pub has_runner: bool,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
}

impl JobTimes {
    /// When the work began, given how long it ran. Reports may come late or never, and a creation
    /// cannot. A runner's job starts as it is created. Only one elsewhere can have waited in a queue.
    pub fn start(self, ran_for: Option<Duration>) -> Timestamp {
        let ran_for = ran_for.and_then(|it| TimeDelta::from_std(it).ok());
        let latest = self.ended_at.zip(ran_for).and_then(|(end, it)| end.checked_sub_signed(it));
        match (latest, self.started_at.filter(|_| !self.has_runner)) {
            // It was made a job only once it had run for a while.
            (Some(latest), _) if self.created_at - latest > TimeDelta::seconds(1) => latest,
            (_, None) => self.created_at,
            (_, Some(reported)) => latest.unwrap_or(reported).min(reported).max(self.created_at),
        }
    }
}

/// A result that came after the job's outcome and differs from it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JobNote {
    pub created_at: Timestamp,
    pub outcome: Outcome,
}

/// A job to create.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewJob {
    /// The id that the job gets, unless the key finds an earlier one.
    pub id: JobId,
    pub key: JobKey,
    pub label: String,
    pub command: String,
    /// Where it runs, for display.
    pub folder: String,
    /// Equal only for the same work. If empty, the command is compared.
    pub fingerprint: Vec<u8>,
    pub execution_id: Option<ExecutionId>,
    pub runner_id: Option<RunnerId>,
    pub continuations: Vec<ContinuationSpec>,
    /// For a job with no runner: it is lost after this long without being reported as running.
    pub lease: Option<Duration>,
    /// It is lost if it has not ended by then. With no runner, lease or deadline it gets a day.
    pub deadline: Option<Duration>,
}

impl NewJob {
    pub fn new(key: JobKey) -> Self {
        Self {
            id: JobId::random(),
            key,
            label: String::new(),
            command: String::new(),
            folder: String::new(),
            fingerprint: Vec::new(),
            execution_id: None,
            runner_id: None,
            continuations: Vec::new(),
            lease: None,
            deadline: None,
        }
    }

    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    pub fn wake(mut self, continuation: impl Into<ContinuationSpec>) -> Self {
        self.continuations.push(continuation.into());
        self
    }
}

/// The job that a key names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CreatedJob {
    pub job: Job,
    /// False if the key found an earlier job, whose work must not be started again.
    pub created: bool,
    /// One for each continuation asked for, in order.
    pub registrations: Vec<Registration>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_impossible_outcome_names_its_field() {
        let success = Outcome::exited(0);
        let cases = [
            (Outcome::new(JobState::Running), "state"),
            (Outcome { exit_code: Some(1), ..success.clone() }, "exit_code"),
            (Outcome { signal: Some(9), ..success.clone() }, "signal"),
            (Outcome { signal: Some(0), ..Outcome::new(JobState::Failed) }, "signal"),
            (Outcome::exited(1).because("User: go on", ""), "reason"),
        ];
        for (outcome, field) in cases {
            assert_eq!(outcome.check().unwrap_err().0, field);
        }
        assert_eq!(success.check(), Ok(()));
    }

    #[test]
    fn a_start_that_was_reported_late_or_never_is_not_taken_for_the_true_one() {
        let at = |seconds| Timestamp::UNIX_EPOCH + Duration::from_secs(seconds);
        for (has_runner, started, ran_for, start) in [
            (true, Some(80), Some(5), 10),
            (false, None, Some(5), 10),
            (false, Some(80), None, 80),
            (false, Some(80), Some(5), 80),
            (false, Some(80), Some(70), 30),
            (false, Some(80), Some(91), 10),
            (false, Some(80), Some(95), 5),
            (true, Some(80), Some(95), 5),
        ] {
            let (created_at, started_at, ended_at) = (at(10), started.map(at), Some(at(100)));
            let times = JobTimes { has_runner, created_at, started_at, ended_at };
            assert_eq!(times.start(ran_for.map(Duration::from_secs)), at(start), "{times:?}");
        }
    }
}
