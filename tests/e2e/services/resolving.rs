//! A person settles what no host can, and `why` says when that is needed.

use serde_json::json;
use wakeline_client::{ContinuationState::*, *};
use wakeline_harness::{Deployment, TestHost, Ticket};

use super::raw_host::RawHost;

/// Two continuations in one delivery, offered to a ledger that has since been wiped.
async fn unknown_pair(stack: &Deployment) -> ([Ticket; 2], TestHost) {
    let pair = [stack.ended_job_waking("bot:chat").await, stack.ended_job_waking("bot:chat").await];
    RawHost::attach(&stack.dispatcher, "bot", LedgerId::random(), 1).await.offered().await;
    let host = stack.host("bot");
    let asked = |record: &Continuation| record.reason.as_deref() == Some("cannot_tell");
    assert_eq!(stack.becomes(pair[1].continuation, "doubted", asked).await.state, DeliveryUnknown);
    (pair, host)
}

#[tokio::test]
async fn a_wiped_ledger_leaves_a_wake_unknown_until_a_person_says_it_arrived() {
    let stack = Deployment::with(&[("WAKELINE_CLAIM_LEASE", "2s")]).await;
    let ([first, second], host) = unknown_pair(&stack).await;
    stack.flush("bot:chat").await;
    let (mut user, id) = (stack.user(), first.continuation.to_string());
    user.set("USER", "operator");

    let why = user.json(&["why", &id[..8]]).await;
    assert_eq!((&why["kind"], &why["state"]), (&json!("continuation"), &json!("delivery_unknown")));
    let offered = why["commands"][0].as_str().unwrap().split(' ').skip(1).collect::<Vec<_>>();
    let resolved = user.json(&offered).await;
    assert_eq!(
        (&resolved["state"], resolved["resolved"].as_array().unwrap().len()),
        (&json!("delivered"), 2)
    );

    let record = stack.client.continuation(second.continuation).await.unwrap();
    assert_eq!(
        (record.state, record.attempts[0].resolved_by.as_deref()),
        (Delivered, Some("owner (operator)"))
    );
    user.json(&offered).await;
    let contrary = ["continuation", "resolve", &id, "--not-delivered", "--force"];
    user.wakeline(&contrary).await.fails(1, "only an unknown one");
    let story = user.wakeline(&["why", &first.job.to_string()]).await.ok().stdout;
    assert!(story.contains("resolved as accepted by owner (operator)"), "{story}");
    stack.flush("bot:chat").await;
    assert_eq!(host.turns().len(), 2);
}

#[tokio::test]
async fn sending_an_unknown_wake_again_takes_force_and_honours_a_cancel() {
    let stack = Deployment::start().await;
    let ([first, second], host) = unknown_pair(&stack).await;
    let (user, id) = (stack.user(), first.continuation.to_string());
    let delivery = stack.client.cancel_continuation(second.continuation).await.unwrap().attempts[0]
        .delivery_id;

    user.wakeline(&["continuation", "resolve", &id]).await.fails(2, "--delivered");
    user.wakeline(&["continuation", "resolve", &id, "--not-delivered"])
        .await
        .fails(1, "add --force");
    assert_eq!(stack.client.continuation(first.continuation).await.unwrap().state, DeliveryUnknown);

    host.always(Answer::cannot_tell("timed out"));
    user.json(&["continuation", "resolve", &id, "--not-delivered", "--force"]).await;
    assert_eq!(host.offered(1).await[0].members.len(), 1);
    stack.reaches(second.continuation, Cancelled).await;

    // A repeat of that request does not reach the delivery that followed it.
    let record = stack.reaches(first.continuation, DeliveryUnknown).await;
    stack
        .client
        .resolve_delivery(delivery, Resolution::NotDelivered { force: true }, "")
        .await
        .unwrap();
    assert_eq!(stack.client.continuation(first.continuation).await.unwrap(), record);
    let missing =
        stack.client.resolve_delivery(DeliveryId::random(), Resolution::Delivered, "").await;
    assert!(missing.unwrap_err().is_not_found());
}

#[tokio::test]
async fn why_tells_a_jobs_story_and_what_its_wake_waits_for() {
    let stack = Deployment::start().await;
    let user = stack.user();
    let wake = stack.job_waking("bot:chat").await;
    let typed = &wake.job.to_string()[..8];
    let why = user.json(&["why", typed]).await;
    assert_eq!(why["commands"], json!([format!("wakeline job report {typed} --exit-code N")]));
    assert_eq!(why["related"][0]["state"], "waiting");

    stack.end(wake.job, 3).await;
    let story = user.wakeline(&["why", typed]).await.ok().stdout;
    let told =
        ["created", "registered for bot:chat", "ended as failed (exit 3)", "No host named bot"];
    assert!(told.map(|words| story.find(words).expect(&story)).is_sorted(), "{story}");
    user.wakeline(&["why", &JobId::random().to_string()]).await.fails(1, "no job, wake or");
}
