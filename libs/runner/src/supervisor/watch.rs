//! Sees a job's processes to their end, which may come long after its command's.

use std::{
    collections::HashSet,
    fs::File,
    io,
    os::{fd::AsFd, unix::net::UnixStream},
    sync::Arc,
    time::{Duration, Instant},
};

use rustix::process::{self, Pid, Signal};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use wakeline_domain::{JobState, Outcome};
use wakeline_evidence::Secrets;

use super::{
    Instructions,
    capture::{Capture, Onlookers},
    ending::{Ending, Interruption},
    progress::Progress,
    waiter::Waiter,
};
use crate::{
    Identity,
    check_ins::Sentry,
    group::GroupIdentity,
    parent::{self, drain, signal_pipe},
    processes::{self, Process},
    reason,
    shim::{SHIM, protocol::Report},
    spool::{JobDir, stored::Started},
};

/// From SIGTERM to SIGKILL.
pub const GRACE: Duration = Duration::from_secs(5);
/// What SIGKILL has not ended by then is named instead.
const AFTER_KILL: Duration = Duration::from_secs(3);
pub const LONGEST_STOP: Duration = GRACE.saturating_add(AFTER_KILL);
/// How long a result waits for what the command left behind, such as a `gzip` that is still writing.
pub const LINGER: Duration = Duration::from_secs(3);
/// Nobody who waits for a command expects to wait for the server that it leaves behind.
const LINGER_IN_FOREGROUND: Duration = Duration::from_millis(200);
/// For a shim and its sandbox to start, or to exit once the job's processes have.
const SHIM_PATIENCE: Duration = Duration::from_secs(2);
/// Listing processes is costly, so the pause between two lists grows from the one to the other.
const PROBES: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(5));
const SHUTDOWN_SPREAD: Duration = Duration::from_millis(500);
const ADOPTS_ORPHANS: bool = cfg!(target_os = "linux");

pub struct Watch {
    stop_requests: File,
    terminations: UnixStream,
    child_exits: UnixStream,
}

/// One job's processes, and what has become of them.
pub struct Processes<'a> {
    watch: &'a mut Watch,
    instructions: &'a Instructions,
    pub captures: [Capture; 2],
    pub onlookers: Onlookers,
    progress: Progress<'a>,
    /// Our child, until it is reaped: the shim, or the sandbox around it.
    child: Option<Pid>,
    has_children: bool,
    started: Option<Started>,
    start: Instant,
    deadline: Option<Instant>,
    /// Since when the child has been all that is left.
    alone_since: Option<Instant>,
    /// One that has not been acted on.
    interruption: Option<Interruption>,
    ending: Ending,
}

impl Watch {
    /// Must come before the job starts, so that no signal is missed.
    pub fn new(dir: &JobDir) -> io::Result<Self> {
        parent::adopt_orphans();
        // Past `ulimit -f`, a write to the log must fail rather than kill us.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        Ok(Self {
            stop_requests: dir.stop_requests()?,
            terminations: signal_pipe(&[SIGTERM, SIGINT, SIGHUP])?,
            child_exits: signal_pipe(&[SIGCHLD])?,
        })
    }
}

impl<'a> Processes<'a> {
    pub fn new(
        watch: &'a mut Watch,
        instructions: &'a Instructions,
        child: Pid,
        captures: [Capture; 2],
        waiter: Option<Waiter>,
        secrets: &'a Secrets,
    ) -> Self {
        let start = Instant::now();
        Self {
            watch,
            instructions,
            captures,
            onlookers: Onlookers {
                sentry: Some(Sentry::new(&instructions.check_ins, start)),
                waiter,
            },
            progress: Progress::new(instructions, secrets),
            child: Some(child),
            has_children: true,
            started: None,
            start,
            deadline: instructions.timeout.and_then(|timeout| start.checked_add(timeout)),
            alone_since: None,
            interruption: None,
            ending: Ending::default(),
        }
    }

    /// Captures output until the command has ended, and its children have had their moment.
    pub fn until_result(&mut self) -> io::Result<Ending> {
        while self.ending.exit.is_none() && self.child.is_some() && self.interruption.is_none() {
            self.step(Duration::MAX)?;
        }
        self.onlookers.sentry = None;
        // A command that ended by itself keeps its own outcome, whatever is asked from here on.
        let has_ended = self.ending.exit.is_some();
        self.ending.interruption = self.interruption.filter(|_| !has_ended);
        let linger = if self.onlookers.waiter.is_some() { LINGER_IN_FOREGROUND } else { LINGER };
        let is_gone = has_ended && self.is_gone_within(linger, true)?;
        if !is_gone && (!has_ended || self.interruption.is_some()) {
            self.ending.children_ended = self.interruption.filter(|_| has_ended);
            self.end_all()?;
        }
        self.ending.duration.get_or_insert(self.start.elapsed());
        self.ending.has_started = self.started.is_some();
        self.ending.left = self.members().iter().map(|it| (it.pid, it.words())).collect();
        self.ending.is_whole = self.ending.left.is_empty() && self.child.is_none();
        self.catch_up();
        Ok(std::mem::take(&mut self.ending))
    }

