//! What `wakeline run` starts, and what the job is given.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    process::Stdio,
};

use futures::future::join_all;
use wakeline_client::JobState;
use wakeline_harness::{Ran, Signal, User};

use super::scene::{CHAT, HOLD, Scene, dies, job_id};

#[tokio::test]
async fn a_job_outlives_its_caller_their_process_group_and_their_terminal() {
    let scene = Scene::new().await;
    scene.write("job.sh", format!("{HOLD}; echo survived; exit 3"));
    let caller = format!(
        "trap 'echo yes > hung-up' HUP
         [ -t 0 ] && wakeline run --json --wake {CHAT} -- sh job.sh > started.json
         echo $$ > caller
         {HOLD}"
    );
    scene.write("caller.sh", caller);
    // `script` makes the caller the leader of a session on a new terminal.
    let mut terminal = scene.user.command("perl");
    // Under `nohup` the hang-up would be ignored, and a shell cannot undo that.
    terminal.args(["-e", "$SIG{HUP} = 'DEFAULT'; exec @ARGV", "script"]);
    match cfg!(target_os = "linux") {
        true => terminal.args(["-qc", "exec sh caller.sh", "/dev/null"]),
        false => terminal.args(["-q", "/dev/null", "sh", "caller.sh"]),
    };
    let mut terminal = terminal.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let caller: u32 = scene.line_in("caller").await.parse().unwrap();
    let job = job_id(&scene.line_in("started.json").await.parse().unwrap());

    terminal.kill().unwrap();
    terminal.wait().unwrap();
    scene.line_in("hung-up").await;
    let group = rustix::process::Pid::from_raw(caller as i32).unwrap();
    rustix::process::kill_process_group(group, Signal::KILL).unwrap();
    dies(caller).await;
    scene.release();

    let told = scene.woken_once(job).await;
    assert_eq!((told.ending(), told.stdout()), ((JobState::Failed, Some(3), None), "survived\n"));
}

#[tokio::test]
async fn nothing_that_lives_on_holds_a_descriptor_of_the_caller() {
    let scene = Scene::new().await;
    scene.write("job.sh", HOLD);
    let mut caller = scene.user.command("sh");
    caller.args(["-c", &format!("wakeline run --json --wake {CHAT} -- sh job.sh 7>&1")]);

    // This returns only when every copy of the caller's pipes is closed.
    let job = job_id(&Ran::of(caller).await.ok().json());

    assert!(!scene.state(job).await.is_final());
    scene.release();
    assert_eq!(scene.woken_once(job).await.ending().0, JobState::Succeeded);
}

#[tokio::test]
async fn one_key_used_at_once_starts_one_process_and_then_refuses_another_command() {
    let scene = Scene::new().await;
    let script = format!("echo once >> starts; {HOLD}; echo built");
    let run = |script| ["run", "--wake", CHAT, "--key", "build", "--", "sh", "-c", script];
    let same = run(&script);

    let racers = join_all((0..8).map(|_| scene.user.json(&same))).await;
    let job = job_id(&racers[0]);
    assert!(racers.iter().all(|racer| job_id(racer) == job), "{racers:#?}");
    assert_eq!(racers.iter().filter(|racer| racer["created"] == true).count(), 1);
    scene.user.wakeline(&run("echo other >> starts")).await.fails(1, "key");

    scene.release();
    scene.woken_once(job).await;
    let again = scene.user.wakeline(&same).await.ok().stdout;
    assert!(again.contains("built") && again.contains("No wake will come"), "{again}");
    assert_eq!(scene.line_in("starts").await, "once");
    let open = scene.acknowledged(job).await.join("../../open");
    assert_eq!(fs::read_dir(open).unwrap().count(), 0);
}

