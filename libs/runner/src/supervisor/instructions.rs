//! What a launcher tells a supervisor. It holds secrets, so it travels by pipe and is never stored.

use std::{
    ffi::{OsStr, OsString},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use wakeline_domain::JobId;
use wakeline_evidence::Secrets;

use crate::{CheckIns, Sandbox, findings::Sought, shim::protocol::Plan};

pub const HOME_VARIABLE: &str = "WAKELINE_HOME";

/// A server that was open during an upgrade gives these to the new binary, so a new field needs a default.
/// Paths are `OsString`s here, because serde refuses a `PathBuf` that is not UTF-8.
#[derive(Serialize, Deserialize)]
pub struct Instructions {
    pub job_id: JobId,
    pub home: OsString,
    pub job_dir: OsString,
    pub nudges: OsString,
    pub plan: Plan,
    pub sandbox: Option<Sandbox>,
    /// The words that started the supervisor, and that start its shim.
    pub supervisor: Vec<OsString>,
    /// The caller's whole environment: what is withheld from the job must still be masked.
    pub env: Vec<(OsString, OsString)>,
    pub masked: Vec<(OsString, OsString)>,
    pub timeout: Option<Duration>,
    pub artifacts: Vec<OsString>,
    pub junit: Vec<OsString>,
    pub files_within: Option<OsString>,
    pub no_tail: bool,
    pub log_cap: u64,
    pub on_end: Option<Vec<OsString>>,
    #[serde(default)]
    pub check_ins: CheckIns,
    /// The command is no job yet, and the supervisor's stdout leads to whoever waits for it.
    #[serde(default)]
    pub is_in_foreground: bool,
    #[serde(default)]
    pub is_restartable: bool,
    /// The job has run before, and its log goes on from there.
    #[serde(default)]
    pub is_restarted: bool,
}

impl Instructions {
    pub fn sought(&self) -> Sought<'_> {
        Sought {
            cwd: &self.plan.cwd,
            artifacts: &self.artifacts,
            junit: &self.junit,
            files_within: self.files_within.as_deref(),
            no_tail: self.no_tail,
        }
    }
}

/// For a `PathBuf` that need not be UTF-8.
pub mod any_path {
    use std::{
        ffi::OsString,
        path::{Path, PathBuf},
    };

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(from).map(Into::into)
    }
}

/// The secrets of a job's environment, and those that can be recognized in its command line, which
/// commands often echo.
pub fn secrets(env: &[(OsString, OsString)], argv: &[OsString]) -> Secrets {
    let command_line = (OsString::new(), argv.join(OsStr::new(" ")));
    Secrets::from_env(env.iter().cloned().chain([command_line]))
}
