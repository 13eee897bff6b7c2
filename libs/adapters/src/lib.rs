//! Wakes the agents that people use.
//!
//! A command calls [`enlist`], which leaves a record of the calling agent's profile in the hosts
//! folder. The local stack then calls [`run`] for each record, in a process of its own. Nothing
//! here reads the environment: it comes in as an [`Env`].

mod adapter;
mod agents;
mod caller;
mod env;
mod error;
mod finding;
mod heading;
mod hook;
mod hooked;
mod host_record;
mod missed;
mod postponed;
mod project;
mod rules;
mod running;
pub mod setup;
mod shell;
mod stamp;
mod surrogates;
mod transcribed;
mod trial;

use std::path::Path;

pub use adapter::{Asker, GATHERING_WINDOW, Speaker, ToolCall, ToolCaller};
use agents::ADAPTERS;
pub use agents::{Follower, Relay, task_ending};
pub use caller::{caller, sure_caller};
pub use env::Env;
pub use error::{Error, Result};
pub use finding::Finding;
use futures::FutureExt;
pub use heading::heading_in;
pub use hook::{Adoption, Hook, HookWork, Listener, WAKE_EXIT_CODE};
use host_record::HostRecord;
pub use missed::Missed;
pub use rules::{Order, Verdict};
use setup::{Plan, Wanted};
use sha2::{Digest, Sha256};
pub use shell::{Shell, quoted};
pub use surrogates::mend_surrogates;
use wakeline_client::Client;
use wakeline_domain::{Conversation, HostName};
use wildmatch::WildMatch;

/// The short names of the built-in hosts.
pub fn agents() -> impl Iterator<Item = &'static str> {
    ADAPTERS.iter().map(|adapter| adapter.name())
}

/// Those whose programs are on `PATH`.
pub fn installed(env: &Env) -> impl Iterator<Item = &'static str> {
    let has_a_program =
        |it: &dyn adapter::Adapter| it.programs().iter().any(|name| env.program(name).is_some());
    ADAPTERS.iter().filter(move |it| has_a_program(**it)).map(|it| it.name())
}

/// The variables that are withheld from a job, and from an agent that runs inside another.
pub fn private_variables() -> impl Iterator<Item = &'static str> {
    ADAPTERS.iter().flat_map(|adapter| adapter.private_variables()).copied()
}

/// The same, less those of `agent` itself.
pub fn private_variables_beside(agent: &str) -> impl Iterator<Item = &'static str> {
    let own = agents::named(agent).map_or(&[][..], |adapter| adapter.private_variables());
    private_variables().filter(|name| !own.contains(name))
}

/// Who made a tool call to the MCP server that was set up for `agent`.
pub fn tool_caller(agent: &str, call: ToolCall) -> Option<ToolCaller> {
    agents::named(agent)?.tool_caller(call)
}

/// Why the one who made a tool call cannot count on a wake, though its conversation can.
pub fn obstacle_to_call(agent: &str, call: ToolCall) -> Option<String> {
    agents::named(agent)?.obstacle_to_call(call)
}

/// Which part of its conversation is asking for a job.
pub fn speaker(agent: &str, asker: Asker) -> Speaker {
    agents::named(agent).map(|adapter| adapter.speaker(asker)).unwrap_or_default()
}

/// The agent that introduces itself to an MCP server by this name.
pub fn agent_called(client: &str) -> Option<&'static str> {
    ADAPTERS.iter().find(|it| WildMatch::new(it.client_name()).matches(client)).map(|it| it.name())
}

/// Whether this MCP client cancels calls whose answers it has taken.
pub fn cancels_answered_calls(client: &str) -> bool {
    agent_called(client).and_then(agents::named).is_some_and(|it| it.cancels_answered_calls())
}

/// Whether this MCP client's sandbox can open the network for one job.
pub fn opens_the_network(client: &str) -> bool {
    agent_called(client).and_then(agents::named).is_some_and(|it| it.opens_the_network())
}

/// Whether the call may be answered with an MCP task. If so, its model gets `words` another way.
pub fn answer_beside_a_task(agent: &str, call: ToolCall, words: &str) -> bool {
    agents::named(agent).is_some_and(|adapter| adapter.answer_beside_a_task(call, words))
}

/// The shell that the calling conversation's own commands get.
pub async fn shell(
    agent: &str,
    call: ToolCall<'_>,
    workspace: &Path,
    may_confine: bool,
) -> Result<Shell> {
    known(agent)?.shell(call, workspace, may_confine).await
}

/// What the user's rules for the agent's shell say of a job.
pub async fn judge(agent: &str, asker: Asker<'_>, order: Order<'_>) -> Result<Verdict> {
    known(agent)?.judge(asker, order).await
}

