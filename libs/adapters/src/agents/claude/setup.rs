//! What Wakeline adds to Claude Code's `settings.json` and `.claude.json`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Claude;
use crate::{
    Env, Result,
    hooked::{
        doctor::{Expected, hooks_are_off},
        setup::{asking, put_hook, put_permission, put_server},
    },
    setup::{Plan, Wanted, json},
    transcribed::Transcribed,
    trial::Trial,
};

/// 23 days, which is about the longest timer that JavaScript has. Each turn starts it anew.
const LISTENING_SECONDS: u32 = 2_000_000;

pub const EXPECTED: Expected = Expected {
    events: &[
        "SessionStart",
        "UserPromptSubmit",
        "PreToolUse",
        "PostToolUse",
        "Stop",
        "StopFailure",
        "Notification",
        "SessionEnd",
    ],
    servers,
    hindrance: hooks_are_off,
    trial: Trial {
        subject: "Claude Code's hook",
        tested: &["2.1.358"],
        folders: &["CLAUDE_CONFIG_DIR", "CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"],
        begin: |claude, _, model| {
            claude.arg("--init-only").env("ANTHROPIC_BASE_URL", model);
            claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        },
    },
};

fn servers(env: &Env) -> Result<PathBuf> {
    Ok(env.folder_or("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"))
}

fn manner(event: &str) -> Value {
    match event {
        "UserPromptSubmit" | "PreToolUse" | "PostToolUse" | "Notification" | "SessionEnd" => {
            json!({})
        }
        // Without `async`, `claude -p` runs the hook in the foreground, and waits for ever.
        _ => json!({
            "async": true, "asyncRewake": true, "timeout": LISTENING_SECONDS,
            // In place of "Stop hook feedback" for the person, and "blocking error" for the model.
            "rewakeSummary": "Woken by Wakeline", "rewakeMessage": "News of a job:",
        }),
    }
}

pub fn plan(wanted: &Wanted, env: &Env) -> Result<Plan> {
    let profile = Claude::profile_of(env)?;
    let server =
        json::change(servers(env)?, |json| put_server::<Claude>(json, wanted, "alwaysLoad"))?;
    let settings = json::change(profile.settings(), |json| {
        put_permission::<Claude>(json, wanted)?;
        let hook = |event: &&str| put_hook::<Claude>(json, wanted, event, manner(event));
        EXPECTED.events.iter().try_for_each(hook)
    })?;
    let mut cautions = Vec::new();
    if !wanted.undo {
        let confinement = match wanted.unconfined {
            true => "Jobs will run OUTSIDE Claude Code's sandbox, with all of your rights.",
            false => "When Claude Code's sandbox is on, it confines each job as it does the shell.",
        };
        cautions.extend([confinement.into(), asking::<Claude>(wanted)]);
        cautions
            .extend(hooks_are_off(&profile).map(|(why, _)| format!("No wake can arrive: {why}.")));
    }
    Ok(Plan {
        changes: vec![server, settings],
        cautions,
        next: vec!["Restart Claude Code.".into()],
    })
}
