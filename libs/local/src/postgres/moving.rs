//! Moving a cluster's data to a newer major version of Postgres.
//!
//! The copy is made beside the data, and the two folders are exchanged in one step. So whenever this
//! is killed, `data` is whole, and the other folder's version says whether it is the old or the new.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::process::{Pid, Signal, kill_process};

use super::binaries::{Binaries, Search};
use super::bundle::forget_copies_but;
use super::cluster::{Cluster, DATA, initialize, major_in};
use crate::error::{Context, Error, Result};
use crate::files;
use crate::log::note;

const MOVING: &str = "moving";
const PREVIOUS: &str = "previous";
/// `postgres`, which Wakeline uses, and the two templates.
const DATABASES_OF_A_NEW_CLUSTER: usize = 3;
/// The old server may have a crash to recover from.
const START_PATIENCE: Duration = Duration::from_secs(600);

impl Cluster {
    /// This cluster on a newer Postgres, or as it is if there is none or the move fails. No server may
    /// be running, and nobody else may start one meanwhile.
    pub(crate) fn on_the_newest(self, search: &Search) -> Result<Self> {
        self.clear_up()?;
        let Some(newer) = search.lasting_after(self.binaries.major, &self.dir) else {
            return Ok(self);
        };
        let (from, to) = (self.binaries.major, newer.major);
        note(format_args!("moving the database from Postgres {from} to {to}"));
        let moved = (self.can_move())
            .and_then(|()| self.copy_to(&search.to_run(newer, &self.dir)))
            .and_then(|()| exchange(&self.dir, [DATA, MOVING].map(|name| self.dir.join(name))));
        self.clear_up()?;
        if let Err(error) = moved {
            note(format_args!("the database stays on Postgres {from}: {error}"));
        }
        Self::prepare_with(&self.dir, search)
    }

    /// The major version that the cluster in `dir`, which `running` runs, would be moved to.
    pub fn destination(dir: &Path, running: &Binaries, search: &Search) -> Option<u32> {
        search.lasting_after(running.major, dir).map(|newer| newer.major)
    }

    pub(crate) fn is_moving(dir: &Path) -> bool {
        dir.join(MOVING).exists()
    }

    /// What deletes the data and the server from before a move. Call that once this cluster has served.
    pub(crate) fn forgetting_the_past(&self) -> impl FnOnce() -> Result<()> + use<> {
        let (dir, running) = (self.dir.clone(), self.binaries.clone());
        move || {
            files::remove_dir(&dir.join(PREVIOUS))?;
            forget_copies_but(&dir, &running)
        }
    }

    /// Keeps the old copy of a move that was made, and deletes the new one of a move that was not.
    fn clear_up(&self) -> Result<()> {
        let other = self.dir.join(MOVING);
        if !other.exists() {
            return Ok(());
        }
        Self::at(&self.dir, other.clone(), self.binaries.clone())?.halt()?;
        // A folder that was being deleted may have lost its version.
        match major_in(&other)?.zip(major_in(&self.data)?) {
            Some((its, current)) if its < current => {
                files::remove_dir(&self.dir.join(PREVIOUS))?;
                fs::rename(&other, self.dir.join(PREVIOUS)).cannot("set aside", &other)
            }
            _ => files::remove_dir(&other),
        }
    }

    fn copy_to(&self, newer: &Binaries) -> Result<()> {
        let folder = self.dir.join(MOVING);
        initialize(&self.dir, &folder, newer)?;
        let copy = Self::at(&self.dir, folder, newer.clone())?;
        let source = Server::start(self, "default_transaction_read_only=on")?;
        let target = Server::start(&copy, "max_wal_size=64MB")?;

        let mut dump = Program::start(newer, "pg_dump", |it| {
            it.args(["--format=custom", "--compress=0", &self.url()]).stdout(Stdio::piped())
        })?;
        let dumped = dump.child.stdout.take().map_or_else(Stdio::null, Stdio::from);
        let restore = Program::start(newer, "pg_restore", |it| {
            it.args(["--single-transaction", "--dbname", &copy.url()]).stdin(dumped)
        });
        restore.and_then(Program::succeeds).and(dump.succeeds())?;
        source.stop().and(target.stop())
    }

    /// What would make the move fail or lose something, found before the work of it.
    fn can_move(&self) -> Result<()> {
        let base = self.data.join("base");
        let folders = fs::read_dir(&base).cannot("read", &base)?.flatten();
        let databases =
            folders.filter(|it| it.file_name().to_string_lossy().parse::<u32>().is_ok());
        if databases.count() > DATABASES_OF_A_NEW_CLUSTER {
            return Err(Error::OtherDatabases);
        }
        // Network file systems cannot exchange.
        let probe = || tempfile::tempdir_in(&self.dir).cannot("write in", &self.dir);
        exchange(&self.dir, [probe()?, probe()?])
    }
}

fn exchange(dir: &Path, [one, other]: [impl AsRef<Path>; 2]) -> Result<()> {
    renameat_with(CWD, one.as_ref(), CWD, other.as_ref(), RenameFlags::EXCHANGE)
        .cannot("exchange two folders in", dir)?;
    File::open(dir).and_then(|dir| dir.sync_all()).cannot("sync", dir)
}

/// A child, and what it has said on standard error.
struct Program {
    name: &'static str,
    child: Child,
    said: File,
}

impl Program {
    fn start(
        binaries: &Binaries,
        name: &'static str,
        arguments: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Self> {
        let mut command = Command::new(binaries.dir.join(name));
        arguments(command.env_clear().stdin(Stdio::null()));
        Self::of(name, command)
    }

    fn of(name: &'static str, mut command: Command) -> Result<Self> {
        let said = tempfile::tempfile().cannot("keep the output of", name)?;
        command.stderr(said.try_clone().cannot("keep the output of", name)?);
        Ok(Self { name, child: command.spawn().cannot("run", name)?, said })
    }

    fn succeeds(mut self) -> Result<()> {
        let status = self.child.wait().cannot("wait for", self.name)?;
        if status.success() { Ok(()) } else { Err(self.failure()) }
    }

    fn failure(&mut self) -> Error {
        let mut said = Vec::new();
        _ = self.said.rewind().and_then(|()| self.said.read_to_end(&mut said));
        Error::Postgres { program: self.name, output: String::from_utf8_lossy(&said).trim().into() }
    }
}

/// A server that ends with this value.
struct Server<'a> {
    cluster: &'a Cluster,
    program: Program,
}

impl<'a> Server<'a> {
    fn start(cluster: &'a Cluster, setting: &str) -> Result<Self> {
        let mut command = cluster.command()?;
        command.args(["-c", setting]);
        let mut server = Self { cluster, program: Program::of("postgres", command)? };
        let deadline = Instant::now() + START_PATIENCE;
        while !cluster.is_ready() {
            let ended = server.program.child.try_wait().cannot("wait for", "postgres")?;
            if ended.is_some() || Instant::now() > deadline {
                return Err(server.program.failure());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(server)
    }

    fn stop(mut self) -> Result<()> {
        let child = &mut self.program.child;
        kill_process(Pid::from_child(child), Signal::INT).cannot("stop", "postgres")?;
        let status = child.wait().cannot("wait for", "postgres")?;
        if status.success() { Ok(()) } else { Err(self.program.failure()) }
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        _ = self.program.child.kill();
        _ = self.program.child.wait();
        _ = self.cluster.halt();
    }
}
