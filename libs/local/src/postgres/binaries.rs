use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::{Error, Result};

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
    fn inspect(dir: PathBuf) -> Option<Self> {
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
}

impl Search {
    pub fn from_env() -> Self {
        let only = std::env::var_os("WAKELINE_POSTGRES_BIN");
        Self {
            only: only.and_then(|dir| std::path::absolute(dir).ok()),
            path: std::env::var_os("PATH").unwrap_or_default(),
        }
    }

    pub fn for_a_new_cluster(&self) -> Result<Binaries> {
        let mut unfit = None;
        for found in self.allowed() {
            if found.major >= OLDEST_MAJOR {
                return Ok(self.lasting_after(found.major).unwrap_or(found));
            }
            unfit.get_or_insert(found);
        }
        let problem =
            format!("Wakeline needs Postgres {OLDEST_MAJOR} or later, and {}", self.has(unfit));
        Err(Error::NoPostgres { problem, install: install_command(None) })
    }

    /// The server for a cluster that exists.
    pub fn of_major(&self, major: u32) -> Result<Binaries> {
        let newer = self.allowed().find(|found| found.major > major);
        let to_move_from = newer.iter().flat_map(|_| self.installed());
        if let Some(found) = self.allowed().chain(to_move_from).find(|found| found.major == major) {
            return Ok(found);
        }
        if let Some(Binaries { dir, major: newer }) = newer {
            let dir = shlex::try_quote(&dir.to_string_lossy()).unwrap_or_default().into();
            return Err(Error::OldPostgresGone { major, newer, dir });
        }
        let problem = format!(
            "This home's database needs Postgres {major}, and {}",
            self.has(self.allowed().next())
        );
        Err(Error::NoPostgres { problem, install: install_command(Some(major)) })
    }

    /// The version to move to. One that is only on `PATH` may be a project's, and gone tomorrow.
    pub(super) fn lasting_after(&self, major: u32) -> Option<Binaries> {
        let folders =
            self.only.clone().map_or_else(|| package_folders().collect(), |only| vec![only]);
        let newer = folders.into_iter().filter_map(Binaries::inspect).filter(|it| it.major > major);
        newer.max_by_key(|it| it.major)
    }

    fn has(&self, other: Option<Binaries>) -> String {
        match (other, &self.only) {
            (Some(other), _) => format!("{} holds version {}", other.dir.display(), other.major),
            (None, Some(dir)) => format!("WAKELINE_POSTGRES_BIN ({}) holds none", dir.display()),
            (None, None) => "none is installed".into(),
        }
    }

    fn allowed(&self) -> Box<dyn Iterator<Item = Binaries> + '_> {
        match &self.only {
            Some(dir) => Box::new(Binaries::inspect(dir.clone()).into_iter()),
            None => Box::new(self.installed()),
        }
    }

    fn installed(&self) -> impl Iterator<Item = Binaries> {
        let path = || std::env::split_paths(&self.path).filter(|dir| dir.is_absolute());
        let configured = path()
            .filter_map(|dir| output_of(&dir.join("pg_config"), "--bindir"))
            .map(|dir| PathBuf::from(dir.trim_end()));
        path().chain(configured).chain(package_folders()).filter_map(Binaries::inspect)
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

fn install_command(major: Option<u32>) -> String {
    if cfg!(target_os = "macos") {
        return format!("brew install postgresql@{}", major.unwrap_or(17));
    }
    let version = |joint| major.map(|major| format!("{joint}{major}")).unwrap_or_default();
    let has = |tool| ["/usr/bin", "/sbin"].iter().any(|dir| Path::new(dir).join(tool).exists());
    let command = if has("apt-get") {
        format!("apt-get install -y postgresql{}", version("-"))
    } else if has("dnf") {
        format!("dnf install -y postgresql{}-server", version(""))
    } else if has("zypper") {
        format!("zypper install -y postgresql{}-server", version(""))
    } else if has("apk") {
        format!("apk add postgresql{}", version(""))
    } else if has("pacman") {
        "pacman -S postgresql".into()
    } else {
        return format!("conda install -c conda-forge postgresql{}", version("="));
    };
    if rustix::process::geteuid().is_root() { command } else { format!("sudo {command}") }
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
