//! `ps`, and what `health` says that it leaves out.

use std::fs;

use wakeline_client::{Answer, ContinuationState, Evidence, JobEvent, Outcome};
use wakeline_harness::{Deployment, Platform, Signal, Terminal, eventually, when};

use super::ENDLESS;

#[tokio::test]
async fn it_shows_each_job_with_its_project_agent_last_line_and_wake_and_stays_live() {
    let mut stack = Deployment::start().await;
    let (user, host) = (stack.user(), stack.host("bot"));
    host.always(Answer::refused("gone"));
    fs::create_dir(user.project().join(".git")).unwrap();
    assert!(user.wakeline(&["ps"]).await.ok().stdout.contains("No job is running"));

    let serve = format!("echo starting; printf '\\033[32mlistening\\033[0m\\n\\n'; {ENDLESS}");
    user.json(&["run", "--label", "server", "--wake", "bot:a", "sh", "-c", &serve]).await;
    user.json(&["run", "--wait", "--no-tail", "--label", "private", "echo", "unlisted"]).await;
    let remote = stack.job_waking("bot:b").await;
    let evidence = Evidence { stdout: "deployed\n".into(), ..Evidence::default() };
    stack
        .client
        .report_job(JobEvent::ended(remote.job, Outcome::exited(2), evidence))
        .await
        .unwrap();
    stack.reaches(remote.continuation, ContinuationState::Failed).await;

    let look = async || {
        when(user.wakeline(&["ps"]).await.ok().stdout, |it| {
            it.contains("listening") && it.contains("running")
        })
    };
    let printed = eventually("the server's line", look).await;
    let rows = Vec::from_iter(printed.lines().map(|row| Vec::from_iter(row.split_whitespace())));
    let project = user.project().file_name().unwrap().to_str().unwrap().to_owned();
    assert_eq!(rows[1][1..5], ["server", &project, "bot", "running"], "{printed}");
    assert!(rows[1].ends_with(&["waiting", "listening"]), "{printed}");
    assert!(rows[2].ends_with(&["failed", "(refused)", "deployed"]), "{printed}");
    assert!(rows[3][1] == "private" && !printed.contains("unlisted"), "{printed}");

    // A job that still owes its wake is shown however long ago it ended.
    let later = user.json(&["ps", "--since", "0s"]).await;
    assert_eq!(
        Vec::from_iter(later.as_array().unwrap().iter().map(|it| &it["last_line"])),
        ["listening", "deployed"]
    );

    let mut narrow = user.command("sh");
    narrow.args(["-c", "stty cols 60; wakeline ps; echo END; exec cat"]);
    let narrow = Terminal::run(&narrow).shows("END").await;
    assert!(
        narrow.contains("· bot · listening") && narrow.contains("failed (refused)"),
        "{narrow}"
    );
    assert!(narrow.lines().all(|line| line.trim_end().chars().count() <= 60), "{narrow}");
    let mistyped = user.wakeline(&["ps", "--tenant", "acmee"]).await.ok().stderr;
    assert!(mistyped.contains("acmee has no job at all"), "{mistyped}");

    let screen = Terminal::run(&user.wakeline_command(&["ps", "--watch"]));
    screen.shows("listening").await;
    user.wakeline(&["stop", "server"]).await.ok();
    screen.shows("cancelled").await;
    stack.job_events.process().signal(Signal::STOP);
    assert!(!screen.shows("Nothing is known now").await.contains("cancelled"));
    stack.job_events.process().signal(Signal::CONT);
    screen.shows("cancelled").await;
}

#[tokio::test]
async fn health_and_the_session_list_say_which_jobs_and_agents_they_do_not_cover() {
    let stack = Deployment::start().await;
    let (user, platform) = (stack.user(), Platform::start(&stack.client, "pod", "acp-0").await);
    platform.open("chat").await;
    stack.job_waking("acp-0:chat").await;
    let remarks = async || {
        let health = user.wakeline(&["health"]).await.ok().stderr;
        assert_eq!(user.wakeline(&["session", "list"]).await.ok().stderr, health);
        health
    };
    assert_eq!(remarks().await, "");

    user.json(&["run", "--wake", "pi:chat", "sh", "-c", ENDLESS]).await;
    let said = remarks().await;
    assert!(
        said.contains("1 job that runs outside any session") && said.contains("pi on this machine"),
        "{said}"
    );
}
