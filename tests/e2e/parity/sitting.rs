//! A user at an agent's terminal, and the comparison of its shell with its jobs.

use std::{collections::BTreeSet, fs, ops::Deref, process::Command};

use serde_json::{Value, json};
use wakeline_harness::{
    Ran, Terminal, Workbench, eventually,
    model::{RUN, start_job},
    when,
};

/// Variables that may differ: the shell's own, those by which an agent names itself and its call,
/// and those that keep a job from waiting for a person or holding back its output.
const BESIDE_THE_POINT: &[&str] = &[
    "_=",
    "OLDPWD=",
    "SHLVL=",
    "AI_AGENT=",
    "CLAUDE",
    "CODEX_",
    "QWEN_CODE",
    "OPENCODE_SESSION",
    "PI_SESSION",
    "WAKELINE_",
    "GIT_EDITOR=",
    "GIT_TERMINAL_PROMPT=",
    "EDITOR=",
    "VISUAL=",
    "PAGER=",
    "GIT_PAGER=",
    "GH_PAGER=",
    "PYTHONUNBUFFERED=",
];

pub struct Sitting {
    pub terminal: Terminal,
    bench: Workbench,
}

impl Deref for Sitting {
    type Target = Workbench;

    fn deref(&self) -> &Workbench {
        &self.bench
    }
}

/// What the probe printed.
#[derive(Debug)]
pub struct Given(BTreeSet<String>);

impl Given {
    #[track_caller]
    pub fn says(&self, fact: &str, wanted: bool) -> &Self {
        assert_eq!(self.0.iter().any(|it| it.starts_with(fact)), wanted, "{fact} in {self:#?}");
        self
    }
}

/// A repository with a folder `sub`, for a user with a private file.
pub async fn bench(agent: &'static str, flags: &[&str]) -> Workbench {
    let bench = Workbench::new(agent).await;
    bench.set_up(flags).await;
    fs::create_dir(bench.user.project().join("sub")).unwrap();
    fs::write(bench.user.home().join("private"), "").unwrap();
    fs::write(bench.user.bin().join("probe.sh"), include_str!("probe.sh")).unwrap();
    let mut git = bench.user.command("sh");
    let commit = "git -c user.name=test -c user.email=test@example.com commit --allow-empty -m one";
    git.args(["-c", &format!("git init && echo '*' > .git/info/exclude && {commit}")]);
    Ran::of(git).await.ok();
    bench
}

/// A job that starts no turn unless it fails, so that none comes between the test's prompts.
pub fn job(command: &str) -> String {
    start_job(json!({ "command": command, "only_on_failure": true }))
}

impl Sitting {
    pub async fn begin(bench: Workbench, agent: &Command, ready: &str) -> Self {
        let terminal = Terminal::run(agent);
        terminal.shows(ready).await;
        Self { terminal, bench }
    }

    /// Kills the agent.
    pub fn leave(self) -> Workbench {
        self.bench
    }

    /// What the tool that this prompt calls says.
    pub async fn tool_says(&self, prompt: &str) -> String {
        let before = self.model.tool_outputs().len();
        self.terminal.submit(prompt).await;
        self.model.hears_tool_output(before + 1).await
    }

    /// As [`Self::tool_says`], when the user answers this question with these keys.
    pub async fn asks(&self, prompt: &str, question: &str, keys: &[&str]) -> String {
        let (before, jobs) = (self.model.tool_outputs().len(), self.jobs().await.len());
        self.terminal.submit(prompt).await;
        self.terminal.shows(question).await;
        assert_eq!(self.jobs().await.len(), jobs, "the job did not wait for the answer");
        let answer = async || {
            // An agent ignores the keys that come as its question appears.
            if self.terminal.screen().contains(question) {
                keys.iter().for_each(|key| self.terminal.press(key));
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            }
            self.model.tool_outputs().into_iter().nth(before).ok_or(())
        };
        eventually("the tool's answer", answer).await
    }

    pub async fn jobs(&self) -> Vec<Value> {
        self.user.json(&["job", "list"]).await.as_array().unwrap().clone()
    }

    /// The job that this answer says was started, once it has ended.
    pub async fn ended(&self, said: &str) -> Value {
        let id = said.split_once("Started job ").unwrap_or_else(|| panic!("{said}")).1;
        let has_ended = |job: &Value| job["state"] != "queued" && job["state"] != "running";
        let look = async || when(self.user.json(&["job", "show", &id[..36]]).await, has_ended);
        eventually("the job end", look).await
    }

    pub async fn output_of(&self, said: &str) -> String {
        let job = self.ended(said).await;
        assert_eq!(job["state"], "succeeded", "{job:#}");
        self.user.wakeline(&["job", "logs", job["job_id"].as_str().unwrap()]).await.ok().stdout
    }

    pub fn probe(&self) -> String {
        let (probe, project) = (self.user.bin().join("probe.sh"), self.user.project());
        format!("sh {} {} {}", probe.display(), project.display(), self.model.address.port())
    }

    /// Checks that a job is given what the shell is, apart from variables with these beginnings.
    pub async fn compare(&self, apart_from: &[&str]) -> Given {
        let by_shell = self.tool_says(&format!("{RUN}{} > seen", self.probe())).await;
        let said = self.tool_says(&job(&format!("{} > seen-by-job", self.probe()))).await;
        let job = self.ended(&said).await;
        assert_eq!(job["state"], "succeeded", "{job:#}");
        let folder = job["folder"].as_str().unwrap();
        assert!(said.contains(&format!("in `{folder}`")), "{said}");

        let [shell, job] = ["seen", "seen-by-job"].map(|name| {
            let seen = fs::read_to_string(format!("{folder}/{name}"));
            let seen = seen.unwrap_or_else(|_| panic!("no {name} in {folder}: {by_shell}"));
            let counts = |line: &&str| {
                let mut ignored = BESIDE_THE_POINT.iter().chain(apart_from);
                !ignored.any(|start| line.starts_with(&format!("has {start}")))
            };
            BTreeSet::from_iter(seen.lines().filter(counts).map(String::from))
        });
        let only = |one: &BTreeSet<_>, other| Vec::from_iter(one.difference(other).cloned());
        assert_eq!((only(&shell, &job), only(&job, &shell)), Default::default(), "shell, job");
        Given(job)
    }

    /// For a user whose rules deny `touch denied`: neither the shell nor a job can do it.
    pub async fn nothing_runs_a_denied_command(&self) {
        let jobs = self.jobs().await.len();
        self.tool_says(&format!("{RUN}true && touch denied")).await;
        for prompt in [
            job("true && touch denied"),
            job("echo $(timeout 5 touch denied)"),
            format!("{RUN}wakeline run -- sh -c 'true; touch denied'"),
        ] {
            let said = self.tool_says(&prompt).await;
            assert!(said.contains("denies `touch denied`"), "{prompt}: {said}");
        }
        assert!(!self.has("denied") && self.jobs().await.len() == jobs);
    }

    /// For a user whose rules ask about `touch asked`.
    pub async fn run_refuses_what_the_user_is_asked_about(&self) {
        let said = self.tool_says(&format!("{RUN}wakeline run -- touch asked")).await;
        assert!(said.contains("asks about `touch asked`") && !self.has("asked"), "{said}");
    }
}
