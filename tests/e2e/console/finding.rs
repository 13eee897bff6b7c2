//! Finding a job from whatever a person has, and keeping their place in a list.

use serde_json::json;
use wakeline_client::{
    Answer, ContinuationState::*, Conversation, Evidence, NewJob, Outcome, advice::short,
};
use wakeline_harness::Platform;

use super::{
    browser::Browser,
    scene::{Scene, start},
    workday::TRACE_ID,
};

const HOST: &str = "codex-3f9a61c07be2d548";
const JOBS: &str = "table.jobs td.name";
const WAKES: &str = "table.wakes td.name";

#[tokio::test]
async fn a_search_and_a_filter_take_whatever_a_person_has() {
    let mut browser = Browser::start();
    let scene = Scene::of("payments").await;
    let host = scene.host(HOST);
    let mut user = scene.user();
    user.set("WAKELINE_TOKEN", scene.token(wakeline_client::Scope::Admin).await.secret);
    let wake = format!("{HOST}:thread:1");
    user.json(&["run", "--label", "Nightly Import", "--key", "import-17", "--wake", &wake, "true"])
        .await;
    let delivery = host.woken("thread:1", 1).await[0].delivery.id;
    let traced = scene
        .client
        .clone()
        .with_trace(format!("00-{TRACE_ID}-51b0c7e2a94d3f68-01").parse().unwrap());
    start(&traced, NewJob::new("traced".parse().unwrap()), "bot:before").await;
    for (from, to) in [("bot:before", "between"), ("bot:between", "after")] {
        let from: Conversation = from.parse().unwrap();
        scene.client.name_successor(&from, &to.parse().unwrap()).await.unwrap();
    }
    scene.client.pause_conversation(&"bot:resting".parse().unwrap()).await.unwrap();

    browser.open(&scene.link("").await).await;
    for (words, place, name) in [
        ("Nightly Import", JOBS, "Nightly Import"),
        ("ghtly imp", JOBS, "Nightly Import"),
        ("import-17", JOBS, "Nightly Import"),
        (&short(delivery), WAKES, "Nightly Import"),
        (&format!("[{}]", delivery.marker()), WAKES, "Nightly Import"),
        (TRACE_ID, JOBS, "traced"),
        (&TRACE_ID.to_uppercase(), WAKES, "traced"),
        ("resting", ".items b", "bot:resting"),
        ("bot:before", WAKES, "traced"),
    ] {
        browser.submit("#search", words).await;
        browser.sees("h1", &[words]).await;
        browser.sees(place, &[name]).await;
    }
    browser.sees(".items b", &["bot:before", "bot:between", "bot:after"]).await;
    browser.photograph("succession").await;

    for (list, field, typed) in [
        ("Wakes", "conversation", "codex:thread:1"),
        ("Wakes", "conversation", "thread:1"),
        ("Wakes", "conversation", &wake),
        ("Wakes", "host", "codex"),
        ("Wakes", "host", "codex-3f9a…:thread:1"),
        ("Jobs", "conversation", "codex:thread:1"),
        ("Jobs", "conversation", "thread:1"),
        ("Jobs", "name", "import-17"),
    ] {
        browser.click(&format!(".bar a:text('{list}')")).await;
        browser.sees("td.name", &["traced", "Nightly Import"]).await;
        browser.submit(&format!("[name={field}]"), typed).await;
        browser.sees("td.name", &["Nightly Import"]).await;
    }
    let platform = Platform::start(&scene.client, "pod", "acp-0a1b2c3d4e5f6a7b").await;
    for session in ["mine", "yours"] {
        platform.open(session).await;
    }
    browser.open(&scene.url("view=sessions&id=acp:mine")).await;
    browser.sees("td.name", &["acp-0a1b…:mine"]).await;

    // A session that a job holds is not also called idle.
    scene.run("holder", "acp-0a1b2c3d4e5f6a7b:mine").await;
    browser.open(&scene.url("view=conversation&id=acp:mine")).await;
    browser.sees("hgroup .pill", &["held"]).await;
    assert!(!browser.reads("main", "holder").await.to_lowercase().contains("idle"));
    browser.close().await;
}

#[tokio::test]
async fn lists_keep_their_filter_their_place_and_their_words() {
    let mut browser = Browser::start();
    let scene = Scene::of("payments").await;
    let host = scene.host("bot");
    host.always(Answer::refused("archived"));
    let blank = scene.run("blank", "bot:chat").await;
    let outcome = Outcome::exited(1).because("THE_DEADLINE_FOR_THIS_STEP_WAS_EXCEEDED", "");
    scene.finish(blank, outcome, Evidence { stdout: " \n\n".into(), ..Evidence::default() }).await;
    scene.reaches(blank.continuation, Failed).await;
    scene.client.pause_conversation(&"away:paused".parse().unwrap()).await.unwrap();
    for n in 0..55 {
        scene.ran(&format!("shard {n}"), if n < 4 { "away:paused" } else { "away:chat" }, 0).await;
    }

    browser.open(&scene.link("").await).await;
    browser.click("[data-key='Parked wakes'] a:has-text('See all')").await;
    browser.sees("h1", &["Parked wakes"]).await;
    browser.sees(".concerns h3", &["shard 3", "shard 2", "shard 1", "shard 0"]).await;
    browser.photograph("see-all").await;

    browser.act(json!(["resize", 1280, 500])).await;
    browser.click(".bar a:text('Jobs')").await;
    for (link, first) in [("next", "shard 29"), ("next", "shard 4"), ("prev", "shard 29")] {
        browser.click(&format!("a[rel={link}]")).await;
        browser.sees("tbody tr:first-child td.name", &[first]).await;
    }
    browser.evaluate("scrollTo(0, 600)").await;
    browser.click("td.name a:has-text('shard 10')").await;
    browser.sees("h1", &["shard 10"]).await;
    browser.act(json!(["back"])).await;
    browser.sees("tbody tr:first-child td.name", &["shard 29"]).await;
    assert_eq!(browser.evaluate("scrollY").await, 600);

    browser.open(&scene.url("view=jobs&state=failed&page=nonsense")).await;
    assert!(!browser.reads(".mistake", "names no page of the list").await.contains("token"));
    browser.click("button:text('Show the newest')").await;
    browser.reads("td.state", "WAS_EXCEEDED").await;
    let is_whole = "[...document.querySelectorAll('td.state')].every((it) => it.scrollWidth <= it.clientWidth)";
    assert_eq!(browser.evaluate(is_whole).await, true);
    browser.click("td.name a").await;
    browser.reads(".concerns", "The host refused it for good").await;
    assert_eq!(browser.texts("[aria-label^='Standard']").await, [""; 0]);
    browser.close().await;
}
