use wakeline_domain::{Attempt, Continuation, ContinuationSpec, Registration, Turn};

use crate::{field::*, v1};

same_enum!(ContinuationState {
    Waiting,
    Pending,
    Claimed,
    Delivered,
    DeliveryUnknown,
    Failed,
    Cancelled
});
same_enum!(DeliveryState { Claimed, Unknown, Accepted, NotStarted });
same_enum!(TurnState { Queued, Started, Finished, Errored });

impl From<ContinuationSpec> for v1::ContinuationSpec {
    fn from(spec: ContinuationSpec) -> Self {
        Self {
            conversation: Some(spec.conversation.into()),
            only_on_failure: spec.only_on_failure,
            record_only: spec.record_only,
            group: text_or_empty(spec.group),
            fail_fast: spec.fail_fast,
        }
    }
}

impl TryFrom<v1::ContinuationSpec> for ContinuationSpec {
    type Error = BadField;

    fn try_from(message: v1::ContinuationSpec) -> Result<Self, BadField> {
        if message.fail_fast && message.group.is_empty() {
            return Err(BadField::new("fail_fast", "needs a group"));
        }
        Ok(Self {
            conversation: required(message.conversation, "conversation")?,
            only_on_failure: message.only_on_failure,
            record_only: message.record_only,
            group: optional(&message.group, "group")?,
            fail_fast: message.fail_fast,
        })
    }
}

impl From<Registration> for v1::Registration {
    fn from(registration: Registration) -> Self {
        Self {
            continuation_id: registration.id.to_string(),
            state: v1::ContinuationState::encode(registration.state),
            created: registration.created,
            spec: Some(registration.spec.into()),
        }
    }
}

impl TryFrom<v1::Registration> for Registration {
    type Error = BadField;

    fn try_from(message: v1::Registration) -> Result<Self, BadField> {
        Ok(Self {
            id: parse(&message.continuation_id, "continuation_id")?,
            state: v1::ContinuationState::decode(message.state, "state")?,
            created: message.created,
            spec: required(message.spec, "spec")?,
        })
    }
}

impl From<Turn> for v1::Turn {
    fn from(turn: Turn) -> Self {
        Self { state: v1::TurnState::encode(turn.state), detail: turn.detail }
    }
}

impl TryFrom<v1::Turn> for Turn {
    type Error = BadField;

    fn try_from(message: v1::Turn) -> Result<Self, BadField> {
        Ok(Self { state: v1::TurnState::decode(message.state, "state")?, detail: message.detail })
    }
}

impl From<Attempt> for v1::Attempt {
    fn from(attempt: Attempt) -> Self {
        Self {
            delivery_id: attempt.delivery_id.to_string(),
            state: v1::DeliveryState::encode(attempt.state),
            reason: attempt.reason.unwrap_or_default(),
            detail: attempt.detail,
            adapter: attempt.adapter,
            capability_revision: attempt.capability_revision,
            claim_time: Some(from_time(attempt.claimed_at)),
            settle_time: attempt.settled_at.map(from_time),
            turn: attempt.turn.map(Into::into),
            turn_change_time: attempt.turn_changed_at.map(from_time),
            resolved_by: attempt.resolved_by.unwrap_or_default(),
        }
    }
}

impl TryFrom<v1::Attempt> for Attempt {
    type Error = BadField;

    fn try_from(message: v1::Attempt) -> Result<Self, BadField> {
        Ok(Self {
            delivery_id: parse(&message.delivery_id, "delivery_id")?,
            state: v1::DeliveryState::decode(message.state, "state")?,
            reason: non_empty(message.reason),
            detail: message.detail,
            adapter: message.adapter,
            capability_revision: message.capability_revision,
            claimed_at: required_time(message.claim_time, "claim_time")?,
            settled_at: time(message.settle_time),
            turn: if_set(message.turn, "turn")?,
            turn_changed_at: time(message.turn_change_time),
            resolved_by: non_empty(message.resolved_by),
        })
    }
}

impl From<Continuation> for v1::Continuation {
    fn from(record: Continuation) -> Self {
        Self {
            continuation_id: record.id.to_string(),
            job_id: record.job_id.to_string(),
            conversation: Some(record.conversation.into()),
            only_on_failure: record.only_on_failure,
            record_only: record.record_only,
            group: text_or_empty(record.group),
            fail_fast: record.fail_fast,
            state: v1::ContinuationState::encode(record.state),
            reason: record.reason.unwrap_or_default(),
            detail: record.detail,
            cancel_requested: record.cancel_requested,
            registered_by: record.registered_by,
            job_version: record.job_version.unwrap_or_default(),
            create_time: Some(from_time(record.created_at)),
            update_time: Some(from_time(record.updated_at)),
            due_time: record.due_at.map(from_time),
            attempts: all(record.attempts),
            ready_time: record.ready_at.map(from_time),
            trace: record.trace.map(Into::into),
        }
    }
}

impl TryFrom<v1::Continuation> for Continuation {
    type Error = BadField;

    fn try_from(message: v1::Continuation) -> Result<Self, BadField> {
        Ok(Self {
            id: parse(&message.continuation_id, "continuation_id")?,
            job_id: parse(&message.job_id, "job_id")?,
            conversation: required(message.conversation, "conversation")?,
            only_on_failure: message.only_on_failure,
            record_only: message.record_only,
            group: optional(&message.group, "group")?,
            fail_fast: message.fail_fast,
            state: v1::ContinuationState::decode(message.state, "state")?,
            reason: non_empty(message.reason),
            detail: message.detail,
            cancel_requested: message.cancel_requested,
            registered_by: message.registered_by,
            job_version: (message.job_version != 0).then_some(message.job_version),
            created_at: required_time(message.create_time, "create_time")?,
            updated_at: required_time(message.update_time, "update_time")?,
            due_at: time(message.due_time),
            attempts: items(message.attempts, "attempts", usize::MAX)?,
            ready_at: time(message.ready_time),
            trace: crate::trace::read(message.trace),
        })
    }
}
