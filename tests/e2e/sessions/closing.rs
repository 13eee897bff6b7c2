//! Nothing is closed on cached state alone.

use futures::{StreamExt, stream};
use wakeline_client::{ContinuationState::Delivered, HoldCategory, SessionState::*};
use wakeline_harness::Closer;
use wakeline_proto::v1;

use super::{
    raw::{Raw, report},
    scene::{Handicap, SHORT_IDLE, Scene, holds_of, named},
};

#[tokio::test]
async fn the_runtime_refuses_with_holds_that_the_cache_lacks() {
    let scene = Scene::with(&[]).await;
    let platform = scene.platform("pod").await;
    platform.open("chat").await;
    platform.set_holds("chat", &["shell:unannounced"]);
    let closing = scene.client.close_session(&named("chat")).await.unwrap();
    assert_eq!(closing.problem.unwrap(), "it is held by shell:unannounced");
    assert_eq!(holds_of(&closing.session), ["shell:unannounced"]);
    assert_eq!(platform.state().closed, []);

    let prompt = platform.prompt("chat").await;
    platform.hold("chat", &[]).await;
    assert_eq!(scene.close("chat").await.unwrap(), "a turn is running in it");
    prompt.finish().await;
    assert_eq!((scene.close("chat").await, scene.close("chat").await), (None, None));
    assert_eq!(platform.state().closed.len(), 1);
}

#[tokio::test]
async fn work_or_a_registration_that_races_a_close_is_never_lost() {
    const RACES: usize = 1000;
    let scene = Scene::with(&[]).await;
    let platform = scene.platform("pod").await;
    let handicaps = [Handicap::new(), Handicap::new()];
    let race = async |number: usize| {
        let (id, handicap) = (number.to_string(), &handicaps[number % 2]);
        platform.open(&id).await;
        scene.session_is(&id, Idle).await;
        let work = async {
            handicap.wait().await;
            if number.is_multiple_of(2) {
                return Some(scene.job_waking(&format!("bot:{id}")).await);
            }
            let turn = platform.runtime.admit(&id.parse().unwrap()).await.unwrap();
            platform.set_holds(&id, &["notification:queued"]);
            turn.finish().await;
            None
        };
        let (problem, wake) = tokio::join!(scene.close(&id), work);
        handicap.learn(problem.is_some());
        match wake {
            Some(wake) => {
                scene.end(wake.job, 1).await;
                scene.reaches(wake.continuation, Delivered).await;
            }
            None => {
                assert_eq!(holds_of(&scene.session_is(&id, Held).await), ["notification:queued"])
            }
        }
        platform.runtime.release(&id.parse().unwrap());
        problem.is_none()
    };
    let won: Vec<bool> = stream::iter(0..RACES).map(race).buffer_unordered(8).collect().await;
    let state = platform.state();
    assert!(state.closed.iter().all(|(_, holds)| holds.is_empty()), "{:?}", state.closed);
    assert_eq!(state.turns.len(), RACES / 2);
    assert!(won.contains(&true) && won.contains(&false), "one side always won");
    assert!(state.turns.iter().any(|(_, restored)| *restored));
}

#[tokio::test]
async fn an_unanswered_close_backs_off_visibly_and_spares_the_ids_next_session() {
    // Under a short deadline, a stall could let an order lapse unsent, or the witness's lapse.
    let deadline = [("WAKELINE_CLOSE_DEADLINE", "1h 300ms"), ("WAKELINE_SWEEP", "100ms")];
    let shorten = "UPDATE wakeline.sessions SET close_deadline = close_deadline - interval '1 h'";
    let scene = Scene::with(&[SHORT_IDLE, deadline[0], deadline[1]]).await;
    let mut raw = Raw::connect(&scene.session_health, "pod", &HoldCategory::REPORTED).await;
    raw.reports(vec![report("chat", 0)]).await;
    let first = raw.is_asked_to_close().await;
    for past in 0..2 {
        scene.session_becomes("chat", |it| it.state == Closing && it.close_failures == past).await;
        scene.postgres.execute(shorten).await.unwrap();
    }
    let kept = scene.session_becomes("chat", |session| session.close_failures == 2).await;
    assert!(kept.state == Idle && kept.close_problem.contains("did not answer"), "{kept:#?}");
    let wait = kept.next_close_at.unwrap() - kept.loaded_at;
    assert!((60..120).contains(&wait.num_seconds()), "{kept:#?}");
    scene.idle_round(&scene.platform("witness").await).await;
    assert_eq!(scene.session("chat").await.close_failures, 2);

    let load_id = "00000000-0000-4000-8000-000000000002".into();
    raw.reports(vec![v1::SessionReport { load_id, ..report("chat", 1) }]).await;
    raw.refuses(&first, 0).await;
    let next = scene.session("chat").await;
    assert_eq!((next.state, next.close_failures, next.close_problem.as_str()), (Held, 0, ""));
}