#[tokio::test]
async fn a_key_means_another_job_in_another_conversation_or_directory() {
    let scene = Scene::new().await;
    fs::create_dir(scene.file("sub")).unwrap();
    std::os::unix::fs::symlink("sub", scene.file("link")).unwrap();
    let start = async |wake, dir| {
        let args = ["run", "--json", "--wake", wake, "--key", "build", "--", "true"];
        let mut run = scene.user.wakeline_command(&args);
        run.current_dir(scene.file(dir));
        job_id(&Ran::of(run).await.ok().json())
    };

    let first = start(CHAT, "sub").await;

    assert_eq!(start(CHAT, "link").await, first);
    assert_ne!(start(CHAT, ".").await, first);
    assert_ne!(start("bot:other", "sub").await, first);
}

#[tokio::test]
async fn a_job_has_its_callers_environment_less_the_means_to_wake_an_agent() {
    let withheld = ["CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID", "QWEN_CODE_MESSAGING_TOKEN"];
    let mut scene = Scene::new().await;
    scene.user.set("BUILD_FLAVOUR", "two\nlines").set("DEPLOY_TOKEN", "dummy-7f3a9c1e");
    for name in withheld {
        scene.user.set(name, "dummy-b2d4f6a8");
    }

    let told = scene.run(&[], "env > seen; cat; pwd; echo dummy-b2d4f6a8").await;

    let seen = fs::read_to_string(scene.file("seen")).unwrap();
    assert!(seen.contains("BUILD_FLAVOUR=two\nlines\n"), "{seen}");
    assert!(seen.contains("DEPLOY_TOKEN=dummy-7f3a9c1e\n"), "{seen}");
    for name in withheld.iter().chain(&["WAKELINE_TOKEN", "WAKELINE_HOME", "WAKELINE_SUPERVISOR"]) {
        assert!(!seen.contains(name), "{name} is in {seen}");
    }
    assert_eq!(told.stdout(), format!("{}\n[redacted]\n", scene.user.project().display()));
}

#[tokio::test]
async fn arguments_and_variables_reach_the_job_byte_for_byte() {
    let scene = Scene::new().await;
    let odd = b"caf\xe9 $(touch run) 'a\"\n*";
    // More than a pipe holds.
    let long = "long ".repeat(20_000);
    let script = r#"printf '%s|' "$@" "$ODD" > seen"#;
    let args = ["run", "--json", "--wake", CHAT, "--", "sh", "-c", script, "sh", "", &long];
    let mut run = scene.user.wakeline_command(&args);
    run.arg(OsStr::from_bytes(odd)).env("ODD", OsStr::from_bytes(odd));

    scene.woken_once(job_id(&Ran::of(run).await.ok().json())).await;

    let expected = [b"", long.as_bytes(), odd, odd, b""].join(&b'|');
    assert!(fs::read(scene.file("seen")).unwrap() == expected);
}

#[tokio::test]
async fn input_past_a_limit_is_refused_before_anything_is_created() {
    let user = User::new();
    let (long, many) = ("x".repeat(257), ["--artifact", "a"].repeat(17));
    let cases: [(&[&str], _); 4] = [
        (&["--label", &long], "at most 256 bytes"),
        (&["--key", ""], "must not be empty"),
        (&["--timeout", "0s"], "more than zero"),
        (&many, "at most 16 artifacts"),
    ];
    for (options, words) in cases {
        user.wakeline(&[&["run"], options, &["--", "true"]].concat()).await.fails(2, words);
    }
    assert!(!user.wakeline_home().exists());
}

#[tokio::test]
async fn a_job_that_wakes_nobody_can_join_no_group() {
    let user = User::new();
    for command in [
        &["run", "--no-wake", "--group=g", "true"][..],
        &["job", "create", "--no-wake", "--group=g"],
    ] {
        user.wakeline(command).await.fails(2, "'--no-wake' cannot be used with '--group");
    }
}

