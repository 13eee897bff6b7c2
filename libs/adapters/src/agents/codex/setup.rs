//! Wakeline's entry among the MCP servers in Codex's `config.toml`, and its hooks in `hooks.json`.

use std::path::PathBuf;

use toml_edit::Value;
use wakeline_runner::SIGNS_OF_DISPOSAL;

use super::{NAME, location::Profile};
use crate::{
    Env, Result,
    setup::{
        Edited, Plan, Wanted, hooks, json,
        toml::{self, Toml},
    },
};

pub const EVENTS: [&str; 3] = ["SessionStart", "UserPromptSubmit", "Stop"];
pub const ENTRY: [&str; 2] = ["mcp_servers", "wakeline"];

/// Codex gives a server only a few of its variables, and those named here.
const FORWARDED: &[&str] = &[
    "CODEX_HOME",
    "CODEX_SQLITE_HOME",
    "XDG_STATE_HOME",
    "WAKELINE_HOME",
    "WAKELINE_ACP_SOCKET",
    "WAKELINE_URL",
    "WAKELINE_DISPATCHER_URL",
    "WAKELINE_SESSION_HEALTH_URL",
    "WAKELINE_TOKEN",
    "WAKELINE_TOKEN_FILE",
    "WAKELINE_TLS_CA",
    "WAKELINE_TLS_CERT",
    "WAKELINE_TLS_KEY",
    "WAKELINE_DATABASE_URL",
    "WAKELINE_DISK_BUDGET",
    "WAKELINE_LISTEN",
    "WAKELINE_POSTGRES_BIN",
    "WAKELINE_RUNNER_SLEEPS",
];

/// Codex's own models are not shown a deferred server's tools, and only the start of its instructions.
const OMITTED_FROM: &str = "omit_tools_from";
const DEFERRED: &str = "deferred";

/// Codex asks before these. The others only read.
const GUARDED_TOOLS: [&str; 2] = ["start_job", "stop_job"];

pub fn config_file(profile: &Profile) -> PathBuf {
    profile.codex_home.join("config.toml")
}

pub fn plan(wanted: &Wanted, env: &Env) -> Result<Plan> {
    let mut cautions = Vec::new();
    let profile = Profile::of(env)?;
    let hook = json::change(profile.codex_home.join("hooks.json"), |json| {
        let put = |event: &&str| hooks::put(NAME, json, wanted, event, None, serde_json::json!({}));
        EVENTS.iter().try_for_each(put)
    })?;
    let change = toml::change(config_file(&profile), |config| {
        if wanted.undo {
            config.remove_table(&ENTRY);
        } else {
            write_entry(config, wanted)?;
            cautions = self::cautions(config, wanted);
        }
        Ok(())
    })?;
    let next = match wanted.undo {
        true => "Restart Codex.",
        false => {
            "Restart Codex, let it trust the new hooks, and ask it to run the tests and fix what fails."
        }
    };
    Ok(Plan { changes: vec![change, hook], cautions, next: vec![next.into()] })
}

fn write_entry(config: &mut Toml, wanted: &Wanted) -> Edited {
    config.add_table(&ENTRY)?;
    config.set(&key(&["command"]), wanted.binary.display().to_string())?;
    config.set(&key(&["args"]), Value::from_iter(wanted.mcp_arguments(NAME)))?;
    config.include(&key(&["env_vars"]), &[FORWARDED, SIGNS_OF_DISPOSAL].concat())?;
    config.include(&key(&[OMITTED_FROM]), &[DEFERRED])?;
    if is_disabled(config) {
        config.unset(&key(&["enabled"]));
    }
    for tool in GUARDED_TOOLS {
        let mode = key(&["tools", tool, "approval_mode"]);
        if wanted.approve {
            config.set(&mode, "approve")?;
        } else if text(config, &mode) == Some("approve") {
            config.unset(&mode);
        }
    }
    Ok(())
}

fn cautions(config: &Toml, wanted: &Wanted) -> Vec<String> {
    let confinement = match wanted.unconfined {
        true => "Jobs will run OUTSIDE Codex's sandbox, with all of your rights.",
        false => {
            "Codex runs this server outside its sandbox. The server puts each job back in it, with \
             the conversation's own limits on files and the network."
        }
    };
    let approval = match text(config, &["approval_policy"]) {
        _ if is_approved(config) => "Codex will start and stop jobs without asking you.",
        Some("never") => {
            "Your approval_policy is \"never\", so Codex cannot ask, and will refuse to start a job \
             unless it has full access. Add --approve to allow jobs."
        }
        _ => "Codex will ask you before each job, unless it has full access. --approve stops that.",
    };
    vec![confinement.into(), approval.into()]
}

/// The path of something in Wakeline's entry.
pub fn key<'a>(within: &[&'a str]) -> Vec<&'a str> {
    [&ENTRY, within].concat()
}

pub fn text<'a>(config: &'a Toml, path: &[&str]) -> Option<&'a str> {
    config.get(path)?.as_str()
}

pub fn is_disabled(config: &Toml) -> bool {
    config.get(&key(&["enabled"])).and_then(|it| it.as_bool()) == Some(false)
}

pub fn is_approved(config: &Toml) -> bool {
    let own = text(config, &key(&["tools", "start_job", "approval_mode"]));
    own.or(text(config, &key(&["default_tools_approval_mode"]))) == Some("approve")
}

pub fn is_deferred(config: &Toml) -> bool {
    let omitted_from = config.get(&key(&[OMITTED_FROM])).and_then(|it| it.as_array());
    !omitted_from.is_some_and(|list| list.iter().any(|it| it.as_str() == Some(DEFERRED)))
}
