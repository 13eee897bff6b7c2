//! Each package, from an empty home to a real agent's wake. `tests/packages/with-postgres` runs this
//! where there is no other Postgres, and there are no time zones.

#![allow(clippy::unwrap_used)]

use std::{fs, os::unix::fs::symlink, time::Instant};

use wakeline_harness::{Ran, Terminal, User, Workbench, in_repository, model::RUN, tool};

/// Runs the command of docs/install.md that has these words.
async fn as_the_manual_says(user: &User, words: &str) {
    let manual = fs::read_to_string(in_repository("docs/install.md")).unwrap();
    let blocks = manual.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let line = blocks.flat_map(str::lines).find(|line| line.contains(words)).unwrap();
    let mut shell = user.command("sh");
    // Root's Postgres is run by another user, who must be able to read it all the same.
    shell.args(["-c", &format!("umask 077; {line}")]).current_dir(in_repository("."));
    Ran::of(shell).await.ok();
}

/// The one on the user's `PATH`. `User::wakeline` runs Cargo's build, which brings no Postgres.
async fn installed(user: &User, arguments: &str) -> Ran {
    let mut shell = user.command("sh");
    shell.args(["-c", &format!("wakeline {arguments}")]);
    Ran::of(shell).await
}

async fn installs_and_wakes(install: &str, remove: &str) {
    let mut bench = Workbench::with_an_empty_home("claude").await;
    let (tools, local) = (bench.user.bin(), bench.user.home().join(".local"));
    fs::remove_file(tools.join("wakeline")).unwrap();
    for program in ["uv", "python3", "npm"] {
        symlink(tool(&format!("release/bin/{program}")), tools.join(program)).unwrap();
    }
    let path = format!("{}/bin:{}:/usr/bin:/bin", local.display(), tools.display());
    bench.user.set("PATH", path).unset("WAKELINE_POSTGRES_BIN");
    bench.user.set("npm_config_update_notifier", "false");
    // This puts Claude Code on PATH, for `setup` to find.
    bench.claude_command();
    bench.let_check_end();
    let user = &bench.user;
    user.wakeline(&["up"]).await.fails(1, "none is installed");
    fs::remove_dir_all(&local).unwrap();

    let began = Instant::now();
    as_the_manual_says(user, install).await;
    let installing = began.elapsed();
    assert!(installed(user, "setup --yes").await.ok().stdout.contains("Wakeline works."));
    let setting_up = began.elapsed() - installing;
    let mut claude = bench.claude_terminal_command();
    let claude = Terminal::run(claude.args(["--permission-mode=default", "--allowedTools=Bash"]));
    claude.shows("❯").await;
    claude.submit(&format!("{RUN}wakeline run -- sh check.sh")).await;
    bench.model.hears_wake(1).await;
    let in_all = began.elapsed();
    println!("{install}: {installing:.1?}; setup: {setting_up:.1?}; to the wake: {in_all:.1?}");
    claude.submit("Anything else?").await;
    bench.model_was_woken_once("Anything else?").await;
    drop(claude);

    // The home has its own copy of Postgres, which outlives the package.
    installed(user, "uninstall --yes").await.ok();
    as_the_manual_says(user, remove).await;
    assert_eq!(installed(user, "status").await.code, Some(127));
    user.json(&["up"]).await;
    assert_eq!(user.json(&["continuation", "list"]).await[0]["state"], "delivered");
}

#[tokio::test]
async fn the_wheel() {
    installs_and_wakes("uv tool install", "uv tool uninstall").await;
}

#[tokio::test]
async fn the_npm_package() {
    installs_and_wakes("npm install", "npm uninstall").await;
}

#[tokio::test]
async fn the_archive() {
    installs_and_wakes("tar -x", "rm -r").await;
}