    /// Whether the command's end was the doing of a shutdown, or of the death of its shim.
    pub fn is_shutting_down(&mut self, ending: &Ending, outcome: &Outcome) -> io::Result<bool> {
        if [reason::SUPERVISOR_TERMINATED, reason::SUPERVISOR_DIED].contains(&&*outcome.reason) {
            return Ok(true);
        }
        // A shutdown signals one process after another, and the command may have been first.
        let has_failed = ending.interruption.is_none() && outcome.state == JobState::Failed;
        let terminations = [Some(self.watch.terminations.as_fd())];
        Ok(has_failed
            && (self.interruption == Some(Interruption::SupervisorTerminated)
                || parent::readable(terminations, Some(SHUTDOWN_SPREAD))? == [true]))
    }

    /// Goes on capturing for the processes that outlive the result. A stop or the timeout ends them.
    pub fn until_gone(&mut self) -> io::Result<()> {
        while !self.is_gone_within(Duration::MAX, true)? {
            let must_exit = self.interruption == Some(Interruption::SupervisorTerminated);
            self.end_all()?;
            if must_exit {
                break;
            }
        }
        Ok(())
    }

    fn end_all(&mut self) -> io::Result<()> {
        let asked = Instant::now();
        while self.started.is_none() && self.child.is_some() && asked.elapsed() < SHIM_PATIENCE {
            self.step(PROBES.0)?;
        }
        // A suspended process would not see the first without the second.
        self.signal(&[Signal::TERM, Signal::CONT]);
        let mut is_gone = self.is_gone_within(GRACE, false)?;
        let killed = Instant::now();
        while !is_gone && killed.elapsed() < AFTER_KILL {
            self.signal(&[Signal::KILL]);
            is_gone = self.is_gone_within(AFTER_KILL / 10, false)?;
        }
        self.interruption.take_if(|it| *it != Interruption::SupervisorTerminated);
        Ok(())
    }

    /// By whole groups, so that a process that is forking cannot leave a child out. The shim and its
    /// sandbox are spared, since their end would cut the job's grace short.
    fn signal(&self, signals: &[Signal]) {
        let shim = self.shim().and_then(Process::find).map(|shim| shim.group);
        let spared = [shim, self.child.map(Pid::as_raw_pid), Some(process::getpgrp().as_raw_pid())];
        let mut groups = HashSet::new();
        for member in self.members() {
            let is_spared = spared.contains(&Some(member.group));
            match Pid::from_raw(member.group).filter(|group| !is_spared && !group.is_init()) {
                Some(group) if groups.insert(group) => {
                    signals.iter().for_each(|&it| _ = process::kill_process_group(group, it));
                }
                Some(_) => {}
                None => signals.iter().for_each(|&it| member.signal(it)),
            }
        }
    }

    fn shim(&self) -> Option<i32> {
        let shim = self.started.as_ref()?.shim.as_ref().filter(|shim| shim.is_alive());
        shim.map(|shim| shim.pid as i32)
    }

    /// The job's own processes.
    fn members(&self) -> Vec<Process> {
        if self.is_childless() {
            return Vec::new();
        }
        let (shim, own) = (self.shim(), process::getpid().as_raw_pid());
        let session = self.started.as_ref().map(|started| started.group.session());
        processes::families(|it| match ADOPTS_ORPHANS {
            _ if Some(it.parent) == shim => true,
            true => it.parent == own && self.child.is_none(),
            false => it.parent == 1 && Some(it.session) == session,
        })
    }

    fn is_childless(&self) -> bool {
        ADOPTS_ORPHANS && !self.has_children
    }

    fn is_gone_within(&mut self, limit: Duration, can_be_interrupted: bool) -> io::Result<bool> {
        let start = Instant::now();
        let mut next_probe = PROBES.0;
        while !self.is_childless() {
            let waited = start.elapsed();
            if waited >= next_probe {
                if self.is_gone() {
                    break;
                }
                next_probe = waited + (waited / 10).clamp(PROBES.0, PROBES.1);
            }
            if waited >= limit || can_be_interrupted && self.interruption.is_some() {
                return Ok(false);
            }
            self.step(next_probe.min(limit) - waited)?;
        }
        Ok(true)
    }

    fn is_gone(&mut self) -> bool {
        if !self.members().is_empty() {
            self.alone_since = None;
            return false;
        }
        // A shim that has adopted a local stack would stay for as long as that does.
        let alone = self.alone_since.get_or_insert_with(Instant::now).elapsed();
        if let Some(child) = self.child.filter(|_| alone >= SHIM_PATIENCE) {
            let may_tidy_up = self.instructions.sandbox.is_some() && alone < SHIM_PATIENCE + GRACE;
            let _ =
                process::kill_process(child, if may_tidy_up { Signal::TERM } else { Signal::KILL });
        }
        self.child.is_none()
    }

