//! Whatever some words could name.

use futures::{StreamExt, stream};
use maud::{Markup, html};
use wakeline_client::{
    Continuation, ContinuationFilter, Conversation, ConversationId, ConversationStatus, DeliveryId,
    IdPrefix, Job, JobFilter, Page, PageRequest, Session, SessionFilter, TraceContext, TraceId,
};

use super::lists::session_rows;
use crate::{
    address::Address,
    parts::{card, conversation_link, link, nothing, or_gap, pill, tables, time::ago},
    viewer::{DISPATCHER, Seen, Viewer},
};

/// For each way of reading the words.
const FOUND: u32 = 10;
/// Calls to one service. They count against the tenant's quota.
const AT_ONCE: usize = 3;
const SUCCESSIONS_FOLLOWED: usize = 10;

pub async fn show(viewer: &Viewer, words: &str) -> Markup {
    let ids = conversation_ids(words);
    let of_conversations = async {
        let steered = steered(viewer, &ids).await;
        let heirs = steered.iter().flatten().filter_map(|status| status.successor.clone());
        let ids = Vec::from_iter(ids.iter().cloned().chain(heirs.take(SUCCESSIONS_FOLLOWED)));
        (steered, wakes(viewer, words, ids).await)
    };
    let ((jobs, more), (steered, wakes), sessions) =
        tokio::join!(jobs(viewer, words), of_conversations, sessions(viewer, &ids));
    let named = viewer.jobs_of(wakes.as_deref().unwrap_or_default()).await;
    let session_rows = session_rows(viewer, sessions.as_deref().unwrap_or_default()).await;
    let more = html! { @if more { (link(Address::of("jobs").with("name", words), "See all")) } };
    let found = [
        matches("Conversations", html! {}, steered, conversations),
        matches("Jobs", more, jobs, tables::jobs),
        matches("Wakes", html! {}, wakes, |wakes| tables::wakes(wakes, &named)),
        matches("Sessions", html! {}, sessions, |_| session_rows),
    ];
    html! {
        (super::heading("Search", words, html! {}))
        div.stack { @for part in found.iter().flatten() { (part) } }
        @if found.iter().all(Option::is_none) {
            (nothing("No id starts with that, no job has it in its name, and no conversation is called so."))
        }
    }
}

/// The words as they are, and what follows `HOST:`. Any host will do, since people write `codex:ID`
/// for one whose whole name they have never seen.
fn conversation_ids(words: &str) -> Vec<ConversationId> {
    let after_the_host = words.split_once(':').map(|(_, id)| id);
    [words].into_iter().chain(after_the_host).filter_map(|id| id.parse().ok()).collect()
}

/// A trace's id, alone or in a `traceparent`.
fn trace_id(words: &str) -> Option<TraceId> {
    let words = words.to_lowercase();
    TraceContext::new(&words, "").map_or(words, |trace| trace.trace_id()).parse().ok()
}

/// A delivery's id, alone or in the line of a message that has its marker.
fn delivery(words: &str) -> Option<IdPrefix> {
    let Some((_, rest)) = words.split_once(DeliveryId::MARKER_PREFIX) else {
        return words.parse().ok();
    };
    rest.split(|it: char| !it.is_ascii_hexdigit() && it != '-').next()?.parse().ok()
}

/// Also says whether more have the words in their names.
async fn jobs(viewer: &Viewer, words: &str) -> (Seen<Vec<Job>>, bool) {
    let any = JobFilter::default;
    let filters = [
        words.parse().ok().map(|key| JobFilter { key: Some(key), ..any() }),
        trace_id(words).map(|id| JobFilter { trace_id: Some(id), ..any() }),
        words.parse().ok().map(|text| JobFilter { text: Some(text), ..any() }),
        words.parse().ok().map(|id| JobFilter { id_prefix: Some(id), ..any() }),
    ];
    let filters = Vec::from_iter(filters.into_iter().flatten());
    let by_name = filters.iter().position(|filter| filter.text.is_some());
    let pages = each(filters, |it| viewer.jobs(it, PageRequest::first(FOUND))).await;
    let more = by_name.is_some_and(|at| pages[at].as_ref().is_ok_and(|it| it.next_token.is_some()));
    (merged(pages, |job| job.id), more)
}

