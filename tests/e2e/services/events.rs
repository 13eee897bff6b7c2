//! A job's first ending is final, and a bad event costs only itself.

use std::time::Duration;

use futures::{StreamExt, future::join_all, stream};
use tonic::Code;
use wakeline_client::{ContinuationState::Delivered, *};
use wakeline_harness::Deployment;
use wakeline_proto::v1::{self, event_result, job_service_client::JobServiceClient};

use super::raw_host::authorized;

fn ending(job: JobId, exit_code: i32, output: &str) -> JobEvent {
    let evidence = Evidence { stdout: output.into(), ..Evidence::default() };
    JobEvent::ended(job, Outcome::exited(exit_code), evidence)
}

#[tokio::test]
async fn a_replayed_ending_keeps_the_first_outcome_and_wakes_once() {
    let stack = Deployment::start().await;
    let host = stack.host("bot");
    let wake = stack.job_waking("bot:chat").await;
    stack.client.report_job(ending(wake.job, 7, "first")).await.unwrap();
    let first = stack.client.job(wake.job).await.unwrap();

    let replays = (0..100).map(|n| {
        let duration = Some(Duration::from_secs(n as u64));
        let outcome = Outcome { duration, ..Outcome::exited(if n % 2 == 0 { 7 } else { n + 7 }) };
        stack.client.report_job(JobEvent::ended(wake.job, outcome, Evidence::default()))
    });
    for (n, receipt) in join_all(replays).await.into_iter().enumerate() {
        let expected = if n % 2 == 0 { Disposition::Stale } else { Disposition::Noted };
        assert_eq!(receipt.unwrap().disposition, expected);
    }

    let job = stack.client.job(wake.job).await.unwrap();
    assert_eq!(job.notes.len(), limits::NOTES);
    assert_eq!(Job { notes: Vec::new(), ..job }, first);
    let of_job = ContinuationFilter { job_id: Some(wake.job), ..Default::default() };
    let records = stack.client.continuations(of_job, PageRequest::default()).await.unwrap().items;
    assert_eq!(records.len(), 1);
    assert_eq!(stack.reaches(wake.continuation, Delivered).await.job_version, Some(first.version));
    stack.flush("bot:chat").await;
    let turns = host.turns();
    assert_eq!(turns.len(), 2);
    assert_eq!(turns[0].members, [Member::new(wake.continuation, first.envelope().unwrap())]);
}

#[tokio::test]
async fn endings_that_race_agree_on_one_winner() {
    let stack = Deployment::start().await;
    let wake = stack.job_waking("bot:chat").await;
    let endings =
        (1..=40).map(|code| stack.client.report_job(ending(wake.job, code, &code.to_string())));
    let receipts = join_all(endings).await.into_iter().map(Result::unwrap);
    let recorded = |(_, receipt): &(i32, Receipt)| receipt.disposition == Disposition::Recorded;
    let [(winner, _)] = (1..).zip(receipts).filter(recorded).collect::<Vec<_>>()[..] else {
        panic!("not exactly one ending was recorded");
    };
    let job = stack.client.job(wake.job).await.unwrap();
    assert_eq!(job.outcome.unwrap().exit_code, Some(winner));
    assert_eq!(job.evidence.unwrap().stdout.text.trim(), winner.to_string());
}

#[tokio::test]
async fn another_executions_events_change_nothing() {
    let stack = Deployment::start().await;
    let (ours, theirs): (ExecutionId, ExecutionId) = ("a".parse().unwrap(), "b".parse().unwrap());
    let job = NewJob { execution_id: Some(ours.clone()), ..NewJob::new("k".parse().unwrap()) };
    let id = stack.client.create_job(job).await.unwrap().job.id;

    let story = [
        (ending(id, 0, "").from_execution(theirs, 9), Disposition::Fenced, JobState::Queued),
        (ending(id, 0, ""), Disposition::Fenced, JobState::Queued),
        (
            JobEvent::started(id).from_execution(ours.clone(), 1),
            Disposition::Recorded,
            JobState::Running,
        ),
        (
            ending(id, 2, "").from_execution(ours.clone(), 2),
            Disposition::Recorded,
            JobState::Failed,
        ),
        (JobEvent::started(id).from_execution(ours, 1), Disposition::Stale, JobState::Failed),
    ];
    for (event, disposition, state) in story {
        let receipt = stack.client.report_job(event).await.unwrap();
        assert_eq!((receipt.disposition, receipt.state), (disposition, state));
    }
    assert!(stack.client.job(id).await.unwrap().started_at.is_some());
}

