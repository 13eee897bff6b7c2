//! Reports one job, until its result is acknowledged.

use std::{
    io,
    ops::ControlFlow::{self, Break, Continue},
    sync::Arc,
    time::Duration,
};

use tokio::{
    sync::Notify,
    task::spawn_blocking,
    time::{Instant, sleep},
};
use wakeline_client::Code;
use wakeline_domain::{
    Change, Disposition, Evidence, JobEvent, JobId, JobState, LogCopy, LogReader, LogReceipt,
    Outcome,
};

use super::{
    BACKOFF, Runner,
    inspect::{Status, check_in, inspect, log_copy},
};
use crate::{
    reason,
    spool::stored::{Ended, StoredJob},
};

/// For this long, a dead launcher's request may still be on its way to create the job.
const CREATION_IN_DOUBT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub(super) enum Setback {
    #[error(transparent)]
    Disk(#[from] io::Error),
    #[error(transparent)]
    Service(#[from] wakeline_client::Error),
}

pub struct Reporter {
    runner: Arc<Runner>,
    id: JobId,
    start_reported: bool,
    check_ins_reported: usize,
    /// Kept between tries, because working it out may mean reading whole logs.
    ended: Option<Ended>,
    abandoned_since: Option<Instant>,
}

impl Reporter {
    pub(super) fn new(runner: Arc<Runner>, id: JobId) -> Self {
        Self {
            runner,
            id,
            start_reported: false,
            check_ins_reported: 0,
            ended: None,
            abandoned_since: None,
        }
    }

    pub async fn run(mut self, bell: Arc<Notify>) {
        let mut failures = 0;
        loop {
            match self.step().await {
                Ok(Break(())) => return,
                Ok(Continue(())) => {
                    failures = 0;
                    bell.notified().await;
                }
                Err(error) => {
                    if failures == 0 {
                        tracing::warn!(job = %self.id, %error, "cannot report a job; retrying");
                    }
                    failures += 1;
                    sleep(BACKOFF.after(failures, fastrand::f64())).await;
                }
            }
        }
    }

    async fn step(&mut self) -> Result<ControlFlow<()>, Setback> {
        let (runner, id) = (self.runner.clone(), self.id);
        if runner.stops.borrow().contains(&id) {
            runner.spool.job(id).ask_to_stop();
        }
        let _turn = runner.turns.acquire().await;
        if self.ended.is_none() {
            let spool = runner.spool.clone();
            match spawn_blocking(move || inspect(&spool, id)).await.map_err(io::Error::from)?? {
                Status::Gone => return Ok(Break(())),
                Status::Launching => {}
                Status::Restarted => self.check_ins_reported = 0,
                Status::Running => {
                    self.report_start().await?;
                    self.report_check_ins().await?;
                }
                Status::Abandoned => return self.report_abandoned().await,
                Status::Ended(ended) => self.ended = Some(*ended),
            }
        }
        let Some(ended) = self.ended.clone() else { return Ok(Continue(())) };
        // A short job, or one that ended in an outage, goes from queued straight to its outcome.
        self.report_end(ended).await?;
        Ok(Break(()))
    }

    async fn report_start(&mut self) -> Result<(), Setback> {
        if !self.start_reported {
            self.send(Change::Started).await?;
            self.start_reported = true;
        }
        Ok(())
    }

    /// A new runner sends them again, and the service keeps the first of each kind.
    async fn report_check_ins(&mut self) -> Result<(), Setback> {
        loop {
            let (spool, id, done) = (self.runner.spool.clone(), self.id, self.check_ins_reported);
            let next = spawn_blocking(move || check_in(&spool, id, done));
            let Some(mut next) = next.await.map_err(io::Error::from)?? else { return Ok(()) };
            next.evidence.log_reader = self.log_reader()?;
            match self.send(Change::CheckedIn(Box::new(next))).await {
                Err(Setback::Service(error)) if error.code() == Some(Code::InvalidArgument) => {
                    tracing::warn!(job = %id, %error, "the service refuses a job's check-in");
                }
                other => _ = other?,
            }
            self.check_ins_reported += 1;
        }
    }

    fn log_reader(&self) -> io::Result<Option<LogReader>> {
        let record = self.runner.spool.job(self.id).read::<StoredJob>()?.intact();
        Ok(record.and_then(|record| record.log_reader))
    }

    async fn report_end(&self, Ended { outcome, mut evidence }: Ended) -> Result<(), Setback> {
        evidence.log_reader = self.log_reader()?;
        let log = self.log_to_copy(&evidence).await?;
        let end = Change::Ended(outcome.clone(), Box::new(evidence));
        let sent = match self.send_with(end, log.as_ref()).await {
            // An outcome without its evidence is better than none.
            Err(Setback::Service(error)) if error.code() == Some(Code::InvalidArgument) => {
                tracing::warn!(job = %self.id, %error, "the service refuses a job's evidence");
                self.send(Change::Ended(outcome, Box::default())).await?
            }
            other => other?,
        };
        let Some(disposition) = sent else {
            tracing::warn!(job = %self.id, "the service has no such job; keeping its result");
            return Ok(self.runner.spool.set_aside(self.id)?);
        };
        tracing::info!(job = %self.id, %disposition, "reported a result");
        Ok(self.runner.spool.retire(self.id)?)
    }

    /// A remote deployment's readers may be on any machine. It needs no copy of what the result holds.
    async fn log_to_copy(&self, evidence: &Evidence) -> io::Result<Option<[LogCopy; 2]>> {
        let is_whole = evidence.stdout.omitted_bytes + evidence.stderr.omitted_bytes == 0;
        if is_whole || self.runner.client.is_local() {
            return Ok(None);
        }
        let (spool, id) = (self.runner.spool.clone(), self.id);
        Ok(spawn_blocking(move || log_copy(&spool, id)).await?)
    }

    async fn report_abandoned(&mut self) -> Result<ControlFlow<()>, Setback> {
        let outcome = Outcome::new(JobState::Failed).because(
            reason::START_FAILED,
            "the command was never started, because its launch was cut short; it is safe to run \
             it again, under a new key if it had one",
        );
        let since = *self.abandoned_since.get_or_insert_with(Instant::now);
        match self.send(Change::Ended(outcome, Box::default())).await? {
            Some(_) => self.runner.spool.retire(self.id)?,
            None if since.elapsed() < CREATION_IN_DOUBT => return Ok(Continue(())),
            None => self.runner.spool.discard(self.id)?,
        }
        Ok(Break(()))
    }

    /// Returns `None` if the service has no such job.
    async fn send(&self, change: Change) -> Result<Option<Disposition>, Setback> {
        self.send_with(change, None).await
    }

    async fn send_with(
        &self,
        change: Change,
        log: Option<&[LogCopy; 2]>,
    ) -> Result<Option<Disposition>, Setback> {
        match self.try_send(change, log).await {
            Err(Setback::Service(error)) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }

    async fn try_send(
        &self,
        change: Change,
        log: Option<&[LogCopy; 2]>,
    ) -> Result<Disposition, Setback> {
        let Runner { spool, client, instance, .. } = &*self.runner;
        let execution_id = match spool.job(self.id).read::<StoredJob>()?.intact() {
            Some(record) => Some(record.execution_id),
            // The job's id was made for this folder, so its execution can only be ours.
            None => client.job(self.id).await?.execution_id,
        };
        let sequence = if matches!(change, Change::Ended(..)) { 2 } else { 1 };
        let event = JobEvent {
            job_id: self.id,
            execution_id,
            sequence,
            change,
            runner: Some(instance.clone()),
        };
        let Some(log) = log else { return Ok(client.report_job(event).await?.disposition) };
        let LogReceipt { receipt, notice } = client.report_job_with_log(event, log).await?;
        if !notice.is_empty() {
            tracing::info!(job = %self.id, "{notice}");
        }
        Ok(receipt.disposition)
    }
}
