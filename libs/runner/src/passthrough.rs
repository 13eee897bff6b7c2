//! Runs a command as if Wakeline were not there, and records what its job's report needs. It has no
//! spool and no supervisor: the command keeps its caller's input, process group and lifetime.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::{Child, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
    process::{self, Pid, Signal},
    termios::tcgetpgrp,
};
use signal_hook::{
    consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM},
    flag,
    low_level::signal_name,
};
use wakeline_domain::{Evidence, JobState, LogCopy, Outcome};
use wakeline_evidence::{Recording, Secrets, recorded, sanitize};

use crate::{
    findings::{Findings, Sought},
    parent, processes, reason,
    shim::{WAKELINES_OWN, protocol::Exit},
    supervisor::{
        self, GRACE, LINGER, LONGEST_STOP,
        ending::{Interruption, exited, interrupted},
    },
};

const PROBE: Duration = Duration::from_millis(50);
/// As a shell gives them.
const NOT_FOUND: u8 = 127;
const NOT_RUNNABLE: u8 = 126;
const TERMINATED: u8 = 143;
/// The signals that ask a command to end.
pub const INTERRUPTIONS: [i32; 4] = [SIGTERM, SIGINT, SIGHUP, SIGQUIT];

pub struct Passthrough {
    pub argv: Vec<OsString>,
    pub artifacts: Vec<OsString>,
    pub junit: Vec<OsString>,
}

/// How the command ended.
pub struct Passed {
    pub exit_code: u8,
    pub outcome: Outcome,
    pub evidence: Evidence,
    pub log: [LogCopy; 2],
}

/// Steers a command from another thread.
pub struct Control(UnixStream);

impl Control {
    /// With the end that [`Passthrough::run`] listens to.
    pub fn new() -> io::Result<(Self, UnixStream)> {
        UnixStream::pair().map(|(ours, theirs)| (Self(ours), theirs))
    }

    /// Ends the command and all its processes.
    pub fn stop(&self) {
        self.pass_on(0);
    }

    pub fn pass_on(&self, signal: i32) {
        let _ = (&self.0).write_all(&[signal as u8]);
    }
}

/// Whether this process was started with the signal ignored, as by `nohup`. Only Linux tells.
pub fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|it| it >> (signal - 1) & 1 == 1)
}

impl Passthrough {
    /// Blocks until the command has ended and its output has been passed on.
    pub fn run(self, control: UnixStream) -> Passed {
        let secrets = supervisor::secrets(&Vec::from_iter(env::vars_os()), &self.argv);
        let cwd = env::current_dir().unwrap_or_default().into_os_string();
        let Self { artifacts, junit, .. } = &self;
        let findings = Findings::before_start(Sought {
            cwd: &cwd,
            artifacts,
            junit,
            files_within: None,
            no_tail: false,
        });
        let mut streams = [(); 2].map(|()| Recording::new(&secrets));
        let (exit_code, outcome) =
            self.watch(control, &mut streams, &secrets).unwrap_or_else(|error| {
                let cause = format!("cannot run {}: {error}", self.argv[0].display());
                let code =
                    if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_RUNNABLE };
                (code, Outcome::new(JobState::Failed).because(reason::START_FAILED, cause))
            });
        let (output, log) = recorded(streams, outcome.state);
        let (validations, artifacts) = (findings.validations(), findings.artifacts(&secrets));
        let (outcome, evidence) =
            sanitize(outcome, Evidence { validations, artifacts, ..output }, &secrets);
        Passed { exit_code, outcome, evidence, log }
    }

    fn watch(
        &self,
        control: UnixStream,
        streams: &mut [Recording; 2],
        secrets: &Secrets,
    ) -> io::Result<(u8, Outcome)> {
        parent::adopt_orphans();
        let child_exits = parent::signal_pipe(&[SIGCHLD])?;
        // Noted as it arrives: a signal to the whole group may end the command before it is passed on.
        let interruption = Arc::new(AtomicUsize::new(0));
        for signal in INTERRUPTIONS.into_iter().filter(|signal| !is_ignored(*signal)) {
            flag::register_usize(signal, interruption.clone(), signal as usize)?;
        }
        let (ended, has_ended) = UnixStream::pair()?;
        let mut command = parent::command(&self.argv)?;
        WAKELINES_OWN.iter().for_each(|name| _ = command.env_remove(name));
        let (began, mut child) =
            (Instant::now(), command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?);
        let pipes =
            [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
        let (stdout, stderr) = (io::stdout(), io::stderr());
        let (ending, duration) = thread::scope(|scope| {
            let sinks = [stdout.as_fd(), stderr.as_fd()];
            for ((pipe, sink), stream) in pipes.into_iter().flatten().zip(sinks).zip(streams) {
                let has_ended = &has_ended;
                scope.spawn(move || pump(pipe.into(), sink, stream, has_ended));
            }
            let ending = wait(&child, control, child_exits);
            drop(ended);
            (ending, began.elapsed())
        });
        let (exit_code, outcome) = ending.told(interruption.load(Ordering::SeqCst) as i32, secrets);
        Ok((exit_code, Outcome { duration: Some(duration), ..outcome }))
    }
}

