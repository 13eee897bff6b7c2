//! Whom to wake: the conversation named on the command line, or the calling agent's own.

use std::path::Path;

use anyhow::Result;
use wakeline_acp::Clues;
use wakeline_adapters::{Asker, Enlisted, speaker};
use wakeline_client::{Client, ContinuationSpec, Conversation, GroupName, HostName, Job, RunnerId};
use wakeline_mcp::Prospect;
use wakeline_runner::Spool;

use crate::{Globals, Usage, bridges, connect::caller_env};

#[derive(clap::Args, Default)]
pub struct WakeArgs {
    /// The conversation to wake, such as codex:ID [default: the calling agent's]
    #[arg(long, value_name = "HOST:CONVERSATION")]
    wake: Option<Conversation>,

    /// Do not wake it if the job succeeds
    #[arg(long)]
    only_on_failure: bool,

    /// Start no turn: show the result as a notice, or send it with the next wake
    #[arg(long)]
    record_only: bool,

    /// Share one turn with the conversation's other jobs of this group, when the last has ended
    #[arg(long, value_name = "NAME")]
    group: Option<GroupName>,

    /// If this job fails, give its group's turn at once
    #[arg(long, requires = "group")]
    fail_fast: bool,
}

/// A wake to register.
pub struct Wish {
    pub spec: ContinuationSpec,
    /// Whether it is for the conversation that is asking.
    pub is_own: bool,
    /// Whether its host is known to run on this machine.
    pub is_here: bool,
    pub prospect: Prospect,
}

impl WakeArgs {
    pub async fn enlist(&self, globals: &Globals) -> Result<Option<Wish>> {
        let caller = match self.wake {
            Some(_) => wakeline_adapters::caller(&caller_env()),
            None => wakeline_adapters::sure_caller(&caller_env())
                .map_err(|doubt| Usage(doubt.to_string()))?,
        };
        let speaker =
            caller.as_ref().map(|it| speaker(it.host.as_str(), Asker::Shell(&caller_env())));
        let caller = under_a_bridge(caller);
        let Some(wanted) = self.wake.as_ref().or(caller.as_ref()) else { return Ok(None) };
        let Enlisted { conversation, obstacle } =
            enlist(wanted, &std::env::current_dir()?, globals).await?;
        let (&Self { only_on_failure, record_only, fail_fast, .. }, group) =
            (self, self.group.clone());
        let spec =
            ContinuationSpec { conversation, only_on_failure, record_only, group, fail_fast };
        let is_own = [wanted, &spec.conversation].map(Some).contains(&caller.as_ref());
        let speaker = speaker.filter(|_| is_own).unwrap_or_default();
        let host_is_known = is_own || is_built_in(&wanted.host);
        let is_here = host_is_known || wanted.host.as_str() == wakeline_acp::NAME;
        let prospect = Prospect { obstacle, speaker, host_is_unverified: !host_is_known };
        Ok(Some(Wish { spec, is_own, is_here, prospect }))
    }
}

/// An agent behind the ACP bridge is woken through it, whatever its own environment says.
pub fn under_a_bridge(named: Option<Conversation>) -> Option<Conversation> {
    let clues = Clues { named: named.as_ref().map(|it| it.id.clone()), ..Clues::default() };
    bridges::caller(&clues).map(|caller| caller.conversation).or(named)
}

/// Gives a built-in host its real name, and has the local stack run it.
pub async fn enlist(wanted: &Conversation, cwd: &Path, globals: &Globals) -> Result<Enlisted> {
    if !is_built_in(&wanted.host) {
        return Ok(Enlisted {
            conversation: with_real_name(wanted.clone(), globals)?,
            obstacle: None,
        });
    }
    globals.stack().await?;
    let (hosts_dir, installation) = (globals.home()?.hosts_dir(), installation(globals)?);
    Ok(wakeline_adapters::enlist(&hosts_dir, installation.as_str(), wanted, &caller_env(), cwd)?)
}

/// The calling agent's conversation, under its host's real name.
pub fn own_conversation(globals: &Globals) -> Result<Option<Conversation>> {
    under_a_bridge(wakeline_adapters::caller(&caller_env()))
        .map(|own| with_real_name(own, globals))
        .transpose()
}

pub fn with_real_name(conversation: Conversation, globals: &Globals) -> Result<Conversation> {
    let host = match conversation.host.as_str() {
        wakeline_acp::NAME => bridges::host_of(Some(&conversation.id), globals)?,
        _ => real_name(&conversation.host, globals)?,
    };
    Ok(Conversation { host, ..conversation })
}

/// Cancels the calling agent's wake for a job whose result has just been printed to it. If that
/// fails the wake comes, which is the safe way to be wrong.
pub async fn result_was_read(job: &Job, client: &Client, globals: &Globals) {
    if let (true, Ok(Some(own))) = (job.state.is_final(), own_conversation(globals)) {
        _ = client.mark_job_read(job.result().id, &own).await;
    }
}

/// The name under which the host attaches.
pub fn real_name(host: &HostName, globals: &Globals) -> Result<HostName> {
    if host.as_str() == wakeline_acp::NAME {
        return bridges::host_of(None, globals);
    } else if !is_built_in(host) {
        return Ok(host.clone());
    }
    Ok(wakeline_adapters::host_name(installation(globals)?.as_str(), host, &caller_env())?)
}

pub fn is_built_in(host: &HostName) -> bool {
    wakeline_adapters::agents().any(|agent| agent == host.as_str())
}

/// The runner's id is made with the home, and so tells this installation from every other.
pub fn installation(globals: &Globals) -> Result<RunnerId> {
    let home = globals.home()?;
    home.create()?;
    Ok(Spool::open(&home.jobs_dir())?.runner_id().clone())
}
