//! Waking a session of OpenCode 2. It runs a message with a given id only once, so one whose fate is
//! in doubt is simply sent again.

use serde::Deserialize;
use serde_json::{Value, json};
use wakeline_domain::{Delivery, TurnState};

use super::{
    link::LinkError,
    session::{Session, message_id},
};

pub const PLUGIN: &str = include_str!("index.js");
pub const TUI_PLUGIN: &str = include_str!("tui.js");

/// An entry of a session's history.
#[derive(Deserialize)]
pub struct Entry {
    #[serde(rename = "type")]
    kind: String,
    outcome: Option<String>,
    error: Option<String>,
}

pub async fn send(
    session: &Session<'_>,
    delivery: &Delivery,
    text: &str,
    heading: &str,
) -> Result<(), LinkError> {
    // This is all that the person is shown of it.
    let description = format!("Wakeline: {heading}");
    let question = json!({ "ask": "send", "message": message_id(delivery), "text": text, "description": description });
    match session.ask::<Value>(question).await?.status {
        200 => Ok(()),
        _ => Err(LinkError::Plugin("the session is gone".into())),
    }
}

/// The entries after the wake. `None` until it has run, and once it has been compacted away.
pub async fn since(
    session: &Session<'_>,
    delivery: &Delivery,
) -> Result<Option<Vec<Entry>>, LinkError> {
    session.read(json!({ "ask": "since", "message": message_id(delivery) })).await
}

pub fn describe(since_wake: &[Entry], may_be_running: bool) -> (TurnState, String) {
    let Some(end) = since_wake.iter().find(|entry| entry.kind == "idle") else {
        return match may_be_running {
            true => (TurnState::Started, String::new()),
            false => (TurnState::Errored, "OpenCode stopped in the middle of the turn".into()),
        };
    };
    match end.outcome.as_deref() {
        Some("succeeded") => (TurnState::Finished, String::new()),
        Some("interrupted") => (TurnState::Errored, "the turn was interrupted".into()),
        _ => (TurnState::Errored, end.error.clone().unwrap_or_else(|| "the turn failed".into())),
    }
}
