//! `wakeline demo`: the whole story in a scratch home.

use std::{ffi::OsString, pin::pin, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use console::style;
use futures::StreamExt;
use serde_json::json;
use tokio::sync::mpsc;
use wakeline_client::{
    Answer, Client, Continuation, ContinuationState, Conversation, CreatedJob, Host, HostOptions,
    Job, JobState, Ledger, Wake,
};
use wakeline_local::{Home, StackSettings, postgres::Search};
use wakeline_runner::{Launch, Spool, launch};

use crate::{
    Exit, Globals,
    connect::leave_sandbox,
    output::{line, print, short},
    run::in_this_shell,
};

const TEST_PATIENCE: Duration = Duration::from_secs(60);
const FAILING_TESTS: &str = "echo 'running 3 tests'; sleep 1; \
    printf 'test %s ... ok\\n' parse render; sleep 1; echo 'test totals ... FAILED'; \
    echo 'totals: expected 42, got 41' >&2; exit 1";

#[derive(clap::Args)]
pub struct DemoArgs {
    /// The job to run [default: three pretend tests, of which one fails]
    #[arg(trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

/// Stands in for an agent: its turn is to hand over the wake's text.
struct Listener(mpsc::Sender<String>);

impl Host for Listener {
    async fn start(&self, wake: &Wake) -> Answer {
        match self.0.send(wake.text.clone()).await {
            Ok(()) => Answer::Accepted,
            Err(_) => Answer::refused("the demo is over"),
        }
    }
}

pub async fn demo(args: DemoArgs, globals: &Globals, interrupt: impl Future<Output = ()>) -> Exit {
    leave_sandbox()?;
    let job = match args.command.is_empty() {
        true => Launch {
            label: "unit tests".into(),
            ..in_this_shell(["sh", "-c", FAILING_TESTS].map(Into::into).into())?
        },
        false => in_this_shell(args.command)?,
    };
    let job = Launch { on_end: None, ..job };
    job.validate()?;
    let scratch = tempfile::Builder::new().prefix("wakeline-demo-").tempdir()?;
    let home = Home::locate(Some(scratch.path().join("home")))?;
    let told = tell(job, &home, globals, interrupt).await;
    wakeline_local::down(&home).await?;
    scratch.close().context("cannot remove the scratch home")?;
    told
}

async fn tell(
    mut job: Launch,
    home: &Home,
    globals: &Globals,
    interrupt: impl Future<Output = ()>,
) -> Exit {
    let say = |words: &str| if globals.json { Ok(()) } else { line(style(words).bold()) };
    let mut interrupt = pin!(interrupt);

    say("1. Starting a private Postgres and the services, in a scratch home.")?;
    let settings = StackSettings { postgres_bin: Search::from_env().only, ..Default::default() };
    let client = wakeline_local::up(home, &settings).await?.client()?;

    let conversation: Conversation = "demo:chat".parse()?;
    job.continuations.push(conversation.clone().into());
    let started = launch(&Spool::open(&home.jobs_dir())?, &client, job).await?;
    let id = started.job.id;
    say(&format!("2. The agent starts job {} and ends its turn. Nothing polls.", short(id)))?;

    let (wakes, mut woken) = mpsc::channel(1);
    let ledger = Ledger::open(home.path().join("demo.ledger"))?;
    let options = HostOptions::new(conversation.host).adapter("demo", 1);
    let record = tokio::select! {
        record = delivered(&client, &started) => record?,
        ended = client.attach(options, ledger, Listener(wakes), std::future::pending()) => {
            ended?;
            bail!("the demo's host stopped");
        }
        () = &mut interrupt => {
            client.stop_job(id).await?;
            _ = tokio::time::timeout(Duration::from_secs(15), client.wait_job(id)).await;
            bail!("interrupted; the job was stopped");
        }
    };
    let message = woken.try_recv().context("the wake was delivered to nobody")?;
    say("3. The job ends, and the conversation gets one new turn:")?;
    let value = json!({
        "job_id": id, "continuation_id": record.id, "state": record.state, "message": message,
    });
    let printed = print(globals, value, format!("\n{}\n", message.trim_end()))?;
    say(&format!("4. Wake {} is {}. Cleaning up.", short(record.id), record.state))?;
    Ok(printed)
}

async fn delivered(client: &Client, started: &CreatedJob) -> Result<Continuation> {
    let wake = started.registrations.first().context("no wake was registered")?;
    let mut records = pin!(client.watch_continuation(wake.id).await?);
    while let Some(record) = records.next().await.transpose()? {
        if record.state == ContinuationState::Delivered {
            return Ok(record);
        }
    }
    bail!("the dispatcher went away")
}

/// Runs a job in the user's own home, and returns it once it has succeeded.
pub async fn test_job(globals: &Globals) -> Result<Job> {
    let client = globals.stack().await?.client()?;
    let command = ["sh", "-c", "echo 'Wakeline works.'"].map(Into::into).into();
    let job = Launch { label: "test job".into(), ..in_this_shell(command)? };
    let started = launch(&Spool::open(&globals.home()?.jobs_dir())?, &client, job).await?;
    let ended = tokio::time::timeout(TEST_PATIENCE, client.wait_job(started.job.id)).await;
    let job = ended.context("it did not end in time; `wakeline doctor` looks for the cause")??;
    ensure!(job.state == JobState::Succeeded, "{}", job.message.unwrap_or_default());
    Ok(job)
}
