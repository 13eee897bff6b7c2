//! Reading jobs.

use std::collections::{BTreeSet, HashMap};

use uuid::Uuid;
use wakeline_domain::{Job, JobNote, Parent, Timestamp};
use wakeline_proto::v1;
use wakeline_store::{
    Batch, Database, OutcomeColumns, StoreError, Tx, column, decode, optional, parsed, sql,
};

use super::news;
use crate::keys::JobRef;

pub struct JobRow {
    pub tenant: String,
    pub id: Uuid,
    pub key: String,
    pub label: String,
    pub command: String,
    pub execution_id: Option<String>,
    pub runner_id: Option<String>,
    pub version: i64,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub stop_requested_at: Option<Timestamp>,
    pub stop_requested_by: String,
    pub trace: Option<String>,
    pub folder: String,
    pub parent_id: Option<Uuid>,
    pub news_kind: Option<String>,
    pub check_ins: Vec<Uuid>,
    pub state: String,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub reason: String,
    pub detail: String,
    pub duration_ms: Option<i64>,
    pub evidence: Option<Vec<u8>>,
    pub notes: Option<Vec<(Timestamp, Vec<u8>)>>,
}

impl JobRow {
    pub fn possible_news(&self) -> Result<Vec<news::Sought>, StoreError> {
        let job = (parsed(&self.tenant)?, self.id.into());
        Ok(news::possible(&job, parsed(&self.state)?, &self.check_ins))
    }

    pub fn read(self) -> Result<Job, StoreError> {
        let Self { state, exit_code, signal, reason, detail, duration_ms, .. } = self;
        let (state, outcome) =
            OutcomeColumns { state, exit_code, signal, reason, detail, duration_ms }.read()?;
        let note = |(created_at, outcome): (_, Vec<u8>)| {
            Ok(JobNote { created_at, outcome: decode::<v1::Outcome, _>(&outcome)? })
        };
        Ok(Job {
            id: self.id.into(),
            key: parsed(&self.key)?,
            label: self.label,
            command: self.command,
            state,
            version: self.version.unsigned_abs(),
            execution_id: optional(self.execution_id)?,
            runner_id: optional(self.runner_id)?,
            created_at: self.created_at,
            started_at: self.started_at,
            ended_at: self.ended_at,
            stop_requested_at: self.stop_requested_at,
            stop_requested_by: self.stop_requested_by,
            outcome,
            evidence: self.evidence.as_deref().map(decode::<v1::Evidence, _>).transpose()?,
            message: None,
            notes: self.notes.into_iter().flatten().map(note).collect::<Result<_, StoreError>>()?,
            trace: optional(self.trace)?,
            folder: self.folder,
            parent: Parent::if_known(self.parent_id.map(Into::into), self.news_kind.as_deref()),
            news: Vec::new(),
        })
    }
}

/// The jobs that exist, each with its evidence, message, notes and news.
pub async fn whole_jobs(
    tx: &mut Tx,
    jobs: &BTreeSet<JobRef>,
) -> Result<HashMap<JobRef, Job>, StoreError> {
    let rows = rows_of(tx, jobs).await?;
    let mut news = news_of(tx, &rows).await?;
    let mut jobs = without_news(rows)?;
    for (id, job) in &mut jobs {
        job.news = news.remove(id).unwrap_or_default();
        if let Some(late) = job.late_result() {
            job.message = late.message.clone();
        }
    }
    Ok(jobs)
}

/// The news of each job that has any, whole.
pub async fn news_of(
    tx: &mut Tx,
    jobs: &[JobRow],
) -> Result<HashMap<JobRef, Vec<Job>>, StoreError> {
    let sought = jobs.iter().map(JobRow::possible_news).collect::<Result<Vec<_>, _>>()?;
    let found = news::find(tx, sought.concat()).await?;
    let mut all = HashMap::<_, Vec<Job>>::new();
    if !found.is_empty() {
        for ((tenant, _), job) in without_news(rows_of(tx, &found.into_values().collect()).await?)?
        {
            all.entry((tenant, job.work_id())).or_default().push(job);
        }
    }
    all.values_mut().for_each(|news| news.sort_by_key(|job| job.ended_at));
    Ok(all)
}

async fn rows_of(tx: &mut Tx, jobs: &BTreeSet<JobRef>) -> Result<Vec<JobRow>, StoreError> {
    let (tenants, ids) = (column(jobs, |job| job.0.as_str()), column(jobs, |job| job.1.0));
    Ok(sql!(jobs::read as JobRow, tenants, ids).fetch_all(&mut **tx).await?)
}

fn without_news(rows: Vec<JobRow>) -> Result<HashMap<JobRef, Job>, StoreError> {
    let whole = |row: JobRow| {
        let tenant = parsed(&row.tenant)?;
        let mut job = row.read()?;
        job.message = job.envelope().as_ref().map(wakeline_evidence::render_job);
        Ok(((tenant, job.id), job))
    };
    rows.into_iter().map(whole).collect()
}

pub struct ReadJobs(pub Database);

impl Batch for ReadJobs {
    type Item = JobRef;
    type Output = Option<Job>;

    async fn run(&self, wanted: &[JobRef]) -> Result<Vec<Option<Job>>, StoreError> {
        let mut tx = self.0.begin().await?;
        let jobs = whole_jobs(&mut tx, &wanted.iter().cloned().collect()).await?;
        tx.commit().await?;
        Ok(wanted.iter().map(|job| jobs.get(job).cloned()).collect())
    }
}
