//! The Messages API, which Claude Code speaks.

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
    Router::new().route("/v1/messages", post(respond))
}

async fn respond(State(script): State<Script>, Json(request): Json<Value>) -> Response {
    let offered: Vec<_> = (request["tools"].as_array().into_iter().flatten())
        .filter_map(|tool| tool["name"].as_str())
        .collect();
    if offered.is_empty() {
        return say(&request, 0, "Untitled");
    }
    let (number, answer) = script.answer(newest(&request), &request).await;
    let call = |named: &str, arguments: Value| {
        let name = offered.iter().copied().find(|name| is_tool(name, named)).unwrap_or(named);
        let id = format!("toolu_{number}");
        let block = json!({ "type": "tool_use", "id": id, "name": name, "input": {} });
        let delta = json!({ "type": "input_json_delta", "partial_json": arguments.to_string() });
        stream(&request, number, block, delta, "tool_use")
    };
    match answer {
        Answer::Words => say(&request, number, WORDS),
        Answer::Silence => say(&request, number, ""),
        Answer::Error => out_of_order(),
        Answer::Shell(line) => call("Bash", json!({ "command": line })),
        Answer::Call { tool, arguments } => call(&tool, arguments),
    }
}

fn newest(request: &Value) -> Heard {
    let messages = request["messages"].as_array().unwrap();
    let content = &messages.iter().rfind(|message| message["role"] == "user").unwrap()["content"];
    let blocks = content.as_array().map_or(&[][..], Vec::as_slice);
    if let Some(result) = blocks.iter().find(|block| block["type"] == "tool_result") {
        let last = texts(&messages.last().unwrap()["content"]).into_iter();
        let from_hooks = last.filter(|text| text.contains("hook additional context"));
        return Heard::ToolOutput(
            texts(&result["content"]).into_iter().chain(from_hooks).collect(),
        );
    }
    // A wake is itself wrapped as one of Claude Code's reminders.
    let is_said = |text: &&str| {
        !text.trim_start().starts_with("<system-reminder>") || text.contains("<task-notification>")
    };
    Heard::input(texts(content).into_iter().rfind(is_said).unwrap_or_default().trim_end())
}

fn texts(content: &Value) -> Vec<&str> {
    match content {
        Value::Array(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        whole => whole.as_str().into_iter().collect(),
    }
}

fn say(request: &Value, number: usize, words: &str) -> Response {
    let block = json!({ "type": "text", "text": "" });
    stream(request, number, block, json!({ "type": "text_delta", "text": words }), "end_turn")
}

fn stream(request: &Value, number: usize, block: Value, delta: Value, stop: &str) -> Response {
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({
        "id": format!("msg_{number}"), "type": "message", "role": "assistant",
        "model": request["model"], "content": [], "usage": usage,
    });
    let events = [
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ];
    let frame =
        |event: Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    ([(CONTENT_TYPE, "text/event-stream")], events.map(frame).concat()).into_response()
}
