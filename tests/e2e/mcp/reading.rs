//! Which reads take the place of a wake. No host is attached until the end, so each wake waits.

use serde_json::{Value, json};
use wakeline_client::{ContinuationState::Cancelled, JobId};
use wakeline_harness::Signal;

use super::{
    scene::{CHAT, HOLD, Scene},
    session::Session,
};

fn get(job: JobId) -> Value {
    json!({ "name": "get_job", "arguments": { "job_id": job } })
}

#[tokio::test]
async fn only_reading_the_result_cancels_the_wake() {
    let scene = Scene::new().await;
    let mut client = scene.session();
    let looked_at = client.start(HOLD).await.job();
    client.about("get_job", looked_at).await.says("the wake is kept");
    scene.let_go();
    scene.ended(looked_at).await;
    client.about("read_job_log", looked_at).await.says("succeeded");
    client.call("list_jobs", json!({})).await.says("succeeded");
    client.read(&format!("wakeline://jobs/{looked_at}/stderr")).await.unwrap();

    let read = scene.ended(client.start("false").await.job()).await;
    assert_eq!(client.about("get_job", read).await.says("failed").fact("will_wake"), false);
    scene.wake_reaches(read, Cancelled).await;
    assert_eq!(scene.wakes_among(&[looked_at, read]).await, [looked_at]);
    client.close().await;
}

#[tokio::test]
async fn a_reader_that_cancels_or_leaves_is_woken() {
    let mut scene = Scene::new().await;
    let mut client = Session::raw(&scene.user, &["--wake", CHAT]).await;
    let mut jobs = Vec::new();
    for _ in 0..4 {
        jobs.push(scene.ended(client.start("false").await.job()).await);
    }

    // With the service frozen, no answer can overtake the cancellation.
    scene.services.job_events.process().signal(Signal::STOP);
    let request = client.send("tools/call", get(jobs[0])).await;
    client.notify("notifications/cancelled", json!({ "requestId": request })).await;
    client.ask("ping", json!({})).await.unwrap();
    scene.services.job_events.process().signal(Signal::CONT);
    client.about("get_job", jobs[3]).await;
    scene.wake_reaches(jobs[3], Cancelled).await;

    client.stop_reading();
    client.send("tools/call", get(jobs[1])).await;
    client.exits().await;

    // This one's answer can still be written, to a pipe that nobody will read.
    let mut client = Session::raw(&scene.user, &["--wake", CHAT]).await;
    scene.services.job_events.process().signal(Signal::STOP);
    client.send("tools/call", get(jobs[2])).await;
    client.stop_writing();
    scene.services.job_events.process().signal(Signal::CONT);
    client.exits().await;

    assert_eq!(scene.wakes_among(&jobs).await, jobs[..3]);
}

#[tokio::test]
async fn a_short_id_names_a_job_of_the_conversation_or_of_nobody_and_never_anothers() {
    let scene = Scene::new().await;
    let mut client = scene.session();
    let short = |job: JobId| json!({ "job_id": job.to_string()[..8] });
    let own = client.start(&format!("echo begun; {HOLD}")).await.job();
    for tool in ["get_job", "read_job_log", "stop_job"] {
        client.call(tool, short(own)).await.says(&own.to_string()[..8]);
    }
    assert_eq!(scene.services.client.wait_job(own).await.unwrap().state.as_str(), "cancelled");

    let by_hand = scene.user.json(&["run", "--wait", "true"]).await;
    let by_hand = by_hand["job_id"].as_str().unwrap().parse().unwrap();
    assert_eq!(client.call("get_job", short(by_hand)).await.job(), by_hand);
    let anothers = scene.services.job_waking("bot:other").await.job;
    client.call("get_job", short(anothers)).await.refuses("no job of this conversation");
    client.close().await;
}
