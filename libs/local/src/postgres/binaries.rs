use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::bundle::{Bundle, copies_for};
use super::remedy::{self, install_command};
use crate::binary::Build;
use crate::error::{Error, Result};
use crate::log::note;

const OLDEST_MAJOR: u32 = 15;

/// Where packages put Postgres: a folder, how its entries' names start, and the rest of the path.
const PACKAGE_FOLDERS: &[(&str, &str, &str)] = &[
    ("/usr/lib/postgresql", "", "bin"), // Debian, Ubuntu
    ("/usr", "pgsql-", "bin"),          // the Postgres project's RPMs
    ("/usr/lib", "postgresql", "bin"),  // SUSE
    ("/usr/libexec", "postgresql", ""), // Alpine
    ("/usr", "bin", ""),                // Fedora, Arch
    ("/usr/local", "pgsql", "bin"),     // built from source
    ("/opt/homebrew/opt", "postgresql", "bin"),
    ("/usr/local/opt", "postgresql", "bin"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql", "bin"),
    ("/opt/local/lib", "postgresql", "bin"), // MacPorts
    ("/Applications/Postgres.app/Contents/Versions", "", "bin"),
    ("/Library/PostgreSQL", "", "bin"),
];

/// A folder that holds `postgres` and `initdb`, of version 15 or later.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binaries {
    pub dir: PathBuf,
    pub major: u32,
}

impl Binaries {
    pub(super) fn inspect(dir: PathBuf) -> Option<Self> {
        // Client packages have such a folder too, without the server.
        if !dir.join("initdb").is_file() {
            return None;
        }
        let major = major_of(&output_of(&dir.join("postgres"), "--version")?)?;
        Some(Self { dir, major })
    }
}

/// Where to look for Postgres, before the usual package folders.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// `WAKELINE_POSTGRES_BIN`. When it is set, another folder is tried only for the server to move from.
    pub only: Option<PathBuf>,
    /// `PATH`, searched for `postgres` and then for `pg_config`.
    pub path: OsString,
    /// It is preferred to the machine's own, as are the copies of it and of earlier ones that a home has.
    pub bundle: Option<Bundle>,
}

impl Search {
    pub fn from_env() -> Self {
        let only = std::env::var_os("WAKELINE_POSTGRES_BIN");
        Self {
            only: only.and_then(|dir| std::path::absolute(dir).ok()),
            path: std::env::var_os("PATH").unwrap_or_default(),
            bundle: Build::installed().ok().and_then(|build| Bundle::beside(&build.path)),
        }
    }

    pub(super) fn for_a_new_cluster(&self, dir: &Path) -> Result<Binaries> {
        let mut unfit = None;
        for found in self.allowed(dir) {
            if found.major >= OLDEST_MAJOR {
                return Ok(self.lasting_after(found.major, dir).unwrap_or(found));
            }
            unfit.get_or_insert(found);
        }
        let problem =
            format!("Wakeline needs Postgres {OLDEST_MAJOR} or later, and {}", self.has(unfit));
        Err(Error::NoPostgres { problem, install: install_command() })
    }

    /// The server for the cluster that is in `dir`.
    pub(super) fn of_major(&self, major: u32, dir: &Path) -> Result<Binaries> {
        let is_it = |found: &Binaries| found.major == major;
        if let Some(found) = self.allowed(dir).find(is_it) {
            return Ok(found);
        }
        let Some(newer) = self.allowed(dir).find(|found| found.major > major) else {
            return Err(match self.installed(dir).find(is_it) {
                Some(_) => Error::OtherPostgresNamed { major },
                None => Error::PostgresGone { major, remedy: remedy::run_on(major) },
            });
        };
        self.installed(dir).find(is_it).ok_or_else(|| {
            let remedy = match self.lasting_after(major, dir) {
                Some(lasting) => remedy::move_to(major, lasting.major, None),
                None => remedy::move_to(major, newer.major, Some(&newer.dir)),
            };
            Error::PostgresGone { major, remedy }
        })
    }

