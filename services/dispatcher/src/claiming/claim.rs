//! The claim: groups due continuations into deliveries, for many hosts at once.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use uuid::Uuid;
use wakeline_domain::{Conversation, Delivery, DeliveryId, Timestamp, Wake, limits};
use wakeline_server::Context;
use wakeline_store::{StoreError, column, interval, parsed, required, sql};

use crate::{
    deliveries::text::{MemberRow, compose, member_row},
    hosts::attachment::{Attachment, Hello},
    keys::ConversationRef,
    telemetry::{Subject, between},
};

/// A stream, and how many deliveries may be claimed for it.
pub struct Ask {
    pub attachment: Arc<Attachment>,
    pub room: usize,
}

/// What a claim found for one ask.
#[derive(Default)]
pub struct Claimed {
    pub wakes: Vec<Wake>,
    /// Conversations that have another delivery, or a busy session, or whose wakes are withheld.
    pub blocked: Vec<ConversationRef>,
    /// Those that are paused, over budget or succeeded.
    pub shut: Vec<ConversationRef>,
    /// Those with only notices, which the host cannot show.
    pub unshown: Vec<ConversationRef>,
    /// How long until the next of this host's gathering windows closes.
    pub next_window: Option<Duration>,
}

/// Ids for deliveries. A claim is given enough for all its room, and most go unused.
#[derive(Default)]
pub struct SpareIds(Vec<Uuid>);

/// A new delivery, as its rows come.
struct Gathered {
    ask: usize,
    conversation_id: String,
    claimed_at: Timestamp,
    members: BTreeMap<i32, (MemberRow, Option<String>)>,
    /// The latest deliveries of each member, this one among them.
    attempts: BTreeSet<Uuid>,
}

/// Record, then send: the wakes are returned only once their claim has committed.
pub async fn claim(
    context: &Context,
    asks: &[Ask],
    spare: &mut SpareIds,
) -> Result<Vec<Claimed>, StoreError> {
    let (began, timings) = (Instant::now(), &context.timings);
    let (hellos, room) =
        (column(asks, |ask| &ask.attachment.hello), asks.iter().map(|ask| ask.room).sum());
    let mut new_ids = Vec::new();
    let call = || {
        // They are given back only on success. After an error, nobody knows which were used.
        new_ids = std::mem::take(&mut spare.0);
        new_ids.resize_with(new_ids.len().max(room), || DeliveryId::random().0);
        sql!(
            deliveries::claim,
            tenants = column(&hellos, |hello| hello.host.0.as_str()),
            hosts = column(&hellos, |hello| hello.host.1.as_str()),
            runtime_ids = column(&hellos, |hello| hello.runtime()),
            rooms = column(asks, |ask| ask.room as i32),
            windows = column(&hellos, |hello| interval(hello.window)),
            show_notices = column(&hellos, |hello| hello.shows_notices),
            ledger_ids = column(&hellos, |hello| hello.ledger_id.0),
            adapters = column(&hellos, |hello| hello.adapter.as_str()),
            revisions = column(&hellos, |hello| i64::from(hello.capability_revision)),
            owner_ids = column(&hellos, |hello| hello.owner()),
            ask_to_begin = column(&hellos, |hello| hello.asks_to_begin),
            run_turns = column(&hellos, |hello| hello.runs_turns),
            new_ids = &new_ids[..room],
            lease = interval(timings.claim_lease),
            per_hour = timings.wakes_per_hour.cast_signed(),
            per_day = timings.wakes_per_day.cast_signed(),
            most_members = limits::TURN_MEMBERS as i32,
            attempts_kept = limits::ATTEMPTS_KEPT as i32,
            wording = wakeline_evidence::WORDING,
        )
    };
    let rows = context.database.step(call).await?;

    let (mut claims, mut gathered) = (column(asks, |_| Claimed::default()), BTreeMap::new());
    for row in rows {
        let (ask, at) = (required(row.ask)? as usize - 1, required(row.at)?);
        let (claimed, (tenant, host)) = (&mut claims[ask], &hellos[ask].host);
        let conversations = match row.finding.as_deref() {
            Some("claimed") => {
                let conversation_id = required(row.conversation_id)?;
                let (members, attempts) = Default::default();
                let new = Gathered { ask, conversation_id, claimed_at: at, members, attempts };
                let delivery = gathered.entry(required(row.delivery_id)?).or_insert(new);
                delivery.attempts.extend(required(row.delivery_ids)?);
                delivery.members.insert(required(row.place)?, (member_row!(row), row.trace));
                continue;
            }
            Some("gathering") => {
                claimed.next_window = Some(between(required(row.now)?, at));
                continue;
            }
            Some("shut") => &mut claimed.shut,
            Some("unshown") => &mut claimed.unshown,
            _ => &mut claimed.blocked,
        };
        let id = parsed(&required(row.conversation_id)?)?;
        conversations.push((tenant.clone(), Conversation { host: host.clone(), id }));
    }
    new_ids.retain(|id| !gathered.contains_key(id));
    spare.0 = new_ids;
    for (id, delivery) in gathered {
        // A claim of many such turns would keep the thread from every other tenant.
        if delivery.members.len() > 1 {
            tokio::task::yield_now().await;
        }
        let ask = delivery.ask;
        claims[ask].wakes.push(delivery.offer(id.into(), hellos[ask], began.elapsed())?);
    }
    Ok(claims)
}

impl Gathered {
    fn offer(self, id: DeliveryId, hello: &Hello, took: Duration) -> Result<Wake, StoreError> {
        let (rows, traces): (Vec<_>, Vec<_>) = self.members.into_values().unzip();
        let traces = column(&traces, |trace| trace.as_deref()?.parse().ok());
        let members = rows.iter().zip(&traces).map(|(row, trace)| (row.id.into(), trace.as_ref()));
        let (host, conversation, adapter) = (&hello.host, &self.conversation_id, &hello.adapter);
        let subject = Subject { host, id, conversation, adapter, members: members.collect() };
        subject.claimed(took);
        let (trace, record_only) = (subject.attempt(), rows.iter().all(|row| row.record_only));
        let (text, members) = compose(id, rows)?;
        let delivery = Delivery::new(id, parsed(conversation)?, hello.ledger_id, self.claimed_at);
        let mut wake = Wake { record_only, trace, ..Wake::new(delivery, text, members) };
        let earlier = self.attempts.into_iter().map(DeliveryId).filter(|attempt| *attempt != id);
        wake.carried.earlier_delivery_ids = earlier.collect();
        Ok(wake)
    }
}
