//! Leases and deadlines: the lease clock, and the sweep that finds recovering and lost jobs.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};
use uuid::Uuid;
use wakeline_domain::{Lease, Liveness, Machine, SilenceLimits, Uptime};
use wakeline_server::{Context, Role, Timings};
use wakeline_store::{StoreError, Tx, column, in_time, millis, parsed, sql};

use crate::{announce::Announcer, jobs::locked, keys::JobRef};

/// After a start or an outage the clock waits this long, so that every reporter has had time to
/// come back, however short its grace.
const RETURN_TIME: Duration = Duration::from_secs(5);
/// A round that takes this much longer than a sweep means that we, or the database, were away.
const LATE: Duration = Duration::from_secs(1);
const AT_ONCE: usize = 256;

/// The most that one round moves the clock on.
fn longest_tick(timings: &Timings) -> Duration {
    timings.sweep + LATE
}

/// `longest_wait` gives the age of the oldest reports and renewals that are still being written.
pub fn start(
    context: &Context,
    announcer: &Arc<Announcer>,
    longest_wait: impl Fn() -> Duration + Send + 'static,
) {
    context
        .background
        .run("check leases", |role| sweep(role, context.clone(), announcer.clone(), longest_wait));
}

async fn sweep(
    mut role: Role,
    context: Context,
    announcer: Arc<Announcer>,
    longest_wait: impl Fn() -> Duration,
) {
    let (period, most) = (context.timings.sweep, longest_tick(&context.timings));
    let mut reachable_since = Instant::now();
    let mut last_round = Instant::now();
    loop {
        sleep(period).await;
        let counts = reachable_since.elapsed() >= RETURN_TIME
            && last_round.elapsed() <= most
            && longest_wait() <= LATE;
        let ticked = in_time(tick(&context, if counts { most } else { Duration::ZERO })).await;
        if ticked.is_err() || last_round.elapsed() > most {
            reachable_since = Instant::now();
        }
        last_round = Instant::now();
        let checked = match ticked {
            Ok(due) if due.is_empty() => Ok(()),
            Ok(due) => in_time(check_all(&context, &announcer, due)).await,
            Err(error) => Err(error),
        };
        role.note(checked);
    }
}

/// Moves the clock on by at most `most`, and returns some leases that are due.
async fn tick(context: &Context, most: Duration) -> Result<BTreeSet<JobRef>, StoreError> {
    let mut tx = context.database.begin().await?;
    sql!(job_leases::tick, most_ms = millis(most)).execute(&mut *tx).await?;
    let due = due(&mut tx).await?;
    tx.commit().await?;
    Ok(due)
}

async fn due(tx: &mut Tx) -> Result<BTreeSet<JobRef>, StoreError> {
    let rows = sql!(job_leases::due, most = AT_ONCE as i64).fetch_all(&mut **tx).await?;
    rows.into_iter().map(|row| Ok((parsed(&row.tenant)?, row.job_id.into()))).collect()
}

/// Works through the due leases for up to half a sweep, so that the clock is never late for them.
async fn check_all(
    context: &Context,
    announcer: &Announcer,
    mut jobs: BTreeSet<JobRef>,
) -> Result<(), StoreError> {
    let began = Instant::now();
    while !jobs.is_empty() && began.elapsed() < LATE / 2 {
        jobs = check(context, announcer, &jobs).await?;
    }
    Ok(())
}

struct LeaseRow {
    tenant: String,
    job_id: Uuid,
    runner_id: Option<String>,
    may_sleep: bool,
    disposable: bool,
    lease_ms: Option<i64>,
    deadline_at_ms: Option<i64>,
    is_queued: bool,
    heard_at_ms: i64,
    now_ms: i64,
}

impl LeaseRow {
    fn judge(&self, timings: &Timings) -> Liveness {
        let time = |ms: i64| Uptime::from_millis(ms.unsigned_abs());
        let machine = Machine { may_sleep: self.may_sleep, is_disposable: self.disposable };
        let of_runner = self.runner_id.is_some().then(|| timings.runner_graces().of(machine));
        // These were taken from the clock's last tick, and the next one counts time before them too.
        let stamp = |ms: i64| time(ms) + longest_tick(timings);
        let lease = Lease {
            heard_at: stamp(self.heard_at_ms),
            grace: of_runner.or(self.lease_ms.map(time).map(SilenceLimits::of_lease)),
            deadline: self.deadline_at_ms.map(stamp),
        };
        let has_yet_to_start = self.is_queued && self.runner_id.is_none();
        let lease = if has_yet_to_start { lease.before_start(timings.long_grace) } else { lease };
        lease.judge(time(self.now_ms))
    }
}

/// Judges these jobs under their locks, and returns the next that are due.
async fn check(
    context: &Context,
    announcer: &Announcer,
    jobs: &BTreeSet<JobRef>,
) -> Result<BTreeSet<JobRef>, StoreError> {
    let mut tx = context.database.begin().await?;
    let mut jobs = locked::lock(&mut tx, &jobs.iter().collect()).await?;
    let leases = sql!(
        job_leases::lock as LeaseRow,
        tenants = column(jobs.keys(), |job| job.0.as_str()),
        job_ids = column(jobs.keys(), |job| job.1.0),
    )
    .fetch_all(&mut *tx)
    .await?;

    let mut next_checks = Vec::new();
    for lease in &leases {
        let job = jobs.get_mut(&(parsed(&lease.tenant)?, lease.job_id.into()));
        next_checks.push(job.and_then(|job| job.follow(lease.judge(&context.timings))));
    }
    sql!(
        job_leases::schedule_checks,
        tenants = column(&leases, |lease| lease.tenant.as_str()),
        job_ids = column(&leases, |lease| lease.job_id),
        // A millisecond late, since half a grace may not be a whole number of them.
        checks_at_ms =
            column(&next_checks, |next| next.map(|(at, _)| millis(at).saturating_add(1))),
        are_away = column(&next_checks, |next| next.map(|(_, away)| away)),
    )
    .execute(&mut *tx)
    .await?;
    let written = locked::write(&mut tx, &jobs).await?;
    let more = due(&mut tx).await?;
    tx.commit().await?;
    written.announce(announcer);
    Ok(more)
}

/// Notes that these jobs, which are locked, have been heard from.
pub async fn renew(tx: &mut Tx, jobs: &[&JobRef]) -> Result<(), StoreError> {
    if jobs.is_empty() {
        return Ok(());
    }
    let (tenants, job_ids) = (column(jobs, |job| job.0.as_str()), column(jobs, |job| job.1.0));
    sql!(job_leases::renew, tenants, job_ids).execute(&mut **tx).await?;
    Ok(())
}
