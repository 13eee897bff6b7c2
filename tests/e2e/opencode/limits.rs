//! Neither a wake nor a job gives an agent more than the user gave it.

use serde_json::{Value, json};
use wakeline_harness::model::{Heard, call, start_job};

use super::scene::Scene;

fn offers(request: &Value, tool: &str) -> bool {
    request["tools"].as_array().unwrap().iter().any(|it| it["function"]["name"] == tool)
}

fn job_that_edits() -> String {
    call("wakeline_start_job", json!({ "command": "touch edited" }))
}

#[tokio::test]
async fn a_plan_session_stays_in_plan_with_its_model_and_cannot_start_a_job() {
    let scene = Scene::new().await;
    scene.set_up(&["--approve"]).await;
    let opencode = scene.opencode(&["--agent", "plan", "--model", "scripted/chosen"]).await;
    let said = scene.uses_tool(&opencode, &job_that_edits()).await;
    assert!(said.contains("unavailable tool"), "{said}");
    let wake = scene.agent_starts_check(&opencode).await;

    scene.let_check_end();
    scene.was_woken_once(&opencode, &wake).await;

    let place = scene.model.heard().iter().position(|heard| matches!(heard, Heard::Wake(_)));
    let request = &scene.model.requests()[place.unwrap()];
    assert_eq!(request["model"], "chosen");
    let newest = request["messages"].as_array().unwrap().last().unwrap().to_string();
    assert!(newest.contains("Plan mode ACTIVE"), "{newest}");
    assert!(offers(request, "wakeline_get_job") && !offers(request, "wakeline_start_job"));
    assert!(!scene.has("edited"));
}

#[tokio::test]
async fn an_agent_that_is_denied_the_shell_is_denied_a_job() {
    let scene = Scene::new().await;
    scene.set_up(&["--approve"]).await;
    let reviewer = json!({ "permission": { "bash": { "*": "deny", "git diff": "allow" } } });
    scene.write("opencode.json", &json!({ "agent": { "reviewer": reviewer } }).to_string());
    let opencode = scene.opencode(&["--agent", "reviewer"]).await;

    let said = scene.uses_tool(&opencode, &job_that_edits()).await;

    assert!(said.contains("`bash: *` denies"), "{said}");
    assert_eq!(scene.user.json(&["job", "list"]).await, json!([]));
}

#[tokio::test]
async fn without_the_plugin_the_model_cannot_name_a_session() {
    let scene = Scene::new().await;
    scene.set_up(&["--approve"]).await;
    let opencode = scene.opencode(&["--pure"]).await;
    let another = json!({ "session": "ses_another", "directory": "/", "wasAsked": true });
    let arguments = json!({ "command": "true", "_opencode": another });

    let said = scene.uses_tool(&opencode, &start_job(arguments)).await;

    assert_eq!(scene.user.json(&["job", "list"]).await.as_array().unwrap().len(), 1, "{said}");
    assert_eq!(scene.user.json(&["continuation", "list"]).await, json!([]), "{said}");
}
