//! The audit trail's record of refused calls. Anybody can cause one, so their rate is bounded.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use axum::{extract::Request, http::HeaderValue, response::Response};
use tonic::{
    Code, Status,
    transport::server::{TcpConnectInfo, TlsConnectInfo},
};
use tonic_types::StatusExt;
use wakeline_domain::{Tenant, limits};

use super::Caller;
use crate::telemetry::AUDIT;

/// In one period: of each tenant, so that no flood hides another's refusals, and of all strangers.
const MOST: u64 = 20;

/// How many calls have been refused in this period.
#[derive(Default)]
pub struct Refusals(Mutex<HashMap<Option<Tenant>, u64>>);

/// Where a call came from.
pub struct Origin {
    method: &'static str,
    peer: Option<std::net::SocketAddr>,
    /// What a proxy says of its own caller. Anybody else may claim the same.
    forwarded_for: Option<HeaderValue>,
}

impl Origin {
    pub fn of(request: &Request, method: Option<&'static str>) -> Self {
        let over_tls = request.extensions().get::<TlsConnectInfo<TcpConnectInfo>>();
        let connection = request.extensions().get().or(over_tls.map(TlsConnectInfo::get_ref));
        Self {
            method: method.unwrap_or_default(),
            peer: connection.and_then(TcpConnectInfo::remote_addr),
            forwarded_for: request.headers().get("x-forwarded-for").cloned(),
        }
    }
}

impl Refusals {
    pub const PERIOD: Duration = Duration::from_secs(10);

    /// A handler's refusal is in its response's headers.
    pub fn look_at(&self, response: &Response, origin: &Origin, caller: &Caller) {
        if let Some(status) = Status::from_header_map(response.headers()) {
            self.note(&status, origin, Some(caller));
        }
    }

    /// Passes over a failure that is no refusal of this caller.
    pub fn note(&self, status: &Status, origin: &Origin, caller: Option<&Caller>) {
        let reason = status.get_details_error_info().map(|info| info.reason).unwrap_or_default();
        let is_refusal = matches!(status.code(), Code::Unauthenticated | Code::PermissionDenied)
            || ["TENANT_NOT_FOUND", "QUOTA_EXCEEDED", "TOO_MANY_CALLS"].contains(&&*reason);
        if !is_refusal || self.count(caller.map(|it| it.tenant.clone())) > MOST {
            return;
        }
        let forwarded_for = origin.forwarded_for.as_ref().and_then(|it| it.to_str().ok());
        tracing::info!(
            target: AUDIT,
            action = "refuse",
            tenant = caller.map(|it| it.tenant.as_str()),
            subject = origin.method,
            by = caller.map(|it| &*it.name),
            credential = caller.map(|it| it.credential.to_string()),
            reason,
            why = status.message(),
            peer = origin.peer.map(|it| it.to_string()),
            forwarded_for = forwarded_for.map(limits::cut_to_name),
            "audit"
        );
    }

    fn count(&self, tenant: Option<Tenant>) -> u64 {
        let mut counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *counts.entry(tenant).and_modify(|count| *count += 1).or_insert(1)
    }

    /// Says how many had no record of their own.
    pub fn end_period(&self) {
        let counts = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        for (tenant, count) in counts.iter().filter(|(_, count)| **count > MOST) {
            let (tenant, count) = (tenant.as_ref().map(Tenant::as_str), count - MOST);
            tracing::info!(target: AUDIT, action = "refuse_more", tenant, count, "audit");
        }
    }
}
