use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustix::process::{Pid, Signal, kill_process};
use wakeline_client::SocketDir;

use super::account::Account;
use super::binaries::{Binaries, Search, major_of};
use crate::error::{Context, Error, Result};
use crate::files;

pub(super) const DATA: &str = "data";
const USER: &str = "wakeline";
const PORT: &str = "5432";
/// The server binds it by a relative path, so only its clients need a short name for its folder.
const SOCKET: &str = ".s.PGSQL.5432";
const PID_FILE: &str = "postmaster.pid";
/// How long a dead server's backends get to notice. Idle ones do at once.
const ORPHAN_PATIENCE: Duration = Duration::from_secs(30);

/// A cluster on disk, which listens only on a Unix socket inside its own 0700 data folder.
///
/// The server and every backend inherit a shared lock on that folder. Whoever can lock it
/// exclusively knows that all of them are gone, whatever a pid file says.
#[derive(Debug)]
pub struct Cluster {
    pub(super) dir: PathBuf,
    pub(super) data: PathBuf,
    pub(super) binaries: Binaries,
    account: Account,
    socket: SocketDir,
}

impl Cluster {
    /// Opens the cluster in `dir`, creating it if need be. Safe to race, and while it is running.
    pub fn prepare(dir: impl AsRef<Path>) -> Result<Self> {
        Self::prepare_with(dir.as_ref(), &Search::from_env())
    }

    pub fn prepare_with(dir: &Path, search: &Search) -> Result<Self> {
        let dir = std::path::absolute(dir).cannot("resolve", dir)?;
        let data = dir.join(DATA);
        files::create_dir(&dir)?;
        let lock = files::open(&dir.join("lock"))?;
        lock.lock().cannot("lock", &dir)?;

        let binaries = search.to_run(Self::binaries_for(&dir, search)?, &dir);
        if !data.exists() {
            initialize(&dir, &data, &binaries)?;
        }
        Self::at(&dir, data, binaries)
    }

    pub(super) fn at(dir: &Path, data: PathBuf, binaries: Binaries) -> Result<Self> {
        let account = Account::owning(&data)?;
        let socket = SocketDir::of(&data, SOCKET).cannot("open", &data)?;
        Ok(Self { dir: dir.into(), data, binaries, account, socket })
    }

    /// The binaries that can run the cluster in `dir`, or create one there. Changes nothing.
    pub fn binaries_for(dir: &Path, search: &Search) -> Result<Binaries> {
        match major_in(&dir.join(DATA))? {
            Some(major) => search.of_major(major, dir),
            None => search.for_a_new_cluster(dir),
        }
    }

    /// `postgres` in the foreground. Add arguments and redirect its output as you like, but leave
    /// its stdin alone: that carries the data folder. SIGINT stops it cleanly.
    ///
    /// Call this afresh for each start. It waits for a dead server's backends to end, and clears
    /// the files that would make Postgres take a recycled pid for a running server.
    pub fn command(&self) -> Result<Command> {
        let handle = File::open(&self.data).cannot("open", &self.data)?;
        self.lock_out_others(&handle, || self.answers())?;
        for stale in [PID_FILE, &format!("{SOCKET}.lock")] {
            files::remove(&self.data.join(stale))?;
        }
        handle.lock_shared().cannot("lock", &self.data)?;

        let postgres = self.binaries.dir.join("postgres");
        let mut command = self.account.command(&postgres, &self.data, handle);
        command.args(["-p", PORT, "-k", "."]);
        for setting in settings_on(std::env::consts::OS) {
            command.args(["-c", setting]);
        }
        Ok(command)
    }

    /// The URL of the database `postgres`, as its superuser. Where the path is too long for a
    /// socket, the URL holds an alias that lasts only as long as this value.
    pub fn url(&self) -> String {
        self.url_of("postgres")
    }

    pub fn url_of(&self, database: &str) -> String {
        let encode = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let (database, host) = (encode(database), encode(&self.socket.path().to_string_lossy()));
        format!("postgres://{USER}@localhost:{PORT}/{database}?sslmode=disable&host={host}")
    }

    /// Whether the server has finished starting or recovering, by the test that `pg_ctl` uses.
    pub fn is_ready(&self) -> bool {
        self.pid_file_line(7).is_some_and(|status| status == "ready") && self.answers()
    }

