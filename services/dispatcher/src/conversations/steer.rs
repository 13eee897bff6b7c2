//! What a person or a host may do to a whole conversation.

use wakeline_domain::{Conversation, ConversationId, ConversationStatus};
use wakeline_server::{ApiError, Context};
use wakeline_store::{StoreError, Tx, sql};

use super::gate;
use crate::{keys::ConversationRef, wakes::standing};

pub enum Steer {
    Pause,
    Resume,
    Reset,
    Succeed(ConversationId),
}

pub async fn status(
    context: &Context,
    conversation: &ConversationRef,
) -> Result<ConversationStatus, StoreError> {
    let mut tx = context.database.begin().await?;
    let row = load(&mut tx, context, conversation).await?;
    tx.commit().await?;
    row.read(conversation.1.clone(), context.timings.budget())
}

pub async fn apply(
    context: &Context,
    conversation: &ConversationRef,
    how: &Steer,
    by: &str,
) -> Result<ConversationStatus, ApiError> {
    let successor = match how {
        Steer::Succeed(id) => Some(Conversation { id: id.clone(), ..conversation.1.clone() }),
        _ => None,
    };
    let successor = successor.map(|successor| (conversation.0.clone(), successor));
    let touched = Vec::from_iter([conversation].into_iter().chain(&successor));

    let mut tx = context.database.begin().await?;
    gate::lock(&mut tx, &touched.iter().copied().collect()).await?;
    let before = load(&mut tx, context, conversation).await?;
    let (tenant, host, id) =
        (conversation.0.as_str(), conversation.1.host.as_str(), conversation.1.id.as_str());
    match (how, before.successor_id.as_deref()) {
        (Steer::Pause | Steer::Resume, Some(id)) => {
            tx.rollback().await?;
            return Err(ApiError::HasSuccessor(wakeline_store::parsed(id)?));
        }
        (Steer::Pause, None) => {
            _ = sql!(conversations::pause, tenant, host, id, by).execute(&mut *tx).await?
        }
        (Steer::Resume, None) => {
            _ = sql!(conversations::resume, tenant, host, id).execute(&mut *tx).await?
        }
        (Steer::Reset, _) => {
            sql!(conversations::reset, tenant, host, id).execute(&mut *tx).await?;
            standing::reset(&mut tx, conversation, by).await?;
        }
        // A repeat must not undo what the successor has done since.
        (Steer::Succeed(id), Some(named)) if id.as_str() == named => {}
        (Steer::Succeed(successor), _) => {
            let (successor_id, paused_at, turns) =
                (successor.as_str(), before.paused_at, &before.turns);
            let paused_by = before.paused_by.as_deref().unwrap_or_default();
            sql!(
                conversations::succeed,
                tenant,
                host,
                id,
                successor_id,
                paused_at,
                paused_by,
                turns
            )
            .execute(&mut *tx)
            .await?;
        }
    }
    let mut statuses = gate::enforce(&mut tx, context.timings.budget(), &touched).await?;
    tx.commit().await?;
    Ok(statuses.swap_remove(0))
}

async fn load(
    tx: &mut Tx,
    context: &Context,
    conversation: &ConversationRef,
) -> Result<gate::GateRow, StoreError> {
    Ok(gate::load(tx, context.timings.budget(), &[conversation]).await?.swap_remove(0))
}
