//! The wakes that `doctor` must not call all right.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::Utc;
use wakeline_adapters::Finding;
use wakeline_client::{
    Client, Continuation, ContinuationFilter, ContinuationState, HostName, PageRequest,
    advice::{Trouble, short},
};
use wakeline_local::Home;
use wakeline_runner::Spool;

use super::problem;
use crate::{
    Globals,
    output::{since, span},
};

/// On a deployment that others use too, what makes a wake this machine's problem.
pub struct Own {
    hosts: Vec<HostName>,
    spool: Option<Spool>,
}

impl Own {
    pub fn of(home: &Home, globals: &Globals) -> Result<Self> {
        let adapters = home.adapters().into_iter().flatten().filter_map(|name| name.parse().ok());
        let hosts = adapters.chain(wakeline_acp::hosts(&home.acp_dir(), None)).collect();
        Ok(Self { hosts, spool: globals.spool_if_any()? })
    }

    fn has(&self, wake: &Continuation) -> bool {
        self.hosts.contains(&wake.conversation.host)
            || self.spool.as_ref().is_some_and(|spool| spool.has(wake.job_id))
    }
}

pub async fn check(client: &Client, own: Option<&Own>) -> Vec<Finding> {
    let mut groups = BTreeMap::<_, Vec<Continuation>>::new();
    for wake in unsettled(client, own).await {
        let is_ours = own.is_none_or(|own| own.has(&wake));
        let Some(trouble) = wake.trouble(Utc::now()).filter(|_| !wake.record_only) else {
            continue;
        };
        let key = match trouble {
            Trouble::HostOffline => (trouble, Some(wake.conversation.host.clone()), is_ours),
            Trouble::Unknown | Trouble::Failed if is_ours => (Trouble::Failed, None, true),
            _ if is_ours => (trouble, None, true),
            _ => continue,
        };
        groups.entry(key).or_default().push(wake);
    }
    let finding = |((trouble, _, is_ours), wakes): ((_, _, bool), Vec<_>)| {
        let oldest = wakes.iter().min_by_key(|wake: &&Continuation| wake.waits_since())?;
        // The others may be just what the person wants: a pause, a long turn, or a closed agent.
        let is_a_fault = is_ours && matches!(trouble, Trouble::Failed | Trouble::HostOffline);
        let remedy = format!("`wakeline why {}` says what to do.", short(oldest.id));
        Some(Finding {
            healthy: !is_a_fault,
            ..problem("wakes", describe(trouble, oldest, wakes.len()), remedy)
        })
    };
    groups.into_iter().filter_map(finding).collect()
}

/// Other machines' wakes may fill a page, so this machine's hosts are also asked for by name.
async fn unsettled(client: &Client, own: Option<&Own>) -> impl Iterator<Item = Continuation> {
    use ContinuationState::*;
    let hosts = own.iter().flat_map(|own| own.hosts.iter().cloned().map(Some)).chain([None]);
    let states = vec![Pending, Claimed, Failed, DeliveryUnknown];
    let filters =
        hosts.map(|host| ContinuationFilter { host, states: states.clone(), ..Default::default() });
    let turns = ContinuationFilter { only_troubled_turns: true, ..Default::default() };
    let mut wakes = BTreeMap::new();
    for filter in filters.chain([turns]) {
        let page = client.continuations(filter, PageRequest::first(PageRequest::LARGEST)).await;
        wakes.extend(page.into_iter().flat_map(|page| page.items).map(|wake| (wake.id, wake)));
    }
    wakes.into_values()
}

fn describe(trouble: Trouble, oldest: &Continuation, count: usize) -> String {
    let (host, wait) = (&oldest.conversation.host, span(since(oldest.waits_since())));
    let what = match trouble {
        Trouble::Unknown | Trouble::Failed => "failed, or may not have arrived".into(),
        Trouble::TurnErrored => "arrived, and the turn ended in an error".into(),
        Trouble::TurnNotBegun => format!("arrived up to {wait} ago, and no turn has begun"),
        Trouble::HostOffline => format!("waited up to {wait} for {host}, which is not attached"),
        Trouble::LongWait => format!("waited up to {wait} for an agent to take a turn"),
        Trouble::Parked => "waited for a pause to end, or a budget to return".to_owned(),
    };
    format!("{count} {what}")
}
