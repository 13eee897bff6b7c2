//! The local stack: a private Postgres, the services, the runner and the adapters of one [`Home`].
//!
//! Commands call [`up`], [`ensure`], [`status`], [`down`] and [`revive`]. Those start and stop one
//! detached process, which runs [`keep`] and is the parent of all the rest. Everything but Postgres
//! is this same binary, run again.

mod anchor;
mod binary;
mod control;
mod deleting;
mod disk;
mod environment;
mod error;
mod files;
mod home;
mod keeper;
mod log;
mod nothing_open;
pub mod postgres;
mod process;
mod readiness;
mod records;
mod sandbox;
mod settings;
mod stack;

pub use anchor::Anchor;
pub use control::{down, ensure, not_in_effect, resume, revive, up};
pub use disk::Disk;
pub use error::{Error, Result};
pub use home::Home;
pub use keeper::keep;
pub use settings::{Remote, StackSettings};
pub use stack::{Process, Stack, status};
