//! A bridge that stays open while its home, its token or its binary changes.

use std::{fs, net::TcpListener};

use wakeline_harness::{User, binary, eventually, when};

use super::{
    editor::Editor,
    scripted::{Scene, bridge},
};

async fn is_woken(user: &User, editor: &Editor, session: &str) {
    let started = user.json(&["run", "--wake", &format!("acp:{session}"), "--", "false"]).await;
    editor
        .hears("the wake", |it| it.to_string().contains(started["job_id"].as_str().unwrap()))
        .await;
    let wake = ["continuation", "show", started["continuation_id"].as_str().unwrap()];
    eventually("its record", async || {
        when(user.json(&wake).await, |it| it["state"] == "delivered")
    })
    .await;
}

#[tokio::test]
async fn it_follows_a_new_token_and_port_a_moved_home_and_a_new_one() {
    let mut user = User::new();
    let editor = Editor::initialized(bridge(&user, &[])).await;
    let session = editor.new_session().await;
    is_woken(&user, &editor, &session).await;

    let (home, url) = (user.wakeline_home(), user.json(&["status"]).await["grpc_url"].take());
    user.json(&["down"]).await;
    fs::remove_file(home.join("token")).unwrap();
    let _taken = TcpListener::bind(url.as_str().unwrap().trim_start_matches("http://"));
    is_woken(&user, &editor, &session).await;

    user.json(&["down"]).await;
    let moved = user.home().join("moved");
    fs::rename(&home, &moved).unwrap();
    user.set("WAKELINE_HOME", moved);
    is_woken(&user, &editor, &session).await;
    assert!(!home.exists());

    // A bridge that starts there has the same name, and so gets what the last was promised.
    let promised =
        user.json(&["run", "--wake", &format!("acp:{session}"), "--", "sleep", "600"]).await;
    editor.quit().await;
    let (editor, job) =
        (Editor::initialized(bridge(&user, &[])).await, promised["job_id"].as_str().unwrap());
    editor.load(&session).await;
    user.json(&["job", "stop", job]).await;
    editor.hears("the wake", |it| it.to_string().contains(job)).await;

    user.json(&["down"]).await;
    fs::remove_dir_all(user.wakeline_home()).unwrap();
    user.json(&["up"]).await;
    let known = async || {
        when(user.wakeline(&["conversation", "show", &format!("acp:{session}")]).await, |it| {
            it.code == Some(0)
        })
    };
    eventually("the bridge in the new home", known).await;
    is_woken(&user, &editor, &session).await;
}

#[tokio::test]
async fn a_bridge_that_begins_again_keeps_its_place_among_the_others() {
    let scene = Scene::with(&[]).await;
    let (first, (second, session)) = (scene.editor(&[]).await, scene.chat().await);
    first.quit().await;
    let (home, away) = (scene.user.wakeline_home(), scene.user.home().join("away"));
    is_woken(&scene.user, &second, &session).await;
    scene.user.json(&["down"]).await;
    fs::rename(&home, &away).unwrap();
    // Or the bridge would soon make a new home there.
    fs::write(&home, "").unwrap();
    scene.postgres.comes_to("SELECT count(*) FROM wakeline.attachments", 0).await;
    fs::remove_file(&home).unwrap();
    fs::rename(&away, &home).unwrap();
    is_woken(&scene.user, &second, &session).await;
    for editor in [scene.editor(&[]).await, scene.editor(&[]).await] {
        editor.new_session().await;
    }
}

#[tokio::test]
async fn it_takes_up_the_token_that_replaces_a_revoked_one() {
    let mut scene = Scene::with(&[]).await;
    let admin = scene.stack.user();
    let make = async |name| admin.json(&["token", "create", name, "--scope", "admin"]).await;
    let (old, new) = (make("old").await, make("new").await);
    scene.user.set("WAKELINE_TOKEN", old["token"].as_str().unwrap());
    let (editor, session) = scene.chat().await;
    is_woken(&scene.user, &editor, &session).await;

    admin.json(&["token", "revoke", old["id"].as_str().unwrap()]).await;
    scene.postgres.comes_to("SELECT count(*) FROM wakeline.attachments", 0).await;
    scene.user.set("WAKELINE_TOKEN", new["token"].as_str().unwrap()).json(&["up"]).await;
    is_woken(&scene.user, &editor, &session).await;
}

#[tokio::test]
async fn after_an_upgrade_in_place_it_wakes_and_gives_new_sessions_a_server_that_exists() {
    let scene = Scene::with(&[]).await;
    let folder = tempfile::tempdir_in(binary().parent().unwrap()).unwrap();
    let program = folder.path().join("wakeline");
    fs::hard_link(binary(), &program).unwrap();
    let mut command = scene.user.command(&program);
    command.args(bridge(&scene.user, &["--host", "editor"]).get_args());
    let editor = Editor::initialized(command).await;

    fs::remove_file(&program).unwrap();
    fs::hard_link(binary(), &program).unwrap();
    let session = editor.new_session().await;
    is_woken(&scene.user, &editor, &session).await;
    assert!(scene.read("heard.log").contains(&format!("\"command\":{program:?}")));
}
