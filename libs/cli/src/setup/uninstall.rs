//! `wakeline uninstall`.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use serde_json::json;
use wakeline_runner::Spool;

use super::{
    SetupArgs, as_json,
    asking::{agrees, must_have_a_terminal},
    offer,
    profiles::Profile,
};
use crate::{
    Exit, Globals,
    connect::leave_sandbox,
    output::{note, print},
};

/// Longer than a job's grace between being asked to stop and being killed.
const STOP_PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct UninstallArgs {
    /// Ask nothing. The data is kept, unless --delete-data is given too
    #[arg(long, short)]
    yes: bool,

    /// Also stop this machine's jobs, and delete their logs and the private database
    #[arg(long)]
    delete_data: bool,
}

pub async fn uninstall(
    UninstallArgs { yes, delete_data }: UninstallArgs,
    globals: &Globals,
) -> Exit {
    leave_sandbox()?;
    if !yes {
        must_have_a_terminal()?;
    }
    let home = globals.home()?;
    let (undo, mut undone) = (SetupArgs { undo: true, yes, ..SetupArgs::default() }, Vec::new());
    let mut failed = Vec::new();
    // An agent that is still set up would start the stack again, so each must be undone first.
    for profile in Profile::all(&home)? {
        let agent = &profile.agent;
        match offer(&profile, &undo, &format!("Take Wakeline out of {agent}?"), globals) {
            Ok(Some(plan)) if plan.changes.is_empty() => {}
            Ok(Some(plan)) => {
                wakeline_adapters::forget_sessions(agent, &profile.variables()?)?;
                undone.push((agent.clone(), as_json(agent, &plan)));
            }
            Ok(None) => {
                note(format!("{agent} is still set up, so nothing more was done."));
                return Ok(ExitCode::FAILURE);
            }
            Err(error) => failed.push(format!("{agent} may still be set up: {error:#}")),
        }
    }
    wakeline_local::down(&home).await?;

    let (place, spool) = (home.path().display(), globals.spool_if_any()?);
    let running = spool.as_ref().map_or(Ok(0), |spool| spool.running().map(|jobs| jobs.len()))?;
    let question = format!(
        "Delete the jobs' logs and the database in {place}, for good? Running jobs that this stops: {running}."
    );
    let deletes = home.exists() && (delete_data || !yes && agrees(&question)?);
    if deletes {
        if let Some(spool) = &spool {
            stop_all(spool).await?;
        }
        home.delete()?;
    }

    let (mut agents, undone): (Vec<_>, Vec<_>) = undone.into_iter().unzip();
    agents.dedup();
    let agents = match agents.is_empty() {
        true => "No agent was set up.".into(),
        false => format!("Wakeline is out of {}. Restart any that is open.", agents.join(", ")),
    };
    let data = match (deletes, home.exists()) {
        (true, _) => " The stack is stopped, and its data is deleted.".into(),
        (false, true) => format!(
            " The stack is stopped. Its data stays in {place}. Jobs still running: {running}."
        ),
        (false, false) => String::new(),
    };
    let words =
        format!("{agents}{data}\nRemove the `wakeline` program itself with whatever installed it.");
    let printed = print(globals, json!({ "agents": undone, "deleted": deletes }), words);
    if failed.is_empty() { printed } else { bail!(failed.join("\n")) }
}

/// With their records gone, nothing could stop them later.
async fn stop_all(spool: &Spool) -> Result<()> {
    let deadline = Instant::now() + STOP_PATIENCE;
    for job in spool.running()? {
        spool.stop(job)?;
    }
    while let Some(job) = spool.running()?.first() {
        if Instant::now() > deadline {
            bail!("job {job} has not stopped, so no data was deleted; try again when it has");
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
