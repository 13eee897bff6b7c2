//! `wakeline job`.

mod elsewhere;
mod logs;
mod naming;
mod view;

use std::time::Duration;

pub use elsewhere::{check_counts, secrets};
pub use logs::{LogsArgs, logs, show_as_it_comes};
pub use naming::Finder;
pub use view::{ending, json, status, took};
use wakeline_client::{IdPrefix, JobFilter, JobState, SearchText};
use wakeline_runner::{reading::Recent, stop_leftovers};

use crate::{
    Exit, Globals, ids,
    lists::Limit,
    output::{print, short},
    wake,
};

/// Long enough for a job that obeys its stop, so that the answer can say that it has.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

/// People give `stop` words, and one such as `db` or `e2e` starts some id by chance.
pub const SHORTEST_ID_TO_STOP: usize = 4;

#[derive(clap::Subcommand)]
pub enum JobCommand {
    /// List jobs
    List {
        /// Only jobs in these states
        #[arg(long, value_delimiter = ',')]
        state: Vec<JobState>,
        #[command(flatten)]
        limit: Limit,
    },
    /// Show a job, its wakes and its result
    Show(Named),
    /// Print or search a job's output
    Logs(logs::LogsArgs),
    /// Stop a job and all its processes
    Stop(Named),
    /// Delete a job's output for good, as after a leak. Its outcome stays. It needs the admin scope
    Purge {
        /// The job's id, or the start of it
        job: IdPrefix,
    },
    /// Announce a job that runs elsewhere
    Create(elsewhere::CreateArgs),
    /// Report on a job that runs elsewhere
    Report(elsewhere::ReportArgs),
}

#[derive(clap::Args)]
pub struct Named {
    /// The job's label, its id, or the start of its id
    pub job: SearchText,
}

impl JobCommand {
    pub async fn run(self, globals: &Globals) -> Exit {
        match self {
            Self::List { state, limit } => list(state, limit, globals).await,
            Self::Show(named) => show(named, globals).await,
            Self::Logs(args) => logs::logs(args, globals).await,
            Self::Stop(named) => stop(named, 1, globals).await,
            Self::Purge { job } => purge(&job, globals).await,
            Self::Create(args) => elsewhere::create(args, globals).await,
            Self::Report(args) => elsewhere::report(args, globals).await,
        }
    }
}

async fn list(states: Vec<JobState>, limit: Limit, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    let filter = JobFilter { states, ..JobFilter::default() };
    let jobs = limit.fetch(async |page| client.jobs(filter.clone(), page).await).await?;
    print(globals, jobs.iter().map(json).collect(), view::list(&jobs))
}

async fn show(Named { job }: Named, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    let job = client.job(Finder::new(&client, globals)?.named(&job).await?).await?;
    // A job can be seen while the dispatcher is down.
    let brief = client.clone().with_timeout(Duration::from_secs(2));
    let wakes = crate::continuation::of_job(&brief, &job).await.ok();
    let recent = globals.spool_of(&job)?.map_or(Ok(None), |spool| Recent::of(&job, &spool))?;
    let mut value = json(&job);
    value["recent_output"] = recent.as_ref().map(view::recent_json).into();
    value["continuations"] = match &wakes {
        Some(wakes) => wakes.iter().map(crate::continuation::json).collect(),
        None => serde_json::Value::Null,
    };
    let printed = print(globals, value, view::show(&job, wakes.as_deref(), recent.as_ref()))?;
    wake::result_was_read(&job, &client, globals).await;
    Ok(printed)
}

pub async fn stop(Named { job }: Named, shortest_id: usize, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    let id = Finder::new(&client, globals)?.to_stop(&job, shortest_id).await?;
    let asked = match wake::own_conversation(globals)? {
        Some(own) => client.stop_job_from(id, &own).await?,
        None => client.stop_job(id).await?,
    };
    let had_ended = asked.stop_requested_at.is_none();
    let ended = tokio::time::timeout(STOP_PATIENCE, client.wait_job(id)).await;
    let job = ended.ok().and_then(Result::ok).unwrap_or(asked);
    let typed = short(id);
    let mut words = match job.state {
        state if had_ended => format!("Job {typed} had already ended: {state}."),
        state if state.is_final() => format!("Job {typed} has ended: {state}."),
        _ => format!(
            "Asked job {typed} to stop. `{}` returns when it has.",
            globals.hint(&format!("wait {typed}"))
        ),
    };
    // No stop is relayed to a job that has ended or is lost. Its processes may run here all the same.
    if job.state.is_final()
        && let Some(spool) = globals.spool_of(&job)?
    {
        if let Some(fate) = stop_leftovers(&spool, id).await? {
            words = format!("{words} {fate}");
        } else if job.state == JobState::Lost && spool.stop(id)? {
            words =
                format!("Job {typed} is lost, but was still running here. It is being stopped.");
        }
    }
    print(globals, json(&job), words)
}

async fn purge(prefix: &IdPrefix, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    let job = client.job(ids::job(&client, prefix).await?).await?;
    let id = job.work_id();
    client.purge_job_output(None, id).await?;
    let was_here = globals.spool_of(&job)?.map_or(Ok(false), |spool| spool.purge(id))?;
    let (fate, left) = match was_here {
        true => (", and its log on this machine", ""),
        false => ("", "If a runner ran it, that machine still has its log: run this there too. "),
    };
    let words = format!(
        "Deleted the output of job {}{fate}.\n{left}A conversation that was woken has what it was sent, \
         and so do the database's backups.",
        short(id)
    );
    print(globals, serde_json::json!({ "job_id": id, "purged_here": was_here }), words)
}
