//! The four rules that keep a continuation to one turn.

use wakeline_client::{ContinuationState::*, *};
use wakeline_harness::{Deployment, Script, TestHost};
use wakeline_proto::v1::{AnswerKind, AttachRequest};

use super::{conversations::members, raw_host::RawHost};
use crate::fleet::scene::SHORT_LEASE;

fn bot() -> HostOptions {
    HostOptions::new("bot".parse().unwrap())
}

/// A script whose turns begin, and whose answers never come.
fn hanging() -> Script {
    let script = Script::default();
    let agent = script.clone();
    script.answer_with(move |wake| {
        agent.begin_turn(&wake);
        std::future::pending()
    });
    script
}

#[tokio::test]
async fn a_claim_is_committed_before_its_offer_and_is_limited_by_credit() {
    let stack = Deployment::start().await;
    let first = stack.ended_job_waking("bot:a").await;
    let second = stack.ended_job_waking("bot:b").await;
    let mut host = RawHost::attach(&stack.dispatcher, "bot", LedgerId::random(), 1).await;

    let offer = host.offers().await.remove(0);
    let delivery = offer.delivery.unwrap();
    let record = stack.client.continuation(first.continuation).await.unwrap();
    assert_eq!(record.state, Claimed);
    assert_eq!(record.attempts[0].delivery_id.to_string(), delivery.delivery_id);
    assert!(offer.text.contains(&delivery.marker));

    host.answer(&delivery, AnswerKind::Accepted).await;
    stack.reaches(first.continuation, Delivered).await;
    assert_eq!(stack.client.continuation(second.continuation).await.unwrap().state, Pending);
    host.send(AttachRequest { credit: 1, ..Default::default() }).await;
    assert_eq!(host.offered().await.conversation_id, "b");
}

#[tokio::test]
async fn a_claim_that_lapses_is_unknown_until_a_late_answer_comes() {
    // Under a short lease, a stall could end the stream as well as the claim.
    let stack = Deployment::with(&[("WAKELINE_CLAIM_LEASE", "1h 1s")]).await;
    let wake = stack.ended_job_waking("bot:chat").await;
    let mut host = RawHost::attach(&stack.dispatcher, "bot", LedgerId::random(), 10).await;
    let delivery = host.offered().await;
    let shorten = "UPDATE wakeline.deliveries SET holds_until = holds_until - interval '1 h'";
    stack.postgres.execute(shorten).await.unwrap();

    assert_eq!(host.queried().await, delivery);
    let record = stack.client.continuation(wake.continuation).await.unwrap();
    assert_eq!((record.state, record.reason.as_deref()), (DeliveryUnknown, Some("claim_lapsed")));
    host.answer(&delivery, AnswerKind::Accepted).await;
    assert_eq!(stack.reaches(wake.continuation, Delivered).await.attempts.len(), 1);
}

#[tokio::test]
async fn only_the_named_ledger_of_the_named_host_can_say_not_started() {
    let stack = Deployment::with(&SHORT_LEASE).await;
    let wake = stack.ended_job_waking("bot:chat").await;
    let ledger = LedgerId::random();
    let delivery = RawHost::attach(&stack.dispatcher, "bot", ledger, 1).await.offered().await;
    let record = stack.reaches(wake.continuation, DeliveryUnknown).await;
    assert_eq!(record.reason.as_deref(), Some("stream_lost"));

    let mut stranger = RawHost::attach(&stack.dispatcher, "other", ledger, 1).await;
    let own = stack.ended_job_waking("other:chat").await;
    let its_own = stranger.offered().await;
    stranger.answer(&delivery, AnswerKind::Accepted).await;
    stranger.answer(&its_own, AnswerKind::Accepted).await;
    stack.reaches(own.continuation, Delivered).await;

    let mut wiped = RawHost::attach(&stack.dispatcher, "bot", LedgerId::random(), 0).await;
    assert_eq!(wiped.queried().await, delivery);
    wiped.answer(&delivery, AnswerKind::NotReceived).await;
    let cannot_tell = |record: &Continuation| record.reason.as_deref() == Some("cannot_tell");
    assert_eq!(
        stack.becomes(wake.continuation, "doubted", cannot_tell).await.state,
        DeliveryUnknown
    );

    let mut owner = RawHost::attach(&stack.dispatcher, "bot", ledger, 1).await;
    assert_eq!(owner.queried().await, delivery);
    owner.answer(&delivery, AnswerKind::NotReceived).await;
    assert_ne!(owner.offered().await.delivery_id, delivery.delivery_id);
}

