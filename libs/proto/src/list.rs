use wakeline_domain::{ContinuationFilter, JobFilter, PageRequest, SessionFilter};

use crate::{field::*, v1};

impl From<(JobFilter, PageRequest)> for v1::ListJobsRequest {
    fn from((filter, page): (JobFilter, PageRequest)) -> Self {
        Self {
            states: filter.states.into_iter().map(v1::JobState::encode).collect(),
            key: text_or_empty(filter.key),
            open_on_runner_id: text_or_empty(filter.open_on_runner),
            conversation: filter.conversation.map(Into::into),
            text: text_or_empty(filter.text),
            label: text_or_empty(filter.label),
            folder: text_or_empty(filter.folder),
            trace_id: text_or_empty(filter.trace_id),
            id_prefix: text_or_empty(filter.id_prefix),
            page_size: page.size,
            page_token: page.token,
        }
    }
}

impl TryFrom<v1::ListJobsRequest> for (JobFilter, PageRequest) {
    type Error = BadField;

    fn try_from(request: v1::ListJobsRequest) -> Result<Self, BadField> {
        let filter = JobFilter {
            states: states(&request.states, v1::JobState::decode)?,
            key: optional(&request.key, "key")?,
            open_on_runner: optional(&request.open_on_runner_id, "open_on_runner_id")?,
            conversation: if_set(request.conversation, "conversation")?,
            text: optional(&request.text, "text")?,
            label: optional(&request.label, "label")?,
            folder: optional(&request.folder, "folder")?,
            trace_id: optional(&request.trace_id, "trace_id")?,
            id_prefix: optional(&request.id_prefix, "id_prefix")?,
        };
        Ok((filter, PageRequest { size: request.page_size, token: request.page_token }))
    }
}

impl From<(ContinuationFilter, PageRequest)> for v1::ListContinuationsRequest {
    fn from((filter, page): (ContinuationFilter, PageRequest)) -> Self {
        Self {
            states: filter.states.into_iter().map(v1::ContinuationState::encode).collect(),
            job_id: text_or_empty(filter.job_id),
            host: text_or_empty(filter.host),
            conversation_id: text_or_empty(filter.conversation_id),
            delivery_id_prefix: text_or_empty(filter.delivery_id_prefix),
            trace_id: text_or_empty(filter.trace_id),
            only_troubled_turns: filter.only_troubled_turns,
            id_prefix: text_or_empty(filter.id_prefix),
            page_size: page.size,
            page_token: page.token,
        }
    }
}

impl TryFrom<v1::ListContinuationsRequest> for (ContinuationFilter, PageRequest) {
    type Error = BadField;

    fn try_from(request: v1::ListContinuationsRequest) -> Result<Self, BadField> {
        let filter = ContinuationFilter {
            states: states(&request.states, v1::ContinuationState::decode)?,
            job_id: optional(&request.job_id, "job_id")?,
            host: optional(&request.host, "host")?,
            conversation_id: optional(&request.conversation_id, "conversation_id")?,
            delivery_id_prefix: optional(&request.delivery_id_prefix, "delivery_id_prefix")?,
            trace_id: optional(&request.trace_id, "trace_id")?,
            only_troubled_turns: request.only_troubled_turns,
            id_prefix: optional(&request.id_prefix, "id_prefix")?,
        };
        Ok((filter, PageRequest { size: request.page_size, token: request.page_token }))
    }
}

impl From<(SessionFilter, PageRequest)> for v1::ListSessionsRequest {
    fn from((filter, page): (SessionFilter, PageRequest)) -> Self {
        Self {
            host: text_or_empty(filter.host),
            runtime_id: text_or_empty(filter.runtime_id),
            id_prefix: text_or_empty(filter.id_prefix),
            include_closed: filter.include_closed,
            page_size: page.size,
            page_token: page.token,
        }
    }
}

impl TryFrom<v1::ListSessionsRequest> for (SessionFilter, PageRequest) {
    type Error = BadField;

    fn try_from(request: v1::ListSessionsRequest) -> Result<Self, BadField> {
        let filter = SessionFilter {
            host: optional(&request.host, "host")?,
            runtime_id: optional(&request.runtime_id, "runtime_id")?,
            id_prefix: optional(&request.id_prefix, "id_prefix")?,
            include_closed: request.include_closed,
        };
        Ok((filter, PageRequest { size: request.page_size, token: request.page_token }))
    }
}

fn states<S: Ord>(
    numbers: &[i32],
    decode: fn(i32, &str) -> Result<S, BadField>,
) -> Result<Vec<S>, BadField> {
    let mut states =
        numbers.iter().map(|&number| decode(number, "states")).collect::<Result<Vec<_>, _>>()?;
    states.sort();
    states.dedup();
    Ok(states)
}
