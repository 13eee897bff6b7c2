//! The Rust SDK for Wakeline.
//!
//! A [`Client`] creates and reports jobs, and registers and observes their continuations. To be
//! woken, implement [`Host`] and pass it to [`Client::attach`]. `examples/host.rs` does both.
//! To say whether sessions are busy, implement [`Sessions`] and pass it to [`Client::connect`].
//!
//! Later releases may add fields to structs and variants to enums. Build values with their
//! constructors or `..Default::default()`, and end patterns with `..` or `_`.

mod bearer;
mod client;
mod continuations;
mod conversations;
mod endpoint;
mod environment;
mod error;
mod host;
mod jobs;
mod ledger;
mod logs;
mod runner;
mod runtime;
mod sessions;
mod socket;
mod streams;
mod tenants;
mod trace;
#[cfg(test)]
mod traces;

pub use client::Client;
pub use error::Error;
pub use host::{Host, HostOptions, TurnLost, TurnReporter};
#[cfg(feature = "postgres")]
pub use ledger::PostgresLedger;
pub use ledger::{Ledger, LedgerError, LedgerStore, StoreError};
pub use runner::RunnerLease;
pub use runtime::{
    Admission, NotAdmitted, Pause, Placement, Progress, Runtime, RuntimeOptions, Sessions, Settled,
    Slot, Tool,
};
/// For the local stack's own sockets. It is no part of the SDK, and may change.
#[doc(hidden)]
pub use socket::SocketDir;
pub use tonic::Code;
pub use wakeline_domain::{
    Answer, Artifact, Attempt, Begun, Carried, Change, CheckIn, Closing, Continuation,
    ContinuationFilter, ContinuationId, ContinuationSpec, ContinuationState, Conversation,
    ConversationId, ConversationStatus, CreatedJob, Delivery, DeliveryId, DeliveryState,
    DeliveryText, Disposition, Envelope, Evidence, Excerpt, ExecutionId, Failure, Generation,
    GenerationState, Grade, GroupName, Health, Hold, HoldCategory, HoldStatus, HostName,
    HostPattern, IdPrefix, InstanceId, Invalid, IssuedToken, Job, JobEvent, JobFilter, JobId,
    JobKey, JobNote, JobState, LedgerId, LogCopy, LogReader, LogReceipt, Member, NewJob, NewToken,
    NewsKind, Outcome, Page, PageRequest, Parent, Passage, Program, Quota, QuotaChange, Reason,
    Receipt, Refusal, Registration, ReplicaId, Resolution, Revocation, Rights, RunnerId,
    RunnerInstance, RuntimeId, RuntimeState, RuntimeStatus, Scope, SearchText, Session,
    SessionFilter, SessionState, Stall, Tail, Tenant, TenantStatus, Timestamp, Token, TokenId,
    TokenName, TraceContext, TraceId, Turn, TurnState, Validation, Wake, limits,
};
/// The wording that the command line and the console share. It is no part of the SDK, and may change.
#[doc(hidden)]
pub use wakeline_domain::{advice, held_by};
pub use wakeline_proto::TlsFiles;
