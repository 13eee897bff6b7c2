//! Makes a job of each shell command that a turn leaves running, or whose result it leaves unread.
//!
//! The command stays Codex's own, with its sandbox, its place in `/ps` and its end when Codex exits.
//! Wakeline only reads how it ended from the thread's transcript.

mod follower;
mod processes;
mod transcript;

use std::path::PathBuf;

pub use follower::Follower;
use serde_json::json;
use transcript::Commands;
use wakeline_domain::ConversationId;
use wakeline_runner::Identity;

use super::{exec, location::Profile, shell};
use crate::{Adoption, Hook, HookWork, Result, running::Running};

const PROMISE: &str = "[Wakeline] If a shell command is still running, do not poll it: end your turn. \
                       You are woken once with any result that you have not collected. A sub-agent \
                       is not woken, and must wait for its commands.";
const WITHDRAWAL: &str = "[Wakeline] This run exits with its turn, so no wake will come. Wait for \
                          your shell commands.";

pub fn hook(hook @ Hook { pid, event, .. }: Hook) -> Result<HookWork> {
    let is_saved = event["transcript_path"].is_string();
    let can_be_woken = || is_saved && !exec::is_one(&Running::of(pid));
    let note = match event["hook_event_name"].as_str().filter(|_| event["agent_id"].is_null()) {
        Some("Stop") if can_be_woken() => return Ok(HookWork::Adopt(left_by_the_turn(hook)?)),
        Some("SessionStart") if can_be_woken() => PROMISE,
        Some("SessionStart") if event["source"] != "startup" => WITHDRAWAL,
        _ => return Ok(HookWork::Nothing),
    };
    let said = json!({ "hookEventName": "SessionStart", "additionalContext": note });
    Ok(HookWork::Print(json!({ "hookSpecificOutput": said })))
}

fn left_by_the_turn(Hook { pid, event, env }: Hook) -> Result<Vec<Adoption>> {
    let path = PathBuf::from(event["transcript_path"].as_str().unwrap_or_default());
    let thread = event["session_id"].as_str().and_then(|id| id.parse::<ConversationId>().ok());
    let (Some(thread), Some(codex)) = (thread, Identity::of(pid)) else { return Ok(Vec::new()) };
    let mut commands = Commands::in_file(path.clone());
    commands.read_on()?;
    if !commands.has_sessions() {
        return Ok(Vec::new());
    }
    // In this order, so that a command which ends meanwhile is among the one or the other.
    let mut running = processes::commands_of(pid, &thread);
    commands.read_on()?;
    running.retain(|it| commands.ending(&it.call).is_none());
    let running =
        running.into_iter().map(|it| (it.call, it.line, it.folder, Some(it.root), it.variables));
    let unread =
        commands.unread().map(|it| (it.id.clone(), it.line(), it.folder(), None, Vec::new()));

    let profile = Profile::of(env)?;
    let exported = shell::exports_in_snapshot(&profile, thread.as_str());
    let adoption = |(call, command, folder, process, own): (String, _, _, _, Vec<_>)| Adoption {
        key: format!("codex-command:{thread}:{call}"),
        command,
        folder,
        variables: [own, exported.clone()].concat(),
        follower: Follower {
            profile: profile.clone(),
            thread: thread.clone(),
            transcript: path.clone(),
            codex: codex.clone(),
            call,
            process,
        },
    };
    Ok(running.chain(unread).map(adoption).collect())
}
