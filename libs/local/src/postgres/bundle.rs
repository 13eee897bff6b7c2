//! The Postgres that comes in Wakeline's packages, and the copies of it that a home keeps.
//!
//! A home runs its own copy. So a package that is removed or upgraded neither breaks a running server,
//! nor takes away the only version that can read the home's data.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::account::is_root;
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

    /// Its copy for the cluster in `dir`, which is made if it is missing or damaged.
    pub(super) fn copy_for(&self, dir: &Path) -> Result<Binaries> {
        let copies = dir.join(COPIES);
        files::create_dir(&copies)?;
        if !is_root() {
            return self.copy_in(&copies);
        }
        let (shared, link) = (Path::new(ROOTS_COPIES), copies.join(&self.id));
        open_folder(shared).cannot("create", shared)?;
        let copy = self.copy_in(shared)?;
        if !link.is_symlink() {
            let linked = symlink(shared.join(&self.id), &link).and_then(|()| sync(&copies));
            linked.cannot("create", &link)?;
        }
        Ok(copy)
    }

    fn copy_in(&self, parent: &Path) -> Result<Binaries> {
        let _turn = lock(parent)?;
        let parent = parent.canonicalize().cannot("resolve", parent)?;
        let (draft, copy) = (parent.join(DRAFT), parent.join(&self.id));
        if let Some(working) = Binaries::inspect(copy.join("bin")) {
            return Ok(working);
        }
        // initdb gives the server's path to a shell, between double quotes.
        if parent.to_string_lossy().contains(['$', '`', '"', '\\']) {
            return Err(io::ErrorKind::InvalidFilename).cannot("run initdb from", &parent);
        }
        discard(&copy)?;
        let made = copy_tree(&self.folder, &draft)
            .and_then(|()| fs::rename(&draft, &copy))
            .and_then(|()| sync(&parent))
            .cannot("copy Postgres to", &parent)
            .and_then(|()| {
                let working = Binaries::inspect(copy.join("bin"));
                working.ok_or(io::ErrorKind::PermissionDenied).cannot("run programs in", &parent)
            });
        made.inspect_err(|_| _ = discard(&copy))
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
    let _turn = lock(&dir.join(COPIES))?;
    let is_running = |copy: &Path| copy.canonicalize().is_ok_and(|it| running.dir.starts_with(it));
    entries(dir).filter(|copy| !is_running(copy)).try_for_each(|copy| discard(&copy))
}

/// Deletes a copy if it is there, and any draft beside it.
fn discard(copy: &Path) -> Result<()> {
    let draft = copy.with_file_name(DRAFT);
    files::remove_dir(&draft)?;
    files::if_present(fs::rename(copy, &draft)).cannot("remove", copy)?;
    files::remove_dir(&draft)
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
