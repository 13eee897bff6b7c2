//! The `job`, `continuation` and `wait` commands.

use serde_json::{Value, json};
use wakeline_client::{Answer, ContinuationState, JobId, NewJob};
use wakeline_harness::Deployment;

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[tokio::test]
async fn a_job_that_runs_elsewhere_is_created_reported_and_read() {
    let stack = Deployment::start().await;
    let (host, mut user) = (stack.host("bot"), stack.user());
    let created =
        user.json(&["job", "create", "--key", "ci-7", "--label", "CI", "--wake", "bot:chat"]).await;
    let (job, typed) = (text(&created["job_id"]), &text(&created["job_id"])[..6]);
    let shown = user.json(&["job", "show", typed]).await;
    assert_eq!(
        (&shown["state"], &shown["exit_code"], &shown["message"]),
        (&json!("queued"), &Value::Null, &Value::Null)
    );

    std::fs::write(user.project().join("out"), "ok 1\r\nnot ok 2 with tr0ub4dor-and-3\r\n")
        .unwrap();
    user.set("DEPLOY_PASSWORD", "tr0ub4dor-and-3");
    user.wakeline(&["job", "report", typed, "--state", "succeeded", "--exit-code", "2"])
        .await
        .fails(2, "--exit-code");
    assert_eq!(
        user.json(&["job", "report", typed, "--state", "running"]).await["state"],
        "running"
    );
    let ending = [
        "job",
        "report",
        typed,
        "--exit-code",
        "2",
        "--stdout",
        "out",
        "--artifact",
        "https://ci.test/7",
    ];
    assert_eq!(user.json(&ending).await["disposition"], "recorded");

    let wake = host.woken("chat", 1).await.remove(0).text;
    assert!(
        wake.contains("not ok 2 with [redacted]\n") && wake.contains("https://ci.test/7"),
        "{wake}"
    );
    let waited = user.wakeline(&["wait", "--json", job]).await;
    assert_eq!((waited.code, &waited.json()["exit_code"]), (Some(2), &json!(2)));
    assert!(wake.starts_with(text(&waited.json()["message"]).trim_end()));
    assert!(user.wakeline(&["job", "logs", job]).await.ok().stdout.starts_with("ok 1\n"));
    let table = user.wakeline(&["job", "list", "--state", "FAILED"]).await.ok().stdout;
    assert!(table.contains(typed) && table.contains("failed (exit 2)"), "{table}");
    assert!(!user.wakeline_home().exists(), "looking at a deployment needs nothing local");
}

#[tokio::test]
async fn wait_exits_with_zero_only_for_a_success() {
    let stack = Deployment::start().await;
    let user = stack.user();
    let endings: [(&[&str], _); 4] = [
        (&["--state", "succeeded"], 0),
        (&["--state", "outcome_unknown"], 125),
        (&["--state", "cancelled", "--exit-code", "0"], 125),
        (&["--exit-code", "256"], 125),
    ];
    for (ending, code) in endings {
        let created = user.json(&["job", "create"]).await;
        assert_eq!(created["continuation_id"], Value::Null);
        user.json(&[&["job", "report", text(&created["job_id"])], ending].concat()).await;
        assert_eq!(user.wakeline(&["wait", text(&created["job_id"])]).await.code, Some(code));
    }
}

#[tokio::test]
async fn a_continuation_is_added_shown_retried_and_cancelled() {
    let stack = Deployment::start().await;
    let (host, user) = (stack.host("bot"), stack.user());
    host.always(Answer::refused("no such chat"));
    let job = stack.ended_job_waking("nobody:chat").await;
    let job_id = job.job.to_string();

    user.wakeline(&["continuation", "add", &job_id]).await.fails(2, "--wake HOST:CONVERSATION");
    let added = user.json(&["continuation", "add", &job_id, "--wake", "bot:chat"]).await;
    let id = text(&added["continuation_id"]);
    stack.reaches(id.parse().unwrap(), ContinuationState::Failed).await;
    let shown = user.json(&["continuation", "show", &id[..8]]).await;
    assert_eq!(
        (text(&shown["job_id"]), text(&shown["state"]), text(&shown["reason"])),
        (&*job_id, "failed", "refused")
    );
    assert_eq!(shown["attempts"][0]["detail"], "no such chat");
    let page = user.wakeline(&["continuation", "show", id]).await.ok().stdout;
    assert!(page.contains(&format!("wakeline continuation retry {}", &id[..8])), "{page}");

    host.always(Answer::Accepted);
    user.json(&["continuation", "retry", id]).await;
    stack.reaches(id.parse().unwrap(), ContinuationState::Delivered).await;
    user.wakeline(&["continuation", "cancel", id]).await.fails(1, "is delivered");
    assert_eq!(
        user.json(&["continuation", "cancel", &job.continuation.to_string()]).await["state"],
        "cancelled"
    );
    let listed = user.json(&["continuation", "list", "--job", &job_id[..8], "--host", "bot"]).await;
    assert_eq!((listed.as_array().unwrap().len(), text(&listed[0]["state"])), (1, "delivered"));
}

#[tokio::test]
async fn mistakes_name_their_remedy() {
    let stack = Deployment::start().await;
    let mut user = stack.user();
    for digit in ['1', '2'] {
        let id: JobId = format!("abcd{digit}{}", "0".repeat(27)).parse().unwrap();
        stack
            .client
            .create_job(NewJob { id, ..NewJob::new(id.to_string().parse().unwrap()) })
            .await
            .unwrap();
    }
    assert_eq!(user.json(&["job", "list", "--limit", "1"]).await.as_array().unwrap().len(), 1);
    user.wakeline(&["job", "show", "ABCD1"]).await.ok();
    user.wakeline(&["job", "show", "abcd"]).await.fails(2, "type more of it");
    user.wakeline(&["job", "show", "abce"]).await.fails(1, "wakeline ps");
    user.wakeline(&["wait", "build"]).await.fails(1, "no job has the label");
    user.wakeline(&["job", "list", "--state", "done"]).await.fails(2, "succeeded, failed");
    user.wakeline(&["run", "--wake", "chat", "--", "true"]).await.fails(2, "HOST:CONVERSATION");
    user.wakeline(&["up", "--claim-lease", "soon"]).await.fails(2, "such as 90s");

    user.unset("WAKELINE_DISPATCHER_URL");
    user.wakeline(&["continuation", "list"]).await.fails(1, "WAKELINE_DISPATCHER_URL");
    user.set("WAKELINE_TOKEN", "wrong").wakeline(&["job", "list"]).await.fails(1, "WAKELINE_TOKEN");
}
