//! The ways out of Claude Code's terminal UI while it has a background shell of its own.

use std::{fs::DirEntry, os::unix::fs::FileTypeExt};

use serde_json::json;
use wakeline_harness::{
    Promise, Terminal, eventually,
    model::{call, start_job},
    when, write_script,
};

use super::scene::{LAST_PROMPT, Scene};

async fn open(scene: &Scene, args: &[&str]) -> Terminal {
    let mut claude = scene.claude_terminal_command();
    let terminal =
        Terminal::run(claude.args(["--permission-mode=default", "--allowedTools=Bash"]).args(args));
    terminal.shows("❯").await;
    terminal
}

async fn starts_check(scene: &Scene) -> (Terminal, Promise) {
    scene.set_up(&["--approve"]).await;
    let claude = open(scene, &[]).await;
    scene.has_loaded_the_tools(&claude).await;
    claude.submit(&start_job(json!({ "command": "sh check.sh" }))).await;
    let said = scene.model.hears_tool_output(1).await;
    assert!(said.contains("will be woken"), "{said}");
    (claude, scene.promise().await)
}

async fn in_the_exit_dialog(scene: &Scene) -> (Terminal, Promise) {
    let (claude, wake) = starts_check(scene).await;
    claude
        .submit(&call("Bash", json!({ "command": "sleep 600", "run_in_background": true })))
        .await;
    claude.shows("2 background tasks still running").await;
    claude.submit("/exit").await;
    claude.shows("Move to background and exit").await;
    (claude, wake)
}

#[tokio::test]
async fn a_job_that_ends_in_the_exit_dialog_wakes_the_resumed_session_despite_its_notice() {
    let scene = Scene::new().await;
    let (claude, wake) = in_the_exit_dialog(&scene).await;
    scene.let_check_end();
    scene.is_put_off(&wake, "in a dialog").await;
    claude.press("Enter");
    claude.exits().await;

    let resumed = open(&scene, &["--resume", &wake.session]).await;
    scene.turn_is(&wake, "finished").await;
    resumed.submit(LAST_PROMPT).await;
    scene.model_was_woken_once(LAST_PROMPT).await;
}

#[tokio::test]
async fn whys_advice_for_a_closed_session_leads_to_one_turn_even_from_another_folder() {
    let scene = Scene::new().await;
    let (claude, wake) = starts_check(&scene).await;
    claude.kill().await;
    scene.let_check_end();
    scene.is_put_off(&wake, "--resume").await;
    for name in ["sh check.sh", &format!("claude:{}", wake.session)] {
        let told = scene.user.wakeline(&["why", name]).await.ok().stdout;
        let (_, conclusion) = told.rsplit_once("The wake ").unwrap();
        assert!(conclusion.contains(&format!("claude --resume {}", wake.session)), "{told}");
    }

    let elsewhere = scene.user.project().join("api");
    std::fs::create_dir(&elsewhere).unwrap();
    let mut resumed = scene.claude_terminal_command();
    let resumed = Terminal::run(resumed.args(["--resume", &wake.session]).current_dir(elsewhere));
    scene.turn_is(&wake, "finished").await;
    resumed.submit(LAST_PROMPT).await;
    scene.model_was_woken_once(LAST_PROMPT).await;
}

#[tokio::test]
async fn a_conversation_that_is_moved_to_the_background_is_woken_there() {
    let scene = Scene::new().await;
    let (claude, wake) = in_the_exit_dialog(&scene).await;
    // Claude Code ignores the keys that come as its question appears.
    let choose = async || {
        let screen = claude.screen();
        if !screen.contains("Move to background and exit") || screen.contains("[ended with") {
            return Ok(());
        }
        ["2", "Enter"].iter().for_each(|key| claude.press(key));
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        Err(screen)
    };
    eventually("the question answered", choose).await;
    claude.exits().await;

    scene.let_check_end();
    scene.turn_is(&wake, "finished").await;
    let wakes = scene.model.wakes();
    assert!(matches!(&wakes[..], [it] if it.contains("total: 41")), "{wakes:#?}");
    assert!(scene.model.requests().pop().unwrap().to_string().contains("sleep 600"));
}

/// Without Wakeline's hooks, Claude Code starts a turn of its own when the job's task ends.
#[tokio::test]
async fn one_that_stays_open_through_an_uninstall_gets_no_wake_as_well() {
    let scene = Scene::new().await;
    let (_claude, wake) = starts_check(&scene).await;
    let made = scene.record(&wake).await["created_at"].take();
    let made = humantime::parse_rfc3339(made.as_str().unwrap()).unwrap();
    let is_a_new_socket = |file: DirEntry| {
        file.metadata().is_ok_and(|it| it.file_type().is_socket() && it.modified().unwrap() > made)
    };
    let notes = scene.user.home().join(".claude/wakeline");
    let listens = async || when(notes.read_dir().unwrap().flatten().any(is_a_new_socket), |is| *is);
    eventually("the hook at the turn's end", listens).await;

    scene.user.json(&["uninstall", "--yes"]).await;
    scene.user.json(&["up"]).await;
    scene.let_check_end();
    scene.is_put_off(&wake, "lacks Wakeline's hooks").await;
}

#[tokio::test]
async fn under_a_shell_prefix_a_killed_claude_is_known_to_be_gone() {
    let scene = Scene::new().await;
    let prefix = scene.user.bin().join("prefix");
    // It outlives Claude Code, as the parent of each hook.
    write_script(&prefix, r#"bash -c "$1"; exit $?"#);
    scene.edit_json(".claude/settings.json", |settings| {
        settings["env"]["CLAUDE_CODE_SHELL_PREFIX"] = json!(prefix);
    });
    let (claude, wake) = starts_check(&scene).await;
    claude.submit("Thanks.").await;
    scene.transcript_has("Thanks.").await;
    claude.kill().await;
    scene.let_check_end();
    scene.is_put_off(&wake, "not open").await;

    let resumed = open(&scene, &["--resume", &wake.session]).await;
    scene.turn_is(&wake, "finished").await;
    resumed.submit(LAST_PROMPT).await;
    scene.model_was_woken_once(LAST_PROMPT).await;
}
