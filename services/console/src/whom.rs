//! From a host and a conversation as people write them to their real names. `codex` and `codex-3f9a…`
//! both stand for a built-in host, whose whole name few have seen.

use wakeline_client::{
    ContinuationFilter, ConversationId, HostName, Invalid, PageRequest, SessionFilter,
    advice::built_in,
};

use crate::viewer::{DISPATCHER, Gap, SCANNED, Seen, Viewer};

#[derive(Default)]
pub struct Whom {
    pub host: Option<HostName>,
    pub id: Option<ConversationId>,
    /// Every host that could be meant, the one that was active last first.
    pub hosts: Vec<HostName>,
}

impl Whom {
    /// Either may be empty, and either may be written `HOST:ID`.
    pub async fn typed(viewer: &Viewer, host: &str, id: &str) -> Seen<Self> {
        let (host, id) = match host.split_once(':') {
            Some((host, its_id)) => (host, if id.is_empty() { its_id } else { id }),
            None => (host, id),
        };
        let as_it_is = Self::named(viewer, host, id).await;
        // An id may have a colon of its own.
        match id.split_once(':') {
            Some((host, id)) if as_it_is.as_ref().is_ok_and(|it| it.hosts.is_empty()) => {
                Self::named(viewer, host, id).await
            }
            _ => as_it_is,
        }
    }

    pub async fn named(viewer: &Viewer, host: &str, id: &str) -> Seen<Self> {
        let (host, id) = (if_any::<HostName>(host, "host")?, if_any(id, "conversation")?);
        if host.is_none() && id.is_none() {
            return Ok(Self::default());
        }
        let mut hosts = hosts_with(viewer, id.as_ref()).await;
        let Some(typed) = host else { return Ok(Self { host: None, id, hosts }) };
        let is_exact = hosts.contains(&typed);
        hosts.retain(|host| if is_exact { *host == typed } else { goes_by(host, typed.as_str()) });
        Ok(Self { host: hosts.first().cloned().or(Some(typed)), id, hosts })
    }
}

fn if_any<T: std::str::FromStr<Err = Invalid>>(typed: &str, name: &str) -> Seen<Option<T>> {
    let parsed = (!typed.is_empty()).then(|| typed.parse()).transpose();
    parsed.map_err(|why| Gap::Mistake(format!("The {name} {why}.")))
}

fn goes_by(host: &HostName, short: &str) -> bool {
    let start = short.strip_suffix('…').map_or_else(|| format!("{short}-"), Into::into);
    built_in(host).is_some() && host.as_str().starts_with(&start)
}

/// The hosts that have this conversation, or with none given, those of the newest wakes and sessions.
async fn hosts_with(viewer: &Viewer, id: Option<&ConversationId>) -> Vec<HostName> {
    let page = || PageRequest::first(if id.is_some() { 50 } else { SCANNED });
    let wakes = ContinuationFilter { conversation_id: id.cloned(), ..Default::default() };
    let sessions =
        SessionFilter { id_prefix: id.cloned(), include_closed: true, ..Default::default() };
    let steered =
        async { viewer.ask(DISPATCHER, viewer.client.find_conversations(id?)).await.ok() };
    let (wakes, sessions, steered) =
        tokio::join!(viewer.wakes(wakes, page()), viewer.sessions(sessions, page()), steered);
    let conversations = (wakes.into_iter().flat_map(|page| page.items).map(|it| it.conversation))
        .chain(sessions.into_iter().flat_map(|page| page.items).map(|it| it.conversation))
        .chain(steered.into_iter().flatten().map(|it| it.conversation));
    let mut hosts = Vec::new();
    for conversation in conversations {
        if !hosts.contains(&conversation.host) {
            hosts.push(conversation.host);
        }
    }
    hosts
}
