//! The machine's processes, from `/proc` or else from `ps`.

use std::{
    collections::HashSet,
    fs, io,
    process::{Command, Stdio},
    time::Duration,
};

use rustix::{
    param::clock_ticks_per_second,
    process::{Pid, Signal, getpid, getsid, kill_process},
};

use crate::shell::is_among;

const HAS_PROC: bool = cfg!(target_os = "linux");

#[derive(Debug, Clone)]
pub struct Process {
    pub pid: i32,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    /// When it started, in the system's own terms. Only ever compared.
    pub born: String,
    /// Its processor time. On Linux that includes the children that it has reaped.
    pub used: Duration,
    has_ended: bool,
}

impl Process {
    /// Also one that has ended and is not yet reaped.
    pub fn find(pid: i32) -> Option<Self> {
        if !HAS_PROC {
            return from_ps().into_iter().find(|process| process.pid == pid);
        }
        // The process's name, in brackets, may hold any bytes. The fields after it are 3 and up.
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        let field = |number: usize| fields.get(number - 3).copied();
        let number = |number| field(number)?.parse::<i32>().ok();
        let ticks = (14..=17).filter_map(|number| field(number)?.parse::<u64>().ok()).sum::<u64>();
        Some(Self {
            pid,
            parent: number(4)?,
            group: number(5)?,
            session: number(6)?,
            born: field(22)?.to_owned(),
            used: Duration::from_millis(ticks * 1000 / clock_ticks_per_second()),
            has_ended: matches!(field(3)?, "Z" | "X") && number(20)? <= 1,
        })
    }

    pub fn signal(&self, signal: Signal) {
        let _ = Pid::from_raw(self.pid).map(|pid| kill_process(pid, signal));
    }

    /// Its command line. From `ps`, a word with a space in it is several.
    pub fn words(&self) -> Vec<Vec<u8>> {
        let (line, separator) = match HAS_PROC {
            true => (fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default(), 0),
            false => (ps(&["-ww", "-o", "args=", "-p", &self.pid.to_string()]).1.into(), b' '),
        };
        line.split(|&byte| byte == separator)
            .filter(|word| !word.is_empty())
            .map(Vec::from)
            .collect()
    }

    /// A local stack or another job's supervisor serves others, whichever job happened to start it.
    fn is_wakelines_own(&self) -> bool {
        let [program, internal, role] = &self.words()[..] else { return false };
        let name = program.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        name.starts_with(b"wakeline")
            && internal == b"internal"
            && is_among(role, "keeper revive supervise")
    }
}

/// Every process that is alive, but this one.
pub fn others() -> Vec<Process> {
    let mut all = if HAS_PROC { from_proc().unwrap_or_default() } else { from_ps() };
    let own = getpid().as_raw_pid();
    all.retain(|process| !process.has_ended && process.pid != own);
    all
}

/// The chosen processes and their descendants, parents first, less those that are Wakeline's own.
pub fn families(is_chosen: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (mut found, mut parents, mut rest) = (Vec::new(), HashSet::new(), others());
    loop {
        let next = rest.extract_if(.., |it| is_chosen(it) || parents.contains(&it.parent));
        let next = Vec::from_iter(next.filter(|it| !it.is_wakelines_own()));
        if next.is_empty() {
            return found;
        }
        parents.extend(next.iter().map(|it| it.pid));
        found.extend(next);
    }
}

pub fn own_session() -> Option<i32> {
    match HAS_PROC {
        // In a container it may be zero, which `getsid` cannot return.
        true => Process::find(getpid().as_raw_pid()).map(|own| own.session),
        false => getsid(None).ok().map(|session| session.as_raw_pid()),
    }
}

/// Changes whenever pids start again from 1.
pub fn boot() -> String {
    if !HAS_PROC {
        return output("/usr/sbin/sysctl", &["-n", "kern.bootsessionuuid"]).unwrap_or_default().1;
    }
    // A restarted container keeps the kernel's boot id, but has a new first process.
    let kernel = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let init = Process::find(1).map(|init| format!("/{}", init.born));
    kernel.trim().to_owned() + &init.unwrap_or_default()
}

fn from_proc() -> io::Result<Vec<Process>> {
    let names = fs::read_dir("/proc")?.flatten().map(|entry| entry.file_name());
    Ok(names.filter_map(|name| Process::find(name.to_str()?.parse().ok()?)).collect())
}

fn from_ps() -> Vec<Process> {
    let columns = ["pid=", "ppid=", "pgid=", "state=", "time=", "lstart="].map(|it| ["-o", it]);
    let (own, listed) = ps(&[&["-A"], columns.as_flattened()].concat());
    let process = |line: &str| {
        let mut rest = line;
        let mut field = || {
            let (field, after) = rest.trim_start().split_once(' ')?;
            rest = after;
            Some(field)
        };
        let mut number = || field()?.parse::<i32>().ok();
        let (pid, parent, group) = (number()?, number()?, number()?);
        let has_ended = field()?.starts_with('Z');
        // Such as `12:03.41`.
        let parts = field()?.split(':').map(|part| part.parse().unwrap_or(0.0));
        let used =
            Duration::try_from_secs_f64(parts.fold(0.0, |sum, part| sum * 60.0 + part)).ok()?;
        // The kernel's own processes are in no session that `getsid` could return.
        let session = getsid(Some(Pid::from_raw(pid).filter(|_| group > 0)?)).ok()?.as_raw_pid();
        Some(Process { pid, parent, group, session, born: rest.trim().into(), used, has_ended })
    };
    listed.lines().filter_map(process).filter(|process| process.pid as u32 != own).collect()
}

fn ps(args: &[&str]) -> (u32, String) {
    output("/bin/ps", args).unwrap_or_default()
}

/// The pid that the program had, and what it printed.
fn output(program: &str, args: &[&str]) -> io::Result<(u32, String)> {
    let mut command = Command::new(program);
    command.args(args).env_clear().env("TZ", "UTC").stdout(Stdio::piped()).stderr(Stdio::null());
    let child = command.spawn()?;
    Ok((child.id(), String::from_utf8_lossy(&child.wait_with_output()?.stdout).trim().to_owned()))
}
