//! `wakeline setup`.

mod asking;
mod profiles;
mod uninstall;

use std::{collections::BTreeSet, env, process::ExitCode};

use anyhow::{Context, Result, bail};
use clap::builder::PossibleValuesParser;
use console::style;
use serde_json::{Value, json};
pub use uninstall::{UninstallArgs, uninstall};
use wakeline_adapters::{
    plan,
    setup::{Plan, Wanted, caution_about, is_in_a_cache, lasting_path},
};
use wakeline_local::postgres::{Cluster, Search};

pub(crate) use self::profiles::Profile;
use crate::{
    Exit, Globals, Usage,
    connect::caller_env,
    demo,
    output::{line, note, print},
};

#[derive(clap::Args, Default)]
pub struct SetupArgs {
    /// The agent to connect [default: offer each that is installed, and then run a test job]
    #[arg(value_parser = PossibleValuesParser::new(wakeline_adapters::agents()))]
    agent: Option<String>,

    /// Apply the change without asking
    #[arg(long, short)]
    yes: bool,

    /// Take Wakeline out of the agent's configuration again
    #[arg(long, requires = "agent", conflicts_with_all = ["approve", "unconfined"])]
    undo: bool,

    /// Let the agent start jobs without asking you each time
    #[arg(long)]
    approve: bool,

    /// Run jobs outside the agent's sandbox, even where it could confine them
    #[arg(long)]
    unconfined: bool,
}

pub async fn setup(args: SetupArgs, globals: &Globals) -> Exit {
    let Some(agent) = &args.agent else { return every_agent(&args, globals).await };
    let Some(plan) = offer(&Profile::of_this_shell(agent)?, &args, "Apply this?", globals)? else {
        note("Nothing was changed.");
        return Ok(ExitCode::FAILURE);
    };
    if !args.undo {
        must_have_a_database(globals)
            .with_context(|| format!("{agent} is set up, but no job can run yet"))?;
    }
    print(globals, as_json(agent, &plan), outcome(agent, &plan, args.undo))
}

async fn every_agent(args: &SetupArgs, globals: &Globals) -> Exit {
    let installed = BTreeSet::from_iter(wakeline_adapters::installed(&caller_env()));
    if installed.is_empty() {
        let all = Vec::from_iter(wakeline_adapters::agents()).join(", ");
        bail!(
            "no agent was found on PATH; install one of {all}, or name it, as in `wakeline setup codex`"
        );
    }
    must_have_a_database(globals)?;
    let (mut done, mut next, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for agent in installed {
        note(style(format!("Found {agent}.\n")).for_stderr().bold());
        match offer(&Profile::of_this_shell(agent)?, args, &format!("Set up {agent}?"), globals) {
            Ok(Some(plan)) => {
                done.push(as_json(agent, &plan));
                next.push(format!("{agent}: {}", outcome(agent, &plan, false)));
            }
            Ok(None) => next.push(format!("{agent}: Left as it was.")),
            Err(error) if error.is::<Usage>() => return Err(error),
            Err(error) => failed.push(format!("{agent} could not be set up: {error:#}")),
        }
    }
    let job = demo::test_job(globals).await.context("the test job did not go through");
    let job = job.inspect_err(|_| next.iter().chain(&failed).for_each(note))?;
    if !globals.json {
        line(format_args!(
            "A test job went through:\n\n{}\n",
            job.message.as_deref().unwrap_or_default().trim_end()
        ))?;
    }
    let printed = print(globals, json!({ "agents": done, "job_id": job.id }), next.join("\n"));
    if failed.is_empty() { printed } else { bail!(failed.join("\n")) }
}

/// Shows the change, and makes it if the person agrees.
fn offer(
    profile: &Profile,
    args: &SetupArgs,
    question: &str,
    globals: &Globals,
) -> Result<Option<Plan>> {
    let (variables, cwd) = (profile.variables()?, env::current_dir()?);
    let running = env::current_exe().context("cannot find this binary")?;
    let wanted = Wanted {
        binary: lasting_path(&running, &variables, &cwd)?,
        home: globals.chosen_home()?,
        approve: args.approve,
        unconfined: args.unconfined,
        undo: args.undo,
    };
    if !args.undo && is_in_a_cache(&wanted.binary) {
        bail!(
            "{} is in a cache, where an agent could not rely on it; install it with `uv tool install` \
             or `npm install --global`, and run setup from there",
            wanted.binary.display()
        );
    }
    let mut plan = plan(&profile.agent, &wanted, &variables)?;
    plan.cautions.extend(caution_about(&wanted.binary, &variables, &cwd).filter(|_| !args.undo));

    plan.changes.iter().for_each(asking::show);
    plan.cautions.iter().for_each(|caution| note(format!("{caution}\n")));
    if !plan.changes.is_empty() && !args.yes && !asking::agrees(question)? {
        return Ok(None);
    }
    let home = globals.home()?;
    if args.undo {
        plan.apply()?;
        profile.forget(&home)?;
    } else {
        profile.remember(&home)?;
        plan.apply()?;
    }
    Ok(Some(plan))
}

fn must_have_a_database(globals: &Globals) -> Result<()> {
    let home = globals.home()?;
    if globals.stack_settings().has_private_postgres() && wakeline_local::status(&home).is_none() {
        Cluster::binaries_for(&home.postgres_dir(), &Search::from_env())?;
    }
    Ok(())
}

fn outcome(agent: &str, plan: &Plan, is_undone: bool) -> String {
    match (plan.changes.is_empty(), is_undone) {
        (true, true) => format!("{agent} was not set up. Nothing was changed."),
        (true, false) => format!("{agent} is already set up. Nothing was changed."),
        (false, _) => format!("Done. {}", plan.next.join(" ")).trim_end().into(),
    }
}

fn as_json(agent: &str, plan: &Plan) -> Value {
    let changed = Vec::from_iter(plan.changes.iter().map(|change| &change.path));
    json!({ "agent": agent, "changed": changed, "cautions": plan.cautions })
}
