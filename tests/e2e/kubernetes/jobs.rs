//! Each way that a Job ends. They share one cluster, which takes a while to start.

use futures::{FutureExt, future::join_all};
use serde_json::{Value, json};

use super::scene::{NAMESPACES, RBAC, Scene};

#[tokio::test]
async fn each_end_of_a_job_wakes_once_through_two_watchers_and_through_their_absence() {
    let scene = &Scene::start().await;
    let stories = [
        succeeds(scene).boxed_local(),
        fails_in_each_of_two_pods(scene).boxed_local(),
        fails_in_a_container_that_is_restarted(scene).boxed_local(),
        runs_out_of_memory(scene).boxed_local(),
        is_evicted_by_a_drain(scene).boxed_local(),
        is_evicted_by_its_node(scene).boxed_local(),
        passes_its_deadline(scene).boxed_local(),
        can_never_start(scene).boxed_local(),
        waits_for_a_node(scene).boxed_local(),
        is_deleted(scene).boxed_local(),
        is_stopped(scene).boxed_local(),
        is_stopped_in_a_queue(scene).boxed_local(),
        asks_badly(scene).boxed_local(),
        belongs_to_its_namespaces_tenant(scene).boxed_local(),
    ];
    join_all(stories).await;
    ends_while_wakeline_is_away(scene).await;
    ends_while_no_watcher_runs(scene).await;
    is_deleted_with_the_watchers_role(scene).await;
}

fn as_it_is(_: &mut Value) {}

fn with_no_ttl(job: &mut Value) {
    job["spec"]["ttlSecondsAfterFinished"] = 0.into();
}

async fn succeeds(scene: &Scene) {
    let job = scene.job("succeeds", as_it_is).await;
    job.running_pod("42 passed\n").await.exits(0, "Completed").await;
    job.wakes_once("succeeded", &["builds/succeeds", "make 'all the things'", "42 passed"]).await;
    job.is_told("WakeRegistered", &job.id.to_string()).await;
    job.shows(r#"\"state\":\"reported\",\"outcome\":\"succeeded\""#).await;
}

async fn fails_in_each_of_two_pods(scene: &Scene) {
    let job = scene.job("fails", |job| job["spec"]["backoffLimit"] = 1.into()).await;
    job.running_pod("the first try timed out\n").await.exits(1, "Error").await;
    let units = |range: std::ops::Range<u32>| {
        String::from_iter(range.map(|it| format!("compiling unit {it}\n")))
    };
    let log =
        format!("{}error: login failed for correct-horse-9\n{}", units(0..2500), units(2500..5000));
    job.running_pod(&log).await.exits(3, "Error").await;
    let words = [
        "exit code 3",
        "error: login failed for [redacted]",
        "after 2 failed pods",
        "wakeline job logs",
    ];
    job.wakes_once("failed", &words).await;
    let [stdout, _] = job.client().job_log(job.id).await.unwrap().unwrap();
    let kept = String::from_utf8(stdout.stretches().remove(0).1).unwrap();
    assert!(
        kept.contains("the first try") && kept.contains("unit 1234\n") && !kept.contains("horse")
    );
}

async fn fails_in_a_container_that_is_restarted(scene: &Scene) {
    let job = scene
        .job("restarts", |job| {
            job["spec"]["template"]["spec"]["restartPolicy"] = "OnFailure".into()
        })
        .await;
    let pod = job.running_pod("starting again\n").await;
    pod.prints("main.previous", "panic: no such table\n");
    let last = json!({ "terminated": { "exitCode": 5, "reason": "Error" } });
    pod.is("Running", json!({ "restartCount": 1, "lastState": last, "state": { "running": {} } }))
        .await;
    pod.is_asked_to_go().await;
    pod.has_had_its_log_read().await;
    let killed = json!({ "terminated": { "exitCode": 143, "reason": "Error" } });
    pod.is("Failed", json!({ "restartCount": 1, "lastState": last, "state": killed })).await;
    pod.goes().await;
    job.wakes_once("failed", &["exit code 5", "panic: no such table"]).await;
}

async fn runs_out_of_memory(scene: &Scene) {
    let job = scene.job("hungry", as_it_is).await;
    job.running_pod("loading the model\n").await.exits(137, "OOMKilled").await;
    job.wakes_once("failed", &["OOM_KILLED", "its limit is 64Mi", "loading the model"]).await;
}

async fn is_evicted_by_a_drain(scene: &Scene) {
    let job = scene.job("drained", as_it_is).await;
    let pod = job.running_pod("epoch 3 of 9\n").await;
    let eviction =
        json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod.name } });
    scene.plane.create(&format!("{}/eviction", pod.path()), eviction).await;
    pod.has_had_its_log_read().await;
    pod.exits(143, "Error").await;
    pod.goes().await;
    job.wakes_once("failed", &["EVICTED", "EvictionByEvictionAPI", "epoch 3 of 9"]).await;
}

