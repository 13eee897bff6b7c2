//! An operator sets a tenant up from the command line, and the tenant's people use it.

use serde_json::json;
use wakeline_harness::{Deployment, User};

use super::scene::{Holder, host};

fn holding(stack: &Deployment, token: &str) -> User {
    let mut user = stack.user();
    user.set("WAKELINE_TOKEN", token.trim());
    user
}

async fn made(user: &User, args: &str) -> String {
    let args: Vec<_> = ["token", "create"].into_iter().chain(args.split(' ')).collect();
    user.wakeline(&args).await.ok().stdout
}

#[tokio::test]
async fn a_developers_token_runs_a_job_and_wakes_its_host() {
    let stack = Deployment::start().await;
    let admin = holding(&stack, &made(&stack.user(), "ops --tenant acme --scope admin").await);
    let laptop = holding(&stack, &made(&admin, "laptop --scope runner,wake --host bot").await);
    let bot = host(&Holder::admin(&stack, "acme").await.client, "bot");

    laptop.wakeline(&["run", "--wake", "other:chat", "--", "true"]).await.fails(1, "host other");
    let started = laptop.json(&["run", "--wake", "bot:chat", "--", "echo", "built"]).await;
    assert!(bot.woken("chat", 1).await[0].text.contains("built"));
    let id = started["job_id"].as_str().unwrap();
    assert_eq!(laptop.json(&["wait", &id[..8]]).await["exit_code"], 0);
    assert_eq!(laptop.json(&["job", "show", id]).await["continuations"][0]["host"], "bot");
    laptop.wakeline(&["why", &id[..8]]).await.ok();
    laptop.wakeline(&["doctor"]).await.ok();
    let wake = admin.json(&["continuation", "list"]).await;
    assert_eq!(wake[0]["registered_by"], "laptop");
    assert_eq!(stack.user().json(&["job", "list"]).await, json!([]));

    let tokens = admin.json(&["token", "list"]).await;
    let token = tokens.as_array().unwrap().iter().find(|it| it["name"] == "laptop").unwrap();
    assert_eq!((&token["scopes"], &token["hosts"]), (&json!(["runner", "wake"]), &json!(["bot"])));
    admin.wakeline(&["token", "revoke", &token["id"].as_str().unwrap()[..8]]).await.ok();
    laptop.wakeline(&["job", "list"]).await.fails(1, "token");
    assert!(admin.wakeline(&["token", "list"]).await.ok().stdout.contains("was revoked"));
}

#[tokio::test]
async fn a_job_outlasts_the_change_of_its_runners_token() {
    let stack = Deployment::start().await;
    let (old, new) =
        (Holder::admin(&stack, "default").await, Holder::admin(&stack, "default").await);
    let (mut user, bot) = (holding(&stack, &old.secret), stack.host("bot"));
    let gated = "until [ -e go ]; do sleep 0.05; done; echo built";
    user.json(&["run", "--wake", "bot:chat", "--", "sh", "-c", gated]).await;
    user.set("WAKELINE_TOKEN", &new.secret);
    user.wakeline(&["up"]).await.fails(1, "WAKELINE_TOKEN");

    stack.client.revoke_token(None, old.id).await.unwrap();
    let doctor = user.wakeline(&["doctor"]).await;
    assert!(doctor.code == Some(1) && doctor.stdout.contains("token is refused"), "{doctor:#?}");
    user.wakeline(&["up"]).await.ok();
    std::fs::write(user.project().join("go"), "").unwrap();
    assert!(bot.woken("chat", 1).await[0].text.contains("succeeded"));
}

#[tokio::test]
async fn ci_reports_its_one_job() {
    let stack = Deployment::start().await;
    let (owner, bot) = (stack.user(), stack.host("bot"));
    let job = owner.json(&["job", "create", "--key", "deploy", "--wake", "bot:chat"]).await;
    let id = job["job_id"].as_str().unwrap();
    let ci = holding(&stack, &made(&owner, &format!("ci --job {id}")).await);

    ci.wakeline(&["job", "list"]).await.fails(1, "can only report and read job");
    ci.wakeline(&["job", "report", id, "--exit-code", "3"]).await.ok();
    assert!(bot.woken("chat", 1).await[0].text.contains("exit code 3"));
    assert_eq!(ci.json(&["job", "show", id]).await["exit_code"], 3);
    assert!(owner.json(&["token", "list"]).await[0]["expires_at"].is_string());
}

#[tokio::test]
async fn only_the_operator_changes_a_quota_and_each_limit_alone() {
    let stack = Deployment::start().await;
    let (operator, acme) =
        (stack.user(), holding(&stack, &Holder::admin(&stack, "acme").await.secret));
    operator.json(&["tenant", "set", "acme", "--open-jobs", "1", "--open-wakes", "5"]).await;
    operator.json(&["tenant", "set", "acme", "--open-wakes", "NONE", "--open-calls", "9"]).await;
    let raise = ["tenant", "set", "acme", "--open-jobs", "2"];
    acme.wakeline(&raise).await.fails(1, "the deployment's token");

    acme.json(&["job", "create", "--key", "first"]).await;
    acme.wakeline(&["job", "create", "--key", "second"]).await.fails(1, "quota");
    let quota = json!({ "open_jobs": 1, "open_wakes": null, "open_calls": 9, "log_mib": null });
    assert_eq!(
        acme.json(&["tenant", "show"]).await,
        json!({ "tenant": "acme", "log_bytes": 0, "open_jobs": 1, "open_wakes": 0, "quota": quota })
    );
    acme.wakeline(&["tenant", "show", "default"]).await.fails(1, "default");
}
