//! Recording events. The usual end takes one call. For any other event the job is locked, the domain
//! judges, and what changed is written.

use std::{collections::HashMap, mem, sync::Arc};

use wakeline_domain::{Change, Disposition, JobEvent, LogReader, Outcome, Receipt, limits};
use wakeline_evidence::Secrets;
use wakeline_proto::v1;
use wakeline_server::{ApiError, Caller};
use wakeline_store::{Batch, Database, StoreError, Tx, column, decode, encode, sql};

use super::{
    finish::{self, End, Ends},
    locked, publish,
};
use crate::{
    announce::Announcer,
    keys::JobRef,
    liveness::{leases, runners},
    telemetry,
};

/// An event that is fit to be stored.
pub struct Report {
    job: JobRef,
    event: JobEvent,
}

impl Report {
    /// Whoever sent it, and whatever they did first, its text is cleaned, redacted and cut here.
    pub fn new(caller: &Caller, mut event: JobEvent) -> Result<Self, ApiError> {
        caller.must_own(event.job_id)?;
        let told = match &mut event.change {
            Change::Started => None,
            Change::Ended(outcome, evidence) => Some((outcome, &mut **evidence)),
            Change::CheckedIn(check_in) => Some((&mut check_in.outcome, &mut check_in.evidence)),
        };
        if let Some((outcome, evidence)) = told {
            // A wake names this program as its own advice, so a job must not choose it.
            let claims_a_copy = evidence.log_reader == Some(LogReader::Copy);
            if event.runner.is_none() || caller.rights.job.is_some() || claims_a_copy {
                evidence.log_reader = None;
            }
            let given = (mem::replace(outcome, Outcome::new(outcome.state)), mem::take(evidence));
            (*outcome, *evidence) =
                wakeline_evidence::sanitize(given.0, given.1, &Secrets::default());
        }
        Ok(Self { job: (caller.tenant.clone(), event.job_id), event })
    }

    /// Its runner's advice stands, since that also reads the copy, and first tries the whole log.
    pub fn point_at_the_copy(&mut self) {
        if let Change::Ended(_, evidence) = &mut self.event.change {
            evidence.log_reader.get_or_insert(LogReader::Copy);
        }
    }

    fn end(&self) -> Option<End<'_>> {
        let Change::Ended(outcome, evidence) = &self.event.change else { return None };
        Some(End {
            execution_id: self.event.execution_id.as_ref(),
            runner: self.event.runner.as_ref(),
            sequence: self.event.sequence,
            has_started: false,
            outcome,
            evidence: Some(evidence),
        })
    }
}

pub struct RecordEvents {
    pub database: Database,
    pub announcer: Arc<Announcer>,
}

impl Batch for RecordEvents {
    type Item = Report;
    type Output = Result<Receipt, ApiError>;

    async fn run(&self, reports: &[Report]) -> Result<Vec<Self::Output>, StoreError> {
        let written = finish::at_once(&self.database, &lone_ends(reports)).await?;
        let mut recorded = HashMap::with_capacity(written.endings.len());
        for ending in &written.endings {
            let (state, stop_requested) = (ending.state, ending.stop_requested);
            recorded.insert(
                &ending.job,
                Receipt { disposition: Disposition::Recorded, state, stop_requested },
            );
        }
        let recorded = column(reports, |report| recorded.get(&report.job).copied());
        written.announce(&self.announcer);

        let others = reports
            .iter()
            .zip(&recorded)
            .filter_map(|(it, receipt)| receipt.is_none().then_some(it));
        let mut judged = self.judge(&Vec::from_iter(others)).await?.into_iter();
        Ok(recorded
            .into_iter()
            .filter_map(|receipt| receipt.map(Ok).or_else(|| judged.next()))
            .collect())
    }
}

/// The ends that are all that a batch says of their jobs, so that no order matters.
fn lone_ends(reports: &[Report]) -> Ends<'_> {
    let mut ends = HashMap::with_capacity(reports.len());
    for report in reports {
        ends.entry(&report.job).and_modify(|end| *end = None).or_insert_with(|| report.end());
    }
    ends.into_iter().filter_map(|(job, end)| Some((job, end?))).collect()
}

impl RecordEvents {
    async fn judge(
        &self,
        reports: &[&Report],
    ) -> Result<Vec<Result<Receipt, ApiError>>, StoreError> {
        if reports.is_empty() {
            return Ok(Vec::new());
        }
        let mut tx = self.database.begin().await?;
        let mut jobs = locked::lock(&mut tx, &reports.iter().map(|one| &one.job).collect()).await?;
        let runners =
            reports.iter().filter_map(|one| Some((&one.job.0, one.event.runner.as_ref()?)));
        let mut current =
            runners::are_current(&mut tx, &runners.collect::<Vec<_>>()).await?.into_iter();
        let receipts = reports.iter().map(|Report { job, event }| {
            if event.runner.is_some() && current.next() == Some(Some(false)) {
                return Err(ApiError::RunnerReplaced);
            }
            Ok(jobs.get_mut(job).ok_or(ApiError::JobNotFound(job.1))?.apply(event))
        });
        let receipts = receipts.collect();

        let mut written = locked::write(&mut tx, &jobs).await?;
        let heard = jobs.iter().filter_map(|(job, locked)| locked.heard.then_some(job));
        leases::renew(&mut tx, &heard.collect::<Vec<_>>()).await?;
        let mut news = 0;
        for (job, locked) in &jobs {
            if !locked.late.is_empty() {
                add_notes(&mut tx, job, &column(&locked.late, |(outcome, _)| *outcome)).await?;
            }
            news += publish::news_of(&mut tx, job, locked, &mut written).await?;
        }
        tx.commit().await?;
        if news > 0 {
            telemetry::created(news);
        }
        written.announce(&self.announcer);
        Ok(receipts)
    }
}

/// Keeps each different late result once, up to the limit. The job's lock keeps the count true.
async fn add_notes(
    tx: &mut Tx,
    (tenant, id): &JobRef,
    late: &[&Outcome],
) -> Result<(), StoreError> {
    let (tenant, job_id) = (tenant.as_str(), id.0);
    let stored = sql!(job_notes::of_job, tenant, job_id).fetch_all(&mut **tx).await?;
    let mut notes: Vec<Outcome> = stored
        .iter()
        .map(|note| decode::<v1::Outcome, _>(&note.outcome))
        .collect::<Result<_, _>>()?;
    for &outcome in late {
        if notes.len() < limits::NOTES && !notes.iter().any(|note| note.agrees_with(outcome)) {
            notes.push(outcome.clone());
        }
    }
    let outcomes = column(&notes[stored.len()..], |note| encode::<v1::Outcome>(note.clone()));
    let earlier = stored.len() as i64;
    sql!(job_notes::insert, tenant, job_id, earlier, outcomes).execute(&mut **tx).await?;
    Ok(())
}