#[tokio::test]
async fn a_nul_in_output_is_recorded_and_a_nul_in_an_id_is_refused_alone() {
    let stack = Deployment::start().await;
    let hundred = async || join_all((0..100).map(|_| stack.job_waking("bot:chat"))).await;

    let tickets = hundred().await;
    let output = |n| if n == 42 { "before\0after" } else { "plain" };
    let events: Vec<_> =
        tickets.iter().enumerate().map(|(n, t)| ending(t.job, 1, output(n))).collect();
    let receipts = stack.client.publish_job_events(stream::iter(events)).await.unwrap();
    let dispositions: Vec<_> = receipts.map(|receipt| receipt.unwrap().disposition).collect().await;
    assert_eq!(dispositions, [Disposition::Recorded; 100]);
    let stored = stack.client.job(tickets[42].job).await.unwrap().evidence.unwrap().stdout;
    assert_eq!(stored.text.trim(), "beforeafter");

    let tickets = hundred().await;
    let mut events: Vec<v1::JobEvent> =
        tickets.iter().map(|t| ending(t.job, 1, "").into()).collect();
    events[7].job_id.insert(4, '\0');
    events[8].execution_id = "a\0b".into();
    events[9].job_id = JobId::random().to_string();
    let mut service = JobServiceClient::new(stack.job_events.channel());
    let requests = authorized(stream::iter([v1::PublishJobEventsRequest { events }]));
    let mut responses = service.publish_job_events(requests).await.unwrap().into_inner();
    let results = responses.message().await.unwrap().unwrap().results;
    assert_eq!(results.len(), 100);
    let rejected =
        results.into_iter().enumerate().filter_map(|(n, one)| match one.result.unwrap() {
            event_result::Result::Receipt(_) => None,
            event_result::Result::Rejection(why) => Some((n, Code::from_i32(why.code), why.field)),
        });
    let expected = [
        (7, Code::InvalidArgument, "job_id".to_owned()),
        (8, Code::InvalidArgument, "execution_id".to_owned()),
        (9, Code::NotFound, String::new()),
    ];
    assert_eq!(rejected.collect::<Vec<_>>(), expected);
    let open = JobFilter { states: vec![JobState::Queued], ..JobFilter::default() };
    assert_eq!(stack.client.jobs(open, PageRequest::default()).await.unwrap().items.len(), 3);
}

#[tokio::test]
async fn a_row_that_postgres_refuses_does_not_fail_its_neighbours() {
    let stack = Deployment::start().await;
    let unlucky = "ALTER TABLE wakeline.jobs ADD CHECK (exit_code <> 13)";
    stack.postgres.execute(unlucky).await.unwrap();
    let tickets = join_all((0..30).map(|_| stack.job_waking("bot:chat"))).await;
    let events: Vec<_> = (0..).zip(&tickets).map(|(code, t)| ending(t.job, code, "")).collect();
    let results: Vec<_> =
        stack.client.publish_job_events(stream::iter(events)).await.unwrap().collect().await;
    let failed: Vec<_> = (0..30).filter(|&n| results[n].is_err()).collect();
    assert_eq!(failed, [13]);
}

