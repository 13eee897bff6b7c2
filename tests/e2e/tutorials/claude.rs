//! docs/tutorial-agent.md, with the real Claude Code.

use std::{fs, os::unix::net::UnixStream};

use serde_json::json;
use wakeline_harness::{
    Workbench, eventually,
    model::{Heard, call, start_job},
    when, write_script,
};

use super::{
    page::{GAP, Page, is_as_shown},
    shell::Shell,
};

#[tokio::test]
async fn a_developer_sees_the_turn_end_and_the_wake_arrive() {
    let (bench, mut page) =
        (Workbench::with_an_empty_home("claude").await, Page::open("tutorial-agent"));
    let mut first = shell_with_claude(&bench).await;
    make_the_slow_test_wait_for_us(&bench);
    first.runs(page.step()).await;

    first.leaves_running(page.step()).await;
    first.types("y\n");
    first.prints(&page.block("text")).await;
    first.ends().await;

    first.starts(&page.block("sh")).await;
    first.terminal.shows("for shortcuts").await;
    bench.has_loaded_the_tools(&first.terminal).await;
    let job = json!({ "command": "sh test.sh", "label": "tests" });
    asks(&bench, &first, &page.block("text"), call("start_job", job.clone())).await;
    first.draws(&page.block("text")).await;
    first.terminal.answers("Do you want to proceed?", "2").await;
    first.draws(&page.block("text")).await;

    hook_listens(&bench).await;
    bench.let_check_end();
    first.draws(&page.block("text")).await;
    let (wake, shown) = (first.as_reader(&bench.model.hears_wake(1).await), page.block("text"));
    assert!(is_as_shown(&wake, &format!("{GAP}{shown}{GAP}")), "{wake}");

    let mut second = Shell::open(&bench.user).await;
    second.comes_to_see(page.step()).await;
    second.runs(page.step()).await;
    second.comes_to_see(page.step()).await;

    bench.write("hold", "");
    asks(&bench, &first, &page.block("text"), start_job(job)).await;
    bench.model.hears_tool_output(2).await;
    // `stop` waits only briefly for the job's end, and is safe to repeat.
    second.comes_to_see(page.step()).await;
    first.draws(&page.block("text")).await;
    bench.model.hears_wake(2).await;

    first.terminal.submit("/exit").await;
    first.whole_output().await;
    first.runs(page.step()).await;
    first.runs(page.step()).await;
    page.is_finished();
    assert_eq!(bench.model.wakes().len(), 2);
}

/// Claude Code is installed, has been used, and asks before each tool.
async fn shell_with_claude(bench: &Workbench) -> Shell {
    let home = bench.user.home();
    let trust = json!({ home.join("shop").to_str().unwrap(): { "hasTrustDialogAccepted": true } });
    fs::write(home.join(".claude.json"), json!({ "projects": trust }).to_string()).unwrap();
    let mut shell = Shell::like(&bench.user, &bench.claude_terminal_command()).await;
    // Its auto mode needs a real model.
    shell.starts("alias claude='claude --permission-mode=default'").await;
    shell.ends().await;
    shell
}

/// The page's `sleep 40` lasts for as long as the workbench's file `hold` is there.
fn make_the_slow_test_wait_for_us(bench: &Workbench) {
    let hold = bench.user.project().join("hold");
    let sleep = format!(
        r#"[ "$1" = 40 ] || exec /bin/sleep "$@"
        while [ -e {hold:?} ]; do /bin/sleep 0.1; done"#
    );
    write_script(bench.user.bin().join("sleep"), &sleep);
}

/// Types the page's prompt, which the model takes for this order. To all else it only says words.
async fn asks(bench: &Workbench, claude: &Shell, prompt: &str, order: String) {
    let (mut requests, asked) = (bench.model.by_hand(), prompt.trim().to_owned());
    tokio::spawn(async move {
        while let Some((heard, reply)) = requests.recv().await {
            // A key that was pressed again at a slow dialog stays in the input box.
            let is_it = matches!(&heard, Heard::Prompt(text) if text.ends_with(asked.as_str()));
            _ = reply.send(if is_it { order.clone() } else { String::new() });
        }
    });
    claude.terminal.submit(prompt.trim()).await;
}

/// A job that ended any sooner would have its wake put off, and `why` would say so.
async fn hook_listens(bench: &Workbench) {
    let listens = async || {
        let files = fs::read_dir(bench.user.home().join(".claude/wakeline")).unwrap();
        when(files.flatten().any(|file| UnixStream::connect(file.path()).is_ok()), |it| *it)
    };
    eventually("the hook listen", listens).await;
}
