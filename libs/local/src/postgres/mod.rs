//! A private, durable Postgres, made from the machine's own binaries.

mod account;
mod binaries;
mod cluster;
mod moving;

pub use binaries::{Binaries, Search};
pub use cluster::Cluster;
