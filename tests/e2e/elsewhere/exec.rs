//! `wakeline exec`.

use std::{fs::File, process::Stdio};

use wakeline_client::{JobId, JobState};
use wakeline_harness::{Deployment, Flow, Process, Ran, Signal, User, is_alive, soon};

use super::scene::{Build, prints};

const REPORT: &str =
    r#"<testsuite><testcase name="adds"><failure message="41 is not 42"/></testcase></testsuite>"#;

#[tokio::test]
async fn input_output_and_exit_code_pass_through_and_the_wake_has_the_evidence() {
    let stack = Deployment::start().await;
    let (host, mut build) =
        (stack.host("bot"), Build::announced(&stack, &["--wake", "bot:chat"]).await);
    build.machine.set("DEPLOY_PASSWORD", "correct-horse-9");
    build.write("input", &format!("{REPORT}\n"));
    let line = r#"cat >report.xml; printf 'a\377\r\n'; echo "using $DEPLOY_PASSWORD [$WAKELINE_TOKEN]" >&2; exit 7"#;
    let mut exec =
        build.command(&["--junit", "report.xml", "--artifact", "https://ci.test/run/7"], line);
    exec.stdin(File::open(build.machine.project().join("input")).unwrap());
    let output = tokio::process::Command::from(exec).output().await.unwrap();

    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"a\xff\r\n"[..]));
    assert_eq!(String::from_utf8_lossy(&output.stderr), "using correct-horse-9 []\n");
    let wake = host.woken("chat", 1).await.remove(0).text;
    for words in ["exit code 7", "41 is not 42", "https://ci.test/run/7", "using [redacted] []"] {
        assert!(wake.contains(words), "no {words} in {wake}");
    }
    assert_eq!(build.logs(&stack, &["--raw"]).await["stderr"], "using [redacted] []\n");
    assert!(!build.machine.wakeline_home().exists());

    // A second run of the step still runs, and is told that it wakes nobody.
    build.exec(&[], "exit 3").await.fails(3, "had already ended as failed");
    let missing = Build::announced(&stack, &["--no-wake"]).await;
    let id = missing.id.to_string();
    missing
        .machine
        .wakeline(&["exec", "--job", &id, "--", "mkae"])
        .await
        .fails(127, "cannot run mkae");
    assert_eq!(missing.is(&stack, "failed").await.outcome.unwrap().reason, "START_FAILED");
}

#[tokio::test]
async fn nothing_that_is_wrong_with_wakeline_changes_how_the_command_ends() {
    let stack = Deployment::start().await;
    let build = Build::announced(&stack, &["--no-wake"]).await;
    let (own, other) = (build.id.to_string(), JobId::random().to_string());
    let exec = async |user: &User, job: &str, variable: (&str, &str), words: &str| {
        let mut exec = user.wakeline_command(&[
            "exec",
            "--job",
            job,
            "--patience",
            "1s",
            "--",
            "echo",
            "built",
        ]);
        exec.env(variable.0, variable.1);
        let ran = Ran::of(exec).await.ok();
        assert!(ran.stdout == "built\n" && ran.stderr.contains(words), "{ran:#?}");
    };
    let machine = &build.machine;
    exec(machine, "", ("CI", "true"), "--job must be a job's id").await;
    exec(machine, &other, ("CI", "true"), "can only report and read job").await;
    exec(machine, &own, ("WAKELINE_TOKEN", ""), "set WAKELINE_TOKEN").await;
    exec(machine, &own, ("WAKELINE_TOKEN", "wl_wrong"), "the token is missing or wrong").await;
    exec(machine, &own, ("WAKELINE_TLS_CA", "/missing"), "must start with https").await;
    exec(&User::new(), &own, ("CI", "true"), "WAKELINE_URL is not set").await;
    build.network.refuse();
    exec(machine, &own, ("CI", "true"), "the result was not reported").await;
    build.network.heal();
    build.network.both_ways(Flow::Blackhole);
    exec(machine, &own, ("CI", "true"), "did not answer in time").await;
}