#[tokio::test]
async fn a_program_that_cannot_run_is_refused_before_anything_is_created() {
    let user = User::new();
    let crlf = user.project().join("crlf.sh");
    fs::write(user.project().join("plain.sh"), "#!/bin/sh\n").unwrap();
    fs::write(&crlf, "#!/bin/sh\r\necho hello\r\n").unwrap();
    fs::set_permissions(crlf, fs::Permissions::from_mode(0o755)).unwrap();
    let cases: [(&[&str], _); 10] = [
        (&["timeout", "5m", "env", "A=1", "nope"], "`nope` was not found"),
        (&["sh", "-c", "timeout 5 nope"], "`nope` was not found"),
        (&["make && make test"], "run: sh -c 'make && make test'"),
        (&["CI=1", "make"], "run: sh -c 'CI=1 make'"),
        (&["no-such-program"], "`no-such-program` was not found on PATH"),
        (&["sh", "-c", "no-such-program -v | tail"], "`no-such-program` was not found on PATH"),
        (&["./no-such-file"], "no such file"),
        (&["crlf.sh"], "put ./ before"),
        (&["./plain.sh"], "chmod +x"),
        (&["./crlf.sh"], "CRLF"),
    ];
    for (command, words) in cases {
        user.wakeline(&[&["run", "--"], command].concat()).await.fails(2, words);
    }
    assert!(!user.wakeline_home().exists());
}

#[tokio::test]
async fn the_answer_names_the_jobs_folder() {
    let scene = Scene::new().await;
    let said = scene.user.wakeline(&["run", "--", "sh", "-c", "umask"]).await.ok().stdout;
    assert!(said.contains(&format!(" in `{}`.", scene.user.project().display())), "{said}");
}

#[tokio::test]
async fn a_stray_word_before_the_command_is_never_run() {
    let scene = Scene::new().await;
    let mistyped = ["run", "--label", "unit", "test", "--", "true"];
    scene.user.wakeline(&mistyped).await.fails(2, "unexpected argument 'test'");
}

#[tokio::test]
async fn a_caller_that_ignores_its_childrens_ends_is_still_told_that_the_job_started() {
    let scene = Scene::new().await;
    let mut caller = scene.user.command("bash");
    caller.args(["-c", "trap '' CHLD; exec wakeline run --wait -- true"]);
    wakeline_harness::Ran::of(caller).await.ok();
}

#[tokio::test]
async fn no_wake_is_promised_through_a_host_that_is_not_attached_and_the_wake_is_kept() {
    let scene = Scene::new().await;
    let says = async |args: &[&str]| scene.user.wakeline(args).await.ok().stdout;
    let run = async |wake| says(&["run", "--wake", wake, "--", "sh", "-c", HOLD]).await;
    scene.deployment.sees_host(CHAT).await;

    let (known, misspelt) = (run(CHAT).await, run("bto:chat").await);

    assert!(known.contains("bot:chat will be woken once"), "{known}");
    assert!(misspelt.contains("no host named bto is attached"), "{misspelt}");
    assert!(!misspelt.contains("will be woken"), "{misspelt}");
    let shown = says(&["conversation", "show", "bto:chat"]).await;
    assert!(shown.contains("wait for a host named bto"), "{shown}");
    scene.release();
    scene.deployment.host("bto").woken("chat", 1).await;
}

#[tokio::test]
async fn no_wake_is_promised_through_a_host_that_the_dispatcher_cannot_vouch_for() {
    let mut scene = Scene::new().await;
    scene.deployment.dispatcher.kill();

    let run = ["run", "--wake", "bto:chat", "--", "sh", "-c", HOLD];
    let said = scene.user.wakeline(&run).await.ok().stdout;

    assert!(said.contains("cannot tell just now whether a wake will come"), "{said}");
}

#[tokio::test]
async fn a_repeated_start_describes_the_wake_that_was_registered_first() {
    let scene = Scene::new().await;
    scene.deployment.sees_host(CHAT).await;
    scene.start(&["--key", "k", "--only-on-failure"], HOLD).await;
    let again = ["run", "--wake", CHAT, "--key", "k", "--", "sh", "-c", HOLD];
    let said = scene.user.wakeline(&again).await.ok().stdout;
    assert!(said.contains("if it fails"), "{said}");
}
