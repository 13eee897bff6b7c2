//! Asking for closes, and recording those that did not happen. The cache only decides when to ask.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use sqlx::postgres::types::PgInterval;
use tokio::time::{Instant, sleep};
use uuid::Uuid;
use wakeline_domain::{CloseRefusal, Closing, Session, SessionState, close_delay, held_by};
use wakeline_server::ApiError;
use wakeline_store::{StoreError, Tx, column, in_time, interval, sql};

use super::read;
use crate::{SessionTimings, keys::ConversationRef, replica::Replica, runtimes::channels::Channel};

/// Of one runtime in one round, so that its agent is not swamped.
const IDLE_AT_ONCE: i64 = 128;
const NO_ANSWER: &str = "its runtime did not answer the close in time";
const GLANCE: Duration = Duration::from_millis(25);

/// The wait after each count of failures, from one. The last stands for all later ones.
fn delays(replica: &Replica) -> Vec<PgInterval> {
    let backoff = replica.timings.close_backoff();
    (1..=32).map(|failures| interval(close_delay(failures, backoff))).collect()
}

/// The search for idle sessions reads them all, and 15 s is nothing in an idle timeout.
pub fn idle_period(timings: &SessionTimings) -> Duration {
    Duration::from_secs(15).min(timings.idle_timeout / 4)
}

/// Asks this replica's runtimes to close the sessions that nothing has held for long enough.
pub async fn ask_idle(replica: Arc<Replica>) -> Result<(), StoreError> {
    let mut channels = replica.channels.all();
    channels.retain(|channel| channel.may_close_idle());
    if channels.is_empty() {
        return Ok(());
    }
    let ask = sql!(
        sessions::ask_idle_to_close,
        tenants = column(&channels, |channel| channel.tenant()),
        runtime_ids = column(&channels, |channel| channel.runtime_id()),
        channel_ids = column(&channels, |channel| channel.id),
        idle_timeout = interval(replica.timings.idle_timeout),
        deadline = interval(replica.timings.close_deadline),
        most = IDLE_AT_ONCE,
    );
    if in_time(async { replica.database().await?.execute(ask).await }).await? > 0 {
        replica.orders_changed.notify_one();
    }
    Ok(())
}

pub async fn lapse(replica: &Replica) -> Result<(), StoreError> {
    let lapse = sql!(sessions::lapse_closes, problem = NO_ANSWER, delays = delays(replica));
    let lapsed = replica.database().await?.fetch(lapse).await?;
    replica.due.announce(BTreeSet::from_iter(lapsed.into_iter().map(|it| (it.tenant, it.host))));
    Ok(())
}

pub async fn record_refusals(
    replica: &Replica,
    channel: &Channel,
    refusals: &[CloseRefusal],
) -> Result<(), StoreError> {
    let problem = |refusal: &CloseRefusal| match held_by(&refusal.holds) {
        Some(holds) => crate::replica::detail(&holds),
        None if refusal.detail.is_empty() => "its runtime gave no reason".into(),
        None => crate::replica::detail(&refusal.detail),
    };
    let refuse = sql!(
        sessions::refuse_closes,
        tenant = channel.tenant(),
        runtime_id = channel.runtime_id(),
        close_ids = column(refusals, |refusal| refusal.id.0),
        have_failed = column(refusals, |refusal| refusal.failed),
        problems = column(refusals, problem),
        delays = delays(replica),
    );
    let kept = replica.database().await?.fetch(refuse).await?;
    replica.due.announce_some(
        channel.tenant(),
        channel.host.as_str(),
        kept.into_iter().map(|it| it.id).collect(),
    );
    Ok(())
}

/// A person's close: asks, and waits for what comes of it.
pub async fn request(
    replica: &Replica,
    conversation: &ConversationRef,
    force: bool,
    by: &str,
) -> Result<Closing, ApiError> {
    let (load_id, asked) = in_time(ask(replica, conversation, force, by)).await?;
    if let Some(refused) = asked {
        return Ok(refused);
    }
    replica.orders_changed.notify_one();
    let (began, deadline) = (Instant::now(), replica.timings.close_deadline);
    loop {
        let found = in_time(read::session(replica, conversation)).await?;
        let is_gone = found.load_id != load_id || found.session.state == SessionState::Closed;
        if !found.is_asked || found.load_id != load_id || began.elapsed() >= deadline {
            let problem = if found.is_asked { NO_ANSWER } else { &found.session.close_problem };
            let problem = (!is_gone).then(|| problem.to_owned());
            return Ok(Closing { problem, session: found.session });
        }
        let glance = sleep((began.elapsed() / 4).clamp(GLANCE, 10 * GLANCE));
        replica.context.stopping.run_until_cancelled(glance).await.ok_or(ApiError::ShuttingDown)?;
    }
}

/// Gives the load that is meant, and the refusal if the service's own holds make one.
async fn ask(
    replica: &Replica,
    conversation: &ConversationRef,
    force: bool,
    by: &str,
) -> Result<(Uuid, Option<Closing>), ApiError> {
    let mut tx = replica.begin().await?;
    let found = read::find(&mut tx, replica, conversation).await?;
    let found = found.ok_or_else(|| ApiError::SessionNotFound(conversation.1.clone()));
    let outcome = match found {
        Ok(read::Found { session, load_id, activity, .. }) => {
            let own = session.binding_holds().any(|hold| !hold.category().is_reported());
            let problem = held_by(session.binding_holds()).filter(|_| own && !force);
            if problem.is_none() {
                order(&mut tx, replica, conversation, &session, (load_id, activity), force, by)
                    .await?;
            }
            Ok((load_id, problem.is_some().then_some(Closing { problem, session })))
        }
        Err(error) => Err(error),
    };
    tx.commit().await?;
    outcome
}

async fn order(
    tx: &mut Tx,
    replica: &Replica,
    (tenant, conversation): &ConversationRef,
    session: &Session,
    (load_id, activity): (Uuid, i64),
    force: bool,
    by: &str,
) -> Result<(), StoreError> {
    let (tenant, host, id) =
        (tenant.as_str(), conversation.host.as_str(), conversation.id.as_str());
    let (runtime_id, deadline) =
        (session.runtime_id.as_str(), interval(replica.timings.close_deadline));
    let statement = match session.state {
        SessionState::Orphaned => {
            sql!(sessions::release_orphan, tenant, host, id, runtime_id, load_id)
        }
        _ if force => sql!(sessions::force_close, tenant, host, id, runtime_id, load_id),
        _ => {
            sql!(sessions::ask_to_close, tenant, host, id, runtime_id, load_id, activity, deadline)
        }
    };
    statement.execute(&mut **tx).await?;
    if force {
        sql!(conversations::pause_for_close, tenant, host, id, by).execute(&mut **tx).await?;
    }
    Ok(())
}
