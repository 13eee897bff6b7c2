//! The jobs that a conversation has running.

use std::time::Duration;

use wakeline_client::{Client, Conversation, Error, Job, JobFilter, PageRequest};

const PATIENCE: Duration = Duration::from_secs(2);

/// The newest page of them.
pub async fn running_jobs(conversation: &Conversation, client: &Client) -> Result<Vec<Job>, Error> {
    let open = JobFilter { conversation: Some(conversation.clone()), ..JobFilter::open() };
    Ok(client.clone().with_timeout(PATIENCE).jobs(open, PageRequest::default()).await?.items)
}

/// A sentence, if the conversation was already running a new job's command in its folder.
pub async fn note_of_a_twin(
    job: &Job,
    conversation: &Conversation,
    client: &Client,
) -> Option<String> {
    let is_a_twin = |it: &Job| {
        (&it.command, &it.folder) == (&job.command, &job.folder)
            && it.created_at < job.created_at
            && it.stop_requested_at.is_none()
    };
    let twin = running_jobs(conversation, client).await.ok()?.into_iter().find(is_a_twin)?;
    Some(format!(
        " Job {} was already running this command in this folder. Stop it if you need only one.",
        twin.id
    ))
}
