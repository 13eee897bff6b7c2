//! The agent starts a job, ends its turn, and is woken once.

use serde_json::json;
use wakeline_harness::{
    Ran,
    model::{Heard, PONDER, RUN, Reply, WORDS, start_job},
};

use super::scene::{LAST_PROMPT, Scene};

fn start_check() -> String {
    start_job(json!({ "command": "sh check.sh" }))
}

#[tokio::test]
async fn no_job_starts_unasked_unless_setup_approved_jobs() {
    let scene = Scene::new().await;
    let claude = scene.claude(&[]);
    let said = scene.uses_tool(&claude, &start_check()).await;
    assert!(said.contains("permission"), "{said}");
    assert_eq!(scene.user.json(&["job", "list"]).await, json!([]));
}

#[tokio::test]
async fn a_wake_waits_for_the_turn_and_a_models_error_sends_nothing_again() {
    let scene = Scene::new().await;
    scene.model.answers_wakes_with(Reply::Error);
    scene.write("slow.sh", ": > busy\nwhile [ -e busy ]; do sleep 0.1; done\n");
    let claude = scene.claude(&[]);
    let wake = scene.agent_starts_check(&claude).await;
    claude.submit(&format!("{RUN}sh slow.sh"));
    scene.sees_file("busy").await;

    scene.let_check_end();
    scene.is_put_off(&wake, "in a turn").await;
    scene.remove("busy");

    let turn = scene.turn_is(&wake, "errored").await;
    assert!(turn["detail"].as_str().unwrap().contains("out of order"), "{turn}");
    let heard = scene.model.heard();
    let is_own_turn =
        heard.windows(2).any(|it| matches!(it, [Heard::ToolOutput(_), Heard::Wake(_)]));
    assert!(is_own_turn, "{heard:#?}");
    claude.submit(LAST_PROMPT);
    assert_eq!(scene.wakes_in_history(LAST_PROMPT).await, 1);
}

#[tokio::test]
async fn a_wake_follows_a_turn_that_the_user_interrupts() {
    let scene = Scene::new().await;
    let claude = scene.claude(&[]);
    let wake = scene.agent_starts_check(&claude).await;
    claude.submit(PONDER);
    scene.model.hears(PONDER).await;
    scene.transcript_has(PONDER).await;

    scene.let_check_end();
    scene.is_put_off(&wake, "in a turn").await;
    claude.interrupt();
    scene.was_woken_once(&claude, &wake).await;
}

#[tokio::test]
async fn a_result_that_the_agent_reads_in_its_turn_wakes_nobody() {
    let scene = Scene::new().await;
    let claude = scene.claude(&[]);
    let wake = scene.agent_starts_check(&claude).await;
    let job = scene.record(&wake).await["job_id"].as_str().unwrap().to_owned();
    let script =
        format!(": > busy; while [ -e busy ]; do sleep 0.1; done; wakeline job show {job}");
    scene.write("look.sh", &script);
    claude.submit(&format!("{RUN}sh look.sh"));
    scene.sees_file("busy").await;
    scene.let_check_end();
    scene.is_put_off(&wake, "in a turn").await;

    scene.remove("busy");
    assert!(scene.model.hears_tool_output(2).await.contains("total: 41"));
    scene.reaches(&wake, "cancelled").await;
    claude.submit(LAST_PROMPT);
    assert_eq!(scene.wakes_in_history(LAST_PROMPT).await, 0);
}

#[tokio::test]
async fn after_a_clear_each_session_gets_only_its_own_wake() {
    let scene = Scene::new().await;
    scene.set_up(&["--approve"]).await;
    let claude = scene.claude(&[]);
    let old = scene.agent_starts_check(&claude).await;
    claude.submit("/clear");
    scene.hook_listens(claude.pid(), false).await;
    scene.let_check_end();
    scene.is_put_off(&old, &format!("claude --resume {}", old.session)).await;

    scene.write("hold", "");
    scene.uses_tool(&claude, &start_check()).await;
    let new = scene.promise().await;
    assert_ne!(new.session, old.session);
    scene.let_check_end();
    scene.was_woken_once(&claude, &new).await;
    assert_eq!(scene.record(&old).await["state"], "pending");
}

#[tokio::test]
async fn a_killed_claude_is_woken_once_when_its_session_is_resumed_at_no_cost() {
    let scene = Scene::new().await;
    let claude = scene.claude(&[]);
    let wake = scene.agent_starts_check(&claude).await;
    scene.transcript_has(WORDS).await;
    let killed = claude.pid();
    drop(claude);
    scene.hook_listens(killed, false).await;
    scene.let_check_end();
    scene.is_put_off(&wake, "not open").await;

    let resumed = scene.claude(&["--resume", &wake.session]);
    scene.was_woken_once(&resumed, &wake).await;
}

#[tokio::test]
async fn a_dozen_wakes_in_a_row_each_get_their_turn() {
    let scene = Scene::new().await;
    let claude = scene.claude(&[]);
    let session = format!("claude:{}", scene.agent_starts_check(&claude).await.session);
    for nth in 1..=12 {
        let started = scene.user.json(&["run", "--wake", &session, "--", "false"]).await;
        assert!(scene.model.hears_wake(nth).await.contains(started["job_id"].as_str().unwrap()));
    }
    scene.let_check_end();
}

#[tokio::test]
async fn one_prompt_on_the_command_line_is_told_to_check_back_and_its_wake_is_kept() {
    let scene = Scene::new().await;
    let mut claude = scene.headless();
    claude.arg(format!("{RUN}wakeline run -- sh check.sh"));
    Ran::of(claude).await.ok();
    assert!(scene.model.tool_outputs()[0].contains("exits when this turn ends"));

    let wake = scene.promise().await;
    scene.let_check_end();
    scene.is_put_off(&wake, "not open").await;
    scene.was_woken_once(&scene.claude(&["--resume", &wake.session]), &wake).await;
}
