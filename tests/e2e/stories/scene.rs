//! A user at an agent's terminal.

use std::{fs, ops::Deref};

use serde_json::json;
use wakeline_harness::{
    Promise, Terminal, Workbench, eventually,
    model::{Heard, start_job},
    when,
};

use super::agents::Agent;

/// The first thing that the main conversation is told, and no sub-agent is.
pub const OPENING: &str = "Hello 0.";

pub struct Scene {
    pub terminal: Terminal,
    pub agent: Agent,
    pub bench: Workbench,
    /// How many wakes the stories so far should have given.
    woken: usize,
}

impl Deref for Scene {
    type Target = Workbench;

    fn deref(&self) -> &Workbench {
        &self.bench
    }
}

pub fn start_check() -> String {
    start_job(json!({ "command": "sh check.sh" }))
}

impl Scene {
    pub async fn begin(agent: Agent, bench: Workbench) -> Self {
        bench.set_up(&["--approve"]).await;
        if agent == Agent::Opencode2 && bench.deployment.is_some() {
            bench.start_opencode_2s_service(&[]).await;
        }
        let terminal = Terminal::run(&agent.command(&bench, None));
        if agent == Agent::Codex {
            terminal.trusts_codexs_hooks().await;
        }
        terminal.shows(agent.ready()).await;
        bench.has_loaded_the_tools(&terminal).await;
        Self { terminal, agent, bench, woken: 0 }
    }

    pub fn resume(&mut self, session: &str) {
        self.terminal = Terminal::run(&self.agent.command(&self.bench, Some(session)));
    }

    /// What a tool says with these words, after this prompt.
    pub async fn tool_says(&self, prompt: &str, words: &str) -> String {
        let before = self.model.tool_outputs().len();
        self.terminal.submit(prompt).await;
        let look = async || {
            let since = self.model.tool_outputs().split_off(before);
            since.iter().find(|said| said.contains(words)).cloned().ok_or(since)
        };
        eventually(&format!("a tool say {words:?}"), look).await
    }

    /// The model starts a job that is held, and is promised a wake.
    pub async fn is_promised_a_wake(&self) -> Promise {
        self.write("hold", "");
        let said = self.tool_says(&start_check(), "Started job").await;
        assert!(said.contains("This conversation will be woken once"), "{said}");
        self.promise().await
    }

    /// Waits for the model to be asked something new, and gives how many wakes its history holds.
    pub async fn speaks(&self) -> usize {
        let prompt = format!("Anything else, {}?", self.model.heard().len());
        self.terminal.submit(&prompt).await;
        self.wakes_in_history(&prompt).await
    }

    /// Waits until Codex's one transcript says that its latest turn is complete.
    pub async fn codex_ends_its_turn(&self) {
        let pattern = self.user.home().join(".codex/sessions/**/*.jsonl");
        let transcript = glob::glob(pattern.to_str().unwrap()).unwrap().next().unwrap().unwrap();
        let last_of_each = async || {
            let text = String::from_utf8_lossy(&fs::read(&transcript).unwrap()).into_owned();
            let places = [r#""task_started""#, r#""task_complete""#].map(|it| text.rfind(it));
            when(places, |[started, complete]| started < complete)
        };
        eventually("Codex end its turn", last_of_each).await;
    }

    pub async fn hears_the_wake(&self) -> String {
        self.model.hears_wake(self.woken + 1).await
    }

    /// The main conversation gets one turn for this wake, with these words, and no other.
    pub async fn is_woken_once(&mut self, wake: &Promise, words: &str) {
        let heard = self.hears_the_wake().await;
        let job = self.record(wake).await["job_id"].as_str().unwrap().to_owned();
        assert!(heard.contains(words) && heard.contains(&job), "{heard}");
        self.turn_is(wake, "finished").await;
        self.woken += 1;
        assert_eq!((self.speaks().await, self.model.wakes().len()), (self.woken, self.woken));
        assert!(self.model.requests().pop().unwrap().to_string().contains(OPENING));
    }

    /// The next turn is a wake with all these words, and no other came before it.
    pub async fn is_woken_with(&mut self, words: &[&str]) {
        let heard = self.hears_the_wake().await;
        assert!(words.iter().all(|it| heard.contains(it)), "not all of {words:?} in {heard}");
        self.woken += 1;
        self.has_not_been_woken_yet();
    }

    /// No wake has come but those that were awaited, and the agent has started no turn of its own.
    pub async fn has_had_no_other_turn(&self) {
        assert_eq!(self.speaks().await, self.woken);
        let is_the_agents_own =
            |it: &Heard| matches!(it, Heard::Prompt(it) if it.contains("<task-notification>"));
        assert!(!self.model.heard().iter().any(is_the_agents_own), "{:#?}", self.model.heard());
        self.has_not_been_woken_yet();
    }

    pub fn has_not_been_woken_yet(&self) {
        assert_eq!(self.model.wakes().len(), self.woken);
    }

    /// Waits until the adapter has dealt with a wake that cannot run yet. An agent's durable queue
    /// may hold it.
    pub async fn holds_back(&self, wake: &Promise) {
        let is_held = |it: &serde_json::Value| it["reason"] == "busy" || it["state"] == "delivered";
        self.becomes(wake, "the wake held back", is_held).await;
        self.has_not_been_woken_yet();
    }
}
