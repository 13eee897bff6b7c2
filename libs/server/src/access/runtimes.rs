//! Whose a runtime's id is.

use wakeline_domain::RuntimeId;
use wakeline_store::{Database, in_time, optional, sql};

use crate::{ApiError, Caller};

impl Caller {
    /// A runtime belongs to the host that it last named, so no token for another can fence it, take its
    /// id, or claim wakes under it. One that has never connected is nobody's.
    pub async fn must_own_runtime(
        &self,
        database: &Database,
        id: &RuntimeId,
    ) -> Result<(), ApiError> {
        if self.rights.is_admin() {
            return Ok(());
        }
        let host = sql!(runtimes::host, tenant = self.tenant.as_str(), id = id.as_str());
        let host = optional(in_time(database.fetch(host)).await?.pop().map(|row| row.host))?;
        host.map_or(Ok(()), |host| self.must_reach(&host))
    }
}
