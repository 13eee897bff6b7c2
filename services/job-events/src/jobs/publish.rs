//! Making news of a job: a late result, or a check-in. The job's own outcome is not touched.

use wakeline_domain::{
    CheckIn, ContinuationId, ContinuationSpec, Conversation, Evidence, JobId, JobState, NewsKind,
    Outcome, Parent, Standing, TraceContext,
};
use wakeline_proto::v1;
use wakeline_store::{StoreError, Tx, encode, millis, optional, parsed, sql};

use super::{finish::Written, locked::Locked};
use crate::{
    keys::JobRef,
    telemetry::Ending,
    wakes::{
        cancel::{self, StandingRow},
        register::{self, Fresh},
    },
};

/// Makes the news among a locked job's events, and returns how many jobs that created. The job's lock
/// keeps registrations and other replicas out.
pub async fn news_of(
    tx: &mut Tx,
    parent: &JobRef,
    locked: &Locked<'_>,
    written: &mut Written,
) -> Result<usize, StoreError> {
    let mut created = 0;
    if let Some((outcome, evidence)) = locked.late_result()
        && let Some(news) = create(tx, parent, NewsKind::LateResult, outcome, evidence).await?
    {
        let awaited_in = wake_for(tx, parent, &news, Standing::on_late_result, written).await?;
        let trace = locked.trace.clone();
        written.endings.push(Ending { trace, awaited_in, ..Ending::of(news.job, outcome.state) });
        created += 1;
    }
    for CheckIn { kind, outcome, evidence } in locked.check_ins() {
        let Some(news) = create(tx, parent, *kind, outcome, evidence).await? else { continue };
        let (tenant, id, news_id) = (parent.0.as_str(), parent.1.0, news.job.1.0);
        sql!(jobs::add_check_in, tenant, id, news_id).execute(&mut **tx).await?;
        wake_for(tx, parent, &news, Standing::on_check_in, written).await?;
        written.advanced.push(parent.clone());
        created += 1;
    }
    Ok(created)
}

struct News {
    job: JobRef,
    version: i64,
    state: JobState,
}

/// Gives the news a wake for each of its parent's that `rule` chooses, and returns their traces. No
/// quota or limit applies: each was promised already.
async fn wake_for(
    tx: &mut Tx,
    (tenant, parent): &JobRef,
    news: &News,
    rule: fn(Standing, ContinuationSpec) -> (Standing, Option<ContinuationSpec>),
    written: &mut Written,
) -> Result<Vec<TraceContext>, StoreError> {
    // Their locks put each claim, answer and succession wholly before this or wholly after it.
    let wakes = sql!(continuations::lock_for_news, tenant = tenant.as_str(), job_id = parent.0);
    let wakes = wakes.fetch_all(&mut **tx).await?;
    let (mut fresh, mut awaited_in) = (Vec::new(), Vec::new());
    for wake in &wakes {
        let standing = StandingRow {
            id: wake.id,
            state: wake.state.clone(),
            reason: wake.reason.clone(),
            owed_cancel: wake.owed_cancel.clone(),
        };
        let conversation =
            Conversation { host: parsed(&wake.host)?, id: parsed(&wake.conversation_id)? };
        let (only_on_failure, record_only) = (wake.only_on_failure, wake.record_only);
        // News waits for no group.
        let spec = ContinuationSpec { only_on_failure, record_only, ..conversation.into() };
        let (next, spec) = rule(standing.read()?, spec);
        cancel::write(tx, tenant, &standing, next).await?;
        let Some(spec) = spec else { continue };
        awaited_in.extend(optional(wake.trace.clone())?);
        fresh.push(Fresh {
            id: ContinuationId::random(),
            job: &news.job,
            state: news.state,
            deferred_until: wake.deferred_until,
            spec,
            job_version: Some(news.version),
            registered_by: &wake.registered_by,
            trace: wake.trace.clone(),
        });
    }
    written.due.extend(register::insert(tx, &fresh).await?);
    Ok(awaited_in)
}

/// Gives nothing if the job has such news already.
async fn create(
    tx: &mut Tx,
    (tenant, parent_id): &JobRef,
    kind: NewsKind,
    outcome: &Outcome,
    evidence: &Evidence,
) -> Result<Option<News>, StoreError> {
    let (id, parent) = (JobId::random(), Parent { job_id: *parent_id, kind });
    let created = sql!(
        jobs::insert_news,
        tenant = tenant.as_str(),
        parent_id = parent_id.0,
        id = id.0,
        key = parent.news_key(),
        kind = parent.kind.as_str(),
        state = outcome.state.as_str(),
        exit_code = outcome.exit_code,
        signal = outcome.signal,
        reason = outcome.reason,
        detail = outcome.detail,
        duration_ms = outcome.duration.map(millis),
        evidence = encode::<v1::Evidence>(evidence.clone()),
    )
    .fetch_optional(&mut **tx)
    .await?;
    Ok(created.map(|row| News {
        job: (tenant.clone(), id),
        version: row.version,
        state: outcome.state,
    }))
}
