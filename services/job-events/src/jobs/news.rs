//! Finding the jobs that are news of others.

use std::collections::HashMap;

use uuid::Uuid;
use wakeline_domain::{JobState, NewsKind, Parent};
use wakeline_store::{StoreError, Tx, column, sql};

use crate::keys::JobRef;

/// A job, and a kind of news that it may have.
pub type Sought = (JobRef, NewsKind);

/// The news that a job may have. Most have none, and cost no statement.
pub fn possible(job: &JobRef, state: JobState, check_ins: &[Uuid]) -> Vec<Sought> {
    let may_have = |kind: &&NewsKind| match kind.is_check_in() {
        true => !check_ins.is_empty(),
        false => state == JobState::Lost,
    };
    NewsKind::ALL.iter().filter(may_have).map(|&kind| (job.clone(), kind)).collect()
}

/// The job that carries each piece of news, if it has come.
pub async fn find(tx: &mut Tx, sought: Vec<Sought>) -> Result<HashMap<Sought, JobRef>, StoreError> {
    if sought.is_empty() {
        return Ok(HashMap::new());
    }
    let rows = sql!(
        jobs::find_by_key,
        tenants = column(&sought, |((tenant, _), _)| tenant.as_str()),
        keys = column(&sought, |&((_, job_id), kind)| Parent { job_id, kind }.news_key()),
    )
    .fetch_all(&mut **tx)
    .await?;
    let found = sought.into_iter().zip(rows).filter_map(|(sought, row)| {
        let news = (sought.0.0.clone(), row.parent_id.and(row.id)?.into());
        Some((sought, news))
    });
    Ok(found.collect())
}
