//! job-events: the only writer of jobs. It also creates continuations, and makes them pending in
//! the commit that ends their job.

mod announce;
mod api;
mod jobs;
mod keys;
mod liveness;
mod retention;
mod telemetry;
mod tenants;
mod wakes;

use std::sync::Arc;

use tonic::service::Routes;
use wakeline_proto::v1::{
    job_service_server::{self, JobServiceServer},
    runner_service_server::{self, RunnerServiceServer},
    tenant_service_server::{self, TenantServiceServer},
    terminal_event_service_server::{self, TerminalEventServiceServer},
};
use wakeline_server::{Context, Service};

use crate::{
    announce::Announcer,
    api::{jobs::Jobs, runners::Runners, tenants::Tenants},
    liveness::{leases, verdicts},
};

/// All that its database role needs, as the middles of GRANT statements.
pub const PRIVILEGES: &[&str] = &[
    "SELECT, INSERT, UPDATE, DELETE ON wakeline.jobs, wakeline.job_leases, wakeline.runners",
    "SELECT, INSERT, DELETE ON wakeline.job_evidence, wakeline.ended_jobs, wakeline.job_names",
    "SELECT, INSERT ON wakeline.job_notes",
    "SELECT, INSERT, UPDATE, DELETE ON wakeline.job_logs, wakeline.log_usage",
    "EXECUTE ON FUNCTION wakeline.delete_some_of",
    "SELECT, INSERT, UPDATE, DELETE ON wakeline.tokens, wakeline.quotas",
    "SELECT, UPDATE ON wakeline.lease_clock",
    "SELECT ON wakeline.verdicts, wakeline.conversation_resets, wakeline.live_runtime_tenants",
    "SELECT, INSERT, UPDATE (state, reason, detail, owed_cancel, due_at, pending_since,
                             updated_at, job_version, record_only, ends_group, deferred_until,
                             is_set_aside)
     ON wakeline.continuations",
];

pub fn service() -> Service {
    let names = &[
        job_service_server::SERVICE_NAME,
        runner_service_server::SERVICE_NAME,
        tenant_service_server::SERVICE_NAME,
        terminal_event_service_server::SERVICE_NAME,
    ];
    Service { names, start: Box::new(start) }
}

fn start(context: &Context, routes: Routes) -> Routes {
    telemetry::start();
    let announcer = Arc::new(Announcer::new(context));
    let (jobs, runners) = (Jobs::new(context, &announcer), Runners::new(context, &announcer));
    let (recorder, renewer) = (jobs.recorder.clone(), runners.renewer.clone());
    let longest_wait = move || recorder.busy_for().max(renewer.busy_for());
    leases::start(context, &announcer, longest_wait);
    verdicts::start(context, &announcer, &jobs.creator);
    announcer.dead_entries.mark_by(context, "keep job lists quick", jobs::list::read_open_work);
    context.background.every(
        "prune jobs",
        context.timings.prune_interval(),
        context,
        retention::prune,
    );
    context.background.every(
        "gather jobs' names",
        jobs::names::PERIOD,
        context,
        jobs::names::gather,
    );
    routes
        .add_service(JobServiceServer::new(jobs))
        .add_service(RunnerServiceServer::new(runners))
        .add_service(TenantServiceServer::new(Tenants(context.clone())))
        .add_service(TerminalEventServiceServer::from_arc(announcer))
}
