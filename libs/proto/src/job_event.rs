use prost::Message;
use wakeline_domain::{
    Change, CheckIn, Evidence, JobEvent, NewsKind, Receipt, RunnerInstance, limits,
};

use crate::{field::*, v1};

same_enum!(Disposition { Recorded, Stale, Noted, Fenced });

impl From<JobEvent> for v1::JobEvent {
    fn from(event: JobEvent) -> Self {
        let change = match event.change {
            Change::Started => v1::job_event::Change::Started(v1::JobStarted {}),
            Change::Ended(outcome, evidence) => v1::job_event::Change::Ended(v1::JobEnded {
                outcome: Some(outcome.into()),
                evidence: Some((*evidence).into()),
            }),
            Change::CheckedIn(check_in) => v1::job_event::Change::CheckedIn(v1::JobCheckedIn {
                kind: v1::NewsKind::encode(check_in.kind),
                detail: check_in.outcome.detail,
                duration: check_in.outcome.duration.map(from_duration),
                evidence: Some(check_in.evidence.into()),
            }),
        };
        Self {
            job_id: event.job_id.to_string(),
            execution_id: text_or_empty(event.execution_id),
            sequence: event.sequence,
            change: Some(change),
            runner: event.runner.map(Into::into),
        }
    }
}

impl TryFrom<v1::JobEvent> for JobEvent {
    type Error = BadField;

    fn try_from(message: v1::JobEvent) -> Result<Self, BadField> {
        let job_id = parse(&message.job_id, "job_id")?;
        let execution_id = optional(&message.execution_id, "execution_id")?;
        if i64::try_from(message.sequence).is_err() {
            return Err(BadField::new("sequence", "must be below 2^63"));
        }
        check_size("ended", message.encoded_len(), limits::EVENT_BYTES)?;
        let change = match message.change {
            None => {
                return Err(BadField::new(
                    "change",
                    "is required: set started, ended or checked_in",
                ));
            }
            Some(v1::job_event::Change::Started(_)) => Change::Started,
            Some(v1::job_event::Change::Ended(ended)) => {
                let evidence = reported(ended.evidence, "ended.evidence")?;
                Change::Ended(required(ended.outcome, "ended.outcome")?, Box::new(evidence))
            }
            Some(v1::job_event::Change::CheckedIn(said)) => {
                let mut check_in = match v1::NewsKind::decode(said.kind, "checked_in.kind")? {
                    NewsKind::Ready => CheckIn::ready(said.detail),
                    NewsKind::Quiet => CheckIn::quiet(said.detail),
                    NewsKind::LateResult => {
                        return Err(BadField::new("checked_in.kind", "must be READY or QUIET"));
                    }
                };
                check_in.outcome.duration = duration(said.duration, "checked_in.duration")?;
                check_in.evidence = reported(said.evidence, "checked_in.evidence")?;
                Change::CheckedIn(Box::new(check_in))
            }
        };
        let runner = if_set(message.runner, "runner")?;
        Ok(Self { job_id, execution_id, sequence: message.sequence, change, runner })
    }
}

/// The limits hold only for a report: what a later release has stored or sends must stay readable.
fn reported(evidence: Option<v1::Evidence>, field: &str) -> Result<Evidence, BadField> {
    let evidence: Evidence = if_set(evidence, field)?.unwrap_or_default();
    check_count(&format!("{field}.validations"), evidence.validations.len(), limits::VALIDATIONS)?;
    check_count(&format!("{field}.artifacts"), evidence.artifacts.len(), limits::ARTIFACTS)?;
    match evidence.artifacts.iter().position(|artifact| artifact.uri.is_empty()) {
        Some(index) => {
            Err(BadField::new(&format!("{field}.artifacts[{index}].uri"), "is required"))
        }
        None => Ok(evidence),
    }
}

impl From<Receipt> for v1::Receipt {
    fn from(receipt: Receipt) -> Self {
        Self {
            disposition: v1::Disposition::encode(receipt.disposition),
            state: v1::JobState::encode(receipt.state),
            stop_requested: receipt.stop_requested,
        }
    }
}

impl TryFrom<v1::Receipt> for Receipt {
    type Error = BadField;

    fn try_from(message: v1::Receipt) -> Result<Self, BadField> {
        Ok(Self {
            disposition: v1::Disposition::decode(message.disposition, "disposition")?,
            state: v1::JobState::decode(message.state, "state")?,
            stop_requested: message.stop_requested,
        })
    }
}

impl From<RunnerInstance> for v1::RunnerInstance {
    fn from(runner: RunnerInstance) -> Self {
        Self { runner_id: runner.id.to_string(), instance_id: runner.instance_id.to_string() }
    }
}

impl TryFrom<v1::RunnerInstance> for RunnerInstance {
    type Error = BadField;

    fn try_from(message: v1::RunnerInstance) -> Result<Self, BadField> {
        Ok(Self {
            id: parse(&message.runner_id, "runner_id")?,
            instance_id: parse(&message.instance_id, "instance_id")?,
        })
    }
}
