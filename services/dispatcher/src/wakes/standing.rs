//! Reading and writing the part of a continuation that the domain's transitions work on.

use std::time::Duration;

use uuid::Uuid;
use wakeline_domain::{Reason, Standing, Tenant};
use wakeline_server::ApiError;
use wakeline_store::{Database, StoreError, Tx, column, interval, optional, parsed, sql};

use crate::keys::{ContinuationRef, ConversationRef};

pub struct StandingRow {
    pub state: String,
    pub reason: Option<String>,
    pub attempts_spent: i32,
    pub owed_cancel: Option<String>,
}

impl StandingRow {
    pub fn read(self) -> Result<Standing, StoreError> {
        Ok(Standing {
            state: parsed(&self.state)?,
            reason: optional(self.reason)?,
            attempts_spent: self.attempts_spent.unsigned_abs(),
            owed_cancel: optional(self.owed_cancel)?,
        })
    }
}

/// The next standing of a locked continuation.
pub struct Update {
    pub continuation: ContinuationRef,
    pub standing: Standing,
    pub detail: String,
    /// Set if it is now pending.
    pub due_in: Option<Duration>,
}

pub async fn write(tx: &mut Tx, updates: &[Update]) -> Result<(), StoreError> {
    if updates.is_empty() {
        return Ok(());
    }
    sql!(
        continuations::set_standings,
        tenants = column(updates, |update| update.continuation.0.as_str()),
        ids = column(updates, |update| update.continuation.1.0),
        states = column(updates, |update| update.standing.state.as_str()),
        reasons = column(updates, |update| update.standing.reason.map(Reason::as_str)),
        attempts_spent = column(updates, |update| update.standing.attempts_spent as i32),
        owed_cancels = column(updates, |update| update.standing.owed_cancel.map(Reason::as_str)),
        details = column(updates, |update| update.detail.as_str()),
        due_in = column(updates, |update| update.due_in.map(interval)),
    )
    .execute(&mut **tx)
    .await?;
    Ok(())
}

struct Row {
    id: Uuid,
    state: String,
    reason: Option<String>,
    attempts_spent: i32,
    owed_cancel: Option<String>,
    detail: String,
}

impl Row {
    /// `None` if the transition changes nothing.
    fn update<E: From<StoreError>>(
        self,
        tenant: &Tenant,
        by: &str,
        transition: impl FnOnce(Standing) -> Result<Standing, E>,
    ) -> Result<Option<Update>, E> {
        let Self { state, reason, attempts_spent, owed_cancel, .. } = self;
        let before = StandingRow { state, reason, attempts_spent, owed_cancel }.read()?;
        let standing = transition(before)?;
        Ok((standing != before).then(|| Update {
            continuation: (tenant.clone(), self.id.into()),
            standing,
            detail: if standing.state == before.state {
                self.detail
            } else {
                format!("asked for by {by}")
            },
            due_in: standing.is_pending().then_some(Duration::ZERO),
        }))
    }
}

/// Cancels a conversation's open continuations.
pub async fn reset(
    tx: &mut Tx,
    (tenant, conversation): &ConversationRef,
    by: &str,
) -> Result<(), StoreError> {
    let rows = sql!(
        continuations::lock_open_of_conversation as Row,
        tenant = tenant.as_str(),
        host = conversation.host.as_str(),
        conversation_id = conversation.id.as_str(),
    )
    .fetch_all(&mut **tx)
    .await?;
    let cancel = |now: Standing| Ok(now.cancel(Reason::ConversationReset).unwrap_or(now));
    let updates = rows.into_iter().filter_map(|row| row.update(tenant, by, cancel).transpose());
    write(tx, &updates.collect::<Result<Vec<_>, StoreError>>()?).await
}

/// Applies a person's transition under the row's lock, which is what orders it against a claim.
pub async fn steer(
    database: &Database,
    continuation: &ContinuationRef,
    by: &str,
    transition: impl FnOnce(Standing) -> Result<Standing, ApiError>,
) -> Result<(), ApiError> {
    let mut tx = database.begin().await?;
    let row =
        sql!(continuations::lock as Row, tenant = continuation.0.as_str(), id = continuation.1.0)
            .fetch_optional(&mut *tx)
            .await?;
    let row = row.ok_or(ApiError::ContinuationNotFound(continuation.1));
    let decided = row.and_then(|row| row.update(&continuation.0, by, transition));
    if let Ok(update) = &decided {
        write(&mut tx, update.as_slice()).await?;
    }
    tx.commit().await?;
    decided.map(drop)
}
