//! All that has been seen of one Job and its pods.

use std::{collections::HashSet, sync::Arc};

use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::ResourceExt;

/// An evicted pod may be gone before its Job has failed, and only its last status says why.
const GONE_PODS_KEPT: usize = 8;

#[derive(Clone)]
pub struct Seen {
    pub job: Arc<Job>,
    pub is_gone: bool,
    /// Oldest first.
    pub pods: Vec<SeenPod>,
}

#[derive(Clone)]
pub struct SeenPod {
    pub pod: Arc<Pod>,
    pub is_gone: bool,
}

impl Seen {
    pub fn of(job: Job) -> Self {
        Self { job: job.into(), is_gone: false, pods: Vec::new() }
    }

    pub fn note(&mut self, pod: Pod, is_gone: bool) {
        let place = |pod: &Pod| (pod.creation_timestamp(), pod.name_any());
        let found = self.pods.binary_search_by_key(&place(&pod), |it| place(&it.pod));
        let seen = SeenPod { pod: pod.into(), is_gone };
        let version = |pod: &Pod| pod.resource_version().and_then(|it| it.parse::<u64>().ok());
        match found {
            // The watch may overtake a list, and would not say the same again.
            Ok(index) if version(&self.pods[index].pod) > version(&seen.pod) => {}
            Ok(index) => self.pods[index] = seen,
            Err(index) => self.pods.insert(index, seen),
        }
        if is_gone {
            self.forget_the_long_gone();
        }
    }

    /// Takes in a whole list. A pod that was seen after it was made is then wrongly gone, until its
    /// next change or the next list.
    pub fn note_all(&mut self, listed: Vec<Pod>) {
        let names = HashSet::<_>::from_iter(listed.iter().map(Pod::name_any));
        self.pods.iter_mut().for_each(|it| it.is_gone |= !names.contains(&it.pod.name_any()));
        listed.into_iter().for_each(|pod| self.note(pod, false));
        self.forget_the_long_gone();
    }

    fn forget_the_long_gone(&mut self) {
        let mut gone = self.pods.iter().filter(|it| it.is_gone).count();
        self.pods.retain(|it| {
            let is_kept = !it.is_gone || gone <= GONE_PODS_KEPT;
            gone -= usize::from(!is_kept);
            is_kept
        });
    }

    pub fn living_pods(&self) -> impl DoubleEndedIterator<Item = &Pod> {
        self.pods.iter().filter(|it| !it.is_gone).map(|it| &*it.pod)
    }
}

/// The uid of the Job that controls a pod.
pub fn job_of(pod: &Pod) -> Option<&str> {
    let mut owners = pod.owner_references().iter();
    owners.find(|it| it.kind == "Job" && it.controller == Some(true)).map(|it| &*it.uid)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_that_the_watch_overtook_does_not_bring_back_a_pods_old_status() {
        let pod = |version: &str| {
            let pod = json!({ "metadata": { "name": "a", "resourceVersion": version } });
            serde_json::from_value::<Pod>(pod).unwrap()
        };
        let mut seen = Seen::of(Job::default());
        seen.note(pod("10"), false);
        seen.note_all(vec![pod("9")]);
        assert_eq!(Vec::from_iter(seen.living_pods()), [&pod("10")]);
        seen.note_all(vec![pod("11")]);
        assert_eq!(Vec::from_iter(seen.living_pods()), [&pod("11")]);
        seen.note(pod("12"), true);
        seen.note_all(vec![pod("11")]);
        assert_eq!(seen.living_pods().count(), 0);
    }
}
