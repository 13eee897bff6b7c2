//! The real agents. Only their model is scripted, and turns are counted there.

use std::{ffi::OsString, process::Command};

use serde_json::{Value, json};
use wakeline_harness::{
    Promise, Workbench, eventually,
    model::{Heard, PONDER, RUN, call, start_job},
    tool, when,
};

use super::editor::Editor;

const LAST_PROMPT: &str = "Anything else?";

const AGENTS: [&str; 4] = ["claude", "codex", "opencode", "qwen"];

fn bridge(bench: &Workbench, agent: &str, flags: &[&str]) -> Command {
    let adapter = |name| {
        vec![tool("node/bin/node").into(), tool(&format!("acp/node_modules/.bin/{name}")).into()]
    };
    let own = |agent: &Command, mode: &str| {
        let words =
            [agent.get_program()].into_iter().chain(agent.get_args()).chain([mode.as_ref()]);
        Vec::from_iter(words.map(OsString::from))
    };
    let (words, agent) = match agent {
        "claude" => (adapter("claude-agent-acp"), bench.claude_command()),
        "codex" => (adapter("codex-acp"), bench.codex_command()),
        "opencode" => (own(&bench.opencode_command(), "acp"), bench.opencode_command()),
        _ => (own(&bench.qwen_command(), "--acp"), bench.qwen_command()),
    };
    let mut bridge = bench.user.wakeline_command(&[&["acp"], flags, &["--"]].concat());
    bridge.args(words).envs(agent.get_envs().filter_map(|(name, value)| Some((name, value?))));
    bridge
}

async fn behind_the_bridge(bench: &Workbench, agent: &str, flags: &[&str]) -> Editor {
    Editor::initialized(bridge(bench, agent, flags)).await
}

async fn qwen(bench: &Workbench) -> Editor {
    behind_the_bridge(bench, "qwen", &[]).await
}

async fn opencode(bench: &Workbench, flags: &[&str]) -> Editor {
    behind_the_bridge(bench, "opencode", flags).await
}

async fn health(bench: &Workbench, passes: impl Fn(&Value) -> bool) -> Value {
    eventually("that health", async || when(bench.user.json(&["health"]).await, &passes)).await
}

async fn starts_check(bench: &Workbench, editor: &Editor, session: &str) -> Promise {
    // Some agents take prompts before their MCP servers have started.
    let starts = async || {
        // Without `setup`'s hook, Claude Code must name the folder.
        let check = json!({ "command": "sh check.sh", "cwd": bench.user.project() });
        editor.prompt(session, &start_job(check)).await;
        when(bench.model.tool_outputs().pop().unwrap(), |said| said.contains("Started job"))
    };
    let said = eventually("the job start", starts).await;
    assert!(said.contains("will be woken once"), "{said}");
    let wake = bench.promise().await;
    assert_eq!(wake.session, session);
    wake
}

/// The whole story, in the first of two sessions.
async fn a_job_holds_its_session_and_wakes_it_once(
    bench: &Workbench,
    editor: &Editor,
    grade: &str,
) {
    let (session, _other) = (editor.new_session().await, editor.new_session().await);
    let wake = starts_check(bench, editor, &session).await;
    let held =
        health(bench, |health| health["sessions"] == 2 && health["silentRuntimes"] == 0).await;
    assert_eq!((&held["activePrompts"], &held["activeWork"]), (&json!(0), &json!(true)));
    assert_eq!(held["activeWorkReporting"], grade);
    bench.user.wakeline(&["session", "close", &session]).await.fails(1, "held by job:");

    bench.let_check_end();
    bench.turn_is(&wake, "finished").await;
    assert!(editor.shown()[0].contains("total: 41"));
    let idle = health(bench, |health| health["activeWork"] == false).await;
    assert_eq!(idle["busy"], grade != "full");
    bench.user.wakeline(&["session", "close", &session]).await.ok();

    editor.prompt(&session, LAST_PROMPT).await;
    bench.model_was_woken_once(LAST_PROMPT).await;
    assert_eq!(editor.shown().len(), 1, "the replay was shown");
}

