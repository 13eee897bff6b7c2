//! A table for each kind of record. A row's key keeps it in place through a refresh.

use chrono::Utc;
use maud::{Markup, html};
use wakeline_client::{Continuation, HoldStatus, Job, Session, advice::short};

use super::{
    conversation_link, ending, hold_name, link, meter, name_among, nothing, pill, spaced,
    time::{ago, between, rough, span},
};
use crate::{address::Address, latency, viewer::Jobs};

/// Each column is a heading and a class, which sets its width.
fn table<T>(
    kind: &str,
    columns: &[(&str, &str)],
    rows: &[T],
    row: impl Fn(&T) -> Markup,
) -> Markup {
    if rows.is_empty() {
        return nothing(&format!("No {kind}."));
    }
    html! {
        div.rows {
            table.(kind) {
                thead { tr { @for (name, class) in columns { th.(class) scope="col" { (name) } } } }
                tbody { @for item in rows { (row(item)) } }
            }
        }
    }
}

pub fn wakes(wakes: &[Continuation], jobs: &Jobs) -> Markup {
    let columns = [
        ("For job", "wide"),
        ("State", "state"),
        ("Conversation", "wide"),
        ("Wake", "id"),
        ("Latency", "number"),
        ("Registered", "number"),
    ];
    table("wakes", &columns, wakes, |wake| {
        html! {
            tr data-key=(wake.id) {
                td.name { (link(Address::of_one("wake", wake.id), name_among(jobs, wake.job_id))) }
                td.state {
                    (pill(wake.state.as_str()))
                    @if let Some(reason) = &wake.reason { " " small { (spaced(reason)) } }
                    @if let Some(turn) = wake.troubled_turn() { " " small.late { "turn " (turn.state) } }
                }
                td { (conversation_link(&wake.conversation)) }
                td.id { (short(wake.id)) }
                td.number { (latency::of(wake).map(span).unwrap_or_default()) }
                td.number.age { (ago(wake.created_at)) }
            }
        }
    })
}

pub fn jobs(jobs: &[Job]) -> Markup {
    let columns = [
        ("Job", "wide"),
        ("State", "state"),
        ("Folder or key", "wide"),
        ("Id", "id"),
        ("Ran for", "number"),
        ("Created", "number"),
    ];
    let rows = Vec::from_iter(jobs.iter().flat_map(|job| [job].into_iter().chain(&job.news)));
    table("jobs", &columns, &rows, |job| {
        html! {
            tr data-key=(job.id) {
                td.name {
                    @let page = Address::of_one("job", job.id);
                    @match job.parent {
                        Some(it) => { "└ " (link(page, it)) }
                        None => (link(page, job.name())),
                    }
                }
                td.state {
                    (pill(job.status()))
                    @if let (Some(outcome), None) = (&job.outcome, job.check_in()) { " " small { (ending(outcome)) } }
                }
                @match &*job.folder {
                    "" => td.id title=(job.key) { bdi { (job.key) } },
                    folder => td.id title=(folder) { bdi { (end_of(folder)) } },
                }
                td.id { (short(job.id)) }
                td.number { (ran_for(job).unwrap_or_default()) }
                td.number.age { (ago(job.created_at)) }
            }
        }
    })
}

/// The last two steps of a path, which say most about whose it is.
fn end_of(folder: &str) -> String {
    match folder.rmatch_indices('/').nth(1) {
        Some((at @ 1.., _)) => format!("…{}", &folder[at..]),
        _ => folder.into(),
    }
}

pub fn ran_for(job: &Job) -> Option<String> {
    match &job.outcome {
        Some(outcome) => outcome.duration.map(span),
        None => job.started_at.map(|at| rough(between(at, Utc::now()))),
    }
}

pub fn oldest_hold(session: &Session) -> Option<&HoldStatus> {
    session.holds.iter().find(|held| held.released.is_none())
}

pub fn sessions(sessions: &[Session], jobs: &Jobs) -> Markup {
    let columns = [
        ("Conversation", "wide"),
        ("State", "word"),
        ("Oldest hold", "wide"),
        ("Runtime", "state"),
        ("Holds", "number"),
        ("Loaded", "number"),
    ];
    table("sessions", &columns, sessions, |session| {
        html! {
            tr data-key={ (session.conversation) " " (session.loaded_at) } {
                td.name { (conversation_link(&session.conversation)) }
                td { (pill(session.state.as_str())) }
                td {
                    @if let Some(held) = oldest_hold(session) {
                        span.late[held.overdue] { (rough(held.age)) } " "
                        small { (held.hold.category()) } " "
                        (hold_name(&held.hold, jobs))
                    }
                }
                td { bdi { (session.runtime_id) } " " small { "generation " (session.generation) } }
                td.number { (session.binding_holds().count()) }
                td.number.age { (ago(session.loaded_at)) }
            }
        }
    })
}

/// They come oldest first.
pub fn holds(holds: &[(&Session, &HoldStatus)], jobs: &Jobs) -> Markup {
    let columns = [
        ("Hold", "wide"),
        ("Category", "word"),
        ("Session", "wide"),
        ("Age", "number"),
        ("", "state"),
    ];
    let longest = holds.first().map_or(0.0, |(_, held)| held.age.as_secs_f64()).max(1.0);
    table("holds", &columns, holds, |(session, held)| {
        let tone = if held.overdue { "doubt" } else { "live" };
        html! {
            tr data-key={ (session.conversation) " " (held.hold) } {
                td.name {
                    @if held.overdue && held.released.is_none() { (pill("overdue")) " " }
                    (hold_name(&held.hold, jobs))
                }
                td { (held.hold.category()) }
                td { (conversation_link(&session.conversation)) }
                td.number.age { (rough(held.age)) }
                td {
                    @if let Some((at, person)) = &held.released {
                        small { "released " (ago(*at)) " by " bdi { (person) } }
                    } @else {
                        (meter(held.age.as_secs_f64() / longest, tone))
                    }
                }
            }
        }
    })
}
