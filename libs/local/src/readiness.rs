//! Waiting for a stack to work, and saying why it does not.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use wakeline_client::{Code, JobId};
use wakeline_runner::Spool;

use crate::error::{Context, Error, Result};
use crate::home::Home;
use crate::postgres::Cluster;
use crate::process::{POLL, signal};
use crate::records::{KEEPER, Launch, Member, Role, Roster, StackFile};
use crate::stack::Stack;
use crate::{disk, files, log};

/// Long, because Postgres may be recovering on a slow disk. A crash is reported at once.
const PRIVATE_PATIENCE: Duration = Duration::from_secs(120);
/// For a database or a deployment elsewhere, which is more likely absent than slow.
const OUTSIDE_PATIENCE: Duration = Duration::from_secs(20);
const NOTICEABLE: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// A process that fails this often while we watch is not going to start.
const FAILURES: u32 = 3;

/// A keeper that this process has just started.
pub struct Starting {
    pub keeper: tokio::process::Child,
    pub log_from: u64,
}

impl Starting {
    /// Waits until the home has a keeper on record, be it this one or one that got in first.
    pub async fn until_keeping(mut self, home: &Home) -> Result<()> {
        let deadline = Instant::now() + PRIVATE_PATIENCE;
        loop {
            wait_for_a_move(home).await?;
            let ended = self.keeper.try_wait().cannot("wait for", KEEPER)?;
            if Roster::read(home).is_some_and(|roster| roster.keeper.is_alive()) {
                return Ok(());
            }
            // On a full disk the keeper can neither put itself on record nor say why.
            disk::check(home)?;
            let problem = match ended {
                Some(status) => format!("ended ({status})"),
                None if Instant::now() > deadline => "is still preparing the database".into(),
                None => {
                    tokio::time::sleep(POLL).await;
                    continue;
                }
            };
            return Err(not_ready(home, KEEPER, problem, self.log_from));
        }
    }
}