#[tokio::test]
async fn a_lost_offer_is_fenced_by_the_ledger_and_sent_once_more() {
    let stack = Deployment::start().await;
    let wake = stack.ended_job_waking("bot:chat").await;
    let ledger = Ledger::in_memory();
    // The stream that got the offer is still open, and dead.
    let mut dead = RawHost::attach(&stack.dispatcher, "bot", ledger.id(), 1).await;
    dead.offered().await;

    let host = TestHost::attach(&stack.client, bot(), ledger, Script::default());
    let record = stack.reaches(wake.continuation, Delivered).await;
    let answers: Vec<_> =
        record.attempts.iter().map(|one| (one.state, one.reason.as_deref())).collect();
    assert_eq!(
        answers,
        [(DeliveryState::NotStarted, Some("not_received")), (DeliveryState::Accepted, None)]
    );
    assert_eq!(host.turns().len(), 1);
}

#[tokio::test]
async fn a_host_that_dies_in_mid_start_is_never_offered_that_wake_again() {
    let stack =
        Deployment::with(&[("WAKELINE_CLAIM_LEASE", "2s"), ("WAKELINE_SWEEP", "100ms")]).await;
    let folder = tempfile::tempdir().unwrap();
    let ledger = || Ledger::open(folder.path().join("ledger")).unwrap();
    let wake = stack.ended_job_waking("bot:chat").await;
    let host = TestHost::attach(&stack.client, bot(), ledger(), hanging());
    host.woken("chat", 1).await;
    let script = host.crash().await;

    script.always(Answer::Accepted);
    let host = TestHost::attach(&stack.client, bot(), ledger(), script);
    let later = stack.flush("bot:chat").await;
    let record = stack.client.continuation(wake.continuation).await.unwrap();
    assert_eq!((record.state, record.reason.as_deref()), (DeliveryUnknown, Some("cannot_tell")));

    host.make_searchable();
    assert_eq!(stack.reaches(wake.continuation, Delivered).await.attempts.len(), 1);
    let woken: Vec<_> = host.turns().iter().flat_map(members).collect();
    assert_eq!(woken, [wake.continuation, later.continuation]);
}

#[tokio::test]
async fn a_host_that_panics_cannot_tell_and_goes_on_serving() {
    let stack = Deployment::start().await;
    let host = stack.host("bot");
    host.answer_with(|_| async { panic!("a bug in the host") });
    let wake = stack.ended_job_waking("bot:a").await;
    let record = stack.reaches(wake.continuation, DeliveryUnknown).await;
    assert!(record.detail.contains("panicked"), "{record:?}");
    host.always(Answer::Accepted);
    stack.flush("bot:b").await;
}

#[tokio::test]
async fn the_ledger_on_disk_names_each_delivery_before_its_start_is_called() {
    let (stack, folder) = (Deployment::start().await, tempfile::tempdir().unwrap());
    let (path, script) = (folder.path().join("ledger"), Script::default());
    let ledger = Ledger::open(&path).unwrap();
    script.answer_with(move |wake| {
        let is_named =
            std::fs::read_to_string(&path).unwrap().contains(&wake.delivery.id.to_string());
        async move { if is_named { Answer::Accepted } else { Answer::refused("not yet written") } }
    });
    let _host = TestHost::attach(&stack.client, bot(), ledger, script);

    for _ in 0..20 {
        let wake = stack.ended_job_waking("bot:chat").await;
        let is_over = |record: &Continuation| matches!(record.state, Delivered | Failed);
        assert_eq!(stack.becomes(wake.continuation, "over", is_over).await.state, Delivered);
    }
}
