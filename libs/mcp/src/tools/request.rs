//! One call of a tool.

use std::time::Instant;

use anyhow::{Result, bail};
use rmcp::{RoleServer, model::InputResponses, schemars::JsonSchema, service::RequestContext};
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, Error as _},
};
use wakeline_client::{Client, IdPrefix, JobFilter, JobId, PageRequest};

use super::{arguments, unowned::Unowned, wakes_of};
use crate::{Call, Installation, receipts::Receipts};

pub struct Request<'a> {
    pub installation: &'a dyn Installation,
    pub call: Call<'a>,
    pub began: Instant,
    /// What the person answered, if this call repeats one that asked them something.
    pub answers: Option<&'a InputResponses>,
    pub context: &'a RequestContext<RoleServer>,
    pub receipts: &'a Receipts,
    pub unowned: &'a Unowned,
}

impl Request<'_> {
    pub fn arguments<T: DeserializeOwned + JsonSchema>(&self) -> Result<T> {
        arguments::parse(self.call.arguments)
    }
}

#[derive(Deserialize, JsonSchema)]
#[schemars(crate = "rmcp::schemars")]
pub struct Named {
    /// The job's id, or the start of it.
    #[serde(deserialize_with = "id_or_its_start")]
    #[schemars(with = "String")]
    job_id: IdPrefix,
}

fn id_or_its_start<'de, D: Deserializer<'de>>(given: D) -> Result<IdPrefix, D::Error> {
    let refusal =
        |_| D::Error::custom("job_id must be a job's id, or the start of it; see list_jobs");
    String::deserialize(given)?.trim().parse().map_err(refusal)
}

impl Named {
    /// One process's ids lie close together, so a short one must never lead to another conversation's job.
    pub async fn id(&self, client: &Client, request: &Request<'_>) -> Result<JobId> {
        let prefix = &self.job_id;
        if let Ok(whole) = prefix.to_string().parse() {
            return Ok(whole);
        }
        let starting = JobFilter { id_prefix: Some(prefix.clone()), ..JobFilter::default() };
        let ids = async |filter| {
            let page = client.jobs(filter, PageRequest::first(2)).await?;
            anyhow::Ok(Vec::from_iter(page.items.iter().map(|job| job.id)))
        };
        let mut found = match request.installation.caller(request.call)?.conversation {
            conversation @ Some(_) => ids(JobFilter { conversation, ..starting.clone() }).await?,
            None => request.unowned.latest().into_iter().filter(|id| prefix.begins(id.0)).collect(),
        };
        if found.is_empty() && prefix.is_distinctive() {
            for id in ids(starting).await? {
                found.extend(wakes_of(client, id).await?.0.is_empty().then_some(id));
            }
        }
        match found[..] {
            [only] => Ok(only),
            [] => bail!(
                "no job of this conversation has an id that starts with {prefix}; see list_jobs, \
                 or give another conversation's job by its whole id"
            ),
            _ => bail!("more than one job's id starts with {prefix}; give more of it"),
        }
    }
}
