//! The Responses API, which Codex speaks.

use axum::{
    Json, Router,
    extract::State,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::{Value, json};

use super::{
    Heard, WORDS,
    script::{Answer, Script, is_tool, out_of_order},
};

pub fn routes() -> Router<Script> {
    Router::new().route("/v1/responses", post(respond))
}

async fn respond(State(script): State<Script>, Json(request): Json<Value>) -> Response {
    // The terminal UI asks for a title, which is no turn.
    if request["text"]["format"]["schema"]["properties"]["title"].is_object() {
        return stream(None);
    }
    // Nor is codex-acp's review of a tool call, which takes the place of asking the user.
    if request["text"]["format"]["schema"]["properties"]["outcome"].is_object() {
        return stream(Some(message("review", r#"{ "outcome": "allow" }"#)));
    }
    let heard = newest(&request);
    let running = still_running(&heard);
    let (number, answer) = script.answer(heard, &request).await;
    let id = format!("item_{number}");
    let is_code_mode = request["model"] != "scripted";
    let call = |tool: &str, arguments: Value| {
        let (namespace, name) = match tool {
            "spawn_agent" => (Some("collaboration"), tool),
            _ if is_code_mode => return from_code(&id, tool, &arguments),
            _ => offered(&request, tool).unwrap_or((None, tool)),
        };
        json!({
            "type": "function_call", "call_id": id, "namespace": namespace, "name": name,
            "arguments": arguments.to_string(),
        })
    };
    stream(match answer {
        _ if running.is_some() => {
            Some(call("write_stdin", json!({ "session_id": running, "chars": "" })))
        }
        Answer::Words => Some(message(&id, WORDS)),
        Answer::Silence => None,
        Answer::Error => return out_of_order(),
        // A login shell, as a real model has it, takes its PATH from this machine's own profile.
        Answer::Shell(line) => {
            Some(call("exec_command", json!({ "cmd": line, "login": is_code_mode })))
        }
        Answer::Call { tool, arguments } => Some(call(&tool, arguments)),
    })
}

fn message(id: &str, text: &str) -> Value {
    let content = json!([{ "type": "output_text", "text": text }]);
    json!({ "type": "message", "role": "assistant", "id": id, "content": content })
}

/// Codex's own models call every tool from JavaScript.
fn from_code(id: &str, tool: &str, arguments: &Value) -> Value {
    let (server, shown) = match tool {
        "exec_command" | "write_stdin" => {
            ("", "said.output + (said.session_id ? `[session ${said.session_id}]` : '')")
        }
        _ => ("mcp__wakeline__", "said.content[0].text"),
    };
    let patience = r#"// @exec: {"yield_time_ms": 400000}"#;
    let code =
        format!("{patience}\nconst said = await tools.{server}{tool}({arguments}); text({shown})");
    json!({ "type": "custom_tool_call", "call_id": id, "name": "exec", "input": code })
}

fn newest(request: &Value) -> Heard {
    // A sub-agent's report rides along with whatever comes next.
    let is_a_report =
        |item: &Value| item["type"] == "agent_message" && item["recipient"] == "/root";
    // So do the notes of Codex and its hooks.
    let is_said = |item: &&Value| !is_a_report(item) && item["role"] != "developer";
    let item = request["input"].as_array().unwrap().iter().rfind(is_said).unwrap();
    match &item["output"] {
        Value::String(output) => Heard::ToolOutput(output.clone()),
        Value::Array(parts) => {
            Heard::ToolOutput(parts.iter().filter_map(|part| part["text"].as_str()).collect())
        }
        _ => {
            let task = item["content"][1]["encrypted_content"].as_str();
            Heard::input(task.or(item["content"][0]["text"].as_str()).unwrap())
        }
    }
}

/// The tool's namespace and name. Each MCP server's tools are in a namespace.
fn offered<'a>(request: &'a Value, named: &str) -> Option<(Option<&'a str>, &'a str)> {
    request["tools"].as_array()?.iter().find_map(|tool| {
        let name = tool["name"].as_str()?;
        match tool["tools"].as_array() {
            Some(members) => (members.iter().filter_map(|member| member["name"].as_str()))
                .find(|member| *member == named)
                .map(|member| (Some(name), member)),
            None => is_tool(name, named).then_some((None, name)),
        }
    })
}

/// Codex hands back a slow command's session, for the model to wait on.
fn still_running(heard: &Heard) -> Option<u64> {
    let Heard::ToolOutput(output) = heard else { return None };
    let mut lines = output.lines();
    lines.find_map(|line| line.strip_prefix("Process running with session ID "))?.parse().ok()
}

fn stream(item: Option<Value>) -> Response {
    let about = |kind| json!({ "type": kind, "response": { "id": "response" } });
    let events = [about("response.created")]
        .into_iter()
        .chain(item.map(|item| json!({ "type": "response.output_item.done", "item": item })))
        .chain([about("response.completed")]);
    let body: String = events.map(|event| format!("data: {event}\n\n")).collect();
    ([(CONTENT_TYPE, "text/event-stream")], body).into_response()
}
