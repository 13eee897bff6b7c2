//! The agent starts a job, ends its turn, and is woken once.

use serde_json::json;
use wakeline_harness::{
    Terminal,
    model::{Heard, PONDER, Reply, start_job},
};

use super::scene::Scene;

async fn approves_the_check(scene: &Scene, qwen: &Terminal) -> String {
    let before = scene.model.tool_outputs().len();
    qwen.submit(&start_job(json!({ "command": "sh check.sh" }))).await;
    qwen.shows("Yes, allow once").await;
    qwen.answers("Yes, allow once", "Enter").await;
    scene.model.hears_tool_output(before + 1).await
}

#[tokio::test]
async fn from_an_empty_home_through_setup_to_one_wake() {
    let scene = Scene::with_an_empty_home().await;
    scene.set_up(&[]).await;
    let qwen = scene.qwen(&[]).await;
    scene.has_loaded_the_tools(&qwen).await;
    let said = approves_the_check(&scene, &qwen).await;
    assert!(said.contains("will be woken") && said.contains("no sandbox"), "{said}");
    let wake = scene.promise().await;

    scene.let_check_end();
    scene.was_woken_once(&qwen, &wake).await;
    assert!(scene.model.wakes()[0].contains("not from your user"));
    assert!(matches!(scene.diagnosis().await, (true, said) if said.contains("1 running")));
}

#[tokio::test]
async fn a_wake_waits_for_a_turn_until_the_user_interrupts_it() {
    let scene = Scene::new().await;
    let qwen = scene.qwen(&[]).await;
    let wake = scene.agent_starts_check(&qwen).await;
    qwen.submit(PONDER).await;
    scene.model.hears(PONDER).await;

    scene.let_check_end();
    scene.is_put_off(&wake, "in a turn").await;
    qwen.press("Escape");
    scene.turn_is(&wake, "finished").await;
    assert_eq!(scene.model.wakes().len(), 1);
}

#[tokio::test]
async fn a_wake_waits_for_an_approval_and_a_models_error_sends_nothing_again() {
    let scene = Scene::new().await;
    scene.model.answers_wakes_with(Reply::Error);
    let qwen = scene.qwen(&[]).await;
    let wake = scene.agent_starts_check(&qwen).await;
    let order = json!({ "command": "true", "only_on_failure": true });
    qwen.submit(&start_job(order)).await;
    qwen.shows("Yes, allow once").await;

    scene.let_check_end();
    scene.is_put_off(&wake, "waiting for the user").await;
    let before = scene.model.heard().len();
    qwen.press("Enter");

    let turn = scene.turn_is(&wake, "errored").await;
    assert!(turn["detail"].as_str().unwrap().contains("out of order"), "{turn}");
    let since = scene.model.heard().split_off(before);
    assert!(matches!(since[..], [Heard::ToolOutput(_), Heard::Wake(_), ..]), "{since:#?}");
    // Qwen Code asks its model again by itself, with the one message that it was sent.
    assert!(scene.model.wakes().windows(2).all(|pair| pair[0] == pair[1]));
}

#[tokio::test]
async fn after_a_clear_each_session_gets_only_its_own_wake() {
    let scene = Scene::new().await;
    let qwen = scene.qwen(&[]).await;
    let old = scene.agent_starts_check(&qwen).await;
    qwen.submit("/clear").await;
    qwen.stops_showing("check.sh").await;
    qwen.shows("Type your message").await;
    scene.let_check_end();
    scene.is_put_off(&old, &format!("qwen --resume {}", old.session)).await;

    scene.write("hold", "");
    approves_the_check(&scene, &qwen).await;
    let new = scene.promise().await;
    assert_ne!(new.session, old.session);
    scene.let_check_end();
    scene.was_woken_once(&qwen, &new).await;
    assert_eq!(scene.record(&old).await["state"], "pending");
}
