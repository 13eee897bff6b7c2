//! A runtime's coming and going.

use std::time::Duration;

use wakeline_server::ApiError;
use wakeline_store::{StoreError, Tx, column, interval, millis, sql};

use super::{agents, channels::Channel};
use crate::replica::Replica;

/// A replica's lease, in sweeps. It is never shorter than that many seconds.
const LEASE_SWEEPS: u32 = 5;

/// Says that this replica's streams are still heard.
pub async fn renew_lease(tx: &mut Tx, replica: &Replica) -> Result<(), StoreError> {
    let lease = interval(replica.context.timings.sweep.max(Duration::from_secs(1)) * LEASE_SWEEPS);
    sql!(health_replicas::renew, id = replica.id, lease).execute(&mut **tx).await?;
    Ok(())
}

/// Makes this the runtime's one stream. It is busy until it reports.
pub async fn connect(replica: &Replica, channel: &Channel) -> Result<(), ApiError> {
    let mut tx = replica.begin().await?;
    renew_lease(&mut tx, replica).await?;
    let taken = sql!(
        runtimes::connect,
        tenant = channel.tenant(),
        id = channel.runtime_id(),
        host = channel.host.as_str(),
        instance_id = channel.instance_id.0,
        runner_id = channel.runner_id.as_ref().map(|id| id.as_str()),
        categories = column(&channel.categories, |category| category.as_str()),
        channel_id = channel.id,
        replica_id = replica.id,
        is_reconnecting = channel.is_reconnecting,
    )
    .execute(&mut *tx)
    .await?;
    tx.commit().await?;
    replica.wakes_may_leave(&channel.runtime.0, &channel.host);
    if taken.rows_affected() == 0 { Err(ApiError::RuntimeReplaced) } else { Ok(()) }
}

/// `why` is absent after a goodbye, which retires the runtime.
pub async fn disconnect(
    replica: &Replica,
    channel: &Channel,
    why: Option<&str>,
) -> Result<(), StoreError> {
    let mut tx = replica.begin().await?;
    let closed = sql!(
        runtimes::disconnect,
        tenant = channel.tenant(),
        id = channel.runtime_id(),
        channel_id = channel.id,
        why = why.map(|why| crate::replica::detail(why.split("; ").next().unwrap_or(why))),
    )
    .execute(&mut *tx)
    .await?;
    let is_retired = why.is_none() && closed.rows_affected() > 0;
    if is_retired {
        agents::lose(&mut tx, channel.tenant(), channel.runtime_id()).await?;
    }
    tx.commit().await?;
    if is_retired {
        replica.verdicts.send_replace(());
    }
    replica.wakes_may_leave(&channel.runtime.0, &channel.host);
    Ok(())
}

/// Adds the time since any replica last did, up to `most`, to the absence of each runtime that has
/// no stream, and retires those that have stayed away too long.
pub async fn count_absences(replica: &Replica, most: Duration) -> Result<(), StoreError> {
    let mut tx = replica.begin().await?;
    let (most_ms, retire_after_ms) = (millis(most), millis(replica.timings.retire_after));
    let mut counted =
        sql!(runtimes::count_absences, most_ms, retire_after_ms).fetch_all(&mut *tx).await?;
    counted.retain(|runtime| runtime.retired_at.is_some());
    for runtime in &counted {
        agents::lose(&mut tx, &runtime.tenant, &runtime.id).await?;
    }
    tx.commit().await?;
    if !counted.is_empty() {
        replica.verdicts.send_replace(());
    }
    replica.due.announce(counted.into_iter().map(|runtime| (runtime.tenant, runtime.host)));
    Ok(())
}
