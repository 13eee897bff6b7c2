//! `wakeline hook`, which an agent runs at the turning points of a session.

use std::{
    io::{self, Read, Write},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};
use tokio::time::timeout;
use wakeline_adapters::{Hook, HookWork, Missed, WAKE_EXIT_CODE, heading_in, mend_surrogates};
use wakeline_client::{
    ContinuationFilter,
    ContinuationState::{Claimed, DeliveryUnknown, Pending, Waiting},
    Conversation, ConversationId, DeliveryId, PageRequest,
};

use crate::{
    Exit, Globals, adopt,
    connect::caller_env,
    status_line,
    wake::{real_name, with_real_name},
};

const PATIENCE: Duration = Duration::from_secs(5);
/// The most that a turn's start or end waits for the services.
const PATIENCE_OF_A_TURN: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct HookArgs {
    /// The agent whose hook this is
    #[arg(value_parser = PossibleValuesParser::new(wakeline_adapters::agents()))]
    agent: String,

    /// The agent's process [default: this one's parent]
    #[arg(long)]
    pid: Option<u32>,

    /// Only say which of the session's jobs are running
    #[arg(long)]
    status: bool,
}

pub async fn hook(HookArgs { agent, pid, status }: HookArgs, globals: &Globals) -> Exit {
    let mut event = Vec::new();
    io::stdin().read_to_end(&mut event)?;
    mend_surrogates(&mut event);
    let event: Value = serde_json::from_slice(&event).context("the hook's input is not JSON")?;
    let pid = pid.unwrap_or_else(std::os::unix::process::parent_id);
    let hook = Hook { pid, event: &event, env: &caller_env() };
    let work = match event["hook_event_name"].as_str().unwrap_or_default() {
        _ if status => with_status(HookWork::Nothing, &agent, hook, globals).await,
        "UserPromptSubmit" => before_a_prompt(&agent, hook, globals).await,
        "Stop" => after_a_turn(&agent, hook, globals).await?,
        _ => wakeline_adapters::hook(&agent, hook).await?,
    };
    // First, since the agent may not wait for the stack to start.
    if let HookWork::Print(answer) = &work {
        writeln!(io::stdout(), "{answer}")?;
    }
    if event["hook_event_name"] == "SessionStart" {
        globals.resume_open_work().await;
    }
    let HookWork::Listen(listener) = work else { return Ok(ExitCode::SUCCESS) };
    if listener.delays_exit && !may_be_woken(&agent, &listener.session, globals).await? {
        return Ok(ExitCode::SUCCESS);
    }
    let Some(wake) = listener.wake.await? else { return Ok(ExitCode::SUCCESS) };
    io::stderr().write_all(wake.as_bytes())?;
    Ok(WAKE_EXIT_CODE.into())
}

async fn before_a_prompt(agent: &str, hook: Hook<'_>, globals: &Globals) -> HookWork {
    // A prompt goes on whatever becomes of this, unless the adapter says otherwise.
    if let Ok(HookWork::Print(answer)) = wakeline_adapters::hook(agent, hook).await
        && answer["decision"] == "block"
    {
        return HookWork::Print(answer);
    }
    let prompt = hook.event["prompt"].as_str().unwrap_or_default();
    // Some agents run the hook for a wake too, which may be the very one that is in doubt.
    let told = match prompt.contains(DeliveryId::MARKER_PREFIX) {
        true => {
            heading_in(prompt).map(|line| json!({ "systemMessage": format!("Wakeline: {line}") }))
        }
        false => timeout(PATIENCE_OF_A_TURN, tell_of_missed_wakes(agent, hook, globals))
            .await
            .ok()
            .flatten(),
    };
    told.map_or(HookWork::Nothing, HookWork::Print)
}

async fn after_a_turn(agent: &str, hook: Hook<'_>, globals: &Globals) -> Result<HookWork> {
    let work = match wakeline_adapters::hook(agent, hook).await? {
        HookWork::Adopt(commands) if commands.is_empty() => HookWork::Nothing,
        HookWork::Adopt(commands) => {
            let session = session(agent, hook).context("the hook's input names no session")?;
            match adopt::all(commands, session, globals).await {
                Ok(()) => HookWork::Nothing,
                Err(error) => HookWork::Print(json!({
                    "systemMessage": format!("Wakeline: no wake will come for the running command: {error:#}"),
                })),
            }
        }
        work => work,
    };
    Ok(with_status(work, agent, hook, globals).await)
}

/// Adds the running jobs to what a hook shows the person.
async fn with_status(work: HookWork, agent: &str, hook: Hook<'_>, globals: &Globals) -> HookWork {
    let mut answer = match &work {
        HookWork::Nothing => json!({}),
        HookWork::Print(answer) => answer.clone(),
        HookWork::Listen(_) | HookWork::Adopt(_) => return work,
    };
    let tasks = hook.event["background_tasks"].as_array().into_iter().flatten();
    let shown = tasks.filter(|task| task["server"] == "wakeline").count();
    let line =
        async { status_line::of(&conversation(agent, hook, globals)?, shown, globals).await };
    let Ok(Some(line)) = timeout(PATIENCE_OF_A_TURN, line).await else { return work };
    let earlier = answer["systemMessage"].as_str().map(|it| format!("{it}\n")).unwrap_or_default();
    answer["systemMessage"] = format!("{earlier}Wakeline: {line}").into();
    HookWork::Print(answer)
}

/// Under its host's short name. Absent for a sub-agent's event.
fn session(agent: &str, Hook { event, .. }: Hook) -> Option<Conversation> {
    let id = event["session_id"].as_str().filter(|_| event["agent_id"].is_null())?.parse().ok()?;
    Some(Conversation { host: agent.parse().ok()?, id })
}

fn conversation(agent: &str, hook: Hook, globals: &Globals) -> Option<Conversation> {
    with_real_name(session(agent, hook)?, globals).ok()
}

/// A note for the person and one for the model.
async fn tell_of_missed_wakes(agent: &str, hook: Hook<'_>, globals: &Globals) -> Option<Value> {
    let client = globals.running_client().ok()?;
    let conversation = conversation(agent, hook, globals)?;
    let missed = Missed::by(&conversation, &client, &globals.home().ok()?.hosts_dir()).await?;
    missed.count_as_told();
    let for_model =
        json!({ "hookEventName": "UserPromptSubmit", "additionalContext": missed.for_model });
    let for_person = format!("Wakeline: {}", missed.for_person);
    wakeline_adapters::show_later(agent, hook, &for_person);
    Some(json!({ "systemMessage": for_person, "hookSpecificOutput": for_model }))
}

async fn may_be_woken(agent: &str, session: &ConversationId, globals: &Globals) -> Result<bool> {
    let Ok(client) = globals.running_client() else { return Ok(false) };
    let open = ContinuationFilter {
        states: vec![Waiting, Pending, Claimed, DeliveryUnknown],
        host: Some(real_name(&agent.parse()?, globals)?),
        conversation_id: Some(session.clone()),
        ..ContinuationFilter::default()
    };
    let one = PageRequest { size: 1, ..PageRequest::default() };
    let found = client.with_timeout(PATIENCE).continuations(open, one).await;
    // When in doubt, listen.
    Ok(!found.is_ok_and(|page| page.items.is_empty()))
}
