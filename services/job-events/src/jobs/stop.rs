//! Stop requests: stored on the job, and carried out by its runner.

use wakeline_domain::{Conversation, JobId, RunnerId, Standing, Tenant, limits};
use wakeline_store::{Batch, Database, StoreError, column, sql};

use crate::{keys::JobRef, wakes::cancel};

/// Does nothing to a job that has ended, or that has a request already. Says whether it did.
pub async fn request(
    database: &Database,
    job @ (tenant, id): &JobRef,
    asker: Option<&Conversation>,
    by: &str,
) -> Result<bool, StoreError> {
    let mut tx = database.begin().await?;
    let request = sql!(jobs::request_stop, tenant = tenant.as_str(), id = id.0, by);
    let is_first = request.execute(&mut *tx).await?.rows_affected() > 0;
    if let Some(asker) = asker {
        cancel::apply(&mut tx, job, asker, Standing::stopped).await?;
    }
    tx.commit().await.map(|()| is_first)
}

pub struct OwedStops(pub Database);

impl Batch for OwedStops {
    type Item = (Tenant, RunnerId);
    type Output = Vec<JobId>;

    async fn run(&self, runners: &[Self::Item]) -> Result<Vec<Vec<JobId>>, StoreError> {
        let owed = sql!(
            jobs::owed_stops,
            tenants = column(runners, |(tenant, _)| tenant.as_str()),
            runner_ids = column(runners, |(_, id)| id.as_str()),
            most = limits::FRAME_ITEMS as i64,
        );
        Ok(column(&self.0.fetch(owed).await?, |row| column(&row.ids, |id| JobId(*id))))
    }
}
