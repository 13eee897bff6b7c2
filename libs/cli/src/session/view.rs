//! How sessions print.

use serde_json::{Value, json};
use wakeline_client::{HoldStatus, Session};

use crate::output::{ago, fields, if_any, quoted, span, state, table, until};

pub fn json(session: &Session) -> Value {
    let hold = |status: &HoldStatus| {
        let (released_at, released_by) = status.released.clone().unzip();
        json!({
            "category": status.hold.category(),
            "id": status.hold.id(),
            "age_ms": status.age.as_millis(),
            "overdue": status.overdue,
            "released_at": released_at,
            "released_by": released_by,
        })
    };
    json!({
        "session_id": session.conversation.id,
        "host": session.conversation.host,
        "runtime_id": session.runtime_id,
        "generation": session.generation,
        "state": session.state,
        "prompts": session.prompts,
        "holds": session.holds.iter().map(hold).collect::<Vec<_>>(),
        "covered": session.covered,
        "loaded_at": session.loaded_at,
        "idle_since": session.idle_since,
        "closed_at": session.closed_at,
        "closed_by": if_any(&session.closed_by),
        "close_problem": if_any(&session.close_problem),
        "close_failures": session.close_failures,
        "next_close_at": session.next_close_at,
    })
}

pub fn list(sessions: &[Session]) -> String {
    if sessions.is_empty() {
        return "No sessions.".into();
    }
    let rows = sessions.iter().map(|session| {
        let (name, runtime) = (session.conversation.to_string(), session.runtime_id.to_string());
        [name, state(session.state), runtime, session.generation.to_string(), oldest_hold(session)]
    });
    table(["SESSION", "STATE", "RUNTIME", "GENERATION", "HOLDS"], rows)
}

fn oldest_hold(session: &Session) -> String {
    let mut binding = session.holds.iter().filter(|status| status.released.is_none());
    let Some(oldest) = binding.next() else { return String::new() };
    let more = if binding.next().is_some() { ", and more" } else { "" };
    format!("{} for {} {}", oldest.hold, span(oldest.age), remark(oldest)).trim_end().to_owned()
        + more
}

fn remark(status: &HoldStatus) -> String {
    match &status.released {
        Some((at, by)) => format!("released {} by {by}", ago(*at)),
        None if status.overdue => state("overdue"),
        None => String::new(),
    }
}

pub fn show(session: &Session) -> String {
    let next = session.next_close_at.map(|at| format!("; none is asked for {}", span(until(at))));
    let facts = fields([
        ("Session", session.conversation.to_string()),
        ("State", state(session.state)),
        ("Why", session.advice(quoted).meaning),
        ("Runtime", format!("{}, generation {}", session.runtime_id, session.generation)),
        ("Loaded", ago(session.loaded_at)),
        ("Last close", format!("{}{}", session.close_problem, next.unwrap_or_default())),
    ]);
    if session.holds.is_empty() {
        return facts;
    }
    let row = |status: &HoldStatus| {
        [
            status.hold.category().to_string(),
            status.hold.id().into(),
            span(status.age),
            remark(status),
        ]
    };
    format!("{facts}\n\n{}", table(["HOLD", "ID", "AGE", ""], session.holds.iter().map(row)))
}
