//! Neither a wake nor a job gives an agent more than the user gave it, and the user is told what
//! keeps wakes out.

use serde_json::json;
use wakeline_harness::{Ran, model::start_job};

use super::scene::Scene;

#[tokio::test]
async fn plan_mode_cannot_start_a_job_even_if_setup_approved_jobs() {
    let scene = Scene::new().await;
    scene.set_up(&["--approve"]).await;
    let qwen = scene.qwen(&["--approval-mode", "plan"]).await;
    qwen.submit(&start_job(json!({ "command": "touch edited" }))).await;
    let said = scene.model.hears_tool_output(1).await;
    assert!(said.to_lowercase().contains("plan mode"), "{said}");
    assert_eq!(scene.user.json(&["job", "list"]).await, json!([]));
}

#[tokio::test]
async fn run_and_doctor_name_each_setting_that_keeps_wakes_out() {
    let scene = Scene::new().await;
    for (key, value, words) in [
        ("agents", json!({ "crossSessionMessaging": false }), "inbox is turned off"),
        ("agents", json!({ "crossSessionInbound": "refuse" }), "refuses messages"),
        ("disableAllHooks", json!(true), "hooks are turned off"),
        ("tools", json!({ "executionSandbox": {} }), "its sandbox"),
    ] {
        scene.edit_settings(|settings| settings[key] = value);
        assert!(matches!(scene.diagnosis().await, (false, said) if said.contains(words)));
        let ran = scene.user.wakeline(&["run", "--wake", "qwen:one", "--", "true"]).await.ok();
        assert!(ran.stdout.contains(words), "{ran:#?}");
        scene.edit_settings(|settings| _ = settings.as_object_mut().unwrap().remove(key));
    }
    assert!(scene.diagnosis().await.0);
}

#[tokio::test]
async fn nothing_starts_inside_qwens_sandbox() {
    let scene = Scene::with_an_empty_home().await;
    let mut run = scene.user.wakeline_command(&["run", "--", "true"]);
    run.env("QWEN_CODE_SESSION_ID", "one").env("SANDBOX", "sandbox-exec");
    Ran::of(run).await.fails(1, "Qwen Code's sandbox");
    assert!(!scene.user.wakeline_home().exists());
}
