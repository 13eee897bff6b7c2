//! A stage of a pipeline fails, or only seems to.

use std::os::unix::fs::symlink;

use futures::{StreamExt, stream};
use wakeline_client::{
    Job,
    JobState::{Failed, Succeeded},
};
use wakeline_harness::{Ran, installed, soon, tool, write_script};

use super::scene::{Scene, job_id};

const SHELLS: [&str; 3] = ["dash", "bash", "zsh"];

async fn scene() -> Scene {
    let scene = Scene::new().await;
    write_script(scene.user.bin().join("check"), "echo checked; exit ${1:-3}");
    for program in [tool("node/bin/node"), installed("zsh"), installed("dash")] {
        symlink(&program, scene.user.bin().join(program.file_name().unwrap())).unwrap();
    }
    scene
}

/// Runs each line in each shell, as a job and by itself. Both must print the same.
async fn in_each_shell<T>(scene: &Scene, cases: &[(&str, T)], judge: impl Fn(&Job, &T)) {
    let all = SHELLS.iter().flat_map(|shell| cases.iter().map(move |case| (shell, case)));
    let each = stream::iter(all).for_each_concurrent(3, async |(shell, (line, expected))| {
        let job = job_id(&scene.user.json(&["run", "--no-wake", "--", shell, "-c", line]).await);
        let mut alone = scene.user.command(shell);
        alone.args(["-c", line]);
        let alone = Ran::of(alone).await;
        let job = soon("the job end", scene.deployment.client.wait_job(job)).await.unwrap();
        assert_eq!(scene.logs(job.id, &["--stdout"]).await, alone.stdout, "{shell}: {line}");
        judge(&job, expected);
    });
    each.await;
}

#[tokio::test]
async fn a_hidden_failure_fails_the_job_and_names_its_stage_and_the_line_runs_as_ever() {
    let cases = [
        ("cd . && check 2>&1 | tail -20", ("check 2>&1", 3)),
        ("check | tail && echo ok || echo failed", ("check", 3)),
        ("set -e; (echo x | check 4 | cat); echo \"went on: $?\"; exit", ("check 4", 4)),
        ("{ echo a; exit 5; } | cat; false; echo $? | cat", ("{ echo a; exit 5; }", 5)),
        ("for n in 0 6; do check $n | grep -c .; done", ("check $n", 6)),
        ("sh <<'END' | sort\necho 'a | b'; exit 1\nEND", ("sh <<'END'", 1)),
        ("exec 9>>lock; sh -c 'check 7 | cat'; cat lock", ("check 7", 7)),
        ("grep x missing | sort; ! false", ("grep x missing", 2)),
        ("sh -c 'seq 9; exit 1' | head -1", ("sh -c 'seq 9; exit 1'", 1)),
    ];
    in_each_shell(&scene().await, &cases, |job, (stage, code)| {
        let outcome = job.outcome.as_ref().unwrap();
        let ending = (outcome.state, outcome.exit_code, &*outcome.reason);
        assert_eq!(ending, (Failed, Some(*code), "PIPELINE_FAILED"), "{job:?}");
        assert!(outcome.detail.contains(&format!("({stage}) exited with code {code}")), "{job:?}");
    })
    .await;
}

#[tokio::test]
async fn a_closed_pipe_a_search_with_no_match_and_a_handled_failure_are_no_failures() {
    let cases = [
        ("seq 999999999 | cat | head -1; yes | head -1", ""),
        ("python3 -c 'while True: print(99 * \"x\" * 99)' 2>&1 | cat | grep -q x", "not counted"),
        ("node -e 'setInterval(() => process.stdout.write(`x\n`))' | head -1", "not counted"),
        ("echo a | A=$HOME grep b | sort; echo /dev/null | xargs -r grep b | sort", ""),
        ("echo a | diff - /dev/null | wc -l", ""),
        ("check | cat || true; if check | cat; then ! check | grep -q no; fi", ""),
        ("x=0; check 0 | read x; echo $x", ""),
    ];
    in_each_shell(&scene().await, &cases, |job, note| {
        let outcome = job.outcome.as_ref().unwrap();
        assert_eq!(
            (outcome.state, outcome.detail.is_empty()),
            (Succeeded, note.is_empty()),
            "{job:?}"
        );
        assert!(outcome.detail.contains(note), "{job:?}");
    })
    .await;
}

#[tokio::test]
async fn a_hidden_failure_wakes_a_conversation_that_asked_only_for_failures() {
    Scene::in_each_place(async |scene, place| {
        let line = "sh -c 'echo broken; exit 3' 2>&1 | tail -1; echo ${PIPESTATUS[*]}";
        let mut job = scene.job_in(place, line);
        job.continuations[0].only_on_failure = true;
        let job = scene.launch(job).await;

        let told = scene.woken_once(job).await;

        assert_eq!((told.ending(), told.stdout()), ((Failed, Some(3), None), "broken\n3 0\n"));
        told.says("PIPELINE_FAILED").says("(sh -c 'echo broken; exit 3' 2>&1) exited with code 3");
        assert!(!told.envelope.evidence.stderr.text.contains("Ended"), "{told:?}");
    })
    .await;
}

#[tokio::test]
async fn a_line_that_fails_by_itself_keeps_its_own_code() {
    let told = scene().await.run(&[], "check | grep passed").await;
    assert_eq!(told.ending(), (Failed, Some(1), None));
    told.says("(check) exited with code 3");
}
