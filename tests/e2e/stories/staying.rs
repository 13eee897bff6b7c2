//! The stories in which the agent stays open.

use std::fs;

use serde_json::json;
use wakeline_harness::{
    Signal, Terminal, Workbench, eventually,
    model::{RUN, call},
    signal, when,
};

use super::{
    agents::Agent,
    scene::{Scene, start_check},
};

const RESULT: &str = "total: 41";

pub async fn all(agent: Agent) {
    let bench = Workbench::with(agent.name(), &[("WAKELINE_CLAIM_LEASE", "6s")]).await;
    let mut scene = Scene::begin(agent, bench).await;
    let session = idle(&mut scene).await;
    mid_turn(&mut scene).await;
    sub_agent(&mut scene, &session).await;
    open_twice(&mut scene, &session).await;
    lost_answer(&mut scene).await;
    failed_wake(&scene).await;
}

async fn idle(scene: &mut Scene) -> String {
    let wake = scene.is_promised_a_wake().await;
    scene.let_check_end();
    scene.is_woken_once(&wake, RESULT).await;
    wake.session
}

async fn mid_turn(scene: &mut Scene) {
    const SLOW: &str = "Take your time.";
    let wake = scene.is_promised_a_wake().await;
    scene.model.withholds(SLOW);
    scene.terminal.submit(SLOW).await;
    scene.model.hears(SLOW).await;
    scene.let_check_end();
    scene.holds_back(&wake).await;
    scene.model.withholds_nothing();
    scene.is_woken_once(&wake, RESULT).await;
}

/// Each process of these agents holds its own history in memory, and the second never sees the job start.
async fn open_twice(scene: &mut Scene, session: &str) {
    if !matches!(scene.agent, Agent::Claude | Agent::Pi | Agent::Qwen) {
        return;
    }
    let second = Terminal::run(&scene.agent.command(&scene.bench, Some(session)));
    second.shows("Anything else").await;
    let notes = scene.user.home().join(match scene.agent {
        Agent::Pi => ".pi/agent/wakeline".into(),
        agent => format!(".{}/wakeline", agent.name()),
    });
    let is_a_note = |file: &fs::DirEntry| file.path().extension() == Some("json".as_ref());
    let count = || notes.read_dir().unwrap().flatten().filter(is_a_note).count();
    eventually("both say what they have open", async || when(count(), |it| *it == 2)).await;

    let wake = scene.is_promised_a_wake().await;
    let job = scene.record(&wake).await["job_id"].as_str().unwrap().to_owned();
    scene.let_check_end();
    scene.hears_the_wake().await;
    let woken_with = scene.model.requests().pop().unwrap().to_string();
    assert!(woken_with.contains(&format!("Started job {job}")));
    scene.is_woken_once(&wake, RESULT).await;
}

async fn sub_agent(scene: &mut Scene, main: &str) {
    let Some(by_tool) = scene.agent.delegate("tool", &start_check()) else { return };
    scene.write("hold", "");
    let said = scene.tool_says(&by_tool, "Started job").await;
    assert!(said.contains("no wake will come to you") && !said.contains("will be woken"), "{said}");
    let wake = scene.promise().await;

    scene.write("pass.sh", "sh check.sh; true");
    let by_shell = format!("{RUN}wakeline run --only-on-failure -- sh pass.sh");
    let said =
        scene.tool_says(&scene.agent.delegate("shell", &by_shell).unwrap(), "Started job").await;
    assert!(said.contains("no wake will come to you"), "{said}");
    assert_eq!((&*wake.session, &*scene.promise().await.session), (main, main));

    scene.let_check_end();
    scene.is_woken_once(&wake, RESULT).await;
}

/// The agent takes the wake, and then all of Wakeline's knowledge of that is lost.
async fn lost_answer(scene: &mut Scene) {
    let (wake, adapter) = (scene.is_promised_a_wake().await, scene.adapter().await);
    let deaf =
        "ALTER TABLE wakeline.deliveries ADD CONSTRAINT deaf CHECK (state <> 'accepted') NOT VALID";
    scene.deployment.as_ref().unwrap().postgres.execute(deaf).await.unwrap();
    scene.let_check_end();
    scene.hears_the_wake().await;

    signal(adapter, Signal::STOP);
    let hosts = fs::read_dir(scene.user.wakeline_home().join("hosts")).unwrap();
    let mut files = hosts.map(|it| it.unwrap().path());
    fs::remove_file(files.find(|it| it.extension() == Some("ledger".as_ref())).unwrap()).unwrap();
    let deployment = scene.bench.deployment.as_mut().unwrap();
    deployment.dispatcher.kill();
    signal(adapter, Signal::KILL);
    deployment
        .postgres
        .execute("ALTER TABLE wakeline.deliveries DROP CONSTRAINT deaf")
        .await
        .unwrap();
    deployment.postgres.comes_to("SELECT count(*) FROM wakeline.continuations WHERE state IN ('claimed', 'delivery_unknown')", 1).await;
    deployment.dispatcher.restart().await;
    scene.is_woken_once(&wake, RESULT).await;
}

async fn failed_wake(scene: &Scene) {
    const NEWS: &str = "did not reach this conversation";
    let wake = scene.is_promised_a_wake().await;
    let conversation = format!("{}:{}", scene.agent.name(), wake.session);
    scene.user.json(&["conversation", "pause", &conversation]).await;
    scene.let_check_end();
    let job = scene.reaches(&wake, "pending").await["job_id"].clone();
    let fail = "UPDATE wakeline.continuations SET state = 'failed', reason = 'refused', due_at = NULL WHERE state = 'pending'";
    scene.deployment.as_ref().unwrap().postgres.execute(fail).await.unwrap();

    let doctor = scene.user.wakeline(&["doctor", "--json"]).await;
    let findings = doctor.json();
    let problems = findings.as_array().unwrap().iter().filter(|it| it["healthy"] == false);
    let problems = Vec::from_iter(problems.map(|it| it["subject"].as_str().unwrap()));
    assert_eq!((doctor.code, problems), (Some(1), vec!["wakes"]), "{findings:#}");
    let has_loaded = ["it loads in", "it is loaded"].iter().any(|it| doctor.stdout.contains(it));
    assert!(has_loaded && !doctor.stdout.contains("not tested"), "{findings:#}");

    let told = || scene.model.requests().pop().unwrap().to_string().matches(NEWS).count();
    // A prompt waits only briefly for the services, and otherwise leaves the news to the next.
    let ask = async || {
        scene.speaks().await;
        when(told(), |times| *times > 0)
    };
    assert_eq!(eventually("the model be told", ask).await, 1);
    scene.terminal.shows("says what to do").await;

    scene.tool_says(&call("get_job", json!({ "job_id": job })), RESULT).await;
    assert_eq!(told(), 1);
    scene.reaches(&wake, "cancelled").await;
    scene.has_not_been_woken_yet();
}
