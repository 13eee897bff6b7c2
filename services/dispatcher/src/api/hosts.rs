//! The Attach stream, from hello to hang-up, and the two calls that a host makes beside it.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::{FutureExt, Stream, StreamExt};
use prost::Message;
use tokio::{sync::mpsc, task::JoinHandle, time::timeout};
use tonic::{Request, Response, Status, Streaming};
use wakeline_domain::{
    Answer, Begun, ConversationId, Delivery, DeliveryId, Reason, TurnReport, Wake, limits,
};
use wakeline_proto::{
    BadField, Field, from_duration, items, parse, parse_all,
    v1::{self, AttachRequest, AttachResponse, host_service_server::HostService},
};
use wakeline_server::{ApiError, Caller, OrStatus, Responses};
use wakeline_store::{StoreError, column, in_time};

use crate::{
    deliveries::{
        begin::begin,
        recover::recover,
        settle::{self, Input, What},
    },
    hosts::{
        attachment::{Attachment, Hello, detail},
        presence, reconcile, takeover,
    },
    keys::HostRef,
    replica::Dispatcher,
    wakes::pending,
};

/// Requests that are already waiting are taken together, so that their answers share a commit.
const REQUESTS_AT_ONCE: usize = 64;
/// A response takes no more offers past this size. One more, of the largest, still fits in 4 MiB.
const RESPONSE_BYTES: usize = 256 * 1024;

#[tonic::async_trait]
impl HostService for Dispatcher {
    type AttachStream = Responses<AttachResponse>;

    async fn attach(
        &self,
        request: Request<Streaming<AttachRequest>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let (caller, mut requests) = Caller::of(request)?;
        let timings = self.context.timings;
        let first = timeout(timings.claim_lease, requests.message()).await;
        let mut first = first.map_err(|_| ApiError::HostStalled)??.unwrap_or_default();
        let no_hello = || BadField::new("hello", "is required in the first request");
        let hello = first.hello.take().ok_or_else(no_hello).or_status()?;
        let hello = Hello::parse(caller.tenant.clone(), hello).at("hello").or_status()?;
        caller.must_reach(&hello.host.1)?;
        if let Some(runtime) = &hello.runtime_id {
            caller.must_own_runtime(&self.context.database, runtime).await?;
        }

        let (stream, offers) = Attachment::new(hello);
        let open_turns = in_time(self.admit(&stream)).await?;
        let welcome =
            v1::HostWelcome { heartbeat_interval: Some(from_duration(timings.heartbeat())) };
        let sent_turns = open_turns.iter().map(|turn| turn.id).collect();
        let open_turns = open_turns.into_iter().map(Into::into).collect();
        let welcome = AttachResponse { welcome: Some(welcome), open_turns, ..Default::default() };
        let (ask, queries) = mpsc::channel(1);
        let session = self.clone().serve(stream, first, requests, sent_turns, ask);
        let session = self.context.draining.spawn(session);
        Ok(Response::new(respond(welcome, offers, queries, session, timings.heartbeat())))
    }

    async fn begin_delivery(
        &self,
        request: Request<v1::BeginDeliveryRequest>,
    ) -> Result<Response<v1::BeginDeliveryResponse>, Status> {
        let (caller, request) = Caller::of(request)?;
        let (host, id) = named(&caller, &request.host, &request.delivery_id)?;
        let ledger_id = parse(&request.ledger_id, "ledger_id").or_status()?;
        let leave =
            in_time(begin(&self.context.database, &host, ledger_id, id)).await.or_status()?;
        Ok(Response::new(v1::BeginDeliveryResponse { leave: leave.into() }))
    }

    async fn hold_turn(
        &self,
        request: Request<v1::HoldTurnRequest>,
    ) -> Result<Response<v1::HoldTurnResponse>, Status> {
        let (caller, request) = Caller::of(request)?;
        let (host, id) = named(&caller, &request.host, &request.delivery_id)?;
        let replica_id = parse(&request.replica_id, "replica_id").or_status()?;
        let hold = Input::of(&host, id, What::Hold(replica_id));
        let held = self.settler.submit(hold).await.or_status()??;
        let term = held.ownership.term_of(replica_id).unwrap_or(0);
        let lease = Some(from_duration(self.context.timings.claim_lease));
        Ok(Response::new(v1::HoldTurnResponse { term, over: held.is_turn_over, lease }))
    }
}

fn named(caller: &Caller, host: &str, delivery_id: &str) -> Result<(HostRef, DeliveryId), Status> {
    let host = parse(host, "host").or_status()?;
    caller.must_reach(&host)?;
    Ok(((caller.tenant.clone(), host), parse(delivery_id, "delivery_id").or_status()?))
}

