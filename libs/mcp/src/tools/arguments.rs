//! A call's arguments. One that the tool lacks is refused: a job must not run with it dropped.

use anyhow::{Context, Result, bail};
use rmcp::{model::JsonObject, schemars::JsonSchema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::schema::schema;

/// What the agents' own tools call our arguments. Letter case, `_` and `-` do not count.
const OTHER_NAMES: [(&str, &[&str]); 8] = [
    ("command", &["cmd", "script"]),
    ("cwd", &["dir", "directory", "folder", "path", "workdir", "workingdir", "workingdirectory"]),
    ("job_id", &["id", "job", "taskid"]),
    ("label", &["description", "name", "title"]),
    ("search", &["filter", "grep", "pattern", "query", "regex"]),
    ("timeout", &["timeoutms", "timeoutsec", "timeoutseconds"]),
    ("tty", &["pty", "terminal"]),
    ("wait", &["block", "waitms", "waitseconds", "yieldtimems"]),
];

/// A null counts as absent.
pub fn parse<T: DeserializeOwned + JsonSchema>(given: &JsonObject) -> Result<T> {
    let mut given = given.clone();
    given.retain(|name, value| !value.is_null() && !is_the_agents_own(name));
    let schema = schema::<T>();
    let known =
        Vec::from_iter(schema["properties"].as_object().into_iter().flat_map(|it| it.keys()));
    if let Some(unknown) = given.keys().find(|name| !known.contains(name)) {
        let all = Vec::from_iter(known.iter().map(|name| format!("`{name}`"))).join(", ");
        let advice = match known.iter().find(|name| may_mean(unknown, name)) {
            Some(right) => format!("use `{right}`"),
            None if known.is_empty() => "this tool takes none".into(),
            None => format!("this tool takes {all}"),
        };
        bail!("there is no argument `{unknown}`, so nothing was done; {advice}");
    }
    serde_path_to_error::deserialize(Value::Object(given)).context("the arguments cannot be used")
}

/// Our plugin for opencode adds `_opencode`, and Gemini CLI adds the other to every tool.
fn is_the_agents_own(name: &str) -> bool {
    name.starts_with('_') || name == "wait_for_previous"
}

fn may_mean(unknown: &str, known: &str) -> bool {
    let bare = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let others = OTHER_NAMES.iter().find(|(name, _)| *name == known).map_or(&[][..], |it| it.1);
    bare(unknown) == bare(known) || others.contains(&&*bare(unknown))
}
