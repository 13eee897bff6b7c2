//! The SDKs' examples as replicas. Each language takes over from the one before it.

use futures::future::join_all;
use sqlx::Connection;
use wakeline_client::{ContinuationState::Delivered, DeliveryState, Ledger, PostgresLedger};
use wakeline_harness::{
    Flow, Proxy, Service, Signal, Upstream, eventually,
    languages::{LANGUAGES, Language},
    when,
};

use super::scene::{SHORT_LEASE, Scene};

const OWN_TURNS: &str = "postgres_host";

fn pairs() -> impl Iterator<Item = (Language, Language)> {
    LANGUAGES.into_iter().zip(LANGUAGES.into_iter().cycle().skip(1))
}

fn reply(term: u32) -> [Option<String>; 1] {
    [Some(term.to_string())]
}

#[tokio::test]
async fn a_replica_that_starts_during_a_turn_leaves_it_to_its_owner_which_drains() {
    let scene = Scene::with(&[]).await;
    for (first, second) in pairs() {
        let mut owner = scene.replica(first, OWN_TURNS).await;
        scene.withholds_replies(true);
        let wake = scene.ended_job_waking("chats:a").await;
        scene.is_posted(wake, 1).await;
        let newcomer = scene.replica(second, OWN_TURNS).await;
        owner.signal(Signal::TERM);
        // Its welcome, with any open turns, comes before its first offer.
        let later = scene.ended_job_waking("chats:b").await;
        scene.is_posted(later, 1).await;
        scene.withholds_replies(false);

        assert!(owner.exits().await.success(), "{}", owner.log());
        for wake in [wake, later] {
            scene.turn_finishes(wake).await;
            assert_eq!(scene.terms(wake), [1], "{first:?}, then {second:?}");
            assert_eq!(scene.replies(wake).await, reply(1));
        }
        drop(newcomer);
        scene.all_have_left().await;
    }
}

#[tokio::test]
async fn one_survivor_takes_over_from_an_owner_that_dies_or_freezes_in_mid_turn() {
    let scene = Scene::with(&SHORT_LEASE).await;
    for (first, second) in pairs() {
        for fault in [Signal::KILL, Signal::STOP] {
            let mut owner = scene.replica(first, OWN_TURNS).await;
            scene.withholds_replies(true);
            let wake = scene.ended_job_waking("chats:a").await;
            scene.is_posted(wake, 1).await;
            let survivors =
                [scene.replica(second, OWN_TURNS).await, scene.replica(second, OWN_TURNS).await];
            owner.signal(fault);
            scene.is_posted(wake, 2).await;
            if fault == Signal::STOP {
                owner.signal(Signal::CONT);
                eventually("it hang up", async || when(scene.open_posts(), |it| *it == 1)).await;
            }
            scene.withholds_replies(false);

            scene.turn_finishes(wake).await;
            assert_eq!(scene.terms(wake), [1, 2], "{first:?}, then {second:?}");
            assert_eq!(scene.replies(wake).await, reply(2));
            drop((owner, survivors));
            scene.all_have_left().await;
        }
    }
}

#[tokio::test]
async fn a_replica_that_dies_on_either_side_of_storing_the_message_leaves_one_turn() {
    let scene = Scene::with(&SHORT_LEASE).await;
    for (first, second) in pairs() {
        for is_stored in [false, true] {
            let link = Proxy::to(Upstream::Tcp(scene.dispatcher.address())).await;
            let mut command = first.command(&scene.user, OWN_TURNS);
            command.env("WAKELINE_DISPATCHER_URL", link.url());
            let mut doomed = scene.attaches(command).await;
            let mut connection = scene.database.acquire().await.unwrap();
            let mut lock = connection.begin().await.unwrap();
            sqlx::query("LOCK messages IN SHARE MODE").execute(&mut *lock).await.unwrap();
            let wake = scene.ended_job_waking("chats:a").await;
            let waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'relation'";
            scene.postgres.comes_to(waiting, 1).await;
            link.requests(Flow::Blackhole);
            if !is_stored {
                doomed.kill();
            }
            lock.rollback().await.unwrap();
            let stored = async || when(scene.replies(wake).await, |it| it.is_empty() != is_stored);
            eventually("the message", stored).await;
            doomed.kill();
            link.cut();

            let mut survivors = Vec::new();
            for language in [first, second, second] {
                survivors.push(scene.replica(language, OWN_TURNS).await);
            }
            let record = scene.turn_finishes(wake).await;
            assert_eq!(record.attempts.len(), if is_stored { 1 } else { 2 }, "{record:#?}");
            let terms = scene.terms(wake);
            assert_eq!(terms.len(), 1, "{first:?}, then {second:?}: {terms:?}");
            assert_eq!(scene.replies(wake).await, reply(terms[0]));
            drop(survivors);
            scene.all_have_left().await;
        }
    }
}

