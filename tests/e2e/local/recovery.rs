use std::fs;

use serde_json::Value;
use wakeline_client::{HostOptions, Ledger};
use wakeline_harness::{Script, Signal, TestHost, User, eventually, is_alive, signal, when};

use super::{Pids, WHOLE_STACK, client, finish_a_job, job_count, text};

/// Starts a job that fails with 7 once the file `go` exists, and returns its supervisor's pid.
async fn start_gated_job(user: &User) -> u32 {
    let script = "echo $PPID >supervisor; until [ -e go ] || [ ! -e supervisor ]; do sleep 0.05; done; \
        echo the-last-words; exit 7";
    user.json(&["run", "--wake", "bot:chat", "--", "sh", "-c", script]).await;
    let file = user.project().join("supervisor");
    eventually("the job", async || fs::read_to_string(&file).unwrap_or_default().trim().parse())
        .await
}

fn attach_bot(stack: &Value, script: &Script) -> TestHost {
    let options = HostOptions::new("bot".parse().unwrap());
    TestHost::attach(&client(stack), options, Ledger::in_memory(), script.clone())
}

async fn assert_woken_once(user: &User, script: &Script) {
    assert!(script.woken("chat", 1).await[0].text.contains("the-last-words"));
    // A second wake for that job would come no later than this one.
    user.json(&["run", "--wake", "bot:chat", "--", "echo", "afterwards"]).await;
    let wakes = script.woken("chat", 2).await;
    assert!(
        matches!(&wakes[1].members[..], [it] if it.envelope.outcome.exit_code == Some(0)),
        "{wakes:#?}"
    );
}

#[tokio::test]
async fn each_killed_process_comes_back_unasked_on_the_same_port() {
    let user = User::new();
    let url = user.json(&["up"]).await["grpc_url"].clone();
    let keeper = user.pid_of("keeper").await;

    for name in ["runner", "services", "postgres"] {
        let old = user.pid_of(name).await.unwrap();
        signal(old, Signal::KILL);
        eventually(name, async || {
            when(user.pid_of(name).await, |new| new.is_some_and(|new| new != old))
        })
        .await;
        finish_a_job(&user).await;
    }

    assert_eq!(job_count(&user).await, 3);
    assert_eq!(user.json(&["status"]).await["grpc_url"], url);
    assert_eq!(user.pid_of("keeper").await, keeper);
}

#[tokio::test]
async fn a_killed_keepers_orphans_are_replaced_by_up_and_stopped_by_down() {
    let user = User::new();
    for command in ["up", "down"] {
        let orphans = Pids::up(&user).await;
        signal(orphans.0["keeper"], Signal::KILL);
        eventually("no keeper", async || when(user.pid_of("keeper").await, Option::is_none)).await;
        assert_eq!(Pids::now(&user).await.names(), WHOLE_STACK[1..]);

        user.json(&[command]).await;

        assert!(orphans.living().is_empty(), "after {command}");
    }
}

