//! What the watcher writes on a Job.

use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::asks;

/// Keeps the Job through its deletion.
pub const FINALIZER: &str = "wakeline/report";
pub const ANNOTATION: &str = "wakeline/status";
/// The Job's own TTL, while it has a longer one. A TTL deletes the pods, whatever holds their Job.
pub const OWN_TTL: &str = "wakeline/own-ttl";
pub const HELD_TTL_SECONDS: i32 = 24 * 3600;

#[derive(Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Mark {
    /// It is looked at again once its annotations no longer have this fingerprint.
    Refused {
        why: String,
        asked: String,
    },
    /// Wakeline was asked to stop it.
    Stopping,
    /// It is being ended, because its pod cannot start.
    Unstartable {
        why: String,
    },
    Reported {
        outcome: String,
    },
}

/// With the Job's uid, so that a copy of the Job is a new one.
#[derive(Serialize, Deserialize)]
struct Written<M> {
    #[serde(flatten)]
    mark: M,
    job: String,
}

impl Mark {
    pub fn of(job: &Job) -> Option<Self> {
        let written: Written<Self> =
            serde_json::from_str(job.annotations().get(ANNOTATION)?).ok()?;
        (Some(written.job) == job.uid()).then_some(written.mark)
    }

    pub fn as_written_on(&self, job: &Job) -> serde_json::Result<String> {
        serde_json::to_string(&Written { mark: self, job: job.uid().unwrap_or_default() })
    }
}

pub fn is_held(job: &Job) -> bool {
    job.finalizers().iter().any(|it| it == FINALIZER)
}

pub fn short_ttl(job: &Job) -> Option<i32> {
    job.spec.as_ref()?.ttl_seconds_after_finished.filter(|ttl| *ttl < HELD_TTL_SECONDS)
}

/// Whether its end has been reported, or what it now asks for has been refused.
pub fn is_settled(job: &Job) -> bool {
    match Mark::of(job) {
        Some(Mark::Reported { .. }) => true,
        Some(Mark::Refused { asked, .. }) => asked == asks::fingerprint(job),
        _ => false,
    }
}

pub fn needs_following(job: &Job) -> bool {
    is_held(job) || asks::are_any(job) && !is_settled(job)
}
