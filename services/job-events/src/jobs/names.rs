//! Gathers jobs' names, so that a search need not read the jobs.

use std::time::Duration;

use wakeline_server::Context;
use wakeline_store::{Database, StoreError, in_time, interval, sql};

const JOBS_IN_A_SPAN: i64 = 1000;
/// A job's time is its transaction's start, so it may be committed this much later.
const SETTLING: Duration = Duration::from_secs(60);
/// Shorter than that, so that a clock which is set back is noticed before any job is passed over.
pub const PERIOD: Duration = Duration::from_secs(20);

pub async fn gather(Context { database, .. }: Context) -> Result<(), StoreError> {
    while in_time(add_span(&database)).await? {}
    Ok(())
}

/// Says whether it added one.
async fn add_span(database: &Database) -> Result<bool, StoreError> {
    let (settling, mut added) = (interval(SETTLING), 0);
    let mut tx = database.begin().await?;
    if sql!(job_names::take_turn).fetch_one(&mut *tx).await?.has_turn {
        sql!(job_names::reopen, settling).execute(&mut *tx).await?;
        let add = sql!(job_names::add_span, settling, jobs = JOBS_IN_A_SPAN);
        added = add.execute(&mut *tx).await?.rows_affected();
    }
    tx.commit().await?;
    Ok(added > 0)
}
