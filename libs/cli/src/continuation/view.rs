//! How continuations print.

use serde_json::{Value, json};
use wakeline_client::{Attempt, Continuation, GroupName, advice::Advice};

use crate::{
    Globals,
    output::{ago, fields, if_any, quoted, short, span, state, table, until},
    story::steps,
};

pub fn advice(record: &Continuation) -> Advice {
    record.advice(quoted, &span(record.due_at.map(until).unwrap_or_default()))
}

pub fn json(record: &Continuation) -> Value {
    json!({
        "continuation_id": record.id,
        "job_id": record.job_id,
        "host": record.conversation.host,
        "conversation_id": record.conversation.id,
        "only_on_failure": record.only_on_failure,
        "record_only": record.record_only,
        "group": record.group,
        "fail_fast": record.fail_fast,
        "state": record.state,
        "reason": record.reason,
        "detail": if_any(&record.detail),
        "cancel_requested": record.cancel_requested,
        "registered_by": record.registered_by,
        "created_at": record.created_at,
        "updated_at": record.updated_at,
        "due_at": record.due_at,
        "ready_at": record.ready_at,
        "trace_id": record.trace.as_ref().map(|trace| trace.trace_id()),
        "attempts": Vec::from_iter(record.attempts.iter().map(attempt_json)),
    })
}

fn attempt_json(attempt: &Attempt) -> Value {
    let mut value = json!(attempt);
    value["detail"] = json!(if_any(&attempt.detail));
    if let Some(turn) = &attempt.turn {
        value["turn"]["detail"] = json!(if_any(&turn.detail));
    }
    value
}

pub fn list(records: &[Continuation]) -> String {
    if records.is_empty() {
        return "No wakes.".into();
    }
    let rows = records.iter().map(|record| {
        let (id, job, whom) = (short(record.id), short(record.job_id), &record.conversation);
        [id, job, status(record), ago(record.updated_at), whom.to_string()]
    });
    table(["ID", "JOB", "STATE", "SINCE", "CONVERSATION"], rows)
}

/// One line, for a job's page.
pub fn summary(record: &Continuation) -> String {
    format!("{} for {}: {}", short(record.id), record.conversation, status(record))
}

pub fn show(record: &Continuation, globals: &Globals) -> String {
    let flag = |set: bool, words: &str| if set { words.to_owned() } else { String::new() };
    let advice = advice(record).in_tenant(globals.tenant(), quoted);
    let facts = fields([
        ("Wake", record.id.to_string()),
        ("State", format!("{}, since {}", status(record), ago(record.updated_at))),
        ("Why", advice.meaning.clone()),
        ("Detail", record.detail.clone()),
        ("Job", record.job_id.to_string()),
        ("Conversation", record.conversation.to_string()),
        ("Wakes", flag(record.only_on_failure, "only on failure")),
        ("Group", record.group.as_ref().map(|name| group(name, record)).unwrap_or_default()),
        ("Cancel", flag(record.cancel_requested, "asked for; it applies if no turn began")),
        ("Registered", format!("{} by {}", ago(record.created_at), record.registered_by)),
    ]);
    let facts =
        if advice.steps.is_empty() { facts } else { format!("{facts}\n\nNext:{}", steps(&advice)) };
    if record.attempts.is_empty() {
        return facts;
    }
    let attempts = record.attempts.iter().map(attempt);
    format!("{facts}\n\n{}", table(["DELIVERY", "CLAIMED", "HOST", "ANSWER", "DETAIL"], attempts))
}

fn group(name: &GroupName, record: &Continuation) -> String {
    format!("{name}{}", if record.fail_fast { ", which this job's failure ends" } else { "" })
}

fn attempt(attempt: &Attempt) -> [String; 5] {
    let detail = match &attempt.turn {
        Some(turn) if turn.detail.is_empty() => format!("turn {}", turn.state),
        Some(turn) => format!("turn {}: {}", turn.state, turn.detail),
        None => match &attempt.resolved_by {
            Some(person) => format!("resolved by {person}"),
            None => attempt.detail.clone(),
        },
    };
    let answer = with_reason(state(attempt.state), &attempt.reason);
    [short(attempt.delivery_id), ago(attempt.claimed_at), attempt.adapter.clone(), answer, detail]
}

pub fn status(record: &Continuation) -> String {
    with_reason(state(record.state), &record.reason)
}

fn with_reason(state: String, reason: &Option<String>) -> String {
    reason.as_ref().map_or(state.clone(), |reason| format!("{state} ({reason})"))
}
