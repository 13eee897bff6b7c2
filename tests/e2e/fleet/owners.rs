//! What the dispatcher gives hosts that know nothing of owners, as those of the first release do not.

use wakeline_client::{ContinuationState::*, LedgerId};
use wakeline_harness::{Deployment, eventually, when};
use wakeline_proto::v1::{
    AnswerKind, AttachRequest, HoldTurnRequest, HostHello, TurnState,
    host_service_client::HostServiceClient,
};

use crate::services::raw_host::{RawHost, authorized};

/// A raw host only answers heartbeats, so a stall of two thirds of this ends its stream for good.
const SHORT_LEASE: [(&str, &str); 2] =
    [("WAKELINE_CLAIM_LEASE", "5s"), ("WAKELINE_SWEEP", "100ms")];
/// A heartbeat is a third of a lease.
const TWO_LEASES: usize = 7;

async fn replica(stack: &Deployment, credit: u32) -> RawHost {
    RawHost::attach(&stack.dispatcher, "bot", LedgerId::random(), credit).await
}

#[tokio::test]
async fn an_open_turn_goes_to_no_new_stream_until_its_owner_is_gone_and_then_to_one() {
    let stack = Deployment::with(&SHORT_LEASE).await;
    let mut owner = replica(&stack, 1).await;
    let wake = stack.ended_job_waking("bot:chat").await;
    let delivery = owner.offered().await;
    owner.answer(&delivery, AnswerKind::Accepted).await;
    owner.report(&delivery, TurnState::Started).await;
    stack.becomes(wake.continuation, "started", |it| it.attempts[0].turn.is_some()).await;

    let (mut one, mut two) = (replica(&stack, 0).await, replica(&stack, 0).await);
    let work = tokio::join!(
        owner.work_within(TWO_LEASES),
        one.work_within(TWO_LEASES),
        two.work_within(TWO_LEASES),
    );
    assert_eq!(work, (vec![], vec![], vec![]));

    drop(owner);
    let given = eventually("a takeover", async || {
        let work = tokio::join!(one.work_within(1), two.work_within(1));
        when([work.0, work.1].concat(), |given| !given.is_empty())
    })
    .await;
    let later = tokio::join!(one.work_within(TWO_LEASES), two.work_within(TWO_LEASES));
    assert_eq!([given, later.0, later.1].concat(), [delivery]);
}

#[tokio::test]
async fn one_survivor_is_asked_about_a_delivery_whose_replica_died_before_answering() {
    let stack = Deployment::with(&SHORT_LEASE).await;
    let wake = stack.ended_job_waking("bot:chat").await;
    let delivery = replica(&stack, 1).await.offered().await;
    let (mut one, mut two) = (replica(&stack, 0).await, replica(&stack, 0).await);

    let is_first = tokio::select! {
        _ = one.queried() => true,
        _ = two.queried() => false,
    };
    let (mut asked, mut other) = if is_first { (one, two) } else { (two, one) };
    let (_, others) = tokio::join!(asked.work_within(TWO_LEASES), other.work_within(TWO_LEASES));
    assert_eq!(others, []);
    asked.answer(&delivery, AnswerKind::Accepted).await;
    assert_eq!(stack.reaches(wake.continuation, Delivered).await.attempts.len(), 1);
}

#[tokio::test]
async fn a_replica_that_comes_back_with_its_ledger_has_its_turn_at_once() {
    let (stack, ledger) = (Deployment::start().await, LedgerId::random());
    let mut owner = RawHost::attach(&stack.dispatcher, "bot", ledger, 1).await;
    let wake = stack.ended_job_waking("bot:chat").await;
    let delivery = owner.offered().await;
    owner.answer(&delivery, AnswerKind::Accepted).await;
    owner.report(&delivery, TurnState::Started).await;
    stack.becomes(wake.continuation, "started", |it| it.attempts[0].turn.is_some()).await;
    drop(owner);

    let mut back = RawHost::attach(&stack.dispatcher, "bot", ledger, 0).await;
    assert_eq!(back.work_within(1).await, [delivery]);
}

#[tokio::test]
async fn a_notice_has_no_turn_to_hold() {
    let (stack, ledger) = (Deployment::start().await, LedgerId::random().to_string());
    let hello = HostHello {
        host: "bot".into(),
        ledger_id: ledger.clone(),
        shows_notices: true,
        runs_turns: true,
        ..Default::default()
    };
    let first = AttachRequest { hello: Some(hello), credit: 1, ..Default::default() };
    let mut host = RawHost::open(&stack.dispatcher, first).await.unwrap();
    let user = stack.user();
    user.json(&["run", "--wake=bot:chat", "--record-only", "--", "true"]).await;
    let delivery_id = host.offered().await.delivery_id;

    let hold = HoldTurnRequest { host: "bot".into(), replica_id: ledger, delivery_id };
    let mut service = HostServiceClient::new(stack.dispatcher.channel());
    assert!(service.hold_turn(authorized(hold)).await.unwrap().into_inner().over);
}
