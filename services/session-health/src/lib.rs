//! session-health: records what runtimes say of their sessions, judges whether they are busy, and
//! asks for closes and fences. Only a runtime ever enforces one.

mod api;
mod census;
mod health;
mod keys;
mod replica;
mod retention;
mod runtimes;
mod sessions;
mod timings;

use std::sync::Arc;

use tokio::sync::{Notify, OnceCell, watch};
use tonic::service::Routes;
use uuid::Uuid;
use wakeline_domain::limits;
use wakeline_proto::v1::{
    runtime_service_server::{self, RuntimeServiceServer},
    session_event_service_server::{self, SessionEventServiceServer},
    session_service_server::{self, SessionServiceServer},
};
use wakeline_server::{Context, DueFeed, Service};

pub use crate::timings::SessionTimings;
use crate::{
    replica::Replica,
    runtimes::{channels::Channels, orders, silences},
    sessions::closes,
};

/// All that its database role needs, as the middles of GRANT statements.
pub const PRIVILEGES: &[&str] = &[
    "SELECT, INSERT, UPDATE, DELETE ON wakeline.runtimes, wakeline.sessions,
                                       wakeline.agents, wakeline.health_replicas",
    "SELECT, INSERT ON wakeline.hold_releases",
    "SELECT ON wakeline.runtime_states, wakeline.session_owners, wakeline.wake_holds,
               wakeline.runtime_claims, wakeline.runner_jobs, wakeline.agent_jobs,
               wakeline.runtime_hosts",
    // A forced close pauses its conversation in the same commit.
    "SELECT, INSERT (tenant, host, id, paused_at, paused_by), UPDATE (paused_at, paused_by, updated_at)
     ON wakeline.conversations",
];

pub fn service(timings: SessionTimings) -> Service {
    let names = &[
        runtime_service_server::SERVICE_NAME,
        session_event_service_server::SERVICE_NAME,
        session_service_server::SERVICE_NAME,
    ];
    Service { names, start: Box::new(move |context, routes| start(context, timings, routes)) }
}

fn start(context: &Context, timings: SessionTimings, routes: Routes) -> Routes {
    let replica = Arc::new(Replica {
        id: Uuid::new_v4(),
        context: context.clone(),
        timings,
        channels: Channels::default(),
        due: DueFeed::new(context),
        verdicts: watch::Sender::new(()),
        orders_changed: Notify::new(),
        has_doubted_others: OnceCell::new(),
    });
    let background = &context.background;
    census::start(&replica);
    background.run("read orders", |role| orders::run(role, replica.clone()));
    background.run("judge silences", |role| silences::run(role, replica.clone()));
    background.every(
        "close idle sessions",
        closes::idle_period(&timings),
        &replica,
        closes::ask_idle,
    );
    background.every(
        "prune sessions",
        context.timings.prune_interval(),
        &replica,
        retention::prune,
    );
    let runtimes = RuntimeServiceServer::new(api::runtimes::Runtimes(replica.clone()));
    let routes = routes
        .add_service(runtimes.max_decoding_message_size(limits::SNAPSHOT_BYTES))
        .add_service(SessionEventServiceServer::from_arc(replica.clone()))
        .add_service(SessionServiceServer::from_arc(replica.clone()));
    routes.into_axum_router().route("/health", api::health::route(replica)).into()
}
