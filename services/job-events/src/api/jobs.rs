//! The JobService calls.

use std::sync::Arc;

use tonic::{Request, Response, Status, Streaming};
use wakeline_domain::{Conversation, Job, JobFilter, NewJob, limits};
use wakeline_proto::{
    BadField, duration, if_set, optional, parse, required,
    v1::{job_service_server::JobService, *},
};
use wakeline_server::{ApiError, Caller, Context, OrStatus, Responses};
use wakeline_store::{GroupCommit, Paging, in_time};

use super::{long_poll, report_output, report_stream};
use crate::{
    announce::Announcer,
    jobs::{
        create::{CreateJobs, Creation},
        list, logs,
        read::ReadJobs,
        record::{RecordEvents, Report},
        stop,
    },
    keys::JobRef,
    wakes::{
        cancel, defer,
        register::{RegisterContinuations, Wanted},
    },
};

type Answer<T> = Result<Response<T>, Status>;

#[derive(Clone)]
pub struct Jobs {
    context: Context,
    announcer: Arc<Announcer>,
    pub creator: GroupCommit<CreateJobs>,
    registrar: GroupCommit<RegisterContinuations>,
    pub recorder: GroupCommit<RecordEvents>,
    reader: GroupCommit<ReadJobs>,
}

impl Jobs {
    pub fn new(context: &Context, announcer: &Arc<Announcer>) -> Self {
        let (database, announcer) = (|| context.database.clone(), || announcer.clone());
        let background = &context.background;
        Self {
            context: context.clone(),
            announcer: announcer(),
            creator: background.group_commit(
                "create jobs",
                CreateJobs { database: database(), announcer: announcer() },
            ),
            registrar: background.group_commit(
                "register wakes",
                RegisterContinuations { database: database(), announcer: announcer() },
            ),
            recorder: background.group_commit(
                "record events",
                RecordEvents { database: database(), announcer: announcer() },
            ),
            reader: background.group_commit("read jobs", ReadJobs(database())),
        }
    }

    async fn read(&self, job: &JobRef) -> Result<Job, ApiError> {
        self.reader.submit(job.clone()).await?.ok_or(ApiError::JobNotFound(job.1))
    }

    /// The state of a job's wake, for an answer. If there is no wake, there may be no job.
    async fn of_wake(
        &self,
        job: &JobRef,
        state: Option<wakeline_domain::ContinuationState>,
    ) -> Result<i32, ApiError> {
        if state.is_none() {
            self.read(job).await?;
        }
        Ok(state.map(ContinuationState::encode).unwrap_or_default())
    }
}

fn job_ref(caller: &Caller, job_id: &str) -> Result<JobRef, ApiError> {
    let id = parse(job_id, "job_id")?;
    caller.must_own(id)?;
    Ok((caller.tenant.clone(), id))
}

#[tonic::async_trait]
impl JobService for Jobs {
    type PublishJobEventsStream = Responses<PublishJobEventsResponse>;
    type GetJobLogStream = Responses<GetJobLogResponse>;
    type WatchJobStream = Responses<WatchJobResponse>;

    async fn create_job(&self, request: Request<CreateJobRequest>) -> Answer<CreateJobResponse> {
        let (caller, request) = Caller::of(request)?;
        let job: NewJob = request.try_into().or_status()?;
        job.continuations.iter().try_for_each(|spec| caller.must_wake(&spec.conversation.host))?;
        let creation = Creation::new(caller, job, &self.context.timings);
        Ok(Response::new(self.creator.submit(creation).await.or_status()??.into()))
    }

    async fn register_continuation(
        &self,
        request: Request<RegisterContinuationRequest>,
    ) -> Answer<RegisterContinuationResponse> {
        let (caller, request) = Caller::of(request)?;
        let wanted = Wanted {
            job: job_ref(&caller, &request.job_id)?,
            spec: required(request.continuation, "continuation").or_status()?,
            by: caller,
        };
        wanted.by.must_wake(&wanted.spec.conversation.host)?;
        let registration = self.registrar.submit(wanted).await.or_status()??;
        Ok(Response::new(RegisterContinuationResponse { registration: Some(registration.into()) }))
    }