#[tokio::test]
async fn a_late_order_spares_a_session_that_was_used_or_loaded_again_since() {
    let scene = Scene::with(&[]).await;
    let (platform, link) = scene.platform_behind_proxy("pod").await;
    platform.open("used").await;
    platform.open("reloaded").await;
    link.both_ways(wakeline_harness::Flow::Hold);
    let meanwhile = async {
        scene.session_is("used", Closing).await;
        scene.session_is("reloaded", Closing).await;
        drop(platform.runtime.admit(&named("used").id).await.unwrap());
        platform.runtime.release(&named("reloaded").id);
        platform.runtime.open(&named("reloaded").id);
        link.heal();
    };
    let (used, _, ()) = tokio::join!(scene.close("used"), scene.close("reloaded"), meanwhile);
    assert_eq!(used.unwrap(), "it has just been used");
    scene.session_is("reloaded", Idle).await;
    assert_eq!(platform.state().closed, []);
}

#[tokio::test]
async fn a_close_that_fails_or_hangs_keeps_the_session_and_opens_its_gate_again() {
    let scene = Scene::with(&[("WAKELINE_CLOSE_DEADLINE", "2s")]).await;
    let platform = scene.platform("pod").await;
    platform.open("chat").await;
    platform.state().closer = Closer::Fails;
    assert_eq!(scene.close("chat").await.unwrap(), "the disk is full");

    platform.state().closer = Closer::Hangs;
    let meanwhile = async {
        scene.session_is("chat", Closing).await;
        scene.ended_job_waking("bot:chat").await
    };
    let (problem, wake) = tokio::join!(scene.close("chat"), meanwhile);
    assert!(problem.is_some());
    scene.reaches(wake.continuation, Delivered).await;
    assert!(!platform.state().turns[0].1, "it was never unloaded");
}

#[tokio::test]
async fn a_forced_close_works_through_holds_and_silence_and_pauses_the_conversation() {
    let scene = Scene::with(&[("WAKELINE_CLOSE_DEADLINE", "1s")]).await;
    let (platform, link) = scene.platform_behind_proxy("pod").await;
    let _prompt = platform.prompt("chat").await;
    platform.hold("chat", &["agent:stuck"]).await;
    let wake = scene.job_waking("bot:chat").await;
    link.refuse();
    let closing = scene.client.force_close_session(&named("chat")).await.unwrap();
    assert_eq!((closing.problem, closing.session.state), (None, Closed));
    assert!(scene.client.conversation(&named("chat")).await.unwrap().paused_at.is_some());

    link.heal();
    scene.end(wake.job, 1).await;
    scene.becomes_idle().await;
    assert_eq!(platform.state().closed.len(), 1);
    assert_eq!(platform.turns(), 0);
    scene.client.resume_conversation(&named("chat")).await.unwrap();
    platform.woken(1).await;
}

#[tokio::test]
async fn closed_sessions_and_retired_runtimes_are_pruned_and_live_ones_are_not() {
    let scene = Scene::with(&[("WAKELINE_KEEP_EVIDENCE", "1s")]).await;
    let (staying, leaving) = (scene.platform("staying").await, scene.platform("leaving").await);
    tokio::join!(staying.open("open"), staying.open("closed"), leaving.open("orphan"));
    assert_eq!(scene.close("closed").await, None);
    leaving.leave().await;
    scene.postgres.comes_to("SELECT count(*) FROM wakeline.sessions", 1).await;
    assert_eq!(scene.postgres.number("SELECT count(*) FROM wakeline.runtimes").await, 1);
    assert_eq!(scene.session("open").await.state, Idle);
}
