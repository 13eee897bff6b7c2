//! Takes one Job from its annotation to its report.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use k8s_openapi::api::batch::v1::Job;
use kube::ResourceExt;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use wakeline_client::{
    Change, CheckIn, Client, Code, ContinuationSpec, JobEvent, JobId, JobState, NewJob, limits,
};
use wakeline_evidence::line;

use crate::{
    asks, ending,
    logs::{Logs, Told, secrets_of},
    mark::{self, Mark},
    namespace::Shared,
    pods,
    seen::Seen,
};

/// How soon a stop is noticed, and a failed step is tried again.
const LOOK_EVERY: Duration = Duration::from_secs(3);
/// Changes that come closer together are taken in one step.
const BETWEEN_STEPS: Duration = Duration::from_millis(100);
/// The first report stands, and another replica may have saved a log that this one was too late for.
const HEAD_START: Duration = Duration::from_secs(5);
/// For an API server that takes a request and never answers.
const LONGEST_STEP: Duration = Duration::from_secs(10 * 60);
/// The watcher may be away for this long before its running Jobs are called lost.
const LEASE: Duration = Duration::from_secs(24 * 3600);
const RENEW_EVERY: Duration = Duration::from_secs(3600);
const DEADLINE: Duration = Duration::from_secs(90 * 24 * 3600);

pub struct Follower {
    shared: Arc<Shared>,
    seen: watch::Sender<Seen>,
    logs: Logs,
    has_listed_pods: bool,
    /// The fingerprint of the annotations that were last acted on, once the job exists.
    registered: Option<String>,
    renewed_at: Option<Instant>,
    /// When a pod was last at work, or the Job was suspended, as far as this process has seen.
    idle_since: Instant,
    /// Since when a pod has been unable to start. Time in a queue does not count.
    hindered_since: Option<Instant>,
    has_checked_in: bool,
    complaint: String,
}

impl Follower {
    pub fn new(shared: Arc<Shared>, seen: watch::Sender<Seen>) -> Self {
        Self {
            shared,
            seen,
            logs: Logs::default(),
            has_listed_pods: false,
            registered: None,
            renewed_at: None,
            idle_since: Instant::now(),
            hindered_since: None,
            has_checked_in: false,
            complaint: String::new(),
        }
    }

    /// Returns only for a Job that is gone. Any other's follower is dropped once the Job shows that
    /// there is no more to do.
    pub async fn run(mut self) {
        let mut changes = self.seen.subscribe();
        loop {
            let is_gone = changes.borrow_and_update().is_gone;
            let stepped = timeout(LONGEST_STEP, self.step()).await.context("nothing answered");
            match stepped.flatten() {
                Ok(()) if is_gone => return,
                Ok(()) => self.complaint.clear(),
                Err(error) => self.complain(&error).await,
            }
            sleep(BETWEEN_STEPS).await;
            _ = timeout(LOOK_EVERY, changes.changed()).await;
        }
    }

    fn seen(&self) -> Seen {
        self.seen.borrow().clone()
    }

    async fn seen_afresh(&mut self) -> Result<Seen> {
        let known = self.seen();
        let listed = match self.shared.cluster.pods_of(&known.job).await {
            // A namespace that is being deleted takes the watcher's Role with it.
            Err(_) if known.job.metadata.deletion_timestamp.is_some() => return Ok(known),
            listed => listed?,
        };
        // This is no news to wake up for.
        self.seen.send_if_modified(|seen| (seen.note_all(listed), false).1);
        self.has_listed_pods = true;
        Ok(self.seen())
    }

    async fn complain(&mut self, error: &anyhow::Error) {
        let (job, words) = (self.seen().job, format!("trying again, because {error}"));
        if words != self.complaint {
            tracing::warn!(namespace = self.shared.name, job = job.name_any(), "{words}");
            self.shared.cluster.tell(&job, "Warning", "WakeDelayed", &words).await;
            self.complaint = words;
        }
    }

