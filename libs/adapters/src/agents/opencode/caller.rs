//! What the plugin writes into the arguments of each call to Wakeline's tools.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use wakeline_domain::ConversationId;

use super::{link, presence::Presence, profile::Profile, rules::Rules, session::Session};
use crate::{
    Asker, Env, Order, Result, Shell, Speaker, ToolCall, ToolCaller, Verdict, rules::RUN,
    shell::bash_or_zsh,
};

/// Where the plugin puts the calling agent's rules, for `wakeline run`.
const RULES_VARIABLE: &str = "WAKELINE_OPENCODE_RULES";
const SESSION_VARIABLE: &str = "OPENCODE_SESSION_ID";

/// That variable holds a list of these, since OpenCode 2 does not say whose shell it is starting.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ForTheShell {
    /// The session of the shell that it was meant for.
    shell: String,
    /// The main session, where the shell is given a sub-agent's.
    main: Option<ConversationId>,
    #[serde(default)]
    is_sub_agent: bool,
    #[serde(flatten)]
    rules: Option<Rules>,
}

impl ForTheShell {
    fn of(env: &Env) -> Option<Self> {
        let all: Vec<Self> = serde_json::from_str(env.text(RULES_VARIABLE)?).ok()?;
        all.into_iter().find(|it| Some(&*it.shell) == env.text(SESSION_VARIABLE))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attestation {
    session: ConversationId,
    directory: PathBuf,
    rules: Option<Rules>,
    shell_program: Option<PathBuf>,
    /// Whether opencode asked the user about this very call.
    #[serde(default)]
    was_asked: bool,
    #[serde(default)]
    is_sub_agent: bool,
    /// The session's shell does not get the variables that this server has.
    #[serde(default)]
    has_own_variables: bool,
}

impl Attestation {
    /// Only a loaded plugin overwrites the argument, and it says so in the server's environment. It
    /// names its process, so that an opencode started from there inherits nothing.
    fn of(call: ToolCall) -> Option<Self> {
        let is_loaded = call.env.text("WAKELINE_OPENCODE_PID")? == call.env.text("OPENCODE_PID")?;
        Self::deserialize(call.arguments.get("_opencode").filter(|_| is_loaded)?).ok()
    }
}

pub fn identify(call: ToolCall) -> Option<ToolCaller> {
    let Attestation { session, directory, .. } = Attestation::of(call)?;
    // opencode never repeats a call, and its call ids are the provider's, which some reuse.
    Some(ToolCaller { conversation_id: session, call_id: None, cwd: Some(directory) })
}

pub fn of_the_shell(env: &Env) -> Option<ConversationId> {
    let own = env.text(SESSION_VARIABLE)?.parse().ok()?;
    Some(ForTheShell::of(env).and_then(|said| said.main).unwrap_or(own))
}

pub fn speaker(asker: Asker) -> Speaker {
    Speaker::sub_agent_if(match asker {
        Asker::Tool(call, _) => Attestation::of(call).is_some_and(|said| said.is_sub_agent),
        Asker::Shell(env) => ForTheShell::of(env).is_some_and(|said| said.is_sub_agent),
    })
}

/// opencode gives a command its own variables, and reads no start-up file.
pub async fn shell(call: ToolCall<'_>, workspace: &Path) -> Result<Shell> {
    let (mut shell, said) = (Shell::plain(call.env, workspace), Attestation::of(call));
    if let Some(said) = said.as_ref().filter(|said| said.has_own_variables) {
        match variables(&said.session, &Profile::of(call.env)?).await {
            Some(env) => shell.env = env,
            None => {
                let caveat = "No terminal shows this session, so the job has the variables of OpenCode's \
                              server, which may not be your shell's.";
                shell.caveat = Some(caveat.into());
            }
        }
    }
    let chosen = said.and_then(|said| said.shell_program);
    shell.program = bash_or_zsh(chosen.as_deref().or(shell.env.path("SHELL")));
    Ok(shell)
}

/// Those of the terminal that shows the session, or else of its last command.
async fn variables(id: &ConversationId, profile: &Profile) -> Option<Env> {
    let presence = Presence::of(id.as_str(), &profile.sockets()).await;
    let session = Session { link: &presence.holder()?.0, id };
    let said: BTreeMap<String, String> =
        session.read(json!({ "ask": "variables" })).await.ok()??;
    Some(Env::from_iter(said))
}

/// In OpenCode 2 the person can move a command to the background, and its end then starts a turn.
pub async fn is_awaited(call: &str, env: &Env) -> bool {
    let links = Profile::of(env).map(|it| link::all(&it.sockets())).unwrap_or_default();
    let question = json!({ "ask": "awaited", "call": call });
    let asked =
        links.iter().map(|link| link.ask::<Value>(question.clone(), Duration::from_secs(3)));
    join_all(asked).await.iter().flatten().any(|answer| answer["awaited"] == true)
}

pub async fn judge(asker: Asker<'_>, order: Order<'_>) -> Result<Verdict> {
    let env = asker.env();
    let (rules, was_asked, workspace) = match asker {
        Asker::Tool(call, workspace) => match Attestation::of(call) {
            Some(said) => (said.rules, said.was_asked, workspace),
            None => (None, false, workspace),
        },
        Asker::Shell(_) => (ForTheShell::of(env).and_then(|said| said.rules), false, order.folder),
    };
    let rules = match rules {
        Some(rules) => rules,
        None => Rules::of_the_usual_agent(env, workspace).await?,
    };
    let was_asked = was_asked || matches!(asker, Asker::Shell(_)) && rules.ask_about(RUN);
    Ok(rules.judge(order, env).unless_asked(was_asked))
}

#[cfg(test)]
mod tests {
    use serde_json::Map;

    use super::*;

    fn is_believed(plugin_pid: &str) -> bool {
        let env = Env::from_iter([("OPENCODE_PID", "7"), ("WAKELINE_OPENCODE_PID", plugin_pid)]);
        let said = json!({ "session": "ses_1", "directory": "/project" });
        let arguments = Map::from_iter([("_opencode".to_owned(), said)]);
        let call = ToolCall { env: &env, meta: &Map::new(), arguments: &arguments };
        identify(call).is_some()
    }

    #[test]
    fn the_argument_is_believed_only_where_this_process_has_the_plugin() {
        assert_eq!(["7", "8", ""].map(is_believed), [true, false, false]);
    }
}
