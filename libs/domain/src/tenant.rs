//! How much of a deployment one tenant may take.

use crate::Tenant;

/// Each is absent where there is no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Quota {
    /// Jobs that have not ended.
    pub open_jobs: Option<u32>,
    /// Continuations that are waiting, pending, claimed or unknown.
    pub open_wakes: Option<u32>,
    /// Calls and streams in progress, at each replica.
    pub open_calls: Option<u32>,
    /// Mebibytes of its jobs' logs, compressed.
    pub log_mib: Option<u32>,
}

/// A change to a [`Quota`]. `None` keeps a limit as it is, and `Some(None)` removes it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct QuotaChange {
    pub open_jobs: Option<Option<u32>>,
    pub open_wakes: Option<Option<u32>>,
    pub open_calls: Option<Option<u32>>,
    pub log_mib: Option<Option<u32>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TenantStatus {
    pub name: Tenant,
    pub quota: Quota,
    /// Counted up to [`Self::COUNTED`] or the quota, whichever is more.
    pub open_jobs: u32,
    /// Counted likewise.
    pub open_wakes: u32,
    /// What its jobs' logs take, compressed.
    pub log_bytes: u64,
}

impl TenantStatus {
    pub const COUNTED: u32 = 10_000;
}
