//! A host process from outside: starting it, freezing it, and knowing what it died in the middle of.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde::Deserialize;
use serde_json::Value;
use wakeline_client::{DeliveryId, LedgerId};
use wakeline_harness::{Process, eventually};

use crate::{
    agent::{BRIEF_VARIABLE, Brief},
    freeze::Frozen,
};

pub struct HostProcess {
    pub process: Process,
    brief: Brief,
    log: PathBuf,
    /// Starts that an earlier life of this host left unfinished.
    abandoned: BTreeSet<DeliveryId>,
}

#[derive(Clone, Copy)]
pub enum Moment {
    Any,
    BetweenStarts,
    /// The ledger's `starting` is not enough: the SDK can deny a start that it has yet to call.
    InTheAgentsStart,
}

#[derive(Deserialize)]
struct LedgerHeader {
    ledger_id: LedgerId,
}

#[derive(Deserialize)]
struct LedgerRecord {
    delivery_id: DeliveryId,
    mark: Value,
}

impl HostProcess {
    pub fn spawn(brief: Brief, log: PathBuf) -> Self {
        Self { process: spawn(&brief, &log), brief, log, abandoned: BTreeSet::new() }
    }

    pub fn respawn(&mut self) {
        self.brief.seed = self.brief.seed.wrapping_add(1);
        self.process = spawn(&self.brief, &self.log);
    }

    /// SIGKILL, at the first such moment. Returns the starts in progress.
    ///
    /// The host is frozen while they are read, so they are exactly those that it dies in.
    pub async fn kill_at(&mut self, moment: Moment) -> Vec<DeliveryId> {
        eventually("the moment to kill a host", async || {
            let frozen = Frozen::child(self.process.pid()).await;
            let starting = self.starts_in_progress();
            let has_come = match moment {
                Moment::Any => true,
                Moment::BetweenStarts => starting.is_empty(),
                Moment::InTheAgentsStart => {
                    let calls = fs::read_to_string(self.brief.calls()).unwrap_or_default();
                    starting.iter().any(|id| calls.contains(&id.to_string()))
                }
            };
            if !has_come {
                return Err(starting);
            }
            frozen.kill();
            self.process.kill();
            self.abandoned.extend(&starting);
            Ok(starting)
        })
        .await
    }

    /// Removes a dead host's ledger, if it had made one.
    pub fn wipe_ledger(&self) -> Option<LedgerId> {
        let text = fs::read_to_string(&self.brief.ledger).ok()?;
        fs::remove_file(&self.brief.ledger).unwrap();
        Some(serde_json::from_str::<LedgerHeader>(text.lines().next()?).unwrap().ledger_id)
    }

    /// A start lasts from one write of the ledger to another, which is longer than the agent's part.
    fn starts_in_progress(&self) -> Vec<DeliveryId> {
        let text = fs::read_to_string(&self.brief.ledger).unwrap_or_default();
        let batch = |line| serde_json::from_str::<Vec<LedgerRecord>>(line).unwrap();
        let mut starting = BTreeSet::new();
        for LedgerRecord { delivery_id, mark } in text.lines().skip(1).flat_map(batch) {
            match mark.as_str() {
                Some("starting") => starting.insert(delivery_id),
                _ => starting.remove(&delivery_id),
            };
        }
        starting.difference(&self.abandoned).copied().collect()
    }
}

fn spawn(brief: &Brief, log: &Path) -> Process {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "as_a_host", "--nocapture"]).stdin(Stdio::piped());
    command.env_clear().env("HOME", brief.ledger.parent().unwrap());
    command.env(BRIEF_VARIABLE, serde_json::to_string(brief).unwrap());
    Process::spawn(command, log)
}
