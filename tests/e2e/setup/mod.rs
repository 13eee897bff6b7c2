//! `wakeline setup`, on the files that people keep, and telling which agent is calling.

mod agents;
mod asking;
mod binary;
mod codex;
mod doctor;
mod everything;
mod files;
mod nesting;
mod text;