#[tokio::test]
async fn qwen_is_held_by_its_job_woken_once_and_closed() {
    let bench = Workbench::with_an_empty_home("qwen").await;
    let editor = qwen(&bench).await;
    a_job_holds_its_session_and_wakes_it_once(&bench, &editor, "full").await;
    assert!(!editor.lines().concat().contains("channel/active-work"));
    editor.quit().await;
}

#[tokio::test]
async fn the_others_are_too_and_are_graded_full_only_on_the_users_word() {
    let declared = ["--no-background-work"];
    for (agent, flags, grade) in
        [("claude", &[][..], "partial"), ("codex", &[], "partial"), ("opencode", &declared, "full")]
    {
        let bench = Workbench::with_an_empty_home(agent).await;
        let editor = behind_the_bridge(&bench, agent, flags).await;
        a_job_holds_its_session_and_wakes_it_once(&bench, &editor, grade).await;
        editor.quit().await;
    }
}

/// The agent also has the server that `setup` gives it, and the client asks for version 2.
#[tokio::test]
async fn a_wake_takes_one_path_waits_for_the_editor_and_keeps_a_read_only_mode() {
    for (agent, mode) in
        [("claude", "plan"), ("codex", "read-only"), ("opencode", "plan"), ("qwen", "plan")]
    {
        let bench = Workbench::new(agent).await;
        bench.set_up(&["--approve"]).await;
        let editor = Editor::start(bridge(&bench, agent, &[]));
        let hello = json!({ "protocolVersion": 2, "info": { "name": "editor", "version": "1" } });
        assert_eq!(editor.call("initialize", hello).await["protocolVersion"], 1);
        let session = editor.new_session().await;
        let wake = starts_check(&bench, &editor, &session).await;
        assert!(bench.record(&wake).await["host"].as_str().unwrap().starts_with("acp-"), "{agent}");

        let option = json!({ "sessionId": session, "configId": "mode", "value": mode });
        editor.call("session/set_config_option", option).await;
        let id = json!({ "sessionId": session });
        if editor.response(editor.ask("session/close", id).await).await["error"].is_object() {
            assert_eq!(agent, "qwen", "only Qwen Code lacks `session/close`");
        }
        bench.let_check_end();
        bench.is_put_off(&wake, "the editor does not have the session open").await;
        editor.load(&session).await;
        bench.turn_is(&wake, "finished").await;
        assert!(editor.shown().last().unwrap().contains("total: 41"));

        bench.user.wakeline(&["session", "close", &session]).await.ok();
        bench.user.json(&["run", "--wake", &format!("acp:{session}"), "--", "false"]).await;
        bench.model.hears_wake(2).await;
        // A load leaves a live session as it is, and says how that is.
        let options = editor.load(&session).await["result"]["configOptions"].take();
        let in_force = options.as_array().unwrap().iter().find(|it| it["id"] == "mode").unwrap();
        assert_eq!(
            (agent, &in_force["currentValue"], bench.model.wakes().len()),
            (agent, &json!(mode), 2)
        );
        editor.quit().await;
    }
}

#[tokio::test]
async fn a_wake_for_a_session_that_the_agent_lacks_fails_at_once() {
    for agent in AGENTS {
        let bench = Workbench::new(agent).await;
        let editor = behind_the_bridge(&bench, agent, &["--unattended", "--host", "pod"]).await;
        let stack = bench.deployment.as_ref().unwrap();
        let gone =
            if agent == "opencode" { "ses_gone" } else { "01900000-0000-7000-8000-000000000000" };
        let wake = stack.ended_job_waking(&format!("pod:{gone}")).await.continuation;
        let record = stack
            .becomes(wake, "an answer", |it| it.attempts.iter().any(|it| !it.detail.is_empty()))
            .await;
        assert_eq!(record.reason.as_deref(), Some("refused"), "{agent}: {record:#?}");
        editor.quit().await;
    }
}

