//! The commands by which the binary runs itself again. They are no part of the contract.

use std::{env, ffi::OsString, path::PathBuf, process::ExitCode};

use anyhow::Context;
use wakeline_adapters::Relay;
use wakeline_client::{Conversation, JobId};
use wakeline_runner::Spool;

use crate::{Exit, Globals, adopt, connect::leave_sandbox};

#[derive(clap::Subcommand)]
pub enum Internal {
    /// Reports for the home's supervisors
    Runner {
        /// Whether this machine sleeps [default: if it has a battery]
        #[arg(long, env = "WAKELINE_RUNNER_SLEEPS")]
        sleeps: Option<bool>,
    },
    /// Runs and restarts the local stack's processes
    Keeper,
    /// Starts a dead stack, unless `down` was asked
    Revive,
    /// Serves one enlisted host
    Adapter { name: String },
    /// Reports one of an agent's own shell commands as a job
    Follow { job: JobId, conversation: Conversation },
    /// Runs a command in Claude Code's sandbox
    ClaudeSandbox {
        /// Claude Code's program
        claude: PathBuf,
        /// Its settings, as JSON
        settings: String,
        /// One of its options
        #[arg(long)]
        option: Vec<OsString>,
        /// The program and its arguments
        #[arg(last = true)]
        command: Vec<OsString>,
    },
}

impl Internal {
    /// Runs `internal supervise`, if that is this process's command. It has no async runtime and no
    /// logging, to stay small, and reads no settings, since its helpers have a job's environment.
    pub fn run_if_bare() -> Option<ExitCode> {
        let words = Vec::from_iter(env::args_os());
        let (own, more) = words.split_at_checked(3)?;
        (own[1..] == ["internal", "supervise"]).then(|| wakeline_runner::supervise(own, more))
    }
}

pub async fn internal(
    command: Internal,
    globals: &Globals,
    stop: impl Future<Output = ()>,
) -> Exit {
    let home = globals.home()?;
    let client = || globals.remote_client()?.context("WAKELINE_URL and WAKELINE_TOKEN must be set");
    match command {
        Internal::Runner { sleeps } => {
            let sleeps = sleeps.unwrap_or_else(wakeline_runner::machine_may_sleep);
            wakeline_runner::run(Spool::open(&home.jobs_dir())?, client()?, sleeps, stop).await?;
        }
        Internal::Keeper => wakeline_local::keep(&home).await?,
        Internal::Revive => {
            leave_sandbox()?;
            tokio::select! {
                revived = wakeline_local::revive(&home) => revived?,
                () = stop => {}
            }
        }
        Internal::ClaudeSandbox { claude, settings, option: options, command } => {
            let relay = Relay { claude, settings: settings.parse()?, options, command };
            return Ok(relay.run(stop).await?.into());
        }
        Internal::Follow { job, conversation } => tokio::select! {
            followed = adopt::follow(job, &conversation, globals) => followed?,
            () = stop => {}
        },
        Internal::Adapter { name } => {
            wakeline_adapters::run(&home.hosts_dir(), &name, client()?, stop).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
