//! `start_job`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rmcp::{
    model::{CallToolResponse, ContentBlock, Tool, ToolAnnotations},
    schemars::JsonSchema,
};
use serde::Serialize;
use wakeline_adapters::{Order, opens_the_network};
use wakeline_client::{
    ContinuationState::{self, Claimed, Delivered, DeliveryUnknown},
    CreatedJob, Job,
};
use wakeline_runner::{Launch, launch};

use super::{
    Audience, Request, Standing, consent, describe, place, said,
    start_arguments::Arguments,
    waiting::{HANDOVER, Reader},
    wakes,
};
use crate::{Outlook, note_of_a_twin, resources, tasks, workspace::Workspace};

#[derive(Serialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Started {
    #[serde(flatten)]
    standing: Standing,
    /// False if this call was a repeat, and found the job that it had started.
    created: bool,
    /// Whether the agent's sandbox confines the job.
    confined: bool,
    /// The folder that the job runs in.
    folder: String,
}

pub fn tool(client: &str) -> Tool {
    let mut tool = describe::<Arguments, Started>(
        "start_job",
        "Start a job",
        Audience::ModelWithCard,
        ToolAnnotations::new()
            .read_only(false)
            .destructive(true)
            .idempotent(false)
            .open_world(true),
        "Run a shell command in the background, and be woken when it ends. Use it in place of your \
         shell for tests, builds, installs, servers and anything that may take over 30 seconds. A \
         result that comes within `wait` is returned here, with no wake. If the answer says that \
         you will be woken, end your turn or do other work, and do not poll.",
    );
    let properties = std::sync::Arc::make_mut(&mut tool.input_schema)["properties"].as_object_mut();
    if let Some(properties) = properties.filter(|_| !opens_the_network(client)) {
        properties.remove("network");
    }
    tool
}

pub async fn start(request: &Request<'_>) -> Result<CallToolResponse> {
    let &Request { installation, call, .. } = request;
    let arguments: Arguments = request.arguments()?;
    let caller = installation.caller(call)?;
    let workspace = Workspace::of(&caller, call, installation).await?;
    let (wake, wait) = (arguments.wake(caller.conversation.clone())?, arguments.wait()?);
    let mut job = Launch {
        // With no id, a repeat looks the same as running the tests again, which must be possible.
        key: caller.call_id,
        continuations: wake.iter().cloned().collect(),
        deferral: (!wait.is_zero()).then_some(wait + HANDOVER),
        ..arguments.to_job(&workspace, request)?
    };
    prepare(&mut job, &arguments, &workspace, request).await?;
    let has_a_pattern = job.check_ins.ready.is_some();

    let client = installation.client().await?;
    // Only now, since a stack's first start makes its token.
    job.masked.extend(installation.secrets()?);
    let prospect = installation.enlist(call, &workspace.root).await?;
    // The stack may have taken a while to start.
    ensure!(!request.context.ct.is_cancelled(), "the call was cancelled");
    let CreatedJob { mut job, created, registrations } =
        launch(&installation.spool()?, &client, job).await?;
    let twin = match caller.conversation.as_ref().filter(|_| created) {
        Some(conversation) => note_of_a_twin(&job, conversation, &client).await,
        None => None,
    };

    let reader = Reader::new(&client, job.id, caller.conversation);
    let mut state = registrations.first().map(|registered| registered.state);
    if created && let Some(news) = news_within(wait, &job, &reader, request).await {
        (job, state) = news;
    }
    let mut outlook = match wake.zip(state) {
        Some((wake, state)) => Outlook::of(&wake, state, prospect, &client).await,
        None => {
            request.unowned.remember(job.id);
            wakes::no_conversation()
        }
    };
    if has_a_pattern && job.check_ins().next().is_none() {
        outlook = outlook.once_ready_too();
    }
    let has_left = created && matches!(state, Some(Claimed | Delivered | DeliveryUnknown));
    let result = job.news_so_far().filter(|_| !has_left);
    if result.is_some() {
        outlook = if job.state.is_final() { outlook.once_read() } else { outlook };
        reader.has_been_given(&job, request);
    }

    let (standing, next) = Standing::of(&job, &outlook);
    let notes = [workspace.shell.caveat.as_ref().map(|it| format!(" {it}")), twin];
    let notes = String::from_iter(notes.into_iter().flatten());
    let heading = heading(&job, created, &workspace, arguments.network);
    let words = format!(
        "{heading}{notes}\n{next}{}",
        result.map(|it| format!("\n\n{it}")).unwrap_or_default()
    );
    let goes_on = !job.state.is_final() && outlook.will_wake();
    if goes_on
        && tasks::are_offered(request.context)
        && installation.answer_beside_a_task(call, &words)
    {
        return Ok(tasks::of(&job).into());
    }
    let (confined, folder) = (workspace.is_confined(), job.folder.clone());
    let mut answer = said(words, Started { standing, created, confined, folder })?;
    answer.content.extend(
        resources::links(&job)
            .into_iter()
            .filter(|_| result.is_some())
            .map(ContentBlock::resource_link),
    );
    Ok(answer.into())
}

/// Checks that the job may and can start, and learns which of its shell's variables to mask.
async fn prepare(
    job: &mut Launch,
    arguments: &Arguments,
    workspace: &Workspace,
    request: &Request<'_>,
) -> Result<()> {
    job.validate()?;
    let order = Order { line: &arguments.command, folder: &job.cwd };
    let verdict = request.installation.judge(request.call, &workspace.root, order).await?;
    ensure!(
        !arguments.network || !workspace.is_confined() || opens_the_network(request.call.client),
        "nothing was started: this agent's sandbox cannot open the network for one job"
    );
    let wants_network = arguments.network && workspace.shell.with_network.is_some();
    consent::obtain(&verdict, wants_network, order, request).await?;
    let exported = workspace.shell.exported().await;
    job.masked.extend(exported.context("your shell cannot be set up, so nothing was started")?);
    Ok(job.check_program().await?)
}

/// The job once it has ended or checked in, and the state of its wake. If that cannot be learned, the
/// news is left to the wake.
async fn news_within(
    time: Duration,
    job: &Job,
    reader: &Reader,
    request: &Request<'_>,
) -> Option<(Job, Option<ContinuationState>)> {
    if time.is_zero() {
        return None;
    }
    let job = reader.wait(job, time, request).await?;
    Some((job, reader.defer(HANDOVER).await.ok()?))
}

fn heading(job: &Job, created: bool, workspace: &Workspace, wants_network: bool) -> String {
    let (id, place) = (job.id, place(job));
    let rights = match workspace.shell.with_network {
        _ if !workspace.is_confined() => "with the user's rights and no sandbox",
        None => "inside this agent's sandbox",
        Some(_) if wants_network => "inside this agent's sandbox, with the network",
        Some(_) => "inside this agent's sandbox, with no network",
    };
    match created {
        true => format!("Started job {id}{place}, {rights}."),
        false => format!(
            "This call had already started job {id}{place} ({}). Nothing new was started.",
            job.state
        ),
    }
}
