//! A user, a scripted model and a project whose check fails: what an agent is tested in.

use std::fs;

use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard};

use crate::{Deployment, Terminal, User, eventually, model::Model, when};

/// Runs for as long as the file `hold` is there, and then fails.
const CHECK: &str = "while [ -e hold ]; do sleep 0.1; done\necho total: 41\nexit 1\n";

/// Agents are too heavy for their tests to run side by side. `tests/run` names those that take it.
static STAGE: Mutex<()> = Mutex::const_new(());

pub struct Workbench {
    pub user: User,
    pub model: Model,
    agent: &'static str,
    pub deployment: Option<Deployment>,
    stage: Option<MutexGuard<'static, ()>>,
}

/// A wake, and the session that it is for.
pub struct Promise {
    pub id: String,
    pub session: String,
}

impl Workbench {
    /// The agent is set up, for services that are already running.
    pub async fn new(agent: &'static str) -> Self {
        Self::with(agent, &[]).await
    }

    pub async fn with(agent: &'static str, settings: &[(&str, &str)]) -> Self {
        let stage = STAGE.lock().await;
        let deployment = Deployment::with(settings).await;
        let bench = Self::of(agent, deployment.user(), Some(deployment), stage).await;
        bench.set_up(&[]).await;
        bench
    }

    pub async fn with_an_empty_home(agent: &'static str) -> Self {
        Self::of(agent, User::new(), None, STAGE.lock().await).await
    }

    async fn of(
        agent: &'static str,
        user: User,
        deployment: Option<Deployment>,
        stage: MutexGuard<'static, ()>,
    ) -> Self {
        let model = Model::start().await;
        let bench = Self { user, model, agent, deployment, stage: Some(stage) };
        bench.write("check.sh", CHECK);
        bench.write("hold", "");
        bench
    }

    /// Lets other agents start, for a caller whose own will now mostly wait.
    pub fn leave_the_stage(&mut self) {
        self.stage = None;
    }

    pub async fn set_up(&self, flags: &[&str]) {
        self.user.wakeline(&[&["setup", self.agent, "--yes"], flags].concat()).await.ok();
    }

    /// An agent takes prompts before its MCP servers have started.
    pub async fn has_loaded_the_tools(&self, terminal: &Terminal) {
        let offers_jobs = async || {
            let greeting = format!("Hello {}.", self.model.heard().len());
            terminal.submit(&greeting).await;
            self.model.hears(&greeting).await;
            when(self.model.requests().pop().unwrap().to_string().contains("_start_job"), |it| *it)
        };
        eventually("the tools load", offers_jobs).await;
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.user.project().join(name), text).unwrap();
    }

    pub fn has(&self, name: &str) -> bool {
        self.user.project().join(name).exists()
    }

    pub async fn sees_file(&self, name: &str) {
        eventually(name, async || when(self.has(name), |has| *has)).await;
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.user.project().join(name)).unwrap();
    }

    pub fn let_check_end(&self) {
        self.remove("hold");
    }

    /// Changes a JSON file in the user's home.
    pub fn edit_json(&self, name: &str, edit: impl FnOnce(&mut Value)) {
        let file = self.user.home().join(name);
        let mut json = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        edit(&mut json);
        fs::write(file, format!("{json:#}")).unwrap();
    }

    /// The keeper starts it in its own time, after the first job.
    pub async fn adapter(&self) -> u32 {
        let name = format!("adapter-{}", self.agent);
        let is_it = |it: &&Value| it["name"].as_str().unwrap().starts_with(&name);
        let look = async || {
            let status = self.user.json(&["status"]).await;
            let process = status["processes"].as_array().unwrap().iter().find(is_it);
            process.and_then(|process| process["pid"].as_u64()).ok_or(status)
        };
        eventually("the adapter", look).await.try_into().unwrap()
    }

    /// Whether `doctor` finds the agent healthy, and what it says of it.
    pub async fn diagnosis(&self) -> (bool, String) {
        let findings = self.user.wakeline(&["doctor", "--json"]).await.json();
        let found = findings.as_array().unwrap().iter().find(|it| it["subject"] == self.agent);
        (found.unwrap()["healthy"] == true, found.unwrap()["detail"].to_string())
    }

    pub async fn reaches(&self, wake: &Promise, state: &str) -> Value {
        self.becomes(wake, state, |record| record["state"] == state).await
    }

    /// The one wake that is waiting for its job.
    pub async fn promise(&self) -> Promise {
        let listed = self.user.json(&["continuation", "list"]).await;
        let waiting = listed.as_array().unwrap().iter().find(|it| it["state"] == "waiting");
        let waiting = waiting.unwrap_or_else(|| panic!("no wake is waiting: {listed:#}"));
        let text =
            |key: &str| waiting[key].as_str().unwrap_or_else(|| panic!("{waiting:#}")).to_owned();
        Promise { id: text("continuation_id"), session: text("conversation_id") }
    }

    pub async fn record(&self, wake: &Promise) -> Value {
        self.user.json(&["continuation", "show", &wake.id]).await
    }

    pub async fn becomes(
        &self,
        wake: &Promise,
        what: &str,
        passes: impl Fn(&Value) -> bool,
    ) -> Value {
        eventually(what, async || when(self.record(wake).await, &passes)).await
    }

    /// Waits until the adapter has put the wake off with these words.
    pub async fn is_put_off(&self, wake: &Promise, words: &str) {
        let passes = |it: &Value| {
            it["state"] == "pending" && it["detail"].as_str().is_some_and(|it| it.contains(words))
        };
        self.becomes(wake, &format!("the wake put off with {words:?}"), passes).await;
        assert_eq!(self.model.wakes().len(), 0);
    }

    pub async fn turn_is(&self, wake: &Promise, state: &str) -> Value {
        let turn = |record: &Value| Some(record["attempts"].as_array()?.last()?["turn"].clone());
        let passes = |record: &Value| turn(record).is_some_and(|turn| turn["state"] == state);
        let record = self.becomes(wake, &format!("a turn {state}"), passes).await;
        assert_eq!(record["state"], "delivered");
        let (_, earlier) = record["attempts"].as_array().unwrap().split_last().unwrap();
        assert!(
            earlier.iter().all(|it| it["reason"] == "busy"),
            "an attempt was spent: {record:#}"
        );
        turn(&record).unwrap()
    }

    /// Checks that the model got the check's result in one request, and has it once in its history.
    pub async fn model_was_woken_once(&self, prompt_since: &str) {
        assert_eq!(self.wakes_in_history(prompt_since).await, 1);
        let wakes = self.model.wakes();
        let is_the_result =
            |it: &str| it.contains("failed (exit code 1)") && it.contains("total: 41");
        assert!(matches!(&wakes[..], [it] if is_the_result(it)), "{wakes:#?}");
    }

    /// How many wakes the model finds in the history, when it hears this prompt.
    pub async fn wakes_in_history(&self, prompt: &str) -> usize {
        // A note of a wake that went astray may come after the prompt.
        let has_it = |request: &Value| request.to_string().contains(prompt);
        let look = async || self.model.requests().pop().filter(has_it).ok_or(self.model.heard());
        let request = eventually(&format!("the model hear {prompt:?}"), look).await;
        let messages =
            request["messages"].as_array().or(request["input"].as_array()).unwrap().iter();
        let inputs = messages.filter(|it| it["role"] == "user");
        inputs.map(|it| it.to_string().matches("wakeline:delivery:").count()).sum()
    }
}
