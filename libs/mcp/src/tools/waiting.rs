//! Waiting in a call for a job's news. The conversation gets it from the call or from a wake, never
//! from both and never from neither: its wake is deferred meanwhile, and comes if this process dies.

use std::time::Duration;

use anyhow::{Context, Result};
use backon::{ConstantBuilder, Retryable};
use futures::{FutureExt, StreamExt};
use serde::Deserialize;
use wakeline_client::{Client, ContinuationState, Conversation, Error, Job, JobId};

use super::Request;

/// Clients give up on a call after a minute.
const LONGEST_WAIT: Duration = Duration::from_secs(50);
/// For the answer to be written, and for its receipt to follow.
pub const HANDOVER: Duration = Duration::from_secs(15);
const CALL_PATIENCE: Duration = Duration::from_secs(3);
const RECEIPT_RETRIES: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_millis(500)).with_max_times(20);

/// Models write a time in both ways.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a length of time, such as 20s")]
pub enum Wait {
    Seconds(f64),
    Text(String),
}

impl Wait {
    pub fn time_or(given: Option<&Self>, usual: Duration) -> Result<Duration> {
        let of_seconds = |seconds| Duration::try_from_secs_f64(seconds).ok();
        let time = match given {
            None => Some(usual),
            Some(Self::Text(text)) if text.is_empty() => Some(usual),
            Some(Self::Text(text)) => {
                humantime::parse_duration(text).ok().or_else(|| of_seconds(text.parse().ok()?))
            }
            Some(Self::Seconds(seconds)) => of_seconds(*seconds),
        };
        Ok(time.context("`wait` must be a length of time, such as 20s")?.min(LONGEST_WAIT))
    }
}

/// One conversation's wakes for one job.
#[derive(Clone)]
pub struct Reader {
    client: Client,
    job: JobId,
    conversation: Option<Conversation>,
}

impl Reader {
    pub fn new(client: &Client, job: JobId, conversation: Option<Conversation>) -> Self {
        Self { client: client.clone().with_timeout(CALL_PATIENCE), job, conversation }
    }

    /// The state of the job's own wake, if it has one.
    pub async fn defer(&self, time: Duration) -> Result<Option<ContinuationState>, Error> {
        let Some(conversation) = &self.conversation else { return Ok(None) };
        self.client.defer_wake(self.job, conversation, time).await
    }

    /// The job, if it ends or checks in within `time`. Its wakes must be deferred for longer. They
    /// are let go if nothing comes, and otherwise stay deferred for the handover.
    pub async fn wait(&self, known: &Job, time: Duration, request: &Request<'_>) -> Option<Job> {
        let time = time.min(LONGEST_WAIT.saturating_sub(request.began.elapsed()));
        let news = async {
            let mut changes = Box::pin(self.client.watch_job(self.job).await.ok()?);
            loop {
                let job = changes.next().await?.ok()?;
                if job.state.is_final() || job.check_ins().count() > known.check_ins().count() {
                    return Some(job);
                }
            }
        };
        let news = request.context.ct.run_until_cancelled(tokio::time::timeout(time, news)).await;
        let news = news.and_then(Result::ok).flatten();
        if news.is_none() {
            _ = self.defer(Duration::ZERO).await;
        }
        news
    }

    /// Once the answer has reached the client, cancels the wakes for what it shows of `job`, and lets
    /// any other go.
    pub fn has_been_given(self, job: &Job, request: &Request<'_>) {
        let Some(conversation) = self.conversation.clone() else { return };
        let (has_ended, check_ins) = (job.state.is_final(), job.check_ins().map(|it| it.id));
        let shown = if has_ended { vec![job.result().id] } else { check_ins.collect() };
        let receipt = async move {
            for id in shown {
                // If this fails, the conversation is woken for what it has seen.
                let mark = || self.client.mark_job_read(id, &conversation);
                _ = mark.retry(RECEIPT_RETRIES).when(Error::is_retryable).await;
            }
            if !has_ended {
                _ = self.defer(Duration::ZERO).await;
            }
        };
        request.receipts.once_answered(request.context, request.call.client, receipt.boxed());
    }
}
