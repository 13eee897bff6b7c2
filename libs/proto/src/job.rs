use wakeline_domain::{CreatedJob, Job, JobId, JobKey, JobNote, NewJob, Outcome, Parent, limits};

use crate::{field::*, v1};

same_enum!(JobState {
    Queued,
    Running,
    Recovering,
    Succeeded,
    Failed,
    Cancelled,
    TimedOut,
    Lost,
    OutcomeUnknown
});

same_enum!(NewsKind { LateResult, Ready, Quiet });

/// The fields `parent_job_id` and `news_kind`.
pub(crate) fn from_parent(parent: Option<Parent>) -> (String, i32) {
    parent.map(|it| (it.job_id.to_string(), v1::NewsKind::encode(it.kind))).unwrap_or_default()
}

/// News of a kind that only a later release knows is read as an ordinary job.
pub(crate) fn parent(job_id: &str, kind: i32) -> Result<Option<Parent>, BadField> {
    let kind = v1::NewsKind::decode(kind, "news_kind").ok();
    Ok(optional(job_id, "parent_job_id")?.zip(kind).map(|(job_id, kind)| Parent { job_id, kind }))
}

impl From<Outcome> for v1::Outcome {
    fn from(outcome: Outcome) -> Self {
        Self {
            state: v1::JobState::encode(outcome.state),
            exit_code: outcome.exit_code,
            signal: outcome.signal,
            reason: outcome.reason,
            detail: outcome.detail,
            duration: outcome.duration.map(from_duration),
        }
    }
}

impl TryFrom<v1::Outcome> for Outcome {
    type Error = BadField;

    fn try_from(message: v1::Outcome) -> Result<Self, BadField> {
        let outcome = Self {
            state: v1::JobState::decode(message.state, "state")?,
            exit_code: message.exit_code,
            signal: message.signal,
            reason: message.reason,
            detail: message.detail,
            duration: duration(message.duration, "duration")?,
        };
        outcome.check().or_else(|(field, problem)| Err(problem).at(field))?;
        Ok(outcome)
    }
}

impl From<JobNote> for v1::JobNote {
    fn from(note: JobNote) -> Self {
        Self { create_time: Some(from_time(note.created_at)), outcome: Some(note.outcome.into()) }
    }
}

impl TryFrom<v1::JobNote> for JobNote {
    type Error = BadField;

    fn try_from(message: v1::JobNote) -> Result<Self, BadField> {
        Ok(Self {
            created_at: required_time(message.create_time, "create_time")?,
            outcome: required(message.outcome, "outcome")?,
        })
    }
}

impl From<Job> for v1::Job {
    fn from(job: Job) -> Self {
        let (parent_job_id, news_kind) = from_parent(job.parent);
        Self {
            job_id: job.id.to_string(),
            key: job.key.to_string(),
            label: job.label,
            command: job.command,
            state: v1::JobState::encode(job.state),
            version: job.version,
            execution_id: text_or_empty(job.execution_id),
            runner_id: text_or_empty(job.runner_id),
            create_time: Some(from_time(job.created_at)),
            start_time: job.started_at.map(from_time),
            end_time: job.ended_at.map(from_time),
            stop_requested_by: job.stop_requested_by,
            stop_request_time: job.stop_requested_at.map(from_time),
            outcome: job.outcome.map(Into::into),
            evidence: job.evidence.map(Into::into),
            message: job.message.unwrap_or_default(),
            notes: all(job.notes),
            trace: job.trace.map(Into::into),
            folder: job.folder,
            parent_job_id,
            news_kind,
            news: all(job.news),
        }
    }
}

impl TryFrom<v1::Job> for Job {
    type Error = BadField;

    fn try_from(message: v1::Job) -> Result<Self, BadField> {
        Ok(Self {
            id: parse(&message.job_id, "job_id")?,
            key: parse(&message.key, "key")?,
            label: message.label,
            command: message.command,
            state: v1::JobState::decode(message.state, "state")?,
            version: message.version,
            execution_id: optional(&message.execution_id, "execution_id")?,
            runner_id: optional(&message.runner_id, "runner_id")?,
            created_at: required_time(message.create_time, "create_time")?,
            started_at: time(message.start_time),
            ended_at: time(message.end_time),
            stop_requested_by: message.stop_requested_by,
            stop_requested_at: time(message.stop_request_time),
            outcome: if_set(message.outcome, "outcome")?,
            evidence: if_set(message.evidence, "evidence")?,
            message: non_empty(message.message),
            notes: items(message.notes, "notes", usize::MAX)?,
            trace: crate::trace::read(message.trace),
            folder: message.folder,
            parent: parent(&message.parent_job_id, message.news_kind)?,
            news: items(message.news, "news", usize::MAX)?,
        })
    }
}

impl From<NewJob> for v1::CreateJobRequest {
    fn from(job: NewJob) -> Self {
        Self {
            key: job.key.to_string(),
            label: job.label,
            command: job.command,
            folder: job.folder,
            fingerprint: job.fingerprint,
            job_id: job.id.to_string(),
            execution_id: text_or_empty(job.execution_id),
            runner_id: text_or_empty(job.runner_id),
            continuations: all(job.continuations),
            lease: job.lease.map(from_duration),
            deadline: job.deadline.map(from_duration),
        }
    }
}

impl TryFrom<v1::CreateJobRequest> for NewJob {
    type Error = BadField;

    fn try_from(request: v1::CreateJobRequest) -> Result<Self, BadField> {
        check_size("label", request.label.len(), limits::LABEL_BYTES)?;
        check_size("command", request.command.len(), limits::EVENT_BYTES)?;
        check_size("folder", request.folder.len(), limits::EVENT_BYTES)?;
        check_size("fingerprint", request.fingerprint.len(), limits::FINGERPRINT_BYTES)?;
        if request.lease.is_some() && !request.runner_id.is_empty() {
            return Err(BadField::new("lease", "must be unset for a job with a runner"));
        }
        let allowance = |value, field| match duration(value, field)? {
            Some(short) if short.as_secs() == 0 => {
                Err(BadField::new(field, "must be at least 1 s"))
            }
            allowance => Ok(allowance),
        };
        let key: JobKey = parse(&request.key, "key")?;
        if key.is_for_news() {
            return Err(BadField::new("key", "starts as only Wakeline's own do; choose another"));
        }
        let most = limits::CONTINUATIONS_PER_JOB;
        Ok(Self {
            id: optional(&request.job_id, "job_id")?.unwrap_or_else(JobId::random),
            key,
            label: request.label,
            command: request.command,
            folder: request.folder,
            fingerprint: request.fingerprint,
            execution_id: optional(&request.execution_id, "execution_id")?,
            runner_id: optional(&request.runner_id, "runner_id")?,
            continuations: items(request.continuations, "continuations", most)?,
            lease: allowance(request.lease, "lease")?,
            deadline: allowance(request.deadline, "deadline")?,
        })
    }
}

impl From<CreatedJob> for v1::CreateJobResponse {
    fn from(CreatedJob { job, created, registrations }: CreatedJob) -> Self {
        Self { job: Some(job.into()), created, registrations: all(registrations) }
    }
}

impl TryFrom<v1::CreateJobResponse> for CreatedJob {
    type Error = BadField;

    fn try_from(response: v1::CreateJobResponse) -> Result<Self, BadField> {
        Ok(Self {
            job: required(response.job, "job")?,
            created: response.created,
            registrations: items(response.registrations, "registrations", usize::MAX)?,
        })
    }
}
