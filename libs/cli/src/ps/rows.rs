//! The jobs that are running, have just ended, or still owe a wake.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use wakeline_client::{
    Client, Continuation, ContinuationFilter, ContinuationState, Job, JobFilter, JobId, PageRequest,
};
use wakeline_runner::{Spool, reading::Logs};

use crate::{Globals, project};

const MOST_ROWS: usize = 50;
/// Each call counts against the tenant's quota.
const AT_ONCE: usize = 4;

pub struct Listing {
    pub rows: Vec<Row>,
    pub is_whole: bool,
}

pub struct Row {
    pub job: Job,
    /// Absent if the dispatcher did not say.
    pub wakes: Option<Vec<Continuation>>,
    pub project: PathBuf,
    pub last_line: Option<String>,
}

impl Listing {
    /// Lists go by when a job began, so an old one that ends would drop out if it were not `followed`.
    pub async fn gather(
        client: &Client,
        recent: Duration,
        followed: &BTreeSet<JobId>,
        globals: &Globals,
    ) -> Result<Self> {
        use ContinuationState::*;
        let brief = client.clone().with_timeout(Duration::from_secs(2));
        let states = vec![Pending, Claimed, DeliveryUnknown, Failed];
        let a_screenful = || PageRequest::first(MOST_ROWS as u32);
        let (open, newest, unsettled) = tokio::join!(
            client.jobs(JobFilter::open(), a_screenful()),
            client.jobs(JobFilter::default(), PageRequest::first(PageRequest::LARGEST)),
            brief.continuations(ContinuationFilter { states, ..Default::default() }, a_screenful()),
        );
        let (open, can_see_wakes) = (open?, unsettled.is_ok());
        let owing = unsettled.iter().flat_map(|page| &page.items).filter(|wake| !wake.record_only);
        let owing = BTreeSet::from_iter(owing.map(|wake| wake.job_id));
        let listed = open.items.into_iter().chain(newest?.items);
        let mut jobs = BTreeMap::from_iter(listed.map(|job| (job.id, job)));
        let unlisted = Vec::from_iter(owing.union(followed).filter(|id| !jobs.contains_key(id)));
        let read: Vec<_> =
            stream::iter(unlisted).map(|id| client.job(*id)).buffered(AT_ONCE).collect().await;
        jobs.extend(read.into_iter().flatten().map(|job| (job.id, job)));

        let now = chrono::Utc::now();
        let is_shown = |job: &Job| {
            job.parent.is_none()
                && (owing.contains(&job.result().id)
                    || owing.contains(&job.id)
                    || job
                        .ended_at
                        .is_none_or(|at| (now - at).to_std().unwrap_or_default() < recent))
        };
        let mut jobs = Vec::from_iter(jobs.into_values().filter(is_shown));
        jobs.sort_by_key(|job| {
            (job.state.is_final(), Reverse(job.ended_at), Reverse(job.created_at))
        });
        let is_whole = jobs.len() <= MOST_ROWS && open.next_token.is_none();
        jobs.truncate(MOST_ROWS);
        let spool = globals.spool_if_any()?;
        let row = |job| Row::of(job, &brief, can_see_wakes, spool.as_ref());
        let rows = stream::iter(jobs).map(row).buffered(AT_ONCE).try_collect().await?;
        Ok(Self { rows, is_whole })
    }
}

impl Row {
    async fn of(
        job: Job,
        client: &Client,
        can_see_wakes: bool,
        spool: Option<&Spool>,
    ) -> Result<Self> {
        let its_own = ContinuationFilter { job_id: Some(job.result().id), ..Default::default() };
        let wakes = match can_see_wakes {
            true => client.continuations(its_own, PageRequest::default()).await.ok(),
            false => None,
        };
        let spool = spool.filter(|spool| job.runner_id.as_ref() == Some(spool.runner_id()));
        let folder = Path::new(&job.folder);
        let project = if spool.is_some() { project::around(folder) } else { folder.to_owned() };
        let on_disk = match spool {
            Some(spool) if spool.shows_output(job.id)? => Logs::on_disk(job.id, Some(spool))?.ok(),
            _ => None,
        };
        let logs = match on_disk {
            None if job.state.is_final() => {
                client.job(job.id).await.ok().and_then(|whole| Logs::of(&whole, None).ok())
            }
            logs => logs,
        };
        let last_line = logs.map_or(Ok(None), |logs| logs.last_line())?;
        Ok(Self { job, wakes: wakes.map(|page| page.items), project, last_line })
    }
}
