//! docs/tutorial-operator.md, with the console in a real browser.

use std::fs;

use serde_json::{Value, json};
use wakeline_harness::{Ran, User, in_repository, installed, tool};

use super::{
    page::{Page, is_as_shown},
    shell::Shell,
};

#[tokio::test]
async fn an_operator_finds_why_a_wake_is_stuck_and_puts_it_right() {
    let (user, mut page) = (User::new(), Page::open("tutorial-operator"));
    let (mut first, mut second) = (Shell::open(&user).await, Shell::open(&user).await);

    first.runs(page.step()).await;
    let settings = page.step();
    first.runs(settings.clone()).await;
    second.runs(settings).await;

    let (tenant, tokens, refusal) = (page.step(), page.step(), page.step());
    for step in [tenant, tokens, refusal] {
        first.runs(step).await;
    }

    second.runs(page.step()).await;
    second.leaves_running(page.step()).await;
    first.runs(page.step()).await;

    first.comes_to_see(page.step()).await;
    first.runs(page.step()).await;
    first.runs(page.step()).await;
    let overview = overview_at(&user, first.whole_output().await.trim()).await;
    assert!(is_as_shown(&overview, &page.block("text")), "{overview}");

    first.runs(page.step()).await;
    second.prints(&page.block("text")).await;
    first.comes_to_see(page.step()).await;

    let (audit, metric) = (page.step(), page.step());
    first.comes_to_see(audit).await;
    first.comes_to_see(metric).await;

    second.ends_with("C-d").await;
    first.runs(page.step()).await;
    page.is_finished();
}

/// The text of the console's first page, once it lists something.
async fn overview_at(user: &User, link: &str) -> String {
    let actions = [
        json!(["open", link]),
        json!(["click", "h1:text('a person')"]),
        json!(["evaluate", "document.querySelector('main').innerText"]),
    ];
    let file = user.project().join("actions");
    fs::write(&file, actions.map(|action| format!("{action}\n")).concat()).unwrap();
    let mut node = user.command(tool("node/bin/node"));
    node.arg(in_repository("tests/e2e/console/browser.mjs")).arg(installed("chromium"));
    node.env("NODE_PATH", tool("mcp/node_modules")).stdin(fs::File::open(file).unwrap());
    let answers = Ran::of(node).await.ok().stdout;
    let last: Value = serde_json::from_str(answers.lines().last().unwrap()).unwrap();
    last["result"].as_str().unwrap_or_else(|| panic!("{answers}")).to_owned()
}
