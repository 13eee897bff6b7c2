//! Wakes Qwen Code's terminal UI through its inbox, as a process that the session started.
//!
//! A controller's token would need no hook, but the model is told that a controller speaks for the
//! user, and a job's output must not.

mod inbox;
mod rows;
mod settings;
mod setup;
mod shell;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use futures::{
    FutureExt,
    future::{BoxFuture, LocalBoxFuture},
};
use serde_json::{Value, json};
use wakeline_client::Client;
use wakeline_domain::{ConversationId, Wake};

use crate::{
    Asker, Env, Finding, Hook, HookWork, Order, Result, Shell, Speaker, ToolCall, ToolCaller,
    Verdict,
    adapter::Adapter,
    hooked::{self, Hooked, call::Note, policy::Policy},
    host_record::HostRecord,
    running::Running,
    setup::{Plan, Wanted},
    transcribed::{
        self, Profile, Rejection, Transcribed,
        open_session::{Event, Inbox, OpenSession, OpenSessions},
        transcript::Row,
    },
};

const NAME: &str = "qwen";

pub struct Qwen;

async fn hook(hook @ Hook { pid, event, env }: Hook<'_>) -> Result<HookWork> {
    if event["hook_event_name"] == "PreToolUse" {
        return hooked::call::before::<Qwen>(hook).await;
    }
    if event["hook_event_name"] == "Stop" {
        let file = kept_message(hook)?;
        let Ok(message) = fs::read_to_string(&file) else { return Ok(HookWork::Nothing) };
        _ = fs::remove_file(file);
        return Ok(HookWork::Print(json!({ "systemMessage": message })));
    }
    let inbox = (env.path("QWEN_CODE_MESSAGING_SOCKET").zip(env.text("QWEN_CODE_MESSAGING_TOKEN")))
        .map(|(socket, token)| Inbox { socket: socket.into(), token: token.into() });
    Qwen::profile_of(env)?.open_sessions().note(pid, &Event::parse(event)?, inbox)?;
    Ok(HookWork::Nothing)
}

/// Of all its hooks, Qwen Code shows the person only what the one at a turn's end says.
fn kept_message(Hook { pid, env, .. }: Hook) -> Result<PathBuf> {
    Ok(Qwen::profile_of(env)?.open_sessions().file(pid, "message"))
}

impl Transcribed for Qwen {
    const NAME: &'static str = NAME;
    const TITLE: &'static str = "Qwen Code";

    fn profile_of(env: &Env) -> Result<Profile> {
        let folder = match env.text("QWEN_HOME").and_then(|it| it.strip_prefix("~/")) {
            Some(in_home) => env.in_home(in_home)?,
            None => env.folder_or("QWEN_HOME", ".qwen")?,
        };
        Ok(Profile { folder })
    }

    fn stored(profile: &Profile, session: &ConversationId) -> Vec<PathBuf> {
        hooked::stored(profile, "chats", session)
    }

    fn why_closed(profile: &Profile, session: &ConversationId) -> String {
        hooked::why_closed::<Self>(profile, session)
    }

    fn row(line: &Value) -> Option<Row> {
        rows::row(line)
    }

    fn door(profile: &Profile, opened: &OpenSession) -> Result<PathBuf, String> {
        inbox::of(profile, opened).map(|inbox| inbox.socket.clone())
    }

    async fn send(profile: &Profile, opened: &OpenSession, wake: &Wake) -> io::Result<Rejection> {
        inbox::send(profile, opened, wake).await
    }
}

impl Hooked for Qwen {
    const SHELL_NAMES: &'static [&'static str] =
        &["run_shell_command", "Bash", "Shell", "ShellTool"];
    const PLAIN_RULES_ARE_PREFIXES: bool = true;
    const FETCH_RULES_REACH_THE_SHELL: bool = true;
    const IN_PLAN_MODE: fn(String) -> Verdict = Verdict::Deny;
    // Its calls have no id.
    const CALL_NAME_IN_HOOKS: &'static str = "session_id";

    fn policy(agent: &Running, env: &Env) -> Result<Policy> {
        settings::policy(agent, env)
    }

    fn call_name(call: ToolCall) -> Option<String> {
        Some(Self.tool_caller(call)?.conversation_id.to_string())
    }
}

