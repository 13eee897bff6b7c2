//! A job that wakes its conversation while it runs: when it is ready, or has gone quiet.

use wakeline_client::{JobState, NewsKind};

use super::scene::{CHAT, HOLD, Scene};

/// It waits without the processor time that [`HOLD`] takes.
const HANG: &str = "sleep 600";

#[tokio::test]
async fn a_ready_line_wakes_once_through_a_runners_death_and_the_end_wakes_too() {
    let mut scene = Scene::new().await;
    scene.user.set("API_TOKEN", "from-the-environment");
    let script = format!(
        "echo warming; for n in 1 2; do echo \"up on 8$n as $API_TOKEN\" >&2; done; {HOLD}; exit 3"
    );
    let job = scene.start(&["--ready", r"^up on \d+", "--only-on-failure"], &script).await;
    let text = scene.host.woken("chat", 1).await.remove(0).text;
    for words in [
        &format!("Job {job} is ready after"),
        "still running",
        "Matched: `up on 81 as [redacted]`",
        "warming",
    ] {
        assert!(text.contains(words), "{words:?} is not in {text}");
    }
    assert!(!text.contains("from-the-environment") && scene.state(job).await == JobState::Running);
    let listed = scene.user.wakeline(&["job", "list"]).await.ok().stdout;
    assert!(
        listed.lines().any(|it| it.contains(" ready ") && it.contains("└ check-in of job")),
        "{listed}"
    );

    drop(scene.kill_runner().await);
    scene.run(&[], "true").await;
    scene.release();
    scene.woken_once(job).await.says("failed (exit code 3)");
    assert_eq!(scene.host.turns().iter().filter(|it| it.text.contains("is ready")).count(), 1);
}

#[tokio::test]
async fn a_hung_job_checks_in_once_and_runs_on_and_a_busy_silent_one_does_not() {
    let scene = Scene::new().await;
    // Longer than a loaded machine stalls, since a stalled job is a quiet one.
    let busy = scene.start(&["--quiet-after", "5s"], "while [ -e hold ]; do :; done").await;
    let hung = scene
        .start(
            &["--quiet-after", "6s"],
            &format!("echo linking; printf 'Overwrite? [y/N] '; {HANG}"),
        )
        .await;
    let wake = scene.host.woken("chat", 1).await.remove(0);
    let [member] = &wake.members[..] else { panic!("{wake:#?}") };
    assert_eq!(
        (member.envelope.work_id(), member.envelope.check_in()),
        (hung, Some(NewsKind::Quiet))
    );
    for words in
        ["is quiet after", "looks like a prompt: Overwrite? [y/N]", "linking", "left running"]
    {
        assert!(wake.text.contains(words), "{words:?} is not in {}", wake.text);
    }
    assert_eq!(scene.state(hung).await, JobState::Running);

    scene.release();
    scene.user.wakeline(&["job", "stop", &hung.to_string()]).await.ok();
    for (job, check_ins) in [(hung, 1), (busy, 0)] {
        scene.woken_once(job).await;
        assert_eq!(scene.deployment.client.job(job).await.unwrap().news.len(), check_ins);
    }
}

#[tokio::test]
async fn bad_options_are_refused_by_name() {
    let user = wakeline_harness::User::new();
    for (options, cause) in [
        (&["--ready", "a{1000}{1000}"][..], "the ready pattern is too complex"),
        (&["--quiet-after", "soon"], "must be `never`, or a time"),
        (&["--fail-fast"], "--group"),
    ] {
        let ran =
            user.wakeline(&[&["run", "--wake", CHAT], options, &["--", "true"]].concat()).await;
        assert!(ran.code == Some(2) && ran.stderr.contains(cause), "{ran:?}");
    }
    assert!(!user.wakeline_home().exists());
}
