//! Filters and pages for lists.

use crate::{
    ContinuationState, Conversation, ConversationId, HostName, IdPrefix, JobId, JobKey, JobState,
    RunnerId, RuntimeId, SearchText, TraceId,
};

/// A job must match every filter that is set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct JobFilter {
    pub states: Vec<JobState>,
    pub key: Option<JobKey>,
    /// Only this runner's jobs that have not ended.
    pub open_on_runner: Option<RunnerId>,
    /// Only the jobs that have a continuation in this conversation.
    pub conversation: Option<Conversation>,
    pub id_prefix: Option<IdPrefix>,
    /// A part of its label, its key or the start of its command, in any letter case.
    pub text: Option<SearchText>,
    /// Its whole label, or its command if it has none, in any letter case.
    pub label: Option<SearchText>,
    /// The folder that it runs in, or one above that.
    pub folder: Option<SearchText>,
    pub trace_id: Option<TraceId>,
}

impl JobFilter {
    /// Of the jobs that have not ended.
    pub fn open() -> Self {
        let states = JobState::ALL.iter().copied().filter(|state| !state.is_final()).collect();
        Self { states, ..Self::default() }
    }
}

/// A continuation must match every filter that is set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ContinuationFilter {
    pub states: Vec<ContinuationState>,
    pub job_id: Option<JobId>,
    pub host: Option<HostName>,
    pub conversation_id: Option<ConversationId>,
    pub id_prefix: Option<IdPrefix>,
    /// Of the delivery of one of its attempts.
    pub delivery_id_prefix: Option<IdPrefix>,
    pub trace_id: Option<TraceId>,
    /// Only those that were delivered, and whose turn is still queued or ended in an error.
    pub only_troubled_turns: bool,
}

/// A session must match every filter that is set.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SessionFilter {
    pub host: Option<HostName>,
    pub runtime_id: Option<RuntimeId>,
    /// The start of the conversation's id.
    pub id_prefix: Option<ConversationId>,
    pub include_closed: bool,
}

/// Which page to fetch. The default is the first, at the service's usual size.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PageRequest {
    pub size: u32,
    pub token: String,
}

impl PageRequest {
    /// The largest page that a service gives.
    pub const LARGEST: u32 = 500;

    pub fn first(size: u32) -> Self {
        Self { size, token: String::new() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Absent on the last page.
    pub next_token: Option<String>,
}
