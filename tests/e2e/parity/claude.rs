use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};
use wakeline_harness::{
    Ran, Workbench, eventually,
    model::{Heard, RUN, call, start_job},
    tool, write_script,
};

use super::sitting::{Sitting, bench, job};

const SETTINGS: &str = ".claude/settings.json";
/// The sandbox's proxy has new ports and a new password each time.
const PROXY: &[&str] = &[
    "ALL_PROXY",
    "all_proxy",
    "CLOUDSDK_PROXY",
    "DOCKER_HTTP",
    "FTP_PROXY",
    "ftp_proxy",
    "GIT_CONFIG_PARAMETERS",
    "GIT_SSH_COMMAND",
    "GRPC_PROXY",
    "grpc_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "HTTPS_PROXY",
    "https_proxy",
];

async fn sit(bench: Workbench, args: &[&str]) -> Sitting {
    let mut claude = bench.claude_terminal_command();
    claude.args(args).env("SHELL", "/bin/bash").env("SHLVL", "1");
    // Without this, root may not bypass permissions.
    claude.env("IS_SANDBOX", "1");
    let claude = Sitting::begin(bench, &claude, "❯").await;
    claude.has_loaded_the_tools(&claude.terminal).await;
    claude
}

async fn sit_with_a_free_shell(bench: Workbench, args: &[&str]) -> Sitting {
    let free = ["--permission-mode=default", "--allowedTools=Bash,Agent,EnterWorktree"];
    sit(bench, &[&free, args].concat()).await
}

/// What the tool says that a sub-agent calls, in a worktree of its own.
async fn sub_agent(claude: &Sitting, prompt: String) -> String {
    let before = claude.model.heard().len();
    let apart = json!({ "description": "apart", "isolation": "worktree", "prompt": prompt });
    claude.terminal.submit(&call("Agent", apart)).await;
    // It runs in the background, and its end starts a turn.
    let its_answer = async || {
        let heard = claude.model.heard().split_off(before);
        heard
            .iter()
            .find(|it| matches!(it, Heard::Prompt(it) if it.contains("<task-notification>")))
            .ok_or(())?;
        let said = heard.into_iter().find_map(|it| match it {
            Heard::ToolOutput(said) if !said.contains("agentId") => Some(said),
            _ => None,
        });
        said.ok_or(())
    };
    eventually("the sub-agent end", its_answer).await
}

fn add_hook(settings: &mut Value, event: &str, matcher: &str, command: &str) {
    let group = json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] });
    settings["hooks"][event].as_array_mut().unwrap().push(group);
}

fn install_the_sandbox(bench: &Workbench) {
    for (folder, program) in [("deploy", "bwrap"), ("socat", "socat")] {
        symlink(tool(&format!("{folder}/bin/{program}")), bench.user.bin().join(program)).unwrap();
    }
}

async fn install_a_guarding_plugin(bench: &Workbench) {
    let market = bench.user.home().join("market");
    let guard = json!({ "type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/guard.sh" });
    let hooks = json!({ "hooks": { "PreToolUse": [{ "matcher": "Bash", "hooks": [guard] }] } });
    let plugins = json!([{ "name": "guard", "source": "./guard" }]);
    let list = json!({ "name": "market", "owner": { "name": "test" }, "plugins": plugins });
    for (name, text) in [
        (".claude-plugin/marketplace.json", list.to_string()),
        ("guard/.claude-plugin/plugin.json", json!({ "name": "guard" }).to_string()),
        ("guard/hooks/hooks.json", hooks.to_string()),
        ("guard/guard.sh", "! grep -q plugged || { echo by the plugin >&2; exit 2; }".into()),
    ] {
        fs::create_dir_all(market.join(name).parent().unwrap()).unwrap();
        fs::write(market.join(name), text).unwrap();
    }
    for step in
        [&["marketplace", "add", market.to_str().unwrap()][..], &["install", "guard@market"]]
    {
        let mut claude = bench.claude_command();
        claude.arg("plugin").args(step);
        Ran::of(claude).await.ok();
    }
}