    /// Waits for something to happen, and deals with it.
    fn step(&mut self, longest: Duration) -> io::Result<()> {
        let Watch { stop_requests, terminations, child_exits } = &mut *self.watch;
        let sources = [
            self.captures[0].pipe(),
            self.captures[1].pipe(),
            Some(stop_requests.as_fd()),
            Some(terminations.as_fd()),
            Some(child_exits.as_fd()),
            self.onlookers.waiter.as_ref().and_then(Waiter::socket),
        ];
        let next = self.deadline.into_iter().chain(self.onlookers.next_look());
        let left = next.min().map(|it| it.saturating_duration_since(Instant::now()));
        let longest = longest.min(left.unwrap_or(longest)).min(PROBES.1);
        let [stdout, stderr, stop, termination, child_exit, waiter] =
            parent::readable(sources, Some(longest))?;

        for (capture, ready) in self.captures.iter_mut().zip([stdout, stderr]) {
            if ready {
                capture.pump(&mut self.onlookers);
            }
        }
        if stop && drain(stop_requests) {
            self.interruption.get_or_insert(Interruption::Stop);
        }
        if termination && drain(terminations) {
            self.interruption = Some(Interruption::SupervisorTerminated);
        }
        if self.deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() {
            self.interruption =
                self.interruption.or(self.instructions.timeout.map(Interruption::Timeout));
        }
        if child_exit {
            drain(child_exits);
        }
        self.take_reports();
        let mut has_exited = false;
        self.has_children = parent::reap(self.child, |_| has_exited = true);
        if has_exited {
            self.catch_up();
            self.take_reports();
            self.child = None;
        }
        if waiter {
            self.hear_waiter();
        }
        self.check_in();
        Ok(())
    }

    fn catch_up(&mut self) {
        self.captures.iter_mut().for_each(|capture| capture.catch_up(&mut self.onlookers));
    }

    fn hear_waiter(&mut self) {
        if self.onlookers.waiter.take_if(Waiter::adopts).is_none() {
            self.interruption.get_or_insert(Interruption::Stop);
        } else if let Some(started) = &self.started {
            self.progress.started(started);
            self.onlookers.sentry.iter_mut().for_each(|sentry| sentry.restart(Instant::now()));
        }
    }

    fn check_in(&mut self) {
        let is_a_job = self.onlookers.waiter.is_none();
        let Some(mut sentry) = self.onlookers.sentry.take_if(|_| is_a_job) else { return };
        let used = || {
            // Until the command starts, the work of its sandbox is the job's sign of life.
            let working = match self.child.filter(|_| self.started.is_none()) {
                Some(child) => processes::families(|it| it.pid == child.as_raw_pid()),
                None => self.members(),
            };
            working.iter().map(|it| it.used).sum::<Duration>()
        };
        for (kind, detail) in sentry.look(Instant::now(), used) {
            self.progress.checked_in(kind, &detail, self.start.elapsed());
        }
        self.onlookers.sentry = Some(sentry);
    }

    fn take_reports(&mut self) {
        for report in self.captures[1].take_reports() {
            match report {
                Report::NotStarted(cause) => self.ending.not_started = Some(cause),
                Report::Started(group) if self.started.is_none() => self.record_start(group),
                Report::Ended(exit) if self.ending.exit.is_none() => {
                    // A shim that is gone this soon may not have been found, and its sandbox's
                    // own processes must not then pass for the job's.
                    if let Some(started) = self.started.as_mut().filter(|_| !exit.left_children) {
                        started.shim = None;
                    }
                    self.ending.exit = Some(exit);
                    self.ending.duration = Some(self.start.elapsed());
                }
                Report::Started(_) | Report::Ended(_) => {}
            }
        }
    }

    /// What comes out of a sandbox names no process: the job could have written it.
    fn record_start(&mut self, reported: GroupIdentity) {
        let Some(child) = self.child else { return };
        let (group, shim) = match self.instructions.sandbox {
            None => (reported, None),
            Some(_) => (GroupIdentity::of(child), self.find_shim(child)),
        };
        let shim = Identity::of(shim.unwrap_or(child.as_raw_pid()) as u32);
        let started = Started { supervisor_pid: std::process::id(), group, shim };
        // The runner passes over a command that has not been recorded as started.
        if self.onlookers.waiter.is_none() {
            self.progress.started(&started);
        }
        self.started = Some(started);
    }

    fn find_shim(&self, sandbox: Pid) -> Option<i32> {
        let own = self.instructions.supervisor.iter().map(|word| word.as_encoded_bytes());
        let start = Vec::from_iter(own.chain([SHIM.as_bytes()])).join(&b' ');
        let inside = processes::families(|it| it.pid == sandbox.as_raw_pid());
        inside.iter().find(|it| it.words().join(&b' ').starts_with(&start)).map(|shim| shim.pid)
    }
}
