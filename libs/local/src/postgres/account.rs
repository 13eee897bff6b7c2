//! Who Postgres runs as, and how it reaches its data.
//!
//! Postgres refuses root, and no other user can walk a path through root's 0700 folders. So root
//! opens the data folder and hands over the descriptor. Linux resolves `/proc/self/fd/N` straight
//! to that folder without consulting its parents, and `..` still stops at the first closed one.
//! The data stays inside the home, and no folder's mode changes.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::error::{Context, Error, Result};

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[derive(Clone, Copy, Debug)]
pub enum Account {
    Caller,
    Unprivileged { uid: u32, gid: u32 },
}

impl Account {
    pub fn choose() -> Result<Self> {
        if !is_root() {
            return Ok(Self::Caller);
        }
        if !Path::new("/proc/self/fd").is_dir() {
            let problem = "on this system no other user can reach root's folders".into();
            return Err(Error::Root { problem });
        }
        ["postgres", "nobody"]
            .iter()
            .find_map(|user| {
                Some(Self::Unprivileged { uid: id("-u", user)?, gid: id("-g", user)? })
            })
            .ok_or_else(|| Error::Root {
                problem: "there is no user `postgres` or `nobody`".into(),
            })
    }

    /// The account that owns an existing cluster. Installing a package may add a better one
    /// later, but Postgres accepts only the owner.
    pub fn owning(data: &Path) -> Result<Self> {
        use std::os::unix::fs::MetadataExt;
        if !is_root() {
            return Ok(Self::Caller);
        }
        let owner = data.metadata().cannot("read", data)?;
        if owner.uid() == 0 {
            let problem =
                format!("{} belongs to root (was it copied without `cp -a`?)", data.display());
            return Err(Error::Root { problem });
        }
        Ok(Self::Unprivileged { uid: owner.uid(), gid: owner.gid() })
    }

    pub fn take_over(self, dir: &Path) -> Result<()> {
        match self {
            Self::Caller => Ok(()),
            Self::Unprivileged { uid, gid } => {
                std::os::unix::fs::chown(dir, Some(uid), Some(gid)).cannot("hand over", dir)
            }
        }
    }

    /// `program -D data` as this account, in a clean environment. `handle` is `data`, open; the
    /// program and all its children hold it for as long as they live.
    pub fn command(self, program: &Path, data: &Path, handle: File) -> Command {
        // The standard library passes on only the three standard descriptors, and initdb gives
        // its children another stdin. The shell moves ours out of the way, and becomes the program.
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"exec "$0" "$@" 9<&0 </dev/null"#]).arg(program).stdin(handle);
        command.env_clear().env("LC_ALL", "C").current_dir("/").arg("-D");
        match self {
            Self::Caller => command.arg(data),
            Self::Unprivileged { uid, gid } => command.arg("/proc/self/fd/9").uid(uid).gid(gid),
        };
        command
    }
}

fn id(flag: &str, user: &str) -> Option<u32> {
    let output =
        Command::new("id").args([flag, user]).env("PATH", "/usr/bin:/bin").output().ok()?;
    String::from_utf8_lossy(&output.stdout).trim().parse().ok()
}
