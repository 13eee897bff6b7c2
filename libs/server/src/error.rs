//! The one table of errors: each has a cause, a remedy, a gRPC code and an `ErrorInfo` reason.

use std::{collections::HashMap, time::Duration};

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};
use wakeline_domain::{
    ContinuationId, ContinuationState, Conversation, ConversationId, DeliveryId, DeliveryState,
    Hold, HostName, JobId, RuntimeId, Scope, Tenant, TokenId, Unresolvable, limits,
};
use wakeline_proto::{BadField, ERROR_DOMAIN, v1};
use wakeline_store::StoreError;

const RETRY_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, thiserror::Error)]
pub enum ApiError {
    #[error(transparent)]
    BadField(#[from] BadField),
    #[error(
        "the token is missing or wrong, or has expired or been revoked; send `authorization: Bearer TOKEN`"
    )]
    Unauthenticated,
    #[error("the token has been revoked, or has expired; get another")]
    Revoked,
    #[error("the identity token is refused: {0}")]
    BadIdentity(String),
    #[error("the keys of the token's issuer cannot be fetched; the service's log says why")]
    IssuerUnavailable,
    #[error("this needs a token with the scope {}", .0.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(" or "))]
    LacksScope(&'static [Scope]),
    #[error("this token is not for the host {0}; use one that names it")]
    OtherHost(HostName),
    #[error("this token can only report and read job {0}")]
    OneJob(JobId),
    #[error("this needs the deployment's token")]
    NotOperator,
    #[error("{0}")]
    NotDelegable(String),
    #[error("this release has no such call")]
    UnknownCall,
    #[error("this token is not for the tenant {0}")]
    TenantNotFound(Tenant),
    #[error("there is no token {0}")]
    TokenNotFound(TokenId),
    #[error(
        "the tenant has reached its quota of {1} open {0}; wait for some to end, or ask for more"
    )]
    QuotaExceeded(&'static str, u32),
    #[error("the tenant has reached its quota of {0} calls at once; try again")]
    TooManyCalls(u32),
    #[error(
        "this token already has {} children that have not expired; give them shorter lives",
        limits::TOKEN_CHILDREN
    )]
    TokenFull,
    #[error("there is no job {0}")]
    JobNotFound(JobId),
    #[error("no copy of the log of job {0} is kept")]
    LogNotFound(JobId),
    #[error("job {0} has not ended, and would report its output again; stop it first")]
    JobIsOpen(JobId),
    #[error("there is no wake {0}")]
    ContinuationNotFound(ContinuationId),
    #[error("there is no delivery {0}")]
    DeliveryNotFound(DeliveryId),
    #[error("this runner is not registered; register it")]
    RunnerNotFound,
    #[error("a later instance of this runner has registered; this one must stop")]
    RunnerReplaced,
    #[error("no runtime has reported a session of {0}")]
    SessionNotFound(Conversation),
    #[error("the session is not held by {0}")]
    HoldNotFound(Hold),
    #[error("no runtime named {0} has connected")]
    RuntimeNotFound(RuntimeId),
    #[error("a later process has connected under this runtime's id; give each its own")]
    RuntimeReplaced,
    #[error(
        "runtime_recycling: two of its processes are alive; a recycle is owed, and begins when one has exited"
    )]
    RuntimeRecycling,
    #[error("this runtime cannot replace its own process; use the fence, and restart it")]
    NotRecyclable,
    #[error("{0}; connect again")]
    RuntimeStalled(&'static str),
    #[error("this key already names another command, in job {0}; choose a new key")]
    KeyReused(JobId),
    #[error("job {0} exists under another key; choose a new id")]
    JobIdTaken(JobId),
    #[error("a job can wake at most {} conversations", limits::CONTINUATIONS_PER_JOB)]
    JobFull,
    #[error(
        "the conversation already has {} open wakes; wait for some, or cancel some",
        limits::OPEN_PER_CONVERSATION
    )]
    ConversationFull,
    #[error("the wake is {0}, and can no longer be cancelled")]
    NotCancellable(ContinuationState),
    #[error("the wake is {0}; only a failed one can be retried")]
    NotRetryable(ContinuationState),
    #[error(
        "no ledger has said that this delivery never started, so sending it again may cause a \
         second turn; check the conversation, and then force it"
    )]
    NeedsForce,
    #[error("the delivery is {0}; only an unknown one can be resolved")]
    NotResolvable(DeliveryState),
    #[error("the conversation goes on as {0}, which gets its wakes; name that one")]
    HasSuccessor(ConversationId),
    #[error("this replica is shutting down; try again")]
    ShuttingDown,
    #[error("the host did not keep up with its stream; attach again")]
    HostStalled,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl ApiError {
    fn code_and_reason(&self) -> (Code, &'static str) {
        match self {
            Self::BadField(_) => (Code::InvalidArgument, "BAD_FIELD"),
            Self::Unauthenticated | Self::Revoked => (Code::Unauthenticated, "BAD_TOKEN"),
            Self::BadIdentity(_) => (Code::Unauthenticated, "BAD_IDENTITY"),
            Self::IssuerUnavailable => (Code::Unavailable, "ISSUER_UNAVAILABLE"),
            Self::LacksScope(_) | Self::NotOperator => (Code::PermissionDenied, "LACKS_SCOPE"),
            Self::OtherHost(_) => (Code::PermissionDenied, "OTHER_HOST"),
            Self::OneJob(_) => (Code::PermissionDenied, "OTHER_JOB"),
            Self::NotDelegable(_) => (Code::PermissionDenied, "NOT_DELEGABLE"),
            Self::UnknownCall => (Code::Unimplemented, "UNKNOWN_CALL"),
            Self::TenantNotFound(_) => (Code::NotFound, "TENANT_NOT_FOUND"),
            Self::TokenNotFound(_) => (Code::NotFound, "TOKEN_NOT_FOUND"),
            Self::QuotaExceeded(..) => (Code::ResourceExhausted, "QUOTA_EXCEEDED"),
            Self::TooManyCalls(_) => (Code::ResourceExhausted, "TOO_MANY_CALLS"),
            Self::TokenFull => (Code::ResourceExhausted, "TOKEN_FULL"),
            Self::JobNotFound(_) => (Code::NotFound, "JOB_NOT_FOUND"),
            Self::LogNotFound(_) => (Code::NotFound, "LOG_NOT_FOUND"),
            Self::JobIsOpen(_) => (Code::FailedPrecondition, "JOB_IS_OPEN"),
            Self::ContinuationNotFound(_) => (Code::NotFound, "CONTINUATION_NOT_FOUND"),
            Self::DeliveryNotFound(_) => (Code::NotFound, "DELIVERY_NOT_FOUND"),
            Self::RunnerNotFound => (Code::NotFound, "RUNNER_NOT_FOUND"),
            Self::RunnerReplaced => (Code::FailedPrecondition, "RUNNER_REPLACED"),
            Self::SessionNotFound(_) => (Code::NotFound, "SESSION_NOT_FOUND"),
            Self::HoldNotFound(_) => (Code::NotFound, "HOLD_NOT_FOUND"),
            Self::RuntimeNotFound(_) => (Code::NotFound, "RUNTIME_NOT_FOUND"),
            Self::RuntimeReplaced => (Code::FailedPrecondition, "RUNTIME_REPLACED"),
            Self::RuntimeRecycling => (Code::Unavailable, "RUNTIME_RECYCLING"),
            Self::NotRecyclable => (Code::FailedPrecondition, "NOT_RECYCLABLE"),
            Self::RuntimeStalled(_) => (Code::Unavailable, "RUNTIME_STALLED"),
            Self::NeedsForce => (Code::FailedPrecondition, "NEEDS_FORCE"),
            Self::NotResolvable(_) => (Code::FailedPrecondition, "NOT_RESOLVABLE"),
            Self::KeyReused(_) => (Code::AlreadyExists, "KEY_REUSED"),
            Self::JobIdTaken(_) => (Code::AlreadyExists, "JOB_ID_TAKEN"),
            Self::JobFull => (Code::ResourceExhausted, "JOB_FULL"),
            Self::ConversationFull => (Code::ResourceExhausted, "CONVERSATION_FULL"),
            Self::NotCancellable(_) => (Code::FailedPrecondition, "NOT_CANCELLABLE"),
            Self::NotRetryable(_) => (Code::FailedPrecondition, "NOT_RETRYABLE"),
            Self::HasSuccessor(_) => (Code::FailedPrecondition, "HAS_SUCCESSOR"),
            Self::ShuttingDown => (Code::Unavailable, "SHUTTING_DOWN"),
            Self::HostStalled => (Code::Unavailable, "HOST_STALLED"),
            Self::Store(StoreError::Overloaded) => (Code::Unavailable, "OVERLOADED"),
            Self::Store(StoreError::Refused(_)) => (Code::Internal, "INTERNAL"),
            Self::Store(_) => (Code::Unavailable, "DATABASE_UNAVAILABLE"),
        }
    }
}

