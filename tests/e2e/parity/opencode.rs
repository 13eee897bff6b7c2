use serde_json::json;
use wakeline_harness::{Workbench, model::start_job};

use super::sitting::{Sitting, bench, job};

async fn sit(bench: Workbench, args: &[&str]) -> Sitting {
    let rules = json!({ "touch denied": "deny", "touch asked": "ask" });
    bench.write("opencode.json", &json!({ "permission": { "bash": rules } }).to_string());
    let mut opencode = bench.opencode_command();
    opencode.args(args).env("VIRTUAL_ENV", "/venv");
    Sitting::begin(bench, &opencode, "scripted").await
}

#[tokio::test]
async fn a_job_is_given_what_the_shell_is_and_obeys_the_same_rules() {
    let opencode = sit(bench("opencode", &["--approve"]).await, &[]).await;
    opencode.compare(&[]).await.says("has VIRTUAL_ENV=/venv", true).says("reads private", true);
    opencode.nothing_runs_a_denied_command().await;
    opencode.run_refuses_what_the_user_is_asked_about().await;

    let outside = json!({ "command": "true", "cwd": opencode.user.home() });
    for prompt in [job("true; touch asked"), start_job(outside)] {
        let said = opencode.tool_says(&prompt).await;
        assert!(said.contains("asks about") && said.contains("nothing was started"), "{said}");
    }
}

#[tokio::test]
async fn a_job_that_the_user_has_just_agreed_to_runs_though_a_rule_asks_about_it() {
    let opencode = sit(bench("opencode", &[]).await, &[]).await;
    opencode.asks(&job("true; touch asked"), "Permission required", &["Enter"]).await;
    opencode.sees_file("asked").await;
}

#[tokio::test]
async fn without_the_plugin_the_rules_still_hold() {
    let opencode = sit(bench("opencode", &["--approve"]).await, &["--pure"]).await;
    let said = opencode.tool_says(&job("true && touch denied")).await;
    assert!(said.contains("denies `touch denied`"), "{said}");
}

#[tokio::test]
async fn in_opencode_2_a_job_has_its_terminals_variables_and_not_the_shared_servers() {
    let bench = bench("opencode", &[]).await;
    let rules = json!({ "touch denied": "deny", "touch asked": "ask" });
    let permission = json!({ "bash": rules, "wakeline_start_job": "allow" });
    bench.write("opencode.json", &json!({ "permission": permission }).to_string());
    bench.start_opencode_2s_service(&[("ONLY_THE_SERVERS", "1")]).await;
    let mut opencode = bench.opencode_2_command();
    opencode.env("VIRTUAL_ENV", "/venv");
    let opencode = Sitting::begin(bench, &opencode, "scripted").await;
    opencode.has_loaded_the_tools(&opencode.terminal).await;

    let given = opencode
        .compare(&["AGENT=", "OPENCODE=", "OPENCODE_PID=", "OPENCODE_TERMINAL=", "TERM="])
        .await;
    given.says("has VIRTUAL_ENV=/venv", true).says("has ONLY_THE_SERVERS", false);
    opencode.nothing_runs_a_denied_command().await;
    opencode.run_refuses_what_the_user_is_asked_about().await;
}
