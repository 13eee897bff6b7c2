//! The agent starts a job, ends its turn, and is woken once.

use serde_json::json;
use wakeline_harness::model::{Heard, RUN, Reply, start_job};

use super::scene::Scene;

#[tokio::test]
async fn from_an_empty_home_through_setup_to_one_wake() {
    let scene = Scene::with_an_empty_home().await;
    scene.set_up(&[]).await;
    let opencode = scene.opencode(&[]).await;

    // The model has no say in who is woken.
    let another = json!({ "session": "ses_another", "directory": "/", "shell": [] });
    let arguments = json!({ "command": "sh check.sh", "_opencode": another });
    opencode.submit(&start_job(arguments)).await;
    opencode.shows("Permission required").await;
    opencode.answers("Permission required", "Enter").await;
    let said = scene.model.hears_tool_output(1).await;
    assert!(said.contains("will be woken"), "{said}");
    let wake = scene.promise().await;
    assert_ne!(wake.session, "ses_another");

    scene.let_check_end();
    scene.was_woken_once(&opencode, &wake).await;
}

#[tokio::test]
async fn a_wake_waits_for_the_turn_and_for_an_approval_in_it() {
    let scene = Scene::new().await;
    scene.write("opencode.json", r#"{ "permission": { "bash": { "sh slow.sh": "ask" } } }"#);
    scene.write("slow.sh", ": > busy\nwhile [ -e busy ]; do sleep 0.1; done\necho undisturbed\n");
    let opencode = scene.opencode(&[]).await;
    let wake = scene.agent_starts_check(&opencode).await;

    opencode.submit(&format!("{RUN}sh slow.sh")).await;
    opencode.shows("Permission required").await;
    scene.let_check_end();
    scene.is_put_off(&wake, "in a turn").await;
    opencode.press("Enter");
    scene.sees_file("busy").await;
    let before = scene.model.heard().len();
    scene.remove("busy");

    scene.was_woken_once(&opencode, &wake).await;
    // A message that joined the turn would have come with the tool's output, in one request.
    let since = scene.model.heard().split_off(before);
    let is_in_order = matches!(&since[..], [Heard::ToolOutput(said), Heard::Wake(_), _]
        if said.contains("undisturbed"));
    assert!(is_in_order, "{since:#?}");
}

#[tokio::test]
async fn a_wake_spares_undone_messages_and_a_models_error_sends_nothing_again() {
    let scene = Scene::new().await;
    scene.model.answers_wakes_with(Reply::Error);
    let opencode = scene.opencode(&[]).await;
    let wake = scene.agent_starts_check(&opencode).await;
    scene.uses_tool(&opencode, &format!("{RUN}echo second thoughts")).await;
    let chord = |key| ["C-x", key].map(|key| opencode.press(key));

    chord("u");
    opencode.shows("1 message reverted").await;
    scene.let_check_end();
    scene.is_put_off(&wake, "undone messages").await;
    chord("r");

    let turn = scene.turn_is(&wake, "errored").await;
    assert!(turn["detail"].as_str().unwrap().contains("out of order"), "{turn}");
    assert!(scene.model.requests().pop().unwrap().to_string().contains("second thoughts"));
    assert_eq!((scene.wakes_in_history(&opencode).await, scene.model.wakes().len()), (1, 1));
}
