//! After "safe", nothing is running and nothing starts.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use futures::future::join_all;
use tokio::time::sleep;
use wakeline_client::{
    ContinuationState::Delivered, HoldCategory, JobEvent, NewJob, NotAdmitted, RuntimeId,
    RuntimeOptions, RuntimeStatus,
};
use wakeline_harness::{Platform, Process, eventually, when};

use super::scene::{HOST, Handicap, Scene, named};

const LEASE: Duration = Duration::from_secs(600);

async fn becomes(scene: &Scene, id: &RuntimeId, passes: impl Fn(&RuntimeStatus) -> bool) {
    eventually("the fence", async || when(scene.client.runtime(id).await.unwrap(), &passes)).await;
}

#[tokio::test]
async fn work_that_races_the_fence_has_ended_by_safe_or_never_starts() {
    const RUNTIMES: usize = 10;
    const RACES: usize = 100;
    let scene = Scene::with(&[]).await;
    let refused = AtomicUsize::new(0);
    let races = async |number: usize| {
        let (platform, chat) = (scene.platform(&format!("pod-{number}")).await, number.to_string());
        let (id, session) = (platform.runtime.id(), named(&chat).id);
        platform.open(&chat).await;
        let (running, mut dice) = (AtomicUsize::new(0), fastrand::Rng::with_seed(number as u64));
        let (mut wakes, handicap) = (Vec::new(), Handicap::new());
        for race in 0..RACES {
            let [during, after] = [10, 10].map(|ms| Duration::from_millis(dice.u64(..ms)));
            let work = async {
                handicap.wait().await;
                if race % 10 == 0 {
                    return wakes.push(scene.ended_job_waking(&format!("bot:{chat}")).await);
                }
                let admitted = platform.runtime.admit(&session).await;
                handicap.learn(admitted.is_ok());
                let Ok(turn) = admitted else {
                    refused.fetch_add(1, SeqCst);
                    return;
                };
                running.fetch_add(1, SeqCst);
                sleep(during).await;
                platform.set_holds(&chat, &["agent:helper"]);
                drop(turn);
                sleep(after).await;
                let follow_up = platform.runtime.admit_follow_up(&session).await.unwrap();
                platform.set_holds(&chat, &[]);
                running.fetch_sub(1, SeqCst);
                drop(follow_up);
            };
            let fence = async {
                scene.client.fence_runtime(id, LEASE).await.unwrap();
                becomes(&scene, id, |status| status.safe).await;
                assert_eq!(running.load(SeqCst), 0);
                platform.turns()
            };
            let ((), turns) = tokio::join!(work, fence);
            assert_eq!(
                platform.runtime.admit_follow_up(&session).await.err(),
                Some(NotAdmitted::Fenced)
            );
            assert_eq!(platform.turns(), turns);
            scene.client.lift_fence(id).await.unwrap();
            eventually("the gate open", async || when(platform.runtime.is_fenced(), |it| !it))
                .await;
        }
        for wake in &wakes {
            scene.reaches(wake.continuation, Delivered).await;
        }
        let woken: usize = platform.state().turns.iter().map(|(wake, _)| wake.members.len()).sum();
        assert_eq!(woken, wakes.len());
    };
    join_all((0..RUNTIMES).map(races)).await;
    assert!((1..RUNTIMES * RACES * 9 / 10).contains(&refused.into_inner()), "one side always won");
}

