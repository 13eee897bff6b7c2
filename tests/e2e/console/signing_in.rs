//! Nothing shows without a token that may read.

use serde_json::json;
use wakeline_client::Scope;

use super::{browser::Browser, scene::Scene};

const SIGN_IN: [&str; 1] = ["Sign in to Wakeline"];

#[tokio::test]
async fn only_a_live_token_with_the_read_scope_shows_anything() {
    let mut browser = Browser::start();
    let scene = Scene::of("payments").await;
    scene.run("payroll", "bot:one").await;
    let (reader, host) = (scene.token(Scope::Read).await, scene.token(Scope::Host).await);
    for view in ["overview", "wakes", "jobs", "sessions", "holds", "search&q=one"] {
        for (token, status) in [("", 401), ("made-up", 401), (&host.secret, 403)] {
            let answer = scene.console.get_as(token, &format!("/console/view?view={view}")).await;
            assert!(answer.0 == status && !answer.1.contains("pay"), "{view}: {answer:?}");
        }
    }

    let jobs = scene.url("view=jobs");
    browser.open(&jobs).await;
    browser.sees("h1", &SIGN_IN).await;
    for (token, why) in [("made-up", "was refused"), (&host.secret, "lacks the read scope")] {
        browser.submit("#sign-in input", token).await;
        browser.reads("#refusal", why).await;
    }
    browser.photograph("sign-in").await;
    browser.submit("#sign-in input", &reader.secret).await;
    browser.sees("td.name", &["payroll"]).await;

    // Tabs share the token, and sign out together.
    browser.act(json!(["tab", 1])).await;
    browser.open(&jobs).await;
    browser.sees("td.name", &["payroll"]).await;
    browser.click("#sign-out").await;
    browser.sees("h1", &SIGN_IN).await;
    browser.act(json!(["tab", 0])).await;
    browser.sees("h1", &SIGN_IN).await;

    browser.open(&format!("{jobs}#token={}", reader.secret)).await;
    browser.sees("td.name", &["payroll"]).await;
    assert_eq!(browser.evaluate("location.href").await, format!("{jobs}&tenant=payments"));
    scene.client.revoke_token(None, reader.token.id).await.unwrap();
    browser.reads("#refusal", "was refused").await;
    let left = "[document.body.innerHTML.includes('payroll'), sessionStorage.length]";
    assert_eq!(browser.evaluate(left).await, json!([false, 0]));

    let requests = browser.close().await;
    assert!(!requests.concat().contains(&reader.secret), "{requests:#?}");
    assert!(!scene.console.log().contains(&reader.secret));
}
