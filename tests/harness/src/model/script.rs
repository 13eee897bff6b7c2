//! What the model does about what it hears, in no wire format.
//!
//! A dialect finds the newest thing in a request, asks [`Script::answer`], and words the result.
//! It answers a request that is no turn, such as one for a title, by itself.

use std::{future::pending, sync::Arc};

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot, watch};

use super::{CALL, Heard, PONDER, RUN, Reply};

#[derive(Debug, Default)]
pub struct Record {
    pub heard: Vec<Heard>,
    pub requests: Vec<Value>,
    /// Requests that no dialect serves.
    pub strays: Vec<String>,
    /// Strays that are known, and cannot be turned off.
    pub excused: Vec<String>,
    pub reply: Reply,
    pub withheld: Option<&'static str>,
    pub waits_after_tools: bool,
    pub hand: Option<mpsc::Sender<(Heard, oneshot::Sender<String>)>>,
}

#[derive(Clone, Default)]
pub struct Script {
    pub record: Arc<watch::Sender<Record>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    /// Say [`super::WORDS`], and end the turn.
    Words,
    /// End the turn without a word.
    Silence,
    /// Answer with [`out_of_order`].
    Error,
    /// Run this line with the agent's shell tool.
    Shell(String),
    /// Call the tool that [`is_tool`] picks from those on offer.
    Call { tool: String, arguments: Value },
}

impl Heard {
    /// A message in the user's role.
    pub(super) fn input(text: impl Into<String>) -> Self {
        let text = text.into();
        let is_an_order = text.starts_with(RUN) || text.starts_with(CALL);
        let is_wake = text.contains("wakeline:delivery:") && !is_an_order;
        if is_wake { Self::Wake(text) } else { Self::Prompt(text) }
    }
}

impl Script {
    /// Records a request. Returns a number that no other has, to make ids of, and the answer.
    pub async fn answer(&self, heard: Heard, request: &Value) -> (usize, Answer) {
        let mut number = 0;
        self.record.send_modify(|record| {
            record.heard.push(heard.clone());
            record.requests.push(request.clone());
            number = record.heard.len();
        });
        let hand = self.record.borrow().hand.clone();
        if let Some(hand) = hand {
            let (reply, order) = oneshot::channel();
            _ = hand.send((heard, reply)).await;
            return (number, obey(&order.await.unwrap_or_default()));
        }
        if let Heard::Prompt(text) | Heard::Wake(text) = &heard {
            let may_answer = |record: &Record| record.withheld.is_none_or(|it| !text.contains(it));
            self.record.subscribe().wait_for(may_answer).await.unwrap();
        } else {
            self.record.subscribe().wait_for(|it| !it.waits_after_tools).await.unwrap();
        }
        let answer = match heard {
            Heard::Prompt(prompt) if prompt == PONDER => pending().await,
            Heard::Prompt(prompt) => obey(&prompt),
            Heard::ToolOutput(_) => Answer::Words,
            Heard::Wake(_) => self.answer_wake().await,
        };
        (number, answer)
    }

    async fn answer_wake(&self) -> Answer {
        let mut record = self.record.subscribe();
        match record.wait_for(|it| it.reply != Reply::Withheld).await.unwrap().reply {
            Reply::Silence => Answer::Silence,
            Reply::Error => Answer::Error,
            Reply::Words | Reply::Withheld => Answer::Words,
        }
    }
}

fn obey(prompt: &str) -> Answer {
    // An agent may put words of its own before a sub-agent's prompt.
    let last_line = prompt.lines().last().unwrap_or_default();
    if let Some(command) = prompt.strip_prefix(RUN).or(last_line.strip_prefix(RUN)) {
        return Answer::Shell(command.to_owned());
    }
    match last_line.strip_prefix(CALL).and_then(|call| call.split_once(' ')) {
        Some((tool, arguments)) => {
            Answer::Call { tool: tool.into(), arguments: serde_json::from_str(arguments).unwrap() }
        }
        None => Answer::Words,
    }
}

/// Whether a tool that the agent offers is the one that a prompt names.
pub fn is_tool(offered: &str, named: &str) -> bool {
    offered.strip_suffix(named).is_some_and(|rest| rest.is_empty() || rest.contains("wakeline"))
}

/// An error that no agent retries.
pub fn out_of_order() -> Response {
    let error = json!({ "type": "invalid_request_error", "message": "the model is out of order" });
    (StatusCode::BAD_REQUEST, Json(json!({ "type": "error", "error": error }))).into_response()
}
