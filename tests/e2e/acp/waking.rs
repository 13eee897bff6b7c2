//! A wake is a prompt that never meets another.

use serde_json::json;
use wakeline_client::{ContinuationState::*, SessionState};
use wakeline_harness::{eventually, when};

use super::{
    editor::Editor,
    scripted::{Scene, bridge, named},
};

#[tokio::test]
async fn a_wake_waits_for_the_users_turn_and_the_users_prompt_for_the_wakes() {
    let scene = Scene::with(&[]).await;
    let (editor, session) = scene.chat().await;
    let first = editor.begin(&session, "hold").await;
    scene.session_is(&session, SessionState::Active).await;
    scene.write("manner", "hold");
    let wake = scene.wake(&session).await;
    scene.becomes(wake.continuation, "busy", |it| it.detail.contains("a turn is running")).await;
    editor.cancel(&session).await;
    assert_eq!(editor.response(first).await["result"]["stopReason"], "cancelled");

    scene.turn_is(wake, "started").await;
    assert!(editor.shown()[0].contains(&wake.job.to_string()));
    editor.call("session/set_mode", json!({ "sessionId": session, "modeId": "plan" })).await;
    let queued = [editor.begin(&session, "queued").await];
    editor.prompt(&editor.new_session().await, "another session goes on").await;
    assert_eq!(scene.inputs(&session).len(), 3);
    scene.let_go();
    assert_eq!(editor.response(queued[0]).await["result"]["stopReason"], "end_turn");
    scene.turn_is(wake, "finished").await;
    assert_eq!((scene.wakes(&session), &scene.inputs(&session)[3]["text"]), (1, &json!("queued")));
}

#[tokio::test]
async fn a_cancel_ends_the_wakes_turn_and_the_prompts_behind_it() {
    let scene = Scene::with(&[]).await;
    let (editor, session) = scene.chat().await;
    scene.write("manner", "hold");
    let wake = scene.wake(&session).await;
    scene.turn_is(wake, "started").await;
    let queued = [editor.begin(&session, "one").await, editor.begin(&session, "two").await];
    editor.cancel(&session).await;
    for id in queued {
        assert_eq!(editor.response(id).await["result"]["stopReason"], "cancelled");
    }
    assert_eq!(scene.turn_is(wake, "errored").await.state, Delivered);
    editor.prompt(&session, "three").await;
    assert_eq!(scene.inputs(&session).len(), 3);
}

#[tokio::test]
async fn a_queued_prompt_whose_request_is_cancelled_never_runs() {
    let scene = Scene::with(&[]).await;
    let (editor, session) = scene.chat().await;
    scene.write("manner", "hold");
    let wake = scene.wake(&session).await;
    scene.turn_is(wake, "started").await;
    let [withdrawn, kept] =
        [editor.begin(&session, "one").await, editor.begin(&session, "two").await];
    editor
        .send(json!({ "method": "$/cancel_request", "params": { "requestId": withdrawn } }))
        .await;
    assert_eq!(editor.response(withdrawn).await["result"]["stopReason"], "cancelled");
    scene.let_go();
    assert_eq!(editor.response(kept).await["result"]["stopReason"], "end_turn");
    scene.turn_is(wake, "finished").await;
    assert_eq!(
        (scene.inputs(&session).len(), &scene.inputs(&session)[2]["text"]),
        (3, &json!("two"))
    );
}

#[tokio::test]
async fn wakes_and_prompts_that_race_never_overlap() {
    let scene = Scene::with(&[]).await;
    let (editor, session) = scene.chat().await;
    let wakes = async {
        for _ in 0..20 {
            scene.flush(&named(&session).to_string()).await;
        }
    };
    let prompts = async {
        loop {
            editor.prompt(&session, "next").await;
        }
    };
    tokio::select! {
        () = wakes => assert_eq!(scene.wakes(&session), 20),
        () = prompts => {}
    }
}

#[tokio::test]
async fn a_wake_for_a_session_that_is_gone_says_so() {
    let scene = Scene::with(&[]).await;
    let editor = scene.editor(&["--unattended"]).await;
    let session = editor.new_session().await;
    editor.prompt(&session, "hello").await;
    let unknown = scene.reaches(scene.wake("unknown").await.continuation, Failed).await;
    assert!(
        unknown.detail.contains("was not found") && unknown.attempts.len() == 1,
        "{unknown:#?}"
    );

    let waiting = scene.job_waking(&named(&session).to_string()).await;
    editor.call("session/delete", json!({ "sessionId": session })).await;
    scene.reaches(waiting.continuation, Cancelled).await;
    // Another service hears of this, in its own time.
    let left = async || when(scene.client.health(None).await.unwrap().sessions, |it| *it == 0);
    eventually("the session go", left).await;
}

#[tokio::test]
async fn with_no_settings_acp_is_short_for_the_bridge_that_has_the_session() {
    let user = wakeline_harness::User::new();
    user.wakeline(&["run", "--wake", "acp:x", "--", "true"]).await.fails(1, "names no host");
    let mut elsewhere = bridge(&user, &[]);
    elsewhere.current_dir(user.home());
    let (_other, editor) =
        tokio::join!(Editor::initialized(elsewhere), Editor::initialized(bridge(&user, &[])));
    let session = editor.new_session().await;
    user.json(&["run", "--wake", &format!("acp:{session}"), "--", "false"]).await;
    editor.hears("the wake", |it| it.to_string().contains("failed (exit code 1)")).await;
    user.wakeline(&["run", "--wake", "acp:x", "--", "true"]).await.fails(2, "could be");

    editor.quit().await;
    let conversation = format!("acp:{session}");
    let show = async || user.json(&["conversation", "show", &conversation]).await;
    eventually("the bridge go", async || when(show().await, |it| it["host_offline"] == true)).await;
    let said = user.wakeline(&["run", "--wake", &conversation, "--", "true"]).await.ok().stdout;
    assert!(said.contains("the wake is kept until"), "{said}");
}
