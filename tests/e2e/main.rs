//! The end-to-end tests. They are one program, so that they link once and share their threads.

#![allow(clippy::unwrap_used)]

mod acp;
mod causes;
mod claude;
mod codex;
mod console;
mod crashes;
mod deploy;
mod elsewhere;
mod everyday;
mod fleet;
mod jobs;
mod kubernetes;
mod local;
mod mcp;
mod opencode;
mod operations;
mod parity;
mod qwen;
mod release;
mod sdks;
mod services;
mod sessions;
mod setup;
mod stories;
mod tenants;
mod terminal;
mod tutorials;
