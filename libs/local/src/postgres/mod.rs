//! A private, durable Postgres, made from the package's binaries or the machine's own.

mod account;
mod binaries;
mod bundle;
mod cluster;
mod moving;
mod remedy;

pub use binaries::{Binaries, Search};
pub use bundle::Bundle;
pub use cluster::Cluster;
