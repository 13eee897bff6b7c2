//! Watches one namespace's Jobs and pods, and gives each Job a follower, so that none holds up another.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::{batch::v1::Job, core::v1::Pod};
use kube::{
    ResourceExt,
    runtime::{
        WatchStreamExt,
        watcher::{Config, Event, watcher},
    },
};
use tokio::{
    sync::watch,
    task::{AbortHandle, JoinSet},
};
use wakeline_client::Client;

use crate::{
    Namespace,
    cluster::Cluster,
    follower::Follower,
    logs::Turns,
    mark,
    seen::{Seen, job_of},
};

/// What a namespace's followers share.
pub struct Shared {
    pub name: String,
    pub cluster: Cluster,
    pub turns: Turns,
    pub start_patience: Duration,
    services: Client,
    token_file: PathBuf,
}

impl Shared {
    /// Made for each step, so that a token which is missing holds up only its own namespace.
    pub fn services(&self) -> Result<Client> {
        Ok(self.services.with_token_file(&self.token_file)?)
    }
}

struct Followers {
    shared: Arc<Shared>,
    /// By their Jobs' uids.
    all: HashMap<String, (watch::Sender<Seen>, AbortHandle)>,
    tasks: JoinSet<String>,
    /// The Jobs in the list that is being read.
    listed: HashSet<String>,
}

pub async fn watch(
    kubernetes: kube::Client,
    services: Client,
    namespace: Namespace,
    start_patience: Duration,
) -> Result<()> {
    let Namespace { name, token_file } = namespace;
    let cluster = Cluster::new(kubernetes, &name);
    let mut jobs = pin!(watcher(cluster.jobs.clone(), Config::default()).default_backoff());
    let of_jobs = Config::default().labels("batch.kubernetes.io/controller-uid");
    let mut pods = pin!(watcher(cluster.pods.clone(), of_jobs).default_backoff());
    let shared = Shared {
        name: name.clone(),
        cluster,
        turns: Turns::default(),
        start_patience,
        services,
        token_file,
    };
    let mut followers = Followers {
        shared: shared.into(),
        all: HashMap::new(),
        tasks: JoinSet::new(),
        listed: HashSet::new(),
    };
    loop {
        let heard = tokio::select! {
            event = jobs.next() => event.context("the watch of Jobs ended")?.map(|it| followers.hear_of_job(it)),
            event = pods.next() => event.context("the watch of pods ended")?.map(|it| followers.hear_of_pod(it)),
            Some(ended) = followers.tasks.join_next() => match ended {
                Err(error) if error.is_panic() => return Err(error.into()),
                ended => Ok(_ = ended.map(|uid| followers.all.remove(&uid))),
            },
        };
        if let Err(error) = heard {
            tracing::warn!(namespace = name, %error, "cannot watch; trying again");
        }
    }
}

impl Followers {
    fn hear_of_job(&mut self, event: Event<Job>) {
        match event {
            Event::Init => self.listed.clear(),
            Event::InitApply(job) => {
                self.listed.extend(job.uid());
                self.note(job, false);
            }
            Event::InitDone => {
                let listed = std::mem::take(&mut self.listed);
                let missed = self.all.iter().filter(|(uid, _)| !listed.contains(*uid));
                missed.for_each(|(_, (seen, _))| seen.send_modify(|seen| seen.is_gone = true));
                tracing::info!(namespace = self.shared.name, "watching Jobs");
            }
            Event::Apply(job) => self.note(job, false),
            Event::Delete(job) => self.note(job, true),
        }
    }

    fn note(&mut self, mut job: Job, is_gone: bool) {
        job.managed_fields_mut().clear();
        let uid = job.uid().unwrap_or_default();
        if !mark::needs_following(&job) {
            self.all.remove(&uid).into_iter().for_each(|(_, task)| task.abort());
        } else if let Some((seen, _)) = self.all.get(&uid) {
            seen.send_modify(|seen| (seen.job, seen.is_gone) = (job.into(), is_gone));
        } else {
            let seen = watch::Sender::new(Seen { is_gone, ..Seen::of(job) });
            let (follower, own) = (Follower::new(self.shared.clone(), seen.clone()), uid.clone());
            let task = self.tasks.spawn(async move { (follower.run().await, own).1 });
            self.all.insert(uid, (seen, task));
        }
    }

    fn hear_of_pod(&mut self, event: Event<Pod>) {
        let (mut pod, is_gone) = match event {
            Event::InitApply(pod) | Event::Apply(pod) => (pod, false),
            Event::Delete(pod) => (pod, true),
            Event::Init | Event::InitDone => return,
        };
        pod.managed_fields_mut().clear();
        if let Some((seen, _)) = job_of(&pod).and_then(|uid| self.all.get(uid)) {
            seen.send_modify(|seen| seen.note(pod, is_gone));
        }
    }
}
