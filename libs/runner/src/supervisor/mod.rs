//! The process that owns one job. It is one thread around `poll`, and uses no network.

mod capture;
pub mod ending;
pub mod instructions;
mod progress;
mod waiter;
mod watch;

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, BufReader, ErrorKind, Write},
    os::unix::process::CommandExt,
    process::{Child, ExitCode, Stdio},
    thread,
    time::Duration,
};

use capture::Capture;
pub(crate) use instructions::{HOME_VARIABLE, Instructions, secrets};
use rustix::process::Pid;
use waiter::Waiter;
use wakeline_domain::{Evidence, JobState, Outcome};
use wakeline_evidence::Secrets;
pub(crate) use watch::{GRACE, LINGER, LONGEST_STOP};
use watch::{Processes, Watch};

use crate::{
    Frame, Stream,
    findings::Findings,
    parent::{self, command},
    processes, reason,
    shim::{self, protocol::Exit},
    spool::{
        self, JobDir, append_private, fifo,
        stored::{Ended, Starting},
    },
};

/// Set for the second of the two processes that run [`supervise`], to the session that the first made.
const DETACHED: &str = "WAKELINE_SUPERVISOR_DETACHED";

/// Disk space that is set aside at the start, so that a job that fills the disk still has a result.
const RESERVE: (&str, usize) = ("reserve", 64 * 1024);

const RESTARTED: &str =
    "\n[wakeline: the job was started again, after its supervisor or its machine had stopped]\n";

const NO_EXIT_CODE: i32 = 125;

/// The whole of a supervisor's `main`. Its stdin carries its instructions from [`launch`](crate::launch),
/// and its stderr is the job's lock. `own` is the program and the arguments that led here. `more` is
/// the arguments after them, which a supervisor adds to run its helpers.
pub fn supervise(own: &[OsString], more: &[OsString]) -> ExitCode {
    let done = match more.split_first() {
        Some((role, _)) if role == shim::HOLD => return shim::hold(),
        Some((role, plan)) if role == shim::SHIM => shim::run(own, plan),
        Some(_) => Err(ErrorKind::InvalidInput.into()),
        None if is_detached() => carry_out_orders(),
        None => detach(own),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(format_args!("cannot supervise a job: {error}"));
            ExitCode::FAILURE
        }
    }
}

/// A job's processes are found by the supervisor's session, so that must be one that was made for it.
fn is_detached() -> bool {
    let made = env::var(DETACHED).ok().and_then(|session| session.parse().ok());
    made.is_some() && made == processes::own_session()
}

/// Runs this program again, in a new session and as nobody's child, so that neither a signal to the
/// caller's group or terminal nor a walk of its descendants finds it.
fn detach(own: &[OsString]) -> io::Result<()> {
    let session = rustix::process::setsid()?.as_raw_pid().to_string();
    close_fds::set_fds_cloexec(3, &[]);
    parent::reset_signals()?;
    command(own)?.env(DETACHED, session).spawn().map(drop)
}

fn carry_out_orders() -> io::Result<()> {
    let instructions: Instructions = serde_json::from_reader(BufReader::new(io::stdin()))?;
    let dir = JobDir::new(instructions.job_dir.clone().into());
    let secrets =
        secrets(&[&instructions.env[..], &instructions.masked].concat(), &instructions.plan.argv);
    // Kept to the end: without its handlers, a signal could come between the job and its result.
    let mut watch = Watch::new(&dir)?;
    let mut waiter = instructions.is_in_foreground.then(Waiter::on_stdout).transpose()?;

    let reserve = dir.path().join(RESERVE.0);
    let _ = append_private(&reserve).and_then(|mut file| file.write_all(&vec![0; RESERVE.1]));
    let findings = Findings::before_start(instructions.sought());
    let mut child = match start(&instructions, &dir) {
        Ok(child) => child,
        Err(cause) => {
            let outcome = Outcome::new(JobState::Failed).because(reason::START_FAILED, cause);
            if !is_a_job(waiter.take(), None, &outcome.detail, &instructions) {
                return Ok(());
            }
            return publish(outcome, Evidence::default(), &instructions, &secrets);
        }
    };
    let mut captures = [
        Capture::new(child.stdout.take().map(Into::into), Stream::Stdout, &instructions, &secrets),
        Capture::new(child.stderr.take().map(Into::into), Stream::Stderr, &instructions, &secrets),
    ];
    if instructions.is_restarted {
        captures[1].remark(RESTARTED);
    }
    let child = Pid::from_child(&child);
    let mut job = Processes::new(&mut watch, &instructions, child, captures, waiter, &secrets);
    let ending = job.until_result()?;

    let mut outcome = ending.outcome(instructions.job_id, &instructions.plan.argv, &secrets);
    if instructions.is_restartable && job.is_shutting_down(&ending, &outcome)? {
        // With no result, the runner starts it again.
        drop(job.captures.map(Capture::finish));
        return Ok(());
    }
    if outcome.state == JobState::Failed && matches!(fs::exists(&instructions.plan.cwd), Ok(false))
    {
        let joint = if outcome.detail.is_empty() { "" } else { "; " };
        outcome.detail = format!("its folder no longer exists{joint}{}", outcome.detail);
    }
    if !is_a_job(job.onlookers.waiter.take(), ending.exit, &outcome.detail, &instructions) {
        return job.until_gone();
    }
    let publish = |streams| {
        let output = crate::log::evidence(streams, outcome.state, instructions.no_tail);
        let (validations, artifacts) = (findings.validations(), findings.artifacts(&secrets));
        publish(outcome, Evidence { validations, artifacts, ..output }, &instructions, &secrets)
    };
    if ending.is_whole {
        return publish(job.captures.map(Capture::finish));
    }
    let published = publish(job.captures.each_mut().map(Capture::take_output));
    job.until_gone()?;
    drop(job.captures.map(Capture::finish));
    published
}

