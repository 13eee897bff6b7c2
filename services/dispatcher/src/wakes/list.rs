//! A page of a tenant's continuations.

use std::collections::BTreeSet;

use wakeline_domain::{
    Continuation, ContinuationFilter, ContinuationState, IdPrefix, JobId, Page, Tenant,
    advice::Trouble,
};
use wakeline_store::{Database, Paging, StoreError, column, interval, sql};

use super::read::RecordRow;

pub async fn page(
    database: &Database,
    tenant: &Tenant,
    filter: &ContinuationFilter,
    paging: &Paging,
) -> Result<Page<Continuation>, StoreError> {
    let states = if filter.states.is_empty() { ContinuationState::ALL } else { &filter.states };
    let (before_time, before_id) = paging.before();
    let (first_id, last_id) = Paging::ids(filter.id_prefix.as_ref());
    let (first_delivery, last_delivery) =
        filter.delivery_id_prefix.as_ref().map(IdPrefix::range).unzip();
    macro_rules! rows_of {
        ($statement:ident $(, $name:ident = $value:expr)*) => {
            database.fetch(sql!(
                continuations::$statement as RecordRow,
                tenant = tenant.as_str(),
                before_time,
                before_id,
                first_id,
                last_id,
                most = paging.rows(),
                states = column(BTreeSet::from_iter(states), |state| state.as_str()),
                job_id = filter.job_id.map(|job| job.0),
                host = filter.host.as_ref().map(|host| host.as_str()),
                conversation_id = filter.conversation_id.as_ref().map(|id| id.as_str()),
                trace_id = filter.trace_id.as_ref().map(|id| id.as_str()),
                first_delivery,
                last_delivery,
                only_troubled_turns = filter.only_troubled_turns,
                $($name = $value,)*
            ))
        };
    }
    let rows = match filter {
        ContinuationFilter { job_id: Some(_), .. } => rows_of!(list_of_job).await?,
        ContinuationFilter { host: Some(_), conversation_id: Some(_), .. } => {
            rows_of!(list_of_conversation).await?
        }
        ContinuationFilter { conversation_id: Some(_), .. } => {
            rows_of!(list_of_conversation_on_any_host).await?
        }
        ContinuationFilter { id_prefix: Some(_), .. } => rows_of!(list_by_id).await?,
        ContinuationFilter { delivery_id_prefix: Some(_), .. } => {
            rows_of!(list_of_delivery).await?
        }
        ContinuationFilter { trace_id: Some(_), .. } => rows_of!(list_of_trace).await?,
        _ if filter.only_troubled_turns => {
            rows_of!(
                list_with_troubled_turns,
                queued_within = interval(Trouble::QUEUE_IS_NEWS_FOR),
                errored_within = interval(Trouble::ERROR_IS_NEWS_FOR)
            )
            .await?
        }
        ContinuationFilter { host: Some(_), .. } => rows_of!(list_of_host).await?,
        _ => rows_of!(list_by_state).await?,
    };
    let records = rows.into_iter().map(RecordRow::read).collect::<Result<_, _>>()?;
    Ok(paging.page(records, |record: &Continuation| (record.created_at, record.id.0)))
}

pub async fn read_open_work(
    database: Database,
    tenant: Tenant,
    latest: JobId,
) -> Result<(), StoreError> {
    let read = sql!(continuations::touch_open, tenant = tenant.as_str(), job_id = latest.0);
    database.execute(read).await.map(drop)
}
