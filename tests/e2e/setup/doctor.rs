//! `doctor` believes the installed agent, and not the files.

use wakeline_harness::{User, write_script};

#[tokio::test]
async fn a_version_that_loads_nothing_of_ours_is_a_problem_and_is_said_to_be_untested() {
    for agent in ["claude", "opencode", "pi", "qwen"] {
        let user = User::new();
        write_script(user.bin().join(agent), "echo 99.0.0");
        user.wakeline(&["setup", agent, "--yes"]).await.ok();
        let doctor = user.wakeline(&["doctor"]).await;
        assert_eq!(doctor.code, Some(1), "{doctor:#?}");
        assert!(
            doctor.stdout.contains("it does not load in 99.0.0, which is not tested"),
            "{doctor:#?}"
        );
    }
}

#[tokio::test]
async fn pis_extension_is_written_checked_and_taken_out_again() {
    let user = User::new();
    let file = user.home().join(".pi/agent/extensions/wakeline.js");
    user.wakeline(&["setup", "pi", "--yes"]).await.ok();
    assert!(user.wakeline(&["doctor"]).await.stdout.contains("0 running with the extension"));
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + "// Older\n").unwrap();
    assert!(user.wakeline(&["doctor"]).await.stdout.contains("not this release's"));
    user.wakeline(&["setup", "pi", "--yes", "--undo"]).await.ok();
    assert!(!file.exists());
}

#[tokio::test]
async fn an_agent_that_is_missing_is_never_ok_and_is_a_problem_once_it_is_set_up() {
    let verdicts = |printed: &str, agent: &str| {
        let rows = printed.to_lowercase();
        let rows = rows
            .lines()
            .filter(|row| !row.starts_with(' '))
            .map(|row| Vec::from_iter(row.split_whitespace()));
        Vec::from_iter(rows.filter(|row| row.get(1) == Some(&agent)).map(|row| row[0].to_owned()))
    };
    for agent in ["claude", "codex", "opencode", "pi", "qwen"] {
        let user = User::new();
        assert_eq!(verdicts(&user.wakeline(&["doctor"]).await.ok().stdout, agent), ["note"]);
        user.wakeline(&["setup", agent, "--yes"]).await.ok();
        let doctor = user.wakeline(&["doctor"]).await;
        assert!(verdicts(&doctor.stdout, agent).contains(&"problem".into()), "{doctor:#?}");
    }
}
