//! Between columns and the domain's types.

use std::{fmt::Display, time::Duration};

use prost::Message;
use uuid::Uuid;
use wakeline_domain::{Invalid, JobState, Outcome, Quota, Rights};
use wakeline_proto::BadField;

use crate::StoreError;

pub fn parsed<T: std::str::FromStr<Err = Invalid>>(text: &str) -> Result<T, StoreError> {
    text.parse().map_err(unreadable)
}

pub fn optional<T: std::str::FromStr<Err = Invalid>>(
    text: Option<String>,
) -> Result<Option<T>, StoreError> {
    text.as_deref().map(parsed).transpose()
}

/// For a column of a view or a function, of which Postgres cannot say that it is never NULL.
pub fn required<T>(value: Option<T>) -> Result<T, StoreError> {
    value.ok_or_else(|| unreadable("it is NULL"))
}

/// Stores a value as the contract's message `M`, whose encoding every later release can read.
pub fn encode<M: Message>(value: impl Into<M>) -> Vec<u8> {
    value.into().encode_to_vec()
}

pub fn decode<M, T>(bytes: &[u8]) -> Result<T, StoreError>
where
    M: Message + Default,
    T: TryFrom<M, Error = BadField>,
{
    M::decode(bytes).map_err(unreadable)?.try_into().map_err(unreadable)
}

fn unreadable(why: impl Display) -> StoreError {
    StoreError::Refused(format!("a stored value is unreadable: {why}"))
}

#[derive(Debug)]
pub struct OutcomeColumns {
    pub state: String,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub reason: String,
    pub detail: String,
    pub duration_ms: Option<i64>,
}

impl OutcomeColumns {
    /// The job's state, and its outcome if that state is final.
    pub fn read(self) -> Result<(JobState, Option<Outcome>), StoreError> {
        let state: JobState = parsed(&self.state)?;
        let outcome = state.is_final().then(|| Outcome {
            state,
            exit_code: self.exit_code,
            signal: self.signal,
            reason: self.reason,
            detail: self.detail,
            duration: self.duration_ms.map(|ms| Duration::from_millis(ms.unsigned_abs())),
        });
        Ok((state, outcome))
    }
}

/// A scope that only a later release knows allows nothing in this one.
pub fn rights(
    scopes: &[String],
    hosts: &[String],
    job: Option<Uuid>,
) -> Result<Rights, StoreError> {
    Ok(Rights {
        scopes: scopes.iter().filter_map(|scope| scope.parse().ok()).collect(),
        hosts: hosts.iter().map(|host| parsed(host)).collect::<Result<_, _>>()?,
        job: job.map(Into::into),
    })
}

pub fn quota(limits: [Option<i32>; 4]) -> Quota {
    let [open_jobs, open_wakes, open_calls, log_mib] = limits.map(|it| it.map(i32::unsigned_abs));
    Quota { open_jobs, open_wakes, open_calls, log_mib }
}
