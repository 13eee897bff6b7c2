//! Wakeline's rules, with no I/O: time and randomness come in as arguments.

#[macro_use]
mod words;

mod access;
pub mod advice;
mod backoff;
mod continuation;
mod conversation;
mod delivery;
mod escalation;
mod evidence;
mod generations;
mod health;
mod ids;
mod job;
mod job_event;
mod lease;
pub mod ledger;
pub mod limits;
mod log_copy;
mod log_reader;
mod news;
mod ownership;
mod pulse;
mod query;
mod runtime;
mod session;
mod tenant;
mod trace;
mod watchdog;

pub use access::*;
pub use backoff::Backoff;
pub use continuation::*;
pub use conversation::*;
pub use delivery::*;
pub use escalation::*;
pub use evidence::*;
pub use generations::*;
pub use health::*;
pub use ids::*;
pub use job::*;
pub use job_event::*;
pub use lease::*;
pub use log_copy::*;
pub use log_reader::*;
pub use news::*;
pub use ownership::*;
pub use pulse::*;
pub use query::*;
pub use runtime::*;
pub use session::*;
pub use tenant::*;
pub use trace::*;
pub use watchdog::*;

/// A moment on the database's clock.
pub type Timestamp = chrono::DateTime<chrono::Utc>;

/// Why a value was refused. It reads on from the name of the field that held the value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl Invalid {
    pub fn new(problem: impl Into<String>) -> Self {
        Self(problem.into())
    }
}
