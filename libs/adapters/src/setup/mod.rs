//! Changing an agent's configuration: work out the change, show it, and only then write it.

mod binary;
mod change;
pub(crate) mod hooks;
pub(crate) mod json;
pub(crate) mod toml;

use std::path::PathBuf;

pub use binary::{caution_about, is_in_a_cache, lasting_path};
pub use change::Change;

use crate::error::Result;

/// The error says what is wrong with the document.
pub(crate) type Edited<T = ()> = Result<T, String>;

/// What the user asked for.
#[derive(Debug, Clone)]
pub struct Wanted {
    /// The `wakeline` that the agent should run, by an absolute path.
    pub binary: PathBuf,
    /// `WAKELINE_HOME`, if it is not the default.
    pub home: Option<PathBuf>,
    /// Let the agent start jobs without asking.
    pub approve: bool,
    /// Let jobs out of the agent's sandbox, though it could confine them.
    pub unconfined: bool,
    /// Take Wakeline out again.
    pub undo: bool,
}

impl Wanted {
    /// The arguments by which `agent` starts the MCP server.
    pub(crate) fn mcp_arguments(&self, agent: &str) -> Vec<String> {
        let unconfined = self.unconfined.then(|| "--unconfined".to_owned());
        ["mcp", "--agent", agent]
            .map(String::from)
            .into_iter()
            .chain(unconfined)
            .chain(self.home_arguments())
            .collect()
    }

    pub(crate) fn home_arguments(&self) -> impl Iterator<Item = String> {
        self.home.iter().flat_map(|home| ["--home".into(), home.display().to_string()])
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    /// Each file that Wakeline has a part in, whether or not it differs.
    pub changes: Vec<Change>,
    /// What the user must know before agreeing, such as what confines a job.
    pub cautions: Vec<String>,
    /// What to do afterwards.
    pub next: Vec<String>,
}

impl Plan {
    /// Checks every file before it writes any.
    pub fn apply(&self) -> Result<()> {
        self.changes.iter().try_for_each(Change::check)?;
        self.changes.iter().try_for_each(Change::apply)
    }
}
