//! The lock that keeps a ledger's file to one process.

use std::fs::{File, TryLockError};

/// Linux has two kinds of lock, which do not see each other, and Node can take only the second.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    pub fn take(file: File) -> Result<Self, TryLockError> {
        file.try_lock()?;
        let lock = Self(file);
        #[cfg(target_os = "linux")]
        lock.set_second_kind(nix::libc::F_WRLCK)?;
        Ok(lock)
    }

    #[cfg(target_os = "linux")]
    fn set_second_kind(&self, to: nix::libc::c_int) -> Result<(), TryLockError> {
        use nix::{errno::Errno, fcntl, libc};
        let (l_type, l_whence) = (to as _, libc::SEEK_SET as _);
        let whole = libc::flock { l_type, l_whence, l_start: 0, l_len: 0, l_pid: 0 };
        fcntl::fcntl(&self.0, fcntl::F_OFD_SETLK(&whole)).map(drop).map_err(|errno| match errno {
            Errno::EAGAIN | Errno::EACCES => TryLockError::WouldBlock,
            errno => TryLockError::Error(errno.into()),
        })
    }
}

/// Closing is not enough: a child that any thread is starting shares the locks until its exec.
impl Drop for Lock {
    fn drop(&mut self) {
        #[cfg(target_os = "linux")]
        let _ = self.set_second_kind(nix::libc::F_UNLCK);
        _ = self.0.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_free_once_dropped_though_a_child_still_has_the_file_open() {
        let path = tempfile::NamedTempFile::new().unwrap();
        let take = || Lock::take(File::create(&path).unwrap());
        let first = take().unwrap();
        let _childs = first.0.try_clone().unwrap();
        assert!(matches!(take(), Err(TryLockError::WouldBlock)));
        drop(first);
        take().unwrap();
    }
}
