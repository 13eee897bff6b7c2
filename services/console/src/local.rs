//! What the console has only as part of a local stack.

use std::path::PathBuf;

use wakeline_client::Tenant;
use wakeline_runner::Spool;

use crate::sign_in::Tickets;

#[derive(Clone)]
pub struct LocalStack {
    pub(crate) tickets: Tickets,
    jobs_dir: PathBuf,
}

impl LocalStack {
    pub fn new(jobs_dir: PathBuf) -> Self {
        Self { tickets: Tickets::default(), jobs_dir }
    }

    /// Whether the stack's runner, and every command of its owner, acts in this tenant.
    pub(crate) fn is_for(&self, tenant: &Tenant) -> bool {
        tenant.as_str() == Tenant::OF_THE_DEPLOYMENT
    }

    /// The jobs' own logs, of which a local stack keeps no copy.
    pub(crate) fn spool(&self) -> Option<Spool> {
        self.jobs_dir.exists().then(|| Spool::open(&self.jobs_dir).ok())?
    }
}
