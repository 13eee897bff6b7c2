//! The job card, an MCP App. It only looks: it cancels no wake, and starts no stack.

pub mod page;
mod wake;

use std::time::SystemTime;

use anyhow::Result;
use rmcp::{
    model::{CallToolResult, Tool},
    schemars::JsonSchema,
};
use serde::Serialize;
use wake::Wake;
use wakeline_client::{Job, Validation};
use wakeline_evidence::NOTICE;
use wakeline_runner::{Stream, reading::Logs};

use crate::tools::{Audience, Named, Request, Status, describe, reading, said};

pub const EXTENSION: &str = "io.modelcontextprotocol/ui";
pub const TOOL: &str = "refresh_job_card";
const TAIL_BYTES: u64 = 4 * 1024;

#[derive(Serialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Card {
    #[serde(flatten)]
    status: Status,
    label: String,
    command: String,
    has_ended: bool,
    /// Why it ended as it did, if the state does not say.
    cause: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration_ms: Option<u64>,
    checks: Vec<String>,
    stdout: String,
    stderr: String,
    wake: Wake,
}

pub fn tool() -> Tool {
    let description = "What the job card shows. It changes nothing.";
    describe::<Named, Card>(TOOL, "Refresh the job card", Audience::Card, reading(), description)
}

pub async fn refresh(request: &Request<'_>) -> Result<CallToolResult> {
    let client = request.installation.running_client()?;
    let job = client.job(request.arguments::<Named>()?.id(&client, request).await?).await?;
    let conversation = request.installation.caller(request.call)?.conversation;
    let logs = Logs::of(&job, Some(&request.installation.spool()?)).ok();
    let tail = |stream| {
        let page = logs.as_ref().and_then(|logs| logs.stream(stream).page(None, TAIL_BYTES).ok());
        page.map(|page| page.text()).unwrap_or_default()
    };
    let validations = job.result().evidence.iter().flat_map(|it| &it.validations);
    let card = Card {
        status: (&job).into(),
        has_ended: job.state.is_final(),
        cause: cause(job.result()),
        duration_ms: duration_ms(&job),
        checks: validations.map(checks).collect(),
        stdout: tail(Stream::Stdout),
        stderr: tail(Stream::Stderr),
        wake: Wake::of(job.result().id, conversation.as_ref(), &client).await,
        label: job.label,
        command: job.command,
    };
    said(NOTICE.into(), card)
}

fn cause(job: &Job) -> String {
    match &job.outcome {
        Some(outcome) if !outcome.detail.is_empty() => outcome.detail.clone(),
        Some(outcome) => {
            outcome.signal.map(|it| format!("Ended by signal {it}")).unwrap_or_default()
        }
        None => String::new(),
    }
}

fn duration_ms(job: &Job) -> Option<u64> {
    let duration = match &job.outcome {
        Some(outcome) => outcome.duration?,
        None => SystemTime::from(job.started_at?).elapsed().unwrap_or_default(),
    };
    duration.as_millis().try_into().ok()
}

fn checks(Validation { name, passed, failed, problem, .. }: &Validation) -> String {
    match problem.is_empty() {
        true => format!("{name}: {failed} failed, {passed} passed"),
        false => format!("{name}: {problem}"),
    }
}
