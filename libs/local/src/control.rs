//! Starting and stopping a home's stack. One lock puts all who try in a line.

use std::fs::File;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;

use crate::binary::Build;
use crate::error::{Context, Result};
use crate::home::{Home, SOCKET};
use crate::nothing_open::NothingOpen;
use crate::postgres::Cluster;
use crate::readiness::{self, Starting};
use crate::records::{DownAsked, KEEPER, Launch, Manner, Roster, StackFile, Verified};
use crate::settings::StackSettings;
use crate::stack::{Stack, status};
use crate::{disk, environment, files, log, sandbox};

const TURN_PATIENCE: Duration = Duration::from_secs(300);
/// Time for the keeper to give each of its children their own grace.
const KEEPER_GRACE: Duration = Duration::from_secs(120);

/// As [`up`], but trusts a stack whose processes are still the ones that `up` last saw working.
/// That takes no lock and makes no call.
pub async fn ensure(home: &Home, settings: &StackSettings) -> Result<Stack> {
    sandbox::check(home)?;
    // The caller may be about to open some, and the keeper's next look may come too late.
    _ = NothingOpen::of(home).withdraw();
    if let (Some(launch), Some(roster)) = (Launch::read(home), Roster::read(home))
        && roster.core().is_some_and(|core| Verified::read(home) == Some(core))
        && !DownAsked::path(home).exists()
        && can_stay(home, &launch)
        && launch.settings.must_serve(settings).is_ok()
    {
        return Ok(Stack::of(home, &launch, &roster));
    }
    up(home, settings).await
}

/// Starts whatever is not running, and returns when the stack is ready. Safe to repeat and to race.
///
/// A running stack keeps the settings that it was started with, and its binary unless ours is newer.
/// One whose token has been revoked gives way to a caller with another.
pub async fn up(home: &Home, settings: &StackSettings) -> Result<Stack> {
    sandbox::check(home)?;
    home.create()?;
    let _turn = take_turn(home).await?;
    disk::make_room(home)?;
    bring_up(home, settings).await.map_err(|error| disk::blame_if_short(home, error))
}

async fn bring_up(home: &Home, settings: &StackSettings) -> Result<Stack> {
    let last = Launch::read(home);
    if let (Some(last), Some(stack)) = (&last, status(home))
        && last.settings.has_other_token_than(settings)
        && stack.is_locked_out().await
    {
        stop_processes(home).await?;
    }
    let was_stopped = DownAsked::path(home).exists();
    let roster = Roster::read(home).filter(Roster::has_survivors);
    if let (Some(running), Some(roster), false) = (&last, &roster, was_stopped) {
        running.settings.must_serve(settings)?;
        return if roster.is_kept() && can_stay(home, running) {
            readiness::wait(home, running, None).await
        } else {
            disk::budget(settings)?;
            let mut launch = Launch { build: newest_build(Some(running))?, ..running.clone() };
            disk::keep_budget(&mut launch.settings, settings);
            let starting = start(home, &launch).await?;
            readiness::wait(home, &launch, Some(starting)).await
        };
    }

    let directory = std::env::current_dir().ok();
    let launch = Launch {
        // After `down`, any binary may start the stack: that is the way to go back a version.
        build: newest_build(last.as_ref().filter(|_| !was_stopped))?,
        settings: settings.completed(last.as_ref().map(|last| &last.settings))?,
        environment: environment::inherit(&environment::current(), directory.as_deref()),
    };
    let starting = start(home, &launch).await?;
    let outcome = readiness::wait(home, &launch, Some(starting)).await;
    // Settings that have never worked must not stand in the way of better ones. With those that
    // have, the keeper goes on trying: a long recovery or an outage will pass.
    if outcome.is_err() && last.as_ref().is_none_or(|last| last.settings != launch.settings) {
        stop(home).await?;
        match last {
            Some(last) => last.write(home)?,
            None => files::remove(&Launch::path(home))?,
        }
        if !was_stopped {
            files::remove(&DownAsked::path(home))?;
        }
    }
    outcome
}

