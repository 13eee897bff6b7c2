//! Registering continuations. The job's row is locked first, so a registration and the job's end
//! come in one order or the other, and either gives one wake.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use wakeline_domain::{
    ContinuationId, ContinuationSpec, Conversation, JobState, NewsKind, Reason, Registration,
    Standing, Tenant, Timestamp, limits,
};
use wakeline_server::{ApiError, Caller};
use wakeline_store::{Batch, Database, StoreError, Tx, column, optional, parsed, sql};

use crate::{
    announce::{Announcer, DueHosts},
    jobs::news,
    keys::JobRef,
    tenants::quotas::{self, Open, Usage},
};

pub struct Wanted {
    pub job: JobRef,
    pub spec: ContinuationSpec,
    pub by: Caller,
}

type Registered = Result<Registration, ApiError>;

pub struct RegisterContinuations {
    pub database: Database,
    pub announcer: Arc<Announcer>,
}

impl Batch for RegisterContinuations {
    type Item = Wanted;
    type Output = Registered;

    async fn run(&self, wanted: &[Wanted]) -> Result<Vec<Registered>, StoreError> {
        let mut tx = self.database.begin().await?;
        quotas::take_turn(&mut tx, &column(wanted, |one| &one.by)).await?;
        let (results, due) = register(&mut tx, wanted).await?;
        tx.commit().await?;
        self.announcer.due(due);
        Ok(results)
    }
}

struct LockedJob {
    state: JobState,
    version: i64,
    registered: HashMap<Conversation, Registration>,
}

/// A continuation to insert.
pub struct Fresh<'a> {
    pub id: ContinuationId,
    pub job: &'a JobRef,
    pub spec: ContinuationSpec,
    /// Its job's.
    pub state: JobState,
    pub deferred_until: Option<Timestamp>,
    pub job_version: Option<i64>,
    pub registered_by: &'a str,
    pub trace: Option<String>,
}

impl Fresh<'_> {
    fn standing(&self) -> Standing {
        self.spec.standing(self.state)
    }

    fn ends_group(&self) -> bool {
        self.spec.fail_fast && self.state.is_final() && self.state != JobState::Succeeded
    }
}

pub async fn register(
    tx: &mut Tx,
    wanted: &[Wanted],
) -> Result<(Vec<Registered>, DueHosts), StoreError> {
    if wanted.is_empty() {
        return Ok(Default::default());
    }
    let mut jobs = lock_jobs(tx, &wanted.iter().map(|one| &one.job).collect()).await?;
    let sought = jobs.iter().flat_map(|(id, job)| news::possible(id, job.state, &[])).collect();
    let news = news::find(tx, sought).await?;
    if !news.is_empty() {
        jobs.extend(lock_jobs(tx, &news.values().collect()).await?);
    }
    let mut open = count_open(tx, wanted).await?;
    let mut usage = Usage::of(tx, Open::Wakes, &column(wanted, |one| &one.by)).await?;
    let mut fresh = Vec::new();
    let results = wanted.iter().map(|one| {
        let conversation = &one.spec.conversation;
        // A newcomer is told the late result, and never "lost".
        let is_new = |job: &LockedJob| !job.registered.contains_key(conversation);
        let late = news.get(&(one.job.clone(), NewsKind::LateResult));
        let target = late.filter(|_| jobs.get(&one.job).is_some_and(is_new)).unwrap_or(&one.job);
        let job = jobs.get_mut(target).ok_or(ApiError::JobNotFound(one.job.1))?;
        if let Some(earlier) = job.registered.get(conversation) {
            return Ok(earlier.clone());
        }
        let open = open.entry((&one.job.0, conversation)).or_default();
        if job.registered.len() >= limits::CONTINUATIONS_PER_JOB {
            return Err(ApiError::JobFull);
        } else if *open >= limits::OPEN_PER_CONVERSATION as i64 {
            return Err(ApiError::ConversationFull);
        }
        usage.check(&one.by, 1)?;
        usage.add(&one.by, 1);
        *open += 1;
        let (id, standing) = (ContinuationId::random(), one.spec.standing(job.state));
        fresh.push(Fresh {
            id,
            job: target,
            spec: one.spec.clone(),
            state: job.state,
            deferred_until: None,
            job_version: job.state.is_final().then_some(job.version),
            registered_by: &one.by.name,
            trace: one.by.trace.as_ref().map(ToString::to_string),
        });
        let registration =
            Registration { id, state: standing.state, created: false, spec: one.spec.clone() };
        job.registered.insert(conversation.clone(), registration.clone());
        Ok(Registration { created: true, ..registration })
    });
    let results = results.collect();
    Ok((results, insert(tx, &fresh).await?))
}

