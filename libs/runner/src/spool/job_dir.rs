//! One job's folder.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use tempfile::NamedTempFile;

use super::{
    append_private, create_private_dir, fifo, if_found,
    stored::{self, Found, Starting, Stored, StoredJob},
};

/// Locked by whoever may still write to the folder. It is also the supervisor's stderr.
pub const LOCK: &str = "supervisor.lock";
const STOP: &str = "stop";

#[derive(Debug, Clone)]
pub struct JobDir(PathBuf);

impl JobDir {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn create(&self, record: &StoredJob) -> io::Result<File> {
        create_private_dir(&self.0)?;
        let lock = self.lock()?;
        fifo::create(&self.0.join(STOP))?;
        self.write(record)?;
        Ok(lock)
    }

    pub fn lock(&self) -> io::Result<File> {
        let lock = append_private(&self.0.join(LOCK))?;
        lock.lock().map(|()| lock)
    }

    /// Whether the job's launcher or supervisor is alive.
    pub fn is_owned(&self) -> io::Result<bool> {
        if_found(File::open(self.0.join(LOCK)))?.map_or(Ok(false), Self::is_held)
    }

    /// Probes with a shared lock, so that two who probe do not take each other for the owner.
    pub fn is_held(lock: File) -> io::Result<bool> {
        match lock.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Lost if the supervisor is not listening yet, so ask until the job ends.
    pub fn ask_to_stop(&self) {
        fifo::send(&self.0.join(STOP), b"\n");
    }

    pub fn stop_requests(&self) -> io::Result<File> {
        fifo::open(&self.0.join(STOP))
    }

    pub fn has<T: Stored>(&self) -> io::Result<bool> {
        self.0.join(T::FILE).try_exists()
    }

    pub fn read<T: Stored>(&self) -> io::Result<Found<T>> {
        if_found(fs::read(self.0.join(T::FILE)))?
            .map_or(Ok(Found::Absent), |json| stored::decode(&json))
    }

    /// Readers see all of the file or none of it.
    pub fn write<T: Stored>(&self, value: &T) -> io::Result<()> {
        self.draft(value)?.persist(self.0.join(T::FILE))?;
        Ok(())
    }

    /// As `write`, and the file survives a power cut.
    pub fn commit<T: Stored>(&self, value: &T) -> io::Result<()> {
        // Opened first, because the runner may move the folder as soon as a result shows.
        let dir = File::open(&self.0)?;
        let draft = self.draft(value)?;
        draft.as_file().sync_all()?;
        draft.persist(self.0.join(T::FILE))?;
        dir.sync_all()
    }

    /// Records the start, once the folder and its record would survive a power cut. A launcher leaves
    /// this to the supervisor, so that its caller does not wait for the disk.
    pub fn commit_start(&self) -> io::Result<()> {
        File::open(self.0.join(StoredJob::FILE))?.sync_all()?;
        File::open(self.0.join(".."))?.sync_all()?;
        self.commit(&Starting { at: SystemTime::now() })
    }

    fn draft<T: Stored>(&self, value: &T) -> io::Result<NamedTempFile> {
        let mut draft = NamedTempFile::new_in(&self.0)?;
        draft.write_all(&stored::encode(value)?)?;
        Ok(draft)
    }
}
