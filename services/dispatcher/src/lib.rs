//! The dispatcher: claims pending continuations for the hosts that are attached to it, offers each
//! delivery once, and records what came of it. Replicas have no leader; Postgres keeps them apart.

mod api;
mod claiming;
mod conversations;
mod deliveries;
mod hosts;
mod keys;
mod replica;
mod retention;
mod telemetry;
mod wakes;

use std::sync::Arc;

use tonic::service::Routes;
use wakeline_proto::v1::{
    continuation_service_server::{self, ContinuationServiceServer},
    conversation_service_server::{self, ConversationServiceServer},
    host_service_server::{self, HostServiceServer},
};
use wakeline_server::{Context, Nudges, Service};

use crate::{
    claiming::{claimer, peers, sweep, unblocker},
    deliveries::{accept::Accept, settle::Settle},
    hosts::{presence, registry::Hosts, takeover},
    replica::Dispatcher,
    wakes::{expiry, list, read::ReadContinuations},
};

/// All that its database role needs, as the middles of GRANT statements.
pub const PRIVILEGES: &[&str] = &[
    "SELECT ON wakeline.job_envelopes, wakeline.session_owners, wakeline.fenced_runtimes",
    "SELECT ON wakeline.restores, wakeline.runtime_hosts",
    "SELECT, UPDATE ON wakeline.continuations",
    "SELECT, INSERT, UPDATE, DELETE ON wakeline.deliveries, wakeline.attachments",
    "SELECT, INSERT, UPDATE, DELETE ON wakeline.conversations, wakeline.dispatcher_runs",
];

pub fn service() -> Service {
    let names = &[
        continuation_service_server::SERVICE_NAME,
        conversation_service_server::SERVICE_NAME,
        host_service_server::SERVICE_NAME,
    ];
    Service { names, start: Box::new(start) }
}

fn start(context: &Context, routes: Routes) -> Routes {
    let hosts = Arc::new(Hosts::default());
    let watchers = Nudges::new(context);
    let settle =
        Settle { context: context.clone(), hosts: hosts.clone(), watchers: watchers.clone() };
    let Context { background, timings, .. } = context;
    let dispatcher = Dispatcher {
        context: context.clone(),
        hosts,
        dead_entries: Arc::default(),
        watchers,
        accepter: background.group_commit("accept deliveries", Accept(settle.clone())),
        settler: background.group_commit("settle deliveries", settle),
        reader: background.group_commit("read wakes", ReadContinuations(context.database.clone())),
    };
    telemetry::start(context);
    background.run_to_its_end("claim wakes", |role| claimer::run(role, dispatcher.clone()));
    background.run("unblock wakes", |role| unblocker::run(role, dispatcher.clone()));
    background.every("sweep deliveries", timings.sweep, &dispatcher, sweep::round);
    background.every("renew attachments", timings.heartbeat(), &dispatcher, presence::renew_all);
    background.every("take over turns", timings.heartbeat(), &dispatcher, takeover::round);
    background.every("expire wakes", expiry::period(timings), &dispatcher, expiry::round);
    background.every("prune deliveries", timings.prune_interval(), context, retention::prune);
    dispatcher.dead_entries.mark_by(context, "keep wake lists quick", list::read_open_work);
    peers::watch(context, &dispatcher.hosts);
    routes
        .add_service(ContinuationServiceServer::new(dispatcher.clone()))
        .add_service(ConversationServiceServer::new(dispatcher.clone()))
        .add_service(HostServiceServer::new(dispatcher))
}