    async fn step(&mut self) -> Result<()> {
        let (Seen { job, is_gone, .. }, shared) = (self.seen(), self.shared.clone());
        if mark::is_settled(&job) {
            return if is_gone { Ok(()) } else { shared.cluster.release(&job, None).await };
        }
        // Before any call to Wakeline, which may be away for longer than the Job's TTL.
        let wakes = asks::wakes(&job);
        if wakes.is_ok() && !is_gone && job.metadata.deletion_timestamp.is_none() {
            shared.cluster.hold(&job).await?;
        }
        let seen = if self.has_listed_pods { self.seen() } else { self.seen_afresh().await? };
        self.logs.save(&shared.cluster, &seen, false).await;

        let (services, id) = (shared.services()?, job.uid().unwrap_or_default().parse()?);
        if !self.register(&services, id, &seen, wakes).await? {
            Ok(())
        } else if ending::of(&seen).is_some() {
            self.report(&services, id).await
        } else {
            self.attend(&services, id, &seen).await
        }
    }

    /// Says whether there is a job to report.
    async fn register(
        &mut self,
        services: &Client,
        id: JobId,
        seen: &Seen,
        wakes: Result<Vec<ContinuationSpec>, String>,
    ) -> Result<bool> {
        let (job, cluster, asked) =
            (&*seen.job, &self.shared.cluster, asks::fingerprint(&seen.job));
        if self.registered.as_ref() == Some(&asked) {
            return Ok(true);
        }
        let refusal = match wakes {
            Err(why) => Some(why),
            Ok(wakes) => match services.create_job(self.described(id, seen, wakes)?).await {
                Ok(found) if found.job.id == id => None,
                Ok(found) => Some(format!("its key is taken by job {}", found.job.id)),
                Err(error) if is_for_good(&error) => Some(error.to_string()),
                Err(error) => return Err(error.into()),
            },
        };
        match refusal {
            None => {
                let words = format!("Wakeline follows this as job {id}");
                cluster.tell(job, "Normal", "WakeRegistered", &words).await;
            }
            Some(why) => {
                tracing::warn!(
                    namespace = self.shared.name,
                    job = job.name_any(),
                    "refused: {why}"
                );
                cluster.tell(job, "Warning", "WakeRefused", &why).await;
                // A bad change does not take back what was promised before it.
                if !has_job(services, id).await? {
                    return cluster
                        .release(job, Some(Mark::Refused { why, asked }))
                        .await
                        .map(|()| false);
                }
            }
        }
        self.registered = Some(asked);
        Ok(true)
    }

    fn described(
        &self,
        id: JobId,
        seen: &Seen,
        continuations: Vec<ContinuationSpec>,
    ) -> Result<NewJob> {
        let (job, namespace) = (&*seen.job, &self.shared.name);
        Ok(NewJob {
            id,
            label: format!("{namespace}/{}", job.name_any()),
            command: line(&command_of(job), limits::LINE_BYTES, &secrets_of(seen)),
            fingerprint: id.0.as_bytes().into(),
            lease: Some(LEASE),
            deadline: Some(DEADLINE),
            continuations,
            ..NewJob::new(key(id).parse()?)
        })
    }

    async fn report(&mut self, services: &Client, id: JobId) -> Result<()> {
        // The Job's news may have overtaken that of its pods.
        let (seen, Shared { cluster, turns, .. }) = (self.seen_afresh().await?, &*self.shared);
        let Some(outcome) = ending::of(&seen) else { return Ok(()) };
        // No log is read for an end that has been reported, or while Wakeline is away.
        let known = services.job(id).await?;
        let mut state = known.result().state;
        if !state.is_final() || state == JobState::Lost {
            let Told { outcome, evidence, log, lacks_a_log } =
                self.logs.tell(cluster, turns, &seen, outcome).await?;
            if lacks_a_log {
                sleep(HEAD_START).await;
            }
            state = outcome.state;
            let notice = services
                .report_job_with_log(JobEvent::ended(id, outcome, evidence), &log)
                .await?
                .notice;
            tracing::info!(namespace = self.shared.name, job = seen.job.name_any(), %state, "reported an end");
            if !notice.is_empty() {
                cluster.tell(&seen.job, "Warning", "LogNotKept", &notice).await;
            }
        }
        if seen.is_gone {
            return Ok(());
        }
        cluster.release(&seen.job, Some(Mark::Reported { outcome: state.to_string() })).await
    }

