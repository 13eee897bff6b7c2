//! The calls that one view makes, and what went wrong with them. A service that fails costs only
//! the parts that depend on it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, OnceLock, PoisonError},
    time::Duration,
};

use axum::http::StatusCode;
use futures::{StreamExt, stream};
use wakeline_client::{
    Client, Code, Continuation, ContinuationFilter, Error, Job, JobFilter, JobId, Page,
    PageRequest, Rights, Session, SessionFilter, Tenant, TenantStatus,
};
use wakeline_runner::Spool;

use crate::{LocalStack, address::Address};

pub const PATIENCE: Duration = Duration::from_secs(5);
pub const SCANNED: u32 = PageRequest::LARGEST;
const SESSIONS_SCANNED: usize = 2000;
/// A view's calls count against the tenant's quota, which its hosts and runners need too.
const NAMED_AT_ONCE: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Service(pub &'static str);

pub const JOB_EVENTS: Service = Service("job-events");
pub const DISPATCHER: Service = Service("dispatcher");
pub const SESSION_HEALTH: Service = Service("session-health");

/// Why a part of a view cannot be shown.
#[derive(Debug, Clone)]
pub enum Gap {
    Unknown(Service),
    Missing,
    NoSuchPage,
    /// In the address.
    Mistake(String),
}

pub type Seen<T> = Result<T, Gap>;
pub type Jobs = BTreeMap<JobId, Job>;

pub struct Viewer {
    pub client: Client,
    pub tenant: Seen<TenantStatus>,
    /// None, if they could not be learned.
    pub rights: Rights,
    /// What a command must name to act on what is shown. Absent where no command could mean another.
    pub commands_name: Option<Tenant>,
    spool: Option<Spool>,
    refusal: OnceLock<StatusCode>,
    failures: Mutex<BTreeMap<Service, String>>,
}

impl Viewer {
    /// Asks who the token's holder is.
    pub async fn meet(client: Client, address: &Address, local: Option<&LocalStack>) -> Self {
        let mut viewer = Self {
            client: client.with_timeout(PATIENCE),
            tenant: Err(Gap::Missing),
            rights: Rights::default(),
            commands_name: None,
            spool: None,
            refusal: OnceLock::new(),
            failures: Mutex::default(),
        };
        let known = viewer.ask(JOB_EVENTS, viewer.client.whoami()).await;
        viewer.rights = known.as_ref().map(|(_, rights)| rights.clone()).unwrap_or_default();
        viewer.tenant = known.map(|(tenant, _)| tenant);
        // Each service refuses a token that is not of the address's tenant, so that too can be trusted.
        let name = viewer.tenant.as_ref().ok().map(|tenant| tenant.name.clone());
        let name = name.or(address.optional("tenant").ok().flatten());
        match local.filter(|local| name.as_ref().is_some_and(|name| local.is_for(name))) {
            Some(local) => viewer.spool = local.spool(),
            None => viewer.commands_name = name.or("TENANT".parse().ok()),
        }
        viewer
    }

    /// Where the job's own log is, if this viewer may read it there.
    pub fn spool_of(&self, job: &Job) -> Option<&Spool> {
        self.spool.as_ref().filter(|spool| spool.shows_output(job.work_id()).unwrap_or(false))
    }

    /// Set once any service has refused the token. Nothing may be shown then.
    pub fn refusal(&self) -> Option<StatusCode> {
        self.refusal.get().copied()
    }

    /// Each service that has failed, and how.
    pub fn failures(&self) -> BTreeMap<Service, String> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub async fn ask<T>(
        &self,
        service: Service,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Seen<T> {
        // One that hangs would cost the view its whole patience at each step.
        if self.failures().contains_key(&service) {
            return Err(Gap::Unknown(service));
        }
        // The client's own deadline does not cover connecting.
        let error = match tokio::time::timeout(PATIENCE, call).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => error,
            Err(_) => Error::Unreachable(format!("no answer in {} s", PATIENCE.as_secs())),
        };
        match error.code() {
            Some(Code::NotFound) => return Err(Gap::Missing),
            _ if error.field() == Some("page_token") => return Err(Gap::NoSuchPage),
            Some(Code::InvalidArgument) => return Err(Gap::Mistake(error.to_string())),
            Some(Code::Unauthenticated) => _ = self.refusal.set(StatusCode::UNAUTHORIZED),
            Some(Code::PermissionDenied) => _ = self.refusal.set(StatusCode::FORBIDDEN),
            _ => {}
        }
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        failures.entry(service).or_insert_with(|| match error {
            Error::Unreachable(cause) => cause,
            error => error.to_string(),
        });
        Err(Gap::Unknown(service))
    }

    pub async fn job(&self, id: JobId) -> Seen<Job> {
        self.ask(JOB_EVENTS, self.client.job(id)).await
    }

    pub async fn jobs(&self, filter: JobFilter, page: PageRequest) -> Seen<Page<Job>> {
        self.ask(JOB_EVENTS, self.client.jobs(filter, page)).await
    }

    /// Those that can be read. They only put names to ids, so a view does without the rest.
    pub async fn jobs_named(&self, ids: BTreeSet<JobId>) -> Jobs {
        let named = |id| async move { self.job(id).await.ok() };
        let found: Vec<_> =
            stream::iter(ids).map(named).buffer_unordered(NAMED_AT_ONCE).collect().await;
        found.into_iter().flatten().map(|job| (job.id, job)).collect()
    }

    pub async fn jobs_of(&self, wakes: &[Continuation]) -> Jobs {
        let ids = wakes.iter().map(|wake| wake.job_id).collect();
        self.jobs_named(ids).await
    }

    pub async fn wakes(
        &self,
        filter: ContinuationFilter,
        page: PageRequest,
    ) -> Seen<Page<Continuation>> {
        self.ask(DISPATCHER, self.client.continuations(filter, page)).await
    }

    pub async fn sessions(&self, filter: SessionFilter, page: PageRequest) -> Seen<Page<Session>> {
        self.ask(SESSION_HEALTH, self.client.sessions(filter, page)).await
    }

    /// The open sessions. If there are too many to read, the page has a next token.
    pub async fn open_sessions(&self) -> Seen<Page<Session>> {
        let mut all = Page { items: Vec::new(), next_token: Some(String::new()) };
        while all.items.len() < SESSIONS_SCANNED
            && let Some(token) = all.next_token.take()
        {
            let request = PageRequest { size: SCANNED, token };
            let page = self.sessions(SessionFilter::default(), request).await?;
            all.items.extend(page.items);
            all.next_token = page.next_token;
        }
        Ok(all)
    }
}
