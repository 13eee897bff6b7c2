//! What each call needs. Its handler then checks the hosts and the job that the request names.

use wakeline_domain::Scope::{self, *};

use self::Need::*;
use crate::{ApiError, Caller};

enum Need {
    /// One of these scopes.
    Any(&'static [Scope]),
    /// The same, and a token for one job will do.
    AnyOrJob(&'static [Scope]),
    /// The deployment's token.
    Operator,
}

/// Each has a tenant's quota of open calls to itself, so that callers who wait cannot keep out the
/// report that they wait for, nor anybody the revocation of their token.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Lane {
    Reports,
    Tokens,
    #[default]
    Other,
}

pub struct Rule {
    /// Its path, less the first slash.
    pub method: &'static str,
    pub lane: Lane,
    need: Need,
}

const fn rule(method: &'static str, need: Need) -> Rule {
    Rule { method, lane: Lane::Other, need }
}

const REDEEM_CODE: &str = "wakeline.v1.TenantService/RedeemCode";

static RULES: &[Rule] = &[
    rule("wakeline.v1.JobService/CreateJob", Any(&[Runner])),
    rule("wakeline.v1.JobService/RegisterContinuation", Any(&[Wake])),
    rule("wakeline.v1.JobService/ReportJob", AnyOrJob(&[Runner])).among(Lane::Reports),
    rule("wakeline.v1.JobService/ReportJobOutput", AnyOrJob(&[Runner])).among(Lane::Reports),
    rule("wakeline.v1.JobService/PublishJobEvents", AnyOrJob(&[Runner])).among(Lane::Reports),
    rule("wakeline.v1.JobService/GetJob", AnyOrJob(&[Read, Runner])),
    rule("wakeline.v1.JobService/GetJobLog", AnyOrJob(&[Read, Runner])),
    rule("wakeline.v1.JobService/PurgeJobOutput", Any(&[Admin])),
    rule("wakeline.v1.JobService/ListJobs", AnyOrJob(&[Read, Runner])),
    rule("wakeline.v1.JobService/WaitJob", AnyOrJob(&[Read, Runner])),
    rule("wakeline.v1.JobService/WatchJob", AnyOrJob(&[Read, Runner])),
    rule("wakeline.v1.JobService/StopJob", Any(&[Runner])),
    rule("wakeline.v1.JobService/MarkJobRead", Any(&[Wake])),
    rule("wakeline.v1.JobService/DeferWake", Any(&[Wake])),
    rule("wakeline.v1.RunnerService/RegisterRunner", Any(&[Runner])).among(Lane::Reports),
    rule("wakeline.v1.RunnerService/RenewRunner", Any(&[Runner])).among(Lane::Reports),
    rule("wakeline.v1.TenantService/CreateToken", Any(Scope::ALL)),
    rule(REDEEM_CODE, AnyOrJob(Scope::ALL)),
    rule("wakeline.v1.TenantService/ListTokens", Any(&[Admin])).among(Lane::Tokens),
    rule("wakeline.v1.TenantService/RevokeToken", AnyOrJob(Scope::ALL)).among(Lane::Tokens),
    rule("wakeline.v1.TenantService/GetTenant", Any(Scope::ALL)),
    rule("wakeline.v1.TenantService/UpdateTenant", Operator),
    rule("wakeline.v1.TenantService/ListTenants", Operator),
    rule("wakeline.v1.TenantService/DeleteTenant", Operator),
    rule("wakeline.v1.ContinuationService/GetContinuation", Any(&[Read, Wake, Host])),
    rule("wakeline.v1.ContinuationService/ListContinuations", Any(&[Read, Wake, Host])),
    rule("wakeline.v1.ContinuationService/WatchContinuation", Any(&[Read, Wake, Host])),
    rule("wakeline.v1.ContinuationService/CancelContinuation", Any(&[Wake])),
    rule("wakeline.v1.ContinuationService/RetryContinuation", Any(&[Wake])),
    rule("wakeline.v1.ContinuationService/ResolveDelivery", Any(&[Admin])),
    rule("wakeline.v1.ContinuationService/GetDeliveryText", Any(&[Read])),
    rule("wakeline.v1.ConversationService/GetConversation", Any(&[Read, Wake, Host])),
    rule("wakeline.v1.ConversationService/FindConversations", Any(&[Read])),
    rule("wakeline.v1.ConversationService/PauseConversation", Any(&[Host])),
    rule("wakeline.v1.ConversationService/ResumeConversation", Any(&[Host])),
    rule("wakeline.v1.ConversationService/ResetConversation", Any(&[Host])),
    rule("wakeline.v1.ConversationService/NameSuccessor", Any(&[Host])),
    rule("wakeline.v1.HostService/Attach", Any(&[Host])),
    rule("wakeline.v1.HostService/BeginDelivery", Any(&[Host])).among(Lane::Reports),
    rule("wakeline.v1.HostService/HoldTurn", Any(&[Host])).among(Lane::Reports),
    rule("wakeline.v1.RuntimeService/Connect", Any(&[Runtime])),
    rule("wakeline.v1.SessionService/GetHealth", Any(&[Read, Runtime])),
    rule("wakeline.v1.SessionService/GetSession", Any(&[Read, Runtime])),
    rule("wakeline.v1.SessionService/ListSessions", Any(&[Read])),
    rule("wakeline.v1.SessionService/CloseSession", Any(&[Runtime])),
    rule("wakeline.v1.SessionService/ReleaseHold", Any(&[Admin])),
    rule("wakeline.v1.SessionService/GetRuntime", Any(&[Read, Runtime])),
    rule("wakeline.v1.SessionService/FenceRuntime", Any(&[Runtime])),
    rule("wakeline.v1.SessionService/LiftFence", Any(&[Runtime])),
    rule("wakeline.v1.SessionService/RecycleRuntime", Any(&[Runtime])),
    rule("wakeline.v1.TerminalEventService/WatchTerminalEvents", Operator),
    rule("wakeline.v1.SessionEventService/WatchSessions", Operator),
    rule("wakeline.v1.SessionEventService/WatchVerdicts", Operator),
    rule("health", Any(&[Read, Runtime])),
    rule("metrics", Operator),
];

impl Rule {
    const fn among(self, lane: Lane) -> Self {
        Self { lane, ..self }
    }

    pub fn of(path: &str) -> Option<&'static Self> {
        let method = path.strip_prefix('/')?;
        RULES.iter().find(|rule| rule.method == method)
    }

    pub fn takes_a_code(&self) -> bool {
        self.method == REDEEM_CODE
    }

    pub fn check(&self, caller: &Caller) -> Result<(), ApiError> {
        match (&self.need, caller.rights.job) {
            (Operator, _) => caller.is_operator().then_some(()).ok_or(ApiError::NotOperator),
            (Any(_), Some(job)) => Err(ApiError::OneJob(job)),
            (Any(scopes) | AnyOrJob(scopes), _) => {
                let has_one = scopes.iter().any(|scope| caller.rights.has(*scope));
                has_one.then_some(()).ok_or(ApiError::LacksScope(scopes))
            }
        }
    }
}
