//! What each kind of agent supplies.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use futures::{
    FutureExt,
    future::{BoxFuture, LocalBoxFuture},
};
use serde_json::{Map, Value};
use wakeline_client::Client;
use wakeline_domain::ConversationId;

use crate::{
    env::Env,
    error::Result,
    finding::Finding,
    hook::{Hook, HookWork},
    host_record::HostRecord,
    rules::{Order, Verdict},
    setup::{Plan, Wanted},
    shell::Shell,
    transcribed::open_session::OpenSessions,
};

pub const GATHERING_WINDOW: Duration = Duration::from_millis(250);

/// What an agent's own program, and not its model, says of one MCP tool call.
#[derive(Clone, Copy)]
pub struct ToolCall<'a> {
    /// The MCP server's environment.
    pub env: &'a Env,
    /// The request's `_meta`.
    pub meta: &'a Map<String, Value>,
    /// The call's arguments. The model writes these, so only one that the agent is known to
    /// overwrite can be believed.
    pub arguments: &'a Map<String, Value>,
}

/// How an agent asks for a job.
#[derive(Clone, Copy)]
pub enum Asker<'a> {
    /// By `start_job`, from a conversation that works in this folder.
    Tool(ToolCall<'a>, &'a Path),
    /// By `wakeline run`, in a shell with these variables.
    Shell(&'a Env),
}

impl<'a> Asker<'a> {
    pub(crate) fn env(self) -> &'a Env {
        match self {
            Self::Tool(call, _) => call.env,
            Self::Shell(env) => env,
        }
    }
}

/// Who made a tool call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolCaller {
    pub conversation_id: ConversationId,
    /// The same when the agent repeats this call, and different for every other in the conversation.
    pub call_id: Option<String>,
    /// Where the conversation works, if the agent says.
    pub cwd: Option<PathBuf>,
}

/// Which part of a conversation is asking. Only the main one can be woken.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Speaker {
    #[default]
    Main,
    SubAgent,
    /// The conversation has sub-agents, and nothing tells them from it.
    Either,
}

impl Speaker {
    pub(crate) fn sub_agent_if(is_one: bool) -> Self {
        if is_one { Self::SubAgent } else { Self::Main }
    }
}

pub(crate) trait Adapter: Sync {
    /// The adapter's kind, and the short form of its hosts' names.
    fn name(&self) -> &'static str;

    /// The names that it may have on `PATH`.
    fn programs(&self) -> Vec<&'static str> {
        vec![self.name()]
    }

    /// The name by which the agent introduces itself to an MCP server. `*` stands for any text.
    fn client_name(&self) -> &'static str;

    /// Whether it cancels an MCP call even when it has taken the answer.
    fn cancels_answered_calls(&self) -> bool {
        false
    }

    /// Whether its sandbox can open the network for one job.
    fn opens_the_network(&self) -> bool {
        false
    }

    /// Whether the call may be answered with an MCP task, whose end must then start no turn. If so,
    /// this sees that the model gets `words`.
    fn answer_beside_a_task(&self, _call: ToolCall, _words: &str) -> bool {
        false
    }

    /// The variables with which a job could put text before the agent, or be taken for it.
    fn private_variables(&self) -> &'static [&'static str];

    /// The conversation whose shell has this environment. For a sub-agent, that is its main one.
    fn caller(&self, env: &Env) -> Option<ConversationId>;

    fn tool_caller(&self, call: ToolCall) -> Option<ToolCaller>;

    fn speaker(&self, _asker: Asker) -> Speaker {
        Speaker::Main
    }

    /// Deals with an event that the agent's hook or plugin has passed to `wakeline hook`.
    fn hook<'a>(&self, _hook: Hook<'a>) -> BoxFuture<'a, Result<HookWork>> {
        async { Ok(HookWork::Nothing) }.boxed()
    }

    /// Whether the agent still waits for this call of its shell tool, and will kill it at its limit.
    fn awaits_shell<'a>(&self, _call: &'a str, _env: &'a Env) -> BoxFuture<'a, bool> {
        async { false }.boxed()
    }

    /// For an agent that does not show the person what a prompt's hook says.
    fn show_later(&self, _hook: Hook, _message: &str) {}

    /// Where its hooks note which sessions are open, if they do.
    fn open_sessions_of(&self, _env: &Env) -> Result<Option<OpenSessions>> {
        Ok(None)
    }

    /// The variable that moves the files which `setup` changes.
    fn settings_variable(&self) -> &'static str;

    /// The folders that tell the caller's profile from the agent's other profiles.
    fn profile(&self, env: &Env) -> Result<Vec<PathBuf>>;

    /// Records how to reach the caller's profile. This starts no process.
    fn enlist(&self, record: &HostRecord, env: &Env, cwd: &Path) -> Result<()>;

    /// Why the caller's conversation could not be woken as it is set up now, with the remedy. Every
    /// start asks, so this only looks at files.
    fn obstacle(&self, _record: &HostRecord, _id: &ConversationId, _env: &Env) -> Option<String> {
        None
    }

    /// The same, for the part of the conversation that makes this call.
    fn obstacle_to_call(&self, _call: ToolCall) -> Option<String> {
        None
    }

    /// What to tell the caller if the agent's sandbox confines this process.
    fn sandbox_remedy(&self, _env: &Env) -> Option<String> {
        None
    }

    /// The shell that the calling conversation's own commands get. `workspace` is where it works,
    /// unless the agent knows better.
    fn shell<'a>(
        &self,
        call: ToolCall<'a>,
        workspace: &'a Path,
        may_confine: bool,
    ) -> BoxFuture<'a, Result<Shell>>;

    /// What the user's rules for the shell say of a job.
    fn judge<'a>(&self, asker: Asker<'a>, order: Order<'a>) -> BoxFuture<'a, Result<Verdict>>;

    /// Serves the record's wakes until `shutdown`.
    fn serve<'a>(
        &self,
        record: HostRecord,
        client: Client,
        shutdown: LocalBoxFuture<'a, ()>,
    ) -> LocalBoxFuture<'a, Result<()>>;

    /// Checks the agent's set-up. It touches no conversation.
    fn diagnose<'a>(&self, env: &'a Env, cwd: &'a Path) -> LocalBoxFuture<'a, Vec<Finding>>;

    /// What must change in the agent's configuration. This writes nothing.
    fn plan(&self, wanted: &Wanted, env: &Env) -> Result<Plan>;
}
