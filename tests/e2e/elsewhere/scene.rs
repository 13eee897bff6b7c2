//! A job that one user has announced, and a machine that has nothing but that job's token.

use std::fs;

use serde_json::Value;
use wakeline_client::{Job, JobId};
use wakeline_harness::{Deployment, Process, Proxy, Ran, Upstream, User, eventually, when};

/// 5,000 lines, with the cause in the middle.
pub const NOISY: &str =
    "seq 2499 | sed 's/^/compiling unit /'; echo 'error: undefined symbol frobnicate'
    seq 2501 5000 | sed 's/^/compiling unit /'";

pub struct Build {
    pub id: JobId,
    pub machine: User,
    /// Between that machine and the deployment.
    pub network: Proxy,
}

impl Build {
    /// `options` are for `job create`.
    pub async fn announced_by(user: &User, stack: &Deployment, options: &[&str]) -> Self {
        let created = user.json(&[&["job", "create"], options].concat()).await;
        let id = created["job_id"].as_str().unwrap();
        let token = user.wakeline(&["token", "create", "ci", "--job", id]).await.ok().stdout;
        let (network, mut machine) =
            (Proxy::to(Upstream::Tcp(stack.job_events.address())).await, User::new());
        machine.set("WAKELINE_URL", network.url()).set("WAKELINE_TOKEN", token.trim());
        Self { id: id.parse().unwrap(), machine, network }
    }

    pub async fn announced(stack: &Deployment, options: &[&str]) -> Self {
        Self::announced_by(&stack.user(), stack, options).await
    }

    pub fn command(&self, options: &[&str], line: &str) -> std::process::Command {
        let id = self.id.to_string();
        self.machine.wakeline_command(
            &[&["exec", "--job", &id], options, &["--", "sh", "-c", line]].concat(),
        )
    }

    pub async fn exec(&self, options: &[&str], line: &str) -> Ran {
        Ran::of(self.command(options, line)).await
    }

    pub fn spawn(&self, line: &str) -> Process {
        Process::spawn(self.command(&[], line), &self.machine.home().join("exec.log"))
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.machine.project().join(name), text).unwrap();
    }

    pub async fn report(&self, options: &[&str]) -> Ran {
        self.machine.wakeline(&[&["job", "report", &self.id.to_string()], options].concat()).await
    }

    pub async fn is(&self, stack: &Deployment, state: &str) -> Job {
        let look = async || {
            when(stack.client.job(self.id).await.unwrap(), |it| it.state.as_str() == state)
        };
        eventually(&format!("the job be {state}"), look).await
    }

    /// What `job logs` gives somebody on a third machine.
    pub async fn logs(&self, stack: &Deployment, options: &[&str]) -> Value {
        stack.user().json(&[&["job", "logs", &self.id.to_string()], options].concat()).await
    }
}

pub async fn prints(process: &Process, words: &str) -> String {
    eventually(words, async || when(process.log(), |log| log.contains(words))).await
}
