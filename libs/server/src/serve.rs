//! Runs services in one process, on one port, until it is told to stop.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use axum::{Router, routing::get};
use futures::FutureExt;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tonic::service::Routes;
use wakeline_store::{Database, DatabaseUrl, StoreError};

use crate::{
    Background, Caller, DeploymentToken, Peers, Ports, Settings, Timings, Tokens, access,
    health::Health, peers::Dialer, reflection, telemetry, termination,
};

/// After the work has drained, how long the last answers get to reach their callers.
const LINGER: Duration = Duration::from_secs(1);

const LONGEST_REST: Duration = Duration::from_secs(2);

/// What a service is given to run with.
#[derive(Clone)]
pub struct Context {
    pub database: Database,
    pub timings: Timings,
    pub tokens: Arc<Tokens>,
    pub(crate) dialer: Dialer,
    pub peers: Peers,
    pub background: Background,
    /// Cancelled when shutdown begins.
    pub stopping: CancellationToken,
    /// Work that a shutdown waits for, up to the drain time.
    pub draining: TaskTracker,
}

type Start = Box<dyn Fn(&Context, Routes) -> Routes>;

pub struct Service {
    /// Its gRPC services' full names.
    pub names: &'static [&'static str],
    /// Starts its background work, and adds its routes.
    pub start: Start,
}

/// `page` needs no token to be fetched, and so must hold nothing of any tenant's.
pub async fn serve(
    services: &[Service],
    page: Router,
    mut ports: Ports,
    settings: Settings,
    database_url: DatabaseUrl,
    token: DeploymentToken,
) -> anyhow::Result<()> {
    let mut termination = pin!(termination()?);
    let identities = settings.identities.filter(|path| !path.as_os_str().is_empty());
    let workloads = access::Workloads::new(identities)?;
    let database = Database::new(database_url, settings.database_connections)?;
    tokio::select! {
        migrated = migrate_when_reachable(&database) => migrated.context("cannot apply the schema")?,
        () = &mut termination => return Ok(()),
    }

    let itself = (services.len() > 1).then(|| ports.own_address()).transpose()?;
    let stopping = CancellationToken::new();
    let background = Background::new(&stopping);
    let context = Context {
        tokens: Tokens::new(&database, &background, workloads),
        database,
        timings: settings.timings,
        dialer: Dialer { token, tls: ports.files.clone(), itself },
        peers: settings.peers.or_itself(itself),
        background,
        stopping,
        draining: TaskTracker::new(),
    };
    let names = services.iter().flat_map(|service| service.names).copied().collect();
    let health = Health::of_services(&context, names).await;
    let routes = health.add_to(routes(services, &context)?.into_axum_router().merge(page).into());

    let stop = async {
        // Not every platform restarts what fails its probe, so the process then leaves by itself.
        let death = async {
            context.background.death().await;
            tokio::time::sleep(context.timings.drain).await;
        };
        tokio::select! {
            () = termination => {}
            () = death => {}
        }
        tracing::info!("shutting down");
        context.stopping.cancel();
        context.draining.close();
        _ = tokio::time::timeout(context.timings.drain, context.draining.wait()).await;
        // A client that never speaks, or never reads, would keep the server waiting for ever.
        tokio::time::sleep(LINGER).await;
    };
    let served = async {
        ports.serve(routes, ops(&health), &context.stopping).await?;
        context.draining.wait().await;
        Ok(())
    };
    let recheck = |tokens: Arc<Tokens>| async move { tokens.recheck().await };
    context.background.every("check tokens", context.timings.sweep, &context.tokens, recheck);
    tokio::select! {
        result = served => result,
        () = stop => anyhow::Ok(()),
    }?;
    match context.background.death().now_or_never() {
        Some(role) => anyhow::bail!("the background role \"{role}\" died"),
        None => Ok(()),
    }
}

/// Serves a page alone, with no database.
pub async fn serve_page(page: Router, ports: Ports) -> anyhow::Result<()> {
    let (termination, stopping) = (termination()?, CancellationToken::new());
    let health = Health::of_process().await;
    let stop = async {
        termination.await;
        stopping.cancel();
        tokio::time::sleep(LINGER).await;
    };
    tokio::select! {
        served = ports.serve(health.add_to(page.into()), ops(&health), &stopping) => served,
        () = stop => Ok(()),
    }
}

/// For the kubelet, whose gRPC probes speak no TLS, and for Prometheus.
fn ops(health: &Health) -> Routes {
    health.add_to(Router::new().route("/metrics", get(telemetry::scrape)).into())
}

fn routes(services: &[Service], context: &Context) -> anyhow::Result<Routes> {
    let own = services.iter().fold(Routes::default(), |all, service| (service.start)(context, all));
    let own = own.into_axum_router().route("/metrics", get(telemetry::scrape));
    let refusals = Arc::<access::Refusals>::default();
    let end_period = |refusals: Arc<access::Refusals>| async move {
        refusals.end_period();
        Ok(())
    };
    context.background.every("count refusals", access::Refusals::PERIOD, &refusals, end_period);
    let authenticator = access::Authenticator {
        deployment: context.dialer.token.clone(),
        operator: Caller::operator()?,
        tokens: context.tokens.clone(),
        refusals,
    };
    let guarded =
        own.route_layer(axum::middleware::from_fn_with_state(authenticator, access::guard));
    let names = services.iter().flat_map(|service| service.names).copied().collect();
    Ok(guarded.merge(reflection::routes(names)).into())
}

async fn migrate_when_reachable(database: &Database) -> Result<(), StoreError> {
    let mut last_complaint = String::new();
    loop {
        let began = Instant::now();
        match database.migrate().await {
            Ok(applied) => {
                applied.iter().for_each(|m| tracing::info!(m.version, m.name, "migrated"));
                return Ok(());
            }
            // At a start, a wrong password is a wrong setting.
            Err(error @ (StoreError::Refused(_) | StoreError::LockedOut(_))) => return Err(error),
            Err(error) if error.to_string() == last_complaint => {}
            Err(error) => {
                last_complaint = error.to_string();
                tracing::warn!("waiting, because {error}");
            }
        }
        // A try that waited for a table has held others up, so they get at least as long.
        tokio::time::sleep(Duration::from_millis(100).max(began.elapsed().min(LONGEST_REST))).await;
    }
}
