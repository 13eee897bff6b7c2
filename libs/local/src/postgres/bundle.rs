//! The Postgres that comes in Wakeline's packages, and the copies of it that a home keeps.
//!
//! A home runs its own copy. So a package that is removed or upgraded neither breaks a running server,
//! nor takes away the only version that can read the home's data.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::binaries::Binaries;
use crate::error::{Context, Result};
use crate::files;

const BESIDE_THE_BINARY: &str = "../libexec/wakeline/postgres";
/// Names one build of Postgres, and so its copy.
const ID: &str = "ID";
const COPIES: &str = "servers";
/// A copy has this name while it is being made or deleted, so that one with a build's name is whole.
const DRAFT: &str = ".draft";
/// Another user runs root's server, and cannot enter root's home. So root's homes link to copies here.
const ROOTS_COPIES: &str = "/var/lib/wakeline-postgres";

#[derive(Clone, Debug)]
pub struct Bundle {
    folder: PathBuf,
    id: String,
}

impl Bundle {
    /// The one that was installed with this `wakeline`, whose path has no links.
    pub fn beside(binary: &Path) -> Option<Self> {
        let folder = binary.parent()?.join(BESIDE_THE_BINARY).canonicalize().ok()?;
        let id = fs::read_to_string(folder.join(ID)).ok()?.trim().to_owned();
        Some(Self { folder, id })
    }

    pub(super) fn programs(&self) -> PathBuf {
        self.folder.join("bin")
    }

    /// The programs of its copy for the cluster in `dir`, made if need be.
    pub(super) fn copy_for(&self, dir: &Path) -> Result<PathBuf> {
        let copies = dir.join(COPIES);
        let copy = copies.join(&self.id);
        if !copy.exists() {
            files::create_dir(&copies)?;
            if rustix::process::geteuid().is_root() {
                let shared = Path::new(ROOTS_COPIES);
                open_folder(shared).cannot("create", shared)?;
                self.copy_into(shared)?;
                // It may lead to a copy that someone has deleted.
                files::remove(&copy)?;
                symlink(shared.join(&self.id), &copy).cannot("create", &copy)?;
                sync(&copies).cannot("sync", &copies)?;
            } else {
                self.copy_into(&copies)?;
            }
        }
        Ok(copy.canonicalize().cannot("resolve", &copy)?.join("bin"))
    }

    fn copy_into(&self, parent: &Path) -> Result<()> {
        let _turn = lock(parent)?;
        let (draft, copy) = (parent.join(DRAFT), parent.join(&self.id));
        if !copy.exists() {
            files::remove_dir(&draft)?;
            copy_tree(&self.folder, &draft)
                .and_then(|()| fs::rename(&draft, &copy))
                .and_then(|()| sync(parent))
                .inspect_err(|_| _ = files::remove_dir(&draft))
                .cannot("copy the package's Postgres to", parent)?;
        }
        Ok(())
    }
}

/// The programs of each copy that the cluster in `dir` has.
pub(super) fn copies_for(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    entries(dir).filter_map(|copy| Some(copy.canonicalize().ok()?.join("bin")))
}

/// If `running` is one of the cluster's copies, deletes the others. Of root's, only the links go.
pub(super) fn forget_copies_but(dir: &Path, running: &Binaries) -> Result<()> {
    if !copies_for(dir).any(|programs| programs == running.dir) {
        return Ok(());
    }
    let copies = dir.join(COPIES);
    let (_turn, draft) = (lock(&copies)?, copies.join(DRAFT));
    files::remove_dir(&draft)?;
    for copy in entries(dir) {
        if !copy.canonicalize().is_ok_and(|copy| running.dir.starts_with(copy)) {
            fs::rename(&copy, &draft).cannot("remove", &copy)?;
            files::remove_dir(&draft)?;
        }
    }
    Ok(())
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(dir.join(COPIES)).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name() != DRAFT).map(|entry| entry.path())
}

fn lock(folder: &Path) -> Result<File> {
    File::open(folder).and_then(|handle| handle.lock().map(|()| handle)).cannot("lock", folder)
}

/// Durably, and readable by all whatever umask the package was installed with.
fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        open_folder(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy_tree(&from.join(&name), &to.join(&name))?;
        }
    } else {
        fs::copy(from, to)?;
        let is_program = to.metadata()?.permissions().mode() & 0o100 != 0;
        fs::set_permissions(to, Permissions::from_mode(if is_program { 0o755 } else { 0o644 }))?;
    }
    sync(to)
}

fn open_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
