//! `run --restartable`.

use std::fs;

use serde_json::Value;
use wakeline_harness::{Deployment, Signal, User, eventually, signal, when};

const OBSERVER: &str = r#"echo "watching as ${FROM_PROFILE:-the caller} with [$CALLERS_OWN]"
    echo $$ >>starts; until [ -e done ]; do sleep 0.1; done; echo the run failed; exit 4"#;

async fn has_started(user: &User, times: usize) -> u32 {
    let starts = async || fs::read_to_string(user.project().join("starts")).unwrap_or_default();
    let starts = eventually("a start", async || {
        when(starts().await, |it| it.matches('\n').count() >= times)
    })
    .await;
    starts.lines().last().unwrap().parse().unwrap()
}

/// What is still in the job's pipe is lost with its supervisor.
async fn has_logged(user: &User, id: &str, starts: usize) {
    let log = async || user.wakeline(&["job", "logs", id]).await.ok().stdout;
    let has_them = |log: &String| log.matches("watching").count() >= starts;
    eventually("the start logged", async || when(log().await, has_them)).await;
}

async fn supervisor(user: &User, id: &str, not: u32) -> u32 {
    let file = user.wakeline_home().join(format!("jobs/open/{id}/started.json"));
    eventually("its supervisor", async || {
        let started: Value = serde_json::from_slice(&fs::read(&file).map_err(drop)?).unwrap();
        Some(started["supervisor_pid"].as_u64().unwrap() as u32).filter(|pid| *pid != not).ok_or(())
    })
    .await
}

async fn observer(stack: &Deployment) -> (User, String) {
    let mut user = stack.user();
    for profile in [".profile", ".zprofile"] {
        fs::write(user.home().join(profile), "echo welcome; export FROM_PROFILE='a login'")
            .unwrap();
    }
    user.set("CALLERS_OWN", "not-for-the-disk");
    let run = user
        .json(&["run", "--restartable", "--wake", "bot:chat", "--", "sh", "-c", OBSERVER])
        .await;
    (user, run["job_id"].as_str().unwrap().into())
}

#[tokio::test]
async fn an_observer_outlasts_a_power_cut_and_a_shutdown_and_wakes_once() {
    let stack = Deployment::start().await;
    let (host, (user, id)) = (stack.host("bot"), observer(&stack).await);
    has_started(&user, 1).await;
    has_logged(&user, &id, 1).await;
    let (first, folder) = (supervisor(&user, &id, 0).await, user.wakeline_home().join("jobs"));
    let recipe = fs::read_to_string(folder.join(format!("open/{id}/recipe.json"))).unwrap();
    let as_stored = serde_json::to_string(b"not-for-the-disk").unwrap();
    assert!(!recipe.contains("not-for") && !recipe.contains(as_stored.trim_matches(['[', ']'])));

    signal(first, Signal::KILL);
    let command = has_started(&user, 2).await;
    let second = supervisor(&user, &id, first).await;
    // A shutdown signals everything, and the runner is among the first to go.
    user.json(&["down"]).await;
    [command, second].into_iter().for_each(|pid| signal(pid, Signal::TERM));
    user.json(&["up"]).await;
    has_started(&user, 3).await;
    has_logged(&user, &id, 3).await;
    signal(supervisor(&user, &id, second).await, Signal::STOP);
    user.reboots().await;
    signal(supervisor(&user, &id, second).await, Signal::KILL);
    user.json(&["up"]).await;
    has_started(&user, 4).await;
    fs::write(user.project().join("done"), "").unwrap();

    let wake = host.woken("chat", 1).await.remove(0).text;
    assert!(wake.contains("exit code 4") && wake.contains("the run failed"), "{wake}");
    let logs = user.json(&["job", "logs", &id]).await;
    let again = "watching as a login with []\n".repeat(3);
    assert_eq!(
        logs["stdout"],
        format!("watching as the caller with [not-for-the-disk]\n{again}the run failed\n")
    );
    assert_eq!(logs["stderr"].as_str().unwrap().matches("started again").count(), 3);
    let done = folder.join("done").join(&id);
    eventually("its folder put away", async || when(done.exists(), |is| *is)).await;
    assert!(!done.join("recipe.json").exists());
    stack.flush("bot:chat").await;
    assert_eq!(host.turns_in("chat").len(), 2);
}

#[tokio::test]
async fn one_that_keeps_being_killed_is_unknown_in_the_end() {
    let stack = Deployment::start().await;
    let (host, (user, id)) = (stack.host("bot"), observer(&stack).await);
    let mut last = 0;
    for _ in 0..6 {
        last = supervisor(&user, &id, last).await;
        signal(last, Signal::KILL);
    }
    let wake = host.woken("chat", 1).await.remove(0).text;
    assert!(wake.contains("SUPERVISOR_DIED") && wake.contains("it has been 5 times"), "{wake}");
}
