//! A user with Codex installed, and a project whose check fails.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use serde_json::{Value, json};
use wakeline_harness::{Deployment, User, eventually, tool, when};

use super::{agent::Agent, model::Model};

/// As `tests/run` installs them, under `target/tools`.
pub const CODEX: &str = "node_modules/.bin/codex";
pub const OLD_CODEX: &str = "old-codex/node_modules/.bin/codex";

pub const ALLOW_RULE: &str = r#"prefix_rule(pattern=["wakeline"], decision="allow")"#;

/// Runs for as long as the file `hold` is there, and then fails.
const CHECK: &str = "while [ -e hold ]; do sleep 0.1; done\nexec diff expected.txt actual.txt\n";

/// Where the user's Codex listens.
#[derive(Debug, Clone, Copy)]
pub enum Listening {
    AsTheDaemon,
    /// Where the adapter does not look, as a Codex with no daemon.
    Privately,
}

pub struct Scene {
    pub user: User,
    pub model: Model,
    codex_home: PathBuf,
    pub deployment: Option<Deployment>,
}

impl Scene {
    pub async fn new() -> Self {
        let deployment = Deployment::start().await;
        Self::of(deployment.user(), Some(deployment)).await
    }

    pub async fn with_no_settings() -> Self {
        Self::of(User::new(), None).await
    }

    async fn of(user: User, deployment: Option<Deployment>) -> Self {
        symlink(tool("node/bin/node"), user.bin().join("node")).unwrap();

        let codex_home = user.home().join(".codex");
        let scene = Self { user, model: Model::start().await, codex_home, deployment };
        scene.install(CODEX);
        scene.write_profile();
        scene.write("check.sh", CHECK);
        scene.write("expected.txt", "total: 42\n");
        scene.write("actual.txt", "total: 41\n");
        scene
    }

    pub fn install(&self, codex: &str) {
        let draft = self.user.bin().join("codex.new");
        symlink(tool(codex), &draft).unwrap();
        fs::rename(draft, self.user.bin().join("codex")).unwrap();
    }

    /// From now on the user works in this profile, which has a model of its own. Returns the last
    /// profile's model.
    pub async fn switch_profile(&mut self, name: &str) -> Model {
        self.codex_home = self.user.home().join(name);
        self.user.set("CODEX_HOME", &self.codex_home);
        let earlier = std::mem::replace(&mut self.model, Model::start().await);
        self.write_profile();
        earlier
    }

    fn write_profile(&self) {
        let config = self.model.for_codex();
        fs::create_dir_all(self.codex_home.join("rules")).unwrap();
        fs::write(self.codex_home.join("config.toml"), config).unwrap();
        fs::write(self.rules_file(), ALLOW_RULE).unwrap();
    }

    pub fn rules_file(&self) -> PathBuf {
        self.codex_home.join("rules/default.rules")
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.user.project().join(name), text).unwrap();
    }

    pub fn address(&self, listening: Listening) -> PathBuf {
        self.codex_home.join(match listening {
            Listening::AsTheDaemon => "app-server-control/app-server-control.sock",
            Listening::Privately => "private/codex.sock",
        })
    }

    pub async fn codex(&self, listening: Listening) -> Agent {
        let mut codex = self.user.command(tool(CODEX));
        codex.envs(self.model.as_proxy()).env("DUMMY_KEY", "dummy");
        Agent::start(codex, self.address(listening)).await
    }

    pub async fn conversation(&self, listening: Listening) -> (Agent, String) {
        let mut codex = self.codex(listening).await;
        let thread = codex.new_thread(json!({ "cwd": self.user.project() })).await;
        (codex, thread)
    }

    /// The agent starts the check and ends its turn, and the check goes on until it is let go.
    /// Returns the continuation's id.
    pub async fn agent_starts_check(&self, codex: &mut Agent, thread: &str) -> String {
        self.write("hold", "");
        let said = codex.shell(&self.model, thread, "wakeline run -- sh check.sh").await;
        assert!(said.contains("This conversation will be woken"), "{said}");
        let listed = self.user.json(&["continuation", "list"]).await;
        let waiting = listed.as_array().unwrap().iter().find(|it| it["state"] == "waiting");
        waiting.unwrap()["continuation_id"].as_str().unwrap().to_owned()
    }

    pub fn let_check_end(&self) {
        fs::remove_file(self.user.project().join("hold")).unwrap();
    }

    /// The user starts the check from a terminal. Returns the continuation's id.
    pub async fn user_runs_check(&self, thread: &str) -> String {
        let wake = format!("codex:{thread}");
        let started = self.user.json(&["run", "--wake", &wake, "--", "sh", "check.sh"]).await;
        started["continuation_id"].as_str().unwrap().to_owned()
    }

    pub async fn becomes(&self, id: &str, what: &str, passes: impl Fn(&Value) -> bool) -> Value {
        let look = async || when(self.user.json(&["continuation", "show", id]).await, &passes);
        eventually(what, look).await
    }

    pub async fn reaches(&self, id: &str, state: &str) -> Value {
        self.becomes(id, state, |record| record["state"] == state).await
    }

    /// Waits until the wake's first attempt has its turn in this state, with these words.
    pub async fn turn_is(&self, id: &str, state: &str, words: &str) -> Value {
        let passes = |record: &Value| {
            let turn = &record["attempts"][0]["turn"];
            turn["state"] == state && turn["detail"].as_str().unwrap_or_default().contains(words)
        };
        let record = self.becomes(id, &format!("a turn {state} with {words:?}"), passes).await;
        assert_eq!(record["state"], "delivered");
        assert_eq!(record["attempts"].as_array().unwrap().len(), 1, "{record:#}");
        record
    }

    /// A delivered wake is never offered again, so once Codex's queue is empty the count is final.
    pub async fn was_woken_once(&self, codex: &mut Agent, thread: &str, id: &str) {
        let attempt = &self.turn_is(id, "finished", "").await["attempts"][0];
        assert_eq!(attempt["turn"], json!({ "state": "finished", "detail": null }));
        assert_eq!(attempt.get("detail"), Some(&Value::Null));
        codex.drain_queue(&self.model, thread).await;
        let wakes = self.model.wakes();
        assert_eq!(wakes.len(), 1, "{wakes:#?}");
        for fact in ["failed (exit code 1)", "< total: 42", "> total: 41"] {
            assert!(wakes[0].contains(fact), "no {fact:?} in {}", wakes[0]);
        }
    }
}
