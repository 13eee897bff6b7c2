//! One Chromium, with an empty profile.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};
use wakeline_harness::{User, eventually, in_repository, installed, soon, tool, when};

pub struct Browser {
    driver: Child,
    answers: Lines<BufReader<ChildStdout>>,
    _user: User,
}

impl Browser {
    pub fn start() -> Self {
        let user = User::new();
        let mut node = Command::from(user.command(tool("node/bin/node")));
        node.arg(in_repository("tests/e2e/console/browser.mjs"));
        node.arg(installed("chromium")).env("NODE_PATH", tool("mcp/node_modules"));
        let mut driver = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(driver.stdout.take().unwrap()).lines();
        Self { driver, answers, _user: user }
    }

    /// One of the actions of `browser.mjs`, followed by its arguments.
    pub async fn act(&mut self, action: Value) -> Value {
        let line = format!("{action}\n");
        self.driver.stdin.as_mut().unwrap().write_all(line.as_bytes()).await.unwrap();
        let answer = soon(&line, self.answers.next_line()).await.unwrap().expect("an answer");
        let mut answer: Value = serde_json::from_str(&answer).unwrap();
        assert_eq!(answer["error"], Value::Null, "{action}");
        answer["result"].take()
    }

    pub async fn open(&mut self, url: &str) {
        self.act(json!(["open", url])).await;
    }

    pub async fn click(&mut self, selector: &str) {
        self.act(json!(["click", selector])).await;
    }

    /// Fills a box and presses Enter.
    pub async fn submit(&mut self, selector: &str, text: &str) {
        self.act(json!(["fill", selector, text])).await;
        self.act(json!(["press", "Enter"])).await;
    }

    pub async fn evaluate(&mut self, expression: &str) -> Value {
        self.act(json!(["evaluate", expression])).await
    }

    /// Of each visible element that matches.
    pub async fn texts(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.act(json!(["texts", selector])).await).unwrap()
    }

    /// Waits until these are exactly the texts of what matches.
    pub async fn sees(&mut self, selector: &str, expected: &[&str]) {
        let look = async || when(self.texts(selector).await, |texts| texts == expected);
        eventually(&format!("{selector} be {expected:?}"), look).await;
    }

    /// Waits until something that matches has these words, and returns its text.
    pub async fn reads(&mut self, selector: &str, words: &str) -> String {
        let look = async || {
            let texts = self.texts(selector).await;
            texts.iter().find(|text| text.contains(words)).cloned().ok_or(texts)
        };
        eventually(&format!("{selector} say {words:?}"), look).await
    }

    /// In light and dark, and as narrow as a phone. The page and its cards must fit each.
    pub async fn photograph(&mut self, name: &str) {
        let mut grounds = Vec::new();
        for (look, scheme, width) in [
            ("narrow-dark", "dark", 390),
            ("narrow", "light", 390),
            ("dark", "dark", 1360),
            ("light", "light", 1360),
        ] {
            let path = format!("{}/console-{name}-{look}.png", env!("CARGO_TARGET_TMPDIR"));
            let taken = self.act(json!(["photograph", path, scheme, width])).await;
            assert_eq!(taken["fits"], true, "{name} overflows when {look}");
            grounds.push(taken["ground"].clone());
        }
        assert_ne!(grounds[2], grounds[3]);
    }

    /// Checks that no script failed, nothing broke the content security policy, and every request
    /// went to the console. It returns their URLs.
    pub async fn close(mut self) -> Vec<String> {
        let origin = self.evaluate("location.origin + '/'").await;
        let mut log = self.act(json!(["log"])).await;
        assert_eq!(log["incidents"], json!([]));
        let requests: Vec<String> = serde_json::from_value(log["requests"].take()).unwrap();
        for url in &requests {
            assert!(url.starts_with(origin.as_str().unwrap()), "{url}");
        }
        assert!(soon("Chromium close", self.driver.wait()).await.unwrap().success());
        requests
    }
}
