//! The agent starts a job, ends its turn, and is woken once.

use std::fs;

use serde_json::json;
use wakeline_client::{Evidence, JobEvent, Outcome};

use super::{
    model::Heard,
    scene::{ALLOW_RULE, Listening, Scene},
};

async fn a_failing_job_wakes_its_agent_once(scene: Scene, listening: Listening) {
    let (mut codex, thread) = scene.conversation(listening).await;
    let wake = scene.agent_starts_check(&mut codex, &thread).await;
    let before = scene.model.heard().len();

    scene.let_check_end();

    scene.was_woken_once(&mut codex, &thread, &wake).await;
    let since = scene.model.heard().split_off(before);
    assert!(matches!(since[..], [Heard::Wake(_), Heard::Prompt(_)]), "{since:#?}");
}

#[tokio::test]
async fn a_failing_job_wakes_codex_once_through_its_daemon() {
    a_failing_job_wakes_its_agent_once(Scene::new().await, Listening::AsTheDaemon).await;
}

#[tokio::test]
async fn a_failing_job_wakes_codex_once_with_no_daemon() {
    a_failing_job_wakes_its_agent_once(Scene::new().await, Listening::Privately).await;
}

#[tokio::test]
async fn the_first_run_from_inside_codex_starts_the_stack_that_wakes_it() {
    a_failing_job_wakes_its_agent_once(Scene::with_no_settings().await, Listening::AsTheDaemon)
        .await;
}

#[tokio::test]
async fn a_codex_killed_mid_job_is_woken_once_when_its_thread_is_resumed() {
    let scene = Scene::new().await;
    let (mut codex, thread) = scene.conversation(Listening::AsTheDaemon).await;
    let wake = scene.agent_starts_check(&mut codex, &thread).await;

    drop(codex);
    scene.let_check_end();
    scene.turn_is(&wake, "queued", &format!("codex resume {thread}")).await;
    assert!(scene.model.wakes().is_empty());

    let mut codex = scene.codex(Listening::AsTheDaemon).await;
    codex.resume(&thread).await;
    scene.was_woken_once(&mut codex, &thread, &wake).await;
}

#[tokio::test]
async fn without_the_rule_run_names_the_remedy_and_starts_nothing() {
    let scene = Scene::with_no_settings().await;
    fs::remove_file(scene.rules_file()).unwrap();
    let mut codex = scene.codex(Listening::AsTheDaemon).await;

    for network in [false, true] {
        let config = json!({ "sandbox_workspace_write.network_access": network });
        let thread =
            codex.new_thread(json!({ "cwd": scene.user.project(), "config": config })).await;
        let said = codex.shell(&scene.model, &thread, "wakeline run -- touch ran").await;
        let file = scene.rules_file().display().to_string();
        for words in ["exited with code 1", ALLOW_RULE, &file, "any command outside its sandbox"] {
            assert!(said.contains(words), "no {words:?} in {said}");
        }
    }
    assert!(!scene.user.project().join("ran").exists());
    assert!(!scene.user.wakeline_home().exists());
}

#[tokio::test]
async fn the_advice_for_a_codex_whose_host_is_offline_leads_to_one_turn() {
    let scene = Scene::new().await;
    let (mut codex, thread) = scene.conversation(Listening::AsTheDaemon).await;
    let wake = scene.agent_starts_check(&mut codex, &thread).await;
    let host = scene.user.json(&["continuation", "show", &wake]).await["host"].clone();
    scene.user.wakeline(&["down"]).await.ok();

    let deployment = scene.deployment.as_ref().unwrap();
    let whom = format!("{}:{thread}", host.as_str().unwrap());
    let job = deployment.job_waking(&whom).await;
    let log = Evidence { stdout: "< total: 42\n> total: 41".into(), ..Evidence::default() };
    deployment.client.report_job(JobEvent::ended(job.job, Outcome::exited(1), log)).await.unwrap();
    let wake = job.continuation.to_string();
    scene.becomes(&wake, "offline", |it| it["reason"] == "host_offline").await;
    assert!(scene.user.wakeline(&["doctor"]).await.stdout.contains("which is not attached"));

    assert_eq!(scene.user.json(&["why", &wake]).await["commands"][0], "wakeline up");
    scene.user.wakeline(&["up"]).await.ok();
    scene.was_woken_once(&mut codex, &thread, &wake).await;
}
