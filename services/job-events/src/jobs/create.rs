//! Creating a job and its continuations in one commit, or finding the job that has the key.

use std::{collections::HashSet, sync::Arc, time::Duration};

use sha2::{Digest, Sha256};
use wakeline_domain::{CreatedJob, JobId, NewJob, SilenceLimits, limits};
use wakeline_evidence::{Secrets, line};
use wakeline_server::{ApiError, Caller, Timings};
use wakeline_store::{Batch, Database, StoreError, Tx, column, millis, sql};

use super::read::whole_jobs;
use crate::{
    announce::Announcer,
    telemetry,
    tenants::quotas::{self, Open, Usage},
    wakes::register::{Wanted, register},
};

/// A new job that is fit to be stored.
pub struct Creation {
    caller: Caller,
    job: NewJob,
    /// The soonest that its lease could need attention.
    first_check: Duration,
}

impl Creation {
    pub fn new(caller: Caller, mut job: NewJob, timings: &Timings) -> Self {
        // Otherwise a reporter that dies would leave its conversation waiting for ever.
        if job.runner_id.is_none() && job.lease.is_none() {
            job.deadline.get_or_insert(timings.long_grace);
        }
        let away_after = match job.runner_id {
            Some(_) => Some(timings.runner_graces().least_silence()),
            None => job.lease.map(|lease| SilenceLimits::of_lease(lease).away_after),
        };
        let first_check = [away_after, job.deadline].into_iter().flatten().min();
        // Before redaction and the cut, which can make two commands look the same.
        if job.fingerprint.is_empty() {
            job.fingerprint = Sha256::digest(&job.command).to_vec();
        }
        job.label = line(&job.label, limits::LABEL_BYTES, &Secrets::default());
        job.command = line(&job.command, limits::LINE_BYTES, &Secrets::default());
        job.folder = line(&job.folder, limits::LINE_BYTES, &Secrets::default());
        Self { caller, job, first_check: first_check.unwrap_or_default() }
    }
}

pub struct CreateJobs {
    pub database: Database,
    pub announcer: Arc<Announcer>,
}

impl Batch for CreateJobs {
    type Item = Creation;
    type Output = Result<CreatedJob, ApiError>;

    async fn run(&self, creations: &[Creation]) -> Result<Vec<Self::Output>, StoreError> {
        let mut tx = self.database.begin().await?;
        let admissions = admit(&mut tx, creations).await?;
        let admitted =
            creations.iter().zip(&admissions).filter_map(|(one, is)| is.is_ok().then_some(one));
        let inserted = insert(&mut tx, admitted.collect()).await?;
        let named = admissions.into_iter().zip(find_by_key(&mut tx, creations).await?);
        let named: Vec<_> = named.map(|(admission, id)| admission.and(id)).collect();

        let mut wanted = Vec::new();
        for (Creation { caller, job, .. }, id) in creations.iter().zip(&named) {
            let Ok(id) = id else { continue };
            wanted.extend(job.continuations.iter().map(|spec| Wanted {
                job: (caller.tenant.clone(), *id),
                spec: spec.clone(),
                by: caller.clone(),
            }));
        }
        let (registrations, due) = register(&mut tx, &wanted).await?;
        let mut registrations = match registrations.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(all) => all.into_iter(),
            // A job must not come to exist without a wake that was asked for. Refusing the batch
            // has it split, until the job at fault can be rolled back alone.
            Err(limit) => {
                tx.rollback().await?;
                return match creations {
                    [_] => Ok(vec![Err(limit)]),
                    _ => Err(StoreError::Refused(limit.to_string())),
                };
            }
        };
        let refs = creations.iter().zip(&named);
        let refs = refs.filter_map(|(one, id)| Some((one.caller.tenant.clone(), id.clone().ok()?)));
        let jobs = whole_jobs(&mut tx, &refs.collect()).await?;
        tx.commit().await?;
        self.announcer.due(due);
        telemetry::created(inserted);

        let results = creations.iter().zip(named).map(|(Creation { caller, job, .. }, id)| {
            let id = id?;
            let found = jobs.get(&(caller.tenant.clone(), id));
            Ok(CreatedJob {
                registrations: registrations.by_ref().take(job.continuations.len()).collect(),
                created: id == job.id,
                job: found.ok_or(ApiError::JobNotFound(id))?.clone(),
            })
        });
        Ok(results.collect())
    }
}

