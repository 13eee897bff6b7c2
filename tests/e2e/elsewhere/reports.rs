//! `wakeline job report`.

use wakeline_harness::{Deployment, Process};

use super::scene::{Build, prints};

#[tokio::test]
async fn a_report_outlasts_an_outage_and_a_missing_log_and_carries_its_reason() {
    let stack = Deployment::start().await;
    let (host, build) =
        (stack.host("bot"), Build::announced(&stack, &["--wake", "bot:chat"]).await);
    build.report(&["--exit-code", "1", "--reason", "out of memory"]).await.fails(2, "--reason");
    build.write("err.log", "cc1: out of memory\n");
    build.network.refuse();
    build
        .report(&["--state", "running", "--patience", "0s"])
        .await
        .fails(1, "cannot reach Wakeline");

    let id = build.id.to_string();
    let mut report = build.machine.wakeline_command(&["job", "report", &id, "--exit-code", "137"]);
    report.args(["--reason", "OOM_KILLED", "--stdout", "gone.log", "--stderr", "err.log"]);
    let failure =
        r#"<testsuite><testcase name="adds"><failure message="41"/></testcase></testsuite>"#;
    build.write("unit.xml", failure);
    report.args(["--junit", "."]);
    let mut report = Process::spawn(report, &build.machine.home().join("report.log"));
    prints(&report, "trying again").await;
    build.network.heal();

    assert!(report.exits().await.success());
    let wake = host.woken("chat", 1).await.remove(0).text;
    for words in ["OOM_KILLED", "its log gone.log could not be read", "cc1: out of memory", "adds"]
    {
        assert!(wake.contains(words), "no {words} in {wake}");
    }
}

#[tokio::test]
async fn a_job_that_never_starts_is_lost_in_the_end_and_one_that_has_is_held_to_its_lease() {
    let stack =
        Deployment::with(&[("WAKELINE_SWEEP", "100ms"), ("WAKELINE_LONG_GRACE", "3s")]).await;
    let never = Build::announced(&stack, &["--no-wake", "--lease", "1s"]).await;
    let late = Build::announced(&stack, &["--no-wake", "--lease", "1s", "--deadline", "1h"]).await;
    assert_eq!(never.is(&stack, "lost").await.outcome.unwrap().reason, "DEADLINE_PASSED");
    late.is(&stack, "queued").await;
    late.report(&["--state", "running"]).await.ok();
    assert_eq!(late.is(&stack, "lost").await.outcome.unwrap().reason, "LEASE_EXPIRED");
}
