//! From what a person calls a job to its id.

use std::{env, path::Path};

use anyhow::{Context, Result, bail};
use wakeline_client::{
    Client, Code, Error, IdPrefix, Job, JobFilter, JobId, Page, PageRequest, RunnerId, SearchText,
    limits,
};
use wakeline_evidence::{Secrets, line};

use crate::{Globals, Usage, ids, output::short, project};

/// How far to look, past other machines' jobs, for one of this machine.
const PAGES: usize = 4;

pub struct Finder<'a> {
    client: &'a Client,
    runner: Option<RunnerId>,
    /// The command that lists the jobs.
    ps: String,
}

impl<'a> Finder<'a> {
    pub fn new(client: &'a Client, globals: &Globals) -> Result<Self> {
        Ok(Self {
            client,
            runner: globals.spool_if_any()?.map(|spool| spool.runner_id().clone()),
            ps: globals.hint("ps"),
        })
    }

    /// The job with this id, or else the latest with this label.
    pub async fn named(&self, name: &SearchText) -> Result<JobId> {
        self.by_id_or(name, self.labelled(name)).await?.with_context(|| {
            format!(
                "no job has the label {:?}, or an id that starts so; see `{}`",
                name.as_str(),
                self.ps
            )
        })
    }

    /// This project's latest with the label, or else anybody's.
    pub async fn labelled(&self, label: &SearchText) -> Result<Option<JobId>> {
        let (filter, is_here) = self.where_to_look(label).await?;
        Ok(self.first(filter, |job| !is_here || self.ran_here(job)).await?.map(|job| job.id))
    }

    /// A stop cannot be undone, so a label must name one running job, and of this project.
    pub async fn to_stop(&self, name: &SearchText, shortest_id: usize) -> Result<JobId> {
        let by_label = async {
            let (filter, is_here) = self.where_to_look(name).await?;
            let open = JobFilter { states: JobFilter::open().states, ..filter.clone() };
            let mut open = self.page(&open, PageRequest::first(PageRequest::LARGEST)).await?.items;
            let is_meant = |job: &Job| !is_here || self.ran_here(job);
            open.retain(is_meant);
            let label = name.as_str();
            match &open[..] {
                [] if is_here => Ok(self.first(filter, is_meant).await?.map(|it| it.id)),
                [] => Ok(None),
                [only] if is_here => Ok(Some(only.id)),
                [other, ..] if !is_here => bail!(Usage(format!(
                    "no job of this project has the label {label:?}, so nothing was stopped. Job {} \
                     has it, {}; to stop that, give its id",
                    short(other.id),
                    self.place_of(other)
                ))),
                several => bail!(Usage(format!(
                    "more than one running job has the label {label:?}; give the id of one: {}",
                    Vec::from_iter(several.iter().map(|job| short(job.id))).join(", ")
                ))),
            }
        };
        let found = match name.as_str().len() < shortest_id {
            true => by_label.await?,
            false => self.by_id_or(name, by_label).await?,
        };
        found.with_context(|| {
            format!(
                "no job of this project has the label {:?}, and it is not enough of any job's \
                 id; see `{}`",
                name.as_str(),
                self.ps
            )
        })
    }

    pub async fn latest_of_this_project(&self) -> Result<JobId> {
        let folder = this_project()?;
        let filter = JobFilter { folder: Some(folder.clone()), ..JobFilter::default() };
        let latest = self.first(filter, |job| self.ran_here(job)).await?;
        let none = || format!("no job has run in {folder}; name one from `{}`", self.ps);
        Ok(latest.with_context(none)?.id)
    }

    /// A few letters such as `e2e` could be either, and are a label first.
    async fn by_id_or(
        &self,
        name: &SearchText,
        by_label: impl Future<Output = Result<Option<JobId>>>,
    ) -> Result<Option<JobId>> {
        let Ok(prefix) = name.as_str().parse::<IdPrefix>() else { return by_label.await };
        let by_id = ids::job_if_any(self.client, &prefix);
        if prefix.is_distinctive() {
            if let found @ Some(_) = by_id.await? { Ok(found) } else { by_label.await }
        } else {
            match by_label.await {
                Ok(None) => by_id.await,
                // A job's own token may look for nothing but that job's id.
                Err(error) if is_denied(&error) => by_id.await,
                found => found,
            }
        }
    }

    /// This project's jobs with the label, if it has any, and otherwise all that have it. Says which.
    async fn where_to_look(&self, label: &SearchText) -> Result<(JobFilter, bool)> {
        let anywhere = JobFilter { label: Some(label.clone()), ..JobFilter::default() };
        let here = JobFilter { folder: Some(this_project()?), ..anywhere.clone() };
        let is_here = self.first(here.clone(), |job| self.ran_here(job)).await?.is_some();
        Ok((if is_here { here } else { anywhere }, is_here))
    }

    async fn first(&self, filter: JobFilter, is_it: impl Fn(&Job) -> bool) -> Result<Option<Job>> {
        let mut request = PageRequest::first(1);
        for _ in 0..=PAGES {
            let page = self.page(&filter, request).await?;
            match (page.items.into_iter().find(&is_it), page.next_token) {
                (None, Some(token)) => request = PageRequest { size: PageRequest::LARGEST, token },
                (found, _) => return Ok(found),
            }
        }
        Ok(None)
    }

    /// A service that does not know a filter ignores it, and the wrong job must never be taken.
    async fn page(&self, filter: &JobFilter, request: PageRequest) -> Result<Page<Job>> {
        let mut page = self.client.jobs(filter.clone(), request).await?;
        let label = filter.label.as_ref().map(|label| label.as_str().to_lowercase());
        page.items.retain(|job| {
            label.as_ref().is_none_or(|label| job.name().to_lowercase() == *label)
                && filter.folder.iter().all(|it| Path::new(&job.folder).starts_with(it.as_str()))
        });
        Ok(page)
    }

    fn place_of(&self, job: &Job) -> String {
        if self.ran_here(job) { format!("in {}", job.folder) } else { "on another machine".into() }
    }

    fn ran_here(&self, job: &Job) -> bool {
        self.runner.is_some() && job.runner_id == self.runner
    }
}

fn is_denied(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(Error::code) == Some(Code::PermissionDenied)
}

fn this_project() -> Result<SearchText> {
    let root = project::around(&env::current_dir().context("cannot use the current directory")?);
    Ok(line(&root.to_string_lossy(), limits::LINE_BYTES, &Secrets::default()).parse()?)
}
