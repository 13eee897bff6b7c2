//! Wakes Claude Code through an `asyncRewake` hook, which waits in the background and starts a turn
//! by exiting.

mod listener;
mod plugins;
mod registry;
mod relay;
mod rows;
mod sandbox;
mod settings;
mod setup;
mod shell;
mod tasks;
mod worktree;

use std::path::{Path, PathBuf};

use futures::{
    FutureExt,
    future::{BoxFuture, LocalBoxFuture},
};
pub use relay::Relay;
use serde_json::Value;
pub use tasks::task_ending;
use wakeline_client::Client;
use wakeline_domain::ConversationId;
use worktree::Worktree;

use crate::{
    Asker, Env, Finding, Hook, HookWork, Listener, Order, Result, Shell, Speaker, ToolCall,
    ToolCaller, Verdict,
    adapter::Adapter,
    hooked::{self, Hooked, call::Note, policy::Policy},
    host_record::HostRecord,
    running::Running,
    setup::{Plan, Wanted},
    transcribed::{
        self, Profile, Status, Transcribed,
        open_session::{Event, Moment, OpenSession, OpenSessions},
        transcript::Row,
    },
};

const NAME: &str = "claude";

pub struct Claude;

async fn hook(hook: Hook<'_>) -> Result<HookWork> {
    // Under a shell prefix, the hook's parent is not Claude Code.
    let hook @ Hook { pid, event, env } =
        Hook { pid: Claude::pid(hook.env).unwrap_or(hook.pid), ..hook };
    if event["hook_event_name"] == "PreToolUse" {
        return hooked::call::before::<Claude>(hook).await;
    }
    if event["hook_event_name"] == "PostToolUse" {
        return Ok(tasks::take_answer(hook).map_or(HookWork::Nothing, HookWork::Print));
    }
    if let Some(answer) = event["prompt"].as_str().and_then(tasks::silence) {
        return Ok(HookWork::Print(answer));
    }
    let (profile, event) = (Claude::profile_of(env)?, Event::parse(event)?);
    let open_sessions = profile.open_sessions();
    let can_rewake = matches!(event.hook_event_name, Moment::SessionStart | Moment::TurnEnd)
        && !takes_one_prompt(&Running::of(pid).arguments);
    let Some(opened) = open_sessions.note(pid, &event, None)?.filter(|_| can_rewake) else {
        return Ok(HookWork::Nothing);
    };
    registry::note_move(&profile, &opened, env)?;
    // Under a program's control, Claude Code waits up to 30 s for its hooks before it exits.
    let is_a_persons = env.text("CLAUDE_CODE_SESSION_ATTENDED") != Some("0")
        || env.get("CLAUDE_JOB_DIR").is_some();
    let delays_exit =
        !is_a_persons || env.text("CLAUDE_CODE_ENTRYPOINT").is_none_or(|it| it.starts_with("sdk"));
    let session = opened.session.clone();
    Ok(HookWork::Listen(Listener {
        session,
        delays_exit,
        wake: listener::wait(open_sessions, opened).boxed(),
    }))
}

fn takes_one_prompt(arguments: &[String]) -> bool {
    arguments.iter().any(|word| word == "-p" || word == "--print")
        && !arguments.join("=").contains("--input-format=stream-json")
}

impl Transcribed for Claude {
    const NAME: &'static str = NAME;
    const TITLE: &'static str = "Claude Code";

    fn profile_of(env: &Env) -> Result<Profile> {
        Ok(Profile { folder: env.folder_or("CLAUDE_CONFIG_DIR", ".claude")? })
    }

    fn stored(profile: &Profile, session: &ConversationId) -> Vec<PathBuf> {
        hooked::stored(profile, "", session)
    }

    fn why_closed(profile: &Profile, session: &ConversationId) -> String {
        hooked::why_closed::<Self>(profile, session)
    }

    fn heirs(profile: &Profile, session: &ConversationId) -> Vec<ConversationId> {
        registry::moves(profile, session)
    }

    fn status(profile: &Profile, opened: &OpenSession) -> Option<Status> {
        registry::status(profile, opened)
    }

    fn row(line: &Value) -> Option<Row> {
        rows::row(line)
    }
}

