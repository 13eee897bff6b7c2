//! Wakes pi through an extension.

mod caller;
mod rows;
mod setup;

use std::{
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
};

use futures::{
    FutureExt,
    future::{BoxFuture, LocalBoxFuture},
};
use serde_json::{Value, json};
use wakeline_client::Client;
use wakeline_domain::ConversationId;

use crate::{
    Asker, Env, Finding, Hook, HookWork, Order, Result, Shell, ToolCall, ToolCaller, Verdict,
    adapter::Adapter,
    host_record::HostRecord,
    setup::{Plan, Wanted},
    transcribed::open_session::OpenSessions,
    transcribed::{self, Profile, Transcribed, letter, open_session::Event, transcript::Row},
};

const NAME: &str = "pi";

pub struct Pi;

impl Transcribed for Pi {
    const NAME: &'static str = NAME;
    const TITLE: &'static str = NAME;

    fn profile_of(env: &Env) -> Result<Profile> {
        Ok(Profile { folder: env.folder_or("PI_CODING_AGENT_DIR", ".pi/agent")? })
    }

    fn stored(profile: &Profile, session: &ConversationId) -> Vec<PathBuf> {
        let entries =
            |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|it| it.path());
        let ending = format!("_{session}.jsonl");
        let files = entries(profile.folder.join("sessions")).flat_map(entries);
        files.filter(|file| file.to_string_lossy().ends_with(&ending)).collect()
    }

    fn why_closed(profile: &Profile, session: &ConversationId) -> String {
        match setup::extension(profile).is_file() {
            true => format!(
                "the session is not open in a pi that stays open and saves it, with Wakeline's \
                 extension (`pi --session {session}` opens it)"
            ),
            false => format!("pi lacks Wakeline's extension; {}", transcribed::set_up::<Self>()),
        }
    }

    fn row(line: &Value) -> Option<Row> {
        rows::row(line)
    }
}

impl Adapter for Pi {
    fn name(&self) -> &'static str {
        NAME
    }

    fn client_name(&self) -> &'static str {
        NAME
    }

    fn private_variables(&self) -> &'static [&'static str] {
        &["PI_SESSION_FILE", "PI_SESSION_ID", "WAKELINE_PI_PID"]
    }

    fn caller(&self, env: &Env) -> Option<ConversationId> {
        env.text("PI_SESSION_ID")?.parse().ok()
    }

    fn tool_caller(&self, call: ToolCall) -> Option<ToolCaller> {
        caller::identify(call)
    }

    fn hook<'a>(&self, Hook { pid, event, env }: Hook<'a>) -> BoxFuture<'a, Result<HookWork>> {
        async move {
            let open_sessions = Self::profile_of(env)?.open_sessions();
            let opened = open_sessions.note(pid, &Event::parse(event)?, None)?;
            Ok(HookWork::Print(
                json!({ "socket": opened.map(|opened| letter::socket(&open_sessions, &opened)) }),
            ))
        }
        .boxed()
    }

    fn open_sessions_of(&self, env: &Env) -> Result<Option<OpenSessions>> {
        Ok(Some(Self::profile_of(env)?.open_sessions()))
    }

    fn settings_variable(&self) -> &'static str {
        "PI_CODING_AGENT_DIR"
    }

    fn profile(&self, env: &Env) -> Result<Vec<PathBuf>> {
        Ok(vec![Self::profile_of(env)?.folder])
    }

    fn enlist(&self, record: &HostRecord, env: &Env, _: &Path) -> Result<()> {
        transcribed::enlist::<Self>(record, env)
    }

    fn obstacle(&self, _: &HostRecord, id: &ConversationId, env: &Env) -> Option<String> {
        let profile = Self::profile_of(env).ok()?;
        let listening = profile.open_session::<Self>(id).and_then(|opened| {
            let socket = letter::socket(&profile.open_sessions(), &opened);
            UnixStream::connect(&socket).map_err(|cause| {
                format!(
                    "pi's extension is not listening on {} ({cause}); type /reload in pi",
                    socket.display()
                )
            })
        });
        listening.err()
    }

    fn shell<'a>(
        &self,
        call: ToolCall<'a>,
        workspace: &'a Path,
        _: bool,
    ) -> BoxFuture<'a, Result<Shell>> {
        async move { caller::shell(call, workspace) }.boxed()
    }

    /// pi has no rules for its shell.
    fn judge<'a>(&self, _: Asker<'a>, _: Order<'a>) -> BoxFuture<'a, Result<Verdict>> {
        async { Ok(Verdict::Allow) }.boxed()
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
        setup::diagnose(env).boxed_local()
    }

    fn plan(&self, wanted: &Wanted, env: &Env) -> Result<Plan> {
        setup::plan(wanted, env)
    }
}
