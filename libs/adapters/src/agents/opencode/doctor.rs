//! Checks that opencode can start jobs and be woken.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    NAME, Opencode, SET_UP,
    presence::Presence,
    profile::{ConfigFolder, Profile},
    setup::{BY_THE_LIST, READ_ONLY_AGENTS, SERVER, START_JOB, has_a_list_of_rules, plugins},
};
use crate::{Env, Error, Finding, project::is_program, setup::json, trial::Trial};

const TOOLS: &str = "opencode's MCP server";
/// OpenCode 2 can be installed under the second name, beside opencode 1.
pub const PROGRAMS: [&str; 2] = ["opencode", "opencode2"];

const TRIAL: Trial = Trial {
    subject: "opencode's plugin",
    tested: &["1.19.5", "2.2.5"],
    folders: &["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"],
    begin: |opencode, version, _| {
        match version.major {
            0 | 1 => opencode.args(["debug", "agent", "build"]),
            _ => opencode.args(["api", "--standalone", "GET", "/api/agent"]),
        };
        let needless = ["AUTOUPDATE", "DEFAULT_PLUGINS", "MODELS_FETCH"];
        opencode.envs(needless.map(|it| (format!("OPENCODE_DISABLE_{it}"), "1")));
        opencode.env("npm_config_offline", "true");
    },
};

pub async fn diagnose(env: &Env) -> Vec<Finding> {
    let (folder, profile) = match (ConfigFolder::of(env), Profile::of(env)) {
        (Ok(folder), Ok(profile)) => (folder, profile),
        (Err(error), _) | (_, Err(error)) => {
            return vec![Finding::problem(NAME, "its profile is unknown", error.to_string())];
        }
    };
    let tools = check_tools(&folder);
    if !folder.plugin().exists() && setting(folder.settings(), &SERVER).is_ok_and(|it| it.is_none())
    {
        return vec![Finding::not_set_up(NAME, env, SET_UP)];
    }
    let mut findings = vec![
        check_plugins(&folder, &profile).await.unwrap_or_else(|it| it),
        tools.unwrap_or_else(|it| it),
    ];
    for program in PROGRAMS {
        findings.extend(TRIAL.of(program, &Opencode, env).await);
    }
    if PROGRAMS.iter().all(|program| env.program(program).is_none()) {
        findings.push(Finding::set_up_but_missing(NAME));
    }
    findings.dedup();
    findings
}

async fn check_plugins(folder: &ConfigFolder, profile: &Profile) -> Result<Finding, Finding> {
    for (path, text) in plugins(folder) {
        if !fs::read_to_string(&path).is_ok_and(|found| found == text) {
            let detail = format!("{} is missing, or is not this release's", path.display());
            return Err(Finding::problem(NAME, detail, SET_UP));
        }
    }
    let listed = setting(folder.tui_settings(), &["plugin"])?.unwrap_or_default();
    if !listed.as_array().is_some_and(|all| all.iter().any(|it| it == ConfigFolder::TUI_PLUGIN)) {
        let detail = "tui.json does not list the plugin, so a reopened session is woken late";
        return Err(Finding::problem(NAME, detail, SET_UP));
    }
    let presence = Presence::of("", &profile.sockets()).await;
    if let Some(problem) = presence.unheard.first() {
        return Err(Finding::problem(NAME, problem.to_string(), "resume or restart that opencode"));
    }
    let running = presence.reports.iter().filter(|(_, report)| report.started.is_some());
    let running = running.map(|(_, report)| report.pid).collect::<HashSet<_>>().len();
    Ok(Finding::fine(NAME, format!("the plugin is installed; {running} processes have it")))
}

fn check_tools(folder: &ConfigFolder) -> Result<Finding, Finding> {
    let setting = |path: &[&str]| setting(folder.settings(), path).map(Option::unwrap_or_default);
    let lacks = |what: &str| Err(Finding::problem(TOOLS, what, SET_UP));
    let server = setting(&SERVER)?;
    match server["command"][0].as_str().map(Path::new) {
        None => return lacks("it is not in opencode's configuration"),
        Some(program) if program.is_absolute() && !is_program(program) => {
            return lacks(&format!("{} is gone", program.display()));
        }
        Some(_) if server["enabled"] == false => {
            return Err(Finding::problem(TOOLS, "it is disabled", "remove its `enabled: false`"));
        }
        Some(_) => {}
    }
    for agent in READ_ONLY_AGENTS {
        if setting(&["agent", agent, "permission", START_JOB])? != "deny" {
            return lacks(&format!("the `{agent}` agent could change files through a job"));
        }
    }
    match setting(&["permission", START_JOB])?.as_str() {
        Some(_) if has_a_list_of_rules(folder) => {
            Ok(Finding::fine(TOOLS, format!("opencode {BY_THE_LIST}")))
        }
        Some("ask") => Ok(Finding::fine(TOOLS, "opencode asks before it starts a job")),
        Some("allow") => Ok(Finding::fine(TOOLS, "opencode starts jobs without asking")),
        Some(_) => Ok(Finding::fine(TOOLS, "opencode's permissions deny it jobs")),
        None => lacks("no rule names `start_job`, so opencode would start jobs without asking"),
    }
}

/// From the first of the files that has it.
fn setting(files: Vec<PathBuf>, path: &[&str]) -> Result<Option<Value>, Finding> {
    let unreadable = |error: Error| Finding::problem(NAME, error.to_string(), "correct that file");
    files.into_iter().try_fold(None, |found, file| {
        let here = json::read(file, path).map_err(unreadable)?;
        Ok(found.or(here))
    })
}
