//! A session that is not loaded comes back as it was, and only where its turn can be seen.

use serde_json::{Value, json};

use super::scripted::{SEES_ALL, Scene};

fn read_only() -> Value {
    json!({ "configOptions": [{ "configId": "mode", "value": "plan" }, { "configId": "network", "value": false }] })
}

impl Scene {
    /// The mode of the session's last prompt, and whether it had the network.
    fn rights(&self, session: &str) -> Value {
        let last = self.inputs(session).pop().unwrap();
        json!([last["mode"], last["network"]])
    }
}

#[tokio::test]
async fn the_mode_and_options_in_force_come_back_however_they_were_set() {
    let scene = Scene::with(&[]).await;
    let editor = scene.editor(&[SEES_ALL]).await;
    let at_birth = editor.new_session_with(read_only()).await;
    let [by_request, by_the_agent] = [editor.new_session().await, editor.new_session().await];
    editor.call("session/set_mode", json!({ "sessionId": by_request, "modeId": "plan" })).await;
    let option = json!({ "sessionId": by_request, "configId": "network", "type": "boolean", "value": false });
    editor.call("session/set_config_option", option).await;
    for update in [
        json!({ "sessionUpdate": "current_mode_update", "currentModeId": "plan" }),
        json!({ "sessionUpdate": "config_option_update", "configOptions": [{ "id": "network", "currentValue": false }] }),
    ] {
        let line = json!({ "method": "session/update", "params": { "sessionId": by_the_agent, "update": update } });
        editor.send(json!({ "method": "_test/say", "params": { "line": line.to_string() } })).await;
    }
    editor.prompt(&by_request, "hello").await;
    // Loading a live session changes nothing in it.
    assert!(editor.load(&by_request).await["error"].is_null());

    let sessions = [at_birth, by_request, by_the_agent];
    for session in &sessions {
        editor.prompt(session, "hello").await;
        scene.session_is(session, wakeline_client::SessionState::Idle).await;
        assert_eq!(scene.close(session).await, None);
        let shown = editor.shown().len();
        scene.turn_is(scene.wake(session).await, "finished").await;
        assert_eq!(scene.rights(session), json!(["plan", false]));
        assert_eq!(editor.shown().len(), shown + 1, "the replay was shown");
    }

    editor.quit().await;
    let _later = scene.editor(&["--unattended"]).await;
    for session in &sessions {
        scene.turn_is(scene.wake(session).await, "finished").await;
        assert_eq!(scene.rights(session), json!(["plan", false]));
    }
}

#[tokio::test]
async fn a_wake_waits_while_the_mode_cannot_be_restored_and_the_user_can_choose_again() {
    let scene = Scene::with(&[]).await;
    let editor = scene.editor(&[SEES_ALL]).await;
    let session = editor.new_session_with(read_only()).await;
    editor.prompt(&session, "hello").await;
    scene.session_is(&session, wakeline_client::SessionState::Idle).await;
    assert_eq!(scene.close(&session).await, None);
    scene.write("stiff", "");
    let wake = scene.wake(&session).await;
    scene.is_put_off(wake, "cannot restore its mode").await;
    let refused = editor.response(editor.begin(&session, "edit it").await).await;
    assert!(refused["error"].to_string().contains("cannot restore its mode"), "{refused}");
    assert_eq!(scene.inputs(&session).len(), 1);

    assert_eq!(editor.load(&session).await["result"]["modes"]["currentModeId"], "build");
    scene.becomes(wake.continuation, "a second offer", |it| it.attempts.len() > 1).await;
    scene.is_put_off(wake, "cannot restore its mode").await;
    editor.call("session/set_mode", json!({ "sessionId": session, "modeId": "ask" })).await;
    scene.turn_is(wake, "finished").await;
    assert_eq!(scene.rights(&session), json!(["ask", false]));
}

#[tokio::test]
async fn a_choice_that_the_agent_refuses_does_not_cost_a_session_its_mode() {
    let scene = Scene::with(&[]).await;
    let editor = scene.editor(&[SEES_ALL]).await;
    let session = editor.new_session_with(read_only()).await;
    editor.prompt(&session, "hello").await;
    scene.session_is(&session, wakeline_client::SessionState::Idle).await;
    assert_eq!(scene.close(&session).await, None);
    let typo =
        editor.ask("session/set_mode", json!({ "sessionId": session, "modeId": "typo" })).await;
    assert!(editor.response(typo).await["error"].is_object());
    scene.turn_is(scene.wake(&session).await, "finished").await;
    assert_eq!(scene.rights(&session), json!(["plan", false]));
}

#[tokio::test]
async fn an_editors_load_does_not_widen_a_wakes_rights_until_the_user_has_prompted() {
    let scene = Scene::with(&[]).await;
    let editor = scene.editor(&[SEES_ALL]).await;
    let sessions =
        [editor.new_session_with(read_only()).await, editor.new_session_with(read_only()).await];
    for session in &sessions {
        editor.prompt(session, "hello").await;
    }
    editor.quit().await;

    let ([woken, prompted], editor) = (&sessions, scene.editor(&[SEES_ALL]).await);
    let wake = scene.wake(woken).await;
    assert_eq!(editor.load(woken).await["result"]["modes"]["currentModeId"], "build");
    scene.turn_is(wake, "finished").await;
    assert_eq!(scene.rights(woken), json!(["plan", false]));
    editor.hears("the mode", |it| it["params"]["update"]["currentModeId"] == "plan").await;

    editor.load(prompted).await;
    editor.prompt(prompted, "as I see it").await;
    assert_eq!(scene.rights(prompted), json!(["build", true]));
    scene.turn_is(scene.wake(prompted).await, "finished").await;
    assert_eq!(scene.rights(prompted), json!(["build", true]));
}

#[tokio::test]
async fn a_later_bridge_does_not_guess_at_options_that_were_never_stored() {
    let scene = Scene::with(&[]).await;
    let editor = scene.editor(&[]).await;
    let session =
        editor.new_session_with(json!({ "_meta": { "disallowedTools": ["Edit"] } })).await;
    editor.prompt(&session, "hello").await;
    editor.quit().await;
    scene.write("strange.history", &scene.read(&format!("{session}.history")));
    let later = scene.editor(&["--unattended"]).await;
    for session in [&session, "strange"] {
        let wake = scene.wake(session).await;
        scene.is_put_off(wake, "only its client knows").await;
        later.load(session).await;
        scene.turn_is(wake, "finished").await;
    }
}

#[tokio::test]
async fn a_wake_waits_for_an_editor_that_has_closed_the_session_or_not_opened_it() {
    let scene = Scene::with(&[]).await;
    let (editor, session) = scene.chat().await;
    editor.call("session/close", json!({ "sessionId": session })).await;
    let wake = scene.wake(&session).await;
    scene.is_put_off(wake, "the editor does not have the session open").await;
    editor.quit().await;

    let editor = scene.editor(&[]).await;
    scene
        .becomes(wake.continuation, "a second offer", |it| {
            it.attempts.len() > 1 && it.due_at.is_some()
        })
        .await;
    scene.is_put_off(wake, "the editor does not have the session open").await;
    assert_eq!(scene.wakes(&session), 0);
    editor.load(&session).await;
    scene.turn_is(wake, "finished").await;
    assert_eq!(scene.wakes(&session), 1);
}