fn known(agent: &str) -> Result<&'static dyn adapter::Adapter> {
    agents::named(agent).ok_or_else(|| Error::UnknownAgent(agent.into()))
}

/// The real name for a built-in host's short one, unique to the installation and the agent's
/// profile. Any other name is its own.
pub fn host_name(installation: &str, host: &HostName, env: &Env) -> Result<HostName> {
    let Some(adapter) = agents::named(host.as_str()) else { return Ok(host.clone()) };
    let mut hash = Sha256::new_with_prefix(installation);
    for path in adapter.profile(env)? {
        hash.update([0]);
        hash.update(path.as_os_str().as_encoded_bytes());
    }
    let digits: String = hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    Ok(format!("{host}-{digits}").parse()?)
}

/// A conversation under its host's real name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Enlisted {
    pub conversation: Conversation,
    /// Why it cannot be woken as things stand, and the remedy.
    pub obstacle: Option<String>,
}

/// Gives `wanted` its real [`host_name`], and records a built-in host so that the local stack runs
/// it. This starts no process, and succeeds without the agent: the host then says what is missing.
pub fn enlist(
    hosts_dir: &Path,
    installation: &str,
    wanted: &Conversation,
    env: &Env,
    cwd: &Path,
) -> Result<Enlisted> {
    let host = host_name(installation, &wanted.host, env)?;
    let mut obstacle = None;
    if let Some(adapter) = agents::named(wanted.host.as_str()) {
        let record = HostRecord::new(hosts_dir, host.clone());
        adapter.enlist(&record, env, cwd)?;
        obstacle = adapter.obstacle(&record, &wanted.id, env);
    }
    Ok(Enlisted { conversation: Conversation { host, id: wanted.id.clone() }, obstacle })
}

/// Serves an enlisted host's wakes until `shutdown`.
pub async fn run(
    hosts_dir: &Path,
    name: &str,
    client: Client,
    shutdown: impl Future<Output = ()>,
) -> Result<()> {
    let record = HostRecord::new(hosts_dir, name.parse()?);
    let adapter = agents::named(record.kind()).ok_or_else(|| Error::UnknownAgent(name.into()))?;
    adapter.serve(record, client, shutdown.boxed_local()).await
}

/// Deals with an event of one of the agent's sessions.
pub async fn hook(agent: &str, hook: Hook<'_>) -> Result<HookWork> {
    known(agent)?.hook(hook).await
}

/// Whether the agent still waits for this call of its shell tool, and will kill it at its limit.
pub async fn awaits_shell(agent: &str, call: &str, env: &Env) -> bool {
    match agents::named(agent) {
        Some(adapter) => adapter.awaits_shell(call, env).await,
        None => false,
    }
}

/// Keeps a message for the person, if the agent can show one only from a later hook.
pub fn show_later(agent: &str, hook: Hook, message: &str) {
    agents::named(agent).into_iter().for_each(|adapter| adapter.show_later(hook, message));
}

/// The variable by which a user keeps several profiles of `agent`, each with its own settings.
pub fn settings_variable(agent: &str) -> Result<&'static str> {
    Ok(known(agent)?.settings_variable())
}

/// What must change in `agent`'s configuration. This writes nothing.
pub fn plan(agent: &str, wanted: &Wanted, env: &Env) -> Result<Plan> {
    let mut plan = known(agent)?.plan(wanted, env)?;
    plan.changes.retain(|change| change.before != change.after);
    Ok(plan)
}

/// What to tell the caller if an agent's sandbox confines this process, and otherwise `None`.
pub fn sandbox_remedy(env: &Env) -> Option<String> {
    ADAPTERS.iter().find_map(|adapter| adapter.sandbox_remedy(env))
}

/// Checks each agent's set-up, by running the agent briefly. It touches no conversation.
pub async fn diagnose(env: &Env, cwd: &Path) -> Vec<Finding> {
    let checks = ADAPTERS.iter().map(|adapter| adapter.diagnose(env, cwd));
    futures::future::join_all(checks).await.concat()
}

/// The same for one agent.
pub async fn diagnose_only(agent: &str, env: &Env, cwd: &Path) -> Result<Vec<Finding>> {
    Ok(known(agent)?.diagnose(env, cwd).await)
}

/// Deletes what Wakeline's hooks have noted in `agent`'s profile, such as copies of its shell's state.
pub fn forget_sessions(agent: &str, env: &Env) -> Result<()> {
    let sessions = known(agent)?.open_sessions_of(env)?;
    sessions.iter().for_each(|it| it.delete());
    Ok(())
}
