//! Fails the wakes that have outlived their life. Its clock stands still while no dispatcher is running.

use std::time::Duration;

use wakeline_domain::{Reason, Timestamp};
use wakeline_server::{Context, Timings};
use wakeline_store::{StoreError, in_time, interval, sql};

use super::pending::{self, AT_ONCE, Failed};
use crate::replica::Dispatcher;

/// A round reads every pending continuation, and a minute is nothing in a wake's life.
pub fn period(timings: &Timings) -> Duration {
    Duration::from_secs(60).min(timings.wake_life / 4)
}

pub async fn round(dispatcher: Dispatcher) -> Result<(), StoreError> {
    let Context { database, timings, .. } = &dispatcher.context;
    let prolong = sql!(continuations::prolong_groups, age = interval(timings.wake_life / 4));
    in_time(database.execute(prolong)).await?;
    let Some(a_life_ago) = in_time(note_this_run(&dispatcher.context)).await? else {
        return Ok(());
    };
    loop {
        let expire = sql!(continuations::expire as Failed, a_life_ago, most = AT_ONCE as i64);
        let failed = in_time(database.fetch(expire)).await?;
        pending::announce(&dispatcher, &failed, Reason::Expired)?;
        if failed.len() < AT_ONCE {
            return Ok(());
        }
    }
}

/// Records that a dispatcher has been running since the last round. Returns the moment since which
/// one has run for a wake's whole life, unless there has been no such time yet.
async fn note_this_run(
    Context { database, timings, .. }: &Context,
) -> Result<Option<Timestamp>, StoreError> {
    let longest_lapse = interval(2 * period(timings) + Duration::from_secs(1));
    let mut tx = database.begin().await?;
    sql!(dispatcher_runs::extend, longest_lapse).execute(&mut *tx).await?;
    let life = sql!(dispatcher_runs::a_life_ago, life = interval(timings.wake_life))
        .fetch_one(&mut *tx)
        .await?;
    tx.commit().await?;
    Ok(life.began_at)
}
