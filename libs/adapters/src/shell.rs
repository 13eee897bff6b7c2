//! What an agent's own shell gives a command, and so what a job gets.

use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
};

use tokio::process::Command;

use crate::{Env, project::is_program, running::answer};

/// It has no `Debug`, because its variables hold secrets.
pub struct Shell {
    pub program: PathBuf,
    /// Where the agent's shell is now, or why that is not known.
    pub folder: Result<PathBuf, String>,
    /// The folder that the conversation works in, and that a sandbox starts in.
    pub workspace: PathBuf,
    /// Words to put before a command, so that the agent's sandbox confines it. Empty if none does.
    pub sandbox: Vec<OsString>,
    /// The same with the network open, if the sandbox keeps it closed and can open it for one job.
    pub with_network: Option<Vec<OsString>>,
    /// What the sandbox, or else the shell, starts with.
    pub env: Env,
    /// Shell code that gives it the user's functions and aliases.
    pub definitions: String,
    /// Shell code that gives it the rest of its variables. It may run a project's own files, so it
    /// runs only inside the sandbox.
    pub exports: String,
    /// A sentence for the model, where the job may differ from its shell.
    pub caveat: Option<String>,
}

impl Shell {
    /// Bash, in this folder and with these variables.
    pub fn plain(env: &Env, workspace: &Path) -> Self {
        Self {
            program: bash_or_zsh(None),
            folder: Ok(workspace.into()),
            workspace: workspace.into(),
            sandbox: Vec::new(),
            with_network: None,
            env: env.clone(),
            definitions: String::new(),
            exports: String::new(),
            caveat: None,
        }
    }

    /// Runs a short script in the sandbox, if there is one, and returns what it prints.
    pub async fn output(&self, script: &str) -> io::Result<Vec<u8>> {
        let mut words =
            self.sandbox.iter().map(OsString::as_os_str).chain([self.program.as_os_str()]);
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).args(["-c", script]).current_dir(&self.workspace);
        answer(command.env_clear().envs(self.env.clone())).await
    }

    /// The variables that `exports` will have set, so that the secret ones can be masked.
    pub async fn exported(&self) -> io::Result<Env> {
        if self.exports.is_empty() {
            return Ok(Env::default());
        }
        let script = format!("{{\n{}\n}} >&2\n/usr/bin/env -0", self.exports);
        Ok(Env::parse(&self.output(&script).await?))
    }
}

/// The user's shell, if it is one of the two that every agent takes.
pub(crate) fn bash_or_zsh(chosen: Option<&Path>) -> PathBuf {
    let chosen = chosen.filter(|path| path.ends_with("bash") || is_zsh(path));
    let found = chosen.into_iter().chain([Path::new("/bin/bash")]).find(|path| is_program(path));
    found.unwrap_or(Path::new("/bin/sh")).to_owned()
}

pub(crate) fn is_zsh(program: &Path) -> bool {
    program.ends_with("zsh")
}

/// One word of shell.
pub fn quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    shlex::Quoter::new().allow_nul(true).quote(&word).unwrap_or_default().into_owned()
}
