//! What session health knows nothing of, so that "idle" is not taken for "nothing is going on".

use std::{collections::BTreeSet, time::Duration};

use wakeline_client::{
    Client, ContinuationFilter, ContinuationState, JobFilter, PageRequest, SessionFilter,
    advice::built_in,
};

use crate::{Globals, output::note};

const PATIENCE: Duration = Duration::from_secs(2);

/// It says nothing of what the caller's token cannot see.
pub async fn note_what_is_left_out(client: &Client, globals: &Globals) {
    globals.note_an_empty_tenant(client).await;
    if let Some(jobs) = jobs_outside_sessions(&client.clone().with_timeout(PATIENCE)).await {
        note(format!("Not covered: {jobs} outside any session. See `{}`.", globals.hint("ps")));
    }
    let hosts = globals.home().ok().and_then(|home| home.adapters().ok()).unwrap_or_default();
    let hosts = Vec::from_iter(hosts.iter().filter_map(|name| name.parse().ok()));
    let agents = BTreeSet::from_iter(hosts.iter().filter_map(built_in).map(|(agent, _)| agent));
    if !agents.is_empty() && globals.tenant().is_none() {
        note(format!(
            "Not covered: {} on this machine. An agent reports its sessions only through `wakeline acp`.",
            Vec::from_iter(agents).join(", ")
        ));
    }
}

async fn jobs_outside_sessions(client: &Client) -> Option<String> {
    let all = || PageRequest::first(PageRequest::LARGEST);
    let jobs = client.jobs(JobFilter::open(), all()).await.ok()?;
    jobs.items.first()?;
    let waiting =
        ContinuationFilter { states: vec![ContinuationState::Waiting], ..Default::default() };
    let (wakes, sessions) = tokio::try_join!(
        client.continuations(waiting, all()),
        client.sessions(SessionFilter::default(), all()),
    )
    .ok()?;
    let loaded = BTreeSet::from_iter(sessions.items.iter().map(|it| &it.conversation));
    let holding = wakes.items.iter().filter(|wake| loaded.contains(&wake.conversation));
    let holding = BTreeSet::from_iter(holding.map(|wake| wake.job_id));
    let is_whole = [jobs.next_token, wakes.next_token, sessions.next_token] == [None, None, None];
    Some(match jobs.items.iter().filter(|job| !holding.contains(&job.id)).count() {
        _ if !is_whole => "any jobs that run".into(),
        0 => return None,
        1 => "1 job that runs".into(),
        count => format!("{count} jobs that run"),
    })
}