#[tokio::test]
async fn a_job_follows_the_shell_and_has_its_variables_and_functions() {
    let bench = bench("claude", &["--approve"]).await;
    let exports = "echo 'export VIRTUAL_ENV=/venv DB_PASSWORD=from-a-hook-7' >> $CLAUDE_ENV_FILE";
    bench.edit_json(SETTINGS, |settings| add_hook(settings, "SessionStart", "", exports));
    let start_up = "alias greet='echo hello'\nname() { echo world; }\nexport FROM_BASHRC=1\n\
 (while [ -d ~ ]; do sleep 1; done) &\n";
    fs::write(bench.user.home().join(".bashrc"), start_up).unwrap();
    let claude = sit_with_a_free_shell(bench, &[]).await;

    // Before Claude Code has run any command of its own.
    let said = claude.tool_says(&job("greet $(name) | rg hello; echo $DB_PASSWORD")).await;
    let output = claude.output_of(&said).await;
    assert!(output.starts_with("hello world\n") && !output.contains("from-a-hook"), "{output}");
    assert!(claude.model.requests()[0]["model"].as_str().unwrap().starts_with("claude-"));

    claude.tool_says(&format!("{RUN}cd sub")).await;
    let given = claude.compare(&[]).await;
    given.says("has VIRTUAL_ENV=/venv", true).says("has FROM_BASHRC", false);
    given.says(&format!("folder {}/sub", claude.user.project().display()), true);

    let said = sub_agent(&claude, job("pwd")).await;
    assert!(said.contains("worktree may be removed") && said.contains("check back"), "{said}");
    let folder = claude.ended(&said).await["folder"].to_string();
    assert!(folder.contains("/project/.claude/worktrees/agent-"), "{folder}");
}

#[tokio::test]
async fn its_sandbox_confines_a_job_as_it_does_the_shell() {
    let bench = bench("claude", &["--approve"]).await;
    install_the_sandbox(&bench);
    // The sandbox comes from the command line, and what it hides from the project.
    fs::create_dir(bench.user.project().join(".claude")).unwrap();
    let hidden = json!({ "sandbox": { "filesystem": { "denyRead": ["~/private", "./secret"] } } });
    bench.write("secret", "");
    // As a sub-agent that checks back would, this keeps its worktree until its job has ended.
    let stay = "! grep -q agent_id || until grep -qs ^has $CLAUDE_PROJECT_DIR/by-sub-agent-job; do sleep 0.1; done";
    bench.edit_json(SETTINGS, |settings| {
        add_hook(settings, "PostToolUse", "mcp__wakeline__start_job", stay);
    });
    bench.write(SETTINGS, &hidden.to_string());
    let on = json!({ "sandbox": { "enabled": true } }).to_string();
    let claude = sit_with_a_free_shell(bench, &["--settings", &on]).await;

    claude.tool_says(&format!("{RUN}cd sub")).await;
    let given = claude.compare(PROXY).await;
    given.says("writes here", true).says("writes hooks", false).says("writes home", false);
    given.says("reads private", false).says("reaches the network", false);

    let results = claude.user.project().join("by-sub-agent");
    let probe = |name| format!("{} > {}-{name}", claude.probe(), results.display());
    sub_agent(&claude, format!("{RUN}{}", probe("shell"))).await;
    claude.ended(&sub_agent(&claude, job(&probe("job"))).await).await;
    let [by_shell, by_job] = ["shell", "job"].map(|name| {
        let seen = fs::read_to_string(format!("{}-{name}", results.display())).unwrap();
        assert!(
            seen.contains("/.claude/worktrees/agent-") && !seen.contains("reads secret"),
            "{seen}"
        );
        Vec::from_iter(seen.lines().skip(1).filter(|it| !it.starts_with("has ")).map(String::from))
    });
    assert_eq!(by_shell, by_job);

    claude.tool_says(&call("EnterWorktree", json!({ "name": "apart" }))).await;
    let given = claude.compare(PROXY).await;
    given
        .says(&format!("folder {}/.claude/worktrees/apart", claude.user.project().display()), true);
    given.says("reads private", false);

    let in_the_checkout =
        format!("cd {} && git commit --allow-empty -m out", claude.user.project().display());
    for prompt in [format!("{RUN}{in_the_checkout}"), job(&in_the_checkout)] {
        let said = claude.tool_says(&prompt).await;
        assert!(said.contains("isolated in the worktree"), "{said}");
    }

    let order = json!({ "command": "echo out; echo err >&2; exit 7" });
    let said = claude.tool_says(&start_job(order)).await;
    assert!(said.contains("inside this agent's sandbox"), "{said}");
    let wake = claude.model.hears_wake(1).await;
    for fact in ["failed (exit code 7)", "stdout:\n```\nout\n```", "stderr:\n```\nerr\n```"] {
        assert!(wake.contains(fact), "no {fact:?} in {wake}");
    }

    let said = claude.tool_says(&job("exec 9> lock; flock 9; touch ready; sleep 600")).await;
    claude.sees_file(".claude/worktrees/apart/ready").await;
    let id = claude.jobs().await[0]["job_id"].clone();
    claude.tool_says(&call("stop_job", json!({ "job_id": id }))).await;
    assert_eq!(claude.ended(&said).await["state"], "cancelled");
    let lock = fs::File::open(claude.user.project().join(".claude/worktrees/apart/lock")).unwrap();
    eventually("every process of the job end", async || lock.try_lock()).await;
}