    async fn report_job(&self, request: Request<ReportJobRequest>) -> Answer<ReportJobResponse> {
        let (caller, request) = Caller::of(request)?;
        let report = Report::new(&caller, required(request.event, "event").or_status()?)?;
        let receipt = self.recorder.submit(report).await.or_status()??;
        Ok(Response::new(ReportJobResponse { receipt: Some(receipt.into()) }))
    }

    async fn report_job_output(
        &self,
        request: Request<Streaming<ReportJobOutputRequest>>,
    ) -> Answer<ReportJobOutputResponse> {
        let (caller, requests) = Caller::of(request)?;
        let report = report_output::report(&self.context.database, &caller, requests);
        let report = self.context.stopping.run_until_cancelled(report).await;
        let (report, log_notice) = report.ok_or(ApiError::ShuttingDown)??;
        let receipt = self.recorder.submit(report).await.or_status()??;
        Ok(Response::new(ReportJobOutputResponse { receipt: Some(receipt.into()), log_notice }))
    }

    async fn publish_job_events(
        &self,
        request: Request<Streaming<PublishJobEventsRequest>>,
    ) -> Answer<Self::PublishJobEventsStream> {
        let (caller, requests) = Caller::of(request)?;
        let recorder = self.recorder.clone();
        Ok(Response::new(report_stream::respond(&self.context, recorder, caller, requests)))
    }

    async fn get_job(&self, request: Request<GetJobRequest>) -> Answer<GetJobResponse> {
        let (caller, request) = Caller::of(request)?;
        let job = self.read(&job_ref(&caller, &request.job_id)?).await?;
        Ok(Response::new(GetJobResponse { job: Some(job.into()) }))
    }

    async fn get_job_log(
        &self,
        request: Request<GetJobLogRequest>,
    ) -> Answer<Self::GetJobLogStream> {
        let (caller, request) = Caller::of(request)?;
        let job = job_ref(&caller, &request.job_id)?;
        let Some(pieces) = in_time(logs::read(&self.context.database, &job)).await.or_status()?
        else {
            self.read(&job).await?;
            return Err(ApiError::LogNotFound(job.1).into());
        };
        let responses =
            pieces.into_iter().map(|piece| Ok(GetJobLogResponse { piece: Some(piece) }));
        Ok(Response::new(Box::pin(futures::stream::iter(responses))))
    }

    async fn purge_job_output(
        &self,
        request: Request<PurgeJobOutputRequest>,
    ) -> Answer<PurgeJobOutputResponse> {
        let (caller, request) = Caller::of(request)?;
        let tenant = caller.acting_in(optional(&request.tenant, "tenant").or_status()?)?;
        let named =
            self.read(&(tenant.clone(), parse(&request.job_id, "job_id").or_status()?)).await?;
        let job = self.read(&(tenant.clone(), named.work_id())).await?;
        if !job.state.is_final() {
            return Err(ApiError::JobIsOpen(job.id).into());
        }
        in_time(logs::purge(&self.context.database, &tenant, &job)).await.or_status()?;
        caller.audit("purge_job_output", &tenant, job.id);
        Ok(Response::new(PurgeJobOutputResponse {}))
    }

    async fn list_jobs(&self, request: Request<ListJobsRequest>) -> Answer<ListJobsResponse> {
        let (caller, request) = Caller::of(request)?;
        let (mut filter, page): (JobFilter, _) = request.try_into().or_status()?;
        // A job's token may only learn that job's whole id from its start.
        if let Some(own) = caller.rights.job {
            if !filter.id_prefix.is_some_and(|prefix| prefix.begins(own.0)) {
                return Err(ApiError::OneJob(own).into());
            }
            filter.id_prefix = own.to_string().parse().ok();
        }
        let paging = Paging::new(&page).or_status()?;
        let list = list::page(&self.context.database, &caller.tenant, &filter, &paging);
        let page = in_time(list).await.or_status()?;
        Ok(Response::new(ListJobsResponse {
            jobs: page.items.into_iter().map(Into::into).collect(),
            next_page_token: page.next_token.unwrap_or_default(),
        }))
    }