impl From<Unresolvable> for ApiError {
    fn from(why: Unresolvable) -> Self {
        match why {
            Unresolvable::NeedsForce => Self::NeedsForce,
            Unresolvable::Is(state) => Self::NotResolvable(state),
        }
    }
}

impl From<ApiError> for v1::Rejection {
    fn from(error: ApiError) -> Self {
        let (code, reason) = error.code_and_reason();
        if code == Code::Internal {
            tracing::error!(%error, "a request failed");
        }
        let message = error.to_string();
        let field = if let ApiError::BadField(bad) = error { bad.field } else { String::new() };
        Self { code: code.into(), reason: reason.to_owned(), message, field }
    }
}

impl From<ApiError> for Status {
    fn from(error: ApiError) -> Self {
        let will_pass = matches!(error, ApiError::TooManyCalls(_));
        let v1::Rejection { code, reason, message, field } = error.into();
        let code = Code::from_i32(code);
        let mut details = ErrorDetails::with_error_info(reason, ERROR_DOMAIN, HashMap::new());
        match code {
            Code::InvalidArgument => details.add_bad_request_violation(field, &message),
            _ if will_pass || code == Code::Unavailable => {
                details.set_retry_info(Some(RETRY_AFTER))
            }
            _ => &mut details,
        };
        Self::with_error_details(code, message, details)
    }
}

impl From<sqlx::Error> for ApiError {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

/// Takes a lower layer's error through the table.
pub trait OrStatus<T> {
    fn or_status(self) -> Result<T, Status>;
}

impl<T, E: Into<ApiError>> OrStatus<T> for Result<T, E> {
    fn or_status(self) -> Result<T, Status> {
        self.map_err(|error| error.into().into())
    }
}
