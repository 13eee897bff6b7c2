//! Stands in for an agent's shell, and makes a job of a command that the agent is about to kill.
//!
//! The agent's plugin links this binary as `…/wakeline-shells/bin/bash`, and has the agent run that for
//! `/bin/bash`. The agent has judged the command by then, so its rules hold as they did.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    pin::pin,
    process::{Command, ExitCode},
    time::Duration,
};

use anyhow::Result;
use futures::FutureExt;
use tokio::time::{Instant, sleep_until};
use wakeline_adapters::Speaker;
use wakeline_client::{Client, ContinuationState, LogReader, limits};
use wakeline_mcp::{Outlook, note_of_a_twin};
use wakeline_runner::{CheckIns, Foreground, Frame, Launch, Spool, Stream};

use crate::{
    Exit, Globals,
    connect::caller_env,
    run,
    wake::{WakeArgs, Wish},
};

const LINKS: &str = "wakeline-shells";
/// The options for one call of the shell tool, as a list in JSON. Without it this is only the shell.
const CALL_VARIABLE: &str = "WAKELINE_SHELL_CALL";
/// These carry the model's own words, which among the arguments would match its `pgrep -f`.
const LINE_VARIABLE: &str = "WAKELINE_SHELL_LINE";
const LABEL_VARIABLE: &str = "WAKELINE_SHELL_LABEL";
const OWN_VARIABLES: [&str; 3] = [CALL_VARIABLE, LINE_VARIABLE, LABEL_VARIABLE];
/// The job is made this long before the agent's limit, or half way there. The stack is started as
/// long before that.
const MARGIN: Duration = Duration::from_secs(10);
const REFINING: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct ShellArgs {
    /// The agent whose shell this is
    #[arg(long)]
    agent: String,

    /// What the agent's plugin knows the call by
    #[arg(long)]
    call: String,

    /// When the agent would kill the command
    #[arg(long, value_parser = humantime::parse_duration)]
    limit: Duration,

    /// The real shell and its options
    #[arg(last = true, required = true)]
    shell: Vec<OsString>,
}

impl ShellArgs {
    fn words(&self) -> Vec<OsString> {
        self.shell.iter().cloned().chain(env::var_os(LINE_VARIABLE)).collect()
    }
}

/// If this binary was run as a shell, this process becomes `wakeline shell`, or else the real shell
/// if it is for no tool call. So this returns an error only if it could not.
pub fn leave_if_run_as_a_shell() -> io::Result<()> {
    let mut words = Vec::from_iter(env::args_os());
    let Some(shell) = words.first().and_then(|called| real_shell(called.as_ref())) else {
        return Ok(());
    };
    words[0] = shell.into();
    let call = env::var(CALL_VARIABLE).unwrap_or_default();
    let options = serde_json::from_str::<Vec<String>>(&call);
    let binary = env::current_exe().and_then(fs::canonicalize);
    if let (Ok(options), Ok(binary), [shell @ .., line]) = (options, binary, &words[..]) {
        let mut own = Command::new(binary);
        _ = own.arg("shell").args(options).arg("--").args(shell).env(LINE_VARIABLE, line).exec();
    }
    Err(become_shell(&words))
}

fn real_shell(called: &Path) -> Option<PathBuf> {
    let links = called.ancestors().find(|folder| folder.ends_with(LINKS))?;
    Some(Path::new("/").join(called.strip_prefix(links).ok()?))
}

fn become_shell(words: &[OsString]) -> io::Error {
    let mut shell = Command::new(&words[0]);
    OWN_VARIABLES.iter().fold(shell.args(&words[1..]), |it, name| it.env_remove(name)).exec()
}

pub async fn shell(args: ShellArgs, globals: &Globals) -> Exit {
    let limit = Instant::now() + args.limit;
    // Whatever is wrong with Wakeline, the user's command runs.
    let Ok(mut command) = start(&args, globals).await else {
        return Err(become_shell(&args.words()).into());
    };
    let mut overrun = pin!(until_it_overruns(limit, &args, globals).fuse());
    loop {
        tokio::select! {
            frame = command.next() => match frame? {
                Frame::Output(Stream::Stdout, bytes) => pass_on(io::stdout(), &bytes)?,
                Frame::Output(Stream::Stderr, bytes) => pass_on(io::stderr(), &bytes)?,
                Frame::Exit(code) => return Ok(code.into()),
            },
            Some((client, wish)) = &mut overrun => {
                if let Ok(words) = adopt(&mut command, wish, &client).await {
                    pass_on(io::stdout(), words.as_bytes())?;
                    return Ok(ExitCode::SUCCESS);
                }
            }
        }
    }
}

async fn start(args: &ShellArgs, globals: &Globals) -> Result<Foreground> {
    let home = globals.home()?;
    home.create()?;
    // The agents around this one are out of sight from a job's processes, and would pass for it.
    let others = wakeline_adapters::private_variables_beside(&args.agent);
    let label = env::var(LABEL_VARIABLE).unwrap_or_default();
    let job = Launch {
        shown_as: env::var_os(LINE_VARIABLE).map(|line| line.to_string_lossy().into()),
        label: label[..label.floor_char_boundary(limits::LABEL_BYTES)].into(),
        withheld: others.chain(OWN_VARIABLES).map(Into::into).collect(),
        masked: home.secrets(),
        check_ins: CheckIns { ready: None, quiet_after: Some(CheckIns::FOR_AGENTS) },
        log_reader: Some(LogReader::Tools),
        ..run::in_this_shell(args.words())?
    };
    Ok(Foreground::start(&Spool::open(&home.jobs_dir())?, job).await?)
}

/// Gives nothing if the conversation cannot be woken. The command is then the agent's to kill.
async fn until_it_overruns(
    limit: Instant,
    args: &ShellArgs,
    globals: &Globals,
) -> Option<(Client, Wish)> {
    let margin = MARGIN.min(args.limit / 2);
    sleep_until(limit - 2 * margin).await;
    let wish = WakeArgs::default().enlist(globals).await.ok()??;
    let client = globals.stack().await.ok()?.client().ok()?;
    sleep_until(limit - margin).await;
    let is_awaited = wakeline_adapters::awaits_shell(&args.agent, &args.call, &caller_env()).await;
    (is_awaited && wish.prospect.obstacle.is_none()).then_some((client, wish))
}

/// Returns what the model is to be told.
async fn adopt(command: &mut Foreground, wish: Wish, client: &Client) -> Result<String> {
    let Wish { spec, prospect, .. } = wish;
    let created = command.adopt(client, spec.clone()).await?;
    let state = ContinuationState::Waiting;
    // The agent's limit is near, and these only refine the words.
    let refined = async {
        let outlook = Outlook::of(&spec, state, prospect, client);
        tokio::join!(outlook, note_of_a_twin(&created.job, &spec.conversation, client))
    };
    let refined = tokio::time::timeout(REFINING, refined).await;
    let (outlook, twin) = refined.unwrap_or((Outlook::coming(&spec, Speaker::Main), None));
    Ok(format!(
        "\n[Wakeline] The command is nearing its time limit, so it goes on as job {}. Do not \
         run it again. If it is a server, its end may never come: do not wait for that.{}\n{}\n",
        created.job.id,
        twin.unwrap_or_default(),
        outlook.words(None, Some("get_job"))
    ))
}

fn pass_on(mut to: impl Write, bytes: &[u8]) -> io::Result<()> {
    to.write_all(bytes).and_then(|()| to.flush())
}
