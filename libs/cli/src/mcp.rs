//! `wakeline mcp`: what the server needs to know of this installation and of its agent.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use futures::{FutureExt, future::BoxFuture};
use wakeline_acp::Clues;
use wakeline_adapters::{Asker, Env, Order, Shell, ToolCall, Verdict, obstacle_to_call, speaker};
use wakeline_client::{Client, Conversation, LogReader};
use wakeline_mcp::{Call, Caller, Installation, Prospect};
use wakeline_runner::{Launch, Spool};

use crate::{Exit, Globals, bridges, connect::caller_env, run, wake};

/// Where any client may put an id that is the same when it repeats a call.
const CALL_ID: &str = "wakeline/callId";

#[derive(clap::Args)]
pub struct McpArgs {
    /// The agent that starts this server, and says which conversation makes each call
    #[arg(long, value_name = "NAME")]
    #[arg(value_parser = PossibleValuesParser::new(wakeline_adapters::agents()))]
    agent: Option<String>,

    /// The one conversation that makes every call. With neither this nor --agent, nobody is woken
    #[arg(long, value_name = "HOST:CONVERSATION")]
    wake: Option<Conversation>,

    /// Run jobs outside the agent's sandbox
    #[arg(long)]
    unconfined: bool,

    /// What the ACP bridge knows this server by
    #[arg(long, hide = true)]
    acp_ticket: Option<String>,
}

pub async fn mcp(args: McpArgs, globals: &Globals) -> Exit {
    let serving = wakeline_mcp::serve(Here { args, globals: globals.clone(), env: caller_env() });
    tokio::join!(serving, globals.resume_open_work()).0?;
    Ok(ExitCode::SUCCESS)
}

struct Here {
    args: McpArgs,
    globals: Globals,
    env: Env,
}

impl Here {
    fn tool_call<'a>(&'a self, Call { meta, arguments, .. }: Call<'a>) -> ToolCall<'a> {
        ToolCall { env: &self.env, meta, arguments }
    }

    /// Whose shell a job must match. The ACP bridge, for one, starts this server with no `--agent`.
    fn agent(&self, call: Call) -> Option<&str> {
        self.args.agent.as_deref().or_else(|| wakeline_adapters::agent_called(call.client))
    }

    /// The conversation under its host's short name, the call's id, and the workspace.
    fn said_of(&self, call: Call) -> (Option<Conversation>, Option<String>, Option<PathBuf>) {
        let said = self.args.agent.as_deref().and_then(|agent| {
            let caller = wakeline_adapters::tool_caller(agent, self.tool_call(call))?;
            let conversation =
                Conversation { host: agent.parse().ok()?, id: caller.conversation_id };
            Some((Some(conversation), caller.call_id, caller.cwd))
        });
        let (conversation, call_id, cwd) = said.unwrap_or_default();
        let call_id = call_id.or_else(|| Some(call.meta.get(CALL_ID)?.as_str()?.to_owned()));
        let bridged = self.args.wake.is_none().then(|| {
            bridges::caller(&Clues {
                named: conversation.as_ref().map(|it| it.id.clone()),
                ticket: self.args.acp_ticket.clone(),
                arguments: Some(call.arguments.clone().into()),
            })
        });
        match bridged.flatten() {
            Some(caller) => (Some(caller.conversation), call_id, cwd.or(caller.cwd)),
            None => (self.args.wake.clone().or(conversation), call_id, cwd),
        }
    }
}

impl Installation for Here {
    fn caller(&self, call: Call) -> Result<Caller> {
        let (named, call_id, cwd) = self.said_of(call);
        let conversation = named.map(|it| wake::with_real_name(it, &self.globals)).transpose()?;
        let workspace = cwd.map_or_else(env::current_dir, Ok);
        let workspace = workspace.context("cannot use the current directory")?;
        Ok(Caller { conversation, call_id, workspace })
    }

    fn shell<'a>(&'a self, call: Call<'a>, workspace: &'a Path) -> BoxFuture<'a, Result<Shell>> {
        async move {
            let Some(agent) = self.agent(call) else {
                return Ok(Shell::plain(&self.env, workspace));
            };
            let (call, may_confine) = (self.tool_call(call), !self.args.unconfined);
            Ok(wakeline_adapters::shell(agent, call, workspace, may_confine).await?)
        }
        .boxed()
    }

    fn judge<'a>(
        &'a self,
        call: Call<'a>,
        workspace: &'a Path,
        order: Order<'a>,
    ) -> BoxFuture<'a, Result<Verdict>> {
        async move {
            let Some(agent) = self.agent(call) else { return Ok(Verdict::Allow) };
            let asker = Asker::Tool(self.tool_call(call), workspace);
            Ok(wakeline_adapters::judge(agent, asker, order).await?)
        }
        .boxed()
    }

    fn enlist<'a>(
        &'a self,
        call: Call<'a>,
        workspace: &'a Path,
    ) -> BoxFuture<'a, Result<Prospect>> {
        async move {
            let (Some(wanted), ..) = self.said_of(call) else { return Ok(Prospect::default()) };
            let obstacle = wake::enlist(&wanted, workspace, &self.globals).await?.obstacle;
            let (agent, call) = (self.agent(call).unwrap_or_default(), self.tool_call(call));
            let obstacle = obstacle.or_else(|| obstacle_to_call(agent, call));
            let speaker = speaker(agent, Asker::Tool(call, workspace));
            let host_is_unverified = self.args.wake.is_some() && !wake::is_built_in(&wanted.host);
            Ok(Prospect { obstacle, speaker, host_is_unverified })
        }
        .boxed()
    }

    fn answer_beside_a_task(&self, call: Call, words: &str) -> bool {
        let agent = self.agent(call).unwrap_or_default();
        wakeline_adapters::answer_beside_a_task(agent, self.tool_call(call), words)
    }

    fn client(&self) -> BoxFuture<'_, Result<Client>> {
        async { Ok(self.globals.stack().await?.client()?) }.boxed()
    }

    fn running_client(&self) -> Result<Client> {
        self.globals.running_client()
    }

    fn spool(&self) -> Result<Spool> {
        Ok(Spool::open(&self.globals.home()?.jobs_dir())?)
    }

    fn secrets(&self) -> Result<Vec<(OsString, OsString)>> {
        Ok(self.globals.home()?.secrets())
    }

    fn job(&self, argv: Vec<OsString>) -> Result<Launch> {
        Ok(Launch { log_reader: Some(LogReader::Tools), ..run::in_this_shell(argv)? })
    }
}
