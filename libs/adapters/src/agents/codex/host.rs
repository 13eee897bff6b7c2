//! The host for one Codex profile.

use std::{path::PathBuf, pin::pin, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::{
    sync::{Notify, Semaphore},
    time::{Instant, sleep},
};
use wakeline_client::{Client, Host, HostOptions, Ledger, TurnReporter};
use wakeline_domain::{Answer, ConversationId, Delivery, TurnState, Wake};

use super::{
    NAME, exec,
    follow::{Follower, Sighting},
    location::Location,
    reach::{self, Unreachable},
    rpc::{CallError, Connection},
    thread::{Place, Thread},
};
use crate::{
    Error, Result, adapter::GATHERING_WINDOW, heading::headed, host_record::HostRecord,
    postponed::Postponed, stamp::Stamp,
};

const CAPABILITY_REVISION: u32 = 1;
/// Each start or look may run a Codex. They are bounded apart, so that no look delays a wake.
const STARTS_AT_ONCE: u32 = 2;
const LOOKS_AT_ONCE: usize = 1;
/// While Codex is unsupported: how often its files are checked, and how often it is asked anyway,
/// since a version manager's shim stays the same through an upgrade.
const UPGRADE_GLANCE: Duration = Duration::from_secs(2);
const UPGRADE_PROBE: Duration = Duration::from_secs(600);

/// Attaches as a host until `shutdown`, and afresh whenever Codex's support for wakes changes.
pub async fn serve(
    record: HostRecord,
    client: Client,
    shutdown: impl Future<Output = ()>,
) -> Result<()> {
    let codex = CodexHost {
        record,
        looks: Arc::new(Semaphore::new(LOOKS_AT_ONCE)),
        lost_support: Arc::default(),
        postponed: Arc::default(),
    };
    let shutdown = pin!(shutdown);
    let shutdown = shutdown.shared();
    loop {
        let binaries = codex.binaries();
        let unsupported = tokio::select! {
            biased;
            () = shutdown.clone() => return Ok(()),
            unsupported = codex.why_unsupported() => unsupported,
        };
        let mut options = HostOptions::new(codex.record.name().clone())
            .adapter(NAME, CAPABILITY_REVISION)
            .gathering_window(GATHERING_WINDOW)
            .concurrency(STARTS_AT_ONCE);
        if let Some(why) = &unsupported {
            tracing::warn!("cannot wake Codex: {why}");
            options = options.unsupported(why);
        }
        let leave = async {
            tokio::select! {
                () = shutdown.clone() => {}
                () = codex.lost_support.notified(), if unsupported.is_none() => {}
                () = codex.changes_from(&unsupported, binaries), if unsupported.is_some() => {}
            }
        };
        let ledger = Ledger::open_or_replace(codex.record.ledger_path())?;
        client.attach(options, ledger, codex.clone(), leave).await?;
    }
}

#[derive(Clone)]
struct CodexHost {
    record: HostRecord,
    looks: Arc<Semaphore>,
    lost_support: Arc<Notify>,
    postponed: Arc<Postponed>,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error(transparent)]
    HostRecord(#[from] Error),
    #[error("{}", .0.explain())]
    Reach(#[from] Unreachable),
    #[error(transparent)]
    Call(#[from] CallError),
}

impl Problem {
    fn is_unsupported(&self) -> bool {
        matches!(self, Self::Reach(cause) if cause.is_lasting())
    }
}

impl CodexHost {
    /// Read for each use, since any `wakeline run` may have found a better Codex.
    fn location(&self) -> Result<Location> {
        self.record.read()
    }

    async fn connect(&self) -> Result<Connection, Problem> {
        Ok(reach::connect(&self.location()?).await?)
    }

    async fn why_unsupported(&self) -> Option<String> {
        match self.connect().await {
            Ok(connection) => {
                connection.close().await;
                None
            }
            Err(problem) => problem.is_unsupported().then(|| problem.to_string()),
        }
    }

    /// Whatever could serve a wake: each binary, and the daemon's socket.
    fn binaries(&self) -> Vec<(Option<Stamp>, PathBuf)> {
        let Ok(location) = self.location() else { return Vec::new() };
        let paths = location.programs().into_iter().chain([location.profile.daemon_socket()]);
        paths.map(|path| (Stamp::of(&path), path)).collect()
    }

    async fn changes_from(
        &self,
        verdict: &Option<String>,
        mut seen: Vec<(Option<Stamp>, PathBuf)>,
    ) {
        loop {
            let overdue = Instant::now() + UPGRADE_PROBE;
            while self.binaries() == seen && Instant::now() < overdue {
                sleep(UPGRADE_GLANCE).await;
            }
            seen = self.binaries();
            if self.why_unsupported().await != *verdict {
                return;
            }
        }
    }

    fn why_not_now(&self, thread: &ConversationId) -> Option<Answer> {
        let why = "`codex exec` has the thread open, and would drop the wake; it is queued once that exits";
        exec::has_open(&self.location().ok()?.profile, thread).then(|| Answer::not_now(why))
    }

    async fn look(&self, delivery: &Delivery) -> Result<Sighting, Problem> {
        let _turn = self.looks.acquire().await;
        let mut connection = self.connect().await?;
        let mut thread = Thread { connection: &mut connection, delivery };
        let sighting = async {
            let summary = thread.summary().await?;
            let file = summary.path.and_then(|path| Stamp::of(&path).map(|stamp| (path, stamp)));
            Ok(Sighting { place: thread.locate().await?, activity: summary.status, file })
        }
        .await;
        connection.close().await;
        sighting
    }
}

impl Host for CodexHost {
    async fn start(&self, wake: &Wake) -> Answer {
        let mut connection = match self.connect().await {
            Ok(connection) => connection,
            Err(problem) => {
                if problem.is_unsupported() {
                    self.lost_support.notify_one();
                }
                return Answer::failed(problem.to_string());
            }
        };
        let id = &wake.delivery.conversation_id;
        let answer = match self.why_not_now(id) {
            Some(refusal) => self.postponed.give(id, refusal).await,
            None => {
                Thread { connection: &mut connection, delivery: &wake.delivery }
                    .enqueue(&headed(wake))
                    .await
            }
        };
        connection.close().await;
        answer
    }

    async fn ready(&self, id: &ConversationId) {
        // Only the dispatcher's probe finds room in a full queue.
        if !self.postponed.has_given(id).await {
            return std::future::pending().await;
        }
        self.postponed.until_changed(id, || async { self.why_not_now(id) }).await;
    }

    async fn find(&self, delivery: &Delivery) -> bool {
        match self.look(delivery).await {
            Ok(sighting) => !matches!(sighting.place, Place::Nowhere { .. }),
            Err(problem) => {
                tracing::warn!(delivery = %delivery.id, "cannot look for the wake: {problem}");
                false
            }
        }
    }

    async fn follow(&self, delivery: &Delivery, reporter: TurnReporter) {
        let mut follower = Follower::default();
        loop {
            match self.look(delivery).await {
                Ok(sighting) => {
                    if let Some(turn) = follower.see(&delivery.conversation_id, sighting) {
                        reporter.report(turn.state, turn.detail);
                        if turn.state.is_over() {
                            return;
                        }
                    }
                }
                Err(Problem::Call(CallError::Rejected(why))) if why.is_unknown_thread() => {
                    return reporter.report(TurnState::Errored, "the thread was deleted");
                }
                Err(problem) => {
                    tracing::warn!(delivery = %delivery.id, "cannot follow the turn: {problem}");
                    follower.failed_to_look();
                }
            }
            follower.until_next_look().await;
        }
    }
}
