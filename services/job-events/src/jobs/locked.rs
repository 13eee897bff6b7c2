//! Jobs under their row locks: what a transaction does to them, and writing that.

use std::collections::{BTreeMap, BTreeSet};

use wakeline_domain::{
    Change, CheckIn, Disposition, Evidence, JobEvent, JobProgress, JobState, Liveness, Outcome,
    Receipt, TraceContext, Uptime,
};
use wakeline_store::{OutcomeColumns, StoreError, Tx, column, optional, parsed, sql};

use super::finish::{self, End, Written};
use crate::keys::JobRef;

pub struct Locked<'a> {
    progress: JobProgress,
    stop_requested: bool,
    pub trace: Option<TraceContext>,
    changed: bool,
    /// The job was reported as running.
    pub heard: bool,
    evidence: Option<&'a Evidence>,
    /// Results that differ from its outcome.
    pub late: Vec<(&'a Outcome, &'a Evidence)>,
    check_ins: Vec<&'a CheckIn>,
}

impl<'a> Locked<'a> {
    pub fn apply(&mut self, event: &'a JobEvent) -> Receipt {
        let disposition = self.progress.apply(event);
        self.changed |= disposition == Disposition::Recorded;
        match (disposition, &event.change) {
            (Disposition::Recorded, Change::Started) => self.heard = true,
            (Disposition::Recorded, Change::Ended(_, evidence)) => self.evidence = Some(evidence),
            (Disposition::Recorded, Change::CheckedIn(check_in)) => self.check_ins.push(check_in),
            (Disposition::Noted, Change::Ended(outcome, evidence)) => {
                self.late.push((outcome, evidence))
            }
            _ => {}
        }
        Receipt { disposition, state: self.progress.state, stop_requested: self.stop_requested }
    }

    /// Returns when to check the lease next and whether the job is away, or `None` if it has ended.
    pub fn follow(&mut self, liveness: Liveness) -> Option<(Uptime, bool)> {
        let before = self.progress.state;
        self.progress.follow(&liveness);
        self.changed |= self.progress.state != before;
        match liveness {
            Liveness::Heard(next) if !before.is_final() => Some((next, false)),
            Liveness::Away(next) if !before.is_final() => Some((next, true)),
            _ => None,
        }
    }

    /// The first true result among these events, if the job is lost.
    pub fn late_result(&self) -> Option<(&'a Outcome, &'a Evidence)> {
        let result = self.late.iter().find(|(outcome, _)| outcome.state != JobState::Lost);
        result.copied().filter(|_| self.progress.state == JobState::Lost)
    }

    /// The check-ins among these events, unless the job's end has followed them.
    pub fn check_ins(&self) -> &[&'a CheckIn] {
        if self.has_ended() { &[] } else { &self.check_ins }
    }

    pub fn has_ended(&self) -> bool {
        self.progress.state.is_final()
    }

    fn end(&self) -> Option<End<'_>> {
        let JobProgress { execution_id, sequence, has_started, outcome, .. } = &self.progress;
        Some(End {
            execution_id: execution_id.as_ref(),
            runner: None,
            sequence: *sequence,
            has_started: *has_started,
            outcome: outcome.as_ref()?,
            evidence: self.evidence,
        })
    }
}

pub async fn lock<'a>(
    tx: &mut Tx,
    jobs: &BTreeSet<&JobRef>,
) -> Result<BTreeMap<JobRef, Locked<'a>>, StoreError> {
    let (tenants, ids) = (column(jobs, |job| job.0.as_str()), column(jobs, |job| job.1.0));
    let mut locked = BTreeMap::new();
    for row in sql!(jobs::lock, tenants, ids).fetch_all(&mut **tx).await? {
        let (state, outcome) = OutcomeColumns {
            state: row.state,
            exit_code: row.exit_code,
            signal: row.signal,
            reason: row.reason,
            detail: row.detail,
            duration_ms: row.duration_ms,
        }
        .read()?;
        let job = Locked {
            progress: JobProgress {
                state,
                execution_id: optional(row.execution_id)?,
                sequence: row.sequence as u64,
                has_started: row.started_at.is_some(),
                outcome,
            },
            stop_requested: row.stop_requested_at.is_some(),
            trace: optional(row.trace)?,
            changed: false,
            heard: false,
            evidence: None,
            late: Vec::new(),
            check_ins: Vec::new(),
        };
        locked.insert((parsed(&row.tenant)?, row.id.into()), job);
    }
    Ok(locked)
}

pub async fn write(tx: &mut Tx, all: &BTreeMap<JobRef, Locked<'_>>) -> Result<Written, StoreError> {
    let changed = || all.iter().filter(|(_, job)| job.changed);
    let ends = changed().filter_map(|(id, job)| Some((id, job.end()?))).collect();
    let mut written = finish::within(tx, &ends).await?;

    let open = Vec::from_iter(changed().filter(|(_, job)| !job.has_ended()));
    if !open.is_empty() {
        sql!(
            jobs::advance,
            tenants = column(&open, |(id, _)| id.0.as_str()),
            ids = column(&open, |(id, _)| id.1.0),
            states = column(&open, |(_, job)| job.progress.state.as_str()),
            sequences = column(&open, |(_, job)| job.progress.sequence as i64),
            have_started = column(&open, |(_, job)| job.progress.has_started),
        )
        .execute(&mut **tx)
        .await?;
        written.advanced = column(&open, |(id, _)| (*id).clone());
    }
    Ok(written)
}
