//! A token that ends takes its open streams with it, at every service.

use std::time::Duration;

use prost_reflect::DynamicMessage;
use tonic::{Code, Streaming};
use wakeline_client::*;
use wakeline_harness::{Deployment, Platform, soon};

use super::{
    calls::CALLS,
    scene::{Holder, Scene, conversation, fail, host, job, new_token, on_hosts, still_deployment},
    wire::{open, rpc},
};

async fn end_of(mut stream: Streaming<DynamicMessage>) -> Code {
    loop {
        match soon("the stream end", stream.message()).await {
            Ok(Some(_)) => {}
            Ok(None) => return Code::Ok,
            Err(status) => return status.code(),
        }
    }
}

#[tokio::test]
async fn revoking_a_token_ends_every_kind_of_stream() {
    let stack = still_deployment().await;
    let acme = Scene::set(&stack, "acme").await;
    let doomed = Holder::admin(&stack, "acme").await;
    let mut streams = Vec::new();
    // A log is sent at once, and its stream is then over.
    let lasts = |name| name != "GetJobLog" && rpc(name).is_server_streaming();
    for call in CALLS.iter().filter(|call| lasts(call.name)) {
        // Ending the job would end its watches.
        let request = acme.fill(&call.request.replace("$ending", "job_id: '$job' started {}"));
        let stream = open(&stack, Some(&doomed.secret), &rpc(call.name), &request).await;
        streams.push((call.name, stream.unwrap()));
    }
    assert_eq!(streams.len(), 5);
    let (waiter, id) = (doomed.client.clone(), acme.job);
    let waiting = tokio::spawn(async move { waiter.wait_job(id).await });

    acme.admin.client.revoke_token(None, doomed.id).await.unwrap();
    for (name, stream) in streams {
        assert_eq!(end_of(stream).await, Code::Unauthenticated, "{name}");
    }
    assert_eq!(soon("the wait", waiting).await.unwrap().unwrap_err().reason(), Some("BAD_TOKEN"));
    acme.admin.client.job(id).await.unwrap();
}

#[tokio::test]
async fn a_host_whose_token_is_revoked_stops_and_its_wakes_wait_for_the_next() {
    let stack = Deployment::start().await;
    let admin = Holder::admin(&stack, "acme").await.client;
    let old = Holder::issue(&admin, "acme", on_hosts(&[Scope::Host, Scope::Runtime], "bot")).await;
    let platform = Platform::start(&old.client, "pod", "bot").await;
    let build = admin.create_job(job("build").wake(conversation("bot:chat"))).await.unwrap();

    admin.revoke_token(None, old.id).await.unwrap();
    assert_eq!(platform.fails().await.reason(), Some("BAD_TOKEN"));
    stack.postgres.comes_to("SELECT count(*) FROM wakeline.attachments", 0).await;
    fail(&admin, build.job.id, "").await;
    let new = Holder::issue(&admin, "acme", on_hosts(&[Scope::Host], "bot")).await;
    host(&new.client, "bot").woken("chat", 1).await;
}

#[tokio::test]
async fn a_token_that_expires_ends_its_streams() {
    let stack = Deployment::start().await;
    let wake = stack.job_waking("bot:chat").await;
    let life = Some(Duration::from_secs(3600));
    let new = NewToken { life, ..new_token("default", Rights::of(Scope::Read)) };
    let brief = Holder::of(&stack.client, new).await;
    let request = format!("continuation_id: '{}'", wake.continuation);
    let watch = open(&stack, Some(&brief.secret), &rpc("WatchContinuation"), &request).await;

    let age = "UPDATE wakeline.tokens
               SET created_at = created_at - interval '1h', expires_at = expires_at - interval '1h'";
    stack.postgres.execute(age).await.unwrap();
    assert_eq!(end_of(watch.unwrap()).await, Code::Unauthenticated);
}

#[tokio::test]
async fn an_outage_is_not_taken_for_a_revocation() {
    let mut stack = Deployment::with(&[("WAKELINE_SWEEP", "50ms")]).await;
    let (used, unused) = (Holder::admin(&stack, "acme").await, Holder::admin(&stack, "acme").await);
    let platform = Platform::start(&used.client, "pod", "bot").await;

    stack.postgres.server().kill();
    let refusal = unused.client.tenant(None).await.unwrap_err();
    assert_eq!(refusal.reason(), Some("DATABASE_UNAVAILABLE"));
    stack.postgres.restart().await;

    let build = job("build").wake(conversation("bot:chat"));
    let created = async || used.client.create_job(build.clone()).await;
    fail(&used.client, wakeline_harness::eventually("a job", created).await.job.id, "").await;
    platform.woken(1).await;
}
