//! From the start of an id, as a person types it, to the id.

use std::fmt::Display;

use anyhow::{Result, bail};
use wakeline_client::{
    Client, ContinuationFilter, ContinuationId, IdPrefix, JobFilter, JobId, PageRequest, TokenId,
};

use crate::Usage;

fn a_few() -> PageRequest {
    PageRequest::first(3)
}

pub async fn job(client: &Client, prefix: &IdPrefix) -> Result<JobId> {
    job_if_any(client, prefix).await?.map_or_else(|| the_one("job", prefix, Vec::new()), Ok)
}

pub async fn job_if_any(client: &Client, prefix: &IdPrefix) -> Result<Option<JobId>> {
    if let Ok(whole) = prefix.to_string().parse() {
        return Ok(Some(whole));
    }
    let found = jobs(client, prefix).await?;
    (!found.is_empty()).then(|| the_one("job", prefix, found)).transpose()
}

pub async fn continuation(client: &Client, prefix: &IdPrefix) -> Result<ContinuationId> {
    if let Ok(whole) = prefix.to_string().parse() {
        return Ok(whole);
    }
    the_one("wake", prefix, continuations(client, prefix).await?)
}

pub async fn token(client: &Client, prefix: &IdPrefix) -> Result<TokenId> {
    if let Ok(whole) = prefix.to_string().parse() {
        return Ok(whole);
    }
    let found = client.tokens(None, Some(prefix), a_few()).await?.items;
    the_one("token", prefix, found.iter().map(|token| token.id).collect())
}

#[derive(Clone, Copy)]
pub enum Named {
    Job(JobId),
    Continuation(ContinuationId),
}

impl Display for Named {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Job(id) => write!(f, "job {id}"),
            Self::Continuation(id) => write!(f, "wake {id}"),
        }
    }
}

pub async fn job_or_continuation(client: &Client, prefix: &IdPrefix) -> Result<Option<Named>> {
    let jobs = jobs(client, prefix).await?.into_iter().map(Named::Job);
    let continuations = continuations(client, prefix).await?.into_iter().map(Named::Continuation);
    let found: Vec<_> = jobs.chain(continuations).collect();
    (!found.is_empty()).then(|| the_one("job or wake", prefix, found)).transpose()
}

pub async fn jobs(
    client: &Client,
    prefix: &IdPrefix,
) -> Result<Vec<JobId>, wakeline_client::Error> {
    let filter = JobFilter { id_prefix: Some(prefix.clone()), ..JobFilter::default() };
    Ok(client.jobs(filter, a_few()).await?.items.iter().map(|job| job.id).collect())
}

async fn continuations(client: &Client, prefix: &IdPrefix) -> Result<Vec<ContinuationId>> {
    let filter = ContinuationFilter { id_prefix: Some(prefix.clone()), ..Default::default() };
    Ok(client.continuations(filter, a_few()).await?.items.iter().map(|one| one.id).collect())
}

pub fn the_one<T: Display + Copy>(kind: &str, prefix: &IdPrefix, found: Vec<T>) -> Result<T> {
    match found[..] {
        [] => {
            let command = if kind == "wake" { "continuation" } else { kind };
            bail!("no {kind}'s id starts with {prefix}; see `wakeline {command} list`")
        }
        [one] => Ok(one),
        [one, other, ..] => bail!(Usage(format!(
            "more than one {kind}'s id starts with {prefix}, such as {one} and {other}; type more of it"
        ))),
    }
}