#[tokio::test]
async fn the_service_cleans_and_redacts_what_any_caller_sends() {
    let stack = Deployment::start().await;
    let key = ["ghp_", "Zx9Qm2Lr7Tk4", "Vb8Nw3Ys6Hd1", "Jf5Gc0Pa2Ue7"].concat();
    let script = wakeline_harness::Script::default();
    script.always(Answer::refused(format!("my token {key} is wrong")));
    let host = stack.host_with(HostOptions::new("bot".parse().unwrap()), script);

    let job =
        NewJob { command: format!("deploy --with {key}"), ..NewJob::new("k".parse().unwrap()) };
    let job = job.label(format!("\x1b[31m{key}")).wake("bot:chat".parse::<Conversation>().unwrap());
    let created = stack.client.create_job(job).await.unwrap();
    let uri = format!("https://ci.test/log?token={key}");
    let evidence = Evidence {
        stdout: format!("{}\x1b[1m{}\r\n", &key[..10], &key[10..]).as_str().into(),
        stderr: "line\n".repeat(1000).as_str().into(),
        validations: vec![Validation {
            failed: 1,
            failing: vec![key.clone()],
            ..Default::default()
        }],
        artifacts: vec![Artifact { uri, name: key.clone(), ..Artifact::default() }],
        ..Evidence::default()
    };
    for code in [1, 2] {
        let outcome = Outcome::exited(code).because("AUTH", format!("refused {key}"));
        stack
            .client
            .report_job(JobEvent::ended(created.job.id, outcome, evidence.clone()))
            .await
            .unwrap();
    }

    stack.reaches(created.registrations[0].id, ContinuationState::Failed).await;
    let wake = host.offers().remove(0);
    assert_eq!(wake.members[0].envelope.evidence.stderr.omitted_lines, 960);
    let logs = stack.job_events.log() + &stack.dispatcher.log();
    for seen in [format!("{wake:?}"), stack.postgres.dump().await, logs] {
        assert!(!seen.contains(&key[10..]) && !seen.contains("[31m"), "{seen}");
    }
}

#[tokio::test]
async fn output_whose_stream_ends_without_its_event_ends_no_job() {
    let stack = Deployment::start().await;
    let job = stack.job_waking("bot:chat").await.job;
    let piece = |event: Option<JobEvent>| v1::ReportJobOutputRequest {
        event: event.map(Into::into),
        stdout: b"error: half ".into(),
        stderr: Vec::new(),
        ..Default::default()
    };
    let send = async |pieces: Vec<_>| {
        let mut service = JobServiceClient::new(stack.job_events.channel());
        service.report_job_output(authorized(stream::iter(pieces))).await
    };
    for last in [None, Some(JobEvent::started(job))] {
        let refusal = send(vec![piece(None), piece(last)]).await.unwrap_err();
        assert_eq!(refusal.code(), Code::InvalidArgument, "{refusal}");
    }
    assert_eq!(stack.client.job(job).await.unwrap().state, JobState::Queued);

    send(vec![piece(None), piece(Some(ending(job, 1, "")))]).await.unwrap();
    let evidence = stack.client.job(job).await.unwrap().evidence.unwrap();
    assert_eq!(evidence.stdout.text, "error: half error: half ");
}

#[tokio::test]
async fn an_event_too_large_for_any_message_is_refused_alone() {
    let stack = Deployment::start().await;
    let tickets = join_all((0..3).map(|_| stack.job_waking("bot:chat"))).await;
    let outputs = ["small".to_owned(), "x".repeat(5 << 20), "small".to_owned()];
    let events: Vec<_> =
        tickets.iter().zip(outputs).map(|(t, out)| ending(t.job, 1, &out)).collect();
    let results: Vec<_> =
        stack.client.publish_job_events(stream::iter(events)).await.unwrap().collect().await;
    let fields: Vec<_> = results.iter().map(|one| one.as_ref().err().map(Error::field)).collect();
    assert_eq!(fields, [None, Some(Some("ended")), None]);
}

#[tokio::test]
async fn evidence_that_cannot_be_read_costs_no_wake() {
    let stack = Deployment::start().await;
    let damaged = stack.ended_job_waking("bot:damaged").await;
    let damage = "WITH old AS (DELETE FROM wakeline.job_evidence RETURNING tenant, job_id)
                  INSERT INTO wakeline.job_evidence (tenant, job_id, evidence)
                  SELECT tenant, job_id, '\\xff' FROM old";
    stack.postgres.execute(damage).await.unwrap();
    let sound = stack.ended_job_waking("bot:sound").await;

    let _host = stack.host("bot");
    for wake in [damaged, sound] {
        let record = stack.reaches(wake.continuation, ContinuationState::Delivered).await;
        assert_eq!(record.attempts.len(), 1);
    }
}
