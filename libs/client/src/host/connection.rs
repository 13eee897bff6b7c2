//! The Attach stream: heartbeats, and coming back after it breaks.

use std::{convert::Infallible, time::Duration};

use backon::BackoffBuilder;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use tokio::{
    sync::mpsc,
    time::{Instant, MissedTickBehavior, interval_at, sleep, timeout},
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;
use wakeline_proto::{
    BadField, duration, items,
    v1::{self, host_service_client::HostServiceClient},
};

use super::{outbox::Outbox, worker::Message};
use crate::{
    Client, Error, Wake,
    streams::{RECONNECT, WELCOME_DEADLINE},
};

struct Stream {
    requests: mpsc::Sender<v1::AttachRequest>,
    responses: Responses,
    heartbeat: Duration,
}

type Responses = BoxStream<'static, Result<v1::AttachResponse, Status>>;

/// Returns when the host has left, or when trying again could not help.
pub async fn stay_attached(
    client: &Client,
    hello: v1::HostHello,
    outbox: &Outbox,
    worker: mpsc::Sender<Message>,
) -> Result<(), Error> {
    let mut waits = RECONNECT.build();
    let mut last_complaint = String::new();
    let mut was_welcomed = false;
    while !(outbox.leaving().is_cancelled() && outbox.nothing_starting()) {
        let opened = tokio::select! {
            opened = timeout(WELCOME_DEADLINE, open(client, hello.clone())) => opened,
            () = outbox.leaving().cancelled(), if !outbox.leaving().is_cancelled() => continue,
        };
        let ended = match opened.unwrap_or_else(|_| Err(silence())) {
            Ok(Stream { requests, responses, heartbeat }) => {
                tracing::info!(host = hello.host, "attached");
                (waits, last_complaint) = (RECONNECT.build(), String::new());
                was_welcomed = true;
                outbox.new_stream();
                tokio::select! {
                    ended = receive(responses, heartbeat * 3, outbox, &worker) => ended,
                    never = send(requests, heartbeat, outbox) => match never {},
                }
            }
            Err(error) => Err(error),
        };
        if let Err(error) = ended {
            let complaint = client.passing(error, "the dispatcher", was_welcomed)?.to_string();
            if complaint != last_complaint {
                tracing::warn!(host = hello.host, error = complaint, "not attached; trying again");
                last_complaint = complaint;
            }
        }
        tokio::select! {
            () = sleep(waits.next().unwrap_or_default()) => {}
            () = outbox.leaving().cancelled(), if outbox.nothing_starting() => {}
        }
    }
    Ok(())
}

fn silence() -> Error {
    Error::Unreachable("the dispatcher has gone silent".into())
}

async fn open(client: &Client, hello: v1::HostHello) -> Result<Stream, Error> {
    // A connection of its own, since the one that the last stream died on may still look alive.
    let mut service = HostServiceClient::new(client.dispatcher.new_channel());
    let (requests, unsent) = mpsc::channel(1);
    _ = requests.try_send(v1::AttachRequest { hello: Some(hello), ..Default::default() });
    let request = client.stream_request(ReceiverStream::new(unsent));
    let mut responses = service.attach(request).await?.into_inner();
    let first = responses.message().await?.unwrap_or_default();
    let field = "welcome.heartbeat_interval";
    let heartbeat = duration(first.welcome.unwrap_or_default().heartbeat_interval, field)?
        .filter(|interval| !interval.is_zero())
        .ok_or_else(|| BadField::new(field, "is required"))?;
    let responses = stream::iter([Ok(first)]).chain(responses).boxed();
    Ok(Stream { requests, responses, heartbeat })
}

async fn receive(
    mut responses: Responses,
    patience: Duration,
    outbox: &Outbox,
    worker: &mpsc::Sender<Message>,
) -> Result<(), Error> {
    while let Some(response) =
        timeout(patience, responses.try_next()).await.map_err(|_| silence())??
    {
        let offers: Vec<Wake> = items(response.offers, "offers", usize::MAX)?;
        let queries = items(response.queries, "queries", usize::MAX)?;
        let open_turns = items(response.open_turns, "open_turns", usize::MAX)?;
        offers.iter().for_each(|wake| outbox.offered(wake.delivery.id));
        if worker.send(Message { offers, queries, open_turns }).await.is_err() {
            break;
        }
    }
    Ok(())
}

async fn send(
    requests: mpsc::Sender<v1::AttachRequest>,
    heartbeat: Duration,
    outbox: &Outbox,
) -> Infallible {
    let mut beats = interval_at(Instant::now() + heartbeat, heartbeat);
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // Take from the outbox only once there is room, so that what piles up meanwhile is merged.
    while let Ok(room) = requests.reserve().await {
        let is_heartbeat = tokio::select! {
            biased;
            _ = beats.tick() => true,
            () = outbox.changed() => false,
        };
        room.send(outbox.take(is_heartbeat));
    }
    // The receiving half learns why the stream ended.
    std::future::pending().await
}
