//! The Connect stream: snapshots out, orders in, and coming back after it breaks.

use std::{
    collections::HashSet,
    convert::Infallible,
    future::pending,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use backon::BackoffBuilder;
use futures::future::join;
use tokio::{
    sync::{Notify, mpsc},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Streaming;
use wakeline_domain::{CloseId, CloseRefusal, Grace, Orders};
use wakeline_proto::{
    BadField, parse_all, required_duration,
    v1::{self, ConnectRequest, ConnectResponse, runtime_service_client::RuntimeServiceClient},
};

use super::{Link, NotAdmitted, Runtime, RuntimeOptions, Sessions, reporter::Reporter};
use crate::{
    Client, Error, InstanceId,
    streams::{RECONNECT, WELCOME_DEADLINE, surviving},
};

const GOODBYE_DEADLINE: Duration = Duration::from_secs(3);

struct Stream {
    requests: mpsc::Sender<ConnectRequest>,
    responses: Streaming<ConnectResponse>,
    terms: Terms,
}

/// From the welcome.
#[derive(Clone, Copy)]
struct Terms {
    snapshot_interval: Duration,
    watch_interval: Duration,
    ping_interval: Duration,
    grace: Grace,
}

/// What outlives each stream.
struct Connection<S> {
    reporter: Arc<Reporter<S>>,
    closes: Mutex<JoinSet<()>>,
    /// The closes of the last orders, which have been begun.
    begun: Mutex<HashSet<CloseId>>,
    refusals: Arc<Mutex<Vec<CloseRefusal>>>,
    leaving: CancellationToken,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub async fn stay_connected(
    client: &Client,
    runtime: &Runtime,
    options: RuntimeOptions,
    sessions: impl Sessions,
    shutdown: impl Future<Output = ()>,
) -> Result<(), Error> {
    let hello = v1::RuntimeHello {
        runtime_id: runtime.id().to_string(),
        instance_id: InstanceId::random().to_string(),
        reconnecting: false,
        host: runtime.host().to_string(),
        categories: options.categories.into_iter().map(v1::HoldCategory::encode).collect(),
        runner_id: options.runner_id.map(|id| id.to_string()).unwrap_or_default(),
    };
    runtime.with_gate(|gate| (gate.shut, gate.fleet.can_recycle) = (None, options.has_generations));
    let connection = Connection {
        reporter: Arc::new(Reporter { runtime: runtime.clone(), sessions }),
        closes: Mutex::default(),
        begun: Mutex::default(),
        refusals: Arc::default(),
        leaving: CancellationToken::new(),
    };
    let leave = async {
        shutdown.await;
        connection.leaving.cancel();
        runtime.change(|gate| gate.shut = Some(NotAdmitted::Left));
        sleep(GOODBYE_DEADLINE).await;
    };
    tokio::select! {
        ended = connection.run(client, hello) => ended,
        never = connection.reporter.tend() => match never {},
        () = leave => Ok(()),
    }
}

fn silence() -> Error {
    Error::Unreachable("session-health has gone silent".into())
}

async fn open(client: &Client, hello: v1::RuntimeHello) -> Result<Stream, Error> {
    // A connection of its own, since the one that the last stream died on may still look alive.
    let mut service = RuntimeServiceClient::new(client.session_health.new_channel());
    let (requests, unsent) = mpsc::channel(1);
    _ = requests.try_send(ConnectRequest { hello: Some(hello), ..Default::default() });
    let request = client.stream_request(ReceiverStream::new(unsent));
    let mut responses = service.connect(request).await?.into_inner();
    let welcome = responses.message().await?.and_then(|first| first.welcome);
    let welcome = welcome.ok_or_else(|| BadField::new("welcome", "is required"))?;
    let terms = Terms {
        snapshot_interval: required_duration(welcome.snapshot_interval, "snapshot_interval")?,
        watch_interval: required_duration(welcome.watch_interval, "watch_interval")?,
        ping_interval: required_duration(welcome.ping_interval, "ping_interval")?,
        grace: Grace {
            silent: required_duration(welcome.abort_grace, "abort_grace")?,
            longest: required_duration(welcome.longest_abort_grace, "longest_abort_grace")?,
        },
    };
    Ok(Stream { requests, responses, terms })
}

/// Tells those who wait for a receipt that none is coming, however the stream ends.
struct Connected<'a>(&'a Runtime);

impl Drop for Connected<'_> {
    fn drop(&mut self) {
        self.0.0.link.send_modify(|link| link.is_connected = false);
    }
}

impl<S: Sessions> Connection<S> {
    fn runtime(&self) -> &Runtime {
        &self.reporter.runtime
    }

    async fn is_alive(&self) -> bool {
        surviving(async { self.reporter.sessions.is_alive().await }).await == Some(true)
    }

    async fn run(&self, client: &Client, mut hello: v1::RuntimeHello) -> Result<(), Error> {
        let (mut waits, mut last_complaint) = (RECONNECT.build(), String::new());
        loop {
            // A new stream would pass for a sign of life.
            let opened = timeout(WELCOME_DEADLINE, async {
                match self.leaving.is_cancelled() || self.is_alive().await {
                    true => open(client, hello.clone()).await,
                    false => Err(Error::Unreachable("the runtime's own process is silent".into())),
                }
            });
            let ended = match opened.await.unwrap_or_else(|_| Err(silence())) {
                Ok(stream) => {
                    tracing::info!(runtime = hello.runtime_id, "connected");
                    (waits, last_complaint) = (RECONNECT.build(), String::new());
                    hello.reconnecting = true;
                    self.serve(stream).await
                }
                Err(error) => Err(error),
            };
            if let Err(error) = ended {
                let complaint =
                    client.passing(error, "session-health", hello.reconnecting)?.to_string();
                if complaint != last_complaint {
                    tracing::warn!(error = complaint, "sessions are not reported; trying again");
                    last_complaint = complaint;
                }
            }
            if self.leaving.is_cancelled() {
                return Ok(());
            }
            self.leaving.run_until_cancelled(sleep(waits.next().unwrap_or_default())).await;
        }
    }

    async fn serve(&self, stream: Stream) -> Result<(), Error> {
        let Stream { requests, mut responses, terms: terms @ Terms { ping_interval, .. } } = stream;
        let _connected = Connected(self.runtime());
        self.runtime()
            .0
            .link
            .send_modify(|link| (link.is_connected, link.is_lagging) = (true, false));
        // A refusal may have been lost with the last stream, so its order is judged again.
        if self.closes_have_ended() {
            locked(&self.begun).clear();
        }
        let (ping, pinged) = (Mutex::new(0), Notify::new());
        let receive = async {
            let patience = ping_interval * 3;
            while let Some(response) =
                timeout(patience, responses.message()).await.map_err(|_| silence())??
            {
                if response.ping != 0 {
                    *locked(&ping) = response.ping;
                    pinged.notify_one();
                }
                self.hear(response, terms.grace)?;
            }
            Ok(())
        };
        let pongs = async {
            loop {
                pinged.notified().await;
                let pong = *locked(&ping);
                if timeout(ping_interval, self.is_alive()).await == Ok(true) {
                    _ = requests.send(ConnectRequest { pong, ..Default::default() }).await;
                }
            }
        };
        let send = pin!(join(self.report(&requests, terms), pongs));
        tokio::select! {
            ended = receive => ended,
            (never, ()) = send => match never {},
        }
    }

    fn closes_have_ended(&self) -> bool {
        let mut closes = locked(&self.closes);
        while closes.try_join_next().is_some() {}
        closes.is_empty()
    }

    fn hear(&self, response: ConnectResponse, grace: Grace) -> Result<(), Error> {
        if let Some(v1::SnapshotReceipt {
            sequence, problem, granted_load_ids, abort_stamps, ..
        }) = response.receipt
        {
            let granted = parse_all(&granted_load_ids, "granted_load_ids", usize::MAX)?;
            let granted = problem.is_empty().then_some(granted);
            if granted.is_none() {
                tracing::error!("a snapshot was dropped: {problem}");
            } else if self
                .runtime()
                .quietly(|gate| gate.roster.take_receipt(sequence, &abort_stamps, grace))
            {
                self.runtime().changed();
            }
            self.runtime().0.link.send_modify(|link| {
                *link = Link { answered: sequence, granted, is_lagging: false, ..*link };
            });
        }
        if let Some(orders) = response.orders {
            self.obey(orders.try_into()?);
        }
        Ok(())
    }

    fn obey(&self, Orders { closes, fence, recycle }: Orders) {
        self.runtime().change(|gate| {
            gate.set_fence(fence);
            recycle.into_iter().for_each(|generation| gate.fleet.recycle(generation));
        });
        self.closes_have_ended();
        let ids = closes.iter().map(|order| order.id).collect();
        let begun = std::mem::replace(&mut *locked(&self.begun), ids);
        for order in closes.into_iter().filter(|order| !begun.contains(&order.id)) {
            let (reporter, refusals) = (self.reporter.clone(), self.refusals.clone());
            locked(&self.closes).spawn(async move {
                let refusal = reporter.close(&order).await;
                locked(&refusals).extend(refusal);
                reporter.runtime.changed();
            });
        }
    }

    /// One snapshot is under way at a time, so changes that come meanwhile share the next.
    async fn report(&self, requests: &mpsc::Sender<ConnectRequest>, terms: Terms) -> Infallible {
        let shared = &self.runtime().0;
        let mut link = shared.link.subscribe();
        loop {
            let goodbye = self.leaving.is_cancelled();
            // Before the snapshot, which must show what these found.
            let refusals = std::mem::take(&mut *locked(&self.refusals));
            shared.link.send_modify(|link| link.taken += 1);
            let sequence = link.borrow().taken;
            let request = ConnectRequest {
                snapshot: Some(self.reporter.snapshot(sequence).into()),
                refusals: refusals.into_iter().map(Into::into).collect(),
                goodbye,
                ..Default::default()
            };
            if requests.send(request).await.is_err() || goodbye {
                return pending().await;
            }
            let next = async {
                _ = link.wait_for(|link| link.answered >= sequence).await;
                shared.changed.notified().await;
            };
            let is_watching = shared.gate.borrow().roster.at_work().next().is_some();
            let cadence = if is_watching { terms.watch_interval } else { terms.snapshot_interval };
            _ = timeout(cadence, next).await;
        }
    }
}
