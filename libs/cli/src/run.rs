//! `wakeline run`.

use std::{
    env,
    ffi::OsString,
    io::{IsTerminal, stderr, stdout},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result};
use serde_json::json;
use wakeline_client::{Client, CreatedJob, Job, limits};
use wakeline_evidence::{Secrets, line, quote};
use wakeline_mcp::{Outlook, note_of_a_twin};
use wakeline_runner::{CheckIns, DEFAULT_LOG_CAP, Launch, Spool, launch};

use crate::{
    Exit, Globals, Usage, job, log_reader,
    output::{note, print, short},
    rules, wait,
    wake::{WakeArgs, Wish, own_conversation, result_was_read},
};

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    wake: WakeArgs,

    /// Wake nobody
    #[arg(long, conflicts_with_all = ["wake", "only_on_failure", "record_only", "group"])]
    no_wake: bool,

    /// A name for this start. Repeated in the same conversation and directory, it finds the first job
    #[arg(long)]
    key: Option<String>,

    /// A name for people
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,

    /// Stop the job after this long, such as 90s or 15m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,

    /// Also wake once when a line of output first matches, as for a server
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    ready: Option<String>,

    /// Also wake once if the job prints nothing and uses no processor for this long, or `never`
    /// [default: 10m if an agent starts it, and otherwise never]
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| CheckIns::parse_quiet_after(text).map(QuietAfter))]
    quiet_after: Option<QuietAfter>,

    /// A file to link to in the result. May be repeated
    #[arg(long, value_name = "PATH")]
    artifact: Vec<PathBuf>,

    /// A JUnit report, or a folder of them, to read when the job ends. May be repeated
    #[arg(long, value_name = "PATH")]
    junit: Vec<PathBuf>,

    /// Leave the job's output out of the result
    #[arg(long)]
    no_tail: bool,

    /// Give the job a terminal, for a program that needs one or that buffers its output without one
    #[arg(long)]
    tty: bool,

    /// The command only watches something else, so start it again after a reboot. It is kept on disk,
    /// and then gets a login shell's environment
    #[arg(long)]
    restartable: bool,

    /// The most disk that the job's logs may take
    #[arg(long, value_name = "BYTES", env = "WAKELINE_LOG_CAP", default_value_t = DEFAULT_LOG_CAP)]
    #[arg(hide_short_help = true)]
    log_cap: u64,

    /// Then show its output as it comes, and end as `wakeline wait` does. The wake still comes
    #[arg(long)]
    wait: bool,

    /// The program and its arguments. No shell is involved, and every later option is the program's
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    command: Vec<OsString>,
}

#[derive(Clone)]
struct QuietAfter(Option<Duration>);

/// A job that runs in the caller's directory and environment.
pub fn in_this_shell(command: Vec<OsString>) -> Result<Launch> {
    let binary = wakeline_runner::this_program().context("cannot find this binary")?;
    let internal = |name: &str| vec![binary.clone().into(), "internal".into(), name.into()];
    let cwd = env::current_dir().context("cannot use the current directory")?;
    Ok(Launch {
        env: env::vars_os().collect(),
        withheld: wakeline_adapters::private_variables().map(Into::into).collect(),
        on_end: Some(internal("revive")),
        ..Launch::new(command, cwd, internal("supervise"))
    })
}

