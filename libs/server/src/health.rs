//! Liveness and readiness, over gRPC and HTTP. Neither needs a token.

use std::time::Duration;

use axum::{http::StatusCode, routing::get};
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::{
    ServingStatus,
    pb::health_server::HealthServer,
    server::{HealthReporter, HealthService},
};

use wakeline_store::StoreError;

use crate::{Background, Context, telemetry};

const CHECK_EVERY: Duration = Duration::from_secs(2);
const CHECK_DEADLINE: Duration = Duration::from_secs(5);
/// The gRPC health service that stays up while every background role does, for a liveness probe.
const LIVENESS: &str = "liveness";

#[derive(Clone)]
pub(crate) struct Health {
    reporter: HealthReporter,
    liveness: watch::Sender<Result<(), String>>,
    readiness: watch::Sender<Result<(), String>>,
}

impl Health {
    /// It is ready while it lives.
    pub async fn of_process() -> Self {
        let reporter = HealthReporter::new();
        reporter.set_service_status(LIVENESS, ServingStatus::Serving).await;
        Self {
            reporter,
            liveness: watch::Sender::new(Ok(())),
            readiness: watch::Sender::new(Ok(())),
        }
    }

    /// The process and its services are ready while Postgres takes writes.
    pub async fn of_services(context: &Context, services: Vec<&'static str>) -> Self {
        let health = Self::of_process().await;
        let mut state = check(context).await;
        health.publish(&services, state.clone()).await;
        let ready = health.readiness.subscribe();
        telemetry::watch_database(&context.database, move || ready.borrow().is_ok());

        let (checked, kept, names) = (context.clone(), health.clone(), services.clone());
        context.background.run("check the database", |mut role| async move {
            loop {
                tokio::time::sleep(CHECK_EVERY).await;
                let now = check(&checked).await;
                role.note(now.clone().map_err(StoreError::Unavailable));
                match (&state, &now) {
                    _ if state == now => continue,
                    // The cause can change, as when a dead primary gives way to a standby.
                    (Err(_), Err(_)) => {}
                    (_, Ok(())) => tracing::info!("ready again"),
                    (_, Err(why)) => tracing::warn!("not ready: {why}"),
                }
                state = now;
                kept.publish(&names, state.clone()).await;
            }
        });
        let (background, stopping) = (context.background.clone(), context.stopping.clone());
        tokio::spawn(health.clone().follow(background, stopping, services));
        health
    }

    async fn follow(
        self,
        background: Background,
        stopping: CancellationToken,
        services: Vec<&str>,
    ) {
        if let Some(role) = stopping.run_until_cancelled(background.death()).await {
            self.reporter.set_service_status(LIVENESS, ServingStatus::NotServing).await;
            _ = self.liveness.send_replace(Err(format!("the background role \"{role}\" has died")));
            self.publish(&services, Ok(())).await;
        }
        stopping.cancelled().await;
        self.publish(&services, Err("shutting down".into())).await;
    }

    async fn publish(&self, services: &[&str], state: Result<(), String>) {
        let state = self.liveness.borrow().clone().and(state);
        let status = if state.is_ok() { ServingStatus::Serving } else { ServingStatus::NotServing };
        for service in services.iter().chain(&[""]) {
            self.reporter.set_service_status(service, status).await;
        }
        _ = self.readiness.send_replace(state);
    }

    pub fn add_to(&self, routes: Routes) -> Routes {
        let probe = |state: &watch::Sender<Result<(), String>>, word: &'static str| {
            let state = state.subscribe();
            get(async move || match state.borrow().clone() {
                Ok(()) => (StatusCode::OK, format!("{word}\n")),
                Err(why) => (StatusCode::SERVICE_UNAVAILABLE, why + "\n"),
            })
        };
        let service = HealthService::from_health_reporter(self.reporter.clone());
        let router = routes.add_service(HealthServer::new(service)).into_axum_router();
        let router = router.route("/livez", probe(&self.liveness, "alive"));
        router.route("/readyz", probe(&self.readiness, "ready")).into()
    }
}

async fn check(context: &Context) -> Result<(), String> {
    match timeout(CHECK_DEADLINE, context.database.check_writable()).await {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err("the database does not answer".into()),
    }
}

#[cfg(test)]
mod tests {
    use axum::{body::Body, http::Request};
    use tower::ServiceExt;

    use super::*;

    /// What the liveness probes say once this role has had its turn.
    async fn liveness(start: impl FnOnce(&Background, &CancellationToken)) -> (u16, bool) {
        let (health, stopping) = (Health::of_process().await, CancellationToken::new());
        let background = Background::new(&stopping);
        tokio::spawn(health.clone().follow(background.clone(), stopping.clone(), Vec::new()));
        start(&background, &stopping);
        tokio::time::sleep(Duration::from_secs(60)).await;

        let router = health.add_to(Routes::default()).into_axum_router();
        let http =
            router.oneshot(Request::get("/livez").body(Body::empty()).unwrap()).await.unwrap();
        let ask =
            tonic::Request::new(tonic_health::pb::HealthCheckRequest { service: LIVENESS.into() });
        let service = HealthService::from_health_reporter(health.reporter);
        let grpc = tonic_health::pb::health_server::Health::check(&service, ask).await.unwrap();
        (http.status().as_u16(), grpc.get_ref().status() == ServingStatus::Serving.into())
    }

    #[tokio::test(start_paused = true)]
    async fn a_role_that_dies_fails_liveness_and_one_that_fails_or_is_stopped_does_not() {
        let (alive, dead) = ((200, true), (503, false));
        assert_eq!(liveness(|it, _| it.run("claim", |_| async { panic!("a bug") })).await, dead);
        assert_eq!(liveness(|it, _| it.run("claim", |_| async {})).await, dead);

        let fail = |()| async { Err(wakeline_store::StoreError::Overloaded) };
        assert_eq!(liveness(|it, _| it.every("sweep", CHECK_EVERY, &(), fail)).await, alive);
        let stopped = |background: &Background, stopping: &CancellationToken| {
            background.run("claim", |_| std::future::pending());
            stopping.cancel();
        };
        assert_eq!(liveness(stopped).await, alive);
    }
}
