//! What an agent's hook or plugin passes to `wakeline hook`, and what that may have to do.

use std::{ffi::OsString, path::PathBuf};

use futures::future::BoxFuture;
use serde_json::Value;
use wakeline_domain::ConversationId;

use crate::{Follower, env::Env, error::Result};

/// A hook that holds a wake exits with this, and its shell line turns that into the agent's 2. Any
/// usage error is a 2 as well, and would start a turn after every turn.
pub const WAKE_EXIT_CODE: u8 = 75;

#[derive(Clone, Copy)]
pub struct Hook<'a> {
    /// The agent's process.
    pub pid: u32,
    /// In the form that Claude Code gives its hooks, with `hook_event_name` and `session_id`.
    pub event: &'a Value,
    pub env: &'a Env,
}

pub enum HookWork {
    Nothing,
    Print(Value),
    Listen(Listener),
    Adopt(Vec<Adoption>),
}

/// One of the agent's own shell commands, to be made a job that wakes the hook's session.
pub struct Adoption {
    /// The same at each turn that leaves the command behind.
    pub key: String,
    /// Not redacted.
    pub command: String,
    pub folder: PathBuf,
    /// What the command was given, so that the secret values can be masked.
    pub variables: Vec<(OsString, OsString)>,
    pub follower: Follower,
}

/// A hook that can carry its session's next wake.
pub struct Listener {
    pub session: ConversationId,
    /// The agent would wait for the hook before it exits.
    pub delays_exit: bool,
    /// The text of a wake. There is none if a newer hook takes over, or the session is left.
    pub wake: BoxFuture<'static, Result<Option<String>>>,
}
