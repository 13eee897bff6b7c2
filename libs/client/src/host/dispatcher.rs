//! The two calls that a host makes beside its stream. Each is sent until it has an answer.

use backon::Retryable;
use tokio::{sync::Semaphore, time::Instant};
use wakeline_proto::{
    required_duration,
    v1::{self, Leave, host_service_client::HostServiceClient},
};

use crate::{Client, DeliveryId, Error, HostName, LedgerId, ReplicaId, streams::RECONNECT};

/// With more, answers could all come too late to be believed, and be asked for again for ever.
const HOLDS_AT_ONCE: usize = 16;

#[derive(Debug)]
pub struct Dispatcher {
    client: Client,
    host: HostName,
    ledger_id: LedgerId,
    replica_id: ReplicaId,
    holds: Semaphore,
}

impl Dispatcher {
    pub fn new(client: Client, host: HostName, ledger_id: LedgerId, replica_id: ReplicaId) -> Self {
        Self { client, host, ledger_id, replica_id, holds: Semaphore::new(HOLDS_AT_ONCE) }
    }

    fn service(&self) -> HostServiceClient<tonic::transport::Channel> {
        HostServiceClient::new(self.client.dispatcher.channel())
    }

    pub async fn begin(&self, id: DeliveryId) -> Result<Leave, Error> {
        let call = || async {
            let request = v1::BeginDeliveryRequest {
                host: self.host.to_string(),
                ledger_id: self.ledger_id.to_string(),
                delivery_id: id.to_string(),
            };
            Ok(self.service().begin_delivery(self.client.request(request)).await?.get_ref().leave())
        };
        call.retry(RECONNECT).when(|error| self.may_pass(error)).await
    }

    /// `None` if the database has lost the delivery. Nobody else has its turn then.
    pub async fn hold(&self, id: DeliveryId) -> Option<v1::HoldTurnResponse> {
        let call = || async {
            let request = v1::HoldTurnRequest {
                host: self.host.to_string(),
                replica_id: self.replica_id.to_string(),
                delivery_id: id.to_string(),
            };
            let asked_at = Instant::now();
            let held = self.service().hold_turn(self.client.request(request)).await?.into_inner();
            match asked_at.elapsed() < required_duration(held.lease, "lease")? / 2 {
                true => Ok(held),
                false => Err(Error::Unreachable("the answer came too late to be believed".into())),
            }
        };
        let _place = self.holds.acquire().await;
        match call.retry(RECONNECT).when(|error| self.may_pass(error)).await {
            Ok(held) => Some(held),
            Err(error) if error.is_not_found() => None,
            Err(error) => {
                tracing::error!(delivery = %id, %error, "cannot learn whose turn this is");
                Some(v1::HoldTurnResponse::default())
            }
        }
    }

    /// Giving up would strand a turn, so only what ends the stream too is final.
    fn may_pass(&self, error: &Error) -> bool {
        !error.is_not_found() && !self.client.is_final(error)
    }
}
