//! A ledger on disk: a header line, then one JSON array of records for each sync.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use wakeline_domain::{
    LedgerId, Timestamp,
    ledger::{Ledger, Mark, Record},
};

use super::{LedgerError, journal::Journal, lock::Lock};

const FORMAT: u32 = 1;

#[derive(Deserialize)]
struct Format {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    ledger_id: LedgerId,
    horizon: Option<Timestamp>,
}

#[derive(Debug)]
pub struct LedgerFile {
    path: PathBuf,
    file: File,
    pub journal: Journal,
    /// On a file of its own, because pruning replaces the ledger's.
    _lock: Lock,
}

impl LedgerFile {
    pub fn open(path: &Path) -> Result<(Self, Ledger), LedgerError> {
        let path = std::path::absolute(path).map_err(at(path))?;
        fs::create_dir_all(folder(&path)).map_err(at(&path))?;
        let lock = File::create(path.with_added_extension("lock")).map_err(at(&path))?;
        let lock = Lock::take(lock).map_err(|error| match error {
            TryLockError::WouldBlock => LedgerError::Locked(path.clone()),
            TryLockError::Error(cause) => at(&path)(cause),
        })?;
        let (journal, remains) =
            Journal::open(&path.with_added_extension("boot")).map_err(at(&path))?;
        let (mut ledger, has_lost_records) = match fs::read(&path) {
            Ok(bytes) if !bytes.is_empty() => {
                let (ledger, is_torn) = parse(&path, &bytes)?;
                (ledger, is_torn || bytes.len() < remains.length)
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(at(&path)(error)),
            _ => (Ledger::new(LedgerId::random()), false),
        };
        remains.uncalled.into_iter().for_each(|id| ledger.never_began(id));
        if has_lost_records {
            tracing::warn!(
                "the end of {} is missing, so it cannot tell of the deliveries that were open",
                path.display()
            );
            ledger.rename(LedgerId::random());
        } else {
            journal.note_length(0).map_err(at(&path))?;
        }
        // This also syncs what a killed process had only written.
        let file = rewrite(&path, &ledger).map_err(at(&path))?;
        file.metadata().and_then(|it| journal.restart(it.len())).map_err(at(&path))?;
        Ok((Self { path, file, journal, _lock: lock }, ledger))
    }

    /// Stores the records, or with `pruned` stores all of that ledger in one atomic step.
    pub fn write(
        &mut self,
        records: &[Record],
        pruned: Option<&Ledger>,
    ) -> Result<(), LedgerError> {
        self.try_write(records, pruned).map_err(at(&self.path))
    }

    fn try_write(&mut self, records: &[Record], pruned: Option<&Ledger>) -> io::Result<()> {
        let starts = records.iter().filter(|record| record.mark == Mark::Starting);
        self.journal.expect(starts.map(|record| record.delivery_id).collect())?;
        if let Some(ledger) = pruned {
            self.journal.note_length(0)?;
            self.file = rewrite(&self.path, ledger)?;
        } else {
            write_line(&mut self.file, &records)?;
            self.file.sync_data()?;
        }
        self.journal.note_length(self.file.metadata()?.len())
    }
}

/// Also says whether its last line is torn.
fn parse(path: &Path, bytes: &[u8]) -> Result<(Ledger, bool), LedgerError> {
    let damaged = |line| {
        move |cause: serde_json::Error| LedgerError::Damaged {
            path: path.to_owned(),
            line,
            cause: cause.to_string(),
        }
    };
    let mut lines = bytes.split_inclusive(|&byte| byte == b'\n').zip(1..).peekable();
    let first = lines.next().unwrap_or_default().0;
    let Format { format } = serde_json::from_slice(first).map_err(damaged(1))?;
    if format > FORMAT {
        return Err(LedgerError::TooNew { path: path.to_owned(), format });
    }
    let header: Header = serde_json::from_slice(first).map_err(damaged(1))?;

    let (mut records, mut is_torn) = (Vec::new(), false);
    while let Some((line, number)) = lines.next() {
        // A crash can leave the last write short, or with holes. So can a disk, long after the write.
        let torn = lines.peek().is_none() && (!line.ends_with(b"\n") || line.contains(&0));
        match serde_json::from_slice::<Vec<Record>>(line) {
            Ok(batch) => records.extend(batch),
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(_) if torn => is_torn = true,
            Err(cause) => return Err(damaged(number)(cause)),
        }
    }
    Ok((Ledger::restore(header.ledger_id, header.horizon, records), is_torn))
}

fn rewrite(path: &Path, ledger: &Ledger) -> io::Result<File> {
    let mut scratch = NamedTempFile::new_in(folder(path))?;
    let header = Header { format: FORMAT, ledger_id: ledger.id(), horizon: ledger.horizon() };
    write_line(scratch.as_file_mut(), &header)?;
    if ledger.records().len() > 0 {
        write_line(scratch.as_file_mut(), &ledger.records().collect::<Vec<_>>())?;
    }
    scratch.as_file().sync_all()?;
    let file = scratch.persist(path)?;
    File::open(folder(path))?.sync_all()?;
    Ok(file)
}

fn write_line(file: &mut File, value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    file.write_all(&line)
}

fn folder(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn at(path: &Path) -> impl Fn(io::Error) -> LedgerError {
    |cause| LedgerError::Io { path: path.to_owned(), cause }
}