/// A keeper puts itself on record only after it has moved the database to a newer Postgres, which takes
/// as long as the database is large.
pub async fn wait_for_a_move(home: &Home) -> Result<()> {
    if !Cluster::is_moving(&home.postgres_dir()) {
        return Ok(());
    }
    let (lock, mut say_at) = (home.keeper_lock(), Some(Instant::now() + NOTICEABLE));
    while !files::try_lock(&files::open(&lock)?, &lock)? {
        if Roster::read(home).is_some_and(|roster| roster.keeper.is_alive()) {
            break;
        }
        if say_at.take_if(|at| Instant::now() > *at).is_some() {
            log::note(format_args!("waiting for the database to move to a newer Postgres"));
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// Returns once the services answer and the runner holds its lock.
pub async fn wait(home: &Home, launch: &Launch, starting: Option<Starting>) -> Result<Stack> {
    let log_from = starting.as_ref().map_or(0, |starting| starting.log_from);
    if let Some(starting) = starting {
        starting.until_keeping(home).await?;
    }
    let kept_roster = || {
        let roster = Roster::read(home).filter(|roster| roster.keeper.is_alive());
        roster.ok_or_else(|| not_ready(home, KEEPER, "ended".into(), log_from))
    };
    let first = kept_roster()?;
    signal(&first.keeper, Signal::HUP);
    let is_failing = |member: &Member| {
        let earlier = first.members.iter().find(|earlier| earlier.role == member.role);
        member.failures >= earlier.map_or(0, |earlier| earlier.failures).saturating_add(FAILURES)
    };
    let client = Stack::of(home, launch, &first).client()?.with_timeout(PROBE_TIMEOUT);
    let is_private = launch.settings.has_private_postgres();
    let deadline = Instant::now() + if is_private { PRIVATE_PATIENCE } else { OUTSIDE_PATIENCE };

    loop {
        disk::check(home)?;
        let roster = kept_roster()?;
        let essential = || roster.members.iter().filter(|member| member.role.is_essential());
        let is_late = Instant::now() > deadline;
        if let Some(member) = essential().find(|m| is_failing(m) || is_late && m.living().is_none())
        {
            // A package manager may have taken the server away.
            if is_private {
                Cluster::binaries_for(&home.postgres_dir(), &launch.postgres_search())?;
            }
            return Err(blame(home, &roster, member));
        }
        let Some(core) = roster.core() else {
            tokio::time::sleep(POLL).await;
            continue;
        };

        // "No such job" has been through the listener, any token check and the database.
        let probe = tokio::time::timeout(2 * PROBE_TIMEOUT, client.job(JobId::random())).await;
        let refusal = match probe {
            Ok(Err(error)) if error.is_not_found() => None,
            Ok(Ok(_)) => None,
            Ok(Err(error)) => Some((is_final(&error), error.to_string())),
            Err(_) => Some((false, "no answer came".into())),
        };
        match refusal {
            Some((is_final, cause)) if is_final || is_late => {
                return Err(unanswered(home, launch, &roster, cause));
            }
            Some(_) => {}
            None if runner_holds_lock(home)? => {
                let is_unchanged = roster.core().as_ref() == Some(&core);
                if is_unchanged && (is_late || adapters_are_tried(home, &roster, is_failing)) {
                    core.write(home)?;
                    return Ok(Stack::of(home, launch, &roster));
                }
            }
            None if is_late => {
                return Err(not_ready(home, &Role::Runner.name(), "has not begun".into(), 0));
            }
            None => {}
        }
        tokio::time::sleep(3 * POLL).await;
    }
}

fn is_final(error: &wakeline_client::Error) -> bool {
    use Code::{PermissionDenied, Unauthenticated, Unimplemented};
    matches!(error.code(), Some(Unauthenticated | PermissionDenied | Unimplemented))
}

fn runner_holds_lock(home: &Home) -> Result<bool> {
    let dir = home.jobs_dir();
    Spool::open(&dir).and_then(|spool| spool.has_runner()).cannot("find the runner of", dir)
}

fn adapters_are_tried(home: &Home, roster: &Roster, is_failing: impl Fn(&Member) -> bool) -> bool {
    home.adapters().unwrap_or_default().into_iter().map(Role::Adapter).all(|role| {
        roster.member(&role).is_some_and(|member| member.living().is_some() || is_failing(member))
    })
}

fn unanswered(home: &Home, launch: &Launch, roster: &Roster, cause: String) -> Error {
    if let Some(remote) = &launch.settings.remote {
        return Error::Remote { url: remote.url.clone(), cause };
    }
    let remedy = match launch.settings.database_url {
        Some(_) => "check WAKELINE_DATABASE_URL",
        None => "try `wakeline down`, then `wakeline up`",
    };
    let log_from = roster.member(&Role::Services).map_or(0, |services| services.log_from);
    not_ready(home, &Role::Services.name(), format!("did not serve ({cause}); {remedy}"), log_from)
}

fn blame(home: &Home, roster: &Roster, member: &Member) -> Error {
    let process = member.role.name();
    match (&member.last_failure, roster.member(&Role::Postgres)) {
        (Some(failure), _) => Error::NotReady {
            log: home.log_file(&process),
            process,
            problem: failure.problem.clone(),
            excerpt: failure.excerpt.clone(),
        },
        // The services are held back until Postgres is ready.
        (None, Some(postgres)) if member.role == Role::Services => {
            let problem = "is not ready yet; try again".into();
            not_ready(home, &postgres.role.name(), problem, postgres.log_from)
        }
        (None, _) => not_ready(home, &process, "is not running".into(), member.log_from),
    }
}

fn not_ready(home: &Home, process: &str, problem: String, log_from: u64) -> Error {
    let log = home.log_file(process);
    Error::NotReady { process: process.into(), problem, excerpt: log::excerpt(&log, log_from), log }
}
