//! Labels and short ids.

use std::{fs, path::Path};

use wakeline_client::{JobId, JobState, advice::short};
use wakeline_harness::{Deployment, Process, Ran, User, eventually, when};

use super::ENDLESS;

async fn within(user: &User, folder: &Path, words: &[&str]) -> Ran {
    let mut command = user.wakeline_command(words);
    command.current_dir(folder);
    Ran::of(command).await
}

async fn start(user: &User, folder: &Path, words: &[&str]) -> JobId {
    let started = within(user, folder, &[&["run", "--json"], words].concat()).await.ok().json();
    started["job_id"].as_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_label_means_this_projects_job_and_a_stop_never_guesses() {
    let stack = Deployment::start().await;
    let (user, colleague) = (stack.user(), stack.user());
    let [shop, shop_source, shopping, elsewhere] =
        ["shop", "shop/src", "shopping", "elsewhere"].map(|name| user.project().join(name));
    for folder in [&shop.join(".git"), &shop_source, &shopping, &elsewhere] {
        fs::create_dir_all(folder).unwrap();
    }
    within(&user, &shop, &["logs"]).await.fails(1, "no job has run in");

    let ended =
        start(&user, &shop_source, &["--wait", "--label", "e2e", "echo", "--json", "shop"]).await;
    let running = start(&user, &shopping, &["--label", "e2e", "sh", "-c", ENDLESS]).await;
    let theirs = start(&colleague, &shop, &["--label", "soak", "sh", "-c", ENDLESS]).await;
    for words in [&["logs"][..], &["logs", "E2E"], &["job", "logs", &short(ended)]] {
        assert_eq!(within(&user, &shop, words).await.ok().stdout, "--json shop\n");
    }
    let explained = within(&user, &shop, &["why", "e2e", "--json"]).await.ok().json();
    assert_eq!(explained["id"], ended.to_string());

    let stopped = within(&user, &shop, &["stop", "e2e"]).await.ok().stdout;
    assert!(stopped.contains(&format!("{} had already ended", short(ended))), "{stopped}");
    within(&user, &shop, &["stop", "soak"]).await.fails(2, "on another machine");
    within(&user, &elsewhere, &["stop", "e2e"])
        .await
        .fails(2, &format!("in {}", shopping.display()));
    within(&user, &shop, &["stop", &short(running)[..2]])
        .await
        .fails(1, "not enough of any job's id");
    within(&user, &shop, &["logs", &ended.to_string(), "--tenant", "acme"])
        .await
        .fails(1, "no job");
    within(&user, &shop, &["stop", "nightly"]).await.fails(1, "has the label \"nightly\"");
    let twin = start(&user, &shopping, &["--label", "e2e", "sh", "-c", ENDLESS]).await;
    within(&user, &shopping, &["stop", "e2e"]).await.fails(2, "more than one running job");
    for job in [running, twin, theirs] {
        assert_eq!(stack.client.job(job).await.unwrap().stop_requested_at, None);
    }

    for (name, job) in [(short(twin), twin), ("e2e".into(), running), (short(theirs), theirs)] {
        within(&user, &shopping, &["stop", &name]).await.ok();
        assert_eq!(stack.client.wait_job(job).await.unwrap().state, JobState::Cancelled);
    }
}

#[tokio::test]
async fn a_jobs_own_token_is_made_and_used_with_its_short_id_and_finds_no_other() {
    let stack = Deployment::start().await;
    let (job, other) =
        (stack.job_waking("bot:chat").await.job, stack.job_waking("bot:chat").await.job);
    let token = stack.user().wakeline(&["token", "create", "ci", "--job", &short(job)]).await.ok();
    let mut machine = stack.user();
    machine.set("WAKELINE_TOKEN", token.stdout.trim());

    machine.wakeline(&["job", "report", &short(job), "--state", "running"]).await.ok();
    machine.wakeline(&["exec", "--job", &short(job), "--", "echo", "built"]).await.ok();
    let shown = machine.json(&["job", "show", &short(job)[..3]]).await;
    assert_eq!([&shown["job_id"], &shown["state"]], [&job.to_string(), "succeeded"]);
    machine.wakeline(&["job", "show", &short(other)]).await.fails(1, &job.to_string());
}

#[tokio::test]
async fn run_with_wait_shows_output_before_the_job_ends_and_then_its_result() {
    let stack = Deployment::start().await;
    let user = stack.user();
    let script = "echo step $((1+0)); echo warned $((1+1)) >&2; until [ -e go ]; do sleep 0.05; done; exit 3";
    let command = user.wakeline_command(&["run", "--wait", "sh", "-c", script]);
    let mut run = Process::spawn(command, &user.home().join("run.log"));
    let has_both = |log: &String| log.contains("step 1") && log.contains("warned 2");
    eventually("its output", async || when(run.log(), has_both)).await;

    fs::write(user.project().join("go"), "").unwrap();
    assert_eq!(run.exits().await.code(), Some(3));
    assert!(run.log().contains("failed (exit code 3)"), "{}", run.log());
}
