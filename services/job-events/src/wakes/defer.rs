//! Withholding a wake while its conversation waits for the result in a call.

use std::{iter, time::Duration};

use wakeline_domain::{
    ContinuationState::{self, Pending, Waiting},
    Conversation,
};
use wakeline_store::{Database, StoreError, interval, sql};

use super::cancel::StandingRow;
use crate::{announce::Announcer, keys::JobRef};

/// Defers the conversation's wakes for the job and its check-ins, and returns the state of the job's
/// own. A wake's lock orders this against a claim. The job's orders it against a new check-in, whose
/// wake is deferred as its parent's is.
pub async fn for_a_time(
    database: &Database,
    announcer: &Announcer,
    (tenant, job): &JobRef,
    conversation: &Conversation,
    duration: Duration,
) -> Result<Option<ContinuationState>, StoreError> {
    let (tenant, host) = (tenant.as_str(), conversation.host.as_str());
    let mut tx = database.begin().await?;
    let locked = sql!(jobs::lock_for_wakes, tenants = [tenant], ids = [job.0]);
    let check_ins = locked.fetch_optional(&mut *tx).await?.map(|row| row.check_ins);
    let mut states = Vec::new();
    for job_id in iter::once(job.0).chain(check_ins.unwrap_or_default()) {
        let conversation_id = conversation.id.as_str();
        let wake = sql!(
            continuations::lock_of_job_and_conversation as StandingRow,
            tenant,
            job_id,
            host,
            conversation_id,
        );
        let wake = wake.fetch_optional(&mut *tx).await?;
        let state = wake.as_ref().map(StandingRow::read).transpose()?.map(|it| it.state);
        if let (Some(wake), Some(Waiting | Pending)) = (wake, state) {
            let defer =
                sql!(continuations::defer, tenant, id = wake.id, duration = interval(duration));
            defer.execute(&mut *tx).await?;
        }
        states.push(state);
    }
    tx.commit().await?;
    if duration.is_zero() && states.contains(&Some(Pending)) {
        announcer.due([(tenant.to_owned(), host.to_owned())].into());
    }
    Ok(states[0])
}