async fn is_evicted_by_its_node(scene: &Scene) {
    let job = scene.job("squeezed", as_it_is).await;
    let message = "The node was low on resource: ephemeral-storage.";
    let status = json!({ "phase": "Failed", "reason": "Evicted", "message": message });
    job.running_pod("unpacking\n").await.set_status(status).await;
    job.wakes_once("failed", &["EVICTED", message]).await;
}

async fn passes_its_deadline(scene: &Scene) {
    let job = scene.job("slow", as_it_is).await;
    let pod = job.running_pod("waiting for the lock\n").await;
    job.call("PATCH", json!({ "spec": { "activeDeadlineSeconds": 1 } })).await.unwrap();
    pod.is_asked_to_go().await;
    pod.has_had_its_log_read().await;
    pod.exits(143, "Error").await;
    pod.goes().await;
    job.wakes_once("timed_out", &["DEADLINE_EXCEEDED", "waiting for the lock"]).await;
}

async fn can_never_start(scene: &Scene) {
    let both = [("misspelt", "InvalidImageName"), ("unpulled", "ImagePullBackOff")].map(
        async |(name, reason)| {
            let job = scene.job(name, as_it_is).await;
            let (pod, is_transient) = (job.pod().await, name == "unpulled");
            if is_transient {
                job.becomes("quiet", |job| job.check_ins().count() == 1).await;
            }
            let began = std::time::Instant::now();
            pod.waits(reason, "the image is not there").await;
            pod.is_asked_to_go().await;
            assert!(
                !is_transient || began.elapsed().as_secs() >= 4,
                "a queue used up its patience"
            );
            pod.set_status(json!({ "phase": "Failed" })).await;
            pod.goes().await;
            let wake =
                job.wakes_once("failed", &["START_FAILED", reason, "the image is not there"]).await;
            assert!(!wake.contains("Full output") && !wake.contains("could not be read"), "{wake}");
        },
    );
    join_all(both).await;
}

async fn waits_for_a_node(scene: &Scene) {
    let job = scene.job("unscheduled", as_it_is).await;
    let check_in = job.becomes("quiet", |job| job.check_ins().count() == 1).await.news.remove(0);
    assert!(check_in.outcome.unwrap().detail.starts_with("no pod of it has run for 4s"));
    job.running_pod("at last\n").await.exits(0, "Completed").await;
    job.wakes_once("succeeded", &["at last"]).await;
}

async fn is_deleted(scene: &Scene) {
    let job = scene.job("deleted", as_it_is).await;
    job.running_pod("half way\n").await;
    job.call("DELETE", json!({ "propagationPolicy": "Background" })).await.unwrap();
    job.wakes_once("cancelled", &["DELETED", "half way"]).await;
    job.is_gone().await;
}

