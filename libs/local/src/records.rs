//! The files in a home's `stack` folder, through which commands and the keeper speak.
//!
//! Releases read each other's records, so a field may be added, with a default, but never changed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::binary::Build;
use crate::environment::Variables;
use crate::error::{Context, Result};
use crate::files;
use crate::home::Home;
use crate::postgres::{Bundle, Search};
use crate::process;
use crate::settings::StackSettings;
use wakeline_runner::Identity;

pub const KEEPER: &str = "keeper";

/// A JSON file, 0600, that is replaced whole.
pub trait StackFile: Serialize + DeserializeOwned {
    const FILE: &str;
    /// Whether it means anything after a reboot, and so is worth a sync.
    const DURABLE: bool = false;

    fn path(home: &Home) -> PathBuf {
        home.stack_dir().join(Self::FILE)
    }

    /// A record torn by a power cut reads as absent. The next start writes it again.
    fn read(home: &Home) -> Option<Self> {
        read_json(&Self::path(home))
    }

    fn write(&self, home: &Home) -> Result<()> {
        let path = Self::path(home);
        let json = serde_json::to_vec_pretty(self).cannot("write", &path)?;
        let draft = files::draft(&path, &json).cannot("write", &path)?;
        if Self::DURABLE {
            draft.as_file().sync_data().cannot("write", &path)?;
        }
        draft.persist(&path).cannot("write", &path).map(drop)
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// All that is needed to start the stack again, from any environment. Written by `up`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launch {
    pub build: Build,
    pub settings: StackSettings,
    pub environment: Variables,
}

impl StackFile for Launch {
    const FILE: &str = "launch.json";
    const DURABLE: bool = true;
}

impl Launch {
    /// `program`, in the stack's own environment and directory.
    pub fn command(&self, program: &Path, home: &Home) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.environment).env("WAKELINE_HOME", home.path());
        command.current_dir(home.path());
        command
    }

    pub fn postgres_search(&self) -> Search {
        let path = self.environment.get("PATH").map(Into::into).unwrap_or_default();
        let bundle = Bundle::beside(&self.build.path);
        Search { only: self.settings.postgres_bin.clone(), path, bundle }
    }
}

/// Present from `down` until the next start.
#[derive(Serialize, Deserialize)]
pub struct DownAsked;

impl StackFile for DownAsked {
    const FILE: &str = "down";

    /// Empty, so that a full disk has room for it.
    fn write(&self, home: &Home) -> Result<()> {
        let path = Self::path(home);
        files::open(&path)?.sync_all().cannot("write", path)
    }
}

/// The processes that `up` last saw working. While they all live, nobody need ask them again.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Verified(pub Vec<Identity>);

impl StackFile for Verified {
    const FILE: &str = "verified.json";
}

/// The keeper and its children. Written by the keeper, and left behind when it ends.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    pub keeper: Identity,
    /// The keeper is on its way out, and will start nothing more.
    pub stopping: bool,
    /// The inode of the folder that it was written in.
    pub folder: u64,
    /// Where the services listen on loopback. Absent with a remote deployment.
    pub port: Option<u16>,
    /// In the order in which they start.
    pub members: Vec<Member>,
}

impl StackFile for Roster {
    const FILE: &str = "roster.json";

    /// The processes in a copy of a home are the original's.
    fn read(home: &Home) -> Option<Self> {
        read_json(&Self::path(home)).filter(|it: &Self| Some(it.folder) == Self::folder_of(home))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub role: Role,
    pub process: Option<Identity>,
    /// Where the latest process's output begins in its log.
    pub log_from: u64,
    /// How often it has ended, or failed to start, under this keeper.
    pub failures: u32,
    pub last_failure: Option<Failure>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// Reads on from the process's name.
    pub problem: String,
    pub excerpt: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Postgres,
    Services,
    Runner,
    Adapter(String),
}

impl Role {
    pub fn name(&self) -> String {
        match self {
            Self::Postgres => "postgres".into(),
            Self::Services => "services".into(),
            Self::Runner => "runner".into(),
            Self::Adapter(name) => format!("adapter-{name}"),
        }
    }

    /// Jobs run and are recorded without an adapter, so a broken one fails no command.
    pub fn is_essential(&self) -> bool {
        !matches!(self, Self::Adapter(_))
    }
}

impl Member {
    pub fn living(&self) -> Option<&Identity> {
        self.process.as_ref().filter(|process| process.is_alive())
    }

    pub async fn stop(&self, manner: Manner) -> Result<()> {
        let (signal, grace) = match (&self.role, manner) {
            (Role::Postgres, Manner::Graceful) => (Signal::INT, 60),
            (Role::Postgres, Manner::Abrupt) => (Signal::QUIT, 10),
            (Role::Services, Manner::Graceful) => (Signal::TERM, 30),
            (_, Manner::Graceful) => (Signal::TERM, 10),
            (_, Manner::Abrupt) => (Signal::KILL, 0),
        };
        match &self.process {
            Some(process) => {
                process::stop(process, &self.role.name(), signal, Duration::from_secs(grace)).await
            }
            None => Ok(()),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Manner {
    Graceful,
    /// With no chance to write anything more.
    Abrupt,
}

impl Roster {
    pub fn folder_of(home: &Home) -> Option<u64> {
        Some(home.stack_dir().metadata().ok()?.ino())
    }

    pub fn is_kept(&self) -> bool {
        !self.stopping && self.keeper.is_alive()
    }

    pub fn member(&self, role: &Role) -> Option<&Member> {
        self.members.iter().find(|member| member.role == *role)
    }

    /// The keeper and the essential processes, if all are alive.
    pub fn core(&self) -> Option<Verified> {
        let essential = self.members.iter().filter(|member| member.role.is_essential());
        let keeper = self.is_kept().then(|| self.keeper.clone());
        let all = std::iter::once(keeper).chain(essential.map(|member| member.living().cloned()));
        all.collect::<Option<_>>().map(Verified)
    }

    /// Whether anything of the stack is alive, if only an orphan.
    pub fn has_survivors(&self) -> bool {
        self.keeper.is_alive() || self.members.iter().any(|member| member.living().is_some())
    }

    /// Stops the children, each before what it depends on.
    pub async fn stop_members(&self, manner: Manner) -> Result<()> {
        let mut outcome = Ok(());
        for member in self.members.iter().rev() {
            outcome = outcome.and(member.stop(manner).await);
        }
        outcome
    }
}
