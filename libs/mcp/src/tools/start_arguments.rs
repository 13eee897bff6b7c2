//! What `start_job` takes, and the job that it makes of that. Every word of the comments on the
//! arguments is sent with each of the model's requests.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rmcp::schemars::JsonSchema;
use serde::Deserialize;
use wakeline_adapters::Shell;
use wakeline_client::{ContinuationSpec, Conversation};
use wakeline_runner::{CheckIns, Launch, Sandbox};

use super::{Request, waiting::Wait};
use crate::workspace::Workspace;

const USUAL_WAIT: Duration = Duration::from_secs(5);

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub struct Arguments {
    /// One shell line. It gets no input.
    pub command: String,
    /// Default: your shell's folder.
    cwd: Option<PathBuf>,
    /// A short name for people.
    label: Option<String>,
    /// Stop it after this long, such as `15m`. Default: no limit.
    timeout: Option<String>,
    /// How long to wait here for the result. Default `5s`, at most `50s`.
    #[serde(default)]
    #[schemars(with = "String")]
    wait: Option<Wait>,
    /// For a server or watcher: a regex. Also wake when a line first matches.
    ready: Option<String>,
    /// Also wake if it is silent and idle this long. Default `10m`; or `never`.
    quiet_after: Option<String>,
    /// Jobs with the same group give one wake, when all have ended.
    group: Option<String>,
    /// If this job fails, wake without waiting for its group.
    #[serde(default)]
    fail_fast: bool,
    /// No wake if it succeeds.
    #[serde(default)]
    only_on_failure: bool,
    /// Ask the user to let this job use the network.
    #[serde(default)]
    pub network: bool,
    /// Give it a terminal.
    #[serde(default)]
    tty: bool,
    /// Files that it makes, to link to.
    #[serde(default)]
    artifacts: Vec<PathBuf>,
    /// JUnit XML reports that it writes, to name failed tests.
    #[serde(default)]
    junit: Vec<PathBuf>,
}

/// Some models fill in every argument, with an empty text for those that they do not mean.
fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

impl Arguments {
    pub fn wait(&self) -> Result<Duration> {
        Wait::time_or(self.wait.as_ref(), USUAL_WAIT)
    }

    pub fn wake(&self, conversation: Option<Conversation>) -> Result<Option<ContinuationSpec>> {
        let Self { only_on_failure, fail_fast, .. } = *self;
        let group = given(&self.group).map(str::parse).transpose();
        let group = group.map_err(|problem| anyhow!("`group` {problem}"))?;
        // A job alone is a group that its failure ends.
        let fail_fast = fail_fast && group.is_some();
        Ok(conversation.map(|it| ContinuationSpec {
            only_on_failure,
            group,
            fail_fast,
            ..it.into()
        }))
    }

    pub fn to_job(&self, workspace: &Workspace, request: &Request) -> Result<Launch> {
        let Workspace { shell, root } = workspace;
        ensure!(!self.command.trim().is_empty(), "the command must not be empty");
        let timeout = given(&self.timeout).map(humantime::parse_duration).transpose();
        let quiet_after = given(&self.quiet_after)
            .map_or(Ok(Some(CheckIns::FOR_AGENTS)), CheckIns::parse_quiet_after);
        let quiet_after = quiet_after.map_err(|problem| anyhow!("`quiet_after` {problem}"))?;
        let cwd = folder(shell, self.cwd.as_deref().unwrap_or(Path::new("")))?;
        // The supervisor looks at these, and it stays outside the sandbox.
        for path in self.artifacts.iter().chain(&self.junit).filter(|_| workspace.is_confined()) {
            (workspace.relative(&cwd.join(path)))
                .context("a confined job's artifacts and reports must be in its workspace")?;
        }
        let words = shell.with_network.as_ref().filter(|_| self.network).unwrap_or(&shell.sandbox);
        let sandbox = Sandbox { words: words.clone(), workspace: root.clone() };
        let argv = vec![shell.program.clone().into(), "-c".into(), self.command.clone().into()];
        let job = request.installation.job(argv)?;
        Ok(Launch {
            label: self.label.clone().unwrap_or_default(),
            timeout: timeout.context("the timeout must be a length of time, such as 90s")?,
            check_ins: CheckIns { ready: given(&self.ready).map(Into::into), quiet_after },
            tty: self.tty,
            artifacts: self.artifacts.clone(),
            junit: self.junit.clone(),
            shown_as: Some(self.command.clone()),
            cwd,
            prelude: [&*shell.definitions, &shell.exports].join("\n").trim().to_owned(),
            sandbox: workspace.is_confined().then_some(sandbox),
            env: shell.env.clone().into_iter().collect(),
            masked: job.env.clone(),
            ..job
        })
    }
}

fn folder(shell: &Shell, named: &Path) -> Result<PathBuf> {
    match &shell.folder {
        Ok(here) => Ok(here.join(named).components().collect()),
        Err(_) if named.is_absolute() => Ok(named.into()),
        Err(why) => bail!(
            "nothing was started, because the folder is not known: {why}. Call this again with \
             `cwd` set to the absolute path that `pwd` prints in your shell"
        ),
    }
}
