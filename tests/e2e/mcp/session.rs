//! One client of one `wakeline mcp`.

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdin, ChildStdout},
};
use wakeline_client::JobId;
use wakeline_harness::{User, binary, in_repository, soon, tool};

pub struct Session {
    process: Child,
    input: Option<ChildStdin>,
    output: Option<Lines<BufReader<ChildStdout>>>,
    last_id: u64,
    /// Sent with every tool call and every read, as an agent would.
    pub meta: Value,
}

/// A tool's result.
#[derive(Debug)]
pub struct Answer(pub Value);

impl Session {
    /// Through the official client.
    pub fn official(user: &User, revision: &str, args: &[&str]) -> Self {
        let mut node = user.command(tool("node/bin/node"));
        node.arg(in_repository("tests/e2e/mcp/client.mjs"));
        node.arg(revision).arg(binary()).arg("mcp").args(args);
        node.env("NODE_PATH", tool("mcp/node_modules"));
        Self::of(node)
    }

    /// In bare JSON-RPC, before any handshake.
    pub fn unopened(user: &User, args: &[&str]) -> Self {
        Self::of(user.wakeline_command(&[&["mcp"], args].concat()))
    }

    /// In bare JSON-RPC, for what a well-behaved client would not do.
    pub async fn raw(user: &User, args: &[&str]) -> Self {
        let mut session = Self::unopened(user, args);
        session.initialize().await;
        session
    }

    pub fn of(command: Command) -> Self {
        let mut command = tokio::process::Command::from(command);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = process.stdout.take().map(|output| BufReader::new(output).lines());
        Self { input: process.stdin.take(), output, process, last_id: 0, meta: json!({}) }
    }

    pub async fn initialize(&mut self) -> Value {
        self.initialize_as("test").await
    }

    pub async fn initialize_as(&mut self, name: &str) -> Value {
        let client = json!({ "name": name, "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        let answer = self.ask("initialize", hello).await.unwrap();
        self.notify("notifications/initialized", json!({})).await;
        answer
    }

    async fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let line = format!("{message}\n");
        self.input.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
    }

    /// The answer to a request that is sent exactly as it is written.
    pub async fn ask_verbatim(&mut self, request: &str) -> Value {
        self.input.as_mut().unwrap().write_all(format!("{request}\n").as_bytes()).await.unwrap();
        let line = soon("an answer", self.output.as_mut().unwrap().next_line()).await.unwrap();
        serde_json::from_str(&line.expect("an answer")).unwrap()
    }

    pub async fn notify(&mut self, method: &str, params: Value) {
        self.write(json!({ "method": method, "params": params })).await;
    }

    /// Sends a request, and returns its id without waiting.
    pub async fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(json!({ "id": self.last_id, "method": method, "params": params })).await;
        self.last_id
    }

    /// The result, or the error's message.
    pub async fn ask(&mut self, method: &str, params: Value) -> Result<Value, String> {
        let id = self.send(method, params).await;
        let line = soon(method, self.output.as_mut().unwrap().next_line()).await.unwrap();
        let mut answer: Value = serde_json::from_str(&line.expect("an answer")).unwrap();
        assert_eq!(answer["id"], id, "{answer}");
        match answer["error"]["message"].as_str() {
            Some(message) => Err(message.to_owned()),
            None => Ok(answer["result"].take()),
        }
    }

    pub async fn call(&mut self, name: &str, arguments: Value) -> Answer {
        let params = json!({ "name": name, "arguments": arguments, "_meta": self.meta });
        Answer(self.ask("tools/call", params).await.unwrap())
    }

    pub async fn start(&mut self, command: &str) -> Answer {
        self.start_with(json!({ "command": command })).await
    }

    /// Does not wait for a quick result.
    pub async fn start_with(&mut self, mut arguments: Value) -> Answer {
        arguments["wait"] = "0".into();
        self.call("start_job", arguments).await
    }

    pub async fn about(&mut self, name: &str, job: JobId) -> Answer {
        self.call(name, json!({ "job_id": job })).await
    }

    pub async fn read(&mut self, uri: &str) -> Result<Value, String> {
        let read = self.ask("resources/read", json!({ "uri": uri, "_meta": self.meta })).await;
        read.map(|mut result| result["contents"][0].take())
    }

    pub fn stop_reading(&mut self) {
        self.output = None;
    }

    pub fn stop_writing(&mut self) {
        self.input = None;
    }

    pub async fn kill(mut self) {
        self.process.kill().await.unwrap();
    }

    pub async fn exits(mut self) {
        assert!(soon("the server exit", self.process.wait()).await.unwrap().success());
    }

    pub async fn close(mut self) {
        self.stop_writing();
        self.exits().await;
    }
}

impl Answer {
    pub fn text(&self) -> &str {
        self.0["content"][0]["text"].as_str().unwrap()
    }

    #[track_caller]
    pub fn fact(&self, name: &str) -> &Value {
        // Some clients show a model only the text, and some only the structure.
        assert_eq!(self.0["structuredContent"]["message"], self.text());
        &self.0["structuredContent"][name]
    }

    #[track_caller]
    pub fn job(&self) -> JobId {
        self.fact("job_id").as_str().unwrap().parse().unwrap()
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.0["isError"] != true && self.text().contains(words), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn refuses(&self, words: &str) {
        assert!(self.0["isError"] == true && self.text().contains(words), "{self:#?}");
    }
}