/// Tells a waiter how the command ended. Unless that makes it a job even now, it leaves no record.
fn is_a_job(
    waiter: Option<Waiter>,
    exit: Option<Exit>,
    cause: &str,
    instructions: &Instructions,
) -> bool {
    let Some(mut waiter) = waiter else { return true };
    // The shell's own code, whatever the outcome makes of its pipelines.
    let code = exit.and_then(|exit| exit.signal.map(|signal| 128 + signal).or(exit.code));
    if code.is_none() {
        waiter.pass(Stream::Stderr, format!("wakeline: {cause}\n").as_bytes());
    }
    waiter.send(&Frame::Exit(code.unwrap_or(NO_EXIT_CODE) as u8));
    // A waiter that died while it made the job may have made it, and then only the runner can end it.
    let dir = JobDir::new(instructions.job_dir.clone().into());
    if waiter.adopts() || dir.has::<Starting>().unwrap_or(true) {
        return true;
    }
    let _ = spool::discard(instructions.job_dir.as_ref());
    fifo::nudge(instructions.nudges.as_ref(), instructions.job_id);
    false
}

/// The error is the cause, in words.
fn start(instructions: &Instructions, dir: &JobDir) -> Result<Child, String> {
    // A waiter does this when it makes the command a job, so a quick one waits for no disk.
    if !instructions.is_in_foreground {
        dir.commit_start()
            .map_err(|error| format!("cannot write to {}: {error}", dir.path().display()))?;
    }
    let what = if instructions.sandbox.is_some() { "the sandbox" } else { "the job's shim" };
    shim::spawn(
        &instructions.supervisor,
        &instructions.plan,
        instructions.sandbox.as_ref(),
        &instructions.env,
    )
    .map_err(|error| format!("cannot start {what}: {error}"))
}

/// Puts the result on disk, and sees that a runner hears of it.
fn publish(
    outcome: Outcome,
    evidence: Evidence,
    instructions: &Instructions,
    secrets: &Secrets,
) -> io::Result<()> {
    let dir = JobDir::new(instructions.job_dir.clone().into());
    let (outcome, evidence) = wakeline_evidence::sanitize(outcome, evidence, secrets);
    let _ = fs::remove_file(dir.path().join(RESERVE.0));
    commit_patiently(&dir, &Ended { outcome, evidence })?;
    fifo::nudge(instructions.nudges.as_ref(), instructions.job_id);
    instructions.on_end.as_deref().map_or(Ok(()), |argv| run_on_end(argv, instructions))
}

/// The result exists nowhere else, so a disk that refuses it is asked again for as long as it takes.
fn commit_patiently(dir: &JobDir, ended: &Ended) -> io::Result<()> {
    loop {
        match dir.commit(ended) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                thread::sleep(Duration::from_secs(1));
            }
            done => return done,
        }
    }
}

fn run_on_end(argv: &[OsString], instructions: &Instructions) -> io::Result<()> {
    let mut hook = command(argv)?;
    hook.env_clear().envs(instructions.env.iter().cloned()).env(HOME_VARIABLE, &instructions.home);
    hook.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    hook.process_group(0).spawn().map(drop)
}

/// Unlike `eprintln!`, does not panic when the disk is full.
fn note(message: std::fmt::Arguments) {
    let _ = writeln!(io::stderr(), "{message}");
}
