//! The processes of a thread's shell commands. The transcript names a command only once it has ended.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    iter,
    path::PathBuf,
};

use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind::Always};
use wakeline_domain::ConversationId;
use wakeline_runner::Identity;

use super::transcript::line_of;
use crate::Env;

/// A list of processes is not of one moment, and so may have a loop.
const DEEPEST: usize = 256;

pub struct Command {
    pub call: String,
    pub line: String,
    pub folder: PathBuf,
    /// Codex's own child.
    pub root: Identity,
    /// Those of all its processes.
    pub variables: Vec<(OsString, OsString)>,
}

pub fn commands_of(codex: u32, thread: &ConversationId) -> Vec<Command> {
    let Some(system) = all() else { return Vec::new() };
    let command = |process: &Process| {
        process.parent().filter(|parent| parent.as_u32() == codex)?;
        let words =
            Vec::from_iter(process.cmd().iter().map(|it| it.to_string_lossy().into_owned()));
        let call = call_of(process, thread)?;
        let family = system.processes().values().filter(|it| call_of(it, thread) == Some(call));
        let variables = family
            .flat_map(|it| Env::parse(it.environ().join(OsStr::new("\0")).as_encoded_bytes()));
        Some(Command {
            call: call.into(),
            variables: BTreeSet::from_iter(variables).into_iter().collect(),
            line: line_of(&words),
            folder: process.cwd().map(Into::into).unwrap_or_default(),
            root: Identity::of(process.pid().as_u32())?,
        })
    };
    system.processes().values().filter_map(command).collect()
}

/// Signals a command's process and its descendants, if it is still alive.
pub fn signal(root: &Identity, signal: Signal) {
    let Some(system) = all().filter(|_| root.is_alive()) else { return };
    let parent = |pid: &sysinfo::Pid| system.process(*pid)?.parent();
    for &pid in system.processes().keys() {
        if iter::successors(Some(pid), parent).take(DEEPEST).any(|it| it.as_u32() == root.pid) {
            _ = Pid::from_raw(pid.as_u32() as i32).map(|pid| kill_process(pid, signal));
        }
    }
}

fn all() -> Option<System> {
    let wanted =
        ProcessRefreshKind::nothing().with_environ(Always).with_cmd(Always).with_cwd(Always);
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::All, false, wanted.without_tasks());
    Some(system)
}

fn call_of<'a>(process: &'a Process, thread: &ConversationId) -> Option<&'a str> {
    let value = |start: &str| {
        process.environ().iter().find_map(|it: &'a OsString| it.to_str()?.strip_prefix(start))
    };
    value("CODEX_THREAD_ID=").filter(|id| *id == thread.as_str()).and(value("CODEX_TOOL_CALL_ID="))
}
