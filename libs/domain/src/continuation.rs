//! A continuation: resume this conversation when this job ends.

use std::time::Duration;

use crate::{
    Attempt, Backoff, ContinuationId, Conversation, DeliveryState, GroupName, JobId, JobState,
    Refusal, Settlement, Timestamp,
};

words! {
    ContinuationState {
        Waiting = "waiting",
        Pending = "pending",
        Claimed = "claimed",
        Delivered = "delivered",
        DeliveryUnknown = "delivery_unknown",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

words! {
    /// Why a continuation or a delivery is in its state. Later releases may add more.
    Reason {
        HostOffline = "host_offline",
        Busy = "busy",
        Backoff = "backoff",
        EarlierDelivery = "earlier_delivery",
        Gathering = "gathering",
        Paused = "paused",
        OverBudget = "over_budget",
        NextWake = "next_wake",
        Deferred = "deferred",
        Group = "group",
        HostFailed = "host_failed",
        Refused = "refused",
        NotReceived = "not_received",
        AttemptsExhausted = "attempts_exhausted",
        HostUnsupported = "host_unsupported",
        Expired = "expired",
        CancelledByUser = "cancelled_by_user",
        FilteredOut = "filtered_out",
        AlreadyRead = "already_read",
        JobStopped = "job_stopped",
        ConversationReset = "conversation_reset",
        Duplicate = "duplicate",
        ClaimLapsed = "claim_lapsed",
        StreamLost = "stream_lost",
        CannotTell = "cannot_tell",
        Restored = "restored",
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ContinuationSpec {
    pub conversation: Conversation,
    pub only_on_failure: bool,
    /// A notice, which starts no turn of its own.
    pub record_only: bool,
    /// The conversation's wakes of one group share a turn, once the last of their jobs has ended.
    pub group: Option<GroupName>,
    /// Whether this job's failure gives its group's turn at once.
    pub fail_fast: bool,
}

impl From<Conversation> for ContinuationSpec {
    fn from(conversation: Conversation) -> Self {
        Self {
            conversation,
            only_on_failure: false,
            record_only: false,
            group: None,
            fail_fast: false,
        }
    }
}

impl ContinuationSpec {
    /// Where the continuation stands, before any delivery, while its job is in the given state.
    pub fn standing(&self, job: JobState) -> Standing {
        match job {
            JobState::Succeeded if self.only_on_failure => {
                Standing::new(ContinuationState::Cancelled, Some(Reason::FilteredOut))
            }
            _ if job.is_final() => Standing::new(ContinuationState::Pending, None),
            _ => Standing::new(ContinuationState::Waiting, None),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Registration {
    pub id: ContinuationId,
    pub state: ContinuationState,
    /// False if it had been registered before.
    pub created: bool,
    /// As it was first registered.
    pub spec: ContinuationSpec,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Continuation {
    pub id: ContinuationId,
    pub job_id: JobId,
    pub conversation: Conversation,
    pub only_on_failure: bool,
    pub record_only: bool,
    pub group: Option<GroupName>,
    pub fail_fast: bool,
    pub state: ContinuationState,
    /// A [`Reason`], kept as text so that a newer service's still shows.
    pub reason: Option<String>,
    pub detail: String,
    pub cancel_requested: bool,
    pub registered_by: String,
    pub job_version: Option<u64>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub due_at: Option<Timestamp>,
    pub attempts: Vec<Attempt>,
    /// When its job ended, or it was registered or retried if that was later.
    pub ready_at: Option<Timestamp>,
    /// Of the call that registered it.
    pub trace: Option<crate::TraceContext>,
}

impl Continuation {
    /// What was registered.
    pub fn spec(&self) -> ContinuationSpec {
        let Self { only_on_failure, record_only, fail_fast, .. } = *self;
        let (conversation, group) = (self.conversation.clone(), self.group.clone());
        ContinuationSpec { conversation, only_on_failure, record_only, group, fail_fast }
    }
}

/// How often, and how soon, a wake that did not start is offered again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RetryPolicy {
    pub attempts: u32,
    pub backoff: Backoff,
    /// The wait after "not now", in case the host's "ready" never comes.
    pub probe: Duration,
}

/// The part of a continuation that its transitions read and write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Standing {
    pub state: ContinuationState,
    pub reason: Option<Reason>,
    pub attempts_spent: u32,
    /// A cancel that came while a delivery was open.
    pub owed_cancel: Option<Reason>,
}

/// A transition that the continuation's state does not allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WrongState(pub ContinuationState);

impl Standing {
    pub fn new(state: ContinuationState, reason: Option<Reason>) -> Self {
        Self { state, reason, attempts_spent: 0, owed_cancel: None }
    }

    fn to(self, state: ContinuationState, reason: Option<Reason>) -> Self {
        Self { state, reason, owed_cancel: None, ..self }
    }

    pub fn is_pending(&self) -> bool {
        self.state == ContinuationState::Pending
    }

    pub fn cancel(self, why: Reason) -> Result<Self, WrongState> {
        use ContinuationState::*;
        match self.state {
            Waiting | Pending | Failed => Ok(self.to(Cancelled, Some(why))),
            // The turn may have begun, and "cancelled" must be true.
            Claimed | DeliveryUnknown => {
                Ok(Self { owed_cancel: self.owed_cancel.or(Some(why)), ..self })
            }
            Cancelled => Ok(self),
            Delivered => Err(WrongState(Delivered)),
        }
    }

    /// Its conversation has read the job's result, which a job that has not ended does not have.
    pub fn read(self) -> Self {
        match self.state {
            ContinuationState::Waiting => self,
            _ => self.cancel(Reason::AlreadyRead).unwrap_or(self),
        }
    }

    /// Its conversation has asked for the job to stop. If the job had ended, that is still news.
    pub fn stopped(self) -> Self {
        match self.state {
            ContinuationState::Waiting => self.cancel(Reason::JobStopped).unwrap_or(self),
            _ => self,
        }
    }

    pub fn retry(self) -> Result<Self, WrongState> {
        match self.state {
            ContinuationState::Failed => Ok(Self::new(ContinuationState::Pending, None)),
            other => Err(WrongState(other)),
        }
    }

    /// Follows what became of the open delivery that carries this continuation.
    pub fn settle(self, settlement: Settlement, policy: &RetryPolicy) -> Self {
        use ContinuationState::*;
        match (settlement, self.owed_cancel) {
            (Settlement::Accepted, _) => self.to(Delivered, None),
            (Settlement::Unknown(why), _) => {
                Self { state: DeliveryUnknown, reason: Some(why), ..self }
            }
            (Settlement::NotStarted(_), Some(why)) => self.to(Cancelled, Some(why)),
            (Settlement::NotStarted(Refusal::NotReceived), None) => self.to(Pending, None),
            (Settlement::NotStarted(Refusal::NotNow), None) => self.to(Pending, Some(Reason::Busy)),
            (Settlement::NotStarted(Refusal::Refused), None) => {
                self.to(Failed, Some(Reason::Refused))
            }
            (Settlement::NotStarted(Refusal::Failed), None) => {
                let spent = Self { attempts_spent: self.attempts_spent + 1, ..self };
                if spent.attempts_spent < policy.attempts {
                    spent.to(Pending, Some(Reason::Backoff))
                } else {
                    spent.to(Failed, Some(Reason::AttemptsExhausted))
                }
            }
        }
    }

    /// A ledger has started this pending wake in a delivery that the database had lost, and that now
    /// stands so. One that is settled as not started was forced by a person, whose word stands.
    pub fn rejoin(self, delivery: DeliveryState) -> Self {
        use ContinuationState::*;
        match delivery {
            DeliveryState::Accepted => self.to(Delivered, None),
            DeliveryState::Unknown => self.to(DeliveryUnknown, Some(Reason::Restored)),
            DeliveryState::Claimed | DeliveryState::NotStarted => self.to(Pending, None),
        }
    }

    /// How long until it is due, if it has just become pending.
    pub fn delay(&self, policy: &RetryPolicy, jitter: f64) -> Option<Duration> {
        self.is_pending().then(|| match self.reason {
            Some(Reason::Busy) => policy.probe,
            Some(Reason::Backoff) => policy.backoff.after(self.attempts_spent, jitter),
            _ => Duration::ZERO,
        })
    }
}

#[cfg(test)]
mod tests {
    use ContinuationState::*;

    use super::*;

    const POLICY: RetryPolicy = RetryPolicy {
        attempts: 2,
        backoff: Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(9) },
        probe: Duration::from_secs(60),
    };

    fn refused(standing: Standing, refusal: Refusal) -> Standing {
        Standing { state: Claimed, ..standing }.settle(Settlement::NotStarted(refusal), &POLICY)
    }

    #[test]
    fn only_a_failure_spends_an_attempt() {
        let mut wake = Standing::new(Pending, None);
        for refusal in [Refusal::NotNow, Refusal::NotReceived, Refusal::NotNow, Refusal::Failed] {
            wake = refused(wake, refusal);
            assert_eq!(wake.state, Pending);
        }
        assert_eq!(wake.delay(&POLICY, 0.0), Some(Duration::from_secs(1)));
        wake = refused(wake, Refusal::Failed);
        assert_eq!((wake.state, wake.reason), (Failed, Some(Reason::AttemptsExhausted)));
        assert_eq!(wake.retry(), Ok(Standing::new(Pending, None)));
    }

    #[test]
    fn a_cancel_during_a_delivery_applies_only_if_no_turn_began() {
        let wake = Standing::new(Claimed, None).cancel(Reason::CancelledByUser).unwrap();
        let wake = wake.settle(Settlement::Unknown(Reason::StreamLost), &POLICY);
        assert_eq!(wake.state, DeliveryUnknown);
        assert_eq!(wake.settle(Settlement::Accepted, &POLICY).state, Delivered);
        assert_eq!(refused(wake, Refusal::NotNow).state, Cancelled);
    }

    #[test]
    fn nothing_that_may_have_woken_can_be_retried() {
        for &state in ContinuationState::ALL {
            assert_eq!(Standing::new(state, None).retry().is_ok(), state == Failed);
        }
    }
}