async fn wakes(viewer: &Viewer, words: &str, ids: Vec<ConversationId>) -> Seen<Vec<Continuation>> {
    let any = ContinuationFilter::default;
    let exact = words.parse().ok().map(|Conversation { host, id }| ContinuationFilter {
        host: Some(host),
        conversation_id: Some(id),
        ..any()
    });
    let by_ids = [
        words.parse().ok().map(|id| ContinuationFilter { id_prefix: Some(id), ..any() }),
        delivery(words).map(|id| ContinuationFilter { delivery_id_prefix: Some(id), ..any() }),
        trace_id(words).map(|id| ContinuationFilter { trace_id: Some(id), ..any() }),
    ];
    let on_any_host =
        ids.into_iter().map(|id| ContinuationFilter { conversation_id: Some(id), ..any() });
    let filters =
        exact.into_iter().chain(on_any_host).chain(by_ids.into_iter().flatten()).collect();
    merged(each(filters, |it| viewer.wakes(it, PageRequest::first(FOUND))).await, |wake| wake.id)
}

async fn sessions(viewer: &Viewer, ids: &[ConversationId]) -> Seen<Vec<Session>> {
    let starting =
        |id| SessionFilter { id_prefix: Some(id), include_closed: true, ..Default::default() };
    let pages =
        each(ids.to_vec(), |id| viewer.sessions(starting(id), PageRequest::first(FOUND))).await;
    merged(pages, |session| (session.conversation.clone(), session.loaded_at))
}

/// Those that are paused or succeeded, and whatever they go on as.
async fn steered(viewer: &Viewer, ids: &[ConversationId]) -> Seen<Vec<ConversationStatus>> {
    let mut found = Vec::new();
    for id in ids {
        let some = viewer.ask(DISPATCHER, viewer.client.find_conversations(id)).await?;
        found.extend(some.into_iter().take(FOUND as usize));
    }
    for _ in 0..SUCCESSIONS_FOLLOWED {
        let is_new = |heir: &Conversation| found.iter().all(|it| it.conversation != *heir);
        let Some(heir) = found.iter().filter_map(successor).find(is_new) else { break };
        found.push(viewer.ask(DISPATCHER, viewer.client.conversation(&heir)).await?);
    }
    Ok(found)
}

fn successor(status: &ConversationStatus) -> Option<Conversation> {
    Some(Conversation { id: status.successor.clone()?, ..status.conversation.clone() })
}

fn conversations(statuses: &[ConversationStatus]) -> Markup {
    html! {
        ul.items {
            @for status in statuses {
                li {
                    b { (conversation_link(&status.conversation)) }
                    @if let Some(heir) = successor(status) {
                        small { "goes on as " (conversation_link(&heir)) }
                    } @else if let Some(at) = status.paused_at {
                        " " (pill("paused")) small { (ago(at)) }
                    }
                }
            }
        }
    }
}

async fn each<T, F: Future>(all: Vec<T>, call: impl FnMut(T) -> F) -> Vec<F::Output> {
    stream::iter(all).map(call).buffered(AT_ONCE).collect().await
}

fn merged<T, Key: PartialEq>(pages: Vec<Seen<Page<T>>>, key: impl Fn(&T) -> Key) -> Seen<Vec<T>> {
    let mut all = Vec::new();
    for page in pages {
        let mut found = page?.items;
        found.retain(|it| all.iter().all(|earlier| key(earlier) != key(it)));
        all.extend(found);
    }
    Ok(all)
}

fn matches<T>(
    title: &str,
    aside: Markup,
    found: Seen<Vec<T>>,
    table: impl FnOnce(&[T]) -> Markup,
) -> Option<Markup> {
    let is_empty = found.as_ref().is_ok_and(Vec::is_empty);
    (!is_empty).then(|| card(title, aside, or_gap(found.map(|rows| table(&rows)))))
}
