//! `wakeline why` for a session.

use serde_json::json;
use wakeline_client::Session;

use crate::{
    Exit, Globals,
    output::{print, quoted},
    story::Story,
};

pub fn why(session: &Session, globals: &Globals) -> Exit {
    let mut moments = vec![(session.loaded_at, format!("loaded in {}", session.runtime_id))];
    for status in &session.holds {
        moments.push((status.since, format!("held by {}", status.hold)));
        let released = status.released.iter();
        moments.extend(released.map(|(at, by)| (*at, format!("{} released by {by}", status.hold))));
    }
    moments.extend(session.idle_since.map(|at| (at, "its runtime last had work in it".into())));
    moments.extend(session.closed_at.map(|at| (at, format!("closed ({})", session.closed_by))));
    let mut advice = session.advice(quoted);
    if !session.close_problem.is_empty() {
        advice.meaning += &format!(" The last close did not happen: {}.", session.close_problem);
    }
    let mut story = Story::of(moments);
    let subject = format!("session {}", session.conversation);
    let mut value = story.tell(&subject, session.state.as_str(), advice, globals.tenant());
    (value["kind"], value["id"]) = (json!("session"), json!(session.conversation.id));
    value["trace_id"] = json!(null);
    (value["related"], value["timeline"]) = (json!([]), story.timeline);
    print(globals, value, story.text)
}
