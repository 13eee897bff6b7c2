//! All that the watcher asks of Kubernetes in one namespace, besides its two watches.

use anyhow::Result;
use futures::{AsyncReadExt, pin_mut};
use k8s_openapi::{
    api::{
        batch::v1::Job,
        core::v1::{Event, EventSource, Pod},
    },
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::Timestamp,
};
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, LogParams, ObjectMeta, Patch, PatchParams, PostParams},
    core::Selector,
};
use serde_json::{Value, json};

use crate::{
    asks,
    mark::{self, ANNOTATION, FINALIZER, HELD_TTL_SECONDS, Mark, OWN_TTL},
    pods::Run,
    seen::job_of,
};

const EVENT_BYTES: usize = 1024;

pub struct Cluster {
    pub jobs: Api<Job>,
    pub pods: Api<Pod>,
    events: Api<Event>,
}

impl Cluster {
    pub fn new(client: kube::Client, namespace: &str) -> Self {
        Self {
            jobs: Api::namespaced(client.clone(), namespace),
            pods: Api::namespaced(client.clone(), namespace),
            events: Api::namespaced(client, namespace),
        }
    }

    /// Keeps the Job and its pods until they are released.
    pub async fn hold(&self, job: &Job) -> Result<()> {
        let mut patch = json!({ "metadata": { "finalizers": [FINALIZER] } });
        if let Some(ttl) = mark::short_ttl(job) {
            patch["metadata"]["annotations"] = json!({ OWN_TTL: ttl.to_string() });
            patch["spec"] = json!({ "ttlSecondsAfterFinished": HELD_TTL_SECONDS });
        } else if mark::is_held(job) {
            return Ok(());
        }
        self.patch(job, patch).await
    }

    /// Lets the Job go, in the same step as a new mark.
    pub async fn release(&self, job: &Job, mark: Option<Mark>) -> Result<()> {
        let mut patch =
            json!({ "metadata": { "$deleteFromPrimitiveList/finalizers": [FINALIZER] } });
        if let Some(mark) = mark {
            patch["metadata"]["annotations"][ANNOTATION] = mark.as_written_on(job)?.into();
        }
        // The job given may be from before the hold.
        let own_ttl = job.annotations().get(OWN_TTL).and_then(|ttl| ttl.parse().ok());
        if let Some(ttl) = mark::short_ttl(job).or(own_ttl) {
            patch["metadata"]["annotations"][OWN_TTL] = Value::Null;
            patch["spec"] = json!({ "ttlSecondsAfterFinished": ttl });
        }
        self.patch(job, patch).await
    }

    /// A deadline that has passed makes the Job controller end the pods and fail the Job. That needs no
    /// right to delete, and leaves the Job to its TTL or its CronJob.
    pub async fn end(&self, job: &Job, mark: Mark) -> Result<()> {
        let metadata = json!({ "annotations": { ANNOTATION: mark.as_written_on(job)? } });
        self.patch(job, json!({ "metadata": metadata, "spec": { "activeDeadlineSeconds": 1 } }))
            .await
    }

    async fn patch(&self, job: &Job, mut patch: Value) -> Result<()> {
        // So that a later Job of the same name is refused.
        patch["metadata"]["uid"] = json!(job.uid());
        match self
            .jobs
            .patch(&job.name_any(), &PatchParams::default(), &Patch::Strategic(patch))
            .await
        {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            answer => Ok(answer.map(drop)?),
        }
    }

    pub async fn pods_of(&self, job: &Job) -> Result<Vec<Pod>> {
        let selector = job.spec.as_ref().and_then(|it| it.selector.clone()).unwrap_or_default();
        let wanted = ListParams::default().labels_from(&Selector::try_from(selector)?);
        let mut pods = self.pods.list(&wanted).await?.items;
        pods.retain(|pod| job_of(pod) == job.metadata.uid.as_deref());
        Ok(pods)
    }

    /// Its last `most` bytes, or somewhat more.
    pub async fn log(&self, pod: &Pod, run: &Run, most: usize) -> Result<Vec<u8>> {
        let container = Some(run.container.clone());
        let wanted = LogParams { container, previous: run.is_previous, ..LogParams::default() };
        let stream = self.pods.log_stream(&pod.name_any(), &wanted).await?;
        pin_mut!(stream);
        let mut log = Vec::new();
        while (&mut stream).take(most as u64).read_to_end(&mut log).await? == most {
            // From the start of a line, since half a secret is not recognized.
            let from = log.len() - most;
            if from > 0 {
                let line = log[from..]
                    .iter()
                    .position(|byte| *byte == b'\n')
                    .map_or(from, |at| from + at + 1);
                log.splice(..line, *b"[wakeline: earlier output was not kept]\n");
            }
        }
        Ok(log)
    }

    /// Shows in `kubectl describe job`. The same words are shown once, whichever replica says them.
    pub async fn tell(&self, job: &Job, kind: &str, reason: &str, words: &str) {
        let name = format!("wakeline.{}", asks::digest(&(job.uid(), reason, words)));
        let now = Some(Time(Timestamp::now()));
        let event = Event {
            metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
            involved_object: job.object_ref(&()),
            type_: Some(kind.into()),
            reason: Some(reason.into()),
            message: Some(words[..words.floor_char_boundary(EVENT_BYTES)].into()),
            source: Some(EventSource { component: Some("wakeline".into()), host: None }),
            first_timestamp: now.clone(),
            last_timestamp: now,
            count: Some(1),
            ..Event::default()
        };
        match self.events.create(&PostParams::default(), &event).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => {}
            Err(error) => tracing::warn!(job = job.name_any(), %error, "cannot record an event"),
            Ok(_) => {}
        }
    }
}
