//! A tenant's work, some of which has gone wrong.

use std::{future::ready, time::Duration};

use wakeline_client::{
    Answer, Artifact, ContinuationState::*, Evidence, HostOptions, JobState, NewJob, Outcome,
    QuotaChange, Tail, TurnState, Validation,
};
use wakeline_harness::{Platform, Script, TestHost, Ticket};

use super::scene::{Scene, start};

pub const TRACE_ID: &str = "7c1e5a90d34b48f2a6e0b19c55d2f873";
pub const ROUTINE_WAKES: usize = 40;
const CHORES: [&str; 5] =
    ["cargo clippy", "npm run build", "pytest tests/ledger", "terraform plan", "go test ./..."];
const OUTPUT: &str = "running 214 tests
test cart::applies_discount_once ... ok
test cart::rounds_tax_per_line ... FAILED

---- cart::rounds_tax_per_line stdout ----
assertion `left == right` failed
  left: 1999
 right: 2000

test result: FAILED. 213 passed; 1 failed; 0 ignored";

pub struct Workday {
    pub host: TestHost,
    /// Delivered at its second attempt.
    pub retried: Ticket,
    pub unknown: Ticket,
    pub failed: Ticket,
    pub overdue: Ticket,
    _platform: Platform,
}

impl Workday {
    pub async fn of(scene: &Scene) -> Self {
        let (open_jobs, open_wakes) = (Some(Some(10)), Some(Some(20)));
        scene.limit(QuotaChange { open_jobs, open_wakes, ..Default::default() }).await;
        let options = HostOptions::new("codex".parse().unwrap()).adapter("codex", 1);
        let host = scene.host_with(options, Script::default());
        host.report_turns(&[(TurnState::Finished, "")]);
        let platform = Platform::start(&scene.client, "agents-0", "acp").await;
        platform.open("reconcile-q3").await;
        platform.open("triage-inbox").await;
        platform.hold("triage-inbox", &["agent:review-pr-812", "shell:npm run dev"]).await;
        let overdue = scene.run("backfill invoices", "acp:reconcile-q3").await;
        let long_ago = format!(
            "UPDATE wakeline.continuations SET created_at = now() - interval '26 hours 12 minutes'
             WHERE id = '{}'",
            overdue.continuation
        );
        scene.postgres.execute(&long_ago).await.unwrap();

        for (n, chore) in CHORES.iter().cycle().take(ROUTINE_WAKES).enumerate() {
            let ticket = scene.run(chore, &format!("codex:task-{}", 310 + n % 7)).await;
            let duration = Some(Duration::from_secs(9 + 17 * n as u64));
            let outcome = Outcome { duration, ..Outcome::exited((n % 6 == 0).into()) };
            scene.finish(ticket, outcome, Evidence::default()).await;
            scene.reaches(ticket.continuation, Delivered).await;
        }

        host.always(Answer::refused("the thread was archived"));
        let failed = scene.ran("deploy to staging", "codex:release-4.2", 0).await;
        scene.reaches(failed.continuation, Failed).await;
        host.always(Answer::cannot_tell("the agent exited before it confirmed the message"));
        let unknown = scene.ran("migrate the orders table", "codex:schema-change", 0).await;
        scene.reaches(unknown.continuation, DeliveryUnknown).await;
        let retried = failing_tests(scene, &host).await;
        let offline = scene.ran("nightly benchmark", "laptop:perf-tuning", 0).await;
        scene.reaches(offline.continuation, Pending).await;
        Self { host, retried, unknown, failed, overdue, _platform: platform }
    }
}

/// Adds a job in doubt, and a session whose runtime has crashed.
pub async fn worsen(scene: &Scene) {
    let ticket = scene.run("export the ledger", "codex:month-end").await;
    scene.finish(ticket, Outcome::new(JobState::OutcomeUnknown), Evidence::default()).await;
    Platform::start(&scene.client, "agents-1", "acp").await.open("flaky-hunt").await;
}

async fn failing_tests(scene: &Scene, host: &TestHost) -> Ticket {
    let script = Script::clone(host);
    let first = script.offers().len() + 1;
    host.answer_with(move |_| {
        let is_first = script.offers().len() == first;
        ready(if is_first {
            Answer::failed("the app server is restarting")
        } else {
            Answer::Accepted
        })
    });
    let job = NewJob::new("checkout-tests".parse().unwrap());
    let job = NewJob { command: "cargo test -p checkout".into(), ..job };
    let trace = format!("00-{TRACE_ID}-51b0c7e2a94d3f68-01").parse().unwrap();
    let traced = scene.client.clone().with_trace(trace);
    let ticket = start(&traced, job, "codex:fix-tax-rounding").await;
    let evidence = Evidence {
        stdout: OUTPUT.into(),
        stderr: Tail::from("error: test failed, to rerun pass `-p checkout --lib`"),
        validations: vec![Validation {
            name: "junit.xml".into(),
            passed: 213,
            failed: 1,
            failing: vec!["cart::rounds_tax_per_line".into()],
            ..Default::default()
        }],
        artifacts: vec![Artifact {
            uri: "https://ci.example.com/runs/4812/coverage.html".into(),
            name: "Coverage".into(),
            mime_type: "text/html".into(),
            ..Default::default()
        }],
        ..Evidence::default()
    };
    let outcome = Outcome { duration: Some(Duration::from_secs(222)), ..Outcome::exited(101) };
    scene.finish(ticket, outcome, evidence).await;
    scene.reaches(ticket.continuation, Delivered).await;
    ticket
}
