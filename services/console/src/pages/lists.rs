//! The lists, each with its filters.

use maud::{Markup, html};
use wakeline_client::{
    ContinuationFilter, ContinuationState, Conversation, HoldCategory, HostName, JobFilter,
    JobState, Session, SessionFilter, limits,
};

use crate::{
    address::Address,
    attention::binding_holds,
    parts::{
        filters::{boxes, choices, chosen, pager},
        held_job, nothing, or_gap, tables,
    },
    viewer::{Seen, Viewer},
    whom::Whom,
};

const HOLDS_SHOWN: usize = 100;

fn list(title: &str, choices: Markup, boxes: Markup, rows: Seen<Markup>) -> Markup {
    html! {
        h1 { (title) }
        section.card { div.filters { (choices) (boxes) } (or_gap(rows)) }
    }
}

pub async fn wakes(viewer: &Viewer, address: &Address) -> Markup {
    let rows = async {
        let whom = Whom::typed(viewer, address.text("host"), address.text("conversation")).await?;
        let filter = ContinuationFilter {
            states: chosen(address, "state")?,
            host: whom.host.clone(),
            conversation_id: whom.id.clone(),
            id_prefix: address.optional("id")?,
            ..Default::default()
        };
        let rows = wake_rows(viewer, filter, address).await?;
        Ok(
            html! { (other_hosts(&whom, |host| of_host(address, host, "conversation", &whom))) (rows) },
        )
    };
    let rows = rows.await;
    let fields = [("host", "Host"), ("conversation", "Conversation"), ("id", "Wake id")];
    let states = choices(address, "state", "all", ContinuationState::ALL);
    list("Wakes", states, boxes(address, &fields), rows)
}

/// The page of wakes that the address asks for.
pub async fn wake_rows(
    viewer: &Viewer,
    filter: ContinuationFilter,
    address: &Address,
) -> Seen<Markup> {
    let page = viewer.wakes(filter, address.page()).await?;
    let jobs = viewer.jobs_of(&page.items).await;
    Ok(html! { (tables::wakes(&page.items, &jobs)) (pager(address, page.next_token.as_deref())) })
}

pub async fn jobs(viewer: &Viewer, address: &Address) -> Markup {
    let rows = async {
        let mut whom = Whom::typed(viewer, "", address.text("conversation")).await?;
        whom.host = whom.host.or(whom.hosts.first().cloned());
        let conversation = match (whom.host.clone(), whom.id.clone()) {
            (Some(host), Some(id)) => Some(Conversation { host, id }),
            (None, None) => None,
            _ => return Ok(tables::jobs(&[])),
        };
        let its_id = whom.id.as_ref().map_or("", |id| id.as_str());
        let mut filter = JobFilter {
            states: chosen(address, "state")?,
            key: address.optional("key")?,
            text: address.optional("name")?,
            conversation,
            id_prefix: address.optional("id")?,
            ..Default::default()
        };
        // The hash that `run` adds to a key is left out of a search by name.
        if let Some(key) = filter.text.take_if(|text| is_a_whole_key(text.as_str())) {
            filter.key = key.as_str().parse().ok();
        }
        let page = viewer.jobs(filter, address.page()).await?;
        Ok(html! {
            (other_hosts(&whom, |host| address.with("conversation", format!("{host}:{its_id}"))))
            (tables::jobs(&page.items))
            (pager(address, page.next_token.as_deref()))
        })
    };
    let rows = rows.await;
    let mut fields =
        vec![("name", "Label or key"), ("conversation", "Conversation"), ("id", "Job id")];
    fields.extend((!address.text("key").is_empty()).then_some(("key", "Whole key")));
    list("Jobs", choices(address, "state", "all", JobState::ALL), boxes(address, &fields), rows)
}

fn is_a_whole_key(text: &str) -> bool {
    let hash = text.rsplit_once('@').map_or(text.replace('-', ""), |(_, hash)| hash.into());
    text.len() <= limits::NAME_BYTES
        && hash.len() == 32
        && hash.bytes().all(|it| it.is_ascii_hexdigit())
}

/// The same list for one host. `field` is the filter that holds the conversation's id.
fn of_host(address: &Address, host: &HostName, field: &str, whom: &Whom) -> Address {
    address.with("host", host).with(field, whom.id.as_ref().map_or("", |id| id.as_str()))
}

/// A short name may stand for several hosts, and a list is of one.
fn other_hosts(whom: &Whom, list_of: impl Fn(&HostName) -> Address) -> Markup {
    html! {
        @if let (Some(shown), [_, others @ ..]) = (&whom.host, &whom.hosts[..]) {
            @if !others.is_empty() {
                p.gap {
                    "These are of " bdi { (shown) } ". The name also fits"
                    @for host in others { " " a.id href=(list_of(host)) { bdi { (host) } } }
                }
            }
        }
    }
}

pub async fn sessions(viewer: &Viewer, address: &Address) -> Markup {
    let rows = async {
        let whom = Whom::typed(viewer, address.text("host"), address.text("id")).await?;
        let filter = SessionFilter {
            host: whom.host.clone(),
            runtime_id: address.optional("runtime")?,
            id_prefix: whom.id.clone(),
            include_closed: address.text("show") == "all",
        };
        let page = viewer.sessions(filter, address.page()).await?;
        let rows = session_rows(viewer, &page.items).await;
        Ok(
            html! { (other_hosts(&whom, |host| of_host(address, host, "id", &whom))) (rows) (pager(address, page.next_token.as_deref())) },
        )
    };
    let rows = rows.await;
    let fields = [("host", "Host"), ("id", "Conversation"), ("runtime", "Runtime")];
    list("Sessions", choices(address, "show", "open", &["all"]), boxes(address, &fields), rows)
}

pub async fn session_rows(viewer: &Viewer, sessions: &[Session]) -> Markup {
    let oldest = sessions.iter().filter_map(tables::oldest_hold);
    let named = oldest.filter_map(|held| held_job(&held.hold)).collect();
    tables::sessions(sessions, &viewer.jobs_named(named).await)
}

pub async fn holds(viewer: &Viewer, address: &Address) -> Markup {
    let rows = hold_rows(viewer, address).await;
    list("Holds", choices(address, "category", "all", HoldCategory::ALL), html! {}, rows)
}

async fn hold_rows(viewer: &Viewer, address: &Address) -> Seen<Markup> {
    let wanted: Vec<HoldCategory> = chosen(address, "category")?;
    let sessions = viewer.open_sessions().await?;
    let mut holds = binding_holds(&sessions.items);
    holds.retain(|(_, held)| wanted.is_empty() || wanted.contains(&held.hold.category()));
    let is_whole = holds.len() <= HOLDS_SHOWN && sessions.next_token.is_none();
    holds.truncate(HOLDS_SHOWN);
    let named = holds.iter().filter_map(|(_, held)| held_job(&held.hold)).collect();
    let jobs = viewer.jobs_named(named).await;
    Ok(html! {
        (tables::holds(&holds, &jobs))
        @if !is_whole { (nothing("There may be more. A session's own page has all of its holds.")) }
    })
}
