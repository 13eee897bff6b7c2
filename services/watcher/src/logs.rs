//! A Job's output: the logs of its latest pods. A log goes with its pod, so that of a pod which is
//! being deleted is saved first.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tokio::{sync::Semaphore, task::spawn_blocking, time::timeout};
use wakeline_client::{Evidence, JobState, LogCopy, Outcome};
use wakeline_evidence::{Recording, Secrets, recorded, sanitize};

use crate::{
    cluster::Cluster,
    pods::{self, Run},
    seen::{Seen, SeenPod},
};

const PODS_READ: usize = 3;
/// A kubelet serves 10 MiB of a container's log, unless it was told otherwise.
const READ_BYTES: usize = 12 << 20;
const SAVED_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(20);
/// What a kubelet answers, as a success, for a container that it has cleared away.
const CLEARED: &[u8] = b"unable to retrieve container logs for ";

/// Bounds the memory that one namespace's Jobs take when many end together.
pub struct Turns(Semaphore);

impl Default for Turns {
    fn default() -> Self {
        Self(Semaphore::new(4))
    }
}

#[derive(Default)]
pub struct Logs {
    /// By pod: how it stood when its log was read, and that log.
    saved: HashMap<String, (String, Vec<u8>)>,
}

pub struct Told {
    pub outcome: Outcome,
    pub evidence: Evidence,
    pub log: [LogCopy; 2],
    pub lacks_a_log: bool,
}

async fn read(cluster: &Cluster, pod: &Pod, run: &Run, most: usize) -> Result<Vec<u8>> {
    let log = timeout(PATIENCE, cluster.log(pod, run, most))
        .await
        .context("its node did not answer")??;
    anyhow::ensure!(!log.starts_with(CLEARED), "its node has cleared it away");
    Ok(log)
}

/// The latest that have run, oldest first.
fn latest(seen: &Seen, is_wanted: impl Fn(&Pod) -> bool) -> Vec<&SeenPod> {
    let ran = seen.pods.iter().rev().filter(|it| pods::has_run(&it.pod) && is_wanted(&it.pod));
    let mut latest = Vec::from_iter(ran.take(PODS_READ));
    latest.reverse();
    latest
}

impl Logs {
    /// Saves the logs that may soon be gone: all of them, if the Job is about to be ended.
    pub async fn save(&mut self, cluster: &Cluster, seen: &Seen, is_doomed: bool) {
        let restarts = |pod: &Pod| pods::containers(pod).map(|it| it.restart_count).sum::<i32>();
        let at_risk =
            latest(seen, |pod| is_doomed || pods::is_being_deleted(pod) || restarts(pod) > 0);
        for SeenPod { pod, .. } in at_risk.into_iter().filter(|it| !it.is_gone) {
            let standing =
                format!("{} {} {}", pods::phase(pod), restarts(pod), pods::is_being_deleted(pod));
            if self.saved.get(&pod.name_any()).is_none_or(|(then, _)| *then != standing) {
                let log = read(cluster, pod, &pods::telling_run(pod), SAVED_BYTES).await;
                let saved = self.saved.entry(pod.name_any()).or_default();
                *saved = (standing, log.unwrap_or(std::mem::take(&mut saved.1)));
            }
        }
        let useful =
            [latest(seen, |_| true), latest(seen, |pod| pods::failure(pod).is_some())].concat();
        self.saved.retain(|name, _| useful.iter().any(|it| it.pod.name_any() == *name));
    }

    /// The outcome with its evidence, from the pods that have to do with it.
    pub async fn tell(
        &self,
        cluster: &Cluster,
        turns: &Turns,
        seen: &Seen,
        mut outcome: Outcome,
    ) -> Result<Told> {
        let _turn = turns.0.acquire().await;
        let mut chosen = match outcome.state {
            JobState::Succeeded => latest(seen, |pod| pods::phase(pod) == "Succeeded"),
            JobState::Failed => latest(seen, |pod| pods::failure(pod).is_some()),
            _ => Vec::new(),
        };
        if chosen.is_empty() {
            chosen = latest(seen, |_| true);
        }
        let secrets = secrets_of(seen);
        let (mut stream, mut lacks_a_log) = (Recording::new(&secrets), false);
        for SeenPod { pod, .. } in &chosen {
            let (name, run) = (pod.name_any(), pods::telling_run(pod));
            let saved = self.saved.get(&name).map(|(_, log)| log).filter(|log| !log.is_empty());
            let log = match read(cluster, pod, &run, READ_BYTES)
                .await
                .or_else(|error| saved.cloned().ok_or(error))
            {
                Ok(log) => log,
                Err(error) => {
                    let why = match error.downcast_ref() {
                        Some(kube::Error::Api(status)) => status.message.clone(),
                        _ => error.to_string(),
                    };
                    outcome.add_detail(&format!("the log of pod {name} could not be read: {why}"));
                    lacks_a_log = true;
                    continue;
                }
            };
            if chosen.len() > 1 {
                stream.push(
                    format!("\n==> pod {name}, container {} <==\n", run.container).as_bytes(),
                );
            }
            stream = spawn_blocking(move || (stream.push(&log), stream).1).await?;
        }
        let (evidence, log) = recorded([stream, Recording::new(&secrets)], outcome.state);
        let (outcome, evidence) = sanitize(outcome, evidence, &secrets);
        Ok(Told { outcome, evidence, log, lacks_a_log })
    }
}

/// Those that the Job's manifest spells out. The watcher cannot read a Secret.
pub fn secrets_of(seen: &Seen) -> Secrets {
    let pod = seen.job.spec.iter().filter_map(|it| it.template.spec.as_ref());
    let containers =
        pod.flat_map(|it| it.containers.iter().chain(it.init_containers.iter().flatten()));
    let variables = containers.flat_map(|it| it.env.iter().flatten());
    Secrets::from_env(
        variables.filter_map(|it| Some(((&it.name).into(), it.value.as_ref()?.into()))),
    )
}
