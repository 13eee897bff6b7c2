//! Our entries among an agent's `hooks`, in the form that Claude Code, Codex and Qwen Code share.

use serde_json::{Value, json};

use super::{Edited, Wanted, json::Json};
use crate::hook::WAKE_EXIT_CODE;

/// `hook` holds the settings beside the command.
pub fn put(
    agent: &str,
    json: &Json,
    wanted: &Wanted,
    event: &str,
    matcher: Option<String>,
    mut hook: Value,
) -> Edited {
    let runs_in_the_background = hook["async"] == true;
    hook["type"] = "command".into();
    hook["command"] = command(agent, wanted, None)?.into();
    let mut all = vec![hook];
    // What a hook in the background prints is not shown.
    if runs_in_the_background && event == "Stop" {
        all.push(
            json!({ "type": "command", "command": command(agent, wanted, Some("--status"))? }),
        );
    }
    let mut group = json!({ "hooks": all });
    matcher.into_iter().for_each(|matcher| group["matcher"] = matcher.into());
    json.remove_beside_others(&["hooks", event], "hooks", |hook| is_ours(agent, hook));
    // A group to which the user has added a hook of their own is theirs.
    let is_our_group = |group: &Value| {
        let hooks = items(&group["hooks"]);
        !hooks.is_empty() && hooks.iter().all(|hook| is_ours(agent, hook))
    };
    json.put_item(&["hooks", event], is_our_group, (!wanted.undo).then_some(group))
}

/// Whether our hook is in one of an event's groups.
pub fn has_ours(agent: &str, groups: &Value) -> bool {
    items(groups).iter().flat_map(|group| items(&group["hooks"])).any(|hook| is_ours(agent, hook))
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn is_ours(agent: &str, hook: &Value) -> bool {
    hook["command"].as_str().is_some_and(|line| line.contains(&format!(" {} ", words(agent))))
}

fn words(agent: &str) -> String {
    format!("hook {agent} --pid $PPID")
}

/// Whatever goes wrong in it, even a missing binary, the line succeeds and disturbs nobody.
fn command(agent: &str, wanted: &Wanted, flag: Option<&str>) -> Edited<String> {
    let quoted = |word: String| Ok(shlex::try_quote(&word).map_err(|it| it.to_string())?.into());
    let mut line = vec![quoted(wanted.binary.display().to_string())?, words(agent)];
    line.extend(flag.map(String::from));
    line.extend(wanted.home_arguments().map(quoted).collect::<Edited<Vec<_>>>()?);
    Ok(format!("{} || [ $? -ne {WAKE_EXIT_CODE} ] || exit 2", line.join(" ")))
}