    async fn wait_job(&self, request: Request<WaitJobRequest>) -> Answer<WaitJobResponse> {
        let asked = duration(request.get_ref().timeout, "timeout").or_status()?;
        let time_is_up = long_poll::time_is_up(&request, asked);
        let (caller, request) = Caller::of(request)?;
        let job = job_ref(&caller, &request.job_id)?;
        let changes = self.announcer.jobs.subscribe(job.clone());
        let has_ended = |job: &Job| job.state.is_final();
        let job = long_poll::for_news(changes, time_is_up, || self.read(&job), has_ended).await?;
        Ok(Response::new(WaitJobResponse { job: Some(job.into()) }))
    }

    async fn watch_job(&self, request: Request<WatchJobRequest>) -> Answer<Self::WatchJobStream> {
        let (caller, request) = Caller::of(request)?;
        let watched = job_ref(&caller, &request.job_id)?;
        let mut changes = self.announcer.jobs.subscribe(watched.clone());
        let mut job = self.read(&watched).await?;
        let jobs = self.clone();
        Ok(Response::new(Box::pin(async_stream::try_stream! {
            loop {
                let (sent, has_ended) = (job.version, job.state.is_final());
                yield WatchJobResponse { job: Some(job.clone().into()) };
                if has_ended {
                    break;
                }
                while job.version == sent {
                    changes.next().await?;
                    job = jobs.read(&watched).await?;
                }
            }
        })))
    }

    async fn stop_job(&self, request: Request<StopJobRequest>) -> Answer<StopJobResponse> {
        let (caller, request) = Caller::of(request)?;
        let stopped = job_ref(&caller, &request.job_id)?;
        let asker: Option<Conversation> =
            if_set(request.conversation, "conversation").or_status()?;
        asker.iter().try_for_each(|asker| caller.must_wake(&asker.host))?;
        let stop = stop::request(&self.context.database, &stopped, asker.as_ref(), &caller.name);
        if in_time(stop).await.or_status()? {
            caller.audit("stop_job", &caller.tenant, stopped.1);
        }
        self.announcer.jobs.nudge(&stopped);
        let job = self.read(&stopped).await?;
        if let Some(runner) = &job.runner_id {
            self.announcer.runners.nudge(&(stopped.0, runner.clone()));
        }
        Ok(Response::new(StopJobResponse { job: Some(job.into()) }))
    }

    async fn mark_job_read(
        &self,
        request: Request<MarkJobReadRequest>,
    ) -> Answer<MarkJobReadResponse> {
        let (caller, request) = Caller::of(request)?;
        let job = job_ref(&caller, &request.job_id)?;
        let reader: Conversation = required(request.conversation, "conversation").or_status()?;
        caller.must_wake(&reader.host)?;
        let state = in_time(cancel::on_read(&self.context.database, &job, &reader)).await;
        let state = self.of_wake(&job, state.or_status()?).await?;
        Ok(Response::new(MarkJobReadResponse { state }))
    }

    async fn defer_wake(&self, request: Request<DeferWakeRequest>) -> Answer<DeferWakeResponse> {
        let (caller, request) = Caller::of(request)?;
        let job = job_ref(&caller, &request.job_id)?;
        let reader: Conversation = required(request.conversation, "conversation").or_status()?;
        caller.must_wake(&reader.host)?;
        let time = duration(request.duration, "duration").or_status()?.unwrap_or_default();
        if time > limits::DEFERRAL {
            return Err(BadField::new("duration", "must be at most 5 minutes")).or_status();
        }
        let deferral =
            defer::for_a_time(&self.context.database, &self.announcer, &job, &reader, time);
        let state = self.of_wake(&job, in_time(deferral).await.or_status()?).await?;
        Ok(Response::new(DeferWakeResponse { state }))
    }
}