#[tokio::test]
async fn drain_waits_for_what_would_die_and_wakes_wait_for_the_successor() {
    let scene = Scene::with(&[]).await;
    let seeing = RuntimeOptions::seeing(HoldCategory::REPORTED).beside("own".parse().unwrap());
    let (platform, user) = (Platform::with(&scene.client, "pod", HOST, seeing).await, scene.user());
    let prompt = platform.prompt("chat").await;
    platform.hold("chat", &["shell:build"]).await;
    let elsewhere = scene.job_waking("bot:chat").await;
    let local = NewJob { runner_id: "own".parse().ok(), ..NewJob::new("local".parse().unwrap()) };
    let local = scene.client.create_job(local).await.unwrap().job.id;
    let impatient = user.wakeline(&["drain", "pod", "--timeout", "3s"]).await;
    assert!(impatient.code == Some(1) && impatient.stdout.contains("not safe"), "{impatient:#?}");

    let mut drain =
        Process::spawn(user.wakeline_command(&["drain", "pod"]), &user.home().join("log"));
    let says =
        async |words| eventually(words, async || when(drain.log(), |it| it.contains(words))).await;
    says("Waiting for 1 job on its machine, 1 running turn, 1 hold.").await;
    prompt.finish().await;
    platform.hold("chat", &[]).await;
    says("Waiting for 1 job on its machine.").await;
    let ended = JobEvent::ended(local, wakeline_client::Outcome::exited(0), Default::default());
    scene.client.report_job(ended).await.unwrap();
    assert!(drain.exits().await.success() && drain.log().contains("pod is safe to restart"));

    scene.end(elsewhere.job, 1).await;
    scene.wake_waits(elsewhere, "is fenced").await;
    assert_eq!(user.json(&["drain", "pod"]).await["safe"], true);
    assert_eq!(platform.turns(), 0);
    drop(platform);
    // Or the wake could be offered to the dead stream, and rightly stay unknown.
    scene.dispatcher.logs("a host left", 1).await;
    let successor = scene.platform("pod").await;
    // An offer may cross the fence on its way. The gate turns that back, at no cost.
    let attempts = scene.reaches(elsewhere.continuation, Delivered).await.attempts;
    assert!(
        attempts.iter().rev().skip(1).all(|it| it.reason.as_deref() == Some("busy")),
        "{attempts:#?}"
    );
    assert_eq!(successor.turns(), 1);
}

#[tokio::test]
async fn a_runtime_that_has_left_is_safe_only_once_the_jobs_on_its_machine_have_ended() {
    let scene = Scene::with(&[]).await;
    let seeing = RuntimeOptions::seeing(HoldCategory::REPORTED).beside("own".parse().unwrap());
    let local = NewJob { runner_id: "own".parse().ok(), ..NewJob::new("local".parse().unwrap()) };
    let local = scene.client.create_job(local).await.unwrap().job.id;
    let left = Platform::with(&scene.client, "pod", HOST, seeing).await.leave().await;
    let status = scene.client.fence_runtime(left.runtime.id(), LEASE).await.unwrap();
    assert!(!status.safe && status.waiting_for == ["1 job on its machine"], "{status:?}");
    scene.end(local, 0).await;
    assert!(scene.user().wakeline(&["drain", "pod"]).await.ok().stdout.contains("already exited"));
}

#[tokio::test]
async fn a_fence_needs_the_runtimes_word_outlasts_its_stream_and_ends_with_its_lease() {
    let scene = Scene::with(&[]).await;
    let (platform, link) = scene.platform_behind_proxy("pod").await;
    let (id, chat) = (platform.runtime.id(), named("chat").id);
    link.refuse();
    let unheard = scene.client.fence_runtime(id, LEASE).await.unwrap();
    assert_eq!(
        (unheard.safe, unheard.waiting_for),
        (false, vec!["the runtime's confirmation".into()])
    );
    link.heal();
    becomes(&scene, id, |status| status.safe).await;
    link.refuse();
    becomes(&scene, id, |status| status.safe && !status.detail.is_empty()).await;
    assert_eq!(platform.runtime.admit(&chat).await.err(), Some(NotAdmitted::Fenced));

    // Before the link heals, or the runtime could admit work between the two fences.
    scene.client.lift_fence(id).await.unwrap();
    scene.client.fence_runtime(id, Duration::from_secs(2)).await.unwrap();
    link.heal();
    eventually("the lease end", async || platform.runtime.admit(&chat).await).await.finish().await;
    assert!(!scene.client.runtime(id).await.unwrap().safe);
}

#[tokio::test]
async fn a_claimed_wake_holds_the_fence_until_it_is_answered() {
    let scene = Scene::with(&[]).await;
    let link =
        wakeline_harness::Proxy::to(wakeline_harness::Upstream::Tcp(scene.dispatcher.address()));
    let link = link.await;
    let client = scene.client.clone().with_dispatcher_url(&link.url()).unwrap();
    let platform = Platform::start(&client, "pod", HOST).await;
    scene.flush("bot:chat").await;
    scene.becomes_idle().await;
    link.responses(wakeline_harness::Flow::Hold);
    let wake = scene.ended_job_waking("bot:chat").await;
    scene.reaches(wake.continuation, wakeline_client::ContinuationState::Claimed).await;

    let id = platform.runtime.id();
    scene.client.fence_runtime(id, LEASE).await.unwrap();
    eventually("the gate shut", async || when(platform.runtime.is_fenced(), |it| *it)).await;
    becomes(&scene, id, |status| status.waiting_for == ["1 wake in flight"]).await;
    link.heal();
    becomes(&scene, id, |status| status.safe).await;
    assert_eq!(platform.turns(), 1);
}
