//! A job's logs and artifacts, by URI. Reading one cancels no wake.

use anyhow::{Context, Result, anyhow, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::{Resource, ResourceContents, ResourceTemplate};
use url::Url;
use wakeline_client::{Artifact, Job, JobId};
use wakeline_evidence::{NOTICE, Secrets, clean, quote};
use wakeline_runner::{
    Stream,
    reading::{Logs, PAGE_BYTES},
};

use crate::{Call, Installation, card::page, log, workspace::Workspace};

const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];
const JOBS: &str = "wakeline://jobs/";
const ARTIFACT_BYTES: u64 = 1024 * 1024;
/// Text goes to a model whole, so it gets less room than a picture.
const TEXT_BYTES: usize = 64 * 1024;

pub fn templates() -> Vec<ResourceTemplate> {
    vec![
        ResourceTemplate::new(format!("{JOBS}{{job_id}}/{{stream}}{{?offset}}"), "job-log")
            .with_description("A page of a job's stdout or stderr; without an offset, the last")
            .with_mime_type("text/plain"),
        ResourceTemplate::new(format!("{JOBS}{{job_id}}/artifacts/{{index}}"), "job-artifact")
            .with_description("A file in the workspace that a job named, counted from 0"),
    ]
}

/// Links to what an ended job left. A job chooses no word of them, since they are not fenced.
pub fn links(job: &Job) -> Vec<Resource> {
    let Some(evidence) = &job.result().evidence else { return Vec::new() };
    let link = |name: String| Resource::new(format!("{JOBS}{}/{name}", job.id), name);
    let logs = STREAMS.map(|stream| link(stream.to_string()).with_mime_type("text/plain"));
    let files = evidence.artifacts.iter().enumerate().filter_map(|(index, artifact)| {
        Some(link(format!("artifacts/{index}")).with_size(artifact.size?))
    });
    logs.into_iter().chain(files).collect()
}

pub async fn read(
    uri: &str,
    installation: &dyn Installation,
    call: Call<'_>,
) -> Result<ResourceContents> {
    if uri == page::URI {
        return Ok(page::contents());
    }
    let (id, part) = parse(uri).with_context(|| format!("there is no resource at {uri}"))?;
    let client = installation.client().await?;
    let job = client.job(id).await?;
    match part {
        Part::Log(stream, offset) => {
            let logs = Logs::anywhere(&job, Some(&installation.spool()?), &client).await?;
            let output = logs.stream(stream);
            let at = |offset| format!("{JOBS}{id}/{stream}?offset={offset}");
            let words = log::words(&output.page(offset, PAGE_BYTES)?, output, at);
            Ok(text(log::heading(&job, &logs) + &words, uri))
        }
        Part::Artifact(index) => {
            let found = job.result().evidence.as_ref().and_then(|it| it.artifacts.get(index));
            let found = found.with_context(|| format!("job {id} has no artifact {index}"))?;
            let workspace = Workspace::of(&installation.caller(call)?, call, installation)
                .await
                .map_err(|_| anyhow!("what confines this conversation is not known"));
            let contents = async { artifact(found, &workspace?, uri).await };
            contents.await.context("this artifact is not served, so open it with your own tools")
        }
    }
}

enum Part {
    Log(Stream, Option<u64>),
    Artifact(usize),
}

fn parse(uri: &str) -> Option<(JobId, Part)> {
    let (id, rest) = uri.strip_prefix(JOBS)?.split_once('/')?;
    if let Some(index) = rest.strip_prefix("artifacts/") {
        return Some((id.parse().ok()?, Part::Artifact(index.parse().ok()?)));
    }
    let (name, offset) = match rest.split_once("?offset=") {
        Some((name, offset)) => (name, Some(offset.parse().ok()?)),
        None => (rest, None),
    };
    let stream = STREAMS.into_iter().find(|stream| stream.to_string() == name)?;
    Some((id.parse().ok()?, Part::Log(stream, offset)))
}

async fn artifact(link: &Artifact, workspace: &Workspace, uri: &str) -> Result<ResourceContents> {
    let Some(path) = Url::parse(&link.uri).ok().and_then(|url| url.to_file_path().ok()) else {
        bail!("it is not a file on this machine");
    };
    let bytes = workspace.read(&path, ARTIFACT_BYTES).await?;
    // Whatever else is in the file is treated as text, or it would pass unredacted.
    if let Some(kind) = picture(&bytes) {
        return Ok(ResourceContents::blob(BASE64_STANDARD.encode(bytes), uri).with_mime_type(kind));
    }
    if bytes.contains(&0) {
        bail!("it is neither text nor a picture");
    }
    let whole = clean(&bytes, &Secrets::from_env(std::env::vars_os()));
    let (shown, rest) = whole.split_at(whole.floor_char_boundary(TEXT_BYTES));
    let cut = if rest.is_empty() { "" } else { " (only its start)" };
    let (name, shown) = (quote::inline(&link.name), quote::block(shown));
    Ok(text(format!("{NOTICE}\nArtifact {name}{cut}:\n{shown}"), uri))
}

fn picture(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        _ => None,
    }
}

fn text(words: String, uri: &str) -> ResourceContents {
    ResourceContents::text(words, uri).with_mime_type("text/plain")
}
