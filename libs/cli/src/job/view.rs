//! How jobs print.

use serde_json::{Value, json};
use wakeline_client::{Continuation, Job, JobNote, Outcome, Timestamp};
use wakeline_runner::reading::Recent;

use crate::{
    continuation,
    output::{ago, fields, if_any, short, since, span, state, table},
};

pub fn json(job: &Job) -> Value {
    let note = |JobNote { created_at, outcome }: &JobNote| {
        let mut note = outcome_json(Some(outcome));
        note["created_at"] = json!(created_at);
        note
    };
    let mut value = outcome_json(job.outcome.as_ref());
    let rest = [
        ("job_id", json!(job.id)),
        ("key", json!(job.key)),
        ("label", json!(job.label)),
        ("command", json!(job.command)),
        ("folder", json!(job.folder)),
        ("parent_job_id", json!(job.parent.map(|parent| parent.job_id))),
        ("news_kind", json!(job.parent.map(|parent| parent.kind))),
        ("news", job.news.iter().map(json).collect()),
        ("state", json!(job.state)),
        ("created_at", json!(job.created_at)),
        ("started_at", json!(job.started_at)),
        ("ended_at", json!(job.ended_at)),
        ("stop_requested_at", json!(job.stop_requested_at)),
        ("stop_requested_by", json!(Some(&job.stop_requested_by).filter(|by| !by.is_empty()))),
        ("evidence", json!(job.evidence)),
        ("message", json!(job.message)),
        ("trace_id", json!(job.trace.as_ref().map(|trace| trace.trace_id()))),
        ("notes", job.notes.iter().map(note).collect()),
    ];
    rest.into_iter().for_each(|(key, field)| value[key] = field);
    value
}

fn outcome_json(outcome: Option<&Outcome>) -> Value {
    json!({
        "state": outcome.map(|outcome| outcome.state),
        "exit_code": outcome.and_then(|outcome| outcome.exit_code),
        "signal": outcome.and_then(|outcome| outcome.signal),
        "reason": outcome.and_then(|outcome| if_any(&outcome.reason)),
        "detail": outcome.and_then(|outcome| if_any(&outcome.detail)),
        "duration_ms": outcome.and_then(|outcome| outcome.duration).map(|took| took.as_millis() as u64),
    })
}

pub fn recent_json(recent: &Recent) -> Value {
    json!({
        "stdout": recent.stdout,
        "stderr": recent.stderr,
        "printed_at": recent.printed_at.map(Timestamp::from),
        "silent_ms": recent.silence().map(|silence| silence.as_millis() as u64),
    })
}

pub fn list(jobs: &[Job]) -> String {
    if jobs.is_empty() {
        return "No jobs.".into();
    }
    let row = |job: &Job| {
        let name = match job.parent {
            Some(parent) => format!("└ {parent}").into(),
            None => console::truncate_str(job.name(), 60, "…"),
        };
        [short(job.id), status(job), ago(job.known_since()), took(job), name.into_owned()]
    };
    let rows = jobs.iter().flat_map(|job| [job].into_iter().chain(&job.news)).map(row);
    table(["JOB", "STATE", "CREATED", "TOOK", "NAME"], rows)
}

/// `wakes` is absent if the dispatcher did not answer.
pub fn show(job: &Job, wakes: Option<&[Continuation]>, recent: Option<&Recent>) -> String {
    let facts = [
        ("Job", job.id.to_string()),
        ("State", status(job)),
        ("Kind", job.parent.map(|parent| parent.to_string()).unwrap_or_default()),
        ("Label", job.label.clone()),
        ("Command", job.command.clone()),
        ("Folder", job.folder.clone()),
        ("Created", ago(job.created_at)),
        ("Ended", job.ended_at.map(ago).unwrap_or_default()),
        ("Took", took(job)),
        ("Stop asked", job.stop_requested_at.map(ago).unwrap_or_default()),
    ];
    let wakes = match wakes {
        None => vec!["not known, because the dispatcher did not answer".to_owned()],
        Some([]) => vec!["none".to_owned()],
        Some(wakes) => wakes.iter().map(continuation::summary).collect(),
    };
    let notes = job.notes.iter().map(|note| {
        let effect = match job.news_from(note) {
            Some(news) => format!("It is passed on as job {}.", short(news.id)),
            None => "It changed nothing.".to_owned(),
        };
        format!("{}, reported {}. {effect}", ending(&note.outcome), ago(note.created_at))
    });
    let wakes = wakes.into_iter().map(|wake| ("Wake", wake));
    let check_ins = job.check_ins().map(|it| {
        ("Check-in", format!("{} {}, as job {}", status(it), ago(it.known_since()), short(it.id)))
    });
    let notes = notes.map(|note| ("Late result", note));
    let text = fields(facts.into_iter().chain(wakes).chain(check_ins).chain(notes));
    match job.message.clone().or(recent.map(Recent::to_string)) {
        Some(message) => format!("{text}\n\n{}", message.trim_end()),
        None => text,
    }
}

pub fn status(job: &Job) -> String {
    let outcome = job.outcome.as_ref().filter(|_| job.check_in().is_none());
    outcome.map_or_else(|| state(job.status()), ending)
}

pub fn ending(outcome: &Outcome) -> String {
    let state = state(outcome.state);
    match (outcome.signal, outcome.exit_code) {
        (Some(signal), _) => format!("{state} (signal {signal})"),
        (None, Some(code)) if code != 0 => format!("{state} (exit {code})"),
        _ => state,
    }
}

pub fn took(job: &Job) -> String {
    let duration = match &job.outcome {
        Some(outcome) => outcome.duration,
        None => job.started_at.map(since),
    };
    duration.map(span).unwrap_or_default()
}
