//! What Codex's shell gives a command.
//!
//! Codex gives its MCP servers few of its variables. But it keeps a snapshot of each thread's
//! shell, made after the user's `shell_environment_policy` has hidden what it hides. With no snapshot,
//! it gives its own variables, under that policy, to a login shell.

use std::{
    ffi::OsString,
    fs,
    os::unix::process::parent_id,
    path::{Path, PathBuf},
};

use nix::unistd::{Uid, User};
use tokio::process::Command;

use super::{confine, location::Profile};
use crate::{
    Env, Error, Result, ToolCall,
    running::{Running, answer},
    shell::{Shell, bash_or_zsh, quoted},
};

/// What Codex needs to find its settings. The snapshot has any that the policy lets through.
const FOR_THE_LAUNCHER: [&str; 4] = ["CODEX_HOME", "HOME", "PATH", "TMPDIR"];
/// Codex sets these for each command, before it reads the snapshot.
const PRESET: &str =
    "export TERM=dumb NO_COLOR=1 COLORTERM= LANG=C.UTF-8 LC_CTYPE=C.UTF-8 LC_ALL=C.UTF-8";

pub async fn shell(call: ToolCall<'_>, workspace: &Path, may_confine: bool) -> Result<Shell> {
    let login_shell = User::from_uid(Uid::current()).ok().flatten().map(|user| user.shell);
    let mut shell = Shell::plain(call.env, workspace);
    shell.program = bash_or_zsh(login_shell.as_deref());

    // Codex's own tools, such as `rg`.
    let bundled = call.env.search_path().into_iter().find(|it| it.ends_with("codex-path"));
    let bundled = bundled.map(|it| format!("PATH={}:$PATH", quoted(it))).unwrap_or_default();
    let kept =
        || FOR_THE_LAUNCHER.iter().filter_map(|it| Some((it.into(), call.env.get(it)?.into())));
    let variables = if let Some(file) = snapshot(call)? {
        shell.env = kept().collect();
        // Codex reads the snapshot too late for its aliases to count.
        format!(": < {0} || exit; . {0} >/dev/null 2>&1; unalias -a\n{bundled}", quoted(file))
    } else if let Some(allowed) = codexs_own(call, workspace).await? {
        shell.env = kept().chain(allowed).collect();
        let login = format!("{} -lc 'export -p >&3'", quoted(&shell.program));
        format!("{bundled}\neval \"$({login} 3>&1 >/dev/null 2>&1 </dev/null)\" 2>/dev/null")
    } else {
        let caveat = "Codex keeps no snapshot of this conversation's shell, so the job has only a \
                      few of your variables, such as PATH and HOME. Set those it needs in its command.";
        shell.caveat = Some(caveat.into());
        bundled
    };
    shell.exports = [PRESET, &variables].join("\n");

    if may_confine {
        shell.sandbox = confine::confinement(call, workspace)?;
    }
    if !shell.sandbox.is_empty() {
        shell.with_network = confine::with_network(call, workspace)?;
    } else if let Some(launcher) = confine::unconfined(call, workspace)? {
        shell.env = under_the_policy(&shell.env, &launcher).await?;
    }
    Ok(shell)
}

/// A sub-agent has none, and shares that of its root.
fn snapshot(call: ToolCall) -> Result<Option<PathBuf>> {
    let profile = Profile::of(call.env)?;
    let mut threads =
        ["threadId", "sessionId"].iter().filter_map(|it| call.meta.get(*it)?.as_str());
    Ok(threads.find_map(|thread| newest_snapshot(&profile, thread)))
}

fn newest_snapshot(profile: &Profile, thread: &str) -> Option<PathBuf> {
    let files = profile.codex_home.join("shell_snapshots").read_dir().ok()?.flatten();
    let made = files.filter_map(|file| {
        let name = file.file_name().into_string().ok()?;
        let time = name.strip_prefix(thread)?.strip_prefix('.')?.strip_suffix(".sh")?;
        Some((time.parse::<u128>().ok()?, file.path()))
    });
    Some(made.max()?.1)
}

/// The variables that the thread's snapshot sets on one line each. Nothing in it is run.
pub fn exports_in_snapshot(profile: &Profile, thread: &str) -> Vec<(OsString, OsString)> {
    let script =
        newest_snapshot(profile, thread).and_then(|it| fs::read(it).ok()).unwrap_or_default();
    let exported = |line: &str| {
        let assignment = ["declare -x ", "export "].iter().find_map(|it| line.strip_prefix(it))?;
        let assignment = shlex::split(assignment)?.pop()?;
        assignment.split_once('=').map(|(name, value)| (name.into(), value.into()))
    };
    String::from_utf8_lossy(&script).lines().filter_map(exported).collect()
}

/// Codex's variables under the policy. `None` if the thread may have a policy that a launcher would
/// not apply: one from a server's client, or from its project.
async fn codexs_own(call: ToolCall<'_>, workspace: &Path) -> Result<Option<Env>> {
    let codex_home = Profile::of(call.env)?.codex_home;
    let projects = workspace.ancestors().map(|it| it.join(".codex")).filter(|it| *it != codex_home);
    let mut settings = projects.filter_map(|it| fs::read_to_string(it.join("config.toml")).ok());
    let parent = Running::of(parent_id());
    let name = parent.program.as_deref().and_then(Path::file_name).unwrap_or_default();
    let is_a_server = parent.arguments.iter().any(|it| it.ends_with("-server"));
    if !name.as_encoded_bytes().starts_with(b"codex")
        || is_a_server
        || settings.any(|text| text.contains("shell_environment_policy"))
    {
        return Ok(None);
    }
    match Running::variables(parent_id()).zip(confine::unconfined(call, workspace)?) {
        Some((own, launcher)) => Ok(Some(under_the_policy(&own, &launcher).await?)),
        None => Ok(None),
    }
}

/// What the policy makes of `env`. The snapshot lacks the variables that it sets.
async fn under_the_policy(env: &Env, launcher: &[OsString]) -> Result<Env> {
    let mut command = Command::new(&launcher[0]);
    command.args(&launcher[1..]).args(["/usr/bin/env", "-0"]).env_clear().envs(env.clone());
    let listed = answer(&mut command).await.map_err(|cause| {
        Error::Agent(format!(
            "Codex did not say which variables its shell has ({cause}), so the job was not \
             started. The user can upgrade Codex"
        ))
    })?;
    Ok(Env::parse(&listed))
}