    /// The version to move to. One that is only on `PATH` may be a project's, and gone tomorrow. With a
    /// bundle, none of the machine's is, since the home would then depend on the machine's upgrades again.
    pub(super) fn lasting_after(&self, major: u32, dir: &Path) -> Option<Binaries> {
        let folders = match (&self.only, Vec::from_iter(self.own(dir))) {
            (Some(only), _) => vec![only.clone()],
            (None, own) if !own.is_empty() => own,
            (None, _) => package_folders().collect(),
        };
        let newer = folders.into_iter().filter_map(Binaries::inspect).filter(|it| it.major > major);
        newer.min_by_key(|it| Reverse(it.major))
    }

    /// What the cluster in `dir` runs for `found`: the same, or its own copy of the bundle.
    pub(super) fn to_run(&self, found: Binaries, dir: &Path) -> Binaries {
        let bundle = self.bundle.as_ref().filter(|bundle| bundle.programs() == found.dir);
        let copy = bundle.map(|bundle| bundle.copy_for(dir)).transpose().unwrap_or_else(|error| {
            note(format_args!("Postgres runs from the package itself: {error}"));
            None
        });
        copy.unwrap_or(found)
    }

    fn has(&self, other: Option<Binaries>) -> String {
        match (other, &self.only) {
            (Some(other), _) => format!("{} holds version {}", other.dir.display(), other.major),
            (None, Some(dir)) => format!("WAKELINE_POSTGRES_BIN ({}) holds none", dir.display()),
            (None, None) => match &self.bundle {
                Some(bundle) => {
                    format!("its own, in {}, does not run", bundle.programs().display())
                }
                None => "none is installed".into(),
            },
        }
    }

    fn allowed(&self, dir: &Path) -> Box<dyn Iterator<Item = Binaries> + '_> {
        match &self.only {
            Some(only) => Box::new(Binaries::inspect(only.clone()).into_iter()),
            None => Box::new(self.installed(dir)),
        }
    }

    fn own(&self, dir: &Path) -> impl Iterator<Item = PathBuf> + use<'_> {
        self.bundle.iter().map(Bundle::programs).chain(copies_for(dir))
    }

    fn installed(&self, dir: &Path) -> impl Iterator<Item = Binaries> + use<'_> {
        let path = || std::env::split_paths(&self.path).filter(|dir| dir.is_absolute());
        let configured = path()
            .filter_map(|dir| output_of(&dir.join("pg_config"), "--bindir"))
            .map(|dir| PathBuf::from(dir.trim_end()));
        let machines = path().chain(configured).chain(package_folders());
        self.own(dir).chain(machines).filter_map(Binaries::inspect)
    }
}

fn package_folders() -> impl Iterator<Item = PathBuf> {
    PACKAGE_FOLDERS.iter().flat_map(newest_first)
}

fn newest_first(&(parent, prefix, rest): &(&str, &str, &str)) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(parent).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| name.starts_with(prefix))
        .collect();
    names.sort_by_key(|name| Reverse(major_of(name)));
    names.iter().map(|name| Path::new(parent).join(name).join(rest)).collect()
}

fn output_of(program: &Path, flag: &str) -> Option<String> {
    let output = Command::new(program).arg(flag).current_dir("/").output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The first number in a text such as `postgres (PostgreSQL) 18beta1`.
pub(super) fn major_of(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::major_of;

    #[test]
    fn the_major_version_is_read_from_every_packagers_wording() {
        assert_eq!(major_of("postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)\n"), Some(15));
        assert_eq!(major_of("postgres (PostgreSQL) 18beta1"), Some(18));
        assert_eq!(major_of("postgresql@17"), Some(17));
        assert_eq!(major_of("9.6\n"), Some(9));
        assert_eq!(major_of("latest"), None);
    }
}
