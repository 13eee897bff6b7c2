//! Runs jobs on this machine and tells the services how they ended.
//!
//! Three kinds of process share a [`Spool`], and any of them may die at any moment:
//!
//! - [`launch`] creates a job and starts its supervisor.
//! - [`supervise`] owns one job's processes and writes its logs and result. It uses no network.
//!   It starts the command through a shim, which is inside the job's sandbox if there is one.
//! - [`run`] is the home's one runner. It reports what it finds on disk, and relays stops.
//!
//! A job's lock passes from the launcher to the supervisor with no gap. So a free lock means that
//! the job's files will not change again, and that they hold all that can be known of it.

mod check_ins;
mod findings;
mod foreground;
mod group;
mod identity;
mod launch;
mod leftovers;
mod log;
mod parent;
mod passthrough;
mod processes;
mod runner;
mod shell;
mod shim;
mod spool;
mod supervisor;
mod this_program;

pub use check_ins::CheckIns;
pub use findings::xml_files_in;
pub use foreground::{Foreground, Frame};
pub use identity::Identity;
pub use launch::{DEFAULT_LOG_CAP, Launch, LaunchError, Sandbox, launch};
pub use leftovers::stop_leftovers;
pub use log::{Log, Stream, reading};
pub use passthrough::{Control, INTERRUPTIONS, Passed, Passthrough, is_ignored};
pub use runner::{RunError, SIGNS_OF_DISPOSAL, machine_may_sleep, run};
pub use spool::{FinishedLogs, Space, Spool};
pub use supervisor::supervise;
pub use this_program::this_program;

/// The codes that this crate puts in an outcome's `reason`.
pub mod reason {
    /// The command never ran.
    pub const START_FAILED: &str = "START_FAILED";
    /// The shell exited with 0, but a stage of one of its pipelines had failed.
    pub const PIPELINE_FAILED: &str = "PIPELINE_FAILED";
    /// The command succeeded, and some of the processes that it started still run.
    pub const LEFT_RUNNING: &str = "LEFT_RUNNING";
    /// The command ran past its time limit.
    pub const TIMEOUT: &str = "TIMEOUT";
    /// The job's supervisor was told to exit, and stopped the job first.
    pub const SUPERVISOR_TERMINATED: &str = "SUPERVISOR_TERMINATED";
    /// The job's supervisor died without recording a result.
    pub const SUPERVISOR_DIED: &str = "SUPERVISOR_DIED";
    /// A command in the foreground ended after a signal to `wakeline exec`.
    pub const INTERRUPTED: &str = "INTERRUPTED";
    /// The job's folder is gone.
    pub const RECORD_MISSING: &str = "RECORD_MISSING";
    /// The recorded result is damaged.
    pub const RESULT_UNREADABLE: &str = "RESULT_UNREADABLE";
}
