//! Only evidence of its own message makes a wake `delivered`.

use wakeline_client::ContinuationState::*;
use wakeline_harness::{Signal, eventually, is_alive, signal, when};

use super::scripted::Scene;

#[tokio::test]
async fn a_bridge_killed_before_the_first_update_is_made_good_by_the_next_with_one_turn() {
    let scene = Scene::with(&[]).await;
    let (editor, session) = scene.chat().await;
    scene.write("manner", "store-only");
    let wake = scene.wake(&session).await;
    scene.has_inputs(&session, 2).await;
    assert_eq!(scene.client.continuation(wake.continuation).await.unwrap().state, Claimed);
    let agent = scene.agent_pid();
    signal(editor.pid(), Signal::KILL);
    scene.reaches(wake.continuation, DeliveryUnknown).await;
    eventually("the agent die", async || when(is_alive(agent), |alive| !alive)).await;

    let editor = scene.editor(&[]).await;
    assert_eq!(scene.reaches(wake.continuation, Delivered).await.attempts.len(), 1);
    editor.prompt(&session, "anything else?").await;
    assert_eq!((scene.wakes(&session), editor.shown().len()), (1, 0));
}

#[tokio::test]
async fn a_wake_that_a_quitting_bridge_could_not_send_waits_for_the_next() {
    let scene = Scene::with(&[]).await;
    let (editor, session) = scene.chat().await;
    assert_eq!(scene.close(&session).await, None);
    signal(scene.agent_pid(), Signal::STOP);
    let wake = scene.wake(&session).await;
    scene.session_is(&session, wakeline_client::SessionState::Active).await;
    editor.quit().await;

    let _next = scene.editor(&["--unattended"]).await;
    let first = scene.turn_is(wake, "finished").await.attempts.remove(0);
    assert_eq!((first.detail.as_str(), scene.wakes(&session)), ("the agent is exiting", 1));
}

#[tokio::test]
async fn a_turn_with_no_update_is_judged_by_the_history() {
    let scene = Scene::with(&[("WAKELINE_BACKOFF", "50ms")]).await;
    let (editor, session) = scene.chat().await;
    scene.write("manner", "fail");
    let failed = scene.turn_is(scene.wake(&session).await, "errored").await;
    assert!(format!("{failed:?}").contains("out of order") && failed.state == Delivered);

    for manner in ["lose", "quote"] {
        let session = editor.new_session().await;
        editor.prompt(&session, "hello").await;
        scene.write("manner", manner);
        let wake = scene.wake(&session).await;
        let loads = || {
            scene
                .read("heard.log")
                .lines()
                .filter(|it| it.contains("session/load") && it.contains(&session))
                .count()
        };
        eventually("the searches", async || when(loads(), |loads| *loads == 4)).await;
        editor.prompt(&session, "hello again").await;
        let record = scene.client.continuation(wake.continuation).await.unwrap();
        assert_eq!((record.state, record.attempts.len(), loads()), (DeliveryUnknown, 1, 4));
    }
}

#[tokio::test]
async fn the_updates_of_an_agents_own_turn_prove_nothing_and_the_next_prompt_tells_of_the_doubt() {
    let scene = Scene::with(&[]).await;
    let editor = scene.editor(&[]).await;
    let (cancelled, patient) = (editor.new_session().await, editor.new_session().await);
    scene.write("manner", "behind");
    let mut wakes = Vec::new();
    for session in [&cancelled, &patient] {
        editor.prompt(session, "hello").await;
        wakes.push(scene.wake(session).await);
        let is_it = |it: &serde_json::Value| {
            it["params"]["sessionId"] == *session && it.to_string().contains("My own turn")
        };
        editor.hears("its own turn", is_it).await;
    }
    editor.cancel(&cancelled).await;
    scene.reaches(wakes[0].continuation, DeliveryUnknown).await;
    assert_eq!(scene.client.continuation(wakes[1].continuation).await.unwrap().state, Claimed);
    scene.let_go();
    scene.turn_is(wakes[1], "finished").await;
    assert_eq!((scene.wakes(&cancelled), scene.wakes(&patient)), (0, 1));

    let news = "its wake may not have reached this conversation";
    let told = async || {
        editor.prompt(&cancelled, "well?").await;
        let shown = editor.shown().concat().matches(news).count();
        let heard = scene.read("heard.log").matches(news).count();
        (shown, heard)
    };
    // A prompt waits only briefly for the services, and otherwise leaves the news to the next.
    let first = eventually("the news", async || when(told().await, |it| *it != (0, 0))).await;
    assert_eq!((first, told().await), ((1, 1), (1, 1)));
}