async fn lock_jobs(
    tx: &mut Tx,
    jobs: &BTreeSet<&JobRef>,
) -> Result<HashMap<JobRef, LockedJob>, StoreError> {
    let (tenants, ids) = (column(jobs, |job| job.0.as_str()), column(jobs, |job| job.1.0));
    let mut locked = HashMap::new();
    for row in sql!(jobs::lock_for_wakes, tenants, ids).fetch_all(&mut **tx).await? {
        let job = LockedJob {
            state: parsed(&row.state)?,
            version: row.version,
            registered: HashMap::new(),
        };
        locked.insert((parsed(&row.tenant)?, row.id.into()), job);
    }

    // A second statement, to see the registrations that the first one waited for.
    for row in sql!(continuations::of_jobs, tenants, job_ids = ids).fetch_all(&mut **tx).await? {
        let Some(job) = locked.get_mut(&(parsed(&row.tenant)?, row.job_id.into())) else {
            continue;
        };
        let conversation =
            Conversation { host: parsed(&row.host)?, id: parsed(&row.conversation_id)? };
        let spec = ContinuationSpec {
            conversation: conversation.clone(),
            only_on_failure: row.only_on_failure,
            record_only: row.record_only,
            group: optional(row.group_name)?,
            fail_fast: row.fail_fast,
        };
        let (id, state) = (row.id.into(), parsed(&row.state)?);
        job.registered.insert(conversation, Registration { id, state, created: false, spec });
    }
    Ok(locked)
}

/// Nothing locks a conversation, so registrations that race may pass its limit by one batch.
async fn count_open<'a>(
    tx: &mut Tx,
    wanted: &'a [Wanted],
) -> Result<BTreeMap<(&'a Tenant, &'a Conversation), i64>, StoreError> {
    let keys: BTreeSet<_> = wanted.iter().map(|one| (&one.job.0, &one.spec.conversation)).collect();
    let counts = sql!(
        continuations::count_open_of_conversations,
        tenants = column(&keys, |(tenant, _)| tenant.as_str()),
        hosts = column(&keys, |(_, conversation)| conversation.host.as_str()),
        conversation_ids = column(&keys, |(_, conversation)| conversation.id.as_str()),
    )
    .fetch_all(&mut **tx)
    .await?;
    Ok(keys.into_iter().zip(column(&counts, |row| row.open)).collect())
}

pub async fn insert(tx: &mut Tx, fresh: &[Fresh<'_>]) -> Result<DueHosts, StoreError> {
    sql!(
        continuations::insert,
        tenants = column(fresh, |new| new.job.0.as_str()),
        job_ids = column(fresh, |new| new.job.1.0),
        ids = column(fresh, |new| new.id.0),
        hosts = column(fresh, |new| new.spec.conversation.host.as_str()),
        conversation_ids = column(fresh, |new| new.spec.conversation.id.as_str()),
        only_on_failure = column(fresh, |new| new.spec.only_on_failure),
        record_only = column(fresh, |new| new.spec.record_only),
        states = column(fresh, |new| new.standing().state.as_str()),
        reasons = column(fresh, |new| new.standing().reason.map(Reason::as_str)),
        job_versions = column(fresh, |new| new.job_version),
        registered_by = column(fresh, |new| new.registered_by),
        traces = column(fresh, |new| new.trace.as_deref()),
        groups = column(fresh, |new| new.spec.group.as_ref().map(|name| name.as_str())),
        fail_fast = column(fresh, |new| new.spec.fail_fast),
        end_groups = column(fresh, Fresh::ends_group),
        deferred_until = column(fresh, |new| new.deferred_until),
    )
    .execute(&mut **tx)
    .await?;
    let due = fresh.iter().filter(|new| new.standing().is_pending());
    Ok(due.map(|new| (new.job.0.to_string(), new.spec.conversation.host.to_string())).collect())
}
