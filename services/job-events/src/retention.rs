//! Prunes in small batches. Evidence goes first; a job and its continuations, which are the keys
//! that stop duplicates, go much later. Nothing goes while a continuation of the job is open,
//! and no job goes before its news.

use std::{collections::HashSet, time::Duration};

use uuid::Uuid;
use wakeline_domain::Timestamp;
use wakeline_server::Context;
use wakeline_store::{Database, StoreError, Tx, column, in_time, interval, parsed, sql};

use crate::{jobs::news, tenants::tokens};

const AT_ONCE: usize = 256;

struct Row {
    tenant: String,
    id: Uuid,
    /// The time that it is pruned by.
    created_at: Timestamp,
    state: String,
    check_ins: Vec<Uuid>,
}

#[derive(Clone, Copy)]
enum Kind {
    Evidence,
    Jobs,
}

pub async fn prune(Context { database, timings, .. }: Context) -> Result<(), StoreError> {
    for (kind, age) in [(Kind::Evidence, timings.keep_evidence), (Kind::Jobs, timings.keep_keys)] {
        // Moving on past what must stay keeps a pass from reading it again and again.
        let mut after = Some((Timestamp::UNIX_EPOCH, Uuid::nil()));
        while let Some(position) = after {
            after = in_time(prune_some(&database, kind, age, position)).await?;
        }
    }
    in_time(database.execute(sql!(job_names::prune, age = interval(timings.keep_keys)))).await?;
    while in_time(tokens::prune_some(&database, timings.keep_evidence)).await? {}
    let age = interval(timings.keep_keys.max(timings.long_grace));
    in_time(database.execute(sql!(runners::prune, age))).await.map(drop)
}

/// Returns where to go on from, if there may be more.
async fn prune_some(
    database: &Database,
    kind: Kind,
    age: Duration,
    (after_time, after_id): (Timestamp, Uuid),
) -> Result<Option<(Timestamp, Uuid)>, StoreError> {
    let (age, most) = (interval(age), AT_ONCE as i64);
    let mut tx = database.begin().await?;
    let mut old = match kind {
        Kind::Evidence => {
            sql!(job_evidence::lock_old as Row, age, after_time, after_id, most)
                .fetch_all(&mut *tx)
                .await?
        }
        Kind::Jobs => {
            sql!(jobs::lock_old as Row, age, after_time, after_id, most).fetch_all(&mut *tx).await?
        }
    };
    let next = old.get(AT_ONCE - 1).map(|last| (last.created_at, last.id));
    if !old.is_empty() {
        let (tenants, job_ids) = keys(&old);
        let wakes = sql!(continuations::lock_if_long_closed, tenants, job_ids, age);
        let mut wakes = wakes.fetch_all(&mut *tx).await?.into_iter();
        old.retain(|_| wakes.next().is_some_and(|wakes| wakes.are_closed));
        if let Kind::Jobs = kind {
            spare_parents(&mut tx, &mut old).await?;
        }
        let (tenants, ids) = keys(&old);
        let delete = match kind {
            Kind::Evidence => sql!(job_evidence::delete, tenants, ids),
            Kind::Jobs => sql!(jobs::delete, tenants, ids),
        };
        delete.execute(&mut *tx).await?;
    }
    tx.commit().await?;
    Ok(next)
}

fn keys(rows: &[Row]) -> (Vec<&str>, Vec<Uuid>) {
    (column(rows, |row| row.tenant.as_str()), column(rows, |row| row.id))
}

/// News is found, listed and told under its parent's id.
async fn spare_parents(tx: &mut Tx, jobs: &mut Vec<Row>) -> Result<(), StoreError> {
    let mut sought = Vec::new();
    for Row { tenant, id, state, check_ins, .. } in jobs.iter() {
        sought.extend(news::possible(&(parsed(tenant)?, (*id).into()), parsed(state)?, check_ins));
    }
    let found = news::find(tx, sought).await?;
    let parents: HashSet<_> =
        found.keys().map(|((tenant, id), _)| (tenant.as_str(), id.0)).collect();
    jobs.retain(|row| !parents.contains(&(row.tenant.as_str(), row.id)));
    Ok(())
}
