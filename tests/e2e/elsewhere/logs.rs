//! The service's copy of a log.

use wakeline_client::{Evidence, JobEvent, JobState, LogReader, Outcome};
use wakeline_harness::{Deployment, User};

use super::scene::{Build, NOISY};

const KEPT: &str = "SELECT count(*) FROM wakeline.job_logs";

#[tokio::test]
async fn a_wakes_offset_holds_in_the_copy_whatever_was_cleaned_from_the_lines_before_it() {
    let stack = Deployment::start().await;
    let (host, build) =
        (stack.host("bot"), Build::announced(&stack, &["--wake", "bot:chat"]).await);
    let key = format!("ghp_{}", "a1B2c3".repeat(6));
    let first =
        [b"\x1b[1mbold\x1b[0m \xff\n", format!("{key}\rover\npushing with {key}\n").as_bytes()]
            .concat();
    std::fs::write(build.machine.project().join("first"), first).unwrap();
    let lines = format!("cat first; {NOISY}; exit 1");
    let printed = build.exec(&[], &lines).await.stdout.replace('\u{fffd}', "?");

    let wake = host.woken("chat", 1).await.remove(0).text;
    assert!(wake.contains("undefined symbol frobnicate"), "{wake}");
    assert!(
        wake.contains(&format!("the read_job_log tool, or wakeline job logs {}", build.id)),
        "{wake}"
    );
    let offset = wake.rsplit_once(" omitted at offset ").unwrap().1.split_once(']').unwrap().0;
    let page = build.logs(&stack, &["--stdout", "--offset", offset]).await;
    let from_there = &printed[offset.parse::<usize>().unwrap()..];
    assert_eq!(page["stdout"].as_str().unwrap()[..200], from_there[..200]);

    let whole = build.logs(&stack, &[]).await["stdout"].as_str().unwrap().to_owned();
    assert!(
        whole.starts_with("bold \u{fffd}\nover\npushing with [redacted]\ncompiling unit 1\n"),
        "{:.99}",
        whole
    );
    assert_eq!(whole.lines().count(), 5003);
    let raw = build.logs(&stack, &["--raw"]).await["stdout"].as_str().unwrap().to_owned();
    assert!(raw.len() == printed.len() && !raw.contains("a1B2c3"));
    let found = build.logs(&stack, &["--search", "unit 1234$"]).await;
    assert_eq!(found["matches"]["stdout"][0], printed.find("compiling unit 1234\n").unwrap());
    let stored = stack.client.tenant(None).await.unwrap().log_bytes;
    assert!((1..printed.len() as u64 / 3).contains(&stored), "{stored}");
}

#[tokio::test]
async fn a_log_past_its_bound_or_the_quota_is_cut_or_left_out_and_its_author_is_told() {
    let stack = Deployment::start().await;
    let (host, user) = (stack.host("bot"), stack.user());
    let long = Build::announced(&stack, &["--no-wake"]).await;
    let ran = long.exec(&[], "seq 900000; exit 1").await.fails(1, "first 1 MiB and last 3 MiB");
    let kept = long.logs(&stack, &[]).await["stdout"].as_str().unwrap().to_owned();
    let (head, tail) = kept.split_once("[wakeline: ").unwrap();
    let tail = tail.split_once(" bytes were not kept]\n").unwrap().1;
    assert!(ran.stdout.starts_with(head) && head.len() > 1_000_000 && head.ends_with('\n'));
    assert!(ran.stdout.ends_with(&format!("\n{tail}")) && tail.len() > 3_000_000);

    user.json(&["tenant", "set", "default", "--log-mib", "0"]).await;
    let refused = Build::announced(&stack, &["--wake", "bot:chat"]).await;
    refused.exec(&[], &format!("{NOISY}; exit 1")).await.fails(1, "would pass its quota of 0 MiB");
    let wake = host.woken("chat", 1).await.remove(0).text;
    assert!(wake.contains("frobnicate") && !wake.contains("Full output"), "{wake}");
    assert_eq!(stack.postgres.number(KEPT).await, 1);

    // Nor can a reporter say that there is one.
    let ticket = stack.job_waking("bot:other").await;
    let evidence = Evidence { log_reader: Some(LogReader::Copy), ..Evidence::default() };
    let mut end = JobEvent::ended(ticket.job, Outcome::exited(1), evidence);
    end.runner = Some(
        wakeline_client::RunnerLease::new(&stack.client, "r".parse().unwrap(), false)
            .instance()
            .clone(),
    );
    stack.client.report_job(end).await.unwrap();
    assert!(!host.woken("other", 1).await[0].text.contains("Full output"));
}

