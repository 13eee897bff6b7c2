//! Sizes that are part of the contract.

use std::time::Duration;

pub const NAME_BYTES: usize = 256;
pub const LABEL_BYTES: usize = 256;
pub const REASON_BYTES: usize = 64;
pub const FINGERPRINT_BYTES: usize = 64;
pub const EVENT_BYTES: usize = 256 * 1024;
/// Items in one list of one streamed message.
pub const FRAME_ITEMS: usize = 1024;

/// A command line or an explanation is cut to this after redaction.
pub const LINE_BYTES: usize = 1024;
pub const TAIL_LINES: usize = 40;
pub const TAIL_LINES_AFTER_SUCCESS: usize = 5;
pub const TAIL_BYTES: usize = 4 * 1024;
/// Of both streams together, with the marks of their gaps.
pub const EXCERPT_BYTES: usize = 8 * 1024;
/// What is kept of each stream of a job that ran elsewhere: its start, and its end.
pub const LOG_HEAD_BYTES: usize = 1 << 20;
pub const LOG_TAIL_BYTES: usize = 3 << 20;
pub const ARTIFACTS: usize = 16;
pub const VALIDATIONS: usize = 16;
pub const NOTES: usize = 16;

pub const TURN_BYTES: usize = 16 * 1024;
pub const TURN_MEMBERS: usize = 50;

pub const CONTINUATIONS_PER_JOB: usize = 16;
pub const OPEN_PER_CONVERSATION: usize = 1000;
pub const ATTEMPTS_KEPT: usize = 20;
pub const DEFERRAL: Duration = Duration::from_secs(5 * 60);

pub const SNAPSHOT_SESSIONS: usize = 1024;
pub const SESSION_HOLDS: usize = 1024;
pub const SNAPSHOT_BYTES: usize = 16 * 1024 * 1024;
pub const SNAPSHOT_AGENTS: usize = 1024;
pub const AGENT_SILENCES: usize = 16;
/// Of each session in a list.
pub const HOLDS_LISTED: usize = 32;

pub const TOKEN_HOSTS: usize = 64;
/// Of those that have not expired, and that one token made without being an admin's.
pub const TOKEN_CHILDREN: usize = 10_000;
/// Admins' tokens, each made by the one before.
pub const TOKEN_GENERATIONS: usize = 64;
pub const CHILD_TOKEN_DAYS: u64 = 30;
pub const QUOTA: u32 = 1_000_000;

/// As much of the text as fits in [`NAME_BYTES`].
pub fn cut_to_name(text: &str) -> &str {
    &text[..text.floor_char_boundary(NAME_BYTES)]
}