    /// For a Job that is still open.
    async fn attend(&mut self, services: &Client, id: JobId, seen: &Seen) -> Result<()> {
        // A job that has been pruned, or lost in a restore, is made again.
        let known = services.job(id).await;
        if known.as_ref().is_err_and(|error| error.is_not_found()) {
            (self.registered, self.renewed_at) = (None, None);
        }
        let known = known?;
        // A Job that is suspended after it has run has no pod to show for it.
        let has_run =
            known.started_at.is_some() || seen.pods.iter().any(|it| pods::has_run(&it.pod));
        if has_run && self.renewed_at.is_none_or(|at| at.elapsed() > RENEW_EVERY) {
            services.report_job(JobEvent::started(id)).await?;
            self.renewed_at = Some(Instant::now());
        }
        let is_ending =
            matches!(Mark::of(&seen.job), Some(Mark::Stopping | Mark::Unstartable { .. }));
        if is_ending || ending::is_decided(&seen.job) {
            return Ok(());
        }
        if known.stop_requested_at.is_some() {
            self.logs.save(&self.shared.cluster, seen, true).await;
            return self.shared.cluster.end(&seen.job, Mark::Stopping).await;
        }
        self.look_for_a_stall(services, id, seen).await
    }

    async fn look_for_a_stall(&mut self, services: &Client, id: JobId, seen: &Seen) -> Result<()> {
        let is_busy = |pod| pods::is_at_work(pod) && pods::obstacle(pod).is_none();
        if ending::is_suspended(&seen.job) || seen.living_pods().any(is_busy) {
            (self.idle_since, self.hindered_since) = (Instant::now(), None);
            return Ok(());
        }
        let (patience, idle) = (self.shared.start_patience, self.idle_since.elapsed());
        let waiting = || {
            seen.living_pods()
                .rev()
                .filter(|pod| !pods::is_being_deleted(pod) && pods::phase(pod) == "Pending")
        };
        let obstacles = Vec::from_iter(waiting().filter_map(pods::obstacle));
        self.hindered_since =
            (!obstacles.is_empty()).then(|| self.hindered_since.unwrap_or_else(Instant::now));
        let is_too_long = self.hindered_since.is_some_and(|at| at.elapsed() >= patience);
        if let Some(obstacle) = obstacles.into_iter().find(|it| it.is_final || is_too_long) {
            return self
                .shared
                .cluster
                .end(&seen.job, Mark::Unstartable { why: obstacle.words })
                .await;
        }
        // A node or a quota may yet come, so the Job is left to wait.
        if idle >= patience && self.hindered_since.is_none() && !self.has_checked_in {
            let why = waiting().find_map(pods::why_unscheduled).unwrap_or_else(|| {
                format!("see kubectl -n {} describe job {}", self.shared.name, seen.job.name_any())
            });
            let words =
                format!("no pod of it has run for {}; {why}", humantime::format_duration(patience));
            let change = Change::CheckedIn(Box::new(CheckIn::quiet(words)));
            services.report_job(JobEvent { change, ..JobEvent::started(id) }).await?;
            self.has_checked_in = true;
        }
        Ok(())
    }
}

fn key(id: JobId) -> String {
    format!("kubernetes:{id}")
}

async fn has_job(services: &Client, id: JobId) -> Result<bool> {
    match services.job(id).await {
        Ok(found) => Ok(found.key.as_str() == key(id)),
        Err(error) if error.is_not_found() || is_for_good(&error) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// An outage, a full quota and a token that has ended may all pass.
fn is_for_good(error: &wakeline_client::Error) -> bool {
    matches!(
        error.code(),
        Some(Code::InvalidArgument | Code::PermissionDenied | Code::AlreadyExists)
    ) || error.reason() == Some("JOB_FULL")
}

/// That of its first container, or else that container's image.
fn command_of(job: &Job) -> String {
    let pod = job.spec.as_ref().and_then(|it| it.template.spec.as_ref());
    let Some(container) = pod.and_then(|it| it.containers.first()) else { return String::new() };
    let program = container.command.clone().or(container.image.clone().map(|image| vec![image]));
    let words = Vec::from_iter(program.iter().chain(&container.args).flatten());
    shlex::try_join(words.into_iter().map(String::as_str)).unwrap_or_default()
}
