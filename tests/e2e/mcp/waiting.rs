//! A result comes in the call or in a wake: never in both, and never in neither.

use futures::future::join_all;
use serde_json::{Value, json};
use wakeline_client::{ContinuationState::*, JobFilter, JobId, PageRequest};
use wakeline_harness::{User, eventually};

use super::{
    scene::{CHAT, HOLD, LATEST, Scene},
    session::Session,
};

/// Longer than any machine takes.
const PATIENT: &str = "50s";

fn patiently(command: &str) -> Value {
    json!({ "command": command, "wait": PATIENT })
}

async fn newest_job(scene: &Scene, count: usize) -> JobId {
    let look = async || {
        let jobs = scene.services.client.jobs(JobFilter::default(), PageRequest::default()).await;
        let jobs = jobs.unwrap().items;
        jobs.first()
            .filter(|it| jobs.len() == count && it.started_at.is_some())
            .map(|it| it.id)
            .ok_or(())
    };
    eventually("the job start", look).await
}

#[tokio::test]
async fn a_quick_result_comes_in_the_call_and_a_slow_one_in_a_wake() {
    let scene = Scene::new().await;
    let (_listening, mut client) = (scene.host().await, scene.session());
    let quick = client.call("start_job", patiently("echo total: 41; exit 3")).await;
    quick.says("failed (exit code 3)").says("total: 41").says("do not wait for its wake");
    assert_eq!((quick.fact("will_wake"), quick.fact("exit_code")), (&json!(false), &json!(3)));
    scene.wake_reaches(quick.job(), Cancelled).await;

    let slow = client.call("start_job", json!({ "command": HOLD })).await;
    slow.says("will be woken once when it ends");
    let twin = client.start(HOLD).await;
    twin.says(&format!("Job {} was already running this command in this folder", slow.job()));
    assert!(
        !client
            .start_with(json!({ "command": HOLD, "cwd": ".." , "timeout": "1s"}))
            .await
            .text()
            .contains("already")
    );
    scene.let_go();
    scene.wake_reaches(slow.job(), Delivered).await;
    client.close().await;
}

#[tokio::test]
async fn a_result_in_the_call_leaves_no_doubt_of_its_wake_while_the_dispatcher_is_down() {
    let mut scene = Scene::new().await;
    scene.services.dispatcher.kill();
    let mut client = scene.session();

    let job = client.start(HOLD).await.says("cannot tell just now").job();
    scene.let_go();

    let ended = client.call("get_job", json!({ "job_id": job, "wait": PATIENT })).await;
    ended.says("succeeded").says("do not wait for its wake");
    client.call("start_job", patiently("exit 3")).await.says("do not wait for its wake");
    client.close().await;
}

#[tokio::test]
async fn a_job_that_ends_as_the_wait_does_gives_its_result_once() {
    let scene = Scene::new().await;
    let host = scene.host().await;
    let race = async |lane: u64| {
        let chat = format!("bot:{lane}");
        let mut client = Session::raw(&scene.user, &["--wake", &chat]).await;
        // The wait closes in on the moment of the job's end, however quick the machine is.
        let (mut wait, mut answers) = (100.0, Vec::new());
        for _ in 0..16 {
            let order =
                json!({ "command": "echo total: 41", "wait": format!("{}ms", wait as u64 + 1) });
            let answer = client.call("start_job", order).await;
            let is_given = answer.text().contains("total: 41");
            assert_eq!(answer.fact("will_wake"), !is_given, "{answer:#?}");
            scene.wake_reaches(answer.job(), if is_given { Cancelled } else { Delivered }).await;
            wait *= if is_given { 0.6 } else { 1.5 };
            answers.push((answer.job().to_string(), is_given));
        }
        let told =
            String::from_iter(host.turns_in(&lane.to_string()).into_iter().map(|it| it.text));
        assert!(answers.iter().all(|(job, is_given)| told.contains(job) != *is_given), "{told}");
        assert!(
            [true, false].iter().all(|way| answers.iter().any(|it| it.1 == *way)),
            "{answers:?}"
        );
        client.close().await;
    };
    join_all([0, 1].map(race)).await;
}

