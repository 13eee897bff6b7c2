//! The parent of a job's command, inside its sandbox if it has one.
//!
//! A sandbox kills all that is in it when its command exits. So the shim is that command: it adopts
//! the job's orphans, reports how the job's own command ended, and stays until they are all gone.

mod environment;
mod pipelines;
pub mod protocol;
mod script;
mod terminal;

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::process::CommandExt,
    },
    process::{Child, Stdio},
    time::{Duration, Instant},
};

use pipelines::Pipelines;
use protocol::{Exit, Plan, Report};
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
    process::Pid,
};
use signal_hook::consts::SIGCHLD;
use terminal::Terminal;

use crate::{
    Sandbox,
    group::GroupIdentity,
    parent::{self, command},
    shell::ShellCall,
};

/// After the supervisor's own words, each of these makes the program something else.
pub const SHIM: &str = "shim";
pub const HOLD: &str = "hold";

/// How long a read from the job's terminal waits for the end of its input.
const INPUT_PAUSE: Duration = Duration::from_millis(100);

pub use environment::WAKELINES_OWN;
pub use pipelines::hold;

/// Starts a shim. `own` is the program and the arguments that reach [`supervise`](crate::supervise).
pub fn spawn(
    own: &[OsString],
    plan: &Plan,
    sandbox: Option<&Sandbox>,
    env: &[(OsString, OsString)],
) -> io::Result<Child> {
    let own = [own, &[SHIM.into()]].concat();
    let mut shim = match sandbox {
        None => command(&own)?,
        Some(sandbox) => command(&[&sandbox.words[..], &own, &plan.to_arguments()?].concat())?,
    };
    match sandbox {
        None => shim.current_dir("/").stdin(Stdio::piped()),
        Some(sandbox) => shim.current_dir(&sandbox.workspace).stdin(Stdio::null()).process_group(0),
    };
    shim.env_clear().envs(env.iter().cloned()).stdout(Stdio::piped()).stderr(Stdio::piped());
    environment::removed(plan).for_each(|name| _ = shim.env_remove(name));
    let mut shim = shim.spawn()?;
    if let Some(mut stdin) = shim.stdin.take() {
        // If it has died, it never reports a start.
        let _ = stdin.write_all(&serde_json::to_vec(plan)?);
    }
    Ok(shim)
}

/// The whole of a shim's `main`.
pub fn run(own: &[OsString], arguments: &[OsString]) -> io::Result<()> {
    let plan = Plan::receive(arguments)?;
    let report = |report: Report| {
        report.encode(&plan.nonce).map(|bytes| write_whole(io::stderr().as_fd(), &bytes))
    };
    parent::adopt_orphans();
    parent::reset_signals()?;
    let mut child_exits = parent::signal_pipe(&[SIGCHLD])?;
    let Job { leader, mut pipelines, terminal } = match start(&plan, own) {
        Ok(job) => job,
        Err(cause) => return report(Report::NotStarted(cause)),
    };
    report(Report::Started(GroupIdentity::of(leader)))?;

    let mut input_ended = Instant::now();
    loop {
        let mut status = None;
        let has_children = parent::reap(Some(leader), |ended| status = Some(ended));
        pipelines.iter_mut().for_each(Pipelines::listen);
        if let Some(terminal) = &terminal {
            terminal.relay();
            if input_ended.elapsed() >= INPUT_PAUSE {
                input_ended = Instant::now();
                terminal.end_input();
            }
        }
        if let Some(status) = status {
            report(Report::Ended(Exit {
                code: status.exit_status(),
                signal: status.terminating_signal(),
                stages: pipelines.as_ref().map(|it| it.verdict).unwrap_or_default(),
                left_children: has_children,
            }))?;
        }
        if !has_children {
            return Ok(());
        }
        let sources = [
            Some(child_exits.as_fd()),
            pipelines.as_ref().map(Pipelines::pipe),
            terminal.as_ref().map(Terminal::output),
        ];
        parent::readable(sources, terminal.as_ref().map(|_| INPUT_PAUSE))?;
        parent::drain(&mut child_exits);
    }
}

struct Job {
    leader: Pid,
    pipelines: Option<Pipelines>,
    terminal: Option<Terminal>,
}

/// The error is the cause, in words.
fn start(plan: &Plan, own: &[OsString]) -> Result<Job, String> {
    let cannot = |what| move |error: io::Error| format!("cannot {what}: {error}");
    env::set_current_dir(&plan.cwd).map_err(cannot("enter the job's folder"))?;
    let mut argv = plan.argv.clone();
    // Someone who waits for `| head` must not wait for a hold. Its writer's failure is then in doubt.
    let hold = if plan.is_verbatim { vec!["true".into()] } else { [own, &[HOLD.into()]].concat() };
    let pipelines = Pipelines::watch(&mut argv, &hold);
    let with_prelude = ShellCall::of(&argv).filter(|_| !plan.prelude.is_empty());
    if let Some(call) = with_prelude {
        argv[call.line] = script::after_prelude(&argv[call.line], call.dialect, plan);
    }

    let mut job = command(&argv).map_err(cannot("start the program"))?;
    environment::removed(plan).for_each(|name| _ = job.env_remove(name));
    job.envs(environment::set().filter(|_| !plan.is_verbatim))
        .stdin(Stdio::null())
        .process_group(0);
    job.envs(with_prelude.map(|_| (script::PRELUDE_VARIABLE, &plan.prelude)));
    if plan.has_one_stream {
        job.stderr(io::stdout());
    }
    let terminal = plan.tty.then(|| Terminal::open_for(&mut job));
    let terminal = terminal.transpose().map_err(cannot("open a terminal"))?;
    let leader = Pid::from_child(&job.spawn().map_err(cannot("start the program"))?);
    terminal.iter().for_each(|terminal| terminal.put_in_foreground(leader));
    Ok(Job { leader, pipelines, terminal })
}

/// The job shares these pipes, and may have made them non-blocking.
fn write_whole(pipe: BorrowedFd, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match rustix::io::write(pipe, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = poll(&mut [PollFd::new(&pipe, PollFlags::OUT)], None);
            }
            // The supervisor is gone, and the runner will end the job.
            Err(_) => return,
        }
    }
}