#[tokio::test]
async fn a_wake_that_is_cancelled_behind_claudes_own_turn_is_not_called_delivered() {
    let bench = Workbench::with_an_empty_home("claude").await;
    let editor = behind_the_bridge(&bench, "claude", &[]).await;
    let session = editor.new_session().await;
    let wake = starts_check(&bench, &editor, &session).await;
    bench.model.withholds("<task-notification>");
    editor
        .prompt(&session, &call("Bash", json!({ "command": "sleep 2", "run_in_background": true })))
        .await;
    let is_its_own =
        |it: &Heard| matches!(it, Heard::Prompt(text) if text.contains("<task-notification>"));
    eventually("its own turn", async || {
        when(bench.model.heard(), |all| all.iter().any(is_its_own))
    })
    .await;

    bench.let_check_end();
    editor.hears("the wake", |it| it.to_string().contains("total: 41")).await;
    editor.cancel(&session).await;
    bench.reaches(&wake, "delivery_unknown").await;
    assert!(bench.model.wakes().is_empty());
    editor.quit().await;
}

#[tokio::test]
async fn qwens_own_background_shell_is_a_hold_and_its_own_turn_is_never_interrupted() {
    let bench = Workbench::with_an_empty_home("qwen").await;
    let editor = qwen(&bench).await;
    let session = editor.new_session().await;
    bench.write("nap.sh", "while [ -e nap ]; do sleep 0.1; done\n");
    bench.write("nap", "");
    let order = json!({ "command": "sh nap.sh", "is_background": true });
    editor.prompt(&session, &call("run_shell_command", order)).await;
    let held =
        health(&bench, |health| health["sessions"] == 1 && health["silentRuntimes"] == 0).await;
    assert!(held["activeWorkReporting"] == "full" && held["busy"] == true, "{held}");
    let shown = bench.user.json(&["session", "show", &session]).await;
    assert_eq!(shown["holds"][0]["category"], "shell");
    bench.user.wakeline(&["session", "close", &session]).await.fails(1, "held by shell:");

    // From its shell, where the agent's own variables would name its terminal UI.
    editor.prompt(&session, &format!("{RUN}wakeline run -- sh check.sh")).await;
    let wake = bench.promise().await;
    bench.model.withholds("<task-notification>");
    bench.remove("nap");
    health(&bench, |health| health["activePrompts"] == 1).await;
    bench.let_check_end();
    bench.is_put_off(&wake, "a turn is running").await;
    bench.model.withholds_nothing();
    bench.turn_is(&wake, "finished").await;
    let ended = editor.hears("its turn end", |it| it["method"] == "_qwencode/end_turn").await;
    assert_eq!((&ended["params"]["reason"], bench.model.wakes().len()), (&json!("end_turn"), 1));
    health(&bench, |health| health["busy"] == false).await;
    editor.quit().await;
}

#[tokio::test]
async fn qwen_is_never_prompted_in_the_middle_of_a_turn() {
    let bench = Workbench::with_an_empty_home("qwen").await;
    let editor = qwen(&bench).await;
    let session = editor.new_session().await;
    let wake = starts_check(&bench, &editor, &session).await;
    let turn = editor.begin(&session, PONDER).await;
    bench.model.hears(PONDER).await;
    bench.model.withholds("[Wakeline]");
    bench.let_check_end();
    bench.is_put_off(&wake, "a turn is running").await;
    editor.cancel(&session).await;
    assert_eq!(editor.response(turn).await["result"]["stopReason"], "cancelled");

    bench.model.hears_wake(1).await;
    let queued = editor.begin(&session, LAST_PROMPT).await;
    health(&bench, |health| health["activePrompts"] == 2).await;
    assert!(matches!(bench.model.heard().last(), Some(Heard::Wake(_))));
    bench.model.withholds_nothing();
    assert_eq!(editor.response(queued).await["result"]["stopReason"], "end_turn");
    bench.turn_is(&wake, "finished").await;
    bench.model_was_woken_once(LAST_PROMPT).await;
    editor.quit().await;
}

