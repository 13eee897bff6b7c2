//! Acting from the page, and from the commands that it offers.

use serde_json::json;
use wakeline_client::{Answer, ContinuationState::*, Conversation, Scope};

use super::{browser::Browser, scene::Scene};

const AGREE: &str = "#question .grave";

async fn link(scene: &Scene, options: &[&str]) -> String {
    let mut operator = scene.user();
    operator.set("WAKELINE_CONSOLE_URL", scene.console.url());
    let link = operator.json(&[&["console"], options].concat()).await;
    link["url"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn each_action_needs_its_scope_asks_if_it_is_final_and_is_audited() {
    let mut browser = Browser::start();
    let scene = Scene::with("acme", &[("WAKELINE_LOG_FORMAT", "json")]).await;
    let host = scene.host("bot");
    let stuck = async |label: &str, answer, state| {
        host.always(answer);
        let ticket = scene.ran(label, &format!("bot:{label}"), 0).await;
        scene.reaches(ticket.continuation, state).await;
        ticket.continuation
    };
    let retried = stuck("retried", Answer::refused("locked"), Failed).await;
    let dropped = stuck("dropped", Answer::refused("archived"), Failed).await;
    let arrived = stuck("arrived", Answer::cannot_tell("died"), DeliveryUnknown).await;
    let resent = stuck("resent", Answer::cannot_tell("died"), DeliveryUnknown).await;
    host.always(Answer::Accepted);
    let running = scene.run("running", "bot:chat").await;

    browser.open(&link(&scene, &["--tenant", "acme"]).await).await;
    browser.sees("h1", &["4 things need a person"]).await;
    assert_eq!(browser.texts(".act").await, [""; 0]);
    let by_hand = format!(
        "fetch('console/act?view=cancel&id={dropped}', {{ method: 'POST',
           headers: {{ authorization: 'Bearer ' + Object.values(sessionStorage)[0] }} }}).then((it) => it.status)"
    );
    assert_eq!(browser.evaluate(&by_hand).await, 403);

    browser.open(&link(&scene, &["--tenant", "acme", "--steer"]).await).await;
    let button = |wake, title: &str| format!("[data-key='{wake}'] .act:text('{title}')");
    browser.click(&button(dropped, "Cancel the wake")).await;
    browser.reads("#question", "This drops the wake for good").await;
    browser.photograph("question").await;
    browser.act(json!(["press", "Enter"])).await;
    browser.photograph("steering").await;
    browser.click(&button(retried, "Retry")).await;
    scene.reaches(retried, Delivered).await;
    assert_eq!(scene.client.continuation(dropped).await.unwrap().state, Failed);
    for (wake, title, state) in [
        (dropped, "Cancel the wake", Cancelled),
        (arrived, "It arrived", Delivered),
        (resent, "Send it again", Delivered),
    ] {
        browser.click(&button(wake, title)).await;
        browser.click(AGREE).await;
        scene.reaches(wake, state).await;
        browser.sees(&format!("article[data-key='{wake}']"), &[]).await;
    }
    assert_eq!(
        ["retried", "dropped", "arrived", "resent"].map(|it| host.turns_in(it).len()),
        [1, 0, 0, 1]
    );

    browser.open(&scene.url("view=conversation&id=bot:chat")).await;
    browser.click(".act:text('Pause')").await;
    browser.click(".standing .act:text('Resume')").await;
    browser.sees("hgroup .act", &["Pause"]).await;

    // The job ends while the question about its wake is open.
    let overtaken = scene.run("overtaken", "bot:chat").await;
    browser.click(&button(overtaken.continuation, "Cancel the wake")).await;
    scene.end(overtaken.job, 0).await;
    scene.reaches(overtaken.continuation, Delivered).await;
    browser.click(AGREE).await;
    browser.reads("#question", "Nothing was changed: the wake is delivered").await;

    browser.open(&scene.url(&format!("view=job&id={}", running.job))).await;
    browser.click(".act:text('Stop the job')").await;
    browser.click(AGREE).await;
    browser.reads(".timeline", "Stop asked for by console").await;

    let log = scene.job_events.log() + &scene.dispatcher.log();
    for action in [
        "stop_job",
        "retry_wake",
        "cancel_wake",
        "resolve_delivery",
        "pause_conversation",
        "resume_conversation",
    ] {
        let record = log.lines().find(|line| line.contains(&format!("\"action\":\"{action}\"")));
        let record: serde_json::Value = serde_json::from_str(record.expect(action)).unwrap();
        assert_eq!([&record["tenant"], &record["by"]], ["acme", "console"]);
    }
    browser.close().await;
}

#[tokio::test]
async fn a_copied_command_and_a_new_tab_keep_to_the_pages_tenant() {
    let mut browser = Browser::start();
    let mut scene = Scene::of("default").await;
    let chat: Conversation = "bot:chat".parse().unwrap();
    let mut clients = Vec::new();
    for (tab, tenant) in ["default", "acme", "zoë & co"].into_iter().enumerate() {
        scene.act_as(tenant).await;
        scene.client.pause_conversation(&chat).await.unwrap();
        scene.ran(&format!("of {tenant}"), "bot:chat", 0).await;
        browser.act(json!(["tab", tab])).await;
        browser.open(&link(&scene, &["--tenant", tenant]).await).await;
        browser.sees(".tenant", &[tenant]).await;
        clients.push(scene.client.clone());
    }
    for (tab, tenant) in [(1, "acme"), (0, "default"), (2, "zoë & co")] {
        browser.act(json!(["tab", tab])).await;
        browser.act(json!(["aside", ".concerns h3 a"])).await;
        browser.sees("h1", &[&format!("of {tenant}")]).await;
    }

    let command = browser.reads(".copy", "conversation resume").await;
    let run_by = async |user: &wakeline_harness::User| {
        let mut shell = user.command("sh");
        shell.args(["-c", &command]);
        wakeline_harness::Ran::of(shell).await
    };
    let paused = async || {
        let each = clients
            .iter()
            .map(async |it| it.conversation(&chat).await.unwrap().paused_at.is_some());
        futures::future::join_all(each).await
    };
    scene.act_as("acme").await;
    let mut stranger = scene.user();
    stranger.set("WAKELINE_TOKEN", scene.token(Scope::Admin).await.secret);
    run_by(&stranger).await.fails(1, "tenant");
    assert_eq!(paused().await, [true; 3]);
    run_by(&scene.user()).await.ok();
    assert_eq!(paused().await, [true, true, false]);

    browser.open(&scene.url("view=jobs&tenant=acme")).await;
    browser.sees("h1", &["This address is another tenant's"]).await;
    browser.click("main a").await;
    browser.sees(".tenant", &["zoë & co"]).await;
    browser.close().await;
}