async fn is_stopped(scene: &Scene) {
    let job = scene.job("stopped", as_it_is).await;
    let pod = job.running_pod("still going\n").await;
    job.client().stop_job(job.id).await.unwrap();
    pod.is_asked_to_go().await;
    assert!(!job.client().job(job.id).await.unwrap().state.is_final());
    pod.exits(143, "Error").await;
    pod.goes().await;
    job.wakes_once("cancelled", &["stopped on request", "still going"]).await;
    job.shows(r#""type":"Failed""#).await;
}

async fn is_stopped_in_a_queue(scene: &Scene) {
    let job = scene.job("suspended", |job| job["spec"]["suspend"] = true.into()).await;
    job.becomes("known", |_| true).await;
    job.client().stop_job(job.id).await.unwrap();
    job.wakes_once("cancelled", &["stopped on request"]).await;
}

async fn asks_badly(scene: &Scene) {
    for (name, annotation, value, words) in [
        ("no-host", "wakeline/wake", "chat".to_owned(), "the annotation wakeline/wake must"),
        ("too-long", "wakeline/wake", format!("agent-0:{}", "x".repeat(200_000)), "256 bytes"),
        ("misnamed", "wakeline/wakes", "agent-0:chat".into(), "wakeline/wakes is not known"),
        ("trespasses", "wakeline/wake", "ops:chat".into(), "not for the host ops"),
    ] {
        let metadata = json!({ "name": name, "annotations": { annotation: value }, "finalizers": ["wakeline/report"] });
        let job = scene.job(name, |job| job["metadata"] = metadata).await;
        job.is_told("WakeRefused", words).await;
        assert!(job.shows("refused").await["metadata"]["finalizers"].is_null());
        assert!(job.client().job(job.id).await.unwrap_err().is_not_found());
        if name == "trespasses" {
            let mended = json!({ "wakeline/wake": "agent-0:trespasses" });
            job.call("PATCH", json!({ "metadata": { "annotations": mended } })).await.unwrap();
            job.running_pod("mended\n").await.exits(0, "Completed").await;
            job.wakes_once("succeeded", &["mended"]).await;
        }
    }
    scene
        .job_in("forgotten", "tokenless", as_it_is)
        .await
        .is_told("WakeDelayed", "cannot read the token")
        .await;
}

async fn belongs_to_its_namespaces_tenant(scene: &Scene) {
    let job = scene.job_in(NAMESPACES[1], "theirs", as_it_is).await;
    job.running_pod("theirs alone\n").await.exits(1, "Error").await;
    job.wakes_once("failed", &["research/theirs", "theirs alone"]).await;
    let (other, host) = scene.tenant(NAMESPACES[0]);
    assert!(
        other.job(job.id).await.unwrap_err().is_not_found() && host.turns_in("theirs").is_empty()
    );
}

async fn ends_while_wakeline_is_away(scene: &Scene) {
    scene.network.refuse();
    scene.network.cut();
    let job = scene.job("in-an-outage", with_no_ttl).await;
    job.is_told("WakeDelayed", "cannot reach Wakeline").await;
    let pod = job.pod().await;
    pod.runs("all done\n").await;
    pod.exits(0, "Completed").await;
    job.shows(r#""type":"Complete""#).await;
    scene.network.heal();
    job.wakes_once("succeeded", &["all done"]).await;
    job.is_gone().await;
}

async fn ends_while_no_watcher_runs(scene: &Scene) {
    let known = scene.job("known", with_no_ttl).await;
    let first = known.running_pod("the first broke\n").await;
    scene.kill_the_watchers();
    let unseen = scene.job("unseen", |job| {
        with_no_ttl(job);
        job["metadata"]["finalizers"] = json!(["wakeline/report"]);
    });
    let unseen = unseen.await;
    let second = unseen.pod().await;
    second.runs("the second broke\n").await;
    first.exits(9, "Error").await;
    second.exits(9, "Error").await;
    known.shows(r#""type":"Failed""#).await;
    // Its TTL takes the pods of a Job that no watcher has seen, so only its end is known.
    second.is_gone().await;
    scene.start_the_watchers();
    known.wakes_once("failed", &["exit code 9", "the first broke"]).await;
    unseen.wakes_once("failed", &["its pods were deleted", "backoff limit"]).await;
    known.is_gone().await;
    unseen.is_gone().await;
}

/// As when its namespace is deleted.
async fn is_deleted_with_the_watchers_role(scene: &Scene) {
    let job = scene.job_in(NAMESPACES[1], "orphaned", as_it_is).await;
    job.running_pod("half way\n").await;
    let bindings = format!("/{RBAC}/namespaces/{}/rolebindings", job.namespace);
    scene.plane.call("DELETE", &bindings, json!({})).await.unwrap();
    job.call("DELETE", json!({ "propagationPolicy": "Background" })).await.unwrap();
    let ended = job.becomes("over", |job| job.state.is_final()).await;
    assert_eq!(ended.outcome.unwrap().reason, "DELETED");
}
