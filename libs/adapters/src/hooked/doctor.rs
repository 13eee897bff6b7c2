//! Checks that the agent can start jobs and be woken.

use std::path::{Path, PathBuf};

use super::{
    Hooked,
    setup::{EVERY_TOOL, SERVER, START_JOB},
};
use crate::{
    Env, Finding, Result,
    adapter::Adapter,
    project::is_program,
    setup::{
        hooks::{has_ours, items},
        json,
    },
    transcribed::{Profile, set_up},
    trial::Trial,
};

/// What differs between the agents.
pub struct Expected {
    pub events: &'static [&'static str],
    /// The file that lists the MCP servers.
    pub servers: fn(&Env) -> Result<PathBuf>,
    /// A setting of the user's that keeps wakes out, and its remedy.
    pub hindrance: fn(&Profile) -> Option<(&'static str, &'static str)>,
    pub trial: Trial,
}

pub async fn diagnose<A: Hooked + Adapter>(
    agent: A,
    env: &Env,
    expected: Expected,
) -> Vec<Finding> {
    let problem =
        |error: crate::Error| Finding::problem(A::NAME, error.to_string(), "correct that");
    let mut findings = vec![check::<A>(env, &expected).unwrap_or_else(problem)];
    if A::profile_of(env).is_ok_and(|profile| has_hooks::<A>(&profile)) {
        let tried = expected.trial.of(A::NAME, &agent, env).await;
        findings.push(tried.unwrap_or_else(|| Finding::set_up_but_missing(A::NAME)));
    }
    findings
}

pub fn has_hooks<A: Hooked>(profile: &Profile) -> bool {
    has_hook::<A>(profile, "SessionStart").unwrap_or(false)
}

fn has_hook<A: Hooked>(profile: &Profile, event: &str) -> Result<bool> {
    Ok(has_ours(A::NAME, &json::read(profile.settings(), &["hooks", event])?.unwrap_or_default()))
}

fn check<A: Hooked>(env: &Env, expected: &Expected) -> Result<Finding> {
    let profile = A::profile_of(env)?;
    let lacks = |what: String| Ok(Finding::problem(A::NAME, what, set_up::<A>()));
    let server = json::read((expected.servers)(env)?, &SERVER)?.unwrap_or_default();
    match server["command"].as_str().map(Path::new) {
        None if !has_hook::<A>(&profile, "SessionStart")? => {
            return Ok(Finding::not_set_up(A::NAME, env, set_up::<A>()));
        }
        None => return lacks("the MCP server is not in its configuration".into()),
        Some(program) if program.is_absolute() && !is_program(program) => {
            return lacks(format!("{} is gone", program.display()));
        }
        Some(_) => {}
    }
    for event in expected.events {
        if !has_hook::<A>(&profile, event)? {
            return lacks(format!("its {event} hook is missing"));
        }
    }
    if let Some((detail, remedy)) = (expected.hindrance)(&profile) {
        return Ok(Finding::problem(A::NAME, detail, remedy));
    }

    let permissions = json::read(profile.settings(), &["permissions"])?.unwrap_or_default();
    let has = |list| items(&permissions[list]).iter().any(|it| it == START_JOB || it == EVERY_TOOL);
    let asking = match ["deny", "ask", "allow"].into_iter().find(|list| has(*list)) {
        Some("deny") => "its permissions deny it jobs",
        Some("ask") => "it asks before it starts a job",
        Some(_) => "it starts jobs without asking",
        None => "it asks before a job as it does before any tool",
    };
    let running = profile.open_sessions().all().len();
    Ok(Finding::fine(A::NAME, format!("{running} running with the hooks; {asking}")))
}

/// The setting by which either agent runs no hook at all.
pub fn hooks_are_off(profile: &Profile) -> Option<(&'static str, &'static str)> {
    let is_off = json::read(profile.settings(), &["disableAllHooks"]).ok()?? == true;
    is_off.then_some(("its hooks are turned off", "remove `disableAllHooks` from its settings"))
}
