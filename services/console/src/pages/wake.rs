//! One wake: what it waits for, what happened to it, and what its host was given.

use maud::{Markup, html};
use wakeline_client::{Continuation, DeliveryId, DeliveryText, advice::short, limits};

use super::heading;
use crate::{
    address::Address,
    latency,
    parts::{
        account::Account,
        card, conversation_link, copyable, facts, link, or_gap, pill, said,
        time::span,
        timeline::{self, timeline},
        verbatim,
    },
    viewer::{DISPATCHER, Seen, Viewer},
};

pub async fn show(viewer: &Viewer, address: &Address) -> Seen<Markup> {
    let (id, wanted) = (address.required("id")?, address.optional("delivery")?);
    let wake = viewer.ask(DISPATCHER, viewer.client.continuation(id)).await?;
    let (job, text) = tokio::join!(viewer.job(wake.job_id), text_sent(viewer, &wake, wanted));

    let name = job.as_ref().map_or_else(|_| short(wake.job_id), |job| job.name().into());
    let mut moments = job.as_ref().map(timeline::of_job).unwrap_or_default();
    moments.extend(timeline::of_wake(&wake));
    let scope = match wake.attempts.len() {
        limits::ATTEMPTS_KEPT => "UTC; earlier attempts are not kept",
        _ => "UTC",
    };
    Ok(html! {
        (heading("Wake", &name, pill(wake.state.as_str())))
        (Account::of_wake(viewer, &wake, job.as_ref().ok()).banner())
        div.columns {
            div.stack { (card("Timeline", scope, timeline(moments))) (text) }
            div.stack { (card("Details", "", details(&wake, &name))) }
        }
    })
}

fn details(wake: &Continuation, job: &str) -> Markup {
    let only_if = |is_so: bool, words: &str| said(words).filter(|_| is_so);
    facts([
        ("Conversation", Some(conversation_link(&wake.conversation))),
        ("Job", Some(link(Address::of_one("job", wake.job_id), job))),
        ("Latency", latency::of(wake).map(span).and_then(said)),
        ("Registered by", said(&wake.registered_by)),
        ("Comes", only_if(wake.only_on_failure, "Only on failure")),
        ("Kind", only_if(wake.record_only, "A notice, which starts no turn")),
        ("Cancel", only_if(wake.cancel_requested, "Applies if no turn began")),
        ("Wake id", Some(copyable(wake.id))),
        ("Trace id", wake.trace.as_ref().map(|trace| copyable(trace.trace_id()))),
    ])
}

/// Of the wanted attempt, or else of the last.
async fn text_sent(viewer: &Viewer, wake: &Continuation, wanted: Option<DeliveryId>) -> Markup {
    let place = wake.attempts.iter().position(|attempt| Some(attempt.delivery_id) == wanted);
    let Some(place) = place.or(wake.attempts.len().checked_sub(1)) else { return html! {} };
    let id = wake.attempts[place].delivery_id;
    let sent = viewer.ask(DISPATCHER, viewer.client.delivery_text(id)).await;
    let body = |DeliveryText { text, is_exact, members }| {
        html! {
            @if !is_exact {
                p.caveat { "This is not the exact text: some of what it was made from is no longer kept." }
            }
            (verbatim(&text))
            @if members.len() > 1 {
                p.members {
                    "It shared this delivery with"
                    @for member in members.iter().filter(|&&member| member != wake.id) {
                        " " a.id href=(Address::of_one("wake", member)) { (short(member)) }
                    }
                }
            }
        }
    };
    let card = card("Text sent", format!("Attempt {}", place + 1), or_gap(sent.map(body)));
    html! { div.sought[wanted.is_some()] { (card) } }
}
