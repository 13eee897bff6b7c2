//! A job in Codex's real sandbox, under a policy that hides files as well as guarding them.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;
use wakeline_harness::tool;

use super::{
    scene::{CHAT, LATEST, Scene},
    session::Session,
};

/// The server is bound to a scripted host, so the sandbox is the only part of Codex that runs.
fn confined_session(scene: &Scene) -> Session {
    let (user, project) = (&scene.user, scene.user.project());
    symlink(tool("node/bin/node"), user.bin().join("node")).unwrap();
    symlink(tool("node_modules/.bin/codex"), user.bin().join("codex")).unwrap();
    let rule = |access, path| json!({ "access": access, "path": { "type": "path", "path": path } });
    let entries = [
        json!({ "access": "read", "path": { "type": "special", "value": { "kind": "root" } } }),
        rule("write", project.clone()),
        rule("deny", project.join("hidden")),
        rule("deny", user.home().join("private")),
    ];
    let files = json!({ "type": "restricted", "entries": entries });
    let mut session = Session::official(user, LATEST, &["--agent", "codex", "--wake", CHAT]);
    session.meta = json!({
        "threadId": "thread-1",
        "codex/sandbox-state-meta": {
            "permissionProfile": { "type": "managed", "file_system": files, "network": "restricted" },
            "sandboxCwd": format!("file://{}", project.display()),
        },
    });
    session
}

#[tokio::test]
async fn no_argument_and_no_resource_reaches_what_the_job_cannot() {
    let scene = Scene::new().await;
    let (project, home) = (scene.user.project(), scene.user.home());
    for folder in [home.join("private"), project.join("sub")] {
        fs::create_dir(folder).unwrap();
    }
    scene.write("hidden", "for the user alone");
    let mut client = confined_session(&scene);

    let order = json!({ "command": "pwd; touch escaped", "cwd": home });
    let started = client.start_with(order).await;
    assert_eq!(started.says("inside this agent's sandbox").fact("confined"), true);
    client.about("get_job", scene.ended(started.job()).await).await.says("/home\n").says("failed");
    assert!(!home.join("escaped").exists());

    for files in ["artifacts", "junit"] {
        let order = json!({ "command": "true", files: ["sub/../../home/private/report.xml"] });
        client.start_with(order).await.refuses("must be in its workspace");
    }

    let order = json!({
        "command": "echo fine > made; ln -s ~/private/report.xml .; until [ -e ../go ]; do sleep 0.05; done",
        "cwd": "sub",
        "timeout": "90s",
        "artifacts": ["made", "../hidden", "report.xml"],
        "junit": ["report.xml"],
    });
    let job = client.start_with(order).await.job();
    let report = r#"<testsuite><testcase name="secret_plan"><failure/></testcase></testsuite>"#;
    fs::write(home.join("private/report.xml"), report).unwrap();
    scene.let_go();
    let result = client.about("get_job", scene.ended(job).await).await;
    assert!(!result.says("leads out of the workspace").text().contains("secret_plan"));

    let uri = |index| format!("wakeline://jobs/{job}/artifacts/{index}");
    assert!(client.read(&uri(0)).await.unwrap()["text"].as_str().unwrap().contains("\nfine\n"));
    assert!(client.read(&uri(1)).await.unwrap_err().contains("sandbox does not let it be read"));
    assert!(client.read(&uri(2)).await.unwrap_err().contains("symbolic link"));

    // A request that does not describe the sandbox is not let out of it.
    client.meta = json!({ "threadId": "thread-1" });
    client.read(&uri(0)).await.unwrap_err();
    client.start("true").await.refuses("not started");
    client.close().await;
}
