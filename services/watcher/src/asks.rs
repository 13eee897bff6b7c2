//! What a Job's author asks for, in its annotations.

use std::hash::{Hash, Hasher};

use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use wakeline_client::{ContinuationSpec, Conversation, limits};

use crate::mark;

const PREFIX: &str = "wakeline/";

fn given(job: &Job) -> impl Iterator<Item = (&str, &str)> {
    let others = job
        .annotations()
        .iter()
        .filter(|(name, _)| ![mark::ANNOTATION, mark::OWN_TTL].contains(&name.as_str()));
    others.filter_map(|(name, value)| Some((name.strip_prefix(PREFIX)?, value.trim())))
}

pub fn are_any(job: &Job) -> bool {
    given(job).next().is_some()
}

/// It changes when they do.
pub fn fingerprint(job: &Job) -> String {
    digest(&Vec::from_iter(given(job)))
}

pub fn digest(value: &impl Hash) -> String {
    let mut hasher = fnv::FnvHasher::default();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// The error is for the Job's author.
pub fn wakes(job: &Job) -> Result<Vec<ContinuationSpec>, String> {
    let (mut conversations, mut only_on_failure, mut group) = (Vec::new(), false, None);
    for (name, value) in given(job) {
        let refusal = |why: &dyn std::fmt::Display| format!("the annotation {PREFIX}{name} {why}");
        match name {
            "wake" => {
                let lines = value.lines().map(str::trim).filter(|line| !line.is_empty());
                let parsed = lines.map(str::parse::<Conversation>).collect::<Result<_, _>>();
                conversations = parsed.map_err(|why| refusal(&why))?;
            }
            "only-on-failure" => {
                let parsed = value.to_lowercase().parse();
                only_on_failure = parsed.map_err(|_| refusal(&"must be true or false"))?;
            }
            "group" => group = Some(value.parse().map_err(|why| refusal(&why))?),
            _ => return Err(refusal(&"is not known; use wake, only-on-failure or group")),
        }
    }
    if !(1..=limits::CONTINUATIONS_PER_JOB).contains(&conversations.len()) {
        return Err(format!(
            "the annotation {PREFIX}wake must have 1 to 16 lines of HOST:CONVERSATION"
        ));
    }
    let wake = |whom: Conversation| ContinuationSpec {
        only_on_failure,
        group: group.clone(),
        ..whom.into()
    };
    Ok(conversations.into_iter().map(wake).collect())
}
