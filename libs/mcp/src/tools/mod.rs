//! The tools, by name.

mod answer;
mod arguments;
mod consent;
mod follow;
mod read_log;
mod request;
mod schema;
mod start;
mod start_arguments;
mod unowned;
mod waiting;
mod wakes;

pub use answer::{Said, Standing, Status, place, said};
use anyhow::Result;
pub use consent::InputNeeded;
pub use request::{Named, Request};
use rmcp::model::{CallToolResponse, Tool};
pub use schema::{Audience, describe, object, reading};
pub use unowned::Unowned;
pub use wakes::wakes_of;

use crate::card;

/// The tools for a model.
pub fn all(client: &str) -> Vec<Tool> {
    [start::tool(client)].into_iter().chain(follow::tools()).collect()
}

pub async fn call(name: &str, request: &Request<'_>) -> Option<Result<CallToolResponse>> {
    let answer = match name {
        "start_job" => return Some(start::start(request).await),
        "get_job" => follow::get(request).await,
        "read_job_log" => read_log::read(request).await,
        "list_jobs" => follow::list(request).await,
        "stop_job" => follow::stop(request).await,
        card::TOOL => card::refresh(request).await,
        _ => return None,
    };
    Some(answer.map(Into::into))
}
