//! The writes that time alone causes. The service dies just before each commit, and when it makes
//! that commit again, just after it.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use wakeline_client::{ContinuationState::*, *};
use wakeline_harness::{Deployment, Postgres, Script, Service, eventually, when};

use super::{
    host_named,
    tap::{Boundary, Side, Tap, Trap},
    woken_for,
};

/// The one replica of its service that sweeps. The deployment's own serve the test.
struct Victim {
    table: &'static str,
    service: Mutex<Option<Service>>,
    deaths: AtomicUsize,
}

impl Trap for Victim {
    fn choose(&self, boundary: Boundary) -> Option<Side> {
        let Boundary::Commit(tables) = boundary else { return None };
        let counts = tables.split(' ').any(|table| table == self.table);
        counts.then(|| [Side::Before, Side::After][self.deaths.fetch_add(1, Relaxed) % 2])
    }

    async fn spring(&self) {
        self.service.lock().unwrap().as_mut().unwrap().respawn();
    }
}

impl Victim {
    async fn of(
        name: &'static str,
        table: &'static str,
        postgres: &Postgres,
        setting: (&str, &str),
    ) -> (Arc<Self>, Tap) {
        let victim = Arc::new(Self { table, service: Mutex::default(), deaths: 0.into() });
        let commits = Tap::on_postgres(&postgres.socket(), &victim).await;
        let settings = [("WAKELINE_SWEEP", "100ms"), setting];
        let service = Service::spawn(name, &commits.database_url(name), &settings);
        *victim.service.lock().unwrap() = Some(service);
        (victim, commits)
    }

    async fn has_died_on_both_sides_of(&self, commits: usize) {
        let deaths = async || when(self.deaths.load(Relaxed), |&deaths| deaths >= 2 * commits);
        eventually("the deaths", deaths).await;
    }
}

async fn that_never_sweeps() -> Deployment {
    Deployment::with(&[("WAKELINE_SWEEP", "1h"), LEASE]).await
}

const LEASE: (&str, &str) = ("WAKELINE_CLAIM_LEASE", "3s");

#[tokio::test]
async fn a_silent_job_is_lost_and_wakes_once() {
    let stack = that_never_sweeps().await;
    let job = NewJob { lease: Some(Duration::from_secs(4)), ..NewJob::new("k".parse().unwrap()) };
    let job = job.wake("bot:chat".parse::<Conversation>().unwrap());
    let created = stack.client.create_job(job).await.unwrap();
    let wake = created.registrations[0].id;
    stack.client.report_job(JobEvent::started(created.job.id)).await.unwrap();

    let (victim, _tap) = Victim::of("job-events", "job_leases", &stack.postgres, LEASE).await;

    stack.reaches(wake, Pending).await;
    // Recovering, and lost.
    victim.has_died_on_both_sides_of(2).await;
    let host = stack.host("bot");
    let last = stack.flush("bot:chat").await;
    assert_eq!(woken_for(&host), [wake, last.continuation]);
    assert_eq!(host.turns()[0].members[0].envelope.outcome.state, JobState::Lost);
}

#[tokio::test]
async fn evidence_is_pruned_and_its_job_still_stops_a_replay() {
    let stack = that_never_sweeps().await;
    let host = stack.host("bot");
    let wake = stack.flush("bot:chat").await;

    let keep = ("WAKELINE_KEEP_EVIDENCE", "400ms");
    let (victim, _tap) = Victim::of("job-events", "job_evidence", &stack.postgres, keep).await;

    victim.has_died_on_both_sides_of(1).await;
    stack.postgres.comes_to("SELECT count(*) FROM wakeline.job_evidence", 0).await;
    stack.end(wake.job, 1).await;
    let last = stack.flush("bot:chat").await;
    assert_eq!(woken_for(&host), [wake.continuation, last.continuation]);
}

#[tokio::test]
async fn a_claim_lapses_into_doubt_and_is_not_sent_again() {
    let mut stack = that_never_sweeps().await;
    let script = Script::default();
    script.answer_with(|_| std::future::pending());
    let host = stack.host_with(host_named("bot"), script);
    let wake = stack.ended_job_waking("bot:chat").await;
    host.offered(1).await;
    stack.dispatcher.kill();
    let script = host.crash().await;

    let (victim, _tap) = Victim::of("dispatcher", "continuations", &stack.postgres, LEASE).await;

    victim.has_died_on_both_sides_of(1).await;
    stack.dispatcher.restart().await;
    let record = stack.reaches(wake.continuation, DeliveryUnknown).await;
    assert_eq!((record.reason.as_deref(), record.attempts.len()), (Some("claim_lapsed"), 1));
    script.always(Answer::Accepted);
    let host = stack.host_with(host_named("bot"), script);
    let last = stack.flush("bot:other").await;
    assert_eq!(woken_for(&host), [last.continuation]);
}

#[tokio::test]
async fn a_wake_expires_and_can_be_retried() {
    let stack = that_never_sweeps().await;
    let wake = stack.ended_job_waking("bot:chat").await;

    let life = ("WAKELINE_WAKE_LIFE", "1s");
    let victim = Victim::of("dispatcher", "continuations", &stack.postgres, life).await;

    victim.0.has_died_on_both_sides_of(1).await;
    assert_eq!(stack.reaches(wake.continuation, Failed).await.reason.unwrap(), "expired");
    drop(victim);
    stack.client.retry_continuation(wake.continuation).await.unwrap();
    let host = stack.host("bot");
    let last = stack.flush("bot:chat").await;
    assert_eq!(woken_for(&host), [wake.continuation, last.continuation]);
}
