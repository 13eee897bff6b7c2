//! A page of a tenant's jobs.

use wakeline_domain::{Job, JobFilter, JobId, JobState, Page, Tenant};
use wakeline_store::{Database, Paging, StoreError, column, sql};

use super::read::{JobRow, news_of};

pub async fn page(
    database: &Database,
    tenant: &Tenant,
    filter: &JobFilter,
    paging: &Paging,
) -> Result<Page<Job>, StoreError> {
    let (before_time, before_id) = paging.before();
    let (first_id, last_id) = Paging::ids(filter.id_prefix.as_ref());
    let mut tx = database.begin().await?;
    macro_rules! rows_of {
        ($statement:ident) => {
            sql!(
                jobs::$statement as JobRow,
                tenant = tenant.as_str(),
                before_time,
                before_id,
                first_id,
                last_id,
                most = paging.rows(),
                states = column(&filter.states, |state| state.as_str()),
                key = filter.key.as_ref().map(|key| key.as_str()),
                runner_id = filter.open_on_runner.as_ref().map(|runner| runner.as_str()),
                host = filter.conversation.as_ref().map(|one| one.host.as_str()),
                conversation_id = filter.conversation.as_ref().map(|one| one.id.as_str()),
                text = filter.text.as_ref().map(|text| text.as_str()),
                label = filter.label.as_ref().map(|label| label.as_str()),
                folder = filter.folder.as_ref().map(|folder| folder.as_str()),
                trace_id = filter.trace_id.as_ref().map(|id| id.as_str()),
                with_news = filter.key.is_some() || filter.id_prefix.is_some(),
            )
            .fetch_all(&mut *tx)
            .await?
        };
    }
    let is_by_name = filter.text.is_some() || filter.label.is_some() || filter.folder.is_some();
    let is_common = |state: &JobState| matches!(state, JobState::Succeeded | JobState::Failed);
    let has_rare_states = !filter.states.is_empty() && !filter.states.iter().any(is_common);
    let rows = match filter {
        JobFilter { key: Some(_), .. } => rows_of!(list_by_key),
        JobFilter { open_on_runner: Some(_), .. } => rows_of!(list_on_runner),
        JobFilter { conversation: Some(_), .. } => rows_of!(list_of_conversation),
        JobFilter { id_prefix: Some(_), .. } => rows_of!(list_by_id),
        JobFilter { trace_id: Some(_), .. } => rows_of!(list_of_trace),
        _ if is_by_name && !has_rare_states => rows_of!(list_by_name),
        _ if filter.states.is_empty() => rows_of!(list_by_age),
        _ => rows_of!(list_by_state),
    };
    let mut news = news_of(&mut tx, &rows).await?;
    tx.commit().await?;
    let mut jobs = rows.into_iter().map(JobRow::read).collect::<Result<Vec<_>, _>>()?;
    let as_listed = |job| Job { evidence: None, message: None, notes: Vec::new(), ..job };
    for job in &mut jobs {
        let own = news.remove(&(tenant.clone(), job.id));
        job.news = own.into_iter().flatten().map(as_listed).collect();
    }
    Ok(paging.page(jobs, |job: &Job| (job.created_at, job.id.0)))
}

/// Wakes too, since a job's end moves them on whether or not a dispatcher ever claims them.
pub async fn read_open_work(
    database: Database,
    tenant: Tenant,
    latest: JobId,
) -> Result<(), StoreError> {
    let (tenant, job_id) = (tenant.as_str(), latest.0);
    let mut tx = database.begin().await?;
    sql!(job_leases::touch, tenant, job_id).execute(&mut *tx).await?;
    sql!(continuations::touch_open, tenant, job_id).execute(&mut *tx).await?;
    tx.commit().await
}
