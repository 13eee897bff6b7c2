//! The stories in which Wakeline does what an agent's own background shell would, and what the person
//! sees of them.

use serde_json::json;
use wakeline_harness::{
    Workbench, eventually,
    model::{call, start_job},
    when,
};

use super::{agents::Agent, scene::Scene};

pub async fn all(agent: Agent) {
    let mut scene = Scene::begin(agent, Workbench::new(agent.name()).await).await;
    quick(&scene).await;
    ready(&mut scene).await;
    quiet(&mut scene).await;
    grouped(&mut scene).await;
    overrun(&mut scene).await;
    match agent {
        Agent::Claude => stopped_from_claudes_panel(&scene).await,
        Agent::Codex => {
            collected_or_stopped_in_codex(&mut scene).await;
            network(&scene).await;
        }
        Agent::Opencode2 => moved_to_opencodes_background(&scene).await,
        _ => {}
    }
    scene.has_had_no_other_turn().await;
}

fn job_in(said: &str) -> &str {
    &said.split_once("Started job ").unwrap().1[..36]
}

async fn quick(scene: &Scene) {
    let order = call("start_job", json!({ "command": "expr 6 '*' 7", "wait": "50s" }));
    let said = scene.tool_says(&order, "Started job").await;
    assert!(
        said.contains("succeeded") && said.contains("42") && !said.contains("will be woken"),
        "{said}"
    );
}

async fn ready(scene: &mut Scene) {
    scene.write("serve.sh", "sh check.sh; echo up on 80; exec sleep 600");
    let order = start_job(json!({ "command": "sh serve.sh", "label": "server", "ready": "up on" }));
    let said = scene.tool_says(&order, "woken once when it is ready").await;
    scene.terminal.shows(scene.agent.status()).await;
    scene.let_check_end();
    scene.is_woken_with(&[job_in(&said), "is ready", "up on 80"]).await;
    scene.terminal.shows("`server` is ready after").await;
    scene.tool_says(&call("stop_job", json!({ "job_id": job_in(&said) })), "No wake").await;
}

async fn quiet(scene: &mut Scene) {
    scene.write("ask.sh", "printf 'Overwrite? [y/N] '; exec sleep 600");
    let order = start_job(json!({ "command": "sh ask.sh", "quiet_after": "1s" }));
    let said = scene.tool_says(&order, "Started job").await;
    scene.is_woken_with(&[job_in(&said), "is quiet", "Overwrite? [y/N]"]).await;
    scene.tool_says(&call("stop_job", json!({ "job_id": job_in(&said) })), "No wake").await;
}

async fn grouped(scene: &mut Scene) {
    scene.write("hold", "");
    let member = |command| start_job(json!({ "command": command, "group": "ci" }));
    scene.tool_says(&member("sh check.sh"), "all the jobs of its group").await;
    scene.tool_says(&member("sh check.sh"), "was already running this command").await;
    scene.tool_says(&member("true"), "all the jobs of its group").await;
    let waits = async || {
        let listed = scene.user.json(&["continuation", "list", "--state", "pending"]).await;
        when(listed, |listed| listed[0]["reason"] == "group")
    };
    eventually("the first to end wait for its group", waits).await;
    scene.let_check_end();
    scene.is_woken_with(&["3 jobs ended: 1 succeeded, 2 failed"]).await;
    scene.terminal.shows("`sh check.sh` failed (exit code 1)").await;
}

async fn overrun(scene: &mut Scene) {
    // Only a command that runs under Wakeline shows the failure of a pipeline's first stage.
    let pipe = if scene.agent == Agent::Codex { "" } else { " | tail" };
    let line = format!("echo early; sh check.sh{pipe}");
    let Some(order) = scene.agent.overrun(&line) else { return };
    scene.write("hold", "");
    let promise = if scene.agent == Agent::Codex { "[session " } else { "will be woken once" };
    scene.tool_says(&order, promise).await;
    let told = scene.model.requests().pop().unwrap().to_string();
    assert!(scene.agent != Agent::Codex || told.contains("do not poll it: end your turn"));
    scene.terminal.shows(&format!("`{line}` is running")).await;
    scene.let_check_end();
    scene.is_woken_with(&["failed (exit code 1)", "early\ntotal: 41"]).await;
}

