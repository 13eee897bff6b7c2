//! A scripted model. It is the only fake in the agents' tests, and where their turns are counted.
//!
//! A prompt says what the model does: see [`RUN`], [`call`] and [`PONDER`]. Anything else gets
//! [`WORDS`]. The `script` decides that and knows no wire format; each dialect has a file.

mod chat;
mod messages;
mod responses;
mod script;

use std::net::SocketAddr;

use axum::{
    Router,
    extract::{DefaultBodyLimit, State},
    http::{Method, StatusCode, Uri},
};
use script::Script;
use serde_json::Value;
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    task::JoinHandle,
};

use crate::eventually;

/// A prompt that starts with this makes the model run the rest in the agent's shell.
pub const RUN: &str = "Run: ";
const CALL: &str = "Call: ";
/// A prompt that the model never answers.
pub const PONDER: &str = "Ponder.";
/// All that the model ever says.
pub const WORDS: &str = "Understood.";

/// A prompt that makes the model call a tool. Wakeline's go by their own names, such as
/// `start_job`, whatever the agent puts before those.
pub fn call(tool: &str, arguments: Value) -> String {
    format!("{CALL}{tool} {arguments}")
}

/// A prompt that makes the model start a job, and not wait for a quick result.
pub fn start_job(mut arguments: Value) -> String {
    arguments["wait"] = "0".into();
    call("start_job", arguments)
}

/// One request, by the newest thing in it.
#[derive(Debug, Clone, PartialEq)]
pub enum Heard {
    Prompt(String),
    ToolOutput(String),
    Wake(String),
}

/// What the model does with a wake.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Reply {
    #[default]
    Words,
    Silence,
    Error,
    /// Nothing, until the reply is changed.
    Withheld,
}

pub struct Model {
    pub address: SocketAddr,
    script: Script,
    server: JoinHandle<()>,
}

impl Model {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let script = Script::default();
        let routes = Router::new()
            .merge(responses::routes())
            .merge(chat::routes())
            .merge(messages::routes())
            .fallback(note_stray)
            .layer(DefaultBodyLimit::disable())
            .with_state(script.clone());
        let server = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { address, script, server }
    }

    /// Variables by which whatever an agent asks of any other host comes here, and fails the test.
    pub fn as_proxy(&self) -> Vec<(&'static str, String)> {
        let proxy = format!("http://{}", self.address);
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, proxy.clone()));
        proxies.into_iter().chain([("NO_PROXY", "127.0.0.1".into())]).collect()
    }

    /// This request, such as `CONNECT host:443`, is still refused, but does not fail the test.
    pub fn refuses_quietly(&self, request: &str) {
        self.script.record.send_modify(|record| record.excused.push(request.into()));
    }

    /// From now on the caller answers each request, with what a prompt would have told the model.
    pub fn by_hand(&self) -> mpsc::Receiver<(Heard, oneshot::Sender<String>)> {
        let (hand, requests) = mpsc::channel(1);
        self.script.record.send_modify(|record| record.hand = Some(hand));
        requests
    }

    pub fn answers_wakes_with(&self, reply: Reply) {
        self.script.record.send_modify(|record| record.reply = reply);
    }

    /// Gives no answer to an input that has these words, until it withholds nothing.
    pub fn withholds(&self, words: &'static str) {
        self.script.record.send_modify(|record| record.withheld = Some(words));
    }

    /// While this is on, a tool's output gets no answer, and so its turn stays open.
    pub fn waits_after_tools(&self, waits: bool) {
        self.script.record.send_modify(|record| record.waits_after_tools = waits);
    }

    pub fn withholds_nothing(&self) {
        self.script.record.send_modify(|record| record.withheld = None);
    }

    /// Fails if the agent has reached for anything but its model.
    pub fn heard(&self) -> Vec<Heard> {
        let record = self.script.record.borrow();
        let strays: Vec<_> =
            record.strays.iter().filter(|it| !record.excused.contains(it)).collect();
        assert!(strays.is_empty(), "the agent went beyond its model: {strays:?}");
        record.heard.clone()
    }

    /// The body of the request behind each entry of [`Self::heard`].
    pub fn requests(&self) -> Vec<Value> {
        self.script.record.borrow().requests.clone()
    }

    pub fn wakes(&self) -> Vec<String> {
        let wake = |heard| if let Heard::Wake(text) = heard { Some(text) } else { None };
        self.heard().into_iter().filter_map(wake).collect()
    }

    pub fn tool_outputs(&self) -> Vec<String> {
        let output = |heard| if let Heard::ToolOutput(text) = heard { Some(text) } else { None };
        self.heard().into_iter().filter_map(output).collect()
    }

    pub async fn hears(&self, prompt: &str) {
        let wanted = Heard::Prompt(prompt.to_owned());
        self.until(prompt, || self.heard().contains(&wanted).then_some(())).await;
    }

    /// Waits for the `nth` wake, counting from 1.
    pub async fn hears_wake(&self, nth: usize) -> String {
        self.until(&format!("wake {nth}"), || self.wakes().into_iter().nth(nth - 1)).await
    }

    /// Waits for the `nth` output of a tool, counting from 1.
    pub async fn hears_tool_output(&self, nth: usize) -> String {
        let look = || self.tool_outputs().into_iter().nth(nth - 1);
        self.until(&format!("tool output {nth}"), look).await
    }

    async fn until<T>(&self, what: &str, look: impl Fn() -> Option<T>) -> T {
        let what = format!("the model hear {what:?}");
        eventually(&what, async || look().ok_or_else(|| self.heard())).await
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn note_stray(State(script): State<Script>, method: Method, uri: Uri) -> StatusCode {
    script.record.send_modify(|record| record.strays.push(format!("{method} {uri}")));
    StatusCode::FORBIDDEN
}
