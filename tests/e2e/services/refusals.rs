//! Hosts that refuse, cannot resume or never come, and turns that go wrong after delivery.

use std::{sync::Arc, time::Duration};

use tokio::sync::Notify;
use wakeline_client::{ContinuationState::*, *};
use wakeline_harness::{Deployment, Script, TestHost};

use super::conversations::members;

fn bot() -> HostOptions {
    HostOptions::new("bot".parse().unwrap())
}

fn answering(stack: &Deployment, answer: Answer) -> TestHost {
    let script = Script::default();
    script.always(answer);
    stack.host_with(bot(), script)
}

fn why(record: &Continuation) -> (&str, &str) {
    (record.reason.as_deref().unwrap_or_default(), &record.detail)
}

#[tokio::test]
async fn a_host_that_always_fails_gets_five_attempts_and_a_retry_gets_five_more() {
    let stack = Deployment::with(&[("WAKELINE_BACKOFF", "10ms"), ("WAKELINE_SWEEP", "50ms")]).await;
    let host = answering(&stack, Answer::failed("disk full"));
    let wake = stack.ended_job_waking("bot:chat").await;
    let job = stack.client.job(wake.job).await.unwrap();

    let record = stack.reaches(wake.continuation, Failed).await;
    assert_eq!(why(&record), ("attempts_exhausted", "disk full"));
    let offered: Vec<_> = host.offers().iter().map(|offer| offer.delivery.id).collect();
    assert_eq!(record.attempts.iter().map(|one| one.delivery_id).collect::<Vec<_>>(), offered);
    assert_eq!(offered.len(), 5);

    stack.client.retry_continuation(wake.continuation).await.unwrap();
    assert_eq!(stack.reaches(wake.continuation, Failed).await.attempts.len(), 10);
    host.always(Answer::Accepted);
    stack.client.retry_continuation(wake.continuation).await.unwrap();
    stack.reaches(wake.continuation, Delivered).await;
    assert_eq!(host.turns().len(), 1);
    assert_eq!(stack.client.job(wake.job).await.unwrap(), job);

    let again = stack.client.retry_continuation(wake.continuation).await.unwrap_err();
    assert_eq!(
        (again.code(), again.reason()),
        (Some(Code::FailedPrecondition), Some("NOT_RETRYABLE"))
    );
}

#[tokio::test]
async fn a_failed_start_waits_out_its_backoff_while_later_wakes_go_ahead() {
    let stack =
        Deployment::with(&[("WAKELINE_BACKOFF", "1h"), ("WAKELINE_MAX_BACKOFF", "1h")]).await;
    let host = answering(&stack, Answer::failed("try later"));
    let wake = stack.ended_job_waking("bot:chat").await;
    let backing_off = |record: &Continuation| why(record) == ("backoff", "try later");
    let record = stack.becomes(wake.continuation, "backoff", backing_off).await;
    assert!((45..=60).contains(&(record.due_at.unwrap() - record.updated_at).num_minutes()));

    host.always(Answer::Accepted);
    stack.flush("bot:chat").await;
    assert_eq!(stack.client.continuation(wake.continuation).await.unwrap(), record);
}

#[tokio::test]
async fn a_refusal_for_good_fails_at_once_and_can_be_retried() {
    let stack = Deployment::start().await;
    let host = answering(&stack, Answer::refused("no such conversation"));
    let wake = stack.ended_job_waking("bot:chat").await;
    let record = stack.reaches(wake.continuation, Failed).await;
    assert_eq!((why(&record), record.attempts.len()), (("refused", "no such conversation"), 1));

    host.always(Answer::Accepted);
    stack.client.retry_continuation(wake.continuation).await.unwrap();
    stack.reaches(wake.continuation, Delivered).await;
    assert_eq!((host.offers().len(), host.turns().len()), (2, 1));
}

#[tokio::test]
async fn not_now_spends_no_attempt_and_waits_for_the_hosts_word() {
    let stack = Deployment::with(&[("WAKELINE_BUSY_PROBE", "1h")]).await;
    let host = answering(&stack, Answer::not_now("mid-turn"));
    let wake = stack.ended_job_waking("bot:chat").await;
    for round in 1..25 {
        host.offered(round).await;
        host.become_ready();
    }
    host.offered(25).await;
    let record = stack.becomes(wake.continuation, "busy", |r| why(r) == ("busy", "mid-turn")).await;
    assert_eq!(record.attempts.len(), limits::ATTEMPTS_KEPT);
    assert_eq!(record.attempts.last().unwrap().delivery_id, host.offers()[24].delivery.id);

    // The next job's wake takes the waiting one along.
    host.always(Answer::Accepted);
    let next = stack.flush("bot:chat").await;
    assert_eq!(members(&host.turns()[0]), [wake.continuation, next.continuation]);
}

