//! Connections, and what every call carries.

use std::{path::Path, time::Duration};

use tonic::{Request, metadata::BinaryMetadataValue};
use wakeline_proto::TENANT_METADATA;

use crate::{Error, Tenant, TlsFiles, TraceContext, bearer::Bearer, endpoint::Endpoint, trace};

/// A handle on one Wakeline deployment. It connects on first use, reconnects by itself, and is
/// cheap to clone. It must be made within a Tokio runtime.
#[derive(Debug, Clone)]
pub struct Client {
    pub(crate) job_events: Endpoint,
    pub(crate) dispatcher: Endpoint,
    pub(crate) session_health: Endpoint,
    bearer: Bearer,
    tls: TlsFiles,
    tenant: Option<Tenant>,
    trace: Option<TraceContext>,
    timeout: Duration,
}

impl Client {
    /// An `https` URL is checked against the system's authorities. A local stack's socket is
    /// `unix:PATH`, and takes an empty token.
    pub fn new(url: &str, token: &str) -> Result<Self, Error> {
        Self::new_with_tls(url, token, &TlsFiles::default())
    }

    /// For a private authority, or mutual TLS. The files are read again when they change.
    pub fn new_with_tls(url: &str, token: &str, files: &TlsFiles) -> Result<Self, Error> {
        let endpoint = Endpoint::new(url, files)?;
        let is_owner = endpoint.is_socket() && token.is_empty();
        Ok(Self {
            job_events: endpoint.clone(),
            dispatcher: endpoint.clone(),
            session_health: endpoint,
            bearer: if is_owner { Bearer::Owner } else { Bearer::given(token)? },
            tls: files.clone(),
            tenant: None,
            trace: None,
            timeout: Duration::from_secs(30),
        })
    }

    /// For a deployment in which the dispatcher has an address of its own.
    pub fn with_dispatcher_url(self, url: &str) -> Result<Self, Error> {
        Ok(Self { dispatcher: Endpoint::new(url, &self.tls)?, ..self })
    }

    /// The same for session-health.
    pub fn with_session_health_url(self, url: &str) -> Result<Self, Error> {
        Ok(Self { session_health: Endpoint::new(url, &self.tls)?, ..self })
    }

    /// Another caller on the same connections.
    pub fn with_token(&self, token: &str) -> Result<Self, Error> {
        Ok(Self { bearer: Bearer::given(token)?, ..self.clone() })
    }

    /// The same, with the token that this file holds at each call. A host or a runtime whose token is
    /// refused then goes on trying, until the file has a good one.
    pub fn with_token_file(&self, path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self { bearer: Bearer::in_file(path.as_ref())?, ..self.clone() })
    }

    /// The same, for a file that may get its first token later. Until then, calls are refused.
    pub fn awaiting_token_file(&self, path: impl AsRef<Path>) -> Self {
        Self { bearer: Bearer::awaited_in(path.as_ref()), ..self.clone() }
    }

    /// Makes each call act in this tenant or fail. Only the deployment's token can act in another than
    /// its own. Services of 0.1.0 ignore this, so check the name that [`Self::tenant`] gives.
    pub fn in_tenant(self, tenant: Tenant) -> Self {
        Self { tenant: Some(tenant), ..self }
    }

    /// Whether a call that was refused for its token may pass later.
    pub fn may_get_another_token(&self) -> bool {
        matches!(self.bearer, Bearer::InFile(..))
    }

    /// Whether this is a client of a local stack's socket.
    pub fn is_local(&self) -> bool {
        self.job_events.is_socket()
    }

    /// Makes each call a child of this span. Without it, a call is a child of the current span of
    /// `tracing` or OpenTelemetry, if there is one.
    pub fn with_trace(self, trace: TraceContext) -> Self {
        Self { trace: Some(trace), ..self }
    }

    /// Sets the deadline of each call that does not wait on purpose. The default is 30 seconds.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub(crate) fn request<T>(&self, message: T) -> Request<T> {
        self.waiting_request(message, Duration::ZERO)
    }

    /// A request that the service may hold for `wait` before it answers.
    pub(crate) fn waiting_request<T>(&self, message: T, wait: Duration) -> Request<T> {
        self.request_within(message, self.timeout + wait)
    }

    pub(crate) fn request_within<T>(&self, message: T, timeout: Duration) -> Request<T> {
        let mut request = self.stream_request(message);
        request.set_timeout(timeout);
        request
    }

    pub(crate) fn stream_request<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        if let Some(authorization) = self.bearer.header() {
            request.metadata_mut().insert("authorization", authorization);
        }
        if let Some(tenant) = &self.tenant {
            let name = BinaryMetadataValue::from_bytes(tenant.as_str().as_bytes());
            request.metadata_mut().insert_bin(TENANT_METADATA, name);
        }
        trace::send(self.trace.as_ref(), request.metadata_mut());
        request
    }
}