    /// Ends the server at once, whoever started it, and waits for its backends. No commit is lost.
    pub fn halt(&self) -> Result<()> {
        let data = files::if_present(File::open(&self.data)).cannot("open", &self.data)?;
        let Some(handle) = data else { return Ok(()) };
        self.lock_out_others(&handle, || {
            let server = self.pid_file_line(0).and_then(|pid| Pid::from_raw(pid.parse().ok()?));
            // The pid is only known to be the server's while the server answers.
            if let Some(server) = server.filter(|_| self.answers()) {
                let _ = kill_process(server, Signal::QUIT);
            }
            false
        })
    }

    /// Ends the server if it is running, and removes the cluster's folder.
    pub fn destroy(&self) -> Result<()> {
        self.halt()?;
        files::remove_dir(&self.dir)
    }

    fn answers(&self) -> bool {
        UnixStream::connect(self.socket.path().join(SOCKET)).is_ok()
    }

    fn lock_out_others(&self, handle: &File, give_up: impl Fn() -> bool) -> Result<()> {
        let deadline = Instant::now() + ORPHAN_PATIENCE;
        while !files::try_lock(handle, &self.data)? {
            if give_up() || Instant::now() > deadline {
                return Err(Error::ClusterBusy { path: self.data.clone() });
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn pid_file_line(&self, index: usize) -> Option<String> {
        let text = fs::read(self.data.join(PID_FILE)).ok()?;
        String::from_utf8_lossy(&text).lines().nth(index).map(|line| line.trim().into())
    }
}

pub(super) fn major_in(data: &Path) -> Result<Option<u32>> {
    let file = data.join("PG_VERSION");
    let version = files::if_present(fs::read_to_string(&file)).cannot("read", &file)?;
    Ok(version.as_deref().and_then(major_of))
}

fn settings_on(system: &str) -> Vec<&'static str> {
    // With `mmap`, a crash leaves nothing in /dev/shm, and a logout cannot remove what is there.
    let mut settings = vec!["listen_addresses=", "fsync=on", "dynamic_shared_memory_type=mmap"];
    // There, the default leaves a commit in the disk's cache. Other systems refuse this value.
    settings.extend((system == "macos").then_some("wal_sync_method=fsync_writethrough"));
    settings
}

/// Runs `initdb` beside `data` and renames the result, so that `data` is whole or absent.
pub(super) fn initialize(dir: &Path, data: &Path, binaries: &Binaries) -> Result<()> {
    let scratch = dir.join("initdb");
    if let Some(abandoned) = files::if_present(File::open(&scratch)).cannot("open", &scratch)? {
        // An initdb whose caller was killed may still be writing there.
        abandoned.lock().cannot("lock", &scratch)?;
        files::remove_dir(&scratch)?;
    }
    let account = Account::choose()?;
    files::create_dir(&scratch)?;
    account.take_over(&scratch)?;
    let handle = File::open(&scratch).cannot("open", &scratch)?;
    handle.lock_shared().cannot("lock", &scratch)?;

    let initdb = binaries.dir.join("initdb");
    let output = account
        .command(&initdb, &scratch, handle)
        .args(["--username", USER, "--encoding=UTF8", "--no-locale"])
        .args(["--auth-local=trust", "--auth-host=reject", "--no-instructions"])
        .output()
        .cannot("run", &initdb)?;
    if !output.status.success() {
        files::remove_dir(&scratch)?;
        // 126 is the shell's "found, but not allowed to run it".
        if matches!(account, Account::Unprivileged { .. }) && output.status.code() == Some(126) {
            let problem = format!("no other user may run {}", initdb.display());
            return Err(Error::Root { problem });
        }
        let output = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        return Err(Error::Initdb { path: dir.into(), output });
    }
    fs::rename(&scratch, data).cannot("create", data)?;
    File::open(dir).and_then(|dir| dir.sync_all()).cannot("sync", dir)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_on_macos_is_postgres_told_to_flush_the_disks_cache() {
        let flushes = |system| settings_on(system).contains(&"wal_sync_method=fsync_writethrough");
        assert_eq!(["macos", "linux"].map(flushes), [true, false]);
    }
}
