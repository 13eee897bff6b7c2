//! Which of an agent's profiles were set up, so that `uninstall` finds them from any shell.

use std::{
    collections::BTreeSet,
    env,
    fs::{self, File},
    io::Write,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use wakeline_adapters::{Env, settings_variable};
use wakeline_local::Home;

use crate::connect::caller_env;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

    pub fn remember(&self, home: &Home) -> Result<()> {
        if self.folder.is_none() || Self::remembered(home)?.contains(self) {
            return Ok(());
        }
        home.create()?;
        let (path, line) = (home.profiles_file(), serde_json::to_string(self)? + "\n");
        let file = File::options().create(true).append(true).open(&path);
        let written = file.and_then(|mut file| file.write_all(line.as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    fn remembered(home: &Home) -> Result<BTreeSet<Self>> {
        let path = home.profiles_file();
        if !path.exists() {
            return Ok(BTreeSet::new());
        }
        let read = || {
            let text = fs::read(&path)?;
            let profiles = serde_json::Deserializer::from_slice(&text).into_iter();
            anyhow::Ok(profiles.collect::<Result<_, _>>()?)
        };
        read().with_context(|| format!("cannot read {}; mend it or delete it", path.display()))
    }
}