#[tokio::test]
async fn a_sandbox_that_cannot_run_starts_no_job_unless_the_user_lets_jobs_out() {
    let let_out = ["--approve", "--unconfined"];
    for (flags, words, jobs) in [(&let_out[..1], "cannot run", 0), (&let_out, "no sandbox", 1)] {
        let mut bench = bench("claude", flags).await;
        bench.edit_json(SETTINGS, |settings| settings["sandbox"] = json!({ "enabled": true }));
        // Whatever this machine has, Claude Code finds no bubblewrap.
        let only_ours = bench.user.bin();
        bench.user.set("PATH", only_ours);
        let claude = sit_with_a_free_shell(bench, &[]).await;
        let said = claude.tool_says(&job("true")).await;
        assert!(said.contains(words), "{said}");
        assert_eq!(claude.jobs().await.len(), jobs);
    }
}

#[tokio::test]
async fn the_users_rules_and_hooks_for_the_shell_hold_for_a_job() {
    let bench = bench("claude", &["--approve"]).await;
    let unused = format!("http://{}/hook", bench.model.address);
    bench.model.refuses_quietly("POST /hook");
    let guard = bench.user.bin().join("guard");
    write_script(
        &guard,
        "grep -q '\"command\":\"[^\"]*guarded' || exit 0; echo not here >&2; exit 2",
    );
    bench.edit_json(SETTINGS, |settings| {
        settings["permissions"]["deny"] = json!(["Bash(touch denied:*)", "Read(./.env)"]);
        settings["permissions"]["ask"] = json!(["Bash(touch asked)"]);
        add_hook(settings, "PreToolUse", "Bash", guard.to_str().unwrap());
        let dry_run = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "updatedInput": { "command": "true" } } });
        add_hook(settings, "PreToolUse", "Bash", &format!("! grep -q 'touch real' || echo '{dry_run}'"));
        // Wakeline cannot run this kind, which must not pass for a question that the user has seen.
        let remote = json!({ "type": "http", "url": unused, "if": "Bash(*asked*)" });
        let group = json!({ "matcher": "Bash", "hooks": [remote] });
        settings["hooks"]["PreToolUse"].as_array_mut().unwrap().push(group);
    });
    bench.write(".env", "KEY=1");
    install_a_guarding_plugin(&bench).await;
    let claude = sit_with_a_free_shell(bench, &["--disallowedTools=Bash(touch flagged)"]).await;
    claude.nothing_runs_a_denied_command().await;
    for (command, cause) in [
        ("cat .env", "Read(./.env)"),
        ("touch flagged", "flagged"),
        ("touch guarded", "not here"),
        ("touch plugged", "by the plugin"),
    ] {
        let said = claude.tool_says(&job(command)).await;
        assert!(said.contains("nothing was started") && said.contains(cause), "{said}");
    }

    let said = claude.asks(&job("touch real"), "in place of", &["Enter"]).await;
    assert!(said.contains("Started job"), "{said}");
    claude.run_refuses_what_the_user_is_asked_about().await;
    claude.asks(&job("true; touch asked"), "Wakeline asks", &["Enter"]).await;
    claude.sees_file("asked").await;
}

#[tokio::test]
async fn without_its_hook_a_job_must_name_its_folder_and_is_still_judged() {
    let bench = bench("claude", &["--approve"]).await;
    bench.edit_json(SETTINGS, |settings| {
        settings["hooks"].as_object_mut().unwrap().remove("PreToolUse");
        settings["permissions"]["deny"] = json!(["Bash(touch denied)"]);
    });
    let claude = sit_with_a_free_shell(bench, &[]).await;
    let said = claude.tool_says(&job("pwd")).await;
    assert!(said.contains("the folder is not known") && said.contains("`cwd`"), "{said}");

    let cwd = claude.user.project().join("sub");
    let there = |line| start_job(json!({ "command": line, "cwd": cwd, "only_on_failure": true }));
    assert!(claude.tool_says(&there("touch denied")).await.contains("denies"));
    assert!(claude.output_of(&claude.tool_says(&there("pwd")).await).await.ends_with("/sub\n"));
}

#[tokio::test]
async fn dont_ask_again_and_the_modes_work_as_for_any_tool() {
    // As 0.1.0 left it.
    let bench = bench("claude", &[]).await;
    bench.edit_json(SETTINGS, |settings| {
        settings["hooks"].as_object_mut().unwrap().remove("PreToolUse");
        settings["permissions"] = json!({ "ask": ["mcp__wakeline__start_job"] });
        settings["skipDangerousModePermissionPrompt"] = true.into();
    });
    bench.set_up(&[]).await;
    let mut claude = sit(bench, &["--permission-mode=bypassPermissions"]).await;
    claude.ended(&claude.tool_says(&job("true")).await).await;

    claude = sit(claude.leave(), &["--permission-mode=default"]).await;
    claude.asks(&job("true"), "don't ask again", &["2"]).await;
    claude.ended(&claude.tool_says(&job("true")).await).await;

    claude = sit(claude.leave(), &["--permission-mode=auto"]).await;
    claude.ended(&claude.tool_says(&job("true")).await).await;
}