impl Dispatcher {
    /// Catches up on whatever was lost with the replica's last stream, and returns its open turns.
    async fn admit(&self, stream: &Arc<Attachment>) -> Result<Vec<Delivery>, ApiError> {
        if self.context.stopping.is_cancelled() {
            return Err(ApiError::ShuttingDown);
        }
        self.doubt(stream, reconcile::orphaned_claims(&self.context, &stream.hello).await?).await?;
        pending::release_all(self, &stream.hello.host).await?;
        presence::announce(&self.context, std::slice::from_ref(stream)).await?;
        Ok(takeover::open_turns(&self.context, &stream.hello, 1).await?)
    }

    async fn serve(
        self,
        stream: Arc<Attachment>,
        first: AttachRequest,
        requests: Streaming<AttachRequest>,
        sent_turns: HashSet<DeliveryId>,
        ask: mpsc::Sender<AttachResponse>,
    ) -> Result<(), Status> {
        let (tenant, host) = &stream.hello.host;
        tracing::info!(%tenant, %host, adapter = stream.hello.adapter, "a host attached");
        self.hosts.add(&stream);
        let stopping = &self.context.stopping;
        let leave_at_shutdown = async {
            stopping.cancelled().await;
            stream.leave();
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = self.listen(&stream, first, requests) => ended,
            Err(error) = reconcile::keep_asking(&self.context, &stream, &ask) => Err(error).or_status(),
            Err(error) = takeover::keep_handing_over(&self.context, &stream, sent_turns, &ask) => {
                Err(error).or_status()
            }
            () = stream.drained() => match stopping.is_cancelled() {
                true => Err(ApiError::ShuttingDown.into()),
                false => Ok(()),
            },
            // It must find a dispatcher that can keep its turns for it, and learn which it has lost.
            () = presence::lapsed(&stream), if stream.hello.runs_turns => {
                Err(Status::unavailable("the dispatcher could not renew this replica's lease"))
            }
            () = ask.closed() => Ok(()),
            never = leave_at_shutdown => never,
        };
        self.hosts.remove(&stream);
        let unanswered = stream.abandon().await;
        let why = ended.as_ref().err().map(Status::message);
        tracing::info!(%tenant, %host, unanswered = unanswered.len(), why, "a host left");

        // If these fail, the leases run out to the same effect.
        let doubted = self.doubt(&stream, unanswered).await;
        let withdrawn = in_time(presence::withdraw(&self.context, &stream)).await;
        // Its "ready" will never come, and another runtime may take its sessions over.
        let released = match stream.hello.runtime_id {
            Some(_) => in_time(pending::release_all(&self, &stream.hello.host)).await,
            None => Ok(()),
        };
        _ = doubted
            .and(withdrawn)
            .and(released)
            .inspect_err(|error| tracing::debug!(%error, "could not close a stream"));
        ended
    }

    /// Claims that lost their stream are never sent again on a guess.
    async fn doubt(
        &self,
        stream: &Attachment,
        deliveries: Vec<DeliveryId>,
    ) -> Result<(), StoreError> {
        let doubt = |delivery_id| {
            stream.close_offer(delivery_id);
            Input::of(&stream.hello.host, delivery_id, What::Doubt(Reason::StreamLost))
        };
        settle::record(&self.settler, deliveries.into_iter().map(doubt).collect()).await
    }

    async fn listen(
        &self,
        stream: &Attachment,
        first: AttachRequest,
        requests: Streaming<AttachRequest>,
    ) -> Result<(), Status> {
        let (mut requests, mut chunk) = (requests.fuse(), vec![Ok(first)]);
        loop {
            let mut said = Said::default();
            // What came before a broken or malformed request still counts.
            let read = chunk.into_iter().try_for_each(|request| said.add(request?).or_status());
            self.hear(stream, said).await?;
            read?;
            match timeout(self.context.timings.claim_lease, requests.next()).await {
                Ok(Some(next)) => chunk = with_those_waiting(next, &mut requests),
                Ok(None) => return Ok(()),
                Err(_) => return Err(ApiError::HostStalled.into()),
            }
        }
    }