pub async fn run(args: RunArgs, globals: &Globals) -> Exit {
    refuse_a_stray_word(&args.command)?;
    let mut job = Launch {
        key: args.key,
        label: args.label.unwrap_or_default(),
        timeout: args.timeout,
        check_ins: CheckIns { ready: args.ready, quiet_after: None },
        artifacts: args.artifact,
        junit: args.junit,
        no_tail: args.no_tail,
        tty: args.tty,
        log_cap: args.log_cap,
        is_restartable: args.restartable,
        ..in_this_shell(args.command)?
    };
    job.validate()?;
    rules::obey(&job.argv).await?;
    job.check_program().await?;
    let folder = line(&job.cwd.to_string_lossy(), limits::LINE_BYTES, &Secrets::default());
    let client = globals.stack().await?.client()?;
    let wake = if args.no_wake { None } else { args.wake.enlist(globals).await? };
    job.continuations.extend(wake.iter().map(|wake| wake.spec.clone()));
    let for_an_agent = wake.as_ref().filter(|it| it.is_own).map(|_| CheckIns::FOR_AGENTS);
    job.check_ins.quiet_after = args.quiet_after.map_or(for_an_agent, |given| given.0);
    let has_a_pattern = job.check_ins.ready.is_some();
    // A host on another machine could run no path of this one, so it is left to the service's copy.
    if client.is_local() || wake.as_ref().is_none_or(|it| it.is_here) {
        job.log_reader = log_reader::for_shell(wake.as_ref().is_none_or(|it| it.is_own), globals)?;
    }
    // An agent gets the result, which is bounded, and never the whole output.
    let is_watched =
        args.wait && !globals.json && !job.no_tail && matches!(own_conversation(globals), Ok(None));
    let home = globals.home()?;
    job.masked.extend(home.secrets());
    let spool = Spool::open(&home.jobs_dir())?;
    let started = launch(&spool, &client, job).await?;

    let words = describe(&started, &folder, wake.as_ref(), has_a_pattern, &client).await;
    let is_read = shows_result(&started) && !args.wait;
    let (job, words) = match args.wait {
        true => {
            note(words.lines().next().unwrap_or_default());
            if is_watched && stderr().is_terminal() {
                note(format!(
                    "Ctrl-C leaves it running. `wakeline stop {}` stops it.",
                    short(started.job.id)
                ));
            }
            let was_shown = is_watched
                && !shows_result(&started)
                && job::show_as_it_comes(started.job.id, &spool).await;
            let job = wait::until_it_ends(globals, client.clone(), started.job.id).await?;
            let is_on_screen = was_shown && stdout().is_terminal() && stderr().is_terminal();
            let words =
                if is_on_screen { summary(&job) } else { job.message.clone().unwrap_or_default() };
            (job, words)
        }
        false => (started.job, words),
    };
    let mut value = job::json(&job);
    value["continuation_id"] = json!(started.registrations.first().map(|wake| wake.id));
    value["created"] = json!(started.created);
    let printed = print(globals, value, words.trim_end())?;
    if is_read {
        result_was_read(&job, &client, globals).await;
    }
    Ok(if args.wait { wait::exit_code(&job) } else { printed })
}

/// In `--label unit test -- make`, `test` would be taken for the program.
fn refuse_a_stray_word(command: &[OsString]) -> Result<(), Usage> {
    let before = env::args_os().rev().nth(command.len()).unwrap_or_default();
    let before = before.to_string_lossy();
    let follows_a_value = before != "run" && (!before.starts_with('-') || before.contains('='));
    if !follows_a_value || !command.iter().any(|word| word == "--") {
        return Ok(());
    }
    Err(Usage(format!(
        "unexpected argument '{}' between an option and --. Quote a value of several words, or \
         put -- before the program too",
        command[0].to_string_lossy()
    )))
}

/// A model reads this, and decides from it whether to end its turn.
async fn describe(
    started: &CreatedJob,
    folder: &str,
    wake: Option<&Wish>,
    has_a_pattern: bool,
    client: &Client,
) -> String {
    let CreatedJob { job, created, registrations } = started;
    let (id, typed) = (job.id, short(job.id));
    let heading = match (created, &job.message) {
        (true, _) => format!("Started job {id} in {}.", quote::inline(folder)),
        (false, None) => {
            format!("This key found job {id}, still {}. Nothing new was started.", job.state)
        }
        (false, Some(result)) => format!(
            "This key found job {id}, which has ended. Nothing new was started.\n\n{}\n",
            result.trim_end()
        ),
    };
    let observe = format!("`wakeline wait {typed}` or `wakeline job show {typed}`");
    let check = (!job.state.is_final()).then_some(observe.as_str());
    let Some((Wish { is_own, prospect, .. }, registered)) = wake.zip(registrations.first()) else {
        let nobody = Outlook::Never("there is no conversation to wake".into());
        return format!("{heading}\n{}", nobody.words(None, check));
    };
    let spec = &registered.spec;
    let mut outlook = Outlook::of(spec, registered.state, prospect.clone(), client).await;
    if *is_own && shows_result(started) {
        outlook = outlook.once_read();
    } else if has_a_pattern && *created {
        outlook = outlook.once_ready_too();
    }
    let twin = if *created { note_of_a_twin(job, &spec.conversation, client).await } else { None };
    let next = outlook.words((!is_own).then_some(&spec.conversation), check);
    format!("{heading}{}\n{next}\nWake: {}", twin.unwrap_or_default(), registered.id)
}

/// For a person who has watched the output go by.
fn summary(job: &Job) -> String {
    let (id, result) = (short(job.id), job.result());
    let detail = result.outcome.as_ref().map_or("", |outcome| &outcome.detail);
    let took = Some(job::took(result)).filter(|it| !it.is_empty()).map(|it| format!(" after {it}"));
    format!("Job {id}: {}{}. {detail}", job::status(result), took.unwrap_or_default())
}

/// Whether the key found a job that had ended.
fn shows_result(started: &CreatedJob) -> bool {
    !started.created && started.job.message.is_some()
}
