//! Calls to job-events.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::{Stream, StreamExt};
use prost::Message;
use tonic::transport::Channel;
use wakeline_proto::{
    BadField, check_size, from_duration, items, required,
    v1::{self, job_service_client::JobServiceClient},
};

use crate::{
    Client, ContinuationSpec, ContinuationState, Conversation, CreatedJob, Error, Job, JobEvent,
    JobFilter, JobId, NewJob, Page, PageRequest, Receipt, Registration, limits,
};

/// How long the service may hold a call that waits.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Fifteen events of the largest size fit in a message of 4 MiB.
const EVENTS_PER_MESSAGE: usize = 15;

impl Client {
    pub(crate) fn job_service(&self) -> JobServiceClient<Channel> {
        JobServiceClient::new(self.job_events.channel())
    }

    /// Creates a job and its continuations in one commit, or finds the job that has the key.
    pub async fn create_job(&self, job: NewJob) -> Result<CreatedJob, Error> {
        let response = self.job_service().create_job(self.request(job.into())).await?;
        Ok(response.into_inner().try_into()?)
    }

    /// Asks for a conversation to be woken when the job ends, or now if it has.
    pub async fn register_continuation(
        &self,
        job: JobId,
        continuation: impl Into<ContinuationSpec>,
    ) -> Result<Registration, Error> {
        let request = self.request(v1::RegisterContinuationRequest {
            job_id: job.to_string(),
            continuation: Some(continuation.into().into()),
        });
        let response = self.job_service().register_continuation(request).await?;
        Ok(required(response.into_inner().registration, "registration")?)
    }

    pub async fn report_job(&self, event: JobEvent) -> Result<Receipt, Error> {
        let request = self.request(v1::ReportJobRequest { event: Some(event.into()) });
        let response = self.job_service().report_job(request).await?;
        Ok(required(response.into_inner().receipt, "receipt")?)
    }

    /// Reports events over one stream, and yields a result for each, in order. If the results end
    /// early, send again the events that have none.
    pub async fn publish_job_events<S>(
        &self,
        events: S,
    ) -> Result<impl Stream<Item = Result<Receipt, Error>> + use<S>, Error>
    where
        S: Stream<Item = JobEvent> + Send + 'static,
    {
        // An event too large for a message would end the stream. It is sent without its content,
        // to be rejected in its place, and that rejection is then given the true cause.
        let too_large = Arc::new(Mutex::new(HashMap::new()));
        let noted = too_large.clone();
        let fitted = events.map(v1::JobEvent::from).enumerate().map(move |(place, event)| {
            let Err(bad) = check_size("ended", event.encoded_len(), limits::EVENT_BYTES) else {
                return event;
            };
            noted.lock().unwrap_or_else(PoisonError::into_inner).insert(place, bad);
            v1::JobEvent::default()
        });
        let requests = fitted
            .ready_chunks(EVENTS_PER_MESSAGE)
            .map(|events| v1::PublishJobEventsRequest { events });
        let responses =
            self.job_service().publish_job_events(self.stream_request(requests)).await?;
        let results = responses.into_inner().flat_map(|response| {
            futures::stream::iter(match response {
                Ok(response) => response.results.into_iter().map(receipt).collect(),
                Err(status) => vec![Err(status.into())],
            })
        });
        Ok(results.enumerate().map(move |(place, result)| {
            let bad = too_large.lock().unwrap_or_else(PoisonError::into_inner).remove(&place);
            bad.map_or(result, |bad| Err(Error::invalid(bad)))
        }))
    }

    pub async fn job(&self, id: JobId) -> Result<Job, Error> {
        let request = self.request(v1::GetJobRequest { job_id: id.to_string() });
        Ok(required(self.job_service().get_job(request).await?.into_inner().job, "job")?)
    }

    /// One page of jobs, newest first, without their evidence.
    pub async fn jobs(&self, filter: JobFilter, page: PageRequest) -> Result<Page<Job>, Error> {
        let request = self.request((filter, page).into());
        let response = self.job_service().list_jobs(request).await?.into_inner();
        Ok(Page {
            items: items(response.jobs, "jobs", usize::MAX)?,
            next_token: Some(response.next_page_token).filter(|token| !token.is_empty()),
        })
    }

    /// Returns the job once it has ended.
    pub async fn wait_job(&self, id: JobId) -> Result<Job, Error> {
        loop {
            let request = v1::WaitJobRequest { job_id: id.to_string(), timeout: None };
            let request = self.waiting_request(request, LONGEST_WAIT);
            let response = self.job_service().wait_job(request).await?;
            let job: Job = required(response.into_inner().job, "job")?;
            if job.state.is_final() {
                return Ok(job);
            }
        }
    }

    /// Yields the job as it stands and whenever it changes, until it has ended.
    pub async fn watch_job(
        &self,
        id: JobId,
    ) -> Result<impl Stream<Item = Result<Job, Error>> + use<>, Error> {
        let request = self.stream_request(v1::WatchJobRequest { job_id: id.to_string() });
        let responses = self.job_service().watch_job(request).await?.into_inner();
        Ok(responses.map(|response| Ok(required(response?.job, "job")?)))
    }

    /// Asks the job's reporter to stop it, and returns at once.
    pub async fn stop_job(&self, id: JobId) -> Result<Job, Error> {
        self.stop(id, None).await
    }

    /// As [`Client::stop_job`], at a conversation's own wish, so that the stop does not wake it.
    pub async fn stop_job_from(&self, id: JobId, asker: &Conversation) -> Result<Job, Error> {
        self.stop(id, Some(asker.clone().into())).await
    }

    async fn stop(&self, id: JobId, conversation: Option<v1::Conversation>) -> Result<Job, Error> {
        let request = self.request(v1::StopJobRequest { job_id: id.to_string(), conversation });
        Ok(required(self.job_service().stop_job(request).await?.into_inner().job, "job")?)
    }

    /// Cancels a conversation's wake for a job whose result it has been given. Call it only once the
    /// result is surely there. It returns the continuation's state, if there is one.
    pub async fn mark_job_read(
        &self,
        id: JobId,
        reader: &Conversation,
    ) -> Result<Option<ContinuationState>, Error> {
        let conversation = Some(reader.clone().into());
        let request = self.request(v1::MarkJobReadRequest { job_id: id.to_string(), conversation });
        let state = self.job_service().mark_job_read(request).await?.into_inner().state;
        state_if_any(state)
    }

    /// Withholds a conversation's wakes for a job and its check-ins, for up to five minutes, while
    /// it waits for the result in a call. Zero lets them go. It returns the continuation's state, if
    /// there is one: only one that is waiting or pending has been deferred.
    pub async fn defer_wake(
        &self,
        id: JobId,
        reader: &Conversation,
        duration: Duration,
    ) -> Result<Option<ContinuationState>, Error> {
        let request = self.request(v1::DeferWakeRequest {
            job_id: id.to_string(),
            conversation: Some(reader.clone().into()),
            duration: Some(from_duration(duration)),
        });
        state_if_any(self.job_service().defer_wake(request).await?.into_inner().state)
    }
}

fn state_if_any(state: i32) -> Result<Option<ContinuationState>, Error> {
    Ok((state != 0).then(|| v1::ContinuationState::decode(state, "state")).transpose()?)
}

fn receipt(result: v1::EventResult) -> Result<Receipt, Error> {
    match result.result {
        Some(v1::event_result::Result::Receipt(receipt)) => Ok(receipt.try_into()?),
        Some(v1::event_result::Result::Rejection(rejection)) => Err(rejection.into()),
        None => Err(BadField::new("result", "is required").into()),
    }
}
