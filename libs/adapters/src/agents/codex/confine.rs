//! Puts a job back in the sandbox of the conversation that asked for it.
//!
//! Codex runs an MCP server unconfined, but tells it the conversation's policy with each call, and
//! `codex sandbox` enforces a policy in that same form.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};
use url::Url;

use super::location::{Location, Profile};
use crate::{Env, Error, Result, ToolCall, running::Running};

/// Keys of a call's `_meta`: the present one, and the earlier.
const STATE_KEYS: [&str; 2] = ["codex/sandbox-state", "codex/sandbox-state-meta"];

/// A version manager's shim chooses its program by files in the folder that it starts in.
const LEAVE: &str = r#"cd / && exec /usr/bin/env "$@""#;

/// Runs inside the sandbox, which starts in the conversation's folder. It gives the job its PATH
/// back, unless the user's `shell_environment_policy` has set another.
const ENTER: &str =
    r#"cd -- "$1" || exit; case $PATH in *"$2") PATH=$3 ;; esac; shift 3; exec "$@""#;

/// The folder that the conversation works in.
pub fn workspace(call: ToolCall) -> Option<PathBuf> {
    path(state(call)?.get("sandboxCwd")?)
}

/// Empty if Codex does not confine the conversation's own commands.
pub fn confinement(call: ToolCall, workspace: &Path) -> Result<Vec<OsString>> {
    let unknown =
        || refusal("Codex did not say how it confines this conversation", "upgrade Codex");
    let state = state(call).filter(|_| self::workspace(call).is_some()).ok_or_else(unknown)?;
    let policy = state.get("permissionProfile").ok_or_else(unknown)?;
    // An outer sandbox holds the job as it does them.
    if policy["type"] == "disabled" || policy["type"] == "external" {
        return Ok(Vec::new());
    }
    launcher(call, workspace, state.clone().into())?.ok_or_else(|| {
        let problem = "no Codex was found outside the folders that this conversation can write";
        refusal(problem, "install Codex outside the project, on PATH")
    })
}

/// The conversation's confinement with the network open. `None` if that would change nothing.
pub fn with_network(call: ToolCall, workspace: &Path) -> Result<Option<Vec<OsString>>> {
    let mut state = Value::from(state(call).cloned());
    match state.pointer_mut("/permissionProfile/network").filter(|it| *it != "enabled") {
        Some(network) => *network = "enabled".into(),
        None => return Ok(None),
    }
    launcher(call, workspace, state)
}

/// Words that apply only the user's policy for variables. `None` if there is no Codex to do that.
pub fn unconfined(call: ToolCall, workspace: &Path) -> Result<Option<Vec<OsString>>> {
    let folder = Url::from_file_path(workspace).ok().map(String::from);
    launcher(
        call,
        workspace,
        json!({ "permissionProfile": { "type": "disabled" }, "sandboxCwd": folder }),
    )
}

/// What is found on PATH runs before the sandbox does, so no command may have written it.
pub fn trusted_codex(call: ToolCall, workspace: &Path) -> Result<Location> {
    let found = Location::discover(Profile::of(call.env)?, call.env, workspace, None);
    let policy = state(call).and_then(|it| it.get("permissionProfile")).unwrap_or(&Value::Null);
    Ok(writable_folders(policy, workspace, call.env).fold(found, |found, dir| found.beyond(&dir)))
}

fn launcher(call: ToolCall, workspace: &Path, mut state: Value) -> Result<Option<Vec<OsString>>> {
    let trusted = trusted_codex(call, workspace)?;
    let Some(codex) = trusted.programs().into_iter().next() else { return Ok(None) };
    // That link goes when the calling Codex does. Without it the launcher uses its own.
    state["codexLinuxSandboxExe"] = Value::Null;
    let launcher_path = trusted.path_variable();
    let mut assignment = OsString::from("PATH=");
    assignment.push(&launcher_path);
    let mut words = Vec::from(["/bin/sh", "-c", LEAVE, "sh"].map(OsString::from));
    words.extend([assignment, codex.into()]);
    let state = state.to_string();
    words.push("sandbox".into());
    words.extend(policy_options().into_iter().map(OsString::from));
    let sandbox = ["--sandbox-state-json", &state, "--", "/bin/sh", "-c", ENTER, "sh"];
    words.extend(sandbox.map(OsString::from));
    let own_path = call.env.get("PATH").unwrap_or_default();
    words.extend([workspace.into(), launcher_path, own_path.into()]);
    Ok(Some(words))
}

/// What the calling Codex's command line says of variables.
fn policy_options() -> Vec<String> {
    let codex = Running::of(std::os::unix::process::parent_id());
    let settings = codex.option(&["-c", "--config"]).unwrap_or_default().into_iter();
    let settings = settings.filter(|it| it.starts_with("shell_environment_policy"));
    let profile = codex.option(&["-p", "--profile"]).and_then(|it| it.first().copied());
    let profile = profile.map(|name| format!("--profile={name}"));
    settings.map(|it| format!("--config={it}")).chain(profile).collect()
}

fn state<'a>(call: ToolCall<'a>) -> Option<&'a Map<String, Value>> {
    STATE_KEYS.iter().find_map(|key| call.meta.get(*key)?.as_object())
}

fn path(value: &Value) -> Option<PathBuf> {
    match value.as_str()? {
        plain if plain.starts_with('/') => Some(plain.into()),
        address => Url::parse(address).ok()?.to_file_path().ok(),
    }
}

fn writable_folders(policy: &Value, workspace: &Path, env: &Env) -> impl Iterator<Item = PathBuf> {
    let entries = policy["file_system"]["entries"].as_array().into_iter().flatten();
    let places = entries.filter(|entry| entry["access"] == "write").map(|entry| &entry["path"]);
    places.filter_map(|place| match place["value"]["kind"].as_str() {
        None => path(&place["path"]),
        Some("root") => Some("/".into()),
        Some("slash_tmp") => Some("/tmp".into()),
        Some("tmpdir") => env.path("TMPDIR").map(Into::into),
        Some(_) => Some(workspace.into()),
    })
}

fn refusal(problem: &str, remedy: &str) -> Error {
    Error::Agent(format!(
        "{problem}, so the job cannot be confined and was not started. The user can {remedy}, or \
         let jobs out of the sandbox with `wakeline setup codex --unconfined`"
    ))
}
