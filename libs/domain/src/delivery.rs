//! A delivery: one turn, for a set of continuations that never changes.

use serde::{Deserialize, Serialize};

use crate::{
    ContinuationId, ConversationId, DeliveryId, Envelope, LedgerId, Reason, RetryPolicy, Standing,
    Timestamp,
};

/// Names a delivery in an offer or a query.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Delivery {
    pub id: DeliveryId,
    pub conversation_id: ConversationId,
    /// The only ledger that may start or refuse it.
    pub ledger_id: LedgerId,
    pub claimed_at: Timestamp,
}

/// A turn to start.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Wake {
    pub delivery: Delivery,
    /// The message for the conversation. It holds the delivery's marker.
    pub text: String,
    /// The same results as structures, less any that only a later release can read.
    pub members: Vec<Member>,
    /// Show the text, and start no turn. Only a host that says it shows notices gets this.
    pub record_only: bool,
    /// The parent for any span of the turn.
    pub trace: Option<crate::TraceContext>,
    /// For the ledger.
    pub carried: Carried,
}

/// What a delivery carries, by which a ledger knows a wake that a restored database offers again.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Carried {
    pub continuation_ids: Vec<ContinuationId>,
    /// Their earlier deliveries, which the dispatcher knows and has settled as not started.
    pub earlier_delivery_ids: Vec<DeliveryId>,
}

/// A delivery that a ledger has begun to start, with some of its continuations.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Begun {
    pub delivery_id: DeliveryId,
    pub claimed_at: Timestamp,
    pub continuation_ids: Vec<ContinuationId>,
}

/// One of the results in a wake.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub continuation_id: ContinuationId,
    pub envelope: Envelope,
}

impl Delivery {
    pub fn new(
        id: DeliveryId,
        conversation_id: ConversationId,
        ledger_id: LedgerId,
        claimed_at: Timestamp,
    ) -> Self {
        Self { id, conversation_id, ledger_id, claimed_at }
    }
}

impl Wake {
    /// For testing a host. It starts a turn, and has no trace.
    pub fn new(delivery: Delivery, text: String, members: Vec<Member>) -> Self {
        let continuation_ids = members.iter().map(|member| member.continuation_id).collect();
        let carried = Carried { continuation_ids, ..Carried::default() };
        Self { delivery, text, members, record_only: false, trace: None, carried }
    }
}

impl Member {
    pub fn new(continuation_id: ContinuationId, envelope: Envelope) -> Self {
        Self { continuation_id, envelope }
    }
}

/// The message that a delivery carried.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DeliveryText {
    pub text: String,
    /// False if a job's output has been pruned since, or another release worded the message.
    pub is_exact: bool,
    pub members: Vec<ContinuationId>,
}

words! {
    /// The ways of saying "not started".
    Refusal {
        /// Busy, or the agent is not running.
        NotNow = "not_now",
        /// It may work later.
        Failed = "failed",
        /// It can never work.
        Refused = "refused",
        /// The host was asked about an offer that never came.
        NotReceived = "not_received",
    }
}

/// A host's word on a delivery, with its cause for people.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Answer {
    /// The message is in the conversation, or in the agent's durable queue.
    Accepted,
    /// No turn began, and none can come of this delivery.
    NotStarted(Refusal, String),
    /// A turn may have begun.
    CannotTell(String),
}

impl Answer {
    /// The conversation is busy, or the agent is not running. This costs no attempt.
    pub fn not_now(why: impl Into<String>) -> Self {
        Self::NotStarted(Refusal::NotNow, why.into())
    }

    /// The turn certainly did not begin, and a later attempt may work.
    pub fn failed(why: impl Into<String>) -> Self {
        Self::NotStarted(Refusal::Failed, why.into())
    }

    /// The turn certainly did not begin, and never can.
    pub fn refused(why: impl Into<String>) -> Self {
        Self::NotStarted(Refusal::Refused, why.into())
    }

    /// The turn may have begun. Nothing is sent again.
    pub fn cannot_tell(why: impl Into<String>) -> Self {
        Self::CannotTell(why.into())
    }

    pub fn detail(&self) -> &str {
        match self {
            Self::Accepted => "",
            Self::NotStarted(_, detail) | Self::CannotTell(detail) => detail,
        }
    }

    /// What the answer proves, given whether it comes from the ledger that the delivery names.
    pub fn proves(&self, from_its_ledger: bool) -> Settlement {
        match self {
            Self::Accepted => Settlement::Accepted,
            Self::NotStarted(refusal, _) if from_its_ledger => Settlement::NotStarted(*refusal),
            Self::NotStarted(..) | Self::CannotTell(_) => Settlement::Unknown(Reason::CannotTell),
        }
    }
}

/// What has been learned of a delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Settlement {
    Accepted,
    NotStarted(Refusal),
    Unknown(Reason),
}

