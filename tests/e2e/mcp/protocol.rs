use serde_json::{Value, json};
use wakeline_harness::User;

use super::{
    scene::{HOLD, LATEST, Scene},
    session::Session,
};

const TOOLS: [&str; 5] = ["start_job", "get_job", "read_job_log", "list_jobs", "stop_job"];

fn names(listed: &Value) -> Vec<&str> {
    listed["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn the_official_client_uses_every_tool_in_each_revision() {
    let scene = Scene::new().await;
    let host = scene.host().await;
    for revision in ["2025-06-18", "2025-11-25", LATEST] {
        let chat = format!("bot:{revision}");
        let mut client = Session::official(&scene.user, revision, &["--wake", &chat]);
        let about = client.ask("about", json!({})).await.unwrap();
        assert_eq!(about["revision"], revision);
        assert!(about["instructions"].as_str().unwrap()[..250].contains("end your turn"));
        let listed = client.ask("tools/list", json!({})).await.unwrap();
        assert_eq!(names(&listed), [&TOOLS[..], &["refresh_job_card"]].concat());

        let started = client.start("echo totals FAILED | cat; exit 3").await;
        assert_eq!(started.says("end your turn").fact("will_wake"), true);
        let job = started.job();
        let turn = host.woken(revision, 1).await.remove(0).text;
        assert!(turn.contains(": `echo totals FAILED | cat; exit 3`"), "{turn}");

        let result = client.about("get_job", job).await;
        assert_eq!(result.says("```\ntotals FAILED\n```").fact("exit_code"), 3);
        client.about("read_job_log", job).await.says("totals FAILED");
        let log = client.read(result.0["content"][1]["uri"].as_str().unwrap()).await.unwrap();
        assert!(log["text"].as_str().unwrap().contains("totals FAILED"), "{log}");
        let templates = client.ask("resources/templates/list", json!({})).await.unwrap();
        assert_eq!(templates["resourceTemplates"].as_array().unwrap().len(), 2);

        let held = client.start(HOLD).await.job();
        client.about("stop_job", held).await.says("No wake will come");
        scene.ended(held).await;
        let own = json!([
            { "job_id": held, "state": "cancelled" },
            { "job_id": job, "state": "failed", "exit_code": 3 },
        ]);
        assert_eq!(client.call("list_jobs", json!({})).await.fact("jobs"), &own);
        scene.services.flush(&chat).await;
        assert_eq!(host.turns_in(revision).len(), 2, "the failure's, and the flush's");
        client.close().await;
    }
}

/// `docs/mcp.md` says how many tokens that is.
#[tokio::test]
async fn what_every_request_carries_stays_within_its_budget() {
    const MOST_BYTES: usize = 3_900;
    let user = User::new();
    for (name, may_ask_for_the_network) in [("codex-mcp-client", true), ("claude-code", false)] {
        let mut client = Session::unopened(&user, &[]);
        let instructions = client.initialize_as(name).await["instructions"].take();
        let listed = client.ask("tools/list", json!({})).await.unwrap();
        let shown = |tool: &Value| json!([tool["name"], tool["description"], tool["inputSchema"]]);
        let all = json!([
            instructions,
            Vec::from_iter(listed["tools"].as_array().unwrap().iter().map(shown))
        ]);
        let all = all.to_string();
        assert!(all.len() <= MOST_BYTES, "{} bytes", all.len());
        assert_eq!(all.contains("network"), may_ask_for_the_network);
        client.close().await;
    }
}

#[tokio::test]
async fn a_client_may_discover_and_then_fall_back_and_nothing_is_started_for_it() {
    let user = User::new();
    let mut client = Session::unopened(&user, &["--agent", "codex"]);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": LATEST,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let found = client.ask("server/discover", json!({ "_meta": meta })).await.unwrap();
    assert!(found["supportedVersions"].as_array().unwrap().contains(&json!(LATEST)));
    assert_eq!(client.initialize().await["capabilities"], found["capabilities"]);

    let listed = client.ask("tools/list", json!({})).await.unwrap();
    assert_eq!(names(&listed), TOOLS, "the card's tool is for clients that show apps");
    for tool in listed["tools"].as_array().unwrap() {
        let changes_things = ["start_job", "stop_job"].map(Value::from).contains(&tool["name"]);
        assert_eq!(tool["annotations"]["readOnlyHint"], !changes_things);
        // Some models' APIs refuse these.
        let schema = tool["inputSchema"].to_string();
        assert!(
            ["$ref", "null", "anyOf", "oneOf"].iter().all(|it| !schema.contains(it)),
            "{schema}"
        );
    }
    client.ask("resources/list", json!({})).await.unwrap();
    client.close().await;
    assert!(!user.wakeline_home().exists());
}

#[tokio::test]
async fn bad_input_is_refused_by_name_before_anything_starts() {
    let user = User::new();
    let mut client = Session::raw(&user, &[]).await;
    let cases = [
        (json!({}), "missing field `command`"),
        (json!({ "command": " " }), "must not be empty"),
        (json!({ "command": "a\u{0}" }), "NUL"),
        (json!({ "command": "true", "timeout": "soon" }), "such as 90s"),
        (json!({ "command": "true", "label": "x".repeat(300) }), "at most 256 bytes"),
    ];
    for (arguments, words) in cases {
        client.call("start_job", arguments).await.refuses(words);
    }
    client.call("get_job", json!({ "job_id": "../token" })).await.refuses("must be a job's id");
    client.ask("tools/call", json!({ "name": "wake" })).await.unwrap_err();
    assert!(client.read("file:///etc/hostname").await.unwrap_err().contains("no resource"));
    client.close().await;
    assert!(!user.wakeline_home().exists());
}

#[tokio::test]
async fn a_call_with_half_a_character_is_answered() {
    let scene = Scene::new().await;
    let mut client = Session::raw(&scene.user, &[]).await;
    let params =
        json!({ "name": "start_job", "arguments": { "command": "true", "label": "cut HALF" } });
    let call = json!({ "jsonrpc": "2.0", "id": 99, "method": "tools/call", "params": params });
    let answer = client.ask_verbatim(&call.to_string().replace("HALF", r"\ud83d")).await;
    let job = answer["result"]["structuredContent"]["job_id"].as_str().unwrap().parse().unwrap();
    assert_eq!(scene.services.client.job(job).await.unwrap().label, "cut \u{fffd}");
    client.close().await;
}
