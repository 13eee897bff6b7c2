//! The keeper: the one process per home that starts the others and restarts them.

mod listeners;
mod open_work;
mod recipes;
mod slot;

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use rustix::fs::Mode;
use tokio::signal::unix::{Signal, SignalKind, signal};

use self::recipes::Recipes;
use self::slot::Slot;
use crate::error::{Context, Error, Result};
use crate::home::Home;
use crate::log::{self, note};
use crate::postgres::Cluster;
use crate::process::POLL;
use crate::records::{DownAsked, KEEPER, Launch, Manner, Role, Roster, StackFile};
use crate::{disk, files};
use wakeline_runner::Identity;

/// How often it looks for new adapters, full logs and a deleted home. A child's end wakes it at once.
const PATROL: Duration = Duration::from_millis(500);
/// A keeper that was just killed may hold its lock a moment longer.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// Keeps the home's stack running until it is told to stop, or the home is deleted.
///
/// SIGTERM and SIGINT stop the stack. SIGHUP cuts every backoff short.
pub async fn keep(home: &Home) -> Result<()> {
    // This fails only for a group leader, which means that a person runs us in the foreground.
    let _ = rustix::process::setsid();
    rustix::process::umask(Mode::from_raw_mode(0o022));
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let signals = Signals::install().cannot("handle signals for", home.path())?;

    let tenancy = Tenancy::take(home).await?;
    let launch = Launch::read(home).ok_or_else(|| Error::BadSettings {
        problem: "this home has no stored settings; start its stack with `wakeline up`".into(),
    })?;
    note(format_args!("keeper {} started, version {}", std::process::id(), launch.build.version));

    // Orphans cannot be adopted: they are not our children, and their listener is not ours.
    let previous = Roster::read(home);
    if let Some(previous) = &previous {
        previous.stop_members(Manner::Graceful).await?;
    }
    let is_local = launch.settings.remote.is_none();
    let recipes = Recipes::prepare(home, launch, previous.and_then(|roster| roster.port))?;
    // A deployment's open work is other machines' too, and says nothing of this one.
    if is_local {
        let on_served = recipes.cluster().map(Cluster::forgetting_the_past);
        tokio::spawn(open_work::keep_noted(home.clone(), on_served));
    }
    let identity = Identity::of(std::process::id())
        .ok_or(std::io::ErrorKind::NotFound)
        .cannot("find the keeper in", "the process table")?;
    tokio::spawn(disk::keep_within_bounds(home.clone()));
    let slots = recipes.essential_roles().into_iter().map(Slot::new).collect();
    Keeper { home, tenancy, recipes, identity, slots, published: None, stopping: false }
        .run(signals)
        .await
}

struct Keeper<'a> {
    home: &'a Home,
    tenancy: Tenancy,
    recipes: Recipes,
    identity: Identity,
    slots: Vec<Slot>,
    published: Option<Roster>,
    stopping: bool,
}

impl Keeper<'_> {
    async fn run(mut self, mut signals: Signals) -> Result<()> {
        let (why, manner) = loop {
            if self.tenancy.has_lapsed() {
                break ("the home was deleted", Manner::Abrupt);
            }
            if DownAsked::path(self.home).exists() {
                break ("`down` was asked", Manner::Graceful);
            }
            self.follow_adapters().await;
            let pause = self.tend_children();
            self.trim_logs();
            tokio::select! {
                biased;
                _ = signals.terminate.recv() => break ("got SIGTERM", Manner::Graceful),
                _ = signals.interrupt.recv() => break ("got SIGINT", Manner::Graceful),
                _ = signals.hangup.recv() => self.slots.iter_mut().for_each(Slot::hurry),
                _ = signals.child.recv() => {}
                () = tokio::time::sleep(pause) => {}
            }
        };
        note(format_args!("stopping: {why}"));
        self.stopping = true;
        self.publish();
        let stopped = self.roster().stop_members(manner).await;
        self.slots.iter_mut().for_each(Slot::release);
        stopped
    }

    /// Reaps and starts children, and returns how long nothing more will be due.
    fn tend_children(&mut self) -> Duration {
        let mut pause = PATROL;
        for index in 0..self.slots.len() {
            let slot = &mut self.slots[index];
            slot.reap(self.home);
            match slot.due_in() {
                None => {}
                Some(wait) if !wait.is_zero() => pause = pause.min(wait),
                Some(_) if !self.recipes.can_start(slot.role()) => pause = pause.min(2 * POLL),
                Some(_) => {
                    slot.start(self.home, self.recipes.command(slot.role()));
                    pause = pause.min(slot.due_in().unwrap_or(PATROL));
                    // At once, so that a successor knows of this child if we are killed.
                    self.publish();
                }
            }
        }
        self.publish();
        pause
    }

    async fn follow_adapters(&mut self) {
        let Ok(names) = self.home.adapters() else { return };
        let wanted: Vec<Role> = names.into_iter().map(Role::Adapter).collect();
        let is_unwanted =
            |slot: &mut Slot| !slot.role().is_essential() && !wanted.contains(slot.role());
        let unwanted: Vec<Slot> = self.slots.extract_if(.., is_unwanted).collect();
        for mut slot in unwanted {
            note(format_args!("stopping {}: its file is gone", slot.role().name()));
            if let Err(error) = slot.member().stop(Manner::Graceful).await {
                note(format_args!("{error}"));
            }
            slot.release();
        }
        for role in wanted {
            if !self.slots.iter().any(|slot| *slot.role() == role) {
                self.slots.push(Slot::new(role));
            }
        }
    }

    fn trim_logs(&self) {
        for name in self.slots.iter().map(|slot| slot.role().name()).chain([KEEPER.into()]) {
            // The log may not exist yet, and there is nowhere better to report a full disk.
            let _ = log::trim(&self.home.log_file(&name), log::CAP);
        }
    }

    fn roster(&self) -> Roster {
        let members = self.slots.iter().map(|slot| slot.member().clone()).collect();
        Roster {
            keeper: self.identity.clone(),
            stopping: self.stopping,
            folder: Roster::folder_of(self.home).unwrap_or_default(),
            port: self.recipes.port(),
            members,
        }
    }

    fn publish(&mut self) {
        let roster = self.roster();
        let is_current =
            self.published.as_ref() == Some(&roster) && Roster::path(self.home).exists();
        if is_current || self.tenancy.has_lapsed() {
            return;
        }
        match roster.write(self.home) {
            Ok(()) => self.published = Some(roster),
            Err(error) => note(format_args!("{error}")),
        }
    }
}

/// The lock that makes this process its home's only keeper.
struct Tenancy {
    lock: File,
    path: PathBuf,
}

impl Tenancy {
    async fn take(home: &Home) -> Result<Self> {
        let path = home.keeper_lock();
        let lock = files::lock_within(&path, LOCK_PATIENCE).await?;
        Ok(Self { lock, path })
    }

    /// True once the home is deleted, even if another has been made in its place.
    fn has_lapsed(&self) -> bool {
        match (files::if_present(self.path.metadata()), self.lock.metadata()) {
            (Ok(None), _) => true,
            (Ok(Some(there)), Ok(ours)) => (there.dev(), there.ino()) != (ours.dev(), ours.ino()),
            _ => false,
        }
    }
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
    child: Signal,
}

impl Signals {
    fn install() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hangup: signal(SignalKind::hangup())?,
            child: signal(SignalKind::child())?,
        })
    }
}
