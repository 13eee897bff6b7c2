//! Holding a conversation's wakes back, letting them go, and passing them to its successor.
//!
//! A claim only notices that a gate is shut. What follows from that is decided here, under the
//! conversation's lock, so that no wake is parked just after a resume.

use std::collections::BTreeSet;

use wakeline_domain::{Budget, Conversation, ConversationStatus, Gate, Reason, Timestamp};
use wakeline_server::Context;
use wakeline_store::{StoreError, Tx, column, optional, sql};

use super::succession;
use crate::keys::{ConversationRef, columns_of};

pub struct GateRow {
    pub paused_at: Option<Timestamp>,
    pub paused_by: Option<String>,
    pub successor_id: Option<String>,
    pub host_offline: bool,
    pub now: Timestamp,
    /// When its latest turns began.
    pub turns: Vec<Timestamp>,
}

impl GateRow {
    pub fn read(
        self,
        conversation: Conversation,
        budget: Budget,
    ) -> Result<ConversationStatus, StoreError> {
        Ok(ConversationStatus {
            conversation,
            paused_at: self.paused_at,
            paused_by: self.paused_by.unwrap_or_default(),
            budget_returns_at: budget.returns_at(self.turns, self.now),
            successor: optional(self.successor_id)?,
            host_offline: self.host_offline,
        })
    }
}

/// One for each conversation, in order.
pub async fn load(
    tx: &mut Tx,
    budget: Budget,
    conversations: &[&ConversationRef],
) -> Result<Vec<GateRow>, StoreError> {
    let [tenants, hosts, ids] = columns_of(conversations.iter().copied());
    let most_turns = budget.turns_to_know().cast_signed();
    let rows = sql!(conversations::gates as GateRow, tenants, hosts, ids, most_turns);
    Ok(rows.fetch_all(&mut **tx).await?)
}

/// Locks the conversations in key order, making the rows that are missing.
pub async fn lock(tx: &mut Tx, all: &BTreeSet<&ConversationRef>) -> Result<(), StoreError> {
    let [tenants, hosts, ids] = columns_of(all.iter().copied());
    sql!(conversations::lock, tenants, hosts, ids).execute(&mut **tx).await?;
    Ok(())
}

/// Looks again at conversations that a claim found shut.
pub async fn review(context: &Context, shut: &[ConversationRef]) -> Result<(), StoreError> {
    if shut.is_empty() {
        return Ok(());
    }
    let shut = BTreeSet::from_iter(shut);
    let mut tx = context.database.begin().await?;
    lock(&mut tx, &shut).await?;
    enforce(&mut tx, context.timings.budget(), &Vec::from_iter(shut)).await?;
    tx.commit().await
}

/// Makes the pending wakes of these conversations, which are locked, agree with their gates.
pub async fn enforce(
    tx: &mut Tx,
    budget: Budget,
    conversations: &[&ConversationRef],
) -> Result<Vec<ConversationStatus>, StoreError> {
    let rows = load(tx, budget, conversations).await?.into_iter().zip(conversations);
    let statuses: Vec<_> =
        rows.map(|(row, one)| row.read(one.1.clone(), budget)).collect::<Result<_, _>>()?;
    let mut holds = Vec::new();
    for (&conversation, status) in conversations.iter().zip(&statuses) {
        match status.gate() {
            Gate::Open => holds.push((conversation, None, None)),
            Gate::Paused => holds.push((conversation, Some(Reason::Paused), None)),
            Gate::OverBudget { until } => {
                holds.push((conversation, Some(Reason::OverBudget), Some(until)));
            }
            Gate::Moved { to } => succession::pass_on(tx, conversation, to).await?,
        }
    }
    let [tenants, hosts, conversation_ids] = columns_of(holds.iter().map(|(one, ..)| *one));
    let reasons = column(&holds, |(_, reason, _)| reason.map(Reason::as_str));
    let untils = column(&holds, |(.., until)| *until);
    sql!(continuations::follow_gates, tenants, hosts, conversation_ids, reasons, untils)
        .execute(&mut **tx)
        .await?;
    Ok(statuses)
}
