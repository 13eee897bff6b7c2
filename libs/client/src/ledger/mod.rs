//! Where a host's ledger is kept. Its rules are in [`wakeline_domain::ledger`].

mod file;
mod journal;
mod lock;
#[cfg(feature = "postgres")]
mod postgres;
mod store;
#[cfg(test)]
mod tests;
#[cfg(all(test, target_os = "linux"))]
mod traces;

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use file::LedgerFile;
pub(crate) use journal::Journal;
#[cfg(feature = "postgres")]
pub use postgres::PostgresLedger;
pub(crate) use store::AnyStore;
pub use store::{LedgerStore, StoreError};
use wakeline_domain::ledger::{self, Record};

use crate::LedgerId;

/// A host's memory of the deliveries that it has started or refused.
#[derive(Debug)]
pub struct Ledger {
    pub(crate) rules: ledger::Ledger,
    file: Option<LedgerFile>,
    keep: usize,
    pub(crate) place: Place,
}

/// Where the record that a turn may have begun is kept.
#[derive(Debug, Clone)]
pub(crate) enum Place {
    Memory,
    File(Journal),
    Wakeline,
    Database(Arc<dyn AnyStore>),
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LedgerError {
    #[error("another process holds the ledger {0}; give each host process a ledger of its own")]
    Locked(PathBuf),
    #[error(
        "the ledger {path} is damaged at line {line} ({cause}); move it away to start a new one, \
         which is safe but cannot settle the deliveries that this one left unknown"
    )]
    Damaged { path: PathBuf, line: usize, cause: String },
    #[error("the ledger {path} has format {format}, which needs a newer release of Wakeline")]
    TooNew { path: PathBuf, format: u32 },
    #[error("cannot use the ledger {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot use the ledger in the host's database: {0}")]
    Store(StoreError),
}

impl Ledger {
    const KEEP: usize = 10_000;

    fn new(id: LedgerId, place: Place) -> Self {
        Self { rules: ledger::Ledger::new(id), file: None, keep: Self::KEEP, place }
    }

    /// The ledger that the dispatcher keeps, for replicas with no disk. Each start then waits for a
    /// call to it, and one replica makes those calls one at a time.
    pub fn in_wakeline() -> Self {
        Self::new(LedgerId::random(), Place::Wakeline)
    }

    /// A ledger beside the host's messages, which all of its replicas share. [`Host::start`](crate::Host::start)
    /// must record each wake in the transaction that stores its message. Then none is left unknown.
    pub async fn in_database(store: impl LedgerStore) -> Result<Self, LedgerError> {
        let id = store.id().await.map_err(LedgerError::Store)?;
        Ok(Self::new(id, Place::Database(Arc::new(store))))
    }

    /// Opens and locks the ledger in this file, or makes one. Never restore it from a backup or
    /// copy it to a second host: an old copy would deny turns that began.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, LedgerError> {
        let (file, rules) = LedgerFile::open(path.as_ref())?;
        Ok(Self {
            rules,
            place: Place::File(file.journal.clone()),
            file: Some(file),
            keep: Self::KEEP,
        })
    }

    /// As [`Self::open`], but a damaged file is renamed to `NAME.damaged` and a new ledger begun. That
    /// doubles no turn, since a new ledger says "cannot tell" of the old one's deliveries.
    pub fn open_or_replace(path: impl AsRef<Path>) -> Result<Self, LedgerError> {
        let path = path.as_ref();
        match Self::open(path) {
            Err(LedgerError::Damaged { line, cause, .. }) => {
                tracing::warn!(
                    "{} is damaged at line {line} ({cause}); starting a new one",
                    path.display()
                );
                std::fs::rename(path, path.with_added_extension("damaged"))
                    .map_err(|cause| LedgerError::Io { path: path.into(), cause })?;
                Self::open(path)
            }
            opened => opened,
        }
    }

    /// A ledger that dies with the process. No turn is ever doubled, but a crash leaves the open
    /// deliveries unknown unless [`Host::find`](crate::Host::find) finds them.
    pub fn in_memory() -> Self {
        Self::new(LedgerId::random(), Place::Memory)
    }

    /// Sets how many of the newest deliveries are remembered, at least. The default is 10,000.
    pub fn keep(self, deliveries: usize) -> Self {
        Self { keep: deliveries, ..self }
    }

    pub fn id(&self) -> LedgerId {
        self.rules.id()
    }

    /// Makes the records durable with one sync. After an error the ledger must not be used.
    pub(crate) async fn commit(mut self, records: Vec<Record>) -> Result<Self, LedgerError> {
        if records.is_empty() {
            return Ok(self);
        }
        let pruned = self.rules.records().len() > self.keep.saturating_mul(2);
        if pruned {
            self.rules.prune(self.keep);
        }
        let Some(mut file) = self.file.take() else { return Ok(self) };
        let write = tokio::task::spawn_blocking(move || {
            file.write(&records, pruned.then_some(&self.rules))?;
            Ok(Self { file: Some(file), ..self })
        });
        write.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}
