//! Whether a Job has ended, and how.

use k8s_openapi::{
    api::batch::v1::{Job, JobCondition},
    apimachinery::pkg::apis::meta::v1::Time,
};
use wakeline_client::{JobState, Outcome};

use crate::{mark::Mark, pods, seen::Seen};

fn condition<'a>(job: &'a Job, kind: &str) -> Option<&'a JobCondition> {
    let mut all = job.status.iter().flat_map(|it| it.conditions.iter().flatten());
    all.find(|it| it.type_ == kind && it.status == "True")
}

pub fn is_suspended(job: &Job) -> bool {
    job.spec.as_ref().is_some_and(|it| it.suspend == Some(true))
}

/// Whether its outcome is settled, though its pods may still be ending.
pub fn is_decided(job: &Job) -> bool {
    ["SuccessCriteriaMet", "FailureTarget"].iter().any(|kind| condition(job, kind).is_some())
}

pub fn of(seen: &Seen) -> Option<Outcome> {
    let job = &*seen.job;
    let is_deleted = seen.is_gone || job.metadata.deletion_timestamp.is_some();
    // The Job controller takes a deleted Job no further.
    let reached =
        |last, first| condition(job, last).or(condition(job, first).filter(|_| is_deleted));
    // Nor does a deadline run while it is suspended.
    let is_parked = is_suspended(job) && !seen.living_pods().any(pods::is_at_work);
    let ours = match Mark::of(job) {
        Some(Mark::Stopping) => {
            Some(Outcome::new(JobState::Cancelled).because("", "stopped on request"))
        }
        Some(Mark::Unstartable { why }) => {
            Some(Outcome::new(JobState::Failed).because("START_FAILED", why))
        }
        _ => None,
    };
    let (outcome, at) =
        match (reached("Complete", "SuccessCriteriaMet"), reached("Failed", "FailureTarget")) {
            (Some(it), _) => (Outcome::exited(0), it.last_transition_time.as_ref()),
            (_, Some(it)) => {
                let ours = ours.filter(|_| it.reason.as_deref() == Some("DeadlineExceeded"));
                (ours.unwrap_or_else(|| failure(seen, it)), it.last_transition_time.as_ref())
            }
            _ if is_deleted => {
                let deleted = Outcome::new(JobState::Cancelled)
                    .because("DELETED", "the Job was deleted before it had ended");
                (ours.unwrap_or(deleted), job.metadata.deletion_timestamp.as_ref())
            }
            _ => (ours.filter(|_| is_parked)?, None),
        };
    let began = job.status.as_ref().and_then(|it| it.start_time.as_ref());
    let duration = at
        .zip(began)
        .and_then(|(Time(end), Time(start))| end.duration_since(*start).try_into().ok());
    Some(Outcome { duration, ..outcome })
}

fn failure(seen: &Seen, condition: &JobCondition) -> Outcome {
    let newest_first = || seen.pods.iter().rev().map(|it| &*it.pod);
    let said = condition.message.as_deref().or(condition.reason.as_deref()).unwrap_or("it failed");
    if condition.reason.as_deref() == Some("DeadlineExceeded") {
        let hindrance =
            |pod| pods::obstacle(pod).map(|it| it.words).or_else(|| pods::why_unscheduled(pod));
        let hindrance = newest_first().next().and_then(hindrance).map(|why| format!("; {why}"));
        let detail =
            format!("the Job ran past its activeDeadlineSeconds{}", hindrance.unwrap_or_default());
        return Outcome::new(JobState::TimedOut).because("DEADLINE_EXCEEDED", detail);
    }
    let outcome = newest_first().find_map(pods::failure).unwrap_or_else(|| {
        Outcome::new(JobState::Failed)
            .because("", "its pods were deleted, and do not say why they ended")
    });
    let tries = seen.job.status.as_ref().and_then(|it| it.failed).filter(|failed| *failed > 1);
    let tries = tries.map(|failed| format!(", after {failed} failed pods")).unwrap_or_default();
    Outcome { detail: format!("{}; Kubernetes says: {said}{tries}", outcome.detail), ..outcome }
}
