//! The one file that Wakeline adds to pi, and the check of it.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use super::{NAME, Pi};
use crate::{
    Env, Finding, Result,
    project::is_program,
    setup::{Change, Plan, Wanted},
    transcribed::{Profile, Transcribed, set_up},
    trial::Trial,
};

const EXTENSION: &str = include_str!("extension.js");
const HEADING: &str = "// Written by `wakeline setup pi`";
/// How the line begins that says how to run Wakeline.
const SETTINGS: &str = "const WAKELINE = ";

const TRIAL: Trial = Trial {
    subject: "pi's extension",
    tested: &["1.11.0"],
    folders: &["PI_CODING_AGENT_DIR"],
    begin: |pi, _, _| _ = pi.args(["--mode", "rpc"]).env("PI_OFFLINE", "1"),
};

pub fn extension(profile: &Profile) -> PathBuf {
    profile.folder.join("extensions/wakeline.js")
}

fn with_settings(settings: &Value) -> String {
    let line = |line: &str| {
        if line.starts_with(SETTINGS) {
            format!("{SETTINGS}{settings}\n")
        } else {
            format!("{line}\n")
        }
    };
    EXTENSION.lines().map(line).collect()
}

pub fn plan(wanted: &Wanted, env: &Env) -> Result<Plan> {
    let hook =
        Vec::from_iter(["hook", NAME].map(String::from).into_iter().chain(wanted.home_arguments()));
    let command = wanted.binary.display().to_string();
    let text = with_settings(
        &json!({ "command": command, "server": wanted.mcp_arguments(NAME), "hook": hook }),
    );
    let change =
        Change::whole(extension(&Pi::profile_of(env)?), HEADING, (!wanted.undo).then_some(&text))?;
    let caution = "pi has no sandbox, and does not ask before it runs a tool. Like its shell, a job has your \
                   rights. If an extension of yours guards `bash`, make it guard `mcp__wakeline__start_job` too.";
    let cautions = Vec::from_iter((!wanted.undo).then(|| caution.into()));
    Ok(Plan {
        changes: vec![change],
        cautions,
        next: vec!["Restart pi, or type /reload in it.".into()],
    })
}

pub async fn diagnose(env: &Env) -> Vec<Finding> {
    let profile = match Pi::profile_of(env) {
        Ok(profile) => profile,
        Err(error) => {
            return vec![Finding::problem(NAME, "its profile is unknown", error.to_string())];
        }
    };
    let Ok(text) = fs::read_to_string(extension(&profile)) else {
        return vec![Finding::not_set_up(NAME, env, set_up::<Pi>())];
    };
    let settings =
        text.lines().find_map(|line| serde_json::from_str(line.strip_prefix(SETTINGS)?).ok());
    let settings: Value = settings.unwrap_or_default();
    let program = settings["command"].as_str().unwrap_or_default();
    let finding = if !text.lines().eq(with_settings(&settings).lines()) {
        Finding::problem(NAME, "its extension is not this release's", set_up::<Pi>())
    } else if !is_program(program.as_ref()) {
        Finding::problem(NAME, format!("{program} is gone"), set_up::<Pi>())
    } else {
        Finding::fine(
            NAME,
            format!("{} running with the extension", profile.open_sessions().all().len()),
        )
    };
    vec![
        finding,
        TRIAL.of(NAME, &Pi, env).await.unwrap_or_else(|| Finding::set_up_but_missing(NAME)),
    ]
}