#[tokio::test]
async fn a_log_stays_while_its_wake_is_open_and_then_goes_with_the_evidence() {
    let stack = Deployment::with(&[("WAKELINE_KEEP_EVIDENCE", "1s")]).await;
    let late = Build::announced(&stack, &["--wake", "bot:late"]).await;
    let host = stack.host("bot");
    let lost = JobEvent::ended(late.id, Outcome::new(JobState::Lost), Evidence::default());
    stack.client.report_job(lost).await.unwrap();
    host.woken("late", 1).await;
    host.leave().await;
    late.exec(&[], NOISY).await.ok();
    let unheard = Build::announced(&stack, &["--no-wake"]).await;
    unheard.exec(&[], NOISY).await.ok();

    // Only the late result's evidence is left, and the log that it points at.
    stack.postgres.comes_to("SELECT count(*) FROM wakeline.job_evidence", 1).await;
    assert_eq!(stack.postgres.number(KEPT).await, 1);
    assert_eq!(late.logs(&stack, &[]).await["stdout"].as_str().unwrap().lines().count(), 5000);
    stack
        .user()
        .wakeline(&["job", "logs", &unheard.id.to_string()])
        .await
        .fails(1, "no longer kept");
    let _host = stack.host("bot");
    stack.postgres.comes_to(KEPT, 0).await;
    assert_eq!(stack.client.tenant(None).await.unwrap().log_bytes, 0);
}

#[tokio::test]
async fn a_runners_log_can_be_read_from_another_machine_until_it_is_purged() {
    let stack = Deployment::start().await;
    let (host, runner, reader) = (stack.host("bot"), stack.user(), stack.user());
    let run = async |options: &[&str], line: &str| {
        let ran = runner.json(&[&["run"], options, &["--", "sh", "-c", line]].concat()).await;
        ran["job_id"].as_str().unwrap().to_owned()
    };
    let line =
        format!("echo ready $((6 * 7))-leaked; until [ -e go ]; do sleep 0.1; done; {NOISY}");
    let id = run(&["--wake", "bot:chat", "--ready", "^ready"], &line).await;
    host.woken("chat", 1).await;
    reader.wakeline(&["job", "purge", &id]).await.fails(1, "stop it first");
    std::fs::write(runner.project().join("go"), "").unwrap();
    let wake = host.woken("chat", 2).await.remove(1).text;
    assert!(wake.contains(&format!("or wakeline job logs {id}")), "{wake}");
    let search = async |user: &User, id: &str| {
        user.wakeline(&["job", "logs", id, "--search", "frob|leak"]).await
    };
    assert!(search(&reader, &id).await.ok().stdout.contains("2 lines match"));

    let private = run(&["--wake", "bot:private", "--no-tail"], NOISY).await;
    assert!(!host.woken("private", 1).await[0].text.contains("Full output"));
    assert!(search(&reader, &private).await.ok().stdout.contains("no line matches"));

    assert!(stack.postgres.dump().await.contains("42-leaked"));
    assert_eq!(reader.json(&["job", "purge", &id]).await["purged_here"], false);
    search(&reader, &id).await.fails(1, "no longer kept");
    let dump = stack.postgres.dump().await;
    let in_hex = String::from_iter("42-leaked".bytes().map(|byte| format!("{byte:02x}")));
    assert!(!dump.contains("42-leaked") && !dump.contains(&in_hex));
    assert_eq!(stack.postgres.number(KEPT).await, 0);
    assert_eq!(reader.json(&["job", "show", &id]).await["state"], "succeeded");
    assert_eq!(runner.json(&["job", "purge", &id]).await["purged_here"], true);
    search(&runner, &id).await.fails(1, "no longer kept");
}

#[tokio::test]
async fn a_log_whose_end_was_never_recorded_gives_way_to_the_next_attempts() {
    let stack = Deployment::start().await;
    let build = Build::announced(&stack, &["--no-wake"]).await;
    let left = format!(
        "INSERT INTO wakeline.job_logs (tenant, job_id, log) VALUES ('default', '{}', 'earlier')",
        build.id
    );
    stack.postgres.execute(&left).await.unwrap();
    build.exec(&[], NOISY).await.ok();

    assert!(build.logs(&stack, &[]).await["stdout"].as_str().unwrap().lines().count() >= 5000);
    let miscount = "SELECT bytes - octet_length(log) FROM wakeline.log_usage, wakeline.job_logs";
    assert_eq!(stack.postgres.number(miscount).await, 0);
}