impl Settlement {
    /// What it proves that no answer has come. A host that asks before it begins, and has not yet,
    /// will now be refused.
    pub fn of_silence(why: Reason, awaits_begin: bool) -> Self {
        if awaits_begin { Self::NotStarted(Refusal::NotReceived) } else { Self::Unknown(why) }
    }

    pub fn reason(self) -> Option<Reason> {
        match self {
            Self::Accepted => None,
            Self::NotStarted(Refusal::NotNow) => Some(Reason::Busy),
            Self::NotStarted(Refusal::Failed) => Some(Reason::HostFailed),
            Self::NotStarted(Refusal::Refused) => Some(Reason::Refused),
            Self::NotStarted(Refusal::NotReceived) => Some(Reason::NotReceived),
            Self::Unknown(why) => Some(why),
        }
    }
}

words! {
    DeliveryState {
        Claimed = "claimed",
        Unknown = "unknown",
        Accepted = "accepted",
        NotStarted = "not_started",
    }
}

impl DeliveryState {
    /// Applies news to a delivery and its members, and says whether it counted. Late news must
    /// leave the members alone: they may have moved on to another delivery.
    pub fn settle<'a>(
        &mut self,
        settlement: Settlement,
        members: impl IntoIterator<Item = &'a mut Standing>,
        policy: &RetryPolicy,
    ) -> bool {
        let Some(next) = self.after(settlement) else { return false };
        *self = next;
        members.into_iter().for_each(|member| *member = member.settle(settlement, policy));
        true
    }

    /// The next state, or `None` if the news comes too late to count.
    pub fn after(self, settlement: Settlement) -> Option<Self> {
        match (self, settlement) {
            (Self::Accepted | Self::NotStarted, _) => None,
            (_, Settlement::Accepted) => Some(Self::Accepted),
            (_, Settlement::NotStarted(_)) => Some(Self::NotStarted),
            // The host's own doubt says more than a lost stream or a lapse does.
            (Self::Unknown, Settlement::Unknown(why)) if why != Reason::CannotTell => None,
            (_, Settlement::Unknown(_)) => Some(Self::Unknown),
        }
    }
}

/// A person's word on an unknown delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Resolution {
    Delivered,
    /// No ledger has fenced it, so sending its wake again risks a second turn, and needs `force`.
    NotDelivered {
        force: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unresolvable {
    NeedsForce,
    /// Its answer is still awaited, or it is settled the other way.
    Is(DeliveryState),
}

impl Resolution {
    /// What to record for a delivery in this state: `None` if it is already settled that way.
    pub fn settles(self, state: DeliveryState) -> Result<Option<Settlement>, Unresolvable> {
        use DeliveryState::*;
        match (state, self) {
            (Unknown, Self::Delivered) => Ok(Some(Settlement::Accepted)),
            (Unknown, Self::NotDelivered { force: true }) => {
                Ok(Some(Settlement::NotStarted(Refusal::NotReceived)))
            }
            (Unknown, Self::NotDelivered { force: false }) => Err(Unresolvable::NeedsForce),
            (Accepted, Self::Delivered) | (NotStarted, Self::NotDelivered { .. }) => Ok(None),
            (state, _) => Err(Unresolvable::Is(state)),
        }
    }
}

words! {
    TurnState {
        Queued = "queued",
        Started = "started",
        Finished = "finished",
        Errored = "errored",
    }
}

impl TurnState {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Finished | Self::Errored)
    }

    /// Reports may come out of order, and a turn never goes back.
    pub fn may_become(self, next: Self) -> bool {
        !self.is_over() && next >= self
    }
}

/// What a delivered wake's turn did. It never causes another send.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub state: TurnState,
    pub detail: String,
}

/// One delivery, as a continuation's record shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Attempt {
    pub delivery_id: DeliveryId,
    pub state: DeliveryState,
    pub reason: Option<String>,
    pub detail: String,
    pub adapter: String,
    pub capability_revision: u32,
    pub claimed_at: Timestamp,
    pub settled_at: Option<Timestamp>,
    pub turn: Option<Turn>,
    /// When its turn was last reported in another state.
    pub turn_changed_at: Option<Timestamp>,
    /// Who settled it, if a person did.
    pub resolved_by: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_ledger_can_prove_a_turn_but_never_its_absence() {
        assert_eq!(Answer::Accepted.proves(false), Settlement::Accepted);
        assert_eq!(Answer::failed("").proves(false), Settlement::Unknown(Reason::CannotTell));
        assert_eq!(Answer::failed("").proves(true), Settlement::NotStarted(Refusal::Failed));
    }

    #[test]
    fn a_late_answer_settles_an_unknown_delivery_and_nothing_reopens_it() {
        let settled = DeliveryState::Unknown.after(Settlement::Accepted).unwrap();
        assert_eq!(settled, DeliveryState::Accepted);
        assert_eq!(settled.after(Settlement::NotStarted(Refusal::NotNow)), None);
        assert_eq!(settled.after(Settlement::Unknown(Reason::ClaimLapsed)), None);
    }
}
