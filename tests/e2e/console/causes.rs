//! "Why did this agent not wake?", asked of the conversation, for each kind of cause.

use wakeline_client::{
    Answer, ContinuationState::*, Conversation, Evidence, Outcome, TurnState, advice::short,
};

use super::{browser::Browser, scene::Scene};

const ENTRY: &str = ".concerns article";
/// As a built-in host is named.
const HOST: &str = "codex-3f9a61c07be2d548";
const THREAD: &str = "0199d2c4-71ab-7e30-9c5f-2b8e41d7a6f0";

#[tokio::test]
async fn a_conversations_page_says_why_it_has_not_woken() {
    let mut browser = Browser::start();
    let settings = [("WAKELINE_WAKES_PER_HOUR", "1"), ("WAKELINE_KEEP_EVIDENCE", "400ms")];
    let scene = Scene::with("payments", &settings).await;
    browser.open(&scene.link("view=conversation&id=bot:forgotten").await).await;
    browser.reads(".standing", "No wake is registered for it").await;

    follows_a_wake_from_its_job_to_its_turn(&scene, &mut browser).await;
    explains_a_pause_and_a_budget(&scene, &mut browser).await;

    let reader = "away:reader".parse().unwrap();
    let read = scene.ran("lint", "away:reader", 1).await;
    scene.client.mark_job_read(read.job, &reader).await.unwrap();
    browser.open(&scene.url("view=conversation&id=away:reader")).await;
    browser.reads(ENTRY, "has read the result already").await;
    scene.client.name_successor(&reader, &"compacted".parse().unwrap()).await.unwrap();
    browser.sees(".standing", &["Its wakes go to its successor, away:compacted."]).await;
    browser.close().await;
}

async fn follows_a_wake_from_its_job_to_its_turn(scene: &Scene, browser: &mut Browser) {
    let host = scene.host(HOST);
    host.always(Answer::not_now("a turn is running"));
    let build = scene.run("release build", &format!("{HOST}:{THREAD}")).await;
    browser.submit("#search", &format!("codex:{THREAD}")).await;
    browser.sees("td a.conversation", &[&format!("codex-3f9a…:{THREAD}")]).await;
    browser.photograph("search").await;
    browser.click("td a.conversation").await;
    browser.reads(ENTRY, "Its job has not ended. It runs elsewhere").await;
    browser.reads(".copy", &format!("job report {}", short(build.job))).await;

    scene.end(build.job, 0).await;
    browser.reads(ENTRY, "cannot take a turn yet").await;
    browser.sees(".concerns .detail", &["a turn is running"]).await;
    browser.photograph("busy").await;

    host.report_turns(&[(TurnState::Errored, "the model's quota is spent")]);
    host.always(Answer::Accepted);
    host.become_ready();
    browser.reads(".concerns article.bad", "Its turn ended in an error.").await;
    browser.sees(".concerns .detail", &["the model's quota is spent"]).await;
    browser.sees("td small", &["turn errored"]).await;
}

async fn explains_a_pause_and_a_budget(scene: &Scene, browser: &mut Browser) {
    let host = scene.host("bot");
    host.report_turns(&[(TurnState::Queued, "it waits for an approval")]);
    let chat: Conversation = "bot:chat".parse().unwrap();
    scene.client.pause_conversation(&chat).await.unwrap();
    let first = scene.run("first", "bot:chat").await;
    let evidence = Evidence { stdout: "soon pruned".into(), ..Default::default() };
    scene.finish(first, Outcome::exited(1), evidence).await;
    let second = scene.ran("second", "bot:chat", 0).await;
    browser.click(".brand").await;
    browser.sees(".concerns h2", &["Turns that ended in an error", "Parked wakes"]).await;
    browser
        .sees(
            "[data-key='Parked wakes'] .copy",
            &["wakeline conversation resume bot:chat --tenant payments"; 2],
        )
        .await;

    scene.client.resume_conversation(&chat).await.unwrap();
    scene.reaches(first.continuation, Delivered).await;
    scene.ran("third", "bot:chat", 0).await;
    browser.reads(ENTRY, "has spent its budget of wakes").await;
    browser.click("[data-key='Parked wakes'] a.conversation").await;
    browser.reads(".standing", "Its budget of wakes is spent").await;
    browser.sees(".concerns h3", &["third"]).await;

    browser.click("td a:has-text('first')").await;
    browser.reads(".standing.doubt", "its turn has not begun: it waits for an approval").await;
    browser.sees(".members a", &[&short(second.continuation)]).await;
    browser.reads(".caveat", "This is not the exact text").await;
    browser.photograph("queued").await;
}
