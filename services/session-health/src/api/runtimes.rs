//! The Connect stream, from hello to hang-up. Listening never waits for the database, so a slow
//! one costs no runtime a ping.

use std::{
    convert::Infallible,
    future::pending,
    mem::take,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::{
    sync::{Notify, mpsc},
    time::{Instant, sleep_until, timeout},
};
use tonic::{Request, Response, Status, Streaming};
use wakeline_domain::{Beat, CloseRefusal, Pulse, Snapshot, limits};
use wakeline_proto::{
    BadField, Field, from_duration,
    v1::{self, ConnectRequest, ConnectResponse, runtime_service_server::RuntimeService},
};
use wakeline_server::{ApiError, Caller, OrStatus, Responses};
use wakeline_store::in_time;

use crate::{
    replica::Replica,
    runtimes::{agents, channels::Channel, connections},
    sessions::{closes, snapshots::Recorder},
};

pub struct Runtimes(pub Arc<Replica>);

#[tonic::async_trait]
impl RuntimeService for Runtimes {
    type ConnectStream = Responses<ConnectResponse>;

    async fn connect(
        &self,
        request: Request<Streaming<ConnectRequest>>,
    ) -> Result<Response<Self::ConnectStream>, Status> {
        let (caller, mut requests) = Caller::of(request)?;
        let (replica, timings) = (self.0.clone(), self.0.timings);
        let first = timeout(timings.ping_interval + timings.ping_timeout, requests.message()).await;
        let first = first.map_err(|_| ApiError::RuntimeStalled("it sent no hello"))??;
        let mut first = first.unwrap_or_default();
        let no_hello = || BadField::new("hello", "is required in the first request");
        let hello = first.hello.take().ok_or_else(no_hello).or_status()?;
        let channel =
            Arc::new(Channel::parse(caller.tenant.clone(), hello).at("hello").or_status()?);
        caller.must_reach(&channel.host)?;
        caller.must_own_runtime(&replica.context.database, &channel.runtime.1).await?;
        if replica.context.stopping.is_cancelled() {
            return Err(ApiError::ShuttingDown.into());
        }
        in_time(connections::connect(&replica, &channel)).await?;

        let welcome = v1::RuntimeWelcome {
            categories: channel.categories.iter().copied().map(v1::HoldCategory::encode).collect(),
            snapshot_interval: Some(from_duration(timings.snapshot_interval)),
            ping_interval: Some(from_duration(timings.ping_interval)),
            watch_interval: Some(from_duration(timings.watch_interval())),
            abort_grace: Some(from_duration(timings.abort_grace)),
            longest_abort_grace: Some(from_duration(
                timings.max_abort_grace.max(timings.abort_grace),
            )),
        };
        let (responses, mut unsent) = mpsc::channel(4);
        let stream = Stream {
            replica,
            channel,
            responses,
            unrecorded: Mutex::default(),
            heard: Notify::new(),
        };
        let served = self.0.context.draining.spawn(stream.serve(first, requests));
        Ok(Response::new(Box::pin(async_stream::stream! {
            yield Ok(ConnectResponse { welcome: Some(welcome), ..Default::default() });
            while let Some(response) = unsent.recv().await {
                yield Ok(response);
            }
            if let Ok(Err(status)) = served.await {
                yield Err(status);
            }
        })))
    }
}

struct Stream {
    replica: Arc<Replica>,
    channel: Arc<Channel>,
    responses: mpsc::Sender<ConnectResponse>,
    unrecorded: Mutex<Unrecorded>,
    heard: Notify,
}

/// What came while the last commit ran. A snapshot makes the earlier ones needless.
#[derive(Default)]
struct Unrecorded {
    snapshot: Option<Snapshot>,
    refusals: Vec<CloseRefusal>,
    goodbye: bool,
}

impl Stream {
    async fn serve(
        self,
        first: ConnectRequest,
        requests: Streaming<ConnectRequest>,
    ) -> Result<(), Status> {
        let (replica, channel) = (&self.replica, &self.channel);
        let (tenant, runtime) = &channel.runtime;
        tracing::info!(%tenant, %runtime, host = %channel.host, "a runtime connected");
        replica.channels.add(channel);
        replica.orders_changed.notify_one();
        let ended = tokio::select! {
            Err(status) = self.listen(first, requests) => Err(status),
            said_goodbye = self.record() => said_goodbye.or_status(),
            () = self.relay_orders() => Err(ApiError::RuntimeStalled("it hung up").into()),
            () = replica.context.stopping.cancelled() => Err(ApiError::ShuttingDown.into()),
        };
        replica.channels.remove(channel);
        let why = ended.as_ref().err().map(Status::message);
        tracing::info!(%tenant, %runtime, why, "a runtime left");
        let recorded = in_time(connections::disconnect(replica, channel, why)).await;
        _ = recorded
            .inspect_err(|error| tracing::debug!(%error, "could not close a runtime's stream"));
        ended
    }

    fn unrecorded(&self) -> MutexGuard<'_, Unrecorded> {
        self.unrecorded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn listen(
        &self,
        mut request: ConnectRequest,
        mut requests: Streaming<ConnectRequest>,
    ) -> Result<Infallible, Status> {
        let timings = self.replica.timings;
        let mut pulse = Pulse::new(timings.ping_interval, timings.ping_timeout);
        let (began, mut sequence) = (Instant::now(), 0);
        loop {
            if request.pong != 0 {
                pulse.pong(request.pong);
            }
            let is_leaving = request.goodbye;
            self.hear(request, &mut sequence)?;
            if is_leaving {
                return pending().await;
            }
            request = loop {
                tokio::select! {
                    next = requests.message() => break next?,
                    () = sleep_until(began + pulse.alarm()) => self.beat(pulse.tick(began.elapsed()))?,
                }
            }
            .ok_or(ApiError::RuntimeStalled("it hung up"))?;
        }
    }

    fn beat(&self, beat: Beat) -> Result<(), ApiError> {
        match beat {
            Beat::Ping(ping) => self.tell(ConnectResponse { ping, ..Default::default() }),
            Beat::Wait => {}
            Beat::Dead => return Err(ApiError::RuntimeStalled("it missed two pings")),
        }
        Ok(())
    }

    /// A runtime that is not reading loses this, and then misses its pings.
    fn tell(&self, response: ConnectResponse) {
        _ = self.responses.try_send(response);
    }

    fn hear(&self, request: ConnectRequest, latest: &mut u64) -> Result<(), ApiError> {
        if request.hello.is_some() {
            return Err(BadField::new("hello", "belongs in the first request only").into());
        }
        let mut unrecorded = self.unrecorded();
        if let Some(message) = request.snapshot.filter(|it| it.sequence > *latest) {
            let sequence = message.sequence;
            match Snapshot::try_from(message).at("snapshot") {
                Ok(snapshot) => (*latest, unrecorded.snapshot) = (sequence, Some(snapshot)),
                Err(bad) => {
                    let problem = crate::replica::detail(&bad.to_string());
                    tracing::warn!(runtime = self.channel.runtime_id(), "dropped: {problem}");
                    let receipt = v1::SnapshotReceipt { sequence, problem, ..Default::default() };
                    self.tell(ConnectResponse { receipt: Some(receipt), ..Default::default() });
                }
            }
        }
        let room = limits::SNAPSHOT_SESSIONS - unrecorded.refusals.len();
        let refusals =
            request.refusals.into_iter().filter_map(|it| CloseRefusal::try_from(it).ok());
        unrecorded.refusals.extend(refusals.take(room));
        unrecorded.goodbye |= request.goodbye;
        self.heard.notify_one();
        Ok(())
    }

    /// Returns at the runtime's goodbye.
    async fn record(&self) -> Result<(), ApiError> {
        let (replica, channel) = (&self.replica, &self.channel);
        let (mut recorder, deadlines) = (Recorder::default(), replica.timings.deadlines());
        loop {
            self.heard.notified().await;
            let Unrecorded { snapshot, refusals, goodbye } = take(&mut *self.unrecorded());
            if let Some(snapshot) = snapshot {
                let denied = in_time(recorder.record(replica, channel, &snapshot)).await?;
                let asked = snapshot.sessions.iter().filter(|it| it.restoring).map(|it| it.load_id);
                let granted = asked.filter(|load| !denied.contains(load));
                let receipt = Some(v1::SnapshotReceipt {
                    sequence: snapshot.sequence,
                    problem: String::new(),
                    granted_load_ids: granted.map(|load| load.to_string()).collect(),
                    denied_load_ids: denied.iter().map(ToString::to_string).collect(),
                    abort_stamps: agents::propose(deadlines, &snapshot.agents),
                });
                _ = self.responses.send(ConnectResponse { receipt, ..Default::default() }).await;
            }
            if !refusals.is_empty() {
                in_time(closes::record_refusals(replica, channel, &refusals)).await?;
            }
            if goodbye {
                return Ok(());
            }
        }
    }

    /// Returns when nobody reads the responses.
    async fn relay_orders(&self) {
        let mut changes = self.channel.orders.subscribe();
        loop {
            let orders = changes.borrow_and_update().clone().map(Into::into);
            if orders.is_some() {
                _ = self.responses.send(ConnectResponse { orders, ..Default::default() }).await;
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = self.responses.closed() => return,
            }
        }
    }
}
