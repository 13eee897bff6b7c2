//! Wakes opencode through a plugin, since its terminal UI listens on no port.

mod caller;
mod doctor;
mod follow;
mod host;
mod link;
mod presence;
mod profile;
mod rules;
mod second;
mod session;
mod setup;

use std::path::{Path, PathBuf};

use futures::{
    FutureExt,
    future::{BoxFuture, LocalBoxFuture},
};
use profile::{ConfigFolder, Profile};
use wakeline_client::Client;
use wakeline_domain::ConversationId;

use crate::{
    Asker, Env, Finding, Order, Result, Shell, Speaker, ToolCall, ToolCaller, Verdict,
    adapter::Adapter,
    host_record::HostRecord,
    running::Running,
    setup::{Plan, Wanted},
};

const NAME: &str = "opencode";
const SET_UP: &str = "run `wakeline setup opencode`, and restart opencode";

pub struct Opencode;

impl Adapter for Opencode {
    fn programs(&self) -> Vec<&'static str> {
        doctor::PROGRAMS.into()
    }

    fn name(&self) -> &'static str {
        NAME
    }

    fn client_name(&self) -> &'static str {
        "opencode*"
    }

    /// opencode 1 cancels each call of a step as the step ends.
    fn cancels_answered_calls(&self) -> bool {
        true
    }

    fn private_variables(&self) -> &'static [&'static str] {
        &["OPENCODE_SESSION_ID", "WAKELINE_OPENCODE_PID", "WAKELINE_OPENCODE_RULES"]
    }

    fn caller(&self, env: &Env) -> Option<ConversationId> {
        caller::of_the_shell(env)
    }

    fn tool_caller(&self, call: ToolCall) -> Option<ToolCaller> {
        caller::identify(call)
    }

    fn speaker(&self, asker: Asker) -> Speaker {
        caller::speaker(asker)
    }

    fn awaits_shell<'a>(&self, call: &'a str, env: &'a Env) -> BoxFuture<'a, bool> {
        caller::is_awaited(call, env).boxed()
    }

    fn settings_variable(&self) -> &'static str {
        "XDG_CONFIG_HOME"
    }

    fn profile(&self, env: &Env) -> Result<Vec<PathBuf>> {
        Ok(vec![Profile::of(env)?.data])
    }

    fn enlist(&self, record: &HostRecord, env: &Env, _: &Path) -> Result<()> {
        let profile = Profile::of(env)?;
        record.update(|_| profile)
    }

    fn obstacle(&self, _: &HostRecord, id: &ConversationId, env: &Env) -> Option<String> {
        if !ConfigFolder::of(env).ok()?.plugin().is_file() {
            return Some(format!("opencode lacks Wakeline's plugin; {SET_UP}"));
        }
        // The user's shell may have changed the variable after opencode read it.
        let sockets = Profile::of(env).ok()?.sockets();
        if self.caller(env).as_ref() == Some(id) && link::all(&sockets).is_empty() {
            return Some(format!(
                "opencode's plugin is not listening in {}; start opencode with the XDG_DATA_HOME \
                 that its shell has",
                sockets.display()
            ));
        }
        let pid = env.text("OPENCODE_PID").and_then(|pid| pid.parse().ok());
        if pid
            .is_some_and(|pid| Running::of(pid).arguments.first().is_some_and(|word| word == "run"))
        {
            return Some("`opencode run` exits when this turn ends".into());
        }
        session::misnamed(id)
    }

    fn shell<'a>(
        &self,
        call: ToolCall<'a>,
        workspace: &'a Path,
        _: bool,
    ) -> BoxFuture<'a, Result<Shell>> {
        caller::shell(call, workspace).boxed()
    }

    fn judge<'a>(&self, asker: Asker<'a>, order: Order<'a>) -> BoxFuture<'a, Result<Verdict>> {
        caller::judge(asker, order).boxed()
    }

    fn serve<'a>(
        &self,
        record: HostRecord,
        client: Client,
        shutdown: LocalBoxFuture<'a, ()>,
    ) -> LocalBoxFuture<'a, Result<()>> {
        host::serve(record, client, shutdown).boxed_local()
    }

    fn diagnose<'a>(&self, env: &'a Env, _: &'a Path) -> LocalBoxFuture<'a, Vec<Finding>> {
        doctor::diagnose(env).boxed_local()
    }

    fn plan(&self, wanted: &Wanted, env: &Env) -> Result<Plan> {
        setup::plan(wanted, &ConfigFolder::of(env)?)
    }
}
