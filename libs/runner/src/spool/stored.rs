//! The JSON files of a job's folder. A reader ignores fields that it does not know, so the format's
//! number changes only when an older release would misread a file.

use std::{
    ffi::OsString,
    io::{self, ErrorKind},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use wakeline_domain::{Evidence, ExecutionId, LogReader, NewsKind, Outcome};

use crate::{CheckIns, Identity, group::GroupIdentity};

const FORMAT: u32 = 1;

pub trait Stored: Serialize + DeserializeOwned {
    const FILE: &str;
}

/// Written by the launcher, before the service hears of the job.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredJob {
    pub execution_id: ExecutionId,
    #[serde(default)]
    pub no_tail: bool,
    #[serde(default)]
    pub log_reader: Option<LogReader>,
}

/// How to start a restartable job again. It goes once the job's result has been acknowledged.
#[derive(Serialize, Deserialize)]
pub struct Recipe {
    pub argv: Vec<OsString>,
    pub cwd: OsString,
    pub tty: bool,
    pub withheld: Vec<String>,
    pub timeout: Option<Duration>,
    pub check_ins: CheckIns,
    pub artifacts: Vec<OsString>,
    pub junit: Vec<OsString>,
    pub log_cap: u64,
    pub supervisor: Vec<OsString>,
    pub on_end: Option<Vec<OsString>>,
    pub first_at: SystemTime,
    /// The last boot in which it was started again, and how often it was.
    pub boot: String,
    pub restarts: u32,
}

/// Synced before the command is started, so that its absence proves that the command never ran.
#[derive(Debug, Serialize, Deserialize)]
pub struct Starting {
    pub at: SystemTime,
}

/// Written once the command runs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Started {
    pub supervisor_pid: u32,
    pub group: GroupIdentity,
    /// While it lives, the job's processes are its descendants.
    pub shim: Option<Identity>,
}

/// Written again at each check-in.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CheckedIn {
    pub all: Vec<StoredCheckIn>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredCheckIn {
    pub kind: NewsKind,
    pub detail: String,
    /// How long the job had run.
    pub duration: Duration,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    pub outcome: Outcome,
    #[serde(default)]
    pub evidence: Evidence,
}

impl Stored for StoredJob {
    const FILE: &str = "job.json";
}

impl Stored for Recipe {
    const FILE: &str = "recipe.json";
}

impl Stored for Starting {
    const FILE: &str = "starting.json";
}

impl Stored for Started {
    const FILE: &str = "started.json";
}

impl Stored for CheckedIn {
    const FILE: &str = "check-ins.json";
}

impl Stored for Ended {
    const FILE: &str = "result.json";
}

#[derive(Debug, PartialEq)]
pub enum Found<T> {
    Absent,
    /// Reading it again will not help.
    Damaged,
    Intact(T),
}

impl<T> Found<T> {
    pub fn intact(self) -> Option<T> {
        match self {
            Self::Intact(value) => Some(value),
            Self::Absent | Self::Damaged => None,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    value: T,
}

pub fn encode<T: Stored>(value: &T) -> io::Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Versioned { format: FORMAT, value })?)
}

/// A newer format is an error and not damage: a newer runner can still tell the truth from it.
pub fn decode<T: Stored>(json: &[u8]) -> io::Result<Found<T>> {
    match serde_json::from_slice(json) {
        Ok(Versioned { format, value: () }) if format > FORMAT => Err(io::Error::new(
            ErrorKind::Unsupported,
            format!("{} has format {format}; run `wakeline up` with a newer release", T::FILE),
        )),
        Ok(_) => Ok(serde_json::from_slice(json).map_or(Found::Damaged, Found::Intact)),
        Err(_) => Ok(Found::Damaged),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_fields_are_ignored_and_a_newer_format_is_not_mistaken_for_damage() {
        let read = |json: &str| decode::<StoredJob>(json.as_bytes());
        let record =
            StoredJob { execution_id: "e".parse().unwrap(), no_tail: false, log_reader: None };
        let later = r#"{"format":1,"execution_id":"e","lease":{"ms":5}}"#;
        assert_eq!(read(later).unwrap(), Found::Intact(record));
        for damaged in ["", "\0\0\0", r#"{"format":1}"#, &later[..20]] {
            assert_eq!(read(damaged).unwrap(), Found::Damaged, "{damaged:?}");
        }
        assert!(read(r#"{"format":2}"#).unwrap_err().to_string().contains("newer release"));
    }
}
