//! `setup` with no agent, and `uninstall`.

use std::{fs, path::PathBuf};

use wakeline_harness::{Ran, Terminal, User, binary, eventually, is_alive, when, write_script};

fn with_agents(agents: &[&str]) -> User {
    let user = User::new();
    for agent in agents {
        write_script(user.bin().join(agent), "echo 99.0.0");
    }
    user
}

#[tokio::test]
async fn setup_offers_each_installed_agent_and_uninstall_takes_all_of_it_back() {
    let user = with_agents(&["claude", "opencode2", "pi"]);
    let files = [
        ".claude/settings.json",
        ".config/opencode/opencode.json",
        ".pi/agent/extensions/wakeline.js",
    ];
    let set_up = || {
        files.map(|file| {
            fs::read_to_string(user.home().join(file)).is_ok_and(|it| it.contains("wakeline"))
        })
    };
    let setup = Terminal::run(&user.wakeline_command(&["setup"]));
    for (agent, answer) in [("claude", "y\n"), ("opencode", "\n"), ("pi", "y\n")] {
        setup.shows(&format!("Set up {agent}? [y/N]")).await;
        setup.types(answer);
    }
    assert_eq!(setup.exits().await, 0);
    assert!(
        setup.screen().contains("Wakeline works.") && !setup.screen().contains("Found codex"),
        "{}",
        setup.screen()
    );
    assert_eq!(set_up(), [true, false, true]);
    assert_eq!(user.json(&["job", "list"]).await[0]["state"], "succeeded");

    user.json(&["run", "sh", "-c", "echo $$ >pid; while [ -e pid ]; do sleep 0.05; done"]).await;
    let pid =
        async || fs::read_to_string(user.project().join("pid")).unwrap_or_default().trim().parse();
    let job: u32 = eventually("the job's pid", pid).await;
    let mine = ["jobs/train.sh", "logs/train.log", "notes.txt", "postgres/backup.sql"];
    mine.iter().for_each(|file| fs::write(user.wakeline_home().join(file), "mine").unwrap());
    user.wakeline(&["uninstall"]).await.fails(2, "add --yes");
    assert_eq!(user.json(&["uninstall", "--yes"]).await["deleted"], false);
    assert_eq!(set_up(), [false; 3]);
    assert_eq!(user.json(&["status"]).await["processes"], serde_json::json!([]));
    assert!(is_alive(job) && user.wakeline_home().join("postgres/data").exists());

    for (answer, is_kept) in [("\n", true), ("y\n", false)] {
        let uninstall = Terminal::run(&user.wakeline_command(&["uninstall"]));
        uninstall.shows("this stops: 1. [y/N]").await;
        uninstall.types(answer);
        assert_eq!(uninstall.exits().await, 0);
        assert_eq!(user.wakeline_home().join("postgres/data").exists(), is_kept);
    }
    eventually("the job end", async || when(is_alive(job), |is| !is)).await;
    let mut find = user.command("sh");
    find.args(["-c", "find * ! -type d -o -empty | sort"]).current_dir(user.wakeline_home());
    assert_eq!(Vec::from_iter(Ran::of(find).await.ok().stdout.lines()), mine);
}

#[tokio::test]
async fn uninstall_finds_every_profile_whatever_the_shells_variables_are() {
    let user = User::new();
    let profiles = [
        ("claude", "CLAUDE_CONFIG_DIR", "settings.json", ".claude"),
        ("codex", "CODEX_HOME", "config.toml", ".codex"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.json", ".config"),
        ("pi", "PI_CODING_AGENT_DIR", "extensions/wakeline.js", ".pi/agent"),
        ("qwen", "QWEN_HOME", "settings.json", ".qwen"),
    ];
    let (mut files, mut uninstall) = (Vec::new(), user.wakeline_command(&["uninstall", "--yes"]));
    for (agent, variable, file, usual) in profiles {
        let other = user.home().join(format!("{agent} at work"));
        user.json(&["setup", agent, "--yes"]).await;
        let mut setup = user.wakeline_command(&["setup", agent, "--yes"]);
        setup.env(variable, &other);
        Ran::of(setup).await.ok();
        files.extend([other.join(file), user.home().join(usual).join(file)]);
        uninstall.env(variable, user.home().join(format!("a third {agent}")));
    }
    let is_set_up =
        |file: &&PathBuf| fs::read_to_string(file).is_ok_and(|it| it.contains("wakeline"));
    assert_eq!(files.iter().filter(is_set_up).count(), 10);
    let findings = user.wakeline(&["doctor"]).await.stdout;
    assert!(
        findings.contains("with QWEN_HOME='") && findings.contains("qwen at work"),
        "{findings}"
    );
    let notes = user.home().join("claude at work/wakeline");
    fs::create_dir_all(&notes).unwrap();
    fs::write(notes.join("4321.sh"), "export KEY=secret").unwrap();

    Ran::of(uninstall).await.ok();
    assert!(!notes.exists() && !user.wakeline(&["doctor"]).await.stdout.contains("at work"));
    assert_eq!(files.iter().find(is_set_up), None);
}

#[tokio::test]
async fn one_agents_broken_settings_keep_uninstall_from_nothing_else() {
    let user = User::new();
    user.json(&["setup", "pi", "--yes"]).await;
    fs::create_dir(user.home().join(".codex")).unwrap();
    fs::write(user.home().join(".codex/config.toml"), "[broken").unwrap();
    let ran = user.wakeline(&["uninstall", "--yes"]).await.fails(1, "codex may still be set up");
    assert!(ran.stdout.contains("Wakeline is out of pi."), "{ran:#?}");
}

#[tokio::test]
async fn setup_gives_no_agent_a_program_in_a_cache() {
    let (user, scratch) = (User::new(), tempfile::tempdir_in(binary().parent().unwrap()).unwrap());
    for cache in ["archive-v0", "_npx"].map(|name| scratch.path().join(name)) {
        fs::create_dir(&cache).unwrap();
        fs::hard_link(binary(), cache.join("wakeline")).unwrap();
        let mut setup = user.command(cache.join("wakeline"));
        setup.args(["setup", "pi", "--yes"]);
        Ran::of(setup).await.fails(1, "is in a cache");
    }
    assert!(!user.home().join(".pi").exists());
}

#[tokio::test]
async fn setup_never_says_done_where_no_job_could_run() {
    User::new().wakeline(&["setup", "--yes"]).await.fails(1, "no agent was found");
    let mut user = with_agents(&["pi"]);
    user.set("WAKELINE_POSTGRES_BIN", user.bin());
    for words in [&["setup", "--yes"][..], &["setup", "pi", "--yes"]] {
        let ran = user.wakeline(words).await.fails(1, "Wakeline needs Postgres 15 or later");
        assert!(!ran.stdout.contains("Done"), "{ran:#?}");
    }
}
