//! The manual's procedure for restoring a backup, as it is written there.

use std::fs;

use wakeline_client::{ContinuationState::*, *};
use wakeline_harness::{Ran, in_repository, languages::LANGUAGES};

use super::scene::{SHORT_LEASE, Scene};

/// Runs the commands under a heading, with these words after the last.
async fn follow(scene: &Scene, heading: &str, more: &str) -> Ran {
    let manual = fs::read_to_string(in_repository("docs/operations.md")).unwrap();
    let section = manual.split("\n## ").find(|it| it.starts_with(heading)).unwrap();
    let blocks = section.split("```sh\n").skip(1).map(|it| it.split("```").next().unwrap());
    let mut shell = scene.user.command("/bin/sh");
    let programs = scene.postgres.program("pg_dump");
    let path = format!("{}:{}", programs.parent().unwrap().display(), scene.user.bin().display());
    shell.env("PATH", path).env("WAKELINE_DATABASE_URL", scene.postgres.url());
    shell.args(["-ec", &format!("{} {more}", String::from_iter(blocks).trim_end())]);
    Ran::of(shell).await
}

async fn back_up(scene: &Scene) {
    follow(scene, "Backups", "").await.ok();
}

async fn restore(scene: &mut Scene, more: &str) -> Ran {
    let stack = &mut **scene;
    for service in [&mut stack.job_events, &mut stack.dispatcher, &mut stack.session_health] {
        service.kill();
    }
    let ran = follow(scene, "Restoring a backup", more).await;
    scene.session_health.restart().await;
    scene.job_events.restart().await;
    scene.dispatcher.restart().await;
    ran
}

/// One wake is pending in the backup, and two wait. The host has had the first two since.
async fn gives_no_second_turn(
    example: &str,
    host: &str,
    ledger: &str,
    ends: [ContinuationState; 3],
) {
    let quick = [("WAKELINE_BACKOFF", "100ms"), ("WAKELINE_SWEEP", "100ms")];
    let mut scene = Scene::with(&quick).await;
    scene.user.set("WAKELINE_LEDGER", ledger);
    for language in LANGUAGES {
        let chat = format!("{host}:{language:?}");
        let wakes = [
            scene.ended_job_waking(&chat).await,
            scene.job_waking(&chat).await,
            scene.job_waking(&chat).await,
        ];
        back_up(&scene).await;
        let mut replica = scene.replica(language, example).await;
        scene.is_posted(wakes[0], 1).await;
        scene.end(wakes[1].job, 1).await;
        scene.is_posted(wakes[1], 1).await;
        scene.reaches(wakes[1].continuation, Delivered).await;
        if example == "postgres_host" {
            // A turn whose reply is not yet stored would rightly go to the model again.
            scene.turn_finishes(wakes[0]).await;
            scene.turn_finishes(wakes[1]).await;
        }

        replica.kill();
        restore(&mut scene, "").await.ok();
        scene.end(wakes[1].job, 1).await;
        scene.end(wakes[2].job, 1).await;
        replica = scene.replica(language, example).await;

        for (wake, end) in wakes.into_iter().zip(ends) {
            scene.reaches(wake.continuation, end).await;
        }
        let fresh = scene.flush(&format!("{chat}-new")).await;
        scene.is_posted(fresh, 1).await;
        let is_sent = ends[2] == Delivered;
        scene.is_posted(wakes[2], is_sent.into()).await;
        let turns = wakes.map(|wake| scene.terms(wake).len());
        assert_eq!(turns, [1, 1, is_sent.into()], "{language:?}");
        if !is_sent {
            let id = wakes[2].continuation.to_string();
            let why = scene.user.wakeline(&["why", &id]).await.stdout;
            assert!(why.contains(&format!("a message about job {}", wakes[2].job)), "{why}");
            scene.user.json(&["continuation", "resolve", &id, "--not-delivered", "--force"]).await;
            scene.reaches(wakes[2].continuation, Delivered).await;
        }
        replica.kill();
        scene.all_have_left().await;
    }
}

#[tokio::test]
async fn a_ledger_in_a_file_knows_which_wakes_it_has_started() {
    gives_no_second_turn("http_host", "my-agent", "ledger", [Delivered; 3]).await;
}

#[tokio::test]
async fn so_does_one_in_the_hosts_database() {
    gives_no_second_turn("postgres_host", "chats", "", [Delivered; 3]).await;
}

#[tokio::test]
async fn one_in_wakeline_cannot_tell_of_any_wake_from_before_the_restore() {
    gives_no_second_turn("http_host", "my-agent", "", [DeliveryUnknown; 3]).await;
}

#[tokio::test]
async fn a_turn_that_is_running_gets_a_later_term_and_one_reply() {
    let mut scene = Scene::with(&SHORT_LEASE).await;
    for (language, is_alone) in LANGUAGES.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        scene.withholds_replies(true);
        let (known, lost) =
            (scene.ended_job_waking("chats:a").await, scene.job_waking("chats:b").await);
        let owner = scene.replica(language, "postgres_host").await;
        scene.is_posted(known, 1).await;
        back_up(&scene).await;
        scene.end(lost.job, 1).await;
        scene.is_posted(lost, 1).await;
        let other = match is_alone {
            true => None,
            false => Some(scene.replica(language, "postgres_host").await),
        };
        restore(&mut scene, "").await.ok();
        scene.end(lost.job, 1).await;

        scene.is_posted(known, 2).await;
        scene.reaches(lost.continuation, Delivered).await;
        scene.withholds_replies(false);
        for wake in [known, lost] {
            scene.turn_finishes(wake).await;
            let terms = scene.terms(wake);
            assert!(terms.is_sorted_by(|a, b| a < b), "{language:?}: {terms:?}");
            assert_eq!(scene.replies(wake).await, [terms.last().map(u32::to_string)]);
        }
        drop((owner, other));
        scene.all_have_left().await;
    }
}

#[tokio::test]
async fn no_token_comes_back_to_life_but_one_that_is_named() {
    let mut scene = Scene::with(&[]).await;
    let issue = async |name: &str| {
        let token = NewToken::new(name.parse().unwrap(), Rights::of(Scope::Read));
        scene.client.create_token(token).await.unwrap()
    };
    let (leaked, kept) = (issue("leaked").await, issue("kept").await);
    back_up(&scene).await;
    scene.client.revoke_token(None, leaked.token.id).await.unwrap();

    let stranger = format!("--keep-token {}", TokenId::random());
    restore(&mut scene, &stranger).await.fails(1, "nothing was revoked");
    let ran =
        restore(&mut scene, &format!("--keep-token {:.8}", kept.token.id.to_string())).await.ok();
    assert!(ran.stdout.contains("Tokens revoked: 1."), "{ran:#?}");
    scene.user.set("WAKELINE_TOKEN", &kept.secret).json(&["job", "list"]).await;
    let refused = scene.user.set("WAKELINE_TOKEN", &leaked.secret).wakeline(&["job", "list"]).await;
    refused.fails(1, "token");
}
