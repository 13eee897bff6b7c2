//! `wakeline conformance`: the SDKs keep every rule, and every rule catches a host that breaks it.

use std::{fs, time::Duration};

use serde_json::Value;
use wakeline_harness::{
    Postgres, Process, Ran, Signal, User, eventually, in_repository, is_alive,
    languages::{Language, python},
    when,
};

const ALL_RULES: Duration = Duration::from_secs(600);

async fn check(options: &[&str], host: Vec<String>) -> Ran {
    check_with("", options, host).await
}

async fn check_with(database_url: &str, options: &[&str], host: Vec<String>) -> Ran {
    let mut user = User::new();
    user.set("DATABASE_URL", database_url);
    // It must not lead the host away.
    user.set("WAKELINE_DISPATCHER_URL", "nowhere");
    let mut command = user.wakeline_command(&[&["conformance"], options, &["--"]].concat());
    command.args(host);
    Ran::within(ALL_RULES, command).await
}

fn flawed(flaws: &[&str]) -> Vec<String> {
    let program = [python(), in_repository("tests/e2e/sdks/flawed_host.py")];
    let program = program.map(|path| path.display().to_string());
    program.into_iter().chain(flaws.iter().map(ToString::to_string)).collect()
}

fn rules(report: &Value) -> &[Value] {
    report["rules"].as_array().unwrap()
}

/// Gives the rules that did not apply.
fn keeps_every_rule(ran: Ran, headings: &[&str]) -> Vec<String> {
    let report = ran.ok().json();
    assert_eq!(report["conforms"], true);
    let manual = fs::read_to_string(in_repository("docs/conformance.md")).unwrap();
    let sections =
        manual.split("\n## ").filter(|it| headings.contains(&it.lines().next().unwrap()));
    let documented = sections.flat_map(str::lines).filter(|line| line.starts_with("| `"));
    let text = |rule: &Value, key| rule[key].as_str().unwrap().to_owned();
    let row = |rule| format!("| `{}` | {} |", text(rule, "name"), text(rule, "demand"));
    assert_eq!(Vec::from_iter(rules(&report).iter().map(row)), Vec::from_iter(documented));
    let left_out = rules(&report).iter().filter(|rule| rule["applies"] == false);
    left_out.map(|rule| text(rule, "name")).collect()
}

const OF_HOSTS: &str = "Rules for every host";

async fn keeps_every_rule_with_each_ledger(language: Language) {
    let postgres = Postgres::start().await;
    let (database_url, options) = (postgres.for_a_host().await, ["--json", "--patience=90s"]);
    let of_replicas = async |host| {
        let ran = check_with(&database_url, &[&options[..], &["--replicas"]].concat(), host).await;
        keeps_every_rule(ran, &[OF_HOSTS, "Rules for replicas"])
    };
    let without_a_file = ["/usr/bin/env", "WAKELINE_LEDGER="].map(String::from).to_vec();
    let in_file = of_replicas(language.example("http_host")).await;
    assert_eq!(in_file, ["shared-fence", "asks-first", "one-owner", "lost-turn"]);
    let in_wakeline = of_replicas([without_a_file, language.example("http_host")].concat()).await;
    assert!(!in_wakeline.contains(&"asks-first".into()), "{in_wakeline:?}");
    let in_database = of_replicas(language.example("postgres_host")).await;
    assert!(
        in_file.iter().all(|it| it == "asks-first" || !in_database.contains(it)),
        "{in_database:?}"
    );

    let runtime = language.example("checked_runtime");
    let ran = check(&[&options[..], &["--runtime"]].concat(), runtime).await;
    assert_eq!(keeps_every_rule(ran, &["Rules for a runtime"]), [""; 0]);
}

#[tokio::test]
async fn the_rust_sdk_keeps_every_rule() {
    keeps_every_rule_with_each_ledger(Language::Rust).await;
}

#[tokio::test]
async fn the_python_sdk_keeps_every_rule() {
    keeps_every_rule_with_each_ledger(Language::Python).await;
}

#[tokio::test]
async fn the_typescript_sdk_keeps_every_rule() {
    keeps_every_rule_with_each_ledger(Language::TypeScript).await;
}

/// Each flaw is put into an example that keeps the rule without it.
async fn catches(mode: &str, flaws: &[(&str, &str, &str, &str)]) {
    let postgres = Postgres::start().await;
    let database_url = postgres.for_a_host().await;
    for (rule, example, flaw, words) in flaws {
        let mut host = Language::Python.example(example);
        host.insert(1, in_repository("tests/e2e/sdks/flawed_example.py").display().to_string());
        host.splice(0..0, ["/usr/bin/env", "WAKELINE_LEDGER="].map(String::from));
        host.push(flaw.to_string());
        let is_idle = words.contains("did not") || *rule == "replaced";
        let patience = if is_idle { "--patience=3s" } else { "--patience=90s" };
        let judge = async |patience: &str| {
            let options = ["--json", mode, "--only", *rule, patience];
            let ran = check_with(&database_url, &options, host.clone()).await;
            let breach = rules(&ran.json())[0]["breach"].as_str().unwrap_or_default().to_owned();
            (ran, breach)
        };
        let (mut ran, mut breach) = judge(patience).await;
        // The short patience ran out at an earlier step, so the flaw was never reached.
        if is_idle && breach.contains("did not") && !breach.contains(words) {
            (ran, breach) = judge("--patience=30s").await;
        }
        assert!(ran.code == Some(1) && breach.contains(words), "{flaw}: {ran:#?}");
    }
}