#[tokio::test]
async fn opencode_shares_one_server_and_each_job_still_wakes_the_session_that_started_it() {
    let bench = Workbench::with_an_empty_home("opencode").await;
    let editor = opencode(&bench, &[]).await;
    let (first, last) = (editor.new_session().await, editor.new_session().await);
    editor.begin(&last, PONDER).await;
    bench.model.hears(PONDER).await;
    let wake = starts_check(&bench, &editor, &first).await;
    bench.user.json(&["continuation", "cancel", &wake.id]).await;

    editor.prompt(&first, &format!("{RUN}wakeline run -- sh check.sh")).await;
    assert_eq!(bench.promise().await.session, first);
    bench.let_check_end();
    editor.quit().await;
}

#[tokio::test]
async fn after_a_crash_each_real_agents_replay_settles_the_wake() {
    for agent in AGENTS {
        let bench = Workbench::with_an_empty_home(agent).await;
        let start = async || behind_the_bridge(&bench, agent, &[]).await;
        let editor = start().await;
        let session = editor.new_session().await;
        let wake = starts_check(&bench, &editor, &session).await;
        bench.model.withholds("[Wakeline]");
        bench.let_check_end();
        bench.model.hears_wake(1).await;
        wakeline_harness::signal(editor.pid(), wakeline_harness::Signal::KILL);
        bench.reaches(&wake, "delivery_unknown").await;
        bench.model.withholds_nothing();

        let editor = start().await;
        bench.reaches(&wake, "delivered").await;
        assert_eq!(bench.model.wakes().len(), 1);
        editor.quit().await;
    }
}

#[tokio::test]
async fn a_turn_whose_model_hangs_is_cancelled_and_settles_once_as_a_timeout() {
    let mut bench = Workbench::with_an_empty_home("qwen").await;
    bench.user.set("WAKELINE_MODEL_DEADLINE", "10s").set("WAKELINE_ABORT_GRACE", "60s");
    let editor = behind_the_bridge(&bench, "qwen", &["--watch", "all"]).await;
    let session = editor.new_session().await;
    let response = editor.response(editor.begin(&session, PONDER).await).await;
    assert_eq!(response["result"]["stopReason"], "cancelled", "{response}");
    assert!(editor.shown()[0].contains("TIMEOUT: the model made no progress"));
    health(&bench, |health| health["sessions"] == 1 && health["busy"] == false).await;
    let has_failed = |all: &Value| all[0]["state"] == "failed";
    let look = async || when(bench.user.json(&["job", "list"]).await, has_failed);
    let jobs = eventually("the failure", look).await;
    assert!(jobs[1].is_null() && jobs.to_string().contains("TIMEOUT"), "{jobs}");
    assert_eq!(bench.user.json(&["session", "show", &session]).await["generation"], 1);
    assert!(bench.model.wakes().is_empty());
    editor.quit().await;
}

#[tokio::test]
async fn a_job_outlives_qwens_recycle_and_wakes_the_restored_session_once() {
    let bench = Workbench::with_an_empty_home("qwen").await;
    let editor = behind_the_bridge(&bench, "qwen", &["--runtime", "pod"]).await;
    let session = editor.new_session().await;
    let wake = starts_check(&bench, &editor, &session).await;
    health(&bench, |health| health["sessions"] == 1).await;
    bench.user.wakeline(&["recycle", "pod"]).await.ok();
    health(&bench, |health| health["sessions"] == 0).await;
    bench.let_check_end();
    bench.turn_is(&wake, "finished").await;
    assert_eq!(bench.user.json(&["session", "show", &session]).await["generation"], 2);
    editor.prompt(&session, LAST_PROMPT).await;
    bench.model_was_woken_once(LAST_PROMPT).await;
    editor.quit().await;
}
