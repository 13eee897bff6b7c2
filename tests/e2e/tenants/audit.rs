//! The audit trail, and who `why` says asked.

use serde_json::Value;
use wakeline_client::{JobId, Rights, Scope};
use wakeline_harness::{Deployment, eventually, when};

use super::{
    calls::CALLS,
    scene::{Holder, Scene, conversation},
    wire::ask,
};

async fn audited() -> Deployment {
    Deployment::with(&[("WAKELINE_LOG_FORMAT", "json")]).await
}

fn records(stack: &Deployment, action: &str) -> Vec<Value> {
    let logs =
        [&stack.job_events, &stack.dispatcher, &stack.session_health].map(|it| it.log()).concat();
    let all = logs.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    all.filter(|it| it["target"] == "wakeline::audit" && it["action"] == action).collect()
}

#[tokio::test]
async fn each_act_has_a_record_with_its_token_and_no_secret_whatever_the_log_filter() {
    let mut stack = audited().await;
    stack.job_events.set("WAKELINE_LOG", "warn,wakeline_server=info");
    stack.job_events.restart().await;
    let acme = Scene::set(&stack, "acme").await;
    for call in CALLS {
        _ = ask(&stack, &acme.admin.secret, call.name, &acme.fill(call.request)).await;
    }
    for (action, subject) in [
        ("stop_job", "$job"),
        ("purge_job_output", "$job"),
        ("cancel_wake", "$wake"),
        ("resolve_delivery", "$delivery as delivered"),
        ("pause_conversation", "bot:chat"),
        ("resume_conversation", "bot:chat"),
        ("reset_conversation", "bot:chat"),
        ("name_successor", "bot:chat goes on as next"),
        ("release_hold", "$job"),
        ("force_close_session", "bot:chat"),
        ("fence_runtime", "pod"),
        ("lift_fence", "pod"),
        ("revoke_token", "$token"),
    ] {
        let record = records(&stack, action).pop().unwrap_or_else(|| panic!("no {action}"));
        assert!(record["subject"].as_str().unwrap().contains(&acme.fill(subject)), "{record}");
        let who = [&record["tenant"], &record["by"], &record["credential"]];
        assert_eq!(who, ["acme", "of-acme", &acme.admin.id.to_string()], "{record}");
    }
    let made = records(&stack, "create_token");
    assert_eq!(made[0]["subject"], acme.admin.id.to_string());
    assert_eq!(made.last().unwrap()["detail"], "more: read");
    assert_eq!(made[0]["credential"], "deployment");
    assert!(!stack.job_events.log().contains("wl_"));
}

#[tokio::test]
async fn refusals_are_recorded_at_a_bounded_rate_and_a_flood_hides_no_tenants() {
    let stack = audited().await;
    let stranger = stack.client.with_token("not-a-token").unwrap();
    for _ in 0..300 {
        stranger.job(JobId::random()).await.unwrap_err();
    }
    let reader = Holder::issue(&stack.client, "acme", Rights::of(Scope::Read)).await;
    reader.client.stop_job(JobId::random()).await.unwrap_err();
    reader.client.tenant(Some(&"other".parse().unwrap())).await.unwrap_err();

    let counts = async || {
        let more =
            records(&stack, "refuse_more").into_iter().map(|it| it["count"].as_u64().unwrap());
        (records(&stack, "refuse").len() as u64, more.sum::<u64>())
    };
    let (own, _) =
        eventually("all counted", async || when(counts().await, |(own, more)| own + more == 302))
            .await;
    assert!(own < 150, "{own}");
    let mut refusals = records(&stack, "refuse");
    assert!(refusals[0]["peer"].as_str().unwrap().starts_with("127.0.0.1:"));
    refusals.retain(|it| it["by"] == "of-acme");
    let told = Vec::from_iter(
        refusals.iter().map(|it| format!("{} {}", it["subject"], it["reason"]).replace('"', "")),
    );
    assert_eq!(
        told,
        [
            "wakeline.v1.JobService/StopJob LACKS_SCOPE",
            "wakeline.v1.TenantService/GetTenant TENANT_NOT_FOUND"
        ]
    );
}

#[tokio::test]
async fn why_names_who_stopped_paused_cancelled_or_reset() {
    let stack = Deployment::start().await;
    let (admin, user) = (Holder::admin(&stack, "default").await.client, stack.user());
    let why = async |job: JobId, words: &str| {
        let told = user.wakeline(&["why", &job.to_string()]).await.ok().stdout;
        assert!(told.contains(words), "{told}");
    };
    let (stopped, chat) = (stack.job_waking("bot:chat").await, conversation("bot:chat"));
    admin.stop_job(stopped.job).await.unwrap();
    stack.client.stop_job(stopped.job).await.unwrap();
    why(stopped.job, "stop asked for by of-default").await;
    admin.cancel_continuation(stopped.continuation).await.unwrap();
    why(stopped.job, "(cancelled_by_user): asked for by of-default").await;
    let held = stack.ended_job_waking("bot:chat").await;
    admin.pause_conversation(&chat).await.unwrap();
    why(held.job, "bot:chat paused by of-default").await;
    admin.reset_conversation(&chat).await.unwrap();
    why(held.job, "(conversation_reset): asked for by of-default").await;
}