#[tokio::test]
async fn a_caller_that_cancels_or_dies_in_its_wait_is_woken() {
    let scene = Scene::new().await;
    let host = scene.host().await;
    let call =
        |wait| json!({ "name": "start_job", "arguments": { "command": HOLD, "wait": wait } });
    let mut client = Session::raw(&scene.user, &["--wake", CHAT]).await;
    let request = client.send("tools/call", call(PATIENT)).await;
    let cancelled = newest_job(&scene, 1).await;
    client.notify("notifications/cancelled", json!({ "requestId": request })).await;

    let mut doomed = Session::raw(&scene.user, &["--wake", CHAT]).await;
    doomed.send("tools/call", call(PATIENT)).await;
    let orphaned = newest_job(&scene, 2).await;
    doomed.kill().await;
    scene.let_go();
    scene.wake_reaches(cancelled, Delivered).await;
    scene.wake_reaches(scene.ended(orphaned).await, Pending).await;
    let a_minute_on =
        "UPDATE wakeline.continuations SET deferred_until = deferred_until - interval '65 s'";
    scene.services.postgres.execute(a_minute_on).await.unwrap();
    scene.wake_reaches(orphaned, Delivered).await;
    assert_eq!(host.turns().len(), 2);
    client.close().await;
}

#[tokio::test]
async fn a_server_that_is_soon_ready_says_so_in_the_call_and_its_end_still_wakes() {
    let scene = Scene::new().await;
    let (host, mut client) = (scene.host().await, scene.session());
    let order =
        json!({ "command": format!("echo up on 80; {HOLD}"), "ready": r"on \d+", "wait": PATIENT });
    let started = client.call("start_job", order).await;
    started.says("is ready after").says("Matched: `up on 80`").says("woken once when it ends");
    let check_in = scene.services.client.job(started.job()).await.unwrap().news[0].id;
    scene.wake_reaches(check_in, Cancelled).await;
    scene.let_go();
    scene.wake_reaches(started.job(), Delivered).await;
    assert!(matches!(&host.turns()[..], [turn] if turn.text.contains("succeeded")));
    client.close().await;
}

#[tokio::test]
async fn get_job_waits_in_place_of_a_wake() {
    let scene = Scene::new().await;
    let (host, mut client) = (scene.host().await, scene.session());
    let job = client.start(&format!("{HOLD}; echo total: 41")).await.job();
    client.call("get_job", json!({ "job_id": job, "wait": 0.1 })).await.says("will be woken");

    let waiting = client.call("get_job", json!({ "job_id": job, "wait": "10m" }));
    let end_it = async {
        let deferred = "SELECT count(*) FROM wakeline.continuations WHERE deferred_until > now()";
        scene.services.postgres.comes_to(deferred, 1).await;
        scene.let_go();
    };
    tokio::join!(waiting, end_it).0.says("total: 41");
    scene.wake_reaches(job, Cancelled).await;
    assert_eq!(host.offers().len(), 0);
    client.close().await;
}

#[tokio::test]
async fn a_bad_wait_pattern_quiet_time_or_group_starts_nothing() {
    let user = User::new();
    let mut client = Session::official(&user, LATEST, &["--wake", CHAT]);
    for (name, value, cause) in [
        ("wait", json!("soon"), "`wait` must be a length of time"),
        ("wait", json!(-1), "`wait` must be a length of time"),
        ("wait", json!(true), "a length of time"),
        ("ready", json!("up ("), "the ready pattern is not a regular expression: unclosed group"),
        ("quiet_after", json!("0s"), "`quiet_after` must be `never`, or a time"),
        ("group", json!("a\nb"), "`group` must not contain control characters"),
    ] {
        client
            .call("start_job", json!({ "command": "touch ran", name: value }))
            .await
            .refuses(cause);
    }
    assert!(!user.project().join("ran").exists());
    client.close().await;
}
