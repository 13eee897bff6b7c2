//! Who may make each call, and a request for it that names what is in a [`super::scene::Scene`].

use wakeline_client::Scope::{self, *};

use super::wire::every_rpc;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// It names something that must exist.
    Finds,
    Lists,
    /// It needs nothing to exist.
    Makes,
}

#[derive(Debug, Clone, Copy)]
pub struct Call {
    pub name: &'static str,
    pub kind: Kind,
    /// Any one of these will do, and so will `admin`.
    pub scopes: &'static [Scope],
    pub request: &'static str,
    pub names_a_host: bool,
    pub takes_a_job_token: bool,
}

const fn finds(name: &'static str, scopes: &'static [Scope], request: &'static str) -> Call {
    Call { name, kind: Kind::Finds, scopes, request, names_a_host: false, takes_a_job_token: false }
}

const fn lists(name: &'static str, scopes: &'static [Scope], request: &'static str) -> Call {
    Call { kind: Kind::Lists, ..finds(name, scopes, request) }
}

const fn makes(name: &'static str, scopes: &'static [Scope], request: &'static str) -> Call {
    Call { kind: Kind::Makes, ..finds(name, scopes, request) }
}

impl Call {
    const fn on_a_host(self) -> Self {
        Self { names_a_host: true, ..self }
    }

    const fn for_a_job(self) -> Self {
        Self { takes_a_job_token: true, ..self }
    }
}

/// In an order in which each still finds what it names.
#[rustfmt::skip]
pub const CALLS: &[Call] = &[
    finds("GetJob", &[Read, Runner], "job_id: '$job'").for_a_job(),
    lists("ListJobs", &[Read, Runner], "key: 'build'"),
    finds("WaitJob", &[Read, Runner], "job_id: '$job' timeout { nanos: 1000000 }").for_a_job(),
    finds("WatchJob", &[Read, Runner], "job_id: '$job'").for_a_job(),
    makes("CreateJob", &[Runner], "key: 'build' job_id: '$job' continuations { $chat }").on_a_host(),
    finds("RegisterContinuation", &[Wake], "job_id: '$job' continuation { $chat }").on_a_host(),
    makes("RegisterRunner", &[Runner], "$runner"),
    finds("RenewRunner", &[Runner], "$runner"),
    finds("GetContinuation", &[Read, Wake, Host], "continuation_id: '$wake'").on_a_host(),
    lists("ListContinuations", &[Read, Wake, Host], "job_id: '$job'"),
    finds("WatchContinuation", &[Read, Wake, Host], "continuation_id: '$wake'").on_a_host(),
    finds("GetDeliveryText", &[Read], "delivery_id: '$delivery'"),
    makes("GetHealth", &[Read, Runtime], "runtime_id: 'pod'"),
    finds("GetSession", &[Read, Runtime], "$chat").on_a_host(),
    lists("ListSessions", &[Read], "runtime_id: 'pod'"),
    finds("GetRuntime", &[Read, Runtime], "runtime_id: 'pod'").on_a_host(),
    finds("ReleaseHold", &[], "$chat hold { category: HOLD_CATEGORY_JOB id: '$job' }"),
    finds("CloseSession", &[Runtime], "$chat force: true").on_a_host(),
    finds("FenceRuntime", &[Runtime], "runtime_id: 'pod' lease { seconds: 600 }").on_a_host(),
    finds("LiftFence", &[Runtime], "runtime_id: 'pod'").on_a_host(),
    finds("RecycleRuntime", &[Runtime], "runtime_id: 'pod'").on_a_host(),
    makes("Connect", &[Runtime], "hello { runtime_id: 'pod' instance_id: '$job' host: 'bot' }").on_a_host(),
    makes("Attach", &[Host], "hello { host: 'doubter' ledger_id: '$ledger' } credit: 9 $accepted").on_a_host(),
    makes("BeginDelivery", &[Host], "host: 'doubter' ledger_id: '$ledger' delivery_id: '$delivery'").on_a_host(),
    finds("HoldTurn", &[Host], "host: 'doubter' replica_id: '$ledger' delivery_id: '$delivery'").on_a_host(),
    finds("ResolveDelivery", &[], "delivery_id: '$delivery' resolution: RESOLUTION_DELIVERED"),
    makes("GetConversation", &[Read, Wake, Host], "$chat").on_a_host(),
    makes("PauseConversation", &[Host], "$chat").on_a_host(),
    makes("FindConversations", &[Read], "id_prefix: 'ch'"),
    makes("ResumeConversation", &[Host], "$chat").on_a_host(),
    finds("StopJob", &[Runner], "job_id: '$job' $chat").on_a_host(),
    finds("ReportJobOutput", &[Runner], "event { $ending } stdout: 'built'").for_a_job(),
    finds("ReportJob", &[Runner], "event { $ending }").for_a_job(),
    finds("PublishJobEvents", &[Runner], "events { $ending }").for_a_job(),
    finds("GetJobLog", &[Read, Runner], "job_id: '$job'").for_a_job(),
    finds("PurgeJobOutput", &[], "job_id: '$job'"),
    finds("MarkJobRead", &[Wake], "job_id: '$job' $chat").on_a_host(),
    finds("DeferWake", &[Wake], "job_id: '$job' $chat").on_a_host(),
    finds("RetryContinuation", &[Wake], "continuation_id: '$wake'").on_a_host(),
    finds("CancelContinuation", &[Wake], "continuation_id: '$wake'").on_a_host(),
    makes("ResetConversation", &[Host], "$chat").on_a_host(),
    makes("NameSuccessor", &[Host], "$chat successor_id: 'next'").on_a_host(),
    finds("GetTenant", Scope::ALL, "tenant: '$tenant'"),
    finds("CreateToken", Scope::ALL, "tenant: '$tenant' name: 'more' rights { scopes: SCOPE_READ }"),
    lists("ListTokens", &[], ""),
    finds("RevokeToken", Scope::ALL, "token_id: '$token'").for_a_job(),
];

/// These take the deployment's token and no other.
pub const OPERATOR_CALLS: [&str; 6] = [
    "UpdateTenant",
    "ListTenants",
    "DeleteTenant",
    "WatchTerminalEvents",
    "WatchSessions",
    "WatchVerdicts",
];

#[test]
fn every_rpc_of_the_descriptor_is_listed() {
    let mut listed: Vec<_> = CALLS.iter().map(|call| call.name).chain(OPERATOR_CALLS).collect();
    // It takes a code and no token, and is tested with the console.
    listed.push("RedeemCode");
    let mut described: Vec<_> = every_rpc().iter().map(|rpc| rpc.name().to_owned()).collect();
    listed.sort();
    described.sort();
    assert_eq!(listed, described);
}
