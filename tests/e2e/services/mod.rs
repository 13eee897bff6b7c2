//! job-events and the dispatcher as separate processes, seen through the SDK, the raw contract and
//! the command line. Turns are counted at the host.

mod accepting;
mod api;
mod blocking;
mod check_ins;
mod commands;
pub mod conversations;
mod events;
mod late_results;
mod leases;
mod metrics;
mod notices;
pub mod raw_host;
mod reading;
mod reconciliation;
mod refusals;
mod registration;
mod resolving;
mod retention;
mod schema;
mod searching;
mod shared_turns;
mod traces;
mod withholding;