impl Hooked for Claude {
    const SHELL_NAMES: &'static [&'static str] = &["Bash"];
    const PLAIN_RULES_ARE_PREFIXES: bool = false;
    const FETCH_RULES_REACH_THE_SHELL: bool = false;
    const IN_PLAN_MODE: fn(String) -> Verdict = Verdict::Ask;
    const CALL_NAME_IN_HOOKS: &'static str = "tool_use_id";

    fn pid(env: &Env) -> Option<u32> {
        // An MCP server is told only of its socket.
        let of_socket = || env.path("CLAUDE_CODE_MESSAGING_SOCKET")?.file_stem()?.to_str();
        env.text("CLAUDE_PID").or_else(of_socket)?.parse().ok()
    }

    fn policy(agent: &Running, env: &Env) -> Result<Policy> {
        settings::policy(agent, env)
    }

    fn own_rules(here: &Path, order: Order, env: &Env) -> Verdict {
        Worktree::around(here).map(|it| it.judge(order, env.path("HOME"))).unwrap_or_default()
    }

    fn call_name(call: ToolCall) -> Option<String> {
        call.meta.get("claudecode/toolUseId")?.as_str().map(Into::into)
    }
}

impl Adapter for Claude {
    fn name(&self) -> &'static str {
        NAME
    }

    fn client_name(&self) -> &'static str {
        "claude-code*"
    }

    fn answer_beside_a_task(&self, call: ToolCall, words: &str) -> bool {
        tasks::leave_answer(call, words).is_some()
    }

    fn private_variables(&self) -> &'static [&'static str] {
        &["CLAUDE_CODE_MESSAGING_SOCKET", "CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_CODE_SESSION_ID"]
    }

    fn caller(&self, env: &Env) -> Option<ConversationId> {
        env.text("CLAUDE_CODE_SESSION_ID")?.parse().ok()
    }

    fn tool_caller(&self, call: ToolCall) -> Option<ToolCaller> {
        let session = hooked::parents_session::<Self>(call.env).or_else(|| self.caller(call.env));
        Some(ToolCaller { conversation_id: session?, call_id: Self::call_name(call), cwd: None })
    }

    fn speaker(&self, asker: Asker) -> Speaker {
        if let Asker::Tool(call, _) = asker
            && let Some(note) = Note::of::<Self>(call)
        {
            return Speaker::sub_agent_if(note.is_sub_agent);
        }
        // A sub-agent's shell has the same variables as the main one.
        let env = asker.env();
        let opened = self
            .caller(env)
            .and_then(|id| Self::profile_of(env).ok()?.open_sessions().holding(&id));
        let has_any =
            opened.is_some_and(|it| it.transcript.with_extension("").join("subagents").exists());
        if has_any { Speaker::Either } else { Speaker::Main }
    }

    fn hook<'a>(&self, event: Hook<'a>) -> BoxFuture<'a, Result<HookWork>> {
        hook(event).boxed()
    }

    fn obstacle(&self, _: &HostRecord, id: &ConversationId, env: &Env) -> Option<String> {
        if env.path("PWD").and_then(Worktree::around).is_some_and(|it| it.is_a_sub_agents()) {
            return Some(hooked::IN_A_WORKTREE.into());
        }
        match Self::profile_of(env).ok()?.open_session::<Self>(id) {
            Ok(opened) => takes_one_prompt(&Running::of(opened.agent.pid).arguments)
                .then(|| "`claude --print` exits when this turn ends".into()),
            Err(why) => Some(why),
        }
    }

    fn obstacle_to_call(&self, call: ToolCall) -> Option<String> {
        let note = Note::of::<Self>(call).filter(|note| note.is_sub_agent)?;
        Worktree::around(&note.cwd)?.is_a_sub_agents().then(|| hooked::IN_A_WORKTREE.into())
    }

    fn sandbox_remedy(&self, env: &Env) -> Option<String> {
        self.caller(env).and(env.get("SANDBOX_RUNTIME")).map(|_| {
            "Claude Code's sandbox confines this command: it cannot reach Wakeline, and a job \
             started here would die with it. Nothing was done. Use the tools that \
             `wakeline setup claude` adds: `start_job`, `get_job`, `list_jobs`, `read_job_log` and `stop_job`."
                .into()
        })
    }

    fn open_sessions_of(&self, env: &Env) -> Result<Option<OpenSessions>> {
        Ok(Some(Self::profile_of(env)?.open_sessions()))
    }

    fn settings_variable(&self) -> &'static str {
        "CLAUDE_CONFIG_DIR"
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
        _: &'a Path,
        may_confine: bool,
    ) -> BoxFuture<'a, Result<Shell>> {
        shell::shell(call, may_confine).boxed()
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