/// Judges quotas before anything is written, so that a tenant that is over one never splits a batch.
/// A repeat needs no room.
async fn admit(tx: &mut Tx, all: &[Creation]) -> Result<Vec<Result<(), ApiError>>, StoreError> {
    let callers = column(all, |one| &one.caller);
    if !quotas::take_turn(tx, &callers).await? {
        return Ok(column(all, |_| Ok(())));
    }
    let mut jobs = Usage::of(tx, Open::Jobs, &callers).await?;
    let mut wakes = Usage::of(tx, Open::Wakes, &callers).await?;
    let mut keys = HashSet::new();
    let admissions = all.iter().zip(find_by_key(tx, all).await?).map(|(one, found)| {
        let (Creation { caller, job, .. }, is_new) =
            (one, matches!(found, Err(ApiError::JobIdTaken(_))));
        if is_new && !keys.contains(&(&caller.tenant, &job.key)) {
            jobs.check(caller, 1).and(wakes.check(caller, job.continuations.len()))?;
            jobs.add(caller, 1);
            wakes.add(caller, job.continuations.len());
            keys.insert((&caller.tenant, &job.key));
        }
        Ok(())
    });
    Ok(admissions.collect())
}

/// Keys are inserted in one order, so two replicas that wait for each other's cannot deadlock.
/// Returns how many are new.
async fn insert(tx: &mut Tx, mut all: Vec<&Creation>) -> Result<usize, StoreError> {
    let mut ids = HashSet::new();
    all.retain(|one| ids.insert((&one.caller.tenant, one.job.id)));
    all.sort_by_key(|one| (&one.caller.tenant, &one.job.key));
    let inserted = sql!(
        jobs::insert,
        tenants = column(&all, |one| one.caller.tenant.as_str()),
        keys = column(&all, |one| one.job.key.as_str()),
        ids = column(&all, |one| one.job.id.0),
        fingerprints = column(&all, |one| one.job.fingerprint.as_slice()),
        labels = column(&all, |one| one.job.label.as_str()),
        commands = column(&all, |one| one.job.command.as_str()),
        folders = column(&all, |one| one.job.folder.as_str()),
        execution_ids = column(&all, |one| one.job.execution_id.as_ref().map(|id| id.as_str())),
        runner_ids = column(&all, |one| one.job.runner_id.as_ref().map(|id| id.as_str())),
        traces = column(&all, |one| one.caller.trace.as_ref().map(ToString::to_string)),
    )
    .fetch_all(&mut **tx)
    .await?;
    let inserted: HashSet<_> = inserted.iter().map(|row| (row.tenant.as_str(), row.id)).collect();
    all.retain(|one| inserted.contains(&(one.caller.tenant.as_str(), one.job.id.0)));
    add_leases(tx, &all).await?;
    Ok(all.len())
}

async fn add_leases(tx: &mut Tx, all: &[&Creation]) -> Result<(), StoreError> {
    sql!(
        job_leases::insert,
        tenants = column(all, |one| one.caller.tenant.as_str()),
        job_ids = column(all, |one| one.job.id.0),
        runner_ids = column(all, |one| one.job.runner_id.as_ref().map(|id| id.as_str())),
        leases_ms = column(all, |one| one.job.lease.map(millis)),
        deadlines_ms = column(all, |one| one.job.deadline.map(millis)),
        first_checks_ms = column(all, |one| millis(one.first_check)),
    )
    .execute(&mut **tx)
    .await?;
    Ok(())
}

/// The job that each key names now, if it is the same work.
async fn find_by_key(
    tx: &mut Tx,
    all: &[Creation],
) -> Result<Vec<Result<JobId, ApiError>>, StoreError> {
    let rows = sql!(
        jobs::find_by_key,
        tenants = column(all, |one| one.caller.tenant.as_str()),
        keys = column(all, |one| one.job.key.as_str()),
    )
    .fetch_all(&mut **tx)
    .await?;
    let named =
        all.iter().zip(rows).map(|(Creation { job, .. }, row)| match (row.id, row.fingerprint) {
            (Some(id), Some(fingerprint)) if fingerprint == job.fingerprint => Ok(id.into()),
            (Some(id), _) => Err(ApiError::KeyReused(id.into())),
            (None, _) => Err(ApiError::JobIdTaken(job.id)),
        });
    Ok(named.collect())
}