/// Stops the stack, and returns what was running once all of it is gone. Jobs go on, and their
/// results wait on disk until the next start.
pub async fn down(home: &Home) -> Result<Option<Stack>> {
    if !home.stack_dir().exists() {
        return Ok(None);
    }
    sandbox::check(home)?;
    let _turn = take_turn(home).await?;
    let was = status(home);
    stop(home).await?;
    Ok(was)
}

/// Starts a dead stack as it was last started, unless `down` was asked. Nothing is taken from this
/// process's environment, which is a job's.
pub async fn revive(home: &Home) -> Result<()> {
    let dead_launch = || {
        let is_kept = Roster::read(home).is_some_and(|roster| roster.is_kept());
        Launch::read(home).filter(|_| !is_kept && !DownAsked::path(home).exists())
    };
    if dead_launch().is_none() {
        return Ok(());
    }
    sandbox::check(home)?;
    let _turn = take_turn(home).await?;
    let Some(last) = dead_launch() else { return Ok(()) };
    disk::make_room(home)?;
    let launch = Launch { build: newest_build(Some(&last))?, ..last };
    start(home, &launch).await?.until_keeping(home).await
}

/// As [`revive`], unless the stack had no wake to deliver when it died.
pub async fn resume(home: &Home) -> Result<()> {
    if NothingOpen::of(home).is_noted() { Ok(()) } else { revive(home).await }
}

/// The variables of `settings` that the stack was not started with.
pub fn not_in_effect(home: &Home, settings: &StackSettings) -> Vec<String> {
    let running = Launch::read(home).map(|launch| launch.settings.variables).unwrap_or_default();
    let differing =
        settings.variables.iter().filter(|(name, value)| running.get(*name) != Some(value));
    differing.map(|(name, _)| name.clone()).collect()
}

async fn take_turn(home: &Home) -> Result<File> {
    let turn = files::lock_within(&home.stack_dir().join("control.lock"), TURN_PATIENCE).await?;
    // Whoever began it may have been interrupted.
    readiness::wait_for_a_move(home).await?;
    Ok(turn)
}

/// Only a new keeper makes the socket again.
fn can_stay(home: &Home, launch: &Launch) -> bool {
    let is_reachable = launch.settings.remote.is_some() || home.path().join(SOCKET).exists();
    is_reachable && newer_than(launch).is_none()
}

/// This binary, if it should replace the stack's.
fn newer_than(launch: &Launch) -> Option<Build> {
    Build::current().ok().filter(|ours| ours.is_newer_than(&launch.build))
}

fn newest_build(last: Option<&Launch>) -> Result<Build> {
    match last.filter(|last| last.build.is_on_disk()) {
        Some(last) => Ok(newer_than(last).unwrap_or_else(|| last.build.clone())),
        None => Build::installed(),
    }
}

/// Replaces whatever is left of the stack with a new keeper.
async fn start(home: &Home, launch: &Launch) -> Result<Starting> {
    // What can be known to fail is checked before anything is stopped.
    if launch.settings.has_private_postgres() {
        Cluster::binaries_for(&home.postgres_dir(), &launch.postgres_search())?;
    }
    if launch.settings.remote.is_none() {
        home.token()?;
    }
    stop_processes(home).await?;
    home.create()?;
    launch.write(home)?;
    files::remove(&DownAsked::path(home))?;

    let mut command = launch.command(&launch.build.path, home);
    command.args(["internal", KEEPER]).stdin(Stdio::null());
    let log_from = log::attach(&mut command, &home.log_file(KEEPER))?;
    // Whoever waits for the end of our caller's pipes must not wait for the stack.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let keeper =
        tokio::process::Command::from(command).spawn().cannot("run", &launch.build.path)?;
    Ok(Starting { keeper, log_from })
}

async fn stop(home: &Home) -> Result<()> {
    // First, so that no job revives the stack, and so that a keeper not yet on record stops too.
    let recorded = DownAsked.write(home);
    stop_processes(home).await.and(recorded)
}

async fn stop_processes(home: &Home) -> Result<()> {
    if let Some(roster) = Roster::read(home) {
        crate::process::stop(&roster.keeper, KEEPER, Signal::TERM, KEEPER_GRACE).await?;
    }
    // Read again: the keeper may have started a child before it heard us.
    match Roster::read(home) {
        Some(roster) => roster.stop_members(Manner::Graceful).await,
        None => Ok(()),
    }
}
