//! The line on an agent's screen that says which of its jobs are running, and how to stop one.

use wakeline_client::{Conversation, Job, LogReader};
use wakeline_evidence::name_of;
use wakeline_mcp::running_jobs;

use crate::{Globals, log_reader, output::short};

const MOST_NAMED: usize = 3;

/// Absent if no more are running than the agent has `shown` itself, or if that cannot be learned. This
/// starts nothing.
pub async fn of(conversation: &Conversation, shown: usize, globals: &Globals) -> Option<String> {
    let mut jobs = running_jobs(conversation, &globals.running_client().ok()?).await.ok()?;
    jobs.retain(|job| job.stop_requested_at.is_none());
    jobs.reverse();
    let program = match log_reader::for_shell(true, globals) {
        Ok(Some(LogReader::Program(program))) => program.words(),
        _ => "wakeline".into(),
    };
    let name = |job: &Job| name_of(&job.label, &job.command);
    Some(match &jobs[..] {
        _ if jobs.len() <= shown => return None,
        [job] => {
            format!("{} is running. To stop it: {program} job stop {}", name(job), short(job.id))
        }
        _ => {
            let named =
                jobs.iter().take(MOST_NAMED).map(|it| format!("{} ({})", name(it), short(it.id)));
            let more = (jobs.len() > MOST_NAMED).then(|| "…".to_owned());
            let named = Vec::from_iter(named.chain(more)).join(", ");
            format!("{} jobs are running: {named}. To stop one: {program} job stop ID", jobs.len())
        }
    })
}