#[tokio::test]
async fn each_rule_for_replicas_catches_its_flaw() {
    let (plain, own_turns) = ("http_host", "postgres_host");
    let flaws = [
        ("own-identity", plain, "one-id", "have one id"),
        ("shared-fence", own_turns, "private-fences", "that it had denied"),
        ("asks-first", plain, "never-asks", "leave"),
        ("restored-wake", plain, "forgets-wakes", "started in another delivery"),
        ("forced-wake", own_turns, "ignores-earlier", "a person had sent again"),
        ("drains", plain, "no-drain", "draining or leaving"),
        ("one-owner", own_turns, "takes-any-turn", "another replica owned"),
        ("lost-turn", own_turns, "never-confirms", "did not stop a turn"),
    ];
    catches("--replicas", &flaws).await;
}

#[tokio::test]
async fn each_rule_for_a_runtime_catches_its_flaw() {
    let flaws = [
        ("reports-work", "hides-holds", "did not report the hold"),
        ("closes-idle", "never-closes", "refused to close an idle session"),
        ("keeps-work", "always-closes", "that had a turn"),
        ("stale-close", "stale-closes", "used since"),
        ("one-turn", "always-quiet", "during a turn"),
        ("explicit-grant", "no-grant", "no receipt had granted"),
        ("fence", "no-fence", "behind a fence"),
        ("reconnects", "new-instance", "as a new process"),
        ("goodbye", "open-after-goodbye", "after its goodbye"),
        ("replaced", "open-when-replaced", "taken its id"),
        ("obeyed-abort", "never-aborts", "did not report that the agent obeyed"),
        ("void-abort", "always-aborts", "had made progress"),
        ("ignored-abort", "frees-the-deaf", "no hold"),
    ];
    let flaws = flaws.map(|(rule, flaw, words)| (rule, "checked_runtime", flaw, words));
    catches("--runtime", &flaws).await;
}

#[tokio::test]
async fn each_rule_catches_its_flaw_and_passes_the_same_host_without_it() {
    let (twice, denied) = ("second turn for one delivery", "called \"not started\" has a turn");
    let flaws = [
        ("starts-offer", "no-turn", "the agent never got"),
        ("duplicate-offer", "no-ledger", twice),
        ("duplicate-while-starting", "writes-late", "has a turn|second turn"),
        ("lost-answer", "no-reconnect", "did not attach again"),
        ("late-offer", "no-fence", denied),
        ("busy-is-a-fence", "busy-is-forgotten", denied),
        ("doubt-is-no-refusal", "error-is-failure", denied),
        ("restart-remembers", "forgets-turns", denied),
        ("fence-survives-restart", "forgets-fences", denied),
        ("crash-mid-start", "writes-late", denied),
        ("wiped-ledger", "any-ledger", "only the old ledger could know"),
        ("wiped-ledger", "guesses", "the agent never got"),
        ("busy-is-a-fence", "busy-is-final", "and not \"not now\""),
        ("wiped-ledger", "fixed-id", "the id of the one that was deleted"),
        ("pruning-horizon", "no-horizon", denied),
        ("renews-claim", "no-renewal", "the host did not"),
        ("dead-stream", "waits-for-ever", "did not give up a silent stream"),
    ];
    for (rule, flaw, words) in flaws {
        let is_idle = matches!(flaw, "no-renewal" | "waits-for-ever");
        let patience = if is_idle { "--patience=2s" } else { "--patience=90s" };
        let ran = check(&["--json", "--only", rule, patience], flawed(&[flaw])).await;
        let breach = rules(&ran.json())[0]["breach"].as_str().unwrap_or_default().to_owned();
        assert!(ran.code == Some(1) && words.split('|').any(|it| breach.contains(it)), "{ran:#?}");
    }
    let flawless = check(&["--json", "--patience=90s"], flawed(&[])).await;
    assert_eq!(keeps_every_rule(flawless, &[OF_HOSTS]), [""; 0]);
}

#[tokio::test]
async fn a_naive_host_is_told_each_rule_that_it_breaks() {
    let options = ["--only=starts-offer", "--only=duplicate-offer", "--only=late-offer"];
    let ran = check(&options, flawed(&["no-ledger"])).await;
    assert_eq!(ran.code, Some(1), "{ran:#?}");
    assert!(ran.stdout.starts_with("kept    starts-offer"), "{ran:#?}");
    assert!(ran.stdout.contains("But it started a second turn for one delivery."), "{ran:#?}");
    assert!(
        ran.stdout.ends_with("breaks 2 of 3 rules: duplicate-offer, late-offer.\n"),
        "{ran:#?}"
    );
}

#[tokio::test]
async fn a_host_that_does_not_come_up_is_an_error_and_no_verdict() {
    let shell = |script: &str| ["sh", "-c", script].map(String::from).to_vec();
    let ran = check(&[], shell("echo no such module >&2; exit 3")).await.fails(1, "no such module");
    assert!(ran.stderr.contains("did not attach") && ran.stdout.is_empty(), "{ran:#?}");
    check(&[], vec!["absent".into()]).await.fails(1, "cannot run \"absent\"");
    check(&["--only=no-such-rule"], shell("true")).await.fails(2, "late-offer");
}

#[tokio::test]
async fn an_interrupted_check_ends_all_that_the_host_started() {
    let user = User::new();
    let host = ["conformance", "--", "sh", "-c", "sleep 600 & echo $! > pid; wait"];
    let mut check = Process::spawn(user.wakeline_command(&host), &user.home().join("log"));
    let read =
        async || fs::read_to_string(user.project().join("pid")).unwrap_or_default().trim().parse();
    let pid: u32 = eventually("the host's child", read).await;
    check.signal(Signal::INT);
    assert!(!check.exits().await.success());
    eventually("its end", async || when(is_alive(pid), |alive| !alive)).await;
}