    async fn hear(&self, stream: &Attachment, said: Said) -> Result<(), ApiError> {
        let Hello { host, ledger_id, replica_id, .. } = &stream.hello;
        if said.draining || said.leaving {
            stream.drain();
        } else if said.credit > 0 {
            // First, so that the next claim overlaps this commit.
            stream.add_credit(said.credit);
            self.hosts.has_room(host);
        }
        let answered: Vec<_> = said.answers.iter().map(|(id, _)| *id).collect();
        let answers = self.accept(host, said.answers).await?;
        let answers =
            answers.into_iter().map(|(id, a)| (id, What::Answer(a, *ledger_id, *replica_id)));
        let turns = said.turns.into_iter().map(|it| (it.delivery_id, What::Turn(it, *replica_id)));
        let input = |(delivery_id, what)| Input::of(host, delivery_id, what);
        settle::record(&self.settler, answers.chain(turns).map(input).collect()).await?;
        answered.into_iter().for_each(|id| stream.close_offer(id));
        self.hosts.has_room(host);

        if !said.renewals.is_empty() {
            in_time(presence::renew_claims(&self.context, &stream.hello, &said.renewals)).await?;
        }
        if !said.ready.is_empty() {
            in_time(pending::release(self, host, &said.ready)).await?;
        }
        for begun in said.forgotten {
            in_time(recover(self, &stream.hello, begun)).await?;
        }
        // Last, so that the stream does not end before all of this is recorded.
        if said.leaving {
            stream.leave();
        }
        Ok(())
    }

    /// Records the answers if all are the usual one, and returns those that are left. A mixture is
    /// left whole, since their order may matter.
    async fn accept(&self, host: &HostRef, answers: Answers) -> Result<Answers, StoreError> {
        if answers.iter().any(|(_, answer)| *answer != Answer::Accepted) {
            return Ok(answers);
        }
        let deliveries = column(&answers, |(id, _)| (host.clone(), *id));
        let done = self.accepter.submit_all(deliveries).await?;
        Ok(answers
            .into_iter()
            .zip(done)
            .filter_map(|(it, is_done)| (!is_done).then_some(it))
            .collect())
    }
}

/// Not `ready_chunks`, whose buffer every idle stream would hold.
fn with_those_waiting<T>(first: T, rest: &mut (impl Stream<Item = T> + Unpin)) -> Vec<T> {
    let waiting = std::iter::from_fn(|| rest.next().now_or_never().flatten());
    [first].into_iter().chain(waiting).take(REQUESTS_AT_ONCE).collect()
}

type Answers = Vec<(DeliveryId, Answer)>;

/// Some requests, parsed and merged.
#[derive(Default)]
struct Said {
    answers: Answers,
    renewals: Vec<DeliveryId>,
    ready: Vec<ConversationId>,
    turns: Vec<TurnReport>,
    forgotten: Vec<Begun>,
    credit: u32,
    draining: bool,
    leaving: bool,
}

impl Said {
    fn add(&mut self, mut request: AttachRequest) -> Result<(), BadField> {
        const MOST: usize = limits::FRAME_ITEMS;
        if request.hello.is_some() {
            return Err(BadField::new("hello", "belongs in the first request only"));
        }
        let turns = request.turns.iter_mut().filter_map(|report| report.turn.as_mut());
        let answers = request.answers.iter_mut().map(|answer| &mut answer.detail);
        let words = answers.chain(turns.map(|turn| &mut turn.detail));
        words.filter(|words| !words.is_empty()).for_each(|words| *words = detail(words));

        self.answers.append(&mut items(request.answers, "answers", MOST)?);
        self.turns.append(&mut items(request.turns, "turns", MOST)?);
        let (renewals, ready) = (&request.renew_delivery_ids, &request.ready_conversation_ids);
        self.renewals.append(&mut parse_all(renewals, "renew_delivery_ids", MOST)?);
        self.ready.append(&mut parse_all(ready, "ready_conversation_ids", MOST)?);
        self.credit = self.credit.saturating_add(request.credit);
        self.forgotten.append(&mut items(request.forgotten, "forgotten", MOST)?);
        self.draining |= request.draining;
        self.leaving |= request.leaving;
        Ok(())
    }
}

fn respond(
    welcome: AttachResponse,
    mut offers: mpsc::Receiver<Wake>,
    mut queries: mpsc::Receiver<AttachResponse>,
    mut session: JoinHandle<Result<(), Status>>,
    heartbeat: Duration,
) -> Responses<AttachResponse> {
    Box::pin(async_stream::stream! {
        yield Ok(welcome);
        let ended = loop {
            yield Ok(tokio::select! {
                // Offers first: a query that overtook its offer would get it refused.
                biased;
                ended = &mut session => break ended,
                Some(wake) = offers.recv() => gather(wake, &mut offers),
                Some(response) = queries.recv() => response,
                () = tokio::time::sleep(heartbeat) => AttachResponse::default(),
            });
        };
        if let Ok(Err(status)) = ended {
            yield Err(status);
        }
    })
}

fn gather(first: Wake, more: &mut mpsc::Receiver<Wake>) -> AttachResponse {
    let mut response = AttachResponse::default();
    let (mut next, mut bytes) = (Some(first), 0);
    while let Some(offer) = next.map(v1::Offer::from) {
        bytes += offer.encoded_len();
        response.offers.push(offer);
        next = (bytes < RESPONSE_BYTES).then(|| more.try_recv().ok()).flatten();
    }
    response
}
