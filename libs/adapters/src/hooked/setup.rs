//! The hooks and the permission, which both agents keep in `settings.json` in the same form.

use serde_json::Value;

use super::Hooked;
use crate::setup::{Edited, Wanted, hooks, json::Json};

pub const SERVER: [&str; 2] = ["mcpServers", "wakeline"];
pub const START_JOB: &str = "mcp__wakeline__start_job";
pub const EVERY_TOOL: &str = "mcp__wakeline";

/// Sets the server's entry key by key, to keep what the user has added, such as a timeout.
/// `always_load` is the agent's key for showing tools to the model without a search.
pub fn put_server<A: Hooked>(json: &Json, wanted: &Wanted, always_load: &str) -> Edited {
    if wanted.undo {
        return json.put(&SERVER, None);
    }
    let put = |key, value| json.put(&[&SERVER[..], &[key]].concat(), Some(value));
    put("command", wanted.binary.display().to_string().into())?;
    put("args", wanted.mcp_arguments(A::NAME).into())?;
    put(always_load, true.into())
}

/// With no rule, the agent treats `start_job` as any tool. This must come before the hooks: an
/// `ask` rule is the one that 0.1.0 wrote only if the later `PreToolUse` hook is not there.
pub fn put_permission<A: Hooked>(json: &Json, wanted: &Wanted) -> Edited {
    let allow = (wanted.approve && !wanted.undo).then(|| EVERY_TOOL.into());
    // In this order `permissions` is never empty, and so keeps its place.
    json.put_item(&["permissions", "allow"], |it| it == EVERY_TOOL, allow)?;
    let has = |event| hooks::has_ours(A::NAME, &json.get(&["hooks", event]).unwrap_or_default());
    if has("SessionStart") && !has("PreToolUse") {
        json.put_item(&["permissions", "ask"], |it| it == START_JOB, None)?;
    }
    Ok(())
}

/// `hook` holds the settings beside the command.
pub fn put_hook<A: Hooked>(json: &Json, wanted: &Wanted, event: &str, hook: Value) -> Edited {
    let matcher = match event {
        "Notification" => Some("idle_prompt".into()),
        "PreToolUse" => Some(format!("{START_JOB}|{EVERY_TOOL}__get_job")),
        "PostToolUse" => Some(START_JOB.into()),
        _ => None,
    };
    hooks::put(A::NAME, json, wanted, event, matcher, hook)
}

pub fn asking<A: Hooked>(wanted: &Wanted) -> String {
    let asking = match wanted.approve {
        true => "will not ask before it starts a job",
        false => "asks before a job as it does before any tool; --approve stops that",
    };
    format!(
        "{} {asking}. Your rules that deny a shell command, or ask about it, also hold for jobs.",
        A::TITLE
    )
}
