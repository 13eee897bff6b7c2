//! The job card in Chromium. Its screenshots are left in `target/tmp`.

use serde_json::{Value, json};
use wakeline_harness::{eventually, installed, when};

use super::{
    scene::{HOLD, Scene, key},
    session::Session,
};

const HOSTILE: &str = "</pre></script><script>document.body.remove()</script>\
                       <img src=x onerror=\"document.body.remove()\"><style>*{display:none}</style>";

async fn card_once(client: &mut Session, passes: impl Fn(&Value) -> bool) -> Value {
    let look = async || when(client.ask("card/look", json!({})).await.unwrap(), &passes);
    eventually("the card change", look).await
}

async fn photograph(client: &mut Session, name: &str, theme: &str, width: u32) -> Value {
    let path = format!("{}/card-{name}-{theme}.png", env!("CARGO_TARGET_TMPDIR"));
    let wish = json!({ "theme": theme, "width": width, "path": path });
    client.ask("card/photograph", wish).await.unwrap()
}

#[tokio::test]
async fn the_card_follows_a_job_keeps_its_output_as_text_and_cancels_no_wake() {
    let scene = Scene::new().await;
    let mut client = scene.session();
    scene.write("out", "running 3 tests\ntest cart::adds_tax ... \x1b[32mok\x1b[0m\n");
    scene.write("err", format!("{HOSTILE}\n\u{202e}key {}\n{}\n", key(), "W".repeat(200)));
    scene.write(
        "junit",
        r#"<testsuite><testcase name="a"/><testcase name="b"><failure/></testcase></testsuite>"#,
    );
    scene.write("check", format!("cat out; {HOLD}; cat err >&2; cp junit report.xml; exit 101"));
    let input =
        json!({ "command": "sh check", "label": "<b>unit</b> tests", "junit": ["report.xml"] });
    let started = client.start_with(input.clone()).await;
    let chromium = installed("chromium");
    let call =
        json!({ "chromium": chromium, "tool": "start_job", "input": input, "result": started.0 });
    client.ask("card/open", call).await.unwrap();

    let running = card_once(&mut client, |it| it["state"] == "running" && it["stdout"] != "").await;
    assert_eq!([&running["name"], &running["wake"]], ["<b>unit</b> tests", "waiting"]);
    assert_eq!(running["stdout"], "running 3 tests\ntest cart::adds_tax ... ok");
    card_once(&mut client, |card| card["duration"] != running["duration"]).await;
    let light = photograph(&mut client, "running", "light", 640).await;

    scene.let_go();
    let failed =
        card_once(&mut client, |it| it["state"] == "failed" && it["wake"] == "pending").await;
    assert_eq!(
        [&failed["cause"], &failed["checks"]],
        ["Exit code 101", "report.xml: 1 failed, 1 passed"]
    );
    assert_eq!(failed["stderr"], format!("{HOSTILE}\nkey [redacted]\n{}", "W".repeat(200)));
    assert_eq!(failed["tags"], running["tags"], "output made an element");
    let dark = photograph(&mut client, "narrow", "dark", 360).await;
    assert_ne!(dark["paper"], light["paper"]);

    assert_eq!(scene.wakes_among(&[started.job()]).await, [started.job()]);
    card_once(&mut client, |card| card["wake"] == "delivered").await;
    for theme in ["light", "dark"] {
        assert_eq!(photograph(&mut client, "failed", theme, 640).await["incidents"], json!([]));
    }
    client.close().await;
}
