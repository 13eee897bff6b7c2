//! The one process per home that speaks to the services for its jobs.
//!
//! Each unacknowledged job has a task of its own, so no job can hold up another. All state that
//! matters is on disk, and a new runner starts from that alone.

mod inspect;
mod lease;
mod reporter;
mod restart;

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    fs::TryLockError,
    io,
    sync::Arc,
    time::{Duration, SystemTime},
};

use backon::{ConstantBuilder, Retryable};
pub use lease::{SIGNS_OF_DISPOSAL, machine_may_sleep};
use reporter::Reporter;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::unix::pipe,
    sync::{Notify, Semaphore, watch},
    task::{JoinSet, spawn_blocking},
    time::{MissedTickBehavior, interval, sleep},
};
use wakeline_client::{Client, RunnerInstance, RunnerLease};
use wakeline_domain::{Backoff, JobId};

use crate::{Spool, spool::fifo};

const SWEEP: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(60 * 60);
/// Jobs being inspected or reported at one time.
const AT_ONCE: usize = 32;
/// Short even at its longest, because a wake is waiting for the end of the outage.
const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(2) };
/// A probe by [`Spool::has_runner`] holds the lock for a moment.
const LOCK_RETRIES: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(20)).with_max_times(50);

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("this home already has a runner; `wakeline status` shows it")]
    AlreadyRunning,
    #[error("another runner has registered under this home's id; was the home copied?")]
    Replaced,
    #[error("the runner cannot use its folder: {0}")]
    Spool(#[from] io::Error),
}

/// What the runner's tasks share.
struct Runner {
    spool: Spool,
    client: Client,
    instance: RunnerInstance,
    /// The jobs that the service wants stopped.
    stops: watch::Sender<HashSet<JobId>>,
    turns: Semaphore,
}

/// Reports this home's jobs and relays their stops, until `shutdown`. Jobs go on without it.
/// `may_sleep` asks for the long grace.
pub async fn run(
    spool: Spool,
    client: Client,
    may_sleep: bool,
    shutdown: impl Future,
) -> Result<(), RunError> {
    let lock = spool.runner_lock()?;
    (|| async { lock.try_lock() }).retry(LOCK_RETRIES).await.map_err(|error| match error {
        TryLockError::WouldBlock => RunError::AlreadyRunning,
        TryLockError::Error(error) => error.into(),
    })?;
    spool.reopen_strays()?;
    let (stops, turns) = (watch::Sender::default(), Semaphore::new(AT_ONCE));
    let lease = RunnerLease::new(&client, spool.runner_id().clone(), may_sleep);
    let runner =
        Arc::new(Runner { spool, client, instance: lease.instance().clone(), stops, turns });
    // Until this process has registered, its reports would be fenced as an older one's.
    let registered = Notify::new();
    let work = async {
        registered.notified().await;
        tokio::select! {
            error = runner.report_jobs() => error,
            never = runner.take_inventories() => match never {},
        }
    };
    tokio::select! {
        _ = shutdown => Ok(()),
        Err(error) = work => Err(error.into()),
        () = runner.hold(lease, &registered) => Err(RunError::Replaced),
        never = runner.prune() => match never {},
    }
}

impl Runner {
    /// Keeps one reporter for each unacknowledged job, and wakes it on a nudge and on each sweep.
    async fn report_jobs(self: &Arc<Self>) -> io::Result<Infallible> {
        fifo::create(&self.spool.nudges())?;
        let nudges = pipe::Receiver::from_file(fifo::open(&self.spool.nudges())?)?;
        let mut nudges = BufReader::new(nudges).split(b'\n');
        let mut stops = self.stops.subscribe();
        let mut sweep = interval(SWEEP);
        sweep.set_missed_tick_behavior(MissedTickBehavior::Delay);

        let mut reporters = JoinSet::new();
        let mut bells = HashMap::<JobId, Arc<Notify>>::new();
        let mut jobs_by_task = HashMap::new();
        loop {
            let due: Vec<JobId> = tokio::select! {
                _ = sweep.tick() => self.spool.unacknowledged()?,
                _ = stops.changed() => stops.borrow().iter().copied().collect(),
                nudge = nudges.next_segment() => {
                    let nudge = nudge?.unwrap_or_default();
                    String::from_utf8_lossy(&nudge).parse().into_iter().collect()
                }
                // If it panicked, the next sweep gives its job another.
                Some(ended) = reporters.join_next_with_id() => {
                    let task = ended.map_or_else(|panic| panic.id(), |(task, ())| task);
                    if let Some(id) = jobs_by_task.remove(&task) {
                        bells.remove(&id);
                    }
                    continue;
                }
            };
            for id in due {
                bells.entry(id).and_modify(|bell| bell.notify_one()).or_insert_with(|| {
                    let bell = Arc::<Notify>::default();
                    let reporter = Reporter::new(self.clone(), id);
                    jobs_by_task.insert(reporters.spawn(reporter.run(bell.clone())).id(), id);
                    bell
                });
            }
        }
    }

    async fn prune(&self) -> Infallible {
        loop {
            let spool = self.spool.clone();
            if let Ok(Err(error)) = spawn_blocking(move || spool.prune(SystemTime::now())).await {
                tracing::warn!(%error, "cannot prune finished jobs");
            }
            sleep(PRUNE_EVERY).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test]
    async fn a_home_has_one_runner() {
        let home = tempfile::tempdir().unwrap();
        let spool = Spool::open(home.path()).unwrap();
        let silent_service = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", silent_service.local_addr().unwrap());
        let client = Client::new(&url, "token").unwrap();
        assert!(!spool.has_runner().unwrap());

        let second_is_refused = async {
            assert!(spool.has_runner().unwrap());
            let second = run(spool.clone(), client.clone(), false, pending::<()>()).await;
            assert!(matches!(second, Err(RunError::AlreadyRunning)), "{second:?}");
        };
        run(spool.clone(), client.clone(), false, second_is_refused).await.unwrap();
    }
}
