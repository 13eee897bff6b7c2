//! The tokens that are in use at this replica, tenants' and workloads'. They are judged again at each
//! sweep, so a call costs no statement, and a revocation or a new quota takes hold within a sweep.

use std::{
    collections::{BTreeSet, HashMap, hash_map::Entry},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;
use wakeline_domain::{Quota, Tenant};
use wakeline_store::{
    Batch, Database, GroupCommit, StoreError, column, in_time, parsed, quota, rights, sql,
};

use super::{Credential, Secret, Workloads, rules::Lane, secrets::Hash, workloads::Claims};
use crate::{ApiError, Background, Caller};

pub struct Tokens {
    database: Database,
    /// Shared, so that a flood of wrong tokens takes one connection.
    reader: GroupCommit<ReadTokens>,
    workloads: Workloads,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    known: HashMap<Hash, Known>,
    open_calls: HashMap<(Tenant, Lane), u32>,
}

struct Known {
    caller: Caller,
    /// Present for a workload's.
    claims: Option<Arc<Claims>>,
    /// Each open call holds it too.
    revoked: Arc<CancellationToken>,
    was_used: bool,
}

/// One open call of a tenant.
pub(super) struct OpenCall {
    caller: Caller,
    place: (Tenant, Lane),
    /// How many others were open there when it came.
    ahead: u32,
    pub revoked: Arc<CancellationToken>,
    tokens: Arc<Tokens>,
}

impl Tokens {
    pub(crate) fn new(
        database: &Database,
        background: &Background,
        workloads: Workloads,
    ) -> Arc<Self> {
        let reader = background.group_commit("read tokens", ReadTokens(database.clone()));
        Arc::new(Self { database: database.clone(), reader, workloads, state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn admit(
        self: &Arc<Self>,
        secret: Secret,
        lane: Lane,
    ) -> Result<OpenCall, ApiError> {
        let hash = secret.hash();
        if let Some(opened) = self.open_call(hash, lane, None) {
            return Ok(opened);
        }
        let found = self.reader.submit(hash).await?.map(|caller| (caller, None));
        self.open_call(hash, lane, found).ok_or(ApiError::Unauthenticated)
    }

    pub(super) async fn admit_workload(
        self: &Arc<Self>,
        token: &str,
        lane: Lane,
    ) -> Result<OpenCall, ApiError> {
        let hash = Sha256::digest(token).into();
        if let Some(opened) = self.open_call(hash, lane, None) {
            return Ok(opened);
        }
        let claims = self.workloads.verify(token).await?;
        let mut caller = self.workloads.admit(&claims)?;
        in_time(self.add_quotas(vec![&mut caller])).await?;
        self.open_call(hash, lane, Some((caller, Some(claims.into()))))
            .ok_or(ApiError::Unauthenticated)
    }

    /// `None` if the token is neither known nor `found`.
    fn open_call(
        self: &Arc<Self>,
        hash: Hash,
        lane: Lane,
        found: Option<(Caller, Option<Arc<Claims>>)>,
    ) -> Option<OpenCall> {
        let State { known, open_calls } = &mut *self.state();
        let known = match known.entry(hash) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let (caller, claims) = found?;
                entry.insert(Known { caller, claims, revoked: Arc::default(), was_used: false })
            }
        };
        known.was_used = true;
        let (caller, revoked) = (known.caller.clone(), known.revoked.clone());
        let place = (caller.tenant.clone(), lane);
        let open = open_calls.entry(place.clone()).or_default();
        let ahead = std::mem::replace(open, *open + 1);
        Some(OpenCall { caller, place, ahead, revoked, tokens: self.clone() })
    }

    /// Ends the calls of tokens that have ended, and forgets those that are idle.
    pub async fn recheck(&self) -> Result<(), StoreError> {
        self.workloads.reload();
        let (mut own, mut workloads) = (Vec::new(), Vec::new());
        // A workload's token ends on time even while the database is away.
        self.state().known.retain(|hash, token| {
            match token.claims.as_ref().map(|claims| self.workloads.admit(claims)) {
                None => own.push(*hash),
                Some(Ok(caller)) if caller.acts_as(&token.caller) => {
                    workloads.push((*hash, caller))
                }
                Some(_) => token.revoked.cancel(),
            }
            !token.revoked.is_cancelled()
        });
        if !own.is_empty() {
            let found = in_time(ReadTokens(self.database.clone()).run(&own)).await?;
            self.renew(own.into_iter().zip(found));
        }
        if !workloads.is_empty() {
            in_time(self.add_quotas(workloads.iter_mut().map(|(_, it)| it).collect())).await?;
            self.renew(workloads.into_iter().map(|(hash, caller)| (hash, Some(caller))));
        }
        Ok(())
    }

    fn renew(&self, judged: impl Iterator<Item = (Hash, Option<Caller>)>) {
        let known = &mut self.state().known;
        for (hash, found) in judged {
            let Entry::Occupied(mut entry) = known.entry(hash) else { continue };
            let token = entry.get_mut();
            let is_in_use =
                std::mem::take(&mut token.was_used) || Arc::strong_count(&token.revoked) > 1;
            match found {
                Some(caller) if is_in_use => token.caller = caller,
                _ => entry.remove().revoked.cancel(),
            }
        }
    }

    async fn add_quotas(&self, callers: Vec<&mut Caller>) -> Result<(), StoreError> {
        let tenants = BTreeSet::from_iter(callers.iter().map(|caller| caller.tenant.as_str()));
        let rows =
            self.database.fetch(sql!(quotas::read, tenants = Vec::from_iter(tenants))).await?;
        let quotas = HashMap::<_, Quota>::from_iter(rows.into_iter().map(|it| {
            (it.tenant, quota([it.open_jobs, it.open_wakes, it.open_calls, it.log_mib]))
        }));
        for caller in callers {
            caller.quota = quotas.get(caller.tenant.as_str()).copied().unwrap_or_default();
        }
        Ok(())
    }
}

impl OpenCall {
    pub fn caller(&self) -> Caller {
        self.caller.clone()
    }

    pub fn must_have_room(&self) -> Result<(), ApiError> {
        let full = self.caller.quota.open_calls.filter(|most| self.ahead >= *most);
        full.map_or(Ok(()), |most| Err(ApiError::TooManyCalls(most)))
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        let open_calls = &mut self.tokens.state().open_calls;
        match open_calls.get_mut(&self.place) {
            Some(open @ 2..) => *open -= 1,
            _ => _ = open_calls.remove(&self.place),
        }
    }
}

struct ReadTokens(Database);

impl Batch for ReadTokens {
    type Item = Hash;
    type Output = Option<Caller>;

    async fn run(&self, hashes: &[Hash]) -> Result<Vec<Option<Caller>>, StoreError> {
        let wanted = sql!(tokens::find_live, hashes = column(hashes, |hash| hash.as_slice()));
        let rows = self.0.fetch(wanted).await?;
        let mut callers = HashMap::new();
        for row in rows {
            let caller = Caller {
                tenant: parsed(&row.tenant)?,
                name: row.name.into(),
                rights: rights(&row.scopes, &row.hosts, row.job_id)?.into(),
                quota: quota([row.open_jobs, row.open_wakes, row.open_calls, None]),
                credential: Credential::Token {
                    id: row.id.into(),
                    is_child: row.parent_id.is_some(),
                },
                trace: None,
            };
            callers.insert(row.hash, caller);
        }
        Ok(column(hashes, |hash| callers.get(hash.as_slice()).cloned()))
    }
}