impl Adapter for Qwen {
    fn name(&self) -> &'static str {
        NAME
    }

    fn client_name(&self) -> &'static str {
        "qwen-cli*"
    }

    fn private_variables(&self) -> &'static [&'static str] {
        &["QWEN_CODE_MESSAGING_SOCKET", "QWEN_CODE_MESSAGING_TOKEN", "QWEN_CODE_SESSION_ID"]
    }

    fn caller(&self, env: &Env) -> Option<ConversationId> {
        env.text("QWEN_CODE_SESSION_ID")?.parse().ok()
    }

    fn tool_caller(&self, call: ToolCall) -> Option<ToolCaller> {
        // `qwen serve` has one MCP server for many sessions, and names each.
        let named = || call.meta.get("qwen-code/invocation")?["sessionId"].as_str()?.parse().ok();
        let conversation_id = (named().or_else(|| hooked::parents_session::<Self>(call.env)))
            .or_else(|| self.caller(call.env))?;
        // It gives a call no id, and repeats only those of tools that are marked idempotent.
        Some(ToolCaller { conversation_id, call_id: None, cwd: None })
    }

    fn speaker(&self, asker: Asker) -> Speaker {
        Speaker::sub_agent_if(match asker {
            Asker::Tool(call, _) => Note::of::<Self>(call).is_some_and(|note| note.is_sub_agent),
            Asker::Shell(env) => env.get("QWEN_CODE_AGENT_ID").is_some(),
        })
    }

    fn hook<'a>(&self, event: Hook<'a>) -> BoxFuture<'a, Result<HookWork>> {
        hook(event).boxed()
    }

    fn show_later(&self, hook: Hook, message: &str) {
        _ = kept_message(hook).map(|file| fs::write(file, message));
    }

    fn obstacle(&self, _: &HostRecord, id: &ConversationId, env: &Env) -> Option<String> {
        let profile = Self::profile_of(env).ok()?;
        if let Some((detail, remedy)) = setup::hindrance(&profile) {
            return Some(format!("Qwen Code: {detail}; {remedy}"));
        }
        profile.open_session::<Self>(id).and_then(|opened| Self::door(&profile, &opened)).err()
    }

    fn obstacle_to_call(&self, call: ToolCall) -> Option<String> {
        let note = Note::of::<Self>(call).filter(|note| note.is_sub_agent)?;
        shell::has_worktrees(&note.cwd).then(|| hooked::IN_A_WORKTREE.into())
    }

    fn sandbox_remedy(&self, env: &Env) -> Option<String> {
        self.caller(env)?;
        let is_confined =
            env.get("SANDBOX").is_some() || setup::confines_tools(&Self::profile_of(env).ok()?);
        is_confined.then(|| {
            "Qwen Code's sandbox confines this command, and a job started here would die with it. \
             Nothing was started. Run the command in the shell instead."
                .into()
        })
    }

    fn open_sessions_of(&self, env: &Env) -> Result<Option<OpenSessions>> {
        Ok(Some(Self::profile_of(env)?.open_sessions()))
    }

    fn settings_variable(&self) -> &'static str {
        "QWEN_HOME"
    }

    fn profile(&self, env: &Env) -> Result<Vec<PathBuf>> {
        Ok(vec![Self::profile_of(env)?.folder])
    }

    fn enlist(&self, record: &HostRecord, env: &Env, _: &Path) -> Result<()> {
        transcribed::enlist::<Self>(record, env)
    }

    fn shell<'a>(
        &self,
        call: ToolCall<'a>,
        workspace: &'a Path,
        _: bool,
    ) -> BoxFuture<'a, Result<Shell>> {
        async move { Ok(shell::shell(call, workspace)) }.boxed()
    }

    fn judge<'a>(&self, asker: Asker<'a>, order: Order<'a>) -> BoxFuture<'a, Result<Verdict>> {
        hooked::call::judge(Self, asker, order).boxed()
    }

    fn serve<'a>(
        &self,
        record: HostRecord,
        client: Client,
        shutdown: LocalBoxFuture<'a, ()>,
    ) -> LocalBoxFuture<'a, Result<()>> {
        transcribed::host::serve::<Self>(record, client, shutdown).boxed_local()
    }

    fn diagnose<'a>(&self, env: &'a Env, _: &'a Path) -> LocalBoxFuture<'a, Vec<Finding>> {
        hooked::doctor::diagnose(Self, env, setup::EXPECTED).boxed_local()
    }

    fn plan(&self, wanted: &Wanted, env: &Env) -> Result<Plan> {
        setup::plan(wanted, env)
    }
}