async fn stopped_from_claudes_panel(scene: &Scene) {
    scene.write("check.sh", "echo step 1; exec sleep 600");
    let wake = scene.is_promised_a_wake().await;
    scene.speaks().await;
    scene.terminal.shows(scene.agent.status()).await;
    for (key, then) in [
        ("Down", "enter to view"),
        ("Enter", "`sh check.sh` is running: `step 1`"),
        ("x", "esc to close"),
    ] {
        scene.terminal.press(key);
        scene.terminal.shows(then).await;
    }
    scene.terminal.press("Escape");
    scene.terminal.stops_showing("esc to close").await;
    let job = scene.reaches(&wake, "cancelled").await["job_id"].take();
    assert_eq!(scene.user.wakeline(&["wait", job.as_str().unwrap()]).await.code, Some(143));
}

async fn collected_or_stopped_in_codex(scene: &mut Scene) {
    let adopted = async |scene: &Scene, line: &str| {
        let said = scene.tool_says(&scene.agent.overrun(line).unwrap(), "[session ").await;
        scene.terminal.shows(&format!("`{line}` is running")).await;
        let session = said.split_once("[session ").unwrap().1.trim_end_matches(']').parse::<u32>();
        (session.unwrap(), scene.promise().await)
    };
    scene.write("hold", "");
    let (session, wake) = adopted(scene, "sh check.sh; echo read").await;
    let poll =
        call("write_stdin", json!({ "session_id": session, "chars": "", "yield_time_ms": 80_000 }));
    let end_it = async {
        scene.model.hears(&poll).await;
        scene.let_check_end();
    };
    tokio::join!(scene.tool_says(&poll, "total: 41"), end_it);
    assert_eq!(scene.reaches(&wake, "cancelled").await["reason"], "already_read");

    let (_, wake) = adopted(scene, "sleep 602").await;
    let job = scene.record(&wake).await["job_id"].take();
    scene.tool_says(&call("stop_job", json!({ "job_id": job })), "No wake").await;
    scene.terminal.stops_showing("background terminal running").await;

    // Only the command's own processes know this value.
    scene.write(
        "print.sh",
        "export API_TOKEN=known-to-nobody-else; echo got $API_TOKEN; \
         exec sh -c ': > exported; while [ -e exported ]; do sleep 0.05; done; kill $$'",
    );
    // Their variables are read once, as the turn ends.
    scene.model.waits_after_tools(true);
    let end_the_turn = async {
        scene.sees_file("exported").await;
        scene.model.waits_after_tools(false);
    };
    tokio::join!(adopted(scene, "sh print.sh"), end_the_turn);
    std::fs::remove_file(scene.user.project().join("exported")).unwrap();
    scene.is_woken_with(&["exit code 143", "with /stop", "got [redacted]"]).await;
    scene.codex_ends_its_turn().await;

    // Whether Codex records an exit code here depends on how soon the command dies.
    adopted(scene, "sleep 601").await;
    scene.terminal.submit("/stop").await;
    scene.is_woken_with(&["`sleep 601`", "with /stop"]).await;
}

async fn network(scene: &Scene) {
    let port = scene.model.address.port();
    scene.write(
        "dial.sh",
        &format!(
            "(: < /dev/tcp/127.0.0.1/{port}) 2>&-; echo dialled $?; touch ~/out 2>&-; echo wrote $?"
        ),
    );
    let dial = |network| {
        call("start_job", json!({ "command": "bash dial.sh", "network": network, "wait": 50 }))
    };
    for (key, answer) in [("2", "the user did not agree"), ("1", "dialled 0\nwrote 1")] {
        let choose = async {
            scene.terminal.shows("for this job alone").await;
            scene.terminal.answers("Start it?", key).await;
        };
        let order = dial(true);
        tokio::join!(scene.tool_says(&order, answer), choose);
    }
    scene.tool_says(&dial(false), "dialled 1\nwrote 1").await;
}

/// OpenCode starts a turn at that command's end itself, so it must not become a job as well.
async fn moved_to_opencodes_background(scene: &Scene) {
    let jobs = async || scene.user.json(&["job", "list"]).await.as_array().unwrap().len();
    let before = jobs().await;
    let order = json!({ "command": ": > began; sleep 12; expr 7 '*' 11", "timeout": 20_000 });
    scene.terminal.submit(&call("shell", order)).await;
    scene.sees_file("began").await;
    scene.terminal.press("C-b");
    scene.terminal.shows("Shell finished").await;
    assert_eq!(jobs().await, before);
}