#[tokio::test]
async fn after_a_crash_the_data_is_kept_and_a_recycled_pid_is_nobodys_business() {
    let user = User::new();
    // With no supervisor, whose last act could revive the stack after the crash.
    let job = text(&user.json(&["job", "create", "--no-wake"]).await["job_id"]);
    user.json(&["job", "report", &job, "--exit-code", "0"]).await;
    let crashed = Pids::now(&user).await;
    crashed.kill_all().await;

    let mut stranger = user.command("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let file = user.wakeline_home().join("stack/roster.json");
    let mut roster: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    roster["keeper"]["pid"] = stranger.id().into();
    for member in roster["members"].as_array_mut().unwrap() {
        member["process"]["pid"] = stranger.id().into();
    }
    fs::write(file, roster.to_string()).unwrap();
    assert!(Pids::now(&user).await.names().is_empty());

    assert_eq!(Pids::up(&user).await.names(), WHOLE_STACK);
    assert_eq!(user.json(&["job", "show", &job]).await["state"], "succeeded");
    assert!(stranger.wait().unwrap().success(), "it got no signal");
}

#[tokio::test]
async fn a_stack_killed_mid_job_comes_back_when_the_job_ends_and_the_wake_arrives() {
    let (user, script) = (User::new(), Script::default());
    start_gated_job(&user).await;
    let stack = user.json(&["status"]).await;
    Pids::of(&stack).kill_all().await;

    fs::write(user.project().join("go"), "").unwrap();

    let is_whole = |stack: &Value| Pids::of(stack).names() == WHOLE_STACK;
    let revived =
        eventually("the stack", async || when(user.json(&["status"]).await, is_whole)).await;
    let _bot = attach_bot(&revived, &script);
    assert_woken_once(&user, &script).await;
}

#[tokio::test]
async fn after_down_a_job_goes_on_and_its_end_starts_nothing_until_up() {
    let (user, script) = (User::new(), Script::default());
    let supervisor = start_gated_job(&user).await;
    user.json(&["down"]).await;
    assert!(is_alive(supervisor));

    fs::write(user.project().join("go"), "").unwrap();
    eventually("the job's end", async || when(is_alive(supervisor), |alive| !alive)).await;
    // The supervisor does not wait for its own call of this, so make one that we can wait for.
    user.wakeline(&["internal", "revive"]).await.ok();
    assert!(Pids::now(&user).await.names().is_empty());

    let _bot = attach_bot(&user.json(&["up"]).await, &script);
    assert_woken_once(&user, &script).await;
}

#[tokio::test]
async fn deleting_the_home_ends_its_stack_and_a_new_one_there_starts_empty() {
    let user = User::new();
    finish_a_job(&user).await;
    let old = user.json(&["status"]).await;
    let old_token = super::token(&old);

    eventually("the home deleted", async || fs::remove_dir_all(user.wakeline_home())).await;
    let new = user.json(&["up"]).await;

    Pids::of(&old).end().await;
    assert_ne!(super::token(&new), old_token);
    assert_eq!(job_count(&user).await, 0);
    assert_eq!(Pids::now(&user).await, Pids::of(&new));
}

#[tokio::test]
async fn adapters_follow_their_files_and_a_broken_one_fails_no_command() {
    let user = User::new();
    user.json(&["up"]).await;
    let hosts = user.wakeline_home().join("hosts");
    fs::write(hosts.join("broken.json"), "not a record").unwrap();

    let started = user.json(&["run", "--wake", "codex:some-thread", "--", "true"]).await;
    let record = user.json(&["continuation", "show", &text(&started["continuation_id"])]).await;
    let host = text(&record["host"]);
    let name = format!("adapter-{host}");
    let first = eventually("the adapter", async || user.pid_of(&name).await.ok_or(())).await;
    signal(first, Signal::KILL);
    let second = async || user.pid_of(&name).await.filter(|&pid| pid != first).ok_or(());
    let second = eventually("its successor", second).await;
    user.json(&["up"]).await;

    fs::remove_file(hosts.join(format!("{host}.json"))).unwrap();
    eventually("its end", async || when(is_alive(second), |alive| !alive)).await;
    let log = user.wakeline_home().join("logs/adapter-broken.log");
    let said = async || {
        when(fs::read_to_string(&log).unwrap_or_default(), |log| log.contains("broken is no"))
    };
    eventually("the broken adapter's complaint", said).await;
}

#[tokio::test]
async fn a_job_that_ends_while_the_keeper_is_stopping_brings_the_stack_back() {
    let (user, script) = (User::new(), Script::default());
    start_gated_job(&user).await;
    let before = Pids::now(&user).await;
    // A silent connection keeps the services, and so the keeper, from leaving at once.
    let address = text(&user.json(&["status"]).await["grpc_url"]).replace("http://", "");
    let _silent = std::net::TcpStream::connect(address).unwrap();
    signal(before.0["keeper"], Signal::TERM);
    eventually("the runner stop", async || when(is_alive(before.0["runner"]), |alive| !alive))
        .await;

    fs::write(user.project().join("go"), "").unwrap();

    before.end().await;
    let is_whole = |stack: &Value| Pids::of(stack).names() == WHOLE_STACK;
    let revived =
        eventually("the stack", async || when(user.json(&["status"]).await, is_whole)).await;
    let _bot = attach_bot(&revived, &script);
    assert_woken_once(&user, &script).await;
}

#[tokio::test]
async fn a_stack_whose_socket_was_deleted_is_replaced() {
    let user = User::new();
    user.wakeline(&["up"]).await.ok();
    std::fs::remove_file(user.wakeline_home().join("stack/socket")).unwrap();
    user.wakeline(&["run", "--wait", "--", "true"]).await.ok();
}
