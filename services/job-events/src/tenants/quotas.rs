//! Quotas on open jobs and wakes. They cost nothing to a tenant that has none.

use std::collections::{BTreeSet, HashMap};

use wakeline_domain::{Quota, QuotaChange, Tenant, TenantStatus};
use wakeline_server::{ApiError, Caller};
use wakeline_store::{Database, StoreError, Tx, quota, sql};

#[derive(Clone, Copy)]
pub enum Open {
    Jobs,
    Wakes,
}

impl Open {
    fn limit(self, quota: &Quota) -> Option<u32> {
        match self {
            Self::Jobs => quota.open_jobs,
            Self::Wakes => quota.open_wakes,
        }
    }

    async fn count(self, tx: &mut Tx, tenant: &Tenant, most: u32) -> Result<u32, StoreError> {
        let (tenant, most) = (tenant.as_str(), i64::from(most));
        let count = match self {
            Self::Jobs => sql!(job_leases::count, tenant, most).fetch_one(&mut **tx).await?.open,
            Self::Wakes => {
                sql!(continuations::count_open_of_tenant, tenant, most)
                    .fetch_one(&mut **tx)
                    .await?
                    .open
            }
        };
        Ok(count as u32)
    }
}

/// Keeps other replicas from adding work for these callers' limited tenants until the commit, and says
/// whether there are any. It must come before the transaction's other locks.
pub async fn take_turn(tx: &mut Tx, callers: &[&Caller]) -> Result<bool, StoreError> {
    let limited = callers.iter().filter(|it| it.quota.open_jobs.or(it.quota.open_wakes).is_some());
    let tenants = Vec::from_iter(BTreeSet::from_iter(limited.map(|it| it.tenant.as_str())));
    if !tenants.is_empty() {
        sql!(quotas::lock, tenants).execute(&mut **tx).await?;
    }
    Ok(!tenants.is_empty())
}

/// How much of one kind the limited tenants of a batch have open.
pub struct Usage<'a> {
    kind: Open,
    open: HashMap<&'a Tenant, usize>,
}

impl<'a> Usage<'a> {
    pub async fn of(tx: &mut Tx, kind: Open, callers: &[&'a Caller]) -> Result<Self, StoreError> {
        let mut open = HashMap::new();
        for caller in callers {
            if let Some(most) = kind.limit(&caller.quota)
                && !open.contains_key(&caller.tenant)
            {
                open.insert(&caller.tenant, kind.count(tx, &caller.tenant, most).await? as usize);
            }
        }
        Ok(Self { kind, open })
    }

    pub fn check(&self, caller: &Caller, more: usize) -> Result<(), ApiError> {
        match (self.kind.limit(&caller.quota), self.open.get(&caller.tenant)) {
            (Some(most), Some(open)) if more > 0 && open + more > most as usize => {
                let kind = if let Open::Jobs = self.kind { "jobs" } else { "wakes" };
                Err(ApiError::QuotaExceeded(kind, most))
            }
            _ => Ok(()),
        }
    }

    pub fn add(&mut self, caller: &Caller, more: usize) {
        if let Some(open) = self.open.get_mut(&caller.tenant) {
            *open += more;
        }
    }
}

pub async fn status(database: &Database, name: Tenant) -> Result<TenantStatus, StoreError> {
    let mut tx = database.begin().await?;
    let row = sql!(quotas::read, tenants = vec![name.as_str()]).fetch_optional(&mut *tx).await?;
    let quota = row.map(|it| quota([it.open_jobs, it.open_wakes, it.open_calls, it.log_mib]));
    let quota = quota.unwrap_or_default();
    let logs = sql!(job_logs::usage, tenant = name.as_str()).fetch_one(&mut *tx).await?;
    let most = |kind: Open| kind.limit(&quota).unwrap_or(0).max(TenantStatus::COUNTED);
    let open_jobs = Open::Jobs.count(&mut tx, &name, most(Open::Jobs)).await?;
    let open_wakes = Open::Wakes.count(&mut tx, &name, most(Open::Wakes)).await?;
    tx.commit().await?;
    Ok(TenantStatus { name, quota, open_jobs, open_wakes, log_bytes: logs.bytes.unsigned_abs() })
}

pub async fn change(
    database: &Database,
    tenant: &Tenant,
    change: QuotaChange,
) -> Result<(), StoreError> {
    let changes = [change.open_jobs, change.open_wakes, change.open_calls, change.log_mib];
    let limits = changes.map(|limit| limit.flatten().map(u32::cast_signed));
    let are_given = changes.map(|limit| limit.is_some());
    database
        .execute(sql!(quotas::change, tenant = tenant.as_str(), limits, are_given))
        .await
        .map(drop)
}