#[tokio::test]
async fn with_only_wakelines_ledger_a_replica_that_dies_before_it_begins_leaves_one_turn() {
    let scene = Scene::with(&[]).await;
    for (first, second) in pairs() {
        let mut doomed = scene.replica(first, "http_host").await;
        scene.flush("my-agent:a").await;
        doomed.signal(Signal::STOP);
        let wake = scene.ended_job_waking("my-agent:a").await;
        scene.becomes(wake.continuation, "claimed", |it| !it.attempts.is_empty()).await;
        let survivor = scene.replica(second, "http_host").await;
        doomed.kill();

        let record = scene.reaches(wake.continuation, Delivered).await;
        assert_eq!(record.attempts[0].state, DeliveryState::NotStarted);
        assert_eq!(scene.terms(wake).len(), 1);
        drop(survivor);
        scene.all_have_left().await;
    }
}

#[tokio::test]
async fn the_readmes_host_finishes_the_start_that_a_sigterm_finds_it_in() {
    let scene = Scene::with(&[]).await;
    for language in LANGUAGES {
        let mut host = scene.replica(language, "http_host").await;
        scene.withholds_replies(true);
        let wake = scene.ended_job_waking("my-agent:a").await;
        scene.is_posted(wake, 1).await;
        host.signal(Signal::TERM);
        scene.withholds_replies(false);

        assert!(host.exits().await.success(), "{}", host.log());
        let record = scene.client.continuation(wake.continuation).await.unwrap();
        assert_eq!((record.state, scene.terms(wake).len()), (Delivered, 1), "{language:?}");
        scene.all_have_left().await;
    }
}

#[tokio::test]
async fn a_turn_outlasts_an_outage_of_the_hosts_database() {
    let scene = Scene::with(&[]).await;
    for language in LANGUAGES {
        let host = scene.replica(language, OWN_TURNS).await;
        scene.withholds_replies(true);
        let wake = scene.ended_job_waking("chats:a").await;
        scene.is_posted(wake, 1).await;
        scene.loses_the_hosts_database_while(|| scene.withholds_replies(false)).await;

        scene.turn_finishes(wake).await;
        assert_eq!(scene.replies(wake).await, reply(1), "{language:?}");
        drop(host);
        scene.all_have_left().await;
    }
}

#[tokio::test]
async fn an_owner_whose_dispatcher_loses_postgres_is_hung_up_on() {
    let scene = Scene::with(&SHORT_LEASE).await;
    let (database, url) = scene.postgres.through_proxy("dispatcher").await;
    let ailing = Service::spawn("dispatcher", &url, &SHORT_LEASE);
    ailing.logs("listening on", 1).await;
    let link = Proxy::to(Upstream::Tcp(ailing.address())).await;
    let mut command = Language::Rust.command(&scene.user, OWN_TURNS);
    command.env("WAKELINE_DISPATCHER_URL", link.url());
    let _owner = scene.attaches(command).await;
    scene.withholds_replies(true);
    let wake = scene.ended_job_waking("chats:a").await;
    scene.is_posted(wake, 1).await;

    link.redirect(Upstream::Tcp(scene.dispatcher.address()));
    database.refuse();
    // By the lease, or by whichever of the stream's own statements fails first.
    ailing.logs("a host left", 1).await;
    scene.withholds_replies(false);
    scene.turn_finishes(wake).await;
    assert_eq!(scene.terms(wake), [1]);
}

#[tokio::test]
async fn a_record_outside_a_transaction_is_refused() {
    let scene = Scene::with(&[]).await;
    Ledger::in_database(PostgresLedger(scene.database.clone())).await.unwrap();
    let host = scene.host("bot");
    scene.flush("bot:chat").await;
    let mut connection = scene.database.acquire().await.unwrap();
    let refusal = PostgresLedger::record(&mut connection, &host.turns()[0]).await.unwrap_err();
    assert!(refusal.to_string().contains("only be used in transaction blocks"), "{refusal}");
}

#[tokio::test]
async fn a_replica_that_is_full_of_turns_leaves_the_next_wake_pending() {
    let scene = Scene::with(&[]).await;
    for language in LANGUAGES {
        scene.withholds_replies(true);
        let wake = async |chat| scene.ended_job_waking(&format!("chats:{chat}")).await;
        let wakes = join_all((0..65).map(wake)).await;
        let host = scene.replica(language, OWN_TURNS).await;
        eventually("64 turns", async || when(scene.open_posts(), |posts| *posts >= 64)).await;
        let pending = "SELECT count(*) FROM wakeline.continuations WHERE state = 'pending'";
        assert_eq!(scene.postgres.number(pending).await, 1, "{language:?}");

        scene.withholds_replies(false);
        join_all(wakes.into_iter().map(|wake| scene.turn_finishes(wake))).await;
        drop(host);
        scene.all_have_left().await;
    }
}