#[tokio::test]
async fn a_slow_probe_stands_behind_a_host_that_never_says_ready() {
    let stack = Deployment::with(&[("WAKELINE_BUSY_PROBE", "100ms")]).await;
    let host = answering(&stack, Answer::not_now("mid-turn"));
    let wake = stack.ended_job_waking("bot:chat").await;
    host.offered(1).await;
    host.always(Answer::Accepted);
    stack.reaches(wake.continuation, Delivered).await;
}

#[tokio::test]
async fn a_host_that_cannot_resume_fails_its_wakes_and_the_job_is_still_there_to_see() {
    let stack = Deployment::start().await;
    let old = stack.host_with(bot().unsupported("version 1 has no queue"), Script::default());
    let user = stack.user();
    let started =
        user.json(&["run", "--wake", "bot:chat", "--", "sh", "-c", "echo hi; exit 3"]).await;
    let id = started["continuation_id"].as_str().unwrap().parse().unwrap();

    let waited = user.wakeline(&["wait", started["job_id"].as_str().unwrap()]).await;
    assert!(waited.code == Some(3) && waited.stdout.contains("\nhi\n"), "{waited:?}");
    let record = stack.reaches(id, Failed).await;
    assert_eq!(why(&record), ("host_unsupported", "version 1 has no queue"));
    assert!(old.leave().await.offers().is_empty());

    let upgraded = stack.host("bot");
    stack.flush("bot:other").await;
    stack.client.retry_continuation(id).await.unwrap();
    upgraded.woken("chat", 1).await;
}

#[tokio::test]
async fn a_wake_says_that_its_host_is_offline_until_it_attaches() {
    let stack = Deployment::start().await;
    let _other = stack.host("other");
    let wake = stack.ended_job_waking("bot:chat").await;
    stack.flush("other:chat").await;
    let record = stack.client.continuation(wake.continuation).await.unwrap();
    assert_eq!((record.state, why(&record).0, record.attempts.len()), (Pending, "host_offline", 0));

    let host = stack.host("bot");
    host.woken("chat", 1).await;
    host.leave().await;
    let later = stack.ended_job_waking("bot:chat").await;
    stack.becomes(later.continuation, "offline", |record| why(record).0 == "host_offline").await;
}

#[tokio::test]
async fn a_wake_whose_host_never_comes_expires_and_says_so() {
    let stack = Deployment::with(&[("WAKELINE_WAKE_LIFE", "200ms")]).await;
    let waiting = stack.job_waking("bot:chat").await;
    let wake = stack.ended_job_waking("bot:chat").await;
    assert_eq!(
        why(&stack.reaches(wake.continuation, Failed).await),
        ("expired", "no host asked for it")
    );
    assert_eq!(stack.client.continuation(waiting.continuation).await.unwrap().state, Waiting);
}

#[tokio::test]
async fn time_with_no_dispatcher_running_is_no_part_of_a_wakes_life() {
    let mut stack = Deployment::with(&[("WAKELINE_WAKE_LIFE", "1h")]).await;
    let (young, old) =
        (stack.ended_job_waking("bot:young").await, stack.ended_job_waking("bot:old").await);
    stack.postgres.comes_to("SELECT count(*) FROM wakeline.dispatcher_runs", 1).await;
    stack.dispatcher.kill();
    // It had run for two hours, and has been off for a month.
    let past = "UPDATE wakeline.dispatcher_runs
                SET seen_at = now() - interval '720 hours', began_at = now() - interval '722 hours';
                UPDATE wakeline.continuations SET pending_since = now() - interval '720 hours'
                  - CASE conversation_id WHEN 'old' THEN 61 ELSE 50 END * interval '1 minute'";
    stack.postgres.execute(past).await.unwrap();
    stack.dispatcher.restart().await;

    assert_eq!(why(&stack.reaches(old.continuation, Failed).await).0, "expired");
    let _host = stack.host("bot");
    stack.reaches(young.continuation, Delivered).await;
}

