use std::time::Duration;

use crate::{Continuation, ContinuationState, Reason, Timestamp, Turn, TurnState};

/// Longer than a host takes to start an ordinary turn, or to come back from a restart.
const LONG_WAIT: Duration = Duration::from_secs(2 * 60);

words! {
    /// Why a wake needs a person, the most urgent first.
    Trouble {
        Unknown = "unknown",
        Failed = "failed",
        TurnErrored = "turn_errored",
        TurnNotBegun = "turn_not_begun",
        HostOffline = "host_offline",
        LongWait = "long_wait",
        Parked = "parked",
    }
}

/// Nothing settles a delivered wake, so its turn is news only for a while.
impl Trouble {
    pub const ERROR_IS_NEWS_FOR: Duration = Duration::from_secs(24 * 3600);
    pub const QUEUE_IS_NEWS_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
}

impl Continuation {
    pub fn trouble(&self, now: Timestamp) -> Option<Trouble> {
        use ContinuationState::*;
        let since = |then: Timestamp| (now - then).to_std().unwrap_or_default();
        let changed_at = self.attempts.last().and_then(|last| last.turn_changed_at);
        let (waited, since_change) =
            (since(self.waits_since()), since(changed_at.unwrap_or(self.updated_at)));
        match (self.state, self.known_reason()) {
            (DeliveryUnknown, _) => Some(Trouble::Unknown),
            (Failed, _) => Some(Trouble::Failed),
            (Pending, Some(Reason::HostOffline)) => Some(Trouble::HostOffline),
            (Pending, Some(Reason::Paused | Reason::OverBudget)) => Some(Trouble::Parked),
            // These wait because that was asked for.
            (Pending, Some(Reason::NextWake | Reason::Deferred | Reason::Group)) => None,
            (Pending | Claimed, _) => self.has_waited_long(waited).then_some(Trouble::LongWait),
            (Delivered, _) => match self.troubled_turn()?.state {
                TurnState::Errored => {
                    (since_change < Trouble::ERROR_IS_NEWS_FOR).then_some(Trouble::TurnErrored)
                }
                _ => (self.has_waited_long(since_change)
                    && since_change < Trouble::QUEUE_IS_NEWS_FOR)
                    .then_some(Trouble::TurnNotBegun),
            },
            (Waiting | Cancelled, _) => None,
        }
    }

    fn has_waited_long(&self, waited: Duration) -> bool {
        !self.record_only && waited >= LONG_WAIT
    }

    /// The start of its whole wait, which each new attempt leaves as it is.
    pub fn waits_since(&self) -> Timestamp {
        self.ready_at.unwrap_or(self.created_at)
    }

    /// The turn of a wake that was delivered, if the agent has yet to begin it or failed in it.
    pub fn troubled_turn(&self) -> Option<&Turn> {
        let turn = self.attempts.last()?.turn.as_ref()?;
        let is_troubled = matches!(turn.state, TurnState::Queued | TurnState::Errored);
        (self.state == ContinuationState::Delivered && is_troubled).then_some(turn)
    }
}