#[tokio::test]
async fn a_lease_begins_at_the_start_and_is_kept_until_a_stop_ends_every_process() {
    let stack = Deployment::with(&[("WAKELINE_SWEEP", "100ms")]).await;
    // Half of it outlasts a stall, and all of it is less than the usual pause between renewals.
    let build = Build::announced(&stack, &["--no-wake", "--lease", "8s"]).await;
    // Each of these, being lost, shows that more than the lease has gone by.
    let time_passes = async || {
        let clock =
            Build::announced(&stack, &["--no-wake", "--lease", "8s", "--deadline", "9s"]).await;
        assert_eq!(clock.is(&stack, "lost").await.outcome.unwrap().reason, "DEADLINE_PASSED");
    };
    time_passes().await;
    assert_eq!(stack.client.job(build.id).await.unwrap().state, JobState::Queued);

    let mut exec =
        build.spawn("(setsid sleep 600 & echo child $!); trap 'exit 0' TERM; sleep 600 & wait");
    let child = prints(&exec, "\n").await.trim().strip_prefix("child ").unwrap().parse().unwrap();
    time_passes().await;
    assert!(!stack.client.stop_job(build.id).await.unwrap().state.is_final());
    assert_eq!(exec.exits().await.code(), Some(143));
    assert!(!is_alive(child));
    build.is(&stack, "cancelled").await;

    let queued = Build::announced(&stack, &["--no-wake"]).await;
    stack.client.stop_job(queued.id).await.unwrap();
    queued.exec(&[], "touch ran").await.fails(143, "stopped before it began");
    assert!(!queued.machine.project().join("ran").exists());
    queued.is(&stack, "cancelled").await;
}

#[tokio::test]
async fn a_signal_is_passed_on_unless_it_was_ignored_and_a_daemon_holds_nothing_up() {
    let stack = Deployment::start().await;
    let cancelled = Build::announced(&stack, &["--no-wake"]).await;
    let mut exec = cancelled.spawn("echo begun; exec sleep 600");
    prints(&exec, "begun").await;
    exec.signal(Signal::TERM);
    assert_eq!(exec.exits().await.code(), Some(143));
    assert_eq!(cancelled.is(&stack, "cancelled").await.outcome.unwrap().reason, "INTERRUPTED");

    let warned = Build::announced(&stack, &["--no-wake"]).await;
    let script = "trap 'exit 3' USR1; echo begun; while sleep 0.1; do :; done";
    let log = warned.machine.home().join("warned.log");
    let mut exec = Process::spawn(warned.command(&[], script), &log);
    prints(&exec, "begun").await;
    exec.signal(Signal::USR1);
    assert_eq!(exec.exits().await.code(), Some(3));
    warned.is(&stack, "failed").await;

    let build = Build::announced(&stack, &["--no-wake"]).await;
    let plain = build.command(&[], "sleep 600 & echo begun; until [ -e go ]; do sleep 0.1; done");
    let mut nohup = build.machine.command("nohup");
    nohup.arg(plain.get_program()).args(plain.get_args());
    let mut exec = Process::spawn(nohup, &build.machine.home().join("nohup.log"));
    prints(&exec, "begun").await;
    exec.signal(Signal::HUP);
    build.write("go", "");
    assert!(exec.exits().await.success());
    build.is(&stack, "succeeded").await;
}

#[tokio::test]
async fn a_token_that_comes_late_still_reports_and_a_reader_that_goes_ends_the_command() {
    let stack = Deployment::start().await;
    let build = Build::announced(&stack, &["--no-wake"]).await;
    build.write("token", "");
    let mut command = build.command(&["--artifact", ""], "true");
    command.env_remove("WAKELINE_TOKEN").env("WAKELINE_TOKEN_FILE", "token");
    let mut exec = Process::spawn(command, &build.machine.home().join("late.log"));
    prints(&exec, "trying again for up to").await;
    let id = build.id.to_string();
    build.write(
        "token",
        &stack.user().wakeline(&["token", "create", "ci", "--job", &id]).await.ok().stdout,
    );
    assert!(exec.exits().await.success());
    assert_eq!(build.is(&stack, "succeeded").await.evidence.unwrap().artifacts, []);

    let endless = Build::announced(&stack, &["--no-wake"]).await;
    let mut command = tokio::process::Command::from(endless.command(&[], "exec yes"));
    let mut exec = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    drop(exec.stdout.take());
    assert_eq!(soon("its end", exec.wait()).await.unwrap().code(), Some(141));
    endless.is(&stack, "failed").await;
}

#[tokio::test]
async fn ctrl_c_reaches_the_command_once() {
    const TYPIST: &str = r#"
import os, pty, signal, sys
pid, terminal = pty.fork()
if pid == 0:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execv(sys.argv[1], sys.argv[1:])
while b"begun" not in os.read(terminal, 999):
    pass
os.write(terminal, b"\x03")
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
"#;
    const COUNTER: &str = "
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print('begun', flush=True)
signal.sigwait([signal.SIGINT])
sys.exit(2 if signal.sigtimedwait([signal.SIGINT], 1) else 1)
";
    let stack = Deployment::start().await;
    let build = Build::announced(&stack, &["--no-wake"]).await;
    build.write("counter.py", COUNTER);
    let plain = build.command(&[], "exec python3 counter.py");
    let mut typist = build.machine.command("python3");
    typist.args(["-c", TYPIST]).arg(plain.get_program()).args(plain.get_args());
    assert_eq!(Ran::of(typist).await.code, Some(1));
    assert_eq!(build.is(&stack, "cancelled").await.outcome.unwrap().reason, "INTERRUPTED");
}
