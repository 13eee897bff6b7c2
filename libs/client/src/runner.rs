//! A runner's lease.

use std::time::Duration;

use tonic::transport::Channel;
use wakeline_proto::{
    duration, parse_all,
    v1::{self, runner_service_client::RunnerServiceClient},
};

use crate::{Client, Error, InstanceId, JobId, RunnerId, RunnerInstance};

/// What a renewal may take beyond the service's own hold, so that a dead connection is given up
/// while there is grace left.
const PATIENCE: Duration = Duration::from_secs(3);

/// One process's hold on a runner's name, which keeps that runner's jobs from being lost.
#[derive(Debug)]
pub struct RunnerLease {
    client: Client,
    instance: RunnerInstance,
    may_sleep: bool,
    disposable: bool,
    /// Absent until it is registered.
    renew_interval: Option<Duration>,
    stops: Vec<JobId>,
}

impl RunnerLease {
    /// `may_sleep` asks for the long grace even if the service was given another, as a laptop should.
    pub fn new(client: &Client, id: RunnerId, may_sleep: bool) -> Self {
        Self {
            client: client.clone(),
            instance: RunnerInstance { id, instance_id: InstanceId::random() },
            may_sleep,
            disposable: false,
            renew_interval: None,
            stops: Vec::new(),
        }
    }

    /// True asks for the short grace, as a pod should: once silent, it is not expected back.
    pub fn disposable(self, disposable: bool) -> Self {
        Self { disposable, ..self }
    }

    /// Put this in the runner's events, so that they are fenced if it is replaced.
    pub fn instance(&self) -> &RunnerInstance {
        &self.instance
    }

    /// Call this in a loop. The first call takes over from any earlier process, and returns at
    /// once. Later ones return when there is a new stop or it is time to renew again, with the
    /// jobs that should be stopped.
    ///
    /// Go on after any error but [`Error::is_replaced`].
    pub async fn renew(&mut self) -> Result<&[JobId], Error> {
        let runner = Some(self.instance.clone().into());
        let mut service: RunnerServiceClient<Channel> =
            RunnerServiceClient::new(self.client.job_events.channel());
        let interval = match self.renew_interval {
            None => {
                let Self { may_sleep, disposable, .. } = *self;
                let request = v1::RegisterRunnerRequest { runner, may_sleep, disposable };
                let request = self.client.request_within(request, PATIENCE);
                service.register_runner(request).await?.into_inner().renew_interval
            }
            Some(hold) => {
                let known_stop_job_ids = self.stops.iter().map(JobId::to_string).collect();
                let request = v1::RenewRunnerRequest { runner, known_stop_job_ids };
                let request = self.client.request_within(request, hold + PATIENCE);
                let response = service.renew_runner(request).await.map_err(Error::from);
                if response.as_ref().is_err_and(Error::is_not_found) {
                    self.renew_interval = None;
                }
                let response = response?.into_inner();
                self.stops = parse_all(&response.stop_job_ids, "stop_job_ids", usize::MAX)?;
                response.renew_interval
            }
        };
        self.renew_interval = duration(interval, "renew_interval")?;
        Ok(&self.stops)
    }
}
