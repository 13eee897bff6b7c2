//! Listing tenants, and deleting one.

use std::time::{Duration, Instant};

use wakeline_domain::{Page, Tenant, TenantStatus};
use wakeline_server::Context;
use wakeline_store::{Database, StoreError, in_time, parsed, sql};

use super::quotas;

const PAGE: usize = 50;
const JOBS_AT_ONCE: i32 = 500;
/// One call deletes for this long, so that it ends well within its caller's deadline.
const SPELL: Duration = Duration::from_secs(5);

pub async fn page(
    database: &Database,
    after: Option<Tenant>,
) -> Result<Page<TenantStatus>, StoreError> {
    let after = after.as_ref().map_or("", Tenant::as_str);
    let names = in_time(database.fetch(sql!(tenants::list, after, most = PAGE as i32 + 1))).await?;
    let mut items = Vec::new();
    for row in names.iter().take(PAGE) {
        items.push(in_time(quotas::status(database, parsed(&row.name)?)).await?);
    }
    let next_token = items.last().filter(|_| names.len() > PAGE).map(|last| last.name.to_string());
    Ok(Page { items, next_token })
}

/// Gives how many records it deleted, and whether it found the last.
pub async fn delete(context: &Context, tenant: &Tenant) -> Result<(u64, bool), StoreError> {
    let (database, tenant) = (&context.database, tenant.as_str());
    let mut deleted = in_time(database.execute(sql!(tokens::delete_of_tenant, tenant))).await?;
    if deleted > 0 {
        // Until every replica has ended their streams, those could write again.
        context.tokens.recheck().await?;
        tokio::time::sleep(SPELL.min(2 * context.timings.sweep)).await;
    }
    let began = Instant::now();
    while began.elapsed() < SPELL {
        let some = database.fetch(sql!(tenants::delete_some, tenant, most = JOBS_AT_ONCE));
        match in_time(some).await?.pop().map_or(0, |row| row.deleted.unsigned_abs()) {
            0 => return Ok((deleted, true)),
            more => deleted += more,
        }
    }
    Ok((deleted, false))
}
