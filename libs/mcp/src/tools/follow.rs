//! The tools that look at a job, or stop it. Its whole id lets any caller read a job, and only its
//! own conversation can change what becomes of it.

use std::time::Duration;

use anyhow::{Result, bail};
use rmcp::{
    model::{CallToolResult, ContentBlock, Tool, ToolAnnotations},
    schemars::JsonSchema,
};
use serde::{Deserialize, Serialize};
use wakeline_client::{Client, Job, JobFilter, JobState, PageRequest};
use wakeline_evidence::{NOTICE, Secrets, line, quote};
use wakeline_runner::{reading::Recent, stop_leftovers};

use super::{
    Audience, Named, Request, Standing, Status, describe, place, read_log, reading, said,
    unowned::LISTED,
    waiting::{HANDOVER, Reader, Wait},
    wakes, wakes_of,
};
use crate::{Outlook, resources};

const NAME_BYTES: usize = 120;
/// Long enough for a job that obeys its stop, so that the answer can say that it has.
const STOP_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Account {
    #[serde(flatten)]
    standing: Standing,
    /// For a job that is running here and has printed: how long ago it last did.
    #[serde(skip_serializing_if = "Option::is_none")]
    silent_seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Awaited {
    #[serde(flatten)]
    job: Named,
    /// If no wake will come: how long to wait for it to end, at most `50s`.
    #[serde(default)]
    #[schemars(with = "String")]
    wait: Option<Wait>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Nothing {}

#[derive(Serialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Listed {
    jobs: Vec<Status>,
}

pub fn tools() -> [Tool; 4] {
    let stopping = ToolAnnotations::new().read_only(false).destructive(true).idempotent(true);
    [
        describe::<Awaited, Account>(
            "get_job",
            "Get a job",
            Audience::ModelWithCard,
            reading(),
            "A job's last lines while it runs, or its result once it has ended. Reading the result \
             replaces its wake. Do not poll a job that will wake you.",
        ),
        read_log::tool(),
        describe::<Nothing, Listed>(
            "list_jobs",
            "List jobs",
            Audience::Model,
            reading(),
            "This conversation's latest jobs, with their ids and states.",
        ),
        describe::<Named, Account>(
            "stop_job",
            "Stop a job",
            Audience::Model,
            stopping.open_world(false),
            "Stop a job, with all its processes, and cancel its wake.",
        ),
    ]
}

pub async fn get(request: &Request<'_>) -> Result<CallToolResult> {
    let Awaited { job, wait } = request.arguments()?;
    let wait = Wait::time_or(wait.as_ref(), Duration::ZERO)?;
    let client = request.installation.client().await?;
    let id = job.id(&client, request).await?;
    let mut job = client.job(id).await?;
    if !wait.is_zero() && !job.state.is_final() {
        let reader =
            Reader::new(&client, id, request.installation.caller(request.call)?.conversation);
        // Without it a wake may come as well.
        _ = reader.defer(wait + HANDOVER).await;
        job = reader.wait(&job, wait, request).await.unwrap_or(job);
    }
    account(&job, None, client, request).await
}

pub async fn stop(request: &Request<'_>) -> Result<CallToolResult> {
    let job = request.arguments::<Named>()?;
    let conversation = request.installation.caller(request.call)?.conversation;
    let client = request.installation.client().await?;
    let id = job.id(&client, request).await?;
    let wakes = wakes_of(&client, client.job(id).await?.id).await?;
    let asked = match &conversation {
        Some(own) if wakes.own(Some(own)).is_some() => client.stop_job_from(id, own).await?,
        None if wakes.0.is_empty() => client.stop_job(id).await?,
        _ => bail!(
            "job {id} is not this conversation's, so it was left alone; the user can stop it with \
             `wakeline job stop {id}`"
        ),
    };
    let ended = tokio::time::timeout(STOP_PATIENCE, client.wait_job(id)).await;
    let job = ended.ok().and_then(Result::ok).unwrap_or(asked);
    let spool = request.installation.spool()?;
    let fate = match job.state.is_final() {
        true => stop_leftovers(&spool, id).await?,
        false => None,
    };
    if fate.is_none() && job.state == JobState::Lost {
        spool.stop(id)?;
    }
    account(&job, fate, client, request).await
}

async fn outlook(job: &Job, client: &Client, request: &Request<'_>) -> Result<Outlook> {
    let &Request { installation, call, .. } = request;
    let caller = installation.caller(call)?;
    let Some(conversation) = caller.conversation else { return Ok(wakes::no_conversation()) };
    let Ok(wakes) = wakes_of(client, job.result().id).await else { return Ok(Outlook::Unknown) };
    let Some(wake) = wakes.own(Some(&conversation)) else {
        return Ok(Outlook::Never("this job is not this conversation's".into()));
    };
    let prospect = installation.enlist(call, &caller.workspace).await?;
    Ok(Outlook::of(&wake.spec(), wake.state, prospect, client).await)
}

/// The job as it stands. This answer takes the place of the caller's wakes for what it shows.
/// `fate` says what a stop did to the processes that it had left running.
async fn account(
    job: &Job,
    fate: Option<String>,
    client: Client,
    request: &Request<'_>,
) -> Result<CallToolResult> {
    let mut outlook = outlook(job, &client, request).await?;
    let caller = request.installation.caller(request.call)?;
    if job.news_so_far().is_some() {
        outlook = if job.state.is_final() { outlook.once_read() } else { outlook };
        Reader::new(&client, job.id, caller.conversation).has_been_given(job, request);
    }
    let (standing, next) = Standing::of(job, &outlook);
    let stopping = if job.stop_requested_at.is_some() { ", and was asked to stop" } else { "" };
    let said_before = job.check_ins().map(|it| format!(" It has checked in as {}.", it.status()));
    let said_before = String::from_iter(said_before);
    let going = || format!("Job {} is {}{}{stopping}.{said_before}", job.id, job.state, place(job));
    let fate = fate.map(|it| format!("{it}\n")).unwrap_or_default();
    let recent = Recent::of(job, &request.installation.spool()?)?;
    let silent_seconds = recent.as_ref().and_then(Recent::silence).map(|it| it.as_secs());
    let recent = recent.map(|it| it.to_string()).unwrap_or_default();
    let words = format!("{}\n{recent}{fate}{next}", job.message.clone().unwrap_or_else(going));
    let mut answer = said(words, Account { standing, silent_seconds })?;
    answer.content.extend(resources::links(job).into_iter().map(ContentBlock::resource_link));
    Ok(answer)
}

pub async fn list(request: &Request<'_>) -> Result<CallToolResult> {
    let Nothing {} = request.arguments()?;
    let conversation = request.installation.caller(request.call)?.conversation;
    let client = request.installation.client().await?;
    let jobs = match conversation {
        Some(_) => {
            let filter = JobFilter { conversation, ..JobFilter::default() };
            client.jobs(filter, PageRequest { size: LISTED, ..PageRequest::default() }).await?.items
        }
        None => {
            let started = request.unowned.latest().into_iter().map(|id| client.job(id));
            futures::future::try_join_all(started).await?
        }
    };
    let lines = jobs.iter().map(|job| {
        let name = if job.label.is_empty() { &job.command } else { &job.label };
        let name = quote::inline(&line(name, NAME_BYTES, &Secrets::default()));
        let late = job.late_result().map(|late| format!(", and then {}", late.state));
        format!("\n{} {}{}: {name}", job.id, job.state, late.unwrap_or_default())
    });
    let words = match jobs.is_empty() {
        true => "This conversation has no jobs.".to_owned(),
        false => NOTICE.to_owned() + &String::from_iter(lines),
    };
    said(words, Listed { jobs: jobs.iter().map(Status::from).collect() })
}
