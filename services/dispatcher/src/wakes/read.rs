//! Reading continuations, with their attempts and what they wait for.

use std::collections::{BTreeSet, HashMap};

use uuid::Uuid;
use wakeline_domain::{
    Attempt, Continuation, ContinuationState, Conversation, Reason, Timestamp, Turn,
};
use wakeline_store::{Batch, Database, StoreError, column, optional, parsed, sql};

use crate::keys::ContinuationRef;

/// The turn, and who resolved the delivery. Nested, because a record has at most nine fields.
type Aftermath = (Option<String>, String, Option<Timestamp>, Option<String>);
type AttemptRow =
    (Uuid, String, Option<String>, String, String, i64, Timestamp, Option<Timestamp>, Aftermath);

pub struct RecordRow {
    pub tenant: String,
    pub id: Uuid,
    pub job_id: Uuid,
    pub host: String,
    pub conversation_id: String,
    pub only_on_failure: bool,
    pub registered_by: String,
    pub state: String,
    pub reason: Option<String>,
    pub detail: String,
    pub job_version: Option<i64>,
    pub owed_cancel: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub due_at: Option<Timestamp>,
    pub record_only: bool,
    pub pending_since: Option<Timestamp>,
    pub trace: Option<String>,
    pub group_name: Option<String>,
    pub fail_fast: bool,
    pub withheld_for: Option<String>,
    pub is_paused: bool,
    pub host_is_attached: bool,
    pub obstacles: Option<Obstacles>,
    pub attempts: Vec<AttemptRow>,
}

/// Whether another delivery holds the conversation; and its session's runtime, what that makes wakes
/// wait for, and whether it is attached.
type Obstacles = (bool, Option<String>, Option<String>, Option<bool>);

fn waiting_for((_, runtime, what, is_attached): Obstacles) -> Option<(Reason, String)> {
    let (runtime, is_attached) = runtime.zip(is_attached)?;
    Some(match what.as_deref() {
        _ if !is_attached => {
            (Reason::HostOffline, format!("its session's runtime, {runtime}, is not attached"))
        }
        Some("turn") => (Reason::Busy, "a turn is running in its session".into()),
        Some("close") => (Reason::Busy, "its session is being closed".into()),
        Some(_) => (Reason::Busy, format!("its session's runtime, {runtime}, is fenced")),
        None => return None,
    })
}

impl RecordRow {
    pub fn read(self) -> Result<Continuation, StoreError> {
        let state = parsed(&self.state)?;
        let is_held = self.obstacles.as_ref().is_some_and(|obstacles| obstacles.0);
        let (reason, detail) = match (state, self.reason) {
            _ if self.is_paused => (Some(Reason::Paused.to_string()), String::new()),
            _ if self.withheld_for.is_some() => (self.withheld_for, String::new()),
            (ContinuationState::Pending, _) if !self.host_is_attached => {
                (Some(Reason::HostOffline.to_string()), String::new())
            }
            (_, None) if let Some((reason, detail)) = self.obstacles.and_then(waiting_for) => {
                (Some(reason.to_string()), detail)
            }
            (ContinuationState::Pending, None) if is_held => {
                (Some(Reason::EarlierDelivery.to_string()), String::new())
            }
            (ContinuationState::Pending, None) => {
                (Some(Reason::Gathering.to_string()), self.detail)
            }
            (_, stored) => (stored, self.detail),
        };
        let (host, id) = (parsed(&self.host)?, parsed(&self.conversation_id)?);
        Ok(Continuation {
            id: self.id.into(),
            job_id: self.job_id.into(),
            conversation: Conversation { host, id },
            only_on_failure: self.only_on_failure,
            record_only: self.record_only,
            group: optional(self.group_name)?,
            fail_fast: self.fail_fast,
            state,
            reason,
            detail,
            cancel_requested: self.owed_cancel.is_some(),
            registered_by: self.registered_by,
            job_version: self.job_version.map(i64::unsigned_abs),
            created_at: self.created_at,
            updated_at: self.updated_at,
            due_at: self.due_at.filter(|_| state == ContinuationState::Pending && !self.is_paused),
            attempts: self.attempts.into_iter().map(attempt).collect::<Result<_, _>>()?,
            ready_at: self.pending_since,
            trace: optional(self.trace)?,
        })
    }
}

fn attempt(row: AttemptRow) -> Result<Attempt, StoreError> {
    let (id, state, reason, detail, adapter, revision, claimed_at, settled_at, aftermath) = row;
    let (turn_state, turn_detail, turn_changed_at, resolved_by) = aftermath;
    Ok(Attempt {
        delivery_id: id.into(),
        state: parsed(&state)?,
        reason,
        detail,
        adapter,
        capability_revision: revision as u32,
        claimed_at,
        settled_at,
        turn: optional(turn_state)?.map(|state| Turn { state, detail: turn_detail }),
        turn_changed_at,
        resolved_by,
    })
}

pub struct ReadContinuations(pub Database);

impl Batch for ReadContinuations {
    type Item = ContinuationRef;
    type Output = Option<Continuation>;

    async fn run(&self, wanted: &[ContinuationRef]) -> Result<Vec<Self::Output>, StoreError> {
        let distinct: BTreeSet<_> = wanted.iter().collect();
        let read = sql!(
            continuations::read as RecordRow,
            tenants = column(&distinct, |one| one.0.as_str()),
            ids = column(&distinct, |one| one.1.0),
        );
        let rows = self.0.fetch(read).await?;
        let keyed = |row: RecordRow| Ok(((parsed(&row.tenant)?, row.id.into()), row.read()?));
        let found: HashMap<ContinuationRef, _> =
            rows.into_iter().map(keyed).collect::<Result<_, StoreError>>()?;
        Ok(wanted.iter().map(|one| found.get(one).cloned()).collect())
    }
}
