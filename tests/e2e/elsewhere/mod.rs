//! Jobs that run where the agent is not: in CI, over ssh, or on another machine's runner.

mod exec;
mod logs;
mod reports;
pub mod scene;