#[derive(Default)]
struct Ending {
    /// Absent if a stop could not end the command.
    exit: Option<Exit>,
    stopped_at: Option<Instant>,
}

fn wait(child: &Child, control: UnixStream, mut child_exits: UnixStream) -> Ending {
    let (pid, own) = (Pid::from_child(child), process::getpid().as_raw_pid());
    let signal_all = |signal| {
        processes::families(|it| it.parent == own).iter().for_each(|it| it.signal(signal));
    };
    let (mut ending, mut control) = (Ending::default(), Some(control));
    loop {
        let has_children = parent::reap(Some(pid), |status| {
            let (code, signal) = (status.exit_status(), status.terminating_signal());
            ending.exit = Some(Exit { code, signal, ..Exit::default() });
        });
        match ending.stopped_at.map(|at| at.elapsed()) {
            None if ending.exit.is_some() => return ending,
            Some(waited) if !has_children || waited >= LONGEST_STOP => return ending,
            Some(waited) if waited >= GRACE => signal_all(Signal::KILL),
            _ => {}
        }
        let sources = [Some(child_exits.as_fd()), control.as_ref().map(AsFd::as_fd)];
        let [_, is_told] =
            parent::readable(sources, ending.stopped_at.map(|_| PROBE)).unwrap_or_default();
        parent::drain(&mut child_exits);
        let mut order = [0];
        if !is_told || control.take_if(|it| it.read_exact(&mut order).is_err()).is_some() {
            continue;
        }
        match Signal::from_named_raw(order[0].into()) {
            Some(signal) if ending.exit.is_none() && !was_typed(signal) => {
                let _ = process::kill_process(pid, signal);
            }
            None if ending.stopped_at.is_none() => {
                ending.stopped_at = Some(Instant::now());
                [Signal::TERM, Signal::CONT].into_iter().for_each(signal_all);
            }
            _ => {}
        }
    }
}

/// A terminal sends these to the command too, and many programs take a second one as "abort".
fn was_typed(signal: Signal) -> bool {
    let is_in_front = |terminal| tcgetpgrp(terminal) == Ok(process::getpgrp());
    [Signal::INT, Signal::QUIT].contains(&signal) && File::open("/dev/tty").is_ok_and(is_in_front)
}

impl Ending {
    fn told(&self, interruption: i32, secrets: &Secrets) -> (u8, Outcome) {
        let exit = self.exit.unwrap_or_default();
        let code = exit.signal.map(|signal| 128 + signal).or(exit.code).unwrap_or(0) as u8;
        let cancelled = interrupted(Interruption::Stop, exit);
        match signal_name(interruption) {
            // A pipeline must not take a stopped step for one that has passed.
            _ if self.stopped_at.is_some() => {
                (if code == 0 { TERMINATED } else { code }, cancelled)
            }
            Some(name) if code != 0 => {
                let detail =
                    format!("it was sent {name} where it ran, as when a CI run is cancelled");
                (code, cancelled.because(reason::INTERRUPTED, detail))
            }
            _ => (code, exited(exit, &[], secrets)),
        }
    }
}

/// Carries one stream until its end, or a moment past the command's: a daemon may keep it open.
fn pump(mut pipe: File, sink: impl AsFd, stream: &mut Recording, has_ended: &UnixStream) {
    let mut buffer = vec![0; 64 * 1024];
    let mut carry = |pipe: &mut File| {
        let count = loop {
            match pipe.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                read => break read.unwrap_or(0),
            }
        };
        let has_a_reader = write_whole(&sink, &buffer[..count]) != Err(Errno::PIPE);
        stream.push(&buffer[..count]);
        // Otherwise the pipe is closed, and the command gets the SIGPIPE that it would have had.
        (count > 0 && has_a_reader).then_some(count as u64)
    };
    let mut give_up_at: Option<Instant> = None;
    while give_up_at.is_none_or(|at| at > Instant::now()) {
        let sources = [Some(pipe.as_fd()), give_up_at.is_none().then(|| has_ended.as_fd())];
        let [has_output, is_over] =
            parent::readable(sources, give_up_at.map(|_| PROBE)).unwrap_or_default();
        if has_output && carry(&mut pipe).is_none() {
            return;
        } else if is_over {
            give_up_at = Some(Instant::now() + LINGER);
        }
    }
    // A slow reader must not cost the command its last words.
    let mut waiting = rustix::io::ioctl_fionread(&pipe).unwrap_or(0);
    while waiting > 0
        && let Some(count) = carry(&mut pipe)
    {
        waiting = waiting.saturating_sub(count);
    }
}

fn write_whole(sink: &impl AsFd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        match rustix::io::write(sink, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(sink, PollFlags::OUT)], None),
            Err(Errno::INTR) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
