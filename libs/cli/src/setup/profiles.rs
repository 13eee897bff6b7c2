//! Which of an agent's profiles were set up, so that `doctor` and `uninstall` find them from any shell.

use std::{collections::BTreeSet, env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use wakeline_adapters::{Env, quoted, settings_variable};
use wakeline_local::Home;

use crate::connect::caller_env;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Profile {
    pub agent: String,
    /// The value of the agent's variable, such as `CODEX_HOME`. With none, it is the usual profile.
    folder: Option<String>,
}

impl Profile {
    /// The one that this shell's variables name.
    pub fn of_this_shell(agent: &str) -> Result<Self> {
        let folder = env::var_os(settings_variable(agent)?).filter(|it| !it.is_empty());
        Ok(Self { agent: agent.into(), folder: folder.map(|it| it.to_string_lossy().into()) })
    }

    /// Each agent's usual one, this shell's, and those that were remembered.
    pub fn all(home: &Home) -> Result<BTreeSet<Self>> {
        let mut all = Self::remembered(home)?;
        for agent in wakeline_adapters::agents() {
            all.extend([Self { agent: agent.into(), folder: None }, Self::of_this_shell(agent)?]);
        }
        Ok(all)
    }

    /// This shell's variables, as they would be for this profile.
    pub fn variables(&self) -> Result<Env> {
        let folder = self.folder.clone().unwrap_or_default();
        let own = (settings_variable(&self.agent)?.into(), folder.into());
        Ok(caller_env().into_iter().chain([own]).collect())
    }

    /// As a shell is told to use it.
    pub fn assignment(&self) -> Result<String> {
        let folder = quoted(self.folder.as_deref().unwrap_or_default());
        Ok(format!("{}={folder}", settings_variable(&self.agent)?))
    }

    pub fn remember(&self, home: &Home) -> Result<()> {
        let mut all = Self::remembered(home)?;
        if self.folder.is_some() && all.insert(self.clone()) {
            home.create()?;
            Self::store(&all, home)?;
        }
        Ok(())
    }

    pub fn forget(&self, home: &Home) -> Result<()> {
        let mut all = Self::remembered(home)?;
        if all.remove(self) { Self::store(&all, home) } else { Ok(()) }
    }

    fn store(all: &BTreeSet<Self>, home: &Home) -> Result<()> {
        let write = || {
            let draft = NamedTempFile::new_in(home.hosts_dir())?;
            serde_json::to_writer(&draft, all)?;
            draft.as_file().sync_all()?;
            anyhow::Ok(draft.persist(home.profiles_file()).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", home.profiles_file().display()))
    }

    /// Those outside their usual folders that were set up.
    pub fn remembered(home: &Home) -> Result<BTreeSet<Self>> {
        let path = home.profiles_file();
        if !path.exists() {
            return Ok(BTreeSet::new());
        }
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {}; mend it or delete it", path.display()))
    }
}
