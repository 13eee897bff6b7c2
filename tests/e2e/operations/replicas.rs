//! Several replicas of each service, with no leader, and the streams between them.

use wakeline_client::ContinuationState::Delivered;
use wakeline_harness::{Deployment, Flow, Postgres, Proxy, Service, Upstream};

use super::load::{client_of, each_woke_once, end_a_job, host_on};

#[tokio::test]
async fn ten_replicas_that_start_on_an_empty_database_apply_each_migration_once() {
    let postgres = Postgres::start().await;
    // A starting gate. It is the migrators' own lock, since they give up any other after 2 s.
    let turn = "SELECT pg_advisory_xact_lock(x'77616b656c696e65'::bigint)";
    let gate = postgres.hold_open(turn).await;
    let names = ["job-events", "dispatcher"].repeat(5);
    let replicas: Vec<_> =
        names.into_iter().map(|name| Service::spawn(name, &postgres.url(), &[])).collect();
    let waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'";
    postgres.comes_to(waiting, 10).await;
    drop(gate);

    for replica in &replicas {
        replica.logs("listening on", 1).await;
    }
    let applied: usize = replicas.iter().map(|one| one.log().matches("migrated").count()).sum();
    assert_eq!(applied as i64, postgres.number("SELECT count(*) FROM wakeline.migrations").await);
    for (n, pair) in replicas.chunks(2).enumerate() {
        let client = client_of(&pair[0].url(), &pair[1].url());
        let host = host_on(&client, &format!("bot-{n}"));
        let wake = end_a_job(&client, &format!("bot-{n}:chat")).await;
        each_woke_once(&client, &[&host], &[wake]).await;
    }
}

#[tokio::test]
async fn a_wake_reported_at_any_replica_reaches_its_host_without_a_sweep() {
    let postgres = Postgres::start().await;
    postgres.migrate().await;
    let no_sweep = ("WAKELINE_SWEEP", "1h");
    let job_events =
        [(); 2].map(|()| Service::spawn("job-events", &postgres.url_as("job-events"), &[no_sweep]));
    let peers = format!("{},{}", job_events[0].address(), job_events[1].address());
    let settings = [no_sweep, ("WAKELINE_JOB_EVENTS", &peers)];
    let dispatchers =
        [(); 2].map(|()| Service::spawn("dispatcher", &postgres.url_as("dispatcher"), &settings));

    for (dispatcher, name) in dispatchers.iter().zip(["left", "right"]) {
        dispatcher.logs("watching job-events", 2).await;
        let clients = job_events.each_ref().map(|one| client_of(&one.url(), &dispatcher.url()));
        let host = host_on(&clients[0], name);
        let mut wakes = Vec::new();
        // Attaching and settling make the dispatcher look too, so one round could be luck.
        for client in clients.iter().cycle().take(10) {
            wakes.push(end_a_job(client, &format!("{name}:chat")).await);
            each_woke_once(client, &[&host], &wakes).await;
        }
    }
}

/// Notes when each of the dispatcher's sweeps begins, by the statement that looks for lapsed claims.
const NOTE_SWEEPS: &str = "
    CREATE TABLE wakeline.sweeps (began_at timestamptz);
    CREATE FUNCTION note_sweep() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS
      'BEGIN INSERT INTO wakeline.sweeps VALUES (now()); RETURN NULL; END';
    CREATE TRIGGER note_sweep AFTER UPDATE ON wakeline.deliveries
      WHEN (current_query() LIKE '%deliveries.lapse%') EXECUTE FUNCTION note_sweep()";

#[tokio::test]
async fn with_the_streams_between_services_cut_every_wake_is_claimed_within_two_sweeps() {
    let mut stack = Deployment::start().await;
    stack.postgres.execute(NOTE_SWEEPS).await.unwrap();
    let link = Proxy::to(Upstream::Tcp(stack.job_events.address())).await;
    stack.dispatcher.logs("watching job-events", 1).await;
    stack.dispatcher.set("WAKELINE_JOB_EVENTS", &link.address().to_string());
    stack.dispatcher.restart().await;
    stack.dispatcher.logs(&format!("watching job-events address={}", link.address()), 1).await;
    let host = stack.host("bot");
    let mut wakes = vec![stack.flush("bot:chat").await];

    let cuts: [fn(&Proxy); 2] = [|link| link.both_ways(Flow::Blackhole), Proxy::refuse];
    for cut in cuts {
        cut(&link);
        for _ in 0..20 {
            wakes.push(stack.ended_job_waking(&format!("bot:{}", wakes.len())).await);
        }
        let began = "SELECT count(*) FROM wakeline.sweeps";
        let before = stack.postgres.number(began).await;
        let last = stack.reaches(wakes.last().unwrap().continuation, Delivered).await;
        let by_the_claim = format!("{began} WHERE began_at < '{}'", last.attempts[0].claimed_at);
        // One may have been under way, and so not yet counted.
        assert!(stack.postgres.number(&by_the_claim).await <= before + 1 + 2);
        each_woke_once(&stack.client, &[&host], &wakes).await;
    }
    assert!(stack.postgres.number("SELECT count(*) FROM wakeline.sweeps").await > 0);
}
