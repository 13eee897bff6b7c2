//! News of a job that is still running.

use futures::future::join_all;
use wakeline_client::{ContinuationState::*, *};
use wakeline_harness::Deployment;

async fn check_in(stack: &Deployment, job: JobId, said: CheckIn) -> Disposition {
    stack.client.report_job(JobEvent::checked_in(job, said)).await.unwrap().disposition
}

async fn wake_of_news(stack: &Deployment, job: JobId) -> ContinuationId {
    let news = stack.client.job(job).await.unwrap().news[0].id;
    let filter = ContinuationFilter { job_id: Some(news), ..Default::default() };
    stack.client.continuations(filter, PageRequest::default()).await.unwrap().items[0].id
}

#[tokio::test]
async fn each_kind_wakes_once_however_often_it_is_reported_and_none_after_the_end() {
    let stack = Deployment::start().await;
    let (host, ticket) = (stack.host("bot"), stack.job_waking("bot:chat").await);
    join_all((0..8).map(|_| check_in(&stack, ticket.job, CheckIn::quiet("for 10m")))).await;
    host.woken("chat", 1).await;
    join_all((0..8).map(|_| check_in(&stack, ticket.job, CheckIn::ready("up")))).await;
    host.woken("chat", 2).await;
    stack.end(ticket.job, 0).await;
    stack.reaches(ticket.continuation, Delivered).await;
    let members = host.turns().into_iter().flat_map(|turn| turn.members);
    let told = Vec::from_iter(members.map(|it| (it.envelope.work_id(), it.envelope.status())));
    assert_eq!(told, ["quiet", "ready", "succeeded"].map(|status| (ticket.job, status)));

    let ended = stack.ended_job_waking("bot:other").await.job;
    assert_eq!(check_in(&stack, ended, CheckIn::ready("up")).await, Disposition::Stale);
    assert_eq!(stack.client.job(ended).await.unwrap().news, []);
}

#[tokio::test]
async fn the_end_takes_the_place_of_a_check_in_that_has_not_begun_its_turn() {
    let stack = Deployment::start().await;
    let host = stack.host("bot");
    stack.client.pause_conversation(&"bot:paused".parse().unwrap()).await.unwrap();
    let paused = stack.job_waking("bot:paused").await;
    check_in(&stack, paused.job, CheckIn::ready("up")).await;

    // This one is with its host when the job ends, and comes back.
    let (offered, gate) =
        (stack.job_waking("bot:busy").await, std::sync::Arc::new(tokio::sync::Notify::new()));
    let held = gate.clone();
    host.answer_with(move |wake| {
        let held = held.clone();
        async move {
            if !wake.text.contains("is ready") {
                return Answer::Accepted;
            }
            held.notified().await;
            Answer::not_now("mid-turn")
        }
    });
    check_in(&stack, offered.job, CheckIn::ready("up")).await;
    host.offered(1).await;
    for ticket in [&paused, &offered] {
        stack.end(ticket.job, 1).await;
    }
    gate.notify_one();
    host.become_ready();
    stack.client.resume_conversation(&"bot:paused".parse().unwrap()).await.unwrap();

    for ticket in [paused, offered] {
        stack.reaches(ticket.continuation, Delivered).await;
        let superseded = stack.reaches(wake_of_news(&stack, ticket.job).await, Cancelled).await;
        assert_eq!(superseded.reason.as_deref(), Some("duplicate"));
    }
    assert!(
        host.turns().iter().all(|turn| turn.members.len() == 1 && turn.text.contains("failed"))
    );
}
