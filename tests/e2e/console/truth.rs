//! The console never says that all is well when it is not, or when it does not know.

use serde_json::json;
use wakeline_client::{Answer, ContinuationState::*, TurnState};
use wakeline_harness::Signal;

use super::{browser::Browser, scene::Scene};

const ALL_CLEAR: &str = "Nothing needs a person";

#[tokio::test]
async fn a_wake_that_has_led_to_no_turn_is_listed_and_a_hang_ends_the_all_clear() {
    let mut browser = Browser::start();
    let mut scene = Scene::of("payments").await;
    let host = scene.host("bot");
    host.always(Answer::not_now("the agent is not running"));
    let closed = scene.ran("put off", "bot:closed", 0).await;
    scene.becomes(closed.continuation, "busy", |it| it.detail.contains("not running")).await;
    // It is offered again each minute, and a slow run lasts that long.
    host.answer_with(|wake| {
        let is_closed = wake.delivery.conversation_id.as_str() == "closed";
        let put_off = Answer::not_now("the agent is not running");
        std::future::ready(if is_closed { put_off } else { Answer::Accepted })
    });
    let turn = async |label, conversation, state, detail| {
        host.report_turns(&[(state, detail)]);
        let ticket = scene.ran(label, conversation, 0).await;
        scene.becomes(ticket.continuation, "its turn", |it| it.troubled_turn().is_some()).await;
        ticket
    };
    let queued = turn("queued", "bot:queue", TurnState::Queued, "nobody has it open").await;
    let old = turn("long past", "bot:old", TurnState::Errored, "overloaded").await;
    scene.age(old, "25 h").await;
    browser.open(&scene.link("").await).await;
    browser.sees("h1", &[ALL_CLEAR]).await;

    for service in [&mut scene.deployment.job_events, &mut scene.deployment.dispatcher] {
        service.process().signal(Signal::STOP);
    }
    // The page's own timer warns: the console has yet to give up on a service, and name it.
    browser.reads("#offline", "slow to answer").await;
    let page = browser.evaluate("document.title + document.body.innerText").await.to_string();
    assert!(
        !page.contains(ALL_CLEAR) && !page.contains("No wake is stuck") && !page.contains("idle"),
        "{page}"
    );
    browser.photograph("hang").await;
    browser.reads(".failures", "dispatcher is failing").await;
    for service in [&mut scene.deployment.job_events, &mut scene.deployment.dispatcher] {
        service.process().signal(Signal::CONT);
    }

    host.report_turns(&[(TurnState::Errored, "the model's quota is spent")]);
    let errored = scene.ran("errored", "bot:error", 0).await;
    scene.becomes(errored.continuation, "its turn", |it| it.troubled_turn().is_some()).await;
    // As if it had been queued over a weekend, and had only now been tried.
    scene.age(errored, "3 days").await;
    let just_now =
        "UPDATE wakeline.deliveries SET turn_changed_at = now() WHERE conversation_id = 'error'";
    scene.postgres.execute(just_now).await.unwrap();
    // Or the test's own time would be added to the wait.
    let afresh =
        "UPDATE wakeline.continuations SET pending_since = now() WHERE conversation_id = 'closed'";
    scene.postgres.execute(afresh).await.unwrap();
    scene.age(closed, "8 min").await;
    scene.age(queued, "3 h").await;
    let kinds = [
        "Turns that ended in an error",
        "Turns that have not begun",
        "Wakes that have waited long",
    ];
    browser.sees(".concerns h2", &kinds).await;
    browser.sees(".concerns h3", &["errored", "queued", "put off"]).await;
    browser.reads("article:has-text('the agent is not running')", "waiting for 8m").await;
    browser.reads("article:has-text('nobody has it open')", "waiting for 3h").await;
    browser.photograph("no-turn").await;

    host.always(Answer::refused("archived"));
    scene.reaches(scene.ran("refused", "bot:both", 0).await.continuation, Failed).await;
    scene.run("newer", "bot:both").await;
    browser.open(&scene.url("view=conversation&id=bot:both")).await;
    browser.sees(".concerns h2", &["Needs a person", "Open wakes"]).await;
    browser.sees(".concerns h3", &["refused", "newer"]).await;
    let advice = browser.texts("[data-key='Needs a person'] .steps li").await;
    assert!(
        advice[0].contains("continuation add") && advice[1].contains("Drops this wake for good"),
        "{advice:?}"
    );
    browser.photograph("both").await;

    scene.ran("offline", "codex-3f9a61c07be2d548:thread", 0).await;
    browser.act(json!(["open", scene.url("view=conversation&id=codex:thread")])).await;
    browser.reads(".steps li:first-child", "wakeline up Starts the host").await;
    browser.close().await;
}
