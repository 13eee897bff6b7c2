//! Wakes that wait for the other jobs of their group, or for a call that may take their place.

use std::time::Duration;

use futures::future::join_all;
use wakeline_client::{ContinuationState::*, *};
use wakeline_harness::{Deployment, Ticket};

const MINUTE: Duration = Duration::from_secs(60);

async fn member(stack: &Deployment, chat: &str, group: &str, fail_fast: bool) -> Ticket {
    let conversation = chat.parse::<Conversation>().unwrap();
    let spec = ContinuationSpec { group: group.parse().ok(), fail_fast, ..conversation.into() };
    let job = NewJob::new(JobId::random().to_string().parse().unwrap()).wake(spec);
    let created = stack.client.create_job(job).await.unwrap();
    Ticket { job: created.job.id, continuation: created.registrations[0].id }
}

async fn waits_for(stack: &Deployment, ticket: &Ticket, reason: &str) {
    // A wake that is due later has come and gone, so this one has been passed over.
    stack.flush("bot:chat").await;
    let record = stack.client.continuation(ticket.continuation).await.unwrap();
    assert_eq!((record.state, record.reason.as_deref()), (Pending, Some(reason)));
}

async fn shared_turn(stack: &Deployment, tickets: &[&Ticket]) {
    let delivered =
        join_all(tickets.iter().map(|it| stack.reaches(it.continuation, Delivered))).await;
    let deliveries =
        Vec::from_iter(delivered.iter().map(|it| it.attempts.last().unwrap().delivery_id));
    assert!(deliveries.iter().all(|it| *it == deliveries[0]), "{delivered:#?}");
}

#[tokio::test]
async fn a_group_gives_one_turn_when_its_last_job_ends_and_holds_up_nothing_else() {
    let mut stack = Deployment::start().await;
    let _host = stack.host("bot");
    let [first, second, dropped] = [(); 3].map(|()| member(&stack, "bot:chat", "ci", false));
    let (first, second, dropped) = tokio::join!(first, second, dropped);
    let _elsewhere = (
        member(&stack, "bot:other", "ci", false).await,
        member(&stack, "bot:chat", "CI", false).await,
    );
    stack.end(first.job, 1).await;
    waits_for(&stack, &first, "group").await;
    stack.dispatcher.kill();
    stack.end(second.job, 0).await;
    stack.dispatcher.restart().await;
    waits_for(&stack, &second, "group").await;

    stack.client.stop_job_from(dropped.job, &"bot:chat".parse().unwrap()).await.unwrap();
    shared_turn(&stack, &[&first, &second]).await;
}

#[tokio::test]
async fn the_first_failure_gives_the_turn_at_once_and_the_rest_share_another() {
    let stack = Deployment::start().await;
    let _host = stack.host("bot");
    let all = join_all((0..4).map(|_| member(&stack, "bot:chat", "ci", true))).await;
    stack.end(all[0].job, 0).await;
    waits_for(&stack, &all[0], "group").await;
    stack.end(all[1].job, 1).await;
    shared_turn(&stack, &[&all[0], &all[1]]).await;

    stack.end(all[2].job, 0).await;
    waits_for(&stack, &all[2], "group").await;
    stack.end(all[3].job, 0).await;
    shared_turn(&stack, &[&all[2], &all[3]]).await;
}

#[tokio::test]
async fn jobs_of_a_group_that_end_together_never_give_two_turns() {
    let stack = Deployment::start().await;
    let host = stack.host("bot");
    let race = async |n| {
        let chat = format!("bot:{n}");
        let all = join_all((0..5).map(|_| member(&stack, &chat, "ci", false))).await;
        join_all(all.iter().map(|it| stack.end(it.job, 0))).await;
        shared_turn(&stack, &Vec::from_iter(&all)).await;
    };
    join_all((0..40).map(race)).await;
    assert_eq!(host.turns().len(), 40);
}

#[tokio::test]
async fn a_deferred_wake_comes_when_it_is_let_go_or_its_time_is_up_unless_it_was_read() {
    let stack = Deployment::start().await;
    let (client, chat, host) = (&stack.client, "bot:chat".parse().unwrap(), stack.host("bot"));
    let mut all = Vec::new();
    for _ in 0..3 {
        let ticket = stack.job_waking("bot:chat").await;
        assert_eq!(client.defer_wake(ticket.job, &chat, 5 * MINUTE).await.unwrap(), Some(Waiting));
        stack.end(ticket.job, 1).await;
        waits_for(&stack, &ticket, "deferred").await;
        all.push(ticket);
    }
    assert_eq!(client.mark_job_read(all[0].job, &chat).await.unwrap(), Some(Cancelled));
    for (ticket, time) in [(&all[1], Duration::ZERO), (&all[2], Duration::from_millis(200))] {
        assert_eq!(client.defer_wake(ticket.job, &chat, time).await.unwrap(), Some(Pending));
        stack.reaches(ticket.continuation, Delivered).await;
        assert_eq!(client.defer_wake(ticket.job, &chat, MINUTE).await.unwrap(), Some(Delivered));
    }
    assert!(host.offers().iter().all(|it| !it.text.contains(&all[0].job.to_string())));

    let too_long = client.defer_wake(all[0].job, &chat, 6 * MINUTE).await.unwrap_err();
    assert!(too_long.to_string().contains("at most 5 minutes"), "{too_long}");
    assert!(client.defer_wake(JobId::random(), &chat, MINUTE).await.unwrap_err().is_not_found());
}
