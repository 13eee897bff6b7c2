//! The metrics, spans and logs of deliveries. Each follows the commit that it tells of, so whichever
//! replica settles an attempt records it, once, even if the one that made it has died.

mod census;

use std::{sync::LazyLock, time::Duration};

use opentelemetry::{metrics::Histogram, trace::SpanKind};
use wakeline_domain::{
    ContinuationId, DeliveryId, Reason, Settlement, Timestamp, TraceContext, TurnState,
};
use wakeline_server::{
    Context,
    telemetry::{LabelledCounter, Step, is_tracing, latency, within},
};

use crate::keys::HostRef;

const ACCEPTED: &str = "accepted";

struct Metrics {
    latency: Histogram<f64>,
    attempts: LabelledCounter,
    failures: LabelledCounter,
}

static METRICS: LazyLock<Metrics> = LazyLock::new(|| {
    use Reason::*;
    let outcomes = [Busy, HostFailed, Refused, NotReceived, CannotTell, StreamLost, ClaimLapsed];
    Metrics {
        latency: latency(
            "wakeline.wake.latency",
            "From when a wake was due until a host accepted it",
        ),
        attempts: LabelledCounter::new(
            "wakeline.delivery.attempts",
            "Offers, by what first came of each",
            "outcome",
            outcomes.map(Reason::as_str).into_iter().chain([ACCEPTED]),
        ),
        failures: LabelledCounter::new(
            "wakeline.wakes.failed",
            "Wakes that will not be delivered unless they are retried",
            "reason",
            [Refused, AttemptsExhausted, HostUnsupported, Expired].map(Reason::as_str),
        ),
    }
});

pub fn start(context: &Context) {
    LazyLock::force(&METRICS);
    census::start(context);
}

/// Zero if the database's clock was set back.
pub fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    (later - earlier).to_std().unwrap_or_default()
}

pub fn delivered_after(wait: Duration) {
    METRICS.latency.record(wait.as_secs_f64(), &[]);
}

pub fn failed(wakes: usize, reason: Reason) {
    METRICS.failures.add(wakes, reason.as_str());
}

/// Something that a commit did to a delivery.
pub enum Event {
    /// Its claim ended.
    Attempted(Settlement),
    /// Its host spoke of it while it was unknown.
    Reconciled(Settlement),
    Resolved(Settlement),
    /// With the time since it was accepted.
    TurnEnded(TurnState, Duration),
}

/// A delivery, as its spans name it.
pub struct Subject<'a> {
    pub host: &'a HostRef,
    pub id: DeliveryId,
    pub conversation: &'a str,
    pub adapter: &'a str,
    pub members: Vec<(ContinuationId, Option<&'a TraceContext>)>,
}

impl Subject<'_> {
    /// The member's trace that the attempt belongs to. Every replica must choose the same.
    fn lead(&self) -> Option<&TraceContext> {
        let traced = self.members.iter().filter_map(|(id, trace)| Some((id, (*trace)?)));
        traced.min_by_key(|(id, trace)| (!trace.is_sampled(), **id)).map(|(_, trace)| trace)
    }

    /// The attempt's span, whose id comes from the delivery's so that nothing need store it. Without
    /// an exporter there will be no such span, and the member's own stands in.
    pub fn attempt(&self) -> Option<TraceContext> {
        let (lead, (_, id)) = (self.lead()?, self.id.0.as_u64_pair());
        Some(if is_tracing() { lead.with_span(id) } else { lead.clone() })
    }

    fn step(&self, name: &'static str, took: Duration) -> Step {
        Step::new(name, took)
            .with("wakeline.tenant", self.host.0.to_string())
            .with("messaging.system", "wakeline")
            .with("messaging.destination.name", self.host.1.to_string())
            .with("messaging.message.id", self.id.to_string())
            .with("messaging.message.conversation_id", self.conversation.to_owned())
    }

    /// Each member's trace gets the claim, with a link to the attempt that they share.
    pub fn claimed(&self, took: Duration) {
        let Some(attempt) = self.attempt().filter(|_| is_tracing()) else { return };
        for (id, trace) in self.members.iter().filter(|(_, trace)| trace.is_some()) {
            let claim = self.step("claim", took).with("wakeline.continuation.id", id.to_string());
            claim.linking([&attempt]).end_under(*trace);
        }
    }

    pub fn tell(&self, event: &Event, since_claim: Duration) {
        let outcome =
            |settlement: &Settlement| settlement.reason().map_or(ACCEPTED, Reason::as_str);
        let (name, outcome, took) = match event {
            Event::Attempted(settlement) => ("deliver", outcome(settlement), since_claim),
            Event::Reconciled(settlement) => ("reconcile", outcome(settlement), Duration::ZERO),
            Event::Resolved(settlement) => ("resolve", outcome(settlement), Duration::ZERO),
            Event::TurnEnded(state, took) => ("turn", state.as_str(), *took),
        };
        let is_usual =
            [ACCEPTED, Reason::Busy.as_str(), TurnState::Finished.as_str()].contains(&outcome);
        let (attempt, (tenant, host), delivery) = (self.attempt(), self.host, self.id);
        within(attempt.as_ref(), || match event {
            Event::Attempted(_) | Event::TurnEnded(..) if is_usual => {
                tracing::debug!(%tenant, %host, %delivery, outcome, "{name}");
            }
            _ => tracing::info!(%tenant, %host, %delivery, outcome, "{name}"),
        });
        let is_attempt = matches!(event, Event::Attempted(_));
        if is_attempt {
            METRICS.attempts.add(1, outcome);
        }
        if !is_tracing() {
            return;
        }
        let step = self.step(name, took).with("wakeline.delivery.outcome", outcome);
        let step = step.failed_if(!is_usual, outcome);
        match (is_attempt, attempt) {
            (true, Some(attempt)) => self.as_send(step).known_as(&attempt).end_under(self.lead()),
            (true, None) => self.as_send(step).end_under(None),
            (false, attempt) => step.end_under(attempt.as_ref()),
        }
    }

    fn as_send(&self, step: Step) -> Step {
        let ids: Vec<_> = self.members.iter().map(|(id, _)| id.to_string()).collect();
        step.of_kind(SpanKind::Producer)
            .with("messaging.operation.name", "deliver")
            .with("messaging.operation.type", "send")
            .with("messaging.batch.message_count", ids.len() as i64)
            .with("wakeline.adapter", self.adapter.to_owned())
            .with("wakeline.continuation.ids", ids.join(","))
            .linking(self.members.iter().filter_map(|(_, trace)| *trace))
    }
}
