//! Wakes Codex through the durable queue that each of its threads has.

mod adoption;
mod confine;
mod doctor;
mod exec;
mod follow;
mod host;
mod location;
mod obstacle;
mod process;
mod reach;
mod rpc;
mod rules;
mod sandbox;
mod setup;
mod shell;
mod thread;

use std::path::{Path, PathBuf};

pub use adoption::Follower;
use futures::{
    FutureExt,
    future::{BoxFuture, LocalBoxFuture},
};
use location::{Location, Profile};
use wakeline_client::Client;
use wakeline_domain::ConversationId;

use crate::{
    Asker, Env, Finding, Hook, HookWork, Order, Result, Shell, Speaker, ToolCall, ToolCaller,
    Verdict,
    adapter::Adapter,
    host_record::HostRecord,
    setup::{Plan, Wanted},
};

const NAME: &str = "codex";

pub struct Codex;

impl Adapter for Codex {
    fn name(&self) -> &'static str {
        NAME
    }

    fn client_name(&self) -> &'static str {
        "codex-mcp-client*"
    }

    fn opens_the_network(&self) -> bool {
        true
    }

    fn private_variables(&self) -> &'static [&'static str] {
        &["CODEX_SESSION_ID", "CODEX_THREAD_ID", "CODEX_TOOL_CALL_ID"]
    }

    fn caller(&self, env: &Env) -> Option<ConversationId> {
        // The session is the root thread. Codex takes no message for a sub-agent's.
        let thread = env.text("CODEX_THREAD_ID")?;
        env.text("CODEX_SESSION_ID").unwrap_or(thread).parse().ok()
    }

    fn tool_caller(&self, call: ToolCall) -> Option<ToolCaller> {
        let said = |name| call.meta.get(name)?.as_str();
        let thread = said("threadId")?;
        let root = said("sessionId").unwrap_or(thread);
        let within_root =
            |id| if root == thread { String::from(id) } else { format!("{thread} {id}") };
        Some(ToolCaller {
            conversation_id: root.parse().ok()?,
            call_id: said("callId").map(within_root),
            cwd: confine::workspace(call),
        })
    }

    fn speaker(&self, asker: Asker) -> Speaker {
        let [root, thread] = match asker {
            Asker::Tool(call, _) => ["sessionId", "threadId"].map(|it| call.meta.get(it)?.as_str()),
            Asker::Shell(env) => ["CODEX_SESSION_ID", "CODEX_THREAD_ID"].map(|it| env.text(it)),
        };
        Speaker::sub_agent_if(root.is_some() && root != thread)
    }

    fn hook<'a>(&self, hook: Hook<'a>) -> BoxFuture<'a, Result<HookWork>> {
        async move { adoption::hook(hook) }.boxed()
    }

    fn settings_variable(&self) -> &'static str {
        "CODEX_HOME"
    }

    fn profile(&self, env: &Env) -> Result<Vec<PathBuf>> {
        Ok(Profile::of(env)?.folders())
    }

    fn enlist(&self, record: &HostRecord, env: &Env, cwd: &Path) -> Result<()> {
        let profile = Profile::of(env)?;
        record.update(|earlier| Location::discover(profile, env, cwd, earlier))
    }

    fn obstacle(&self, record: &HostRecord, id: &ConversationId, _: &Env) -> Option<String> {
        obstacle::obstacle(&record.read().ok()?, id)
    }

    fn obstacle_to_call(&self, call: ToolCall) -> Option<String> {
        exec::makes(call).then(|| exec::EXITS.into())
    }

    fn sandbox_remedy(&self, env: &Env) -> Option<String> {
        sandbox::confines(env).then(|| sandbox::remedy(env))
    }

    fn shell<'a>(
        &self,
        call: ToolCall<'a>,
        workspace: &'a Path,
        may_confine: bool,
    ) -> BoxFuture<'a, Result<Shell>> {
        shell::shell(call, workspace, may_confine).boxed()
    }

    fn judge<'a>(&self, asker: Asker<'a>, order: Order<'a>) -> BoxFuture<'a, Result<Verdict>> {
        rules::judge(asker, order).boxed()
    }

    fn serve<'a>(
        &self,
        record: HostRecord,
        client: Client,
        shutdown: LocalBoxFuture<'a, ()>,
    ) -> LocalBoxFuture<'a, Result<()>> {
        host::serve(record, client, shutdown).boxed_local()
    }

    fn diagnose<'a>(&self, env: &'a Env, cwd: &'a Path) -> LocalBoxFuture<'a, Vec<Finding>> {
        doctor::diagnose(env, cwd).boxed_local()
    }

    fn plan(&self, wanted: &Wanted, env: &Env) -> Result<Plan> {
        setup::plan(wanted, env)
    }
}
