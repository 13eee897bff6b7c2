//! The pieces that views are made of. Everything passes through the templates' escaping, and a
//! name is also isolated, so that its direction marks cannot reorder the words around it.

pub mod account;
pub mod filters;
pub mod tables;
pub mod time;
pub mod timeline;

use std::fmt::Display;

use maud::{Markup, Render, html};
use wakeline_client::{
    Conversation, Hold, HoldCategory, HostName, JobId, Outcome,
    advice::{built_in, short},
};

use crate::{
    address::Address,
    viewer::{Gap, Jobs, Seen},
};

/// The colour of a state, as a class.
pub fn tone(state: &str) -> &'static str {
    match state {
        "succeeded" | "delivered" | "accepted" | "finished" | "idle" | "full" | "ready" => "good",
        "failed" | "timed_out" | "errored" => "bad",
        "lost" | "outcome_unknown" | "delivery_unknown" | "unknown" | "recovering" | "stale"
        | "orphaned" | "overdue" | "paused" | "over_budget" | "host_offline" | "partial"
        | "none" | "quiet" => "doubt",
        "running" | "pending" | "claimed" | "active" | "held" | "closing" | "started" | "busy" => {
            "live"
        }
        _ => "calm",
    }
}

/// One of Wakeline's own codes, as words.
pub fn spaced(code: impl Display) -> String {
    code.to_string().replace('_', " ")
}

pub fn pill(state: &str) -> Markup {
    html! { span.pill.(tone(state)) { (spaced(state)) } }
}

pub fn card(title: &str, aside: impl Render, body: Markup) -> Markup {
    html! {
        section.card aria-label=(title) {
            header { h2 { (title) } span.aside { (aside) } }
            (body)
        }
    }
}

pub fn nothing(words: &str) -> Markup {
    html! { p.nothing { (words) } }
}

/// The part, or why it is not there.
pub fn or_gap(part: Seen<Markup>) -> Markup {
    part.unwrap_or_else(|gap| match gap {
        Gap::Unknown(service) => nothing(&format!("Unknown until {} answers.", service.0)),
        Gap::Missing => nothing("This tenant has no such record, or it is no longer kept."),
        Gap::NoSuchPage => html! {
            p.nothing.mistake role="alert" {
                "This address names no page of the list. " button.first type="button" { "Show the newest" }
            }
        },
        Gap::Mistake(words) => html! { p.nothing.mistake role="alert" { (words) } },
    })
}

/// One entry of a `dl`.
pub fn figure(name: &str, value: impl Render) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}

/// Those that have a value.
pub fn facts<const N: usize>(facts: [(&str, Option<Markup>); N]) -> Markup {
    html! {
        dl.facts {
            @for (name, value) in facts {
                @if let Some(value) = value { (figure(name, value)) }
            }
        }
    }
}

/// Somebody's own words, unless there are none.
pub fn said(text: impl Display) -> Option<Markup> {
    let text = text.to_string();
    (!text.is_empty()).then(|| html! { bdi { (text) } })
}

/// Text that a click copies.
pub fn copyable(text: impl Display) -> Markup {
    html! { button.copy type="button" title="Copy" { code { (text.to_string()) } } }
}

pub fn verbatim(text: &str) -> Markup {
    // The parser drops a newline that directly follows `<pre>`.
    html! { pre { samp { (text) } } }
}

pub fn meter(share: f64, tone: &str) -> Markup {
    html! {
        svg.meter.(tone) aria-hidden="true" {
            rect width=(format!("{:.1}%", share.clamp(0.0, 1.0) * 100.0)) height="100%" {}
        }
    }
}

/// A host's or a runner's account of a cause.
pub fn quotation(detail: &str) -> Markup {
    html! { @if let Some(detail) = said(detail) { p.detail { (detail) } } }
}

/// Names come from callers, and commands are pasted into a shell.
pub fn shell_word(name: String) -> String {
    shlex::try_quote(&name).map(String::from).unwrap_or_default()
}

pub fn name_among(jobs: &Jobs, id: JobId) -> String {
    jobs.get(&id).map_or_else(|| format!("job {}", short(id)), |job| job.name().into())
}

/// The exit code, the signal and the reason, as far as it has them.
pub fn ending(outcome: &Outcome) -> String {
    let parts = [
        outcome.exit_code.map(|code| format!("exit code {code}")),
        outcome.signal.map(|signal| format!("signal {signal}")),
        Some(outcome.reason.clone()).filter(|reason| !reason.is_empty()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn link(to: Address, name: impl Display) -> Markup {
    html! { a href=(to) { bdi { (name.to_string()) } } }
}

pub fn conversation_link(conversation: &Conversation) -> Markup {
    html! {
        a.conversation href=(Address::of_one("conversation", conversation)) title=(conversation) {
            bdi.host { (abridged(&conversation.host)) ":" } bdi { (conversation.id) }
        }
    }
}

/// A built-in host's name ends in a hash, which would crowd the conversation's id out of a row.
fn abridged(host: &HostName) -> String {
    built_in(host)
        .map_or_else(|| host.to_string(), |(agent, hash)| format!("{agent}-{}…", &hash[..4]))
}

pub fn held_job(hold: &Hold) -> Option<JobId> {
    hold.id().parse().ok().filter(|_| hold.category() == HoldCategory::Job)
}

/// A link, if the hold is one of Wakeline's own records.
pub fn hold_name(hold: &Hold, jobs: &Jobs) -> Markup {
    match held_job(hold) {
        Some(id) => link(Address::of_one("job", id), name_among(jobs, id)),
        None if hold.category() == HoldCategory::Wake => {
            link(Address::of_one("wake", hold.id()), short(hold.id()))
        }
        None => html! { bdi { (hold.id()) } },
    }
}
