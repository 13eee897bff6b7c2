//! An admitted caller, and the checks that depend on what its request names.

use std::{fmt, sync::Arc};

use wakeline_domain::{
    HostName, Invalid, JobId, Quota, Rights, Scope, Tenant, TokenId, TraceContext,
};

use crate::{ApiError, telemetry::AUDIT};

/// What a caller showed.
#[derive(Debug, Clone)]
pub enum Credential {
    /// The deployment's token, or a local stack's socket.
    Deployment,
    Token {
        id: TokenId,
        /// It was made by one that is no admin's.
        is_child: bool,
    },
    Workload {
        issuer: Arc<str>,
    },
}

impl fmt::Display for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deployment => f.write_str("deployment"),
            Self::Token { id, .. } => id.fmt(f),
            Self::Workload { issuer } => issuer.fmt(f),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Caller {
    pub tenant: Tenant,
    /// The name of its token, or a workload's subject, for the record.
    pub name: Arc<str>,
    pub rights: Arc<Rights>,
    pub quota: Quota,
    pub credential: Credential,
    /// The span of this call.
    pub trace: Option<TraceContext>,
}

impl Caller {
    /// Whoever holds the deployment's token.
    pub(crate) fn operator() -> Result<Self, Invalid> {
        Ok(Self::service(Tenant::OF_THE_DEPLOYMENT.parse()?, "owner"))
    }

    /// The deployment itself, acting within a tenant.
    pub fn service(tenant: Tenant, name: &str) -> Self {
        Self {
            tenant,
            name: name.into(),
            rights: Rights::of(Scope::Admin).into(),
            quota: Quota::default(),
            credential: Credential::Deployment,
            trace: None,
        }
    }

    /// Takes a request apart into its caller and its message.
    pub fn of<T>(request: tonic::Request<T>) -> Result<(Self, T), ApiError> {
        let (_, mut extensions, message) = request.into_parts();
        Ok((extensions.remove().ok_or(ApiError::Unauthenticated)?, message))
    }

    pub fn is_operator(&self) -> bool {
        matches!(self.credential, Credential::Deployment)
    }

    /// Whether a call that was admitted as the one may go on as the other.
    pub(super) fn acts_as(&self, other: &Self) -> bool {
        self.tenant == other.tenant && self.rights == other.rights
    }

    /// Who acted, for the record: the token, and the person that its holder names.
    pub fn on_behalf_of(&self, person: &str) -> String {
        if person.is_empty() { self.name.to_string() } else { format!("{} ({person})", self.name) }
    }

    /// Adds what it has done to the audit trail. `tenant` is the one that it acted in.
    pub fn audit(&self, action: &'static str, tenant: &Tenant, subject: impl fmt::Display) {
        self.audit_with(action, tenant, subject, "");
    }

    pub fn audit_with(
        &self,
        action: &'static str,
        tenant: &Tenant,
        subject: impl fmt::Display,
        detail: impl Into<String>,
    ) {
        let detail = Some(detail.into()).filter(|it| !it.is_empty());
        let (by, credential) = (&*self.name, self.credential.to_string());
        let (tenant, subject) = (tenant.as_str(), subject.to_string());
        tracing::info!(target: AUDIT, action, tenant, subject, detail, by, credential, "audit");
    }

    pub fn must_reach(&self, host: &HostName) -> Result<(), ApiError> {
        self.rights.reaches(host).then_some(()).ok_or_else(|| ApiError::OtherHost(host.clone()))
    }

    pub fn must_see(&self, host: &HostName) -> Result<(), ApiError> {
        if self.rights.has(Scope::Read) { Ok(()) } else { self.must_reach(host) }
    }

    /// For a call about a job that also adds or cancels a wake.
    pub fn must_wake(&self, host: &HostName) -> Result<(), ApiError> {
        if !self.rights.has(Scope::Wake) {
            return Err(ApiError::LacksScope(&[Scope::Wake]));
        }
        self.must_reach(host)
    }

    pub fn must_own(&self, job: JobId) -> Result<(), ApiError> {
        self.rights.job.filter(|own| *own != job).map_or(Ok(()), |own| Err(ApiError::OneJob(own)))
    }

    /// The tenant that a request names, or else the caller's.
    pub fn acting_in(&self, named: Option<Tenant>) -> Result<Tenant, ApiError> {
        match named {
            Some(other) if other != self.tenant && !self.is_operator() => {
                Err(ApiError::TenantNotFound(other))
            }
            named => Ok(named.unwrap_or_else(|| self.tenant.clone())),
        }
    }
}
