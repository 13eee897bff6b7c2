//! What the services share in Postgres: the schema, the pool and group commit.

// For `sql!`, which names this crate.
extern crate self as wakeline_store;

mod columns;
mod connect;
mod database;
mod error;
mod group_commit;
mod migrate;
mod paging;
mod parameters;
mod pool;
mod restore;
mod roles;

pub use columns::{OutcomeColumns, decode, encode, optional, parsed, quota, required, rights};
pub use connect::DatabaseUrl;
pub use database::{Database, Tx, in_time};
pub use error::StoreError;
pub use group_commit::{Batch, GroupCommit};
pub use migrate::Migration;
pub use paging::Paging;
pub use parameters::{column, interval, millis, stand_in};
pub use wakeline_sql::sql;
