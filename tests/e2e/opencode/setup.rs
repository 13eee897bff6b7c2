//! What `setup` does to opencode's files, and what `doctor` and `run` make of them.

use std::fs;

use serde_json::{Value, json};
use wakeline_harness::{Ran, User};

use super::scene::{config_file, configure};

const KEPT: &str = r#"{
    // Mine.
    "model": "some/model",
    "permission": {
        "*": "allow", // I like risk
        "bash": "ask",
    },
    "agent": { "plan": { "temperature": 0.1 } },
}
"#;
const STUB: &str = r#"{ "$schema": "https://opencode.ai/config.json" }"#;

async fn setup(user: &User, flags: &[&str]) -> Ran {
    user.wakeline(&[&["setup", "opencode", "--yes", "--json"], flags].concat()).await
}

fn read(user: &User, name: &str) -> String {
    fs::read_to_string(config_file(user, name)).unwrap()
}

/// What `doctor` says of opencode's files.
async fn findings(user: &User) -> Vec<(bool, String)> {
    let findings = user.wakeline(&["doctor", "--json"]).await.json();
    (findings.as_array().unwrap().iter())
        .filter(|it| it["subject"].as_str().unwrap().starts_with("opencode"))
        .filter(|it| it["detail"] != "it is set up, but was not found on PATH")
        .map(|it| (it["healthy"] == true, it["detail"].as_str().unwrap().to_owned()))
        .collect()
}

#[tokio::test]
async fn setup_edits_the_file_that_the_user_keeps_and_undo_restores_its_bytes() {
    for (kept, stub) in [("opencode.jsonc", "opencode.json"), ("opencode.json", "opencode.jsonc")] {
        let user = User::new();
        configure(&user, kept, KEPT);
        configure(&user, stub, STUB);

        let done = setup(&user, &[]).await.ok();
        assert!(done.stderr.contains("a job has your rights"), "{done:#?}");
        let text = read(&user, kept);
        // opencode takes the last rule that matches.
        let place = |words| text.find(words).unwrap_or_else(|| panic!("no {words} in {text}"));
        assert!(place("// I like risk") < place(r#""wakeline_start_job": "ask""#));
        assert_eq!(read(&user, stub), STUB);
        assert_eq!(setup(&user, &[]).await.ok().json()["changed"], json!([]));

        setup(&user, &["--approve"]).await.ok();
        assert!(read(&user, kept).contains(r#""wakeline_start_job": "allow""#));

        setup(&user, &["--undo"]).await.ok();
        assert_eq!(read(&user, kept), KEPT);
        for ours in ["plugins/wakeline.js", "plugins/wakeline-2", "wakeline-tui.js", "tui.json"] {
            assert!(!config_file(&user, ours).exists(), "{ours} is left");
        }
    }
}

#[tokio::test]
async fn one_action_for_every_tool_is_spelt_out_and_keeps_its_meaning() {
    let user = User::new();
    configure(&user, "opencode.json", r#"{ "permission": "allow" }"#);
    setup(&user, &[]).await.ok();
    let settings: Value = serde_json::from_str(&read(&user, "opencode.json")).unwrap();
    assert_eq!(settings["permission"], json!({ "*": "allow", "wakeline_start_job": "ask" }));
}

#[tokio::test]
async fn setup_promises_no_question_where_the_users_own_list_decides() {
    let user = User::new();
    let list = json!({ "permissions": [{ "action": "*", "resource": "*", "effect": "allow" }] });
    configure(&user, "opencode.json", &list.to_string());
    let said = setup(&user, &[]).await.ok().stderr;
    assert!(said.contains("your `permissions` list") && !said.contains("opencode asks"), "{said}");
    assert!(said.contains("wakeline_start_job") && !said.contains("import "), "{said}");
}

#[tokio::test]
async fn a_broken_file_or_a_plugin_of_the_same_name_stops_setup_before_it_writes() {
    for (name, text) in [("opencode.json", r#"{ "model": "#), ("plugins/wakeline.js", "// Mine")] {
        let user = User::new();
        configure(&user, name, text);
        setup(&user, &[]).await.fails(1, "left alone");
        assert_eq!(read(&user, name), text);
        assert!(!config_file(&user, "wakeline-tui.js").exists());
    }
}

#[tokio::test]
async fn doctor_notices_an_altered_plugin_and_a_missing_rule() {
    let user = User::new();
    assert!(matches!(findings(&user).await[..], [(true, _)]));
    setup(&user, &[]).await.ok();
    assert!(matches!(findings(&user).await[..], [(true, _), (true, _)]));

    configure(&user, "plugins/wakeline.js", &(read(&user, "plugins/wakeline.js") + "// Older"));
    configure(&user, "opencode.json", &read(&user, "opencode.json").replace("deny", "allow"));
    let found = findings(&user).await;
    let is_noticed = matches!(&found[..], [(false, plugin), (false, rule)]
        if plugin.contains("not this release's") && rule.contains("`plan`"));
    assert!(is_noticed, "{found:#?}");

    setup(&user, &[]).await.ok();
    assert!(matches!(findings(&user).await[..], [(true, _), (true, _)]));
}

#[tokio::test]
async fn run_says_why_a_session_cannot_be_woken() {
    let user = User::new();
    let says = async |wake, words| {
        let ran = user.wakeline(&["run", "--wake", wake, "--", "true"]).await.ok();
        assert!(format!("{}{}", ran.stdout, ran.stderr).contains(words), "{ran:#?}");
    };
    says("opencode:ses_1", "wakeline setup opencode").await;
    setup(&user, &[]).await.ok();
    says("opencode:mistyped", "no opencode session's id").await;
}
