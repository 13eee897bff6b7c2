use std::fs;

use serde_json::json;
use wakeline_harness::{User, eventually, when};

use super::{
    scene::{CHAT, HOLD, LATEST, Scene, chat},
    session::Session,
};

#[tokio::test]
async fn a_repeated_call_starts_one_job_even_in_another_server() {
    let scene = Scene::new().await;
    let command = "echo ran >> runs";
    let (mut first, mut second) = (scene.session(), scene.session());
    first.meta = json!({ "wakeline/callId": "call-1" });
    second.meta = first.meta.clone();
    let (one, other) = tokio::join!(first.start(command), second.start(command));
    assert_eq!(one.job(), other.job());
    assert_ne!(one.fact("created"), other.fact("created"));
    scene.ended(one.job()).await;
    first.start(command).await.says("Nothing new was started").says("succeeded");
    let runs = || fs::read_to_string(scene.user.project().join("runs")).unwrap().lines().count();
    assert_eq!(runs(), 1);

    // With no id to go by, the same command is a wish to run it again.
    first.meta = json!({});
    for count in [2, 3] {
        scene.ended(first.start(command).await.job()).await;
        assert_eq!(runs(), count);
    }
    tokio::join!(first.close(), second.close());
}

#[tokio::test]
async fn with_no_conversation_it_wakes_nobody_and_outlasts_its_stack() {
    let user = User::new();
    let mut client = Session::official(&user, LATEST, &[]);
    fs::create_dir(user.project().join("sub")).unwrap();
    let order = json!({ "command": "pwd", "cwd": "sub", "label": null, "_agents_own": CHAT });
    let started = client.start_with(order).await;
    started.says("No wake will come").says("check back with get_job").says("no sandbox");
    started.says(&format!("in `{}/sub`", user.project().display()));
    assert_eq!([started.fact("will_wake"), started.fact("confined")], [false; 2]);
    assert_eq!(user.json(&["continuation", "list"]).await, json!([]));

    user.wakeline(&["down"]).await.ok();
    client.about("refresh_job_card", started.job()).await.refuses("the local stack is down");
    let ended = async || {
        when(client.about("get_job", started.job()).await, |it| it.fact("state") == "succeeded")
    };
    eventually("the job end", ended).await.says("/project/sub\n");
    client.call("list_jobs", json!({})).await.says(&format!("{} succeeded: `pwd`", started.job()));
    client.close().await;
}

#[tokio::test]
async fn an_unknown_argument_is_refused_with_the_right_one() {
    let user = User::new();
    let mut client = Session::official(&user, LATEST, &[]);
    let cases = [
        ("start_job", json!({ "command": "pwd", "workdir": "/" }), "use `cwd`"),
        ("start_job", json!({ "cmd": "pwd" }), "use `command`"),
        ("start_job", json!({ "command": "pwd", "onlyOnFailure": true }), "use `only_on_failure`"),
        ("start_job", json!({ "command": "pwd", "wake": CHAT }), "this tool takes `"),
        ("start_job", json!({ "command": "pwd", "timeout": 2 }), "timeout: invalid type"),
        ("get_job", json!({ "id": "1" }), "use `job_id`"),
        ("read_job_log", json!({ "job_id": "1", "tail": 5 }), "`offset`"),
        ("list_jobs", json!({ "state": "failed" }), "takes none"),
    ];
    for (tool, arguments, advice) in cases {
        client.call(tool, arguments).await.refuses(advice);
    }
    assert!(!user.wakeline_home().exists());
    client.close().await;
}

#[tokio::test]
async fn a_conversation_that_is_paused_or_has_no_host_is_told_to_check_back() {
    let scene = Scene::new().await;
    let mut client = scene.session();
    scene.services.client.pause_conversation(&chat()).await.unwrap();
    let started = client.start_with(json!({ "command": HOLD, "only_on_failure": true })).await;
    assert_eq!(started.says("it is paused").says("check back").fact("will_wake"), false);

    scene.services.client.resume_conversation(&chat()).await.unwrap();
    let hostless = client.about("get_job", started.job()).await;
    assert_eq!(hostless.says("no host named bot").says("check back").fact("will_wake"), false);

    let host = scene.host().await;
    let running = client.about("get_job", started.job()).await;
    assert_eq!(running.says("woken once if it fails").fact("will_wake"), true);
    scene.let_go();
    assert_eq!(scene.wakes_at(&host, &[scene.ended(started.job()).await]).await, []);
    assert_eq!(host.turns().len(), 1);
    client.close().await;
}

#[tokio::test]
async fn no_tool_steers_another_conversations_wake() {
    let scene = Scene::new().await;
    let mut owner = scene.session();
    let (running, ended) = (owner.start(HOLD).await.job(), owner.start("false").await.job());
    scene.ended(ended).await;
    for args in [&["--wake", "bot:other"][..], &[]] {
        let mut stranger = Session::raw(&scene.user, args).await;
        let posing = |job| json!({ "job_id": job, "_wake": CHAT, "_conversation": CHAT });
        stranger.call("stop_job", posing(running)).await.refuses("not this conversation's");
        stranger.call("get_job", posing(ended)).await.says("No wake will come");
        assert_eq!(stranger.call("list_jobs", json!({})).await.fact("jobs"), &json!([]));
        // A server sends its receipts in order, so by now it has sent any for that read.
        if !args.is_empty() {
            let own = scene.ended(stranger.start("true").await.job()).await;
            stranger.about("get_job", own).await;
            scene.wake_reaches(own, wakeline_client::ContinuationState::Cancelled).await;
        }
        stranger.close().await;
    }
    scene.let_go();
    owner.about("read_job_log", scene.ended(running).await).await.says("(succeeded)");
    assert_eq!(scene.wakes_among(&[running, ended]).await, [running, ended]);
    owner.close().await;
}

#[tokio::test]
async fn a_line_ends_truly_and_stop_job_ends_what_it_left_running() {
    let scene = Scene::new().await;
    let mut client = scene.session();
    client.start("no-such-program --all").await.refuses("`no-such-program` was not found");

    let order = json!({ "command": "sh -c 'exit 3' | tail", "only_on_failure": true });
    let piped = scene.ended(client.start_with(order).await.job()).await;
    assert_eq!(scene.wakes_among(&[piped]).await, [piped]);
    let order = json!({ "command": "test -t 1", "tty": true });
    let in_a_terminal = scene.ended(client.start_with(order).await.job()).await;
    assert_eq!(client.about("get_job", in_a_terminal).await.fact("state"), "succeeded");

    let job = client.start("exec 9> lock; flock 9; sleep 600 &").await.job();
    client.about("get_job", scene.ended(job).await).await.says("sleep 600");
    let lock = fs::File::open(scene.user.project().join("lock")).unwrap();
    assert!(lock.try_lock().is_err());
    client.about("stop_job", job).await;
    eventually("the process end", async || lock.try_lock()).await;
    client.close().await;
}
