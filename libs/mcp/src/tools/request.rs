//! One call of a tool.

use std::time::Instant;

use anyhow::{Context, Result};
use rmcp::{RoleServer, model::InputResponses, schemars::JsonSchema, service::RequestContext};
use serde::{Deserialize, de::DeserializeOwned};
use wakeline_client::JobId;

use super::{arguments, unowned::Unowned};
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
    /// The job's whole id.
    job_id: String,
}

impl Named {
    pub fn id(&self) -> Result<JobId> {
        self.job_id.trim().parse().context("job_id must be a job's whole id; see list_jobs")
    }
}
