//! `read_job_log`.

use anyhow::Result;
use rmcp::{
    model::{CallToolResult, Tool},
    schemars::JsonSchema,
};
use serde::{Deserialize, Serialize};
use wakeline_evidence::quote;
use wakeline_runner::{
    Stream,
    reading::{Found, Logs, Output, PAGE_BYTES, Search},
};

use super::{Audience, Named, Request, describe, reading, said};
use crate::log;

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Arguments {
    #[serde(flatten)]
    job: Named,
    /// Default: stdout if it has any. A search with no offset looks in both.
    #[serde(default)]
    #[schemars(with = "StreamName")]
    stream: Option<StreamName>,
    /// The byte to start at. Default: the end.
    offset: Option<u64>,
    /// A regex to find, such as `(?i)error|panic`.
    search: Option<String>,
    /// Lines around each match. Default 2.
    context: Option<usize>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(crate = "rmcp::schemars")]
enum StreamName {
    Stdout,
    Stderr,
}

/// A page has the first three, and a search the last.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Facts {
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    searched: Option<Vec<Searched>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
struct Searched {
    stream: String,
    matches: usize,
    /// Where to search on. Absent if the search reached the end.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<u64>,
}

pub fn tool() -> Tool {
    describe::<Arguments, Facts>(
        "read_job_log",
        "Read a job's log",
        Audience::Model,
        reading(),
        "Read or search a job's output, 16 KiB at a time. For lines that a result omitted, give \
         their stream and offset.",
    )
}

pub async fn read(request: &Request<'_>) -> Result<CallToolResult> {
    let Arguments { job, stream, offset, search, context } = request.arguments()?;
    // Some models fill in every argument.
    let search = search.filter(|pattern| !pattern.is_empty());
    let search = search.map(|pattern| Search::new(&pattern, context)).transpose()?;
    let client = request.installation.client().await?;
    let id = job.id(&client, request).await?;
    let job = client.job(id).await?;
    let logs = Logs::anywhere(&job, Some(&request.installation.spool()?), &client).await?;
    let answer = move || {
        let streams: &[Stream] = match (stream, offset.unwrap_or(0)) {
            (None, 0) if search.is_some() => &[Stream::Stdout, Stream::Stderr],
            (None, offset) => &[logs.stream_at(offset)],
            (Some(StreamName::Stdout), _) => &[Stream::Stdout],
            (Some(StreamName::Stderr), _) => &[Stream::Stderr],
        };
        let outputs = Vec::from_iter(streams.iter().map(|stream| logs.stream(*stream)));
        let (words, facts) = match search {
            Some(search) => matches(&search.run(&outputs, offset.unwrap_or(0), PAGE_BYTES)?),
            None => page(outputs[0], offset)?,
        };
        said(log::heading(&job, &logs) + &words, facts)
    };
    tokio::task::spawn_blocking(answer).await?
}

fn page(output: &Output, offset: Option<u64>) -> Result<(String, Facts)> {
    let page = output.page(offset, PAGE_BYTES)?;
    let going_to = |at| format!("read_job_log with stream {} and offset {at}", output.stream);
    let facts = Facts {
        offset: Some(page.span.start),
        next_offset: Some(page.span.end),
        total_bytes: Some(output.total()),
        searched: None,
    };
    Ok((log::words(&page, output, going_to), facts))
}

fn matches(all: &[Found]) -> (String, Facts) {
    let mut words = "searched. Each line begins with its offset, to read on from.\n".to_owned();
    for found @ Found { stream, text, next, .. } in all {
        words += &format!("{}\n", found.summary());
        if !text.is_empty() {
            words += &quote::block(text);
        }
        if let Some(next) = next {
            words += &format!("Next: the same search with stream {stream} and offset {next}\n");
        }
    }
    let searched = all.iter().map(|found| Searched {
        stream: found.stream.to_string(),
        matches: found.offsets.len(),
        next_offset: found.next,
    });
    (words, Facts { searched: Some(searched.collect()), ..Facts::default() })
}
