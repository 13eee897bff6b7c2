//! A job as an MCP task, so that the agent shows it running and lets the person stop it.
//!
//! The task never carries the result. Its end would start a turn whatever the conversation's pause,
//! budget or group, and in whichever conversation is then open. So the agent's hook keeps that turn
//! from starting, and the wake comes as it always does.

use std::time::Duration;

use anyhow::Result;
use rmcp::{
    RoleServer,
    model::{
        CallToolResult, ContentBlock, CreateTaskResult, DetailedTask, Task, TaskPayload, TaskStatus,
    },
    service::RequestContext,
};
use wakeline_adapters::task_ending;
use wakeline_client::{Job, JobId, Timestamp};
use wakeline_evidence::{Secrets, headline, line, name_of, quote};
use wakeline_runner::reading::Recent;

use crate::{Call, Installation, tools::object};

const POLL: Duration = Duration::from_secs(1);
const LINE_BYTES: usize = 120;
const PATIENCE: Duration = Duration::from_secs(5);

pub fn are_offered(context: &RequestContext<RoleServer>) -> bool {
    context.client_capabilities().is_some_and(|client| client.supports_tasks())
}

pub fn of(job: &Job) -> CreateTaskResult {
    CreateTaskResult::new(task(job.id, job.created_at, running(job)))
}

pub async fn get(id: JobId, installation: &dyn Installation) -> Result<DetailedTask> {
    let job = match installation.running_client() {
        Ok(client) => client.with_timeout(PATIENCE).job(id).await.map_err(Some),
        Err(_) => Err(None),
    };
    let since = job.as_ref().map_or(std::time::SystemTime::now().into(), |job| job.created_at);
    let (words, has_ended) = match job {
        Ok(job) => match job.result().envelope() {
            Some(result) => (headline([&result]), true),
            None => (running(&job) + &last_line(&job, installation).unwrap_or_default(), false),
        },
        Err(Some(error)) if error.is_not_found() => (format!("job {id} is no longer kept"), true),
        Err(_) => {
            ("Wakeline's services do not answer. The job does not depend on them.".into(), false)
        }
    };
    let payload = match has_ended {
        true => {
            let result = CallToolResult::success(vec![ContentBlock::text(task_ending(id, &words))]);
            TaskPayload::Completed { result: object(serde_json::to_value(result)?) }
        }
        false => TaskPayload::Working,
    };
    Ok(DetailedTask::new(task(id, since, words), payload))
}

/// The agent itself tells the model of a task that was stopped, so this wakes nobody.
pub async fn cancel(id: JobId, installation: &dyn Installation, call: Call<'_>) -> Result<()> {
    let client = installation.client().await?;
    match installation.caller(call)?.conversation {
        Some(conversation) => client.stop_job_from(id, &conversation).await?,
        None => client.stop_job(id).await?,
    };
    Ok(())
}

fn running(job: &Job) -> String {
    let status = job.check_ins().last().unwrap_or(job).status();
    let status = if status == "queued" { "running" } else { status };
    format!("{} is {status}", name_of(&job.label, &job.command))
}

/// Such as ": `test 41 ... ok`".
fn last_line(job: &Job, installation: &dyn Installation) -> Option<String> {
    let Recent { stdout, stderr, .. } = Recent::of(job, &installation.spool().ok()?).ok()??;
    let last = stderr.lines().chain(stdout.lines()).rfind(|line| !line.trim().is_empty())?;
    Some(format!(": {}", quote::inline(&line(last, LINE_BYTES, &Secrets::default()))))
}

fn task(id: JobId, since: Timestamp, words: String) -> Task {
    let now = Timestamp::from(std::time::SystemTime::now());
    Task::new(id.to_string(), TaskStatus::Working, since.to_rfc3339(), now.to_rfc3339())
        .with_status_message(words)
        .with_poll_interval_ms(POLL.as_millis() as u64)
}