#[tokio::test]
async fn what_a_turn_does_is_recorded_and_never_causes_another_send() {
    let stack = Deployment::with(&[("WAKELINE_SWEEP", "50ms")]).await;
    let host = stack.host("bot");
    let stories: [&[_]; 3] = [
        &[(TurnState::Started, ""), (TurnState::Finished, "")],
        &[(TurnState::Errored, "the model answered 500"), (TurnState::Started, "")],
        &[(TurnState::Queued, "the thread is closed")],
    ];
    let mut last = None;
    for (story, (state, detail)) in
        stories.into_iter().zip([stories[0][1], stories[1][0], stories[2][0]])
    {
        host.report_turns(story);
        let wake = stack.ended_job_waking("bot:chat").await;
        let turn = Some(Turn { state, detail: detail.into() });
        let reported = |record: &Continuation| record.attempts.iter().any(|one| one.turn == turn);
        assert_eq!(stack.becomes(wake.continuation, "reported", reported).await.state, Delivered);
        last = Some(wake.continuation);
    }

    // A host that restarts goes on reporting the turn that was still open.
    let script = host.crash().await;
    script.report_turns(&[(TurnState::Finished, "")]);
    let host = stack.host_with(bot(), script);
    let finished =
        |record: &Continuation| record.attempts[0].turn.as_ref().unwrap().state.is_over();
    stack.becomes(last.unwrap(), "finished", finished).await;
    stack.flush("bot:chat").await;
    assert_eq!(host.offers().len(), 4);
}

#[tokio::test]
async fn a_cancel_is_true_whenever_it_comes() {
    let stack = Deployment::start().await;
    let host = stack.host("bot");
    let early = stack.job_waking("bot:chat").await;
    let record = stack.client.cancel_continuation(early.continuation).await.unwrap();
    assert_eq!((record.state, why(&record).0), (Cancelled, "cancelled_by_user"));
    stack.end(early.job, 1).await;

    for (n, (answer, end)) in [(Answer::not_now("busy"), Cancelled), (Answer::Accepted, Delivered)]
        .into_iter()
        .enumerate()
    {
        let go_on = Arc::new(Notify::new());
        let gate = go_on.clone();
        host.answer_with(move |_| {
            let (gate, answer) = (gate.clone(), answer.clone());
            async move {
                gate.notified().await;
                answer
            }
        });
        let wake = stack.ended_job_waking("bot:chat").await;
        host.offered(n + 1).await;
        let record = stack.client.cancel_continuation(wake.continuation).await.unwrap();
        assert_eq!((record.state, record.cancel_requested), (Claimed, true));
        go_on.notify_one();
        stack.reaches(wake.continuation, end).await;
    }
    let delivered = host.turns()[0].members[0].continuation_id;
    let late = stack.client.cancel_continuation(delivered).await.unwrap_err();
    assert_eq!(late.reason(), Some("NOT_CANCELLABLE"));
    assert_eq!((host.offers().len(), host.turns().len()), (2, 1));
}

#[tokio::test]
async fn a_slow_start_keeps_its_claim_by_renewing_it() {
    // A renewal may be two thirds of a lease late, which must be more than a stall.
    let stack =
        Deployment::with(&[("WAKELINE_CLAIM_LEASE", "9s"), ("WAKELINE_SWEEP", "50ms")]).await;
    let host = stack.host("bot");
    host.answer_with(|_| async {
        tokio::time::sleep(Duration::from_secs(11)).await;
        Answer::Accepted
    });
    stack.flush("bot:chat").await;
    let doubted = "SELECT count(*) FROM wakeline.deliveries WHERE doubted_at IS NOT NULL";
    assert_eq!(stack.postgres.number(doubted).await, 0);
}

#[tokio::test]
async fn a_start_that_hangs_becomes_unknown_so_that_a_person_can_settle_it() {
    let stack = Deployment::start().await;
    let options = HostOptions::new("bot".parse().unwrap());
    let script = wakeline_harness::Script::default();
    script.answer_with(|_| std::future::pending());
    let _host =
        stack.host_with(options.start_deadline(std::time::Duration::from_millis(50)), script);
    let wake = stack.ended_job_waking("bot:chat").await;
    let record = stack.reaches(wake.continuation, DeliveryUnknown).await;
    assert!(record.detail.contains("took too long"), "{record:?}");
}
