//! The list of built-in agents. Nothing outside an agent's own folder names it.

mod claude;
mod codex;
mod opencode;
mod pi;
mod qwen;
#[cfg(test)]
mod tests;

pub use claude::{Relay, task_ending};
pub use codex::Follower;

use crate::adapter::Adapter;

pub(crate) static ADAPTERS: &[&dyn Adapter] =
    &[&codex::Codex, &opencode::Opencode, &qwen::Qwen, &claude::Claude, &pi::Pi];

pub(crate) fn named(name: &str) -> Option<&'static dyn Adapter> {
    ADAPTERS.iter().copied().find(|adapter| adapter.name() == name)
}
