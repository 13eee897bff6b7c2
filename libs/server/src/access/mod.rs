//! Who is calling, and whether they may. The check wraps every service's routes, so no call can skip
//! it, and it refuses any call that has no rule.

mod caller;
mod refusals;
mod revocable;
mod rules;
mod runtimes;
mod secrets;
mod tokens;
mod workloads;

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode},
    middleware::Next,
    response::{IntoResponse, Response},
};
pub use caller::{Caller, Credential};
use opentelemetry::context::FutureExt;
pub use secrets::{DeploymentToken, Secret};
pub use tokens::Tokens;
use tonic::{Code, Status, metadata::MetadataMap};
use wakeline_domain::Tenant;
use wakeline_proto::{BadField, TENANT_METADATA, parse};

use self::{refusals::Origin, rules::Rule, tokens::OpenCall};
pub(crate) use self::{refusals::Refusals, workloads::Workloads};
use crate::{ApiError, telemetry::Call};

#[derive(Clone)]
pub(crate) struct Authenticator {
    pub deployment: DeploymentToken,
    pub operator: Caller,
    pub tokens: Arc<Tokens>,
    pub refusals: Arc<Refusals>,
}

/// Marks a call that came by a local stack's socket. Whoever reaches that can read the token too.
#[derive(Clone)]
pub(crate) struct Owner;

pub(crate) async fn guard(
    State(authenticator): State<Authenticator>,
    request: Request,
    next: Next,
) -> Response {
    let (rule, headers) = (Rule::of(request.uri().path()), request.headers());
    let kind = headers.get("content-type");
    let is_grpc = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
    let call = is_grpc.then(|| Call::begin(rule.map(|rule| rule.method)));
    let is_owner = request.extensions().get::<Owner>().is_some();
    let (origin, refusals) =
        (Origin::of(&request, rule.map(|it| it.method)), &authenticator.refusals);
    let refuse = |why: ApiError, caller: Option<&Caller>| {
        let status = Status::from(why);
        refusals.note(&status, &origin, caller);
        status
    };
    let (caller, open_call) = match authenticator.admit(rule, headers, is_owner).await {
        Ok(admitted) => admitted,
        Err(refusal) => return answer(call, Err(refuse(refusal, None))),
    };
    // Only now, so that a stranger cannot fill the queue of spans.
    let call = call.map(|call| call.traced(request.headers()));
    let caller = Caller { trace: call.as_ref().and_then(Call::trace), ..caller };
    let context = call.as_ref().map(Call::context).unwrap_or_default();
    let passed = pass(rule, caller.clone(), open_call, request, next).with_context(context).await;
    let passed = passed.inspect(|response| refusals.look_at(response, &origin, &caller));
    answer(call, passed.map_err(|why| refuse(why, Some(&caller))))
}

impl Authenticator {
    async fn admit(
        &self,
        rule: Option<&Rule>,
        headers: &HeaderMap,
        is_owner: bool,
    ) -> Result<(Caller, Option<OpenCall>), ApiError> {
        if is_owner && !headers.contains_key("authorization") {
            return Ok((self.operator.clone(), None));
        }
        let bearer = bearer(headers).ok_or(ApiError::Unauthenticated)?;
        if self.deployment.admits(bearer) {
            return Ok((self.operator.clone(), None));
        }
        let lane = rule.map(|rule| rule.lane).unwrap_or_default();
        let code = Secret::code_in(headers).filter(|_| rule.is_some_and(Rule::takes_a_code));
        let open_call = match code.or_else(|| Secret::recognise(bearer)) {
            Some(secret) => self.tokens.admit(secret, lane).await?,
            None if Workloads::is_jwt(bearer) => self.tokens.admit_workload(bearer, lane).await?,
            None => return Err(ApiError::Unauthenticated),
        };
        Ok((open_call.caller(), Some(open_call)))
    }
}

async fn pass(
    rule: Option<&Rule>,
    caller: Caller,
    open_call: Option<OpenCall>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    open_call.as_ref().map_or(Ok(()), OpenCall::must_have_room)?;
    rule.ok_or(ApiError::UnknownCall)?.check(&caller)?;
    let tenant = caller.acting_in(tenant_named(request.headers())?)?;
    request.extensions_mut().insert(Caller { tenant, ..caller });
    match open_call {
        Some(open_call) => revocable::run(open_call, request, next).await,
        None => Ok(next.run(request).await),
    }
}

fn tenant_named(headers: &HeaderMap) -> Result<Option<Tenant>, BadField> {
    if !headers.contains_key(TENANT_METADATA) {
        return Ok(None);
    }
    let metadata = MetadataMap::from_headers(headers.clone());
    let name = metadata.get_bin(TENANT_METADATA).and_then(|it| it.to_bytes().ok());
    let name = name.and_then(|bytes| String::from_utf8(bytes.into()).ok());
    let name = name.ok_or_else(|| BadField::new(TENANT_METADATA, "must be UTF-8, in base64"))?;
    parse(&name, TENANT_METADATA).map(Some)
}

/// `call` is absent over plain HTTP.
fn answer(call: Option<Call>, passed: Result<Response, Status>) -> Response {
    match call {
        Some(call) => call.follow(passed.unwrap_or_else(Status::into_http)),
        None => passed.unwrap_or_else(refuse_over_http),
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get("authorization")?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// A gRPC error travels in a 200, which a plain HTTP client would take for success.
fn refuse_over_http(status: Status) -> Response {
    let why = format!("{}\n", status.message());
    let code = match status.code() {
        Code::Unauthenticated => {
            let challenge = [("www-authenticate", "Bearer")];
            return (StatusCode::UNAUTHORIZED, challenge, why).into_response();
        }
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unimplemented | Code::NotFound => StatusCode::NOT_FOUND,
        Code::InvalidArgument => StatusCode::BAD_REQUEST,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    (code, why).into_response()
}
