//! From the start of an id, as a person types it, to the id.

use std::fmt::Display;

use anyhow::{Result, bail};
use wakeline_client::{
    Client, ContinuationFilter, ContinuationId, IdPrefix, JobFilter, JobId, PageRequest, Tenant,
    TokenId,
};

use crate::Usage;

fn a_few() -> PageRequest {
    PageRequest { size: 3, ..PageRequest::default() }
}

pub async fn job(client: &Client, prefix: &IdPrefix) -> Result<JobId> {
    if let Ok(whole) = prefix.to_string().parse() {
        return Ok(whole);
    }
    the_one("job", prefix, jobs(client, prefix).await?)
}

pub async fn continuation(client: &Client, prefix: &IdPrefix) -> Result<ContinuationId> {
    if let Ok(whole) = prefix.to_string().parse() {
        return Ok(whole);
    }
    the_one("continuation", prefix, continuations(client, prefix).await?)
}

pub async fn token(client: &Client, tenant: Option<&Tenant>, prefix: &IdPrefix) -> Result<TokenId> {
    if let Ok(whole) = prefix.to_string().parse() {
        return Ok(whole);
    }
    let found = client.tokens(tenant, Some(prefix), a_few()).await?.items;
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
            Self::Continuation(id) => write!(f, "continuation {id}"),
        }
    }
}

pub async fn job_or_continuation(client: &Client, prefix: &IdPrefix) -> Result<Option<Named>> {
    let jobs = jobs(client, prefix).await?.into_iter().map(Named::Job);
    let continuations = continuations(client, prefix).await?.into_iter().map(Named::Continuation);
    let found: Vec<_> = jobs.chain(continuations).collect();
    (!found.is_empty()).then(|| the_one("job or continuation", prefix, found)).transpose()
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
        [] => bail!("no {kind}'s id starts with {prefix}; see `wakeline {kind} list`"),
        [one] => Ok(one),
        [one, other, ..] => bail!(Usage(format!(
            "more than one {kind}'s id starts with {prefix}, such as {one} and {other}; type more of it"
        ))),
    }
}
