//! From `wakeline setup codex` to a wake, in Codex's own terminal UI.

use std::fs;

use serde_json::{Value, json};
use wakeline_harness::{Terminal, tool};

use super::{
    model::{WORDS, start_job},
    scene::{CODEX, Scene},
};

const SERVER: &str = "Codex's MCP server";
const QUESTION: &str = r#"Allow the wakeline MCP server to run tool "start_job"?"#;

impl Scene {
    /// Runs `setup` on an empty home, and only then points Codex at the scripted model.
    pub async fn set_up(&mut self, flags: &[&str]) {
        let (home, project) = (self.user.home(), self.user.project());
        let offline = fs::read_to_string(home.join(".codex/config.toml")).unwrap();
        fs::remove_dir_all(home.join(".codex")).unwrap();
        assert_eq!(fs::read_dir(&home).unwrap().count(), 0);

        self.user.wakeline(&[&["setup", "codex", "--yes"], flags].concat()).await.ok();
        let offline = offline.replace(r#""never""#, r#""on-request""#);
        let trust = format!("[projects.{project:?}]\ntrust_level = \"trusted\"\n");
        self.edit_config(|ours| format!("disable_paste_burst = true\n{offline}\n{ours}\n{trust}"));

        // Codex warns, in every job's output too, when its home is in the temporary folder.
        let temporary = home.with_file_name("tmp");
        fs::create_dir_all(&temporary).unwrap();
        self.user.set("TMPDIR", temporary);
    }

    fn edit_config(&self, edit: impl FnOnce(String) -> String) {
        let file = self.user.home().join(".codex/config.toml");
        fs::write(&file, edit(fs::read_to_string(&file).unwrap())).unwrap();
    }

    async fn open_terminal(&self) -> Terminal {
        // It asks for news at every start, and no setting stops that.
        self.model.refuses_quietly("CONNECT raw.githubusercontent.com:443");
        let mut codex = self.user.command(tool(CODEX));
        codex.envs(self.model.as_proxy()).env("DUMMY_KEY", "dummy");
        let terminal = Terminal::run(&codex);
        terminal.trusts_codexs_hooks().await;
        terminal.shows("scripted default").await;
        terminal
    }

    async fn jobs(&self) -> Vec<Value> {
        self.user.json(&["job", "list"]).await.as_array().unwrap().clone()
    }

    async fn findings_about_codex(&self) -> Vec<Value> {
        let findings = self.user.wakeline(&["doctor", "--json"]).await.json();
        let is_codexs = |it: &&Value| it["subject"].as_str().unwrap().starts_with("Codex's");
        findings.as_array().unwrap().iter().filter(is_codexs).cloned().collect()
    }
}

#[tokio::test]
async fn codex_asks_before_each_job_unless_setup_approved_them() {
    let mut scene = Scene::new().await;
    scene.set_up(&[]).await;
    let terminal = scene.open_terminal().await;

    terminal.submit(&start_job(json!({ "command": "touch refused" }))).await;
    terminal.shows(QUESTION).await;
    terminal.press("Escape");
    scene.model.hears_tool_output(1).await;
    terminal.shows(WORDS).await;
    assert!(scene.jobs().await.is_empty());

    terminal.submit(&start_job(json!({ "command": "touch allowed" }))).await;
    terminal.shows(QUESTION).await;
    assert!(scene.jobs().await.is_empty());
    terminal.press("Enter");
    scene.model.hears_wake(1).await;
    let exists = |name| scene.user.project().join(name).exists();
    assert!(exists("allowed") && !exists("refused"));
}

#[tokio::test]
async fn doctor_checks_the_server_and_then_needs_no_rule() {
    let mut scene = Scene::with_no_settings().await;
    let server = async |scene: &Scene, healthy: bool, words: &str| {
        let findings = scene.findings_about_codex().await;
        let found = findings.iter().find(|it| it["subject"] == SERVER).unwrap();
        assert_eq!(found["healthy"], healthy, "{found:#}");
        assert!(found["detail"].as_str().unwrap().contains(words), "{found:#}");
        findings
    };
    server(&scene, true, "not set up").await;
    fs::remove_file(scene.rules_file()).unwrap();
    let findings = server(&scene, true, "not set up").await;
    assert!(findings.iter().all(|it| it["healthy"] == true), "{findings:#?}");

    // That has run Codex, which made itself folders.
    for made in fs::read_dir(scene.user.home()).unwrap().flatten() {
        if made.file_name() != ".codex" {
            fs::remove_dir_all(made.path()).unwrap();
        }
    }
    scene.set_up(&[]).await;
    let findings = server(&scene, true, "inside Codex's sandbox, once you approve").await;
    let [_, hook] = &findings[..] else { panic!("{findings:#?}") };
    assert!(
        hook["healthy"] == false && hook["detail"].to_string().contains("not trusted"),
        "{hook}"
    );

    scene.edit_config(|text| text.replace("bin/wakeline", "bin/moved"));
    server(&scene, false, "is gone").await;
    scene.edit_config(|text| text.replace("args =", "enabled = false\nargs ="));
    server(&scene, false, "disabled").await;

    scene.user.wakeline(&["setup", "codex", "--yes", "--approve", "--unconfined"]).await.ok();
    server(&scene, true, "outside Codex's sandbox, without asking").await;
}
