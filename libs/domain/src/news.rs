//! News of a job. Only a job's end wakes anyone, so other news is a small job of its own, keyed by
//! its parent and its kind.

use std::fmt;

use crate::{
    ContinuationSpec, ContinuationState, Evidence, JobId, JobKey, JobState, Outcome, Reason,
    Standing, advice::short,
};

const KEY_START: &str = "wakeline:news:";

words! {
    /// What a job says of its parent. Later releases may add more.
    NewsKind {
        /// The first result that came after the parent was lost.
        LateResult = "late_result",
        /// A check-in: the parent is still running, and is ready for use.
        Ready = "ready",
        /// A check-in: the parent is still running, and seems to do nothing.
        Quiet = "quiet",
    }
}

impl NewsKind {
    /// Whether it comes while its parent is still running.
    pub fn is_check_in(self) -> bool {
        self != Self::LateResult
    }
}

/// What a job says of itself while it runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CheckIn {
    pub kind: NewsKind,
    /// Of the job that will carry it.
    pub outcome: Outcome,
    pub evidence: Evidence,
}

impl CheckIn {
    /// `line` is the one that said so.
    pub fn ready(line: impl Into<String>) -> Self {
        let outcome = Outcome::new(JobState::Succeeded).because("READY", line);
        Self { kind: NewsKind::Ready, outcome, evidence: Evidence::default() }
    }

    /// A host that knows nothing of check-ins must not take this one for a success.
    pub fn quiet(how: impl Into<String>) -> Self {
        let outcome = Outcome::new(JobState::OutcomeUnknown).because("QUIET", how);
        Self { kind: NewsKind::Quiet, outcome, evidence: Evidence::default() }
    }
}

/// The job that another is news of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Parent {
    pub job_id: JobId,
    pub kind: NewsKind,
}

impl Parent {
    /// News of a kind that only a later release knows is an ordinary job to this one.
    pub fn if_known(job_id: Option<JobId>, kind: Option<&str>) -> Option<Self> {
        Some(Self { job_id: job_id?, kind: kind?.parse().ok()? })
    }

    /// The kind, if this is a check-in.
    pub fn check_in(self) -> Option<NewsKind> {
        self.kind.is_check_in().then_some(self.kind)
    }

    /// The key of the one job that can carry this news.
    pub fn news_key(self) -> String {
        format!("{KEY_START}{}:{}", self.job_id, self.kind)
    }
}

/// Such as "late result of job 3b241101".
impl fmt::Display for Parent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = if self.kind.is_check_in() { "check-in" } else { "late result" };
        write!(f, "{what} of job {}", short(self.job_id))
    }
}

impl JobKey {
    /// No caller may take such a key, or the news would have nowhere to go.
    pub fn is_for_news(&self) -> bool {
        self.as_str().starts_with(KEY_START)
    }
}

impl Standing {
    /// For the continuation of a lost job whose result has come: what becomes of it, and how its
    /// conversation is to hear the result, if at all.
    ///
    /// "Lost" is no longer worth a turn, and must never arrive after the result. Even a success is
    /// told: a wake that has not left does not show that nobody heard "lost", as from `wait`.
    pub fn on_late_result(self, spec: ContinuationSpec) -> (Self, Option<ContinuationSpec>) {
        let was_given_up =
            self.state == ContinuationState::Cancelled && self.reason != Some(Reason::AlreadyRead);
        if was_given_up || self.owed_cancel == Some(Reason::ConversationReset) {
            return (self, None);
        }
        let next = self.cancel(Reason::Duplicate).unwrap_or(self);
        (next, Some(ContinuationSpec { only_on_failure: false, ..spec }))
    }

    /// For the continuation of a job that has checked in: how its conversation is to hear that, if
    /// at all. A hang matters even to one that asked only for failures.
    pub fn on_check_in(self, spec: ContinuationSpec) -> (Self, Option<ContinuationSpec>) {
        let is_awaited = self.state == ContinuationState::Waiting;
        (self, is_awaited.then_some(ContinuationSpec { only_on_failure: false, ..spec }))
    }
}

#[cfg(test)]
mod tests {
    use ContinuationState::*;
    use Reason::*;

    use super::*;
    use crate::Conversation;

    #[test]
    fn a_late_success_reaches_whoever_may_have_heard_lost_and_lost_reaches_nobody_else() {
        let conversation: Conversation = "bot:chat".parse().unwrap();
        let spec = ContinuationSpec { only_on_failure: true, ..conversation.into() };
        let owing = |state, why| Standing::new(state, None).cancel(why).unwrap();
        let any_result = Some(false);
        for (before, state, owed, hears) in [
            (Standing::new(Delivered, None), Delivered, None, any_result),
            (Standing::new(Cancelled, Some(AlreadyRead)), Cancelled, None, any_result),
            (Standing::new(Claimed, None), Claimed, Some(Duplicate), any_result),
            (Standing::new(DeliveryUnknown, None), DeliveryUnknown, Some(Duplicate), any_result),
            (owing(Claimed, CancelledByUser), Claimed, Some(CancelledByUser), any_result),
            (Standing::new(Pending, Some(Paused)), Cancelled, None, any_result),
            (Standing::new(Failed, Some(Expired)), Cancelled, None, any_result),
            (Standing::new(Cancelled, Some(JobStopped)), Cancelled, None, None),
            (Standing::new(Cancelled, Some(CancelledByUser)), Cancelled, None, None),
            (owing(Claimed, ConversationReset), Claimed, Some(ConversationReset), None),
        ] {
            let (after, wake) = before.on_late_result(spec.clone());
            let seen = (after.state, after.owed_cancel, wake.map(|wake| wake.only_on_failure));
            assert_eq!(seen, (state, owed, hears), "{before:?}");
        }
    }
}
