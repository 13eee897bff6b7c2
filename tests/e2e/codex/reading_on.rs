//! What a wake recommends for reading on works from inside Codex's sandbox.

use std::fs;

use serde_json::json;

use super::{
    model::{call, start_job},
    scene::{Listening, Scene},
};
use crate::elsewhere::scene::{self as ci, Build};

/// Fails after more output than a wake shows. The line `2500` is at [`OFFSET`].
const NOISY: &str = "seq 5000; exit 1";
const OFFSET: u64 = 11388;

/// The last lines of the first wake, which say how to read on.
async fn advice(scene: &Scene) -> String {
    let wake = scene.model.hears_wake(1).await;
    wake.split_once("\nFull output: ").unwrap_or_else(|| panic!("{wake}")).1.to_owned()
}

/// The offset of the wake's first gap, and the two lines that reading from there must begin with.
async fn gap(scene: &Scene) -> (usize, String) {
    let wake = scene.model.hears_wake(1).await;
    let (_, rest) = wake.split_once(" omitted at offset ").unwrap_or_else(|| panic!("{wake}"));
    let offset = rest.split_once(']').unwrap().0.parse().unwrap();
    let output = String::from_iter((1..=5000).map(|number| format!("{number}\n")));
    (offset, output[offset..].split_inclusive('\n').take(2).collect())
}

#[tokio::test]
async fn an_agent_that_used_the_tools_is_sent_to_them() {
    let mut scene = Scene::new().await;
    scene.set_up(&["--approve"]).await;
    let (mut codex, thread) = scene.conversation(Listening::AsTheDaemon).await;
    codex.say(&thread, &start_job(json!({ "command": NOISY }))).await;

    let advice = advice(&scene).await;
    assert!(advice.starts_with("the read_job_log tool\n") && !advice.contains("job logs"));
    codex.drain_queue(&scene.model, &thread).await;
    let job = scene.user.json(&["job", "list"]).await[0]["job_id"].take();
    let (gap, _) = gap(&scene).await;
    for (arguments, shown) in [
        (json!({ "job_id": job, "search": "^2500$" }), format!("{OFFSET}:2500")),
        (json!({ "job_id": job, "stream": "stdout", "offset": gap }), format!("bytes {gap} to ")),
    ] {
        codex.say(&thread, &call("read_job_log", arguments)).await;
        let said = scene.model.tool_outputs().pop().unwrap();
        assert!(said.contains(&shown), "{said}");
    }
}

#[tokio::test]
async fn an_agent_with_no_tools_no_rule_and_no_wakeline_on_its_path_can_read_on() {
    let scene = Scene::new().await;
    fs::remove_file(scene.rules_file()).unwrap();
    fs::remove_file(scene.user.bin().join("wakeline")).unwrap();
    let (mut codex, thread) = scene.conversation(Listening::AsTheDaemon).await;
    scene.write("check.sh", NOISY);
    scene.user_runs_check(&thread).await;

    let advice = advice(&scene).await;
    assert!(advice.contains("--offset N") && advice.contains("--search REGEX"), "{advice}");
    codex.drain_queue(&scene.model, &thread).await;
    let command = advice.split('`').nth(1).unwrap();
    let mut run = async |line: String| codex.shell(&scene.model, &thread, &line).await;
    let said = run(format!("{command} --search '^2500$'")).await;
    assert!(said.contains(&format!("{OFFSET}:2500")), "{said}");
    let (gap, lines) = gap(&scene).await;
    let said = run(format!("{command} --stdout --offset {gap} --max-bytes 100 2>&1")).await;
    assert!(said.contains(&format!("Output:\n{lines}")), "{said}");

    // It was the sandbox that ran those, and there a command that needs the services fails.
    let said = run(command.replace("job logs", "job show")).await;
    assert!(said.contains("Operation not permitted"), "{said}");
}

#[tokio::test]
async fn an_agent_that_ran_wakeline_is_sent_to_it_and_a_pipe_does_no_harm() {
    let scene = Scene::new().await;
    let (mut codex, thread) = scene.conversation(Listening::AsTheDaemon).await;
    scene.write("check.sh", NOISY);
    codex.shell(&scene.model, &thread, "wakeline run -- sh check.sh").await;

    let advice = advice(&scene).await;
    let command = advice.lines().next().unwrap();
    assert!(command.starts_with("wakeline job logs "), "{advice}");
    codex.drain_queue(&scene.model, &thread).await;
    // The rule does not let a pipeline out of the sandbox.
    let line = format!("{command} --stdout --offset {OFFSET} | head -2");
    let said = codex.shell(&scene.model, &thread, &line).await;
    assert!(said.contains("2500\n2501\n"), "{said}");
}

#[tokio::test]
async fn an_agent_reads_the_middle_of_a_log_from_ci_whose_network_was_cut_as_the_job_ended() {
    let mut scene = Scene::new().await;
    scene.set_up(&["--approve"]).await;
    let (mut codex, thread) = scene.conversation(Listening::AsTheDaemon).await;
    let stack = scene.deployment.as_ref().unwrap();
    let build = Build::announced(stack, &["--no-wake", "--lease", "10m"]).await;
    let id = build.id.to_string();
    scene.user.json(&["continuation", "add", &id, "--wake", &format!("codex:{thread}")]).await;

    let mut exec =
        build.spawn(&format!("until [ -e go ]; do sleep 0.1; done; {}; exit 2", ci::NOISY));
    build.is(stack, "running").await;
    build.network.refuse();
    build.network.cut();
    build.write("go", "");
    ci::prints(&exec, "trying again").await;
    build.network.heal();
    assert_eq!(exec.exits().await.code(), Some(2));

    assert!(advice(&scene).await.starts_with("the read_job_log tool"));
    codex.drain_queue(&scene.model, &thread).await;
    codex
        .say(&thread, &call("read_job_log", json!({ "job_id": id, "search": "unit 3700$" })))
        .await;
    let said = scene.model.tool_outputs().pop().unwrap();
    assert!(said.contains(":compiling unit 3700"), "{said}");
    assert!(!scene.model.wakes()[0].contains("unit 3700") && scene.model.wakes().len() == 1);
}
