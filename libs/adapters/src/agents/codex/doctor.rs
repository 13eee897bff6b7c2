//! Checks that Codex can start jobs and be woken.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{
    NAME,
    location::{Location, Profile},
    process,
    reach::{self, Unreachable},
    rpc::{Connection, DEADLINE},
    sandbox, setup,
};
use crate::{
    Env, Finding,
    project::is_program,
    setup::{
        hooks::{is_ours, items},
        toml::Toml,
    },
    trial::described,
};

const PROGRAM: &str = "Codex";
const SERVER: &str = "Codex's MCP server";
const RULE: &str = "Codex's allow rule";
const HOOK: &str = "Codex's hook";
const TESTED: &[&str] = &["0.177.3"];
const SET_UP: &str = "run `wakeline setup codex`";

pub async fn diagnose(env: &Env, cwd: &Path) -> Vec<Finding> {
    let location = match Profile::of(env) {
        Ok(profile) => Location::discover(profile, env, cwd, None),
        Err(error) => {
            return vec![Finding::problem(PROGRAM, "its profile is unknown", error.to_string())];
        }
    };
    let codex_home = &location.profile.codex_home;
    if !codex_home.is_dir() && !location.programs().is_empty() {
        let detail = format!("it has no profile at {}", codex_home.display());
        let finding = Finding::problem(PROGRAM, detail, "run `codex` once, or set CODEX_HOME");
        return vec![Finding { healthy: env.get("CODEX_HOME").is_none(), ..finding }];
    }
    match reach::start_own(&location).await {
        Ok(mut own) => {
            let server = check_server(&location.profile);
            let hook = match server {
                Some(_) => Some(check_hook(&mut own.connection).await),
                None => None,
            };
            own.connection.close().await;
            let detail = format!(
                "{} can be woken; it is {}",
                own.program.display(),
                described(&own.version, TESTED)
            );
            let rule = check_rule(&location, &own.program).await;
            [Finding::fine(PROGRAM, detail)]
                .into_iter()
                .chain(either(server, rule, &location))
                .chain(hook)
                .collect()
        }
        Err(problem) => {
            let finding = Finding::problem(PROGRAM, problem.to_string(), problem.remedy());
            // Not everyone uses Codex.
            let is_unused = check_server(&location.profile).is_none();
            vec![Finding {
                healthy: matches!(problem, Unreachable::Missing) && is_unused,
                ..finding
            }]
        }
    }
}

/// Codex needs one way to start jobs. `None` is a way that was never set up.
fn either(server: Option<Finding>, rule: Option<Finding>, at: &Location) -> Vec<Finding> {
    let no_server = Finding::problem(SERVER, "not set up", SET_UP);
    match (server, rule) {
        (Some(server), rule) => [server].into_iter().chain(rule).collect(),
        (None, Some(rule)) => vec![Finding { healthy: rule.healthy, ..no_server }, rule],
        (None, None) => {
            let confined = "no rule lets `wakeline run` out of Codex's sandbox";
            let allow = sandbox::how_to_allow(sandbox::rules_dir(&at.profile));
            let remedy = format!("The MCP server needs no rule. Without the server:\n{allow}");
            // Not everyone who has Codex wants Wakeline in it.
            let both = [no_server, Finding::problem(RULE, confined, remedy)];
            both.map(|finding| Finding { healthy: true, ..finding }).into()
        }
    }
}

fn check_server(profile: &Profile) -> Option<Finding> {
    let file = setup::config_file(profile);
    let config = match Toml::parse(&fs::read_to_string(&file).ok()?) {
        Ok(config) => config,
        Err(cause) => {
            return Some(Finding::problem(SERVER, cause, format!("correct {}", file.display())));
        }
    };
    config.get(&setup::ENTRY)?;
    let command = Path::new(setup::text(&config, &setup::key(&["command"])).unwrap_or_default());
    let arguments = config.get(&setup::key(&["args"])).and_then(|it| it.as_array());
    let passes = |word| arguments.is_some_and(|it| it.iter().any(|it| it.as_str() == Some(word)));
    let problem = |detail: &str| Some(Finding::problem(SERVER, detail, SET_UP));
    if setup::is_disabled(&config) {
        return problem("it is disabled");
    }
    if command.is_absolute() && !is_program(command) {
        return problem(&format!("its program, {}, is gone", command.display()));
    }
    if !passes("mcp") || !(passes("codex") || passes("--agent=codex")) {
        return problem("it is not started as `wakeline mcp --agent codex`");
    }
    if setup::is_deferred(&config) {
        return problem("Codex does not show its tools to the model");
    }
    let place = if passes("--unconfined") { "outside" } else { "inside" };
    let leave = if setup::is_approved(&config) { "without asking" } else { "once you approve" };
    Some(Finding::fine(SERVER, format!("jobs run {place} Codex's sandbox, {leave}")))
}

async fn check_hook(codex: &mut Connection) -> Finding {
    let lacks = |why: &str, remedy| {
        Finding::problem(
            HOOK,
            format!(
                "{why}, so a shell command that a turn leaves running wakes nobody, and a wake that fails goes unmentioned"
            ),
            remedy,
        )
    };
    let Ok(listed) = codex.call::<Value>("hooks/list", json!({})).await else {
        return lacks("this Codex lists no hooks", "upgrade Codex");
    };
    let hooks = items(&listed["data"]).iter().flat_map(|folder| items(&folder["hooks"]));
    let ours = Vec::from_iter(hooks.filter(|hook| is_ours(NAME, hook)));
    if ours.len() < setup::EVENTS.len() {
        lacks("Codex does not load it for every event", SET_UP)
    } else if ours.iter().any(|hook| hook["enabled"] == false) {
        lacks("it is turned off", "turn it on under /hooks in Codex")
    } else if ours.iter().any(|hook| hook["trustStatus"] != "trusted") {
        lacks("it is not trusted yet", "start Codex, and trust it when you are asked")
    } else {
        Finding::fine(HOOK, "it is loaded and trusted")
    }
}

/// Codex judges its own rules, which are Starlark and can be spelt in many ways.
async fn check_rule(location: &Location, program: &Path) -> Option<Finding> {
    let dir = sandbox::rules_dir(&location.profile);
    let files: Vec<_> = (fs::read_dir(&dir).into_iter().flatten().flatten())
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "rules"))
        .collect();
    if files.is_empty() {
        return None;
    }

    let mut command = location.command(program);
    command.args(["execpolicy", "check"]);
    for file in &files {
        command.arg("--rules").arg(file);
    }
    command.args(["--", "wakeline", "run", "--", "true"]);
    let (verdict, complaint) = (process::output(&mut command, DEADLINE).await)
        .unwrap_or_else(|error| (String::new(), error.to_string()));
    Some(match serde_json::from_str::<Value>(&verdict) {
        Ok(verdict) => match verdict["decision"].as_str()? {
            "allow" => Finding::fine(RULE, "`wakeline run` may leave Codex's sandbox"),
            decision => Finding::problem(
                RULE,
                format!("a rule says `{decision}` for `wakeline run`, and the strictest wins"),
                format!("change that rule in {}", dir.display()),
            ),
        },
        Err(_) => Finding::problem(
            RULE,
            format!("Codex cannot read its rules: {complaint}"),
            format!("correct the file in {}", dir.display()),
        ),
    })
}
