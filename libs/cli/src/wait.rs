//! `wakeline wait`.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use wakeline_client::{Client, Job, JobId, JobState};

use crate::{
    Exit, Globals, job,
    output::{note, print, short},
};

const NO_EXIT_CODE: u8 = 125;
const RETRY_AFTER: Duration = Duration::from_millis(500);

pub async fn wait(args: job::Named, globals: &Globals) -> Exit {
    let client = globals.client().await?;
    let id = job::Finder::new(&client, globals)?.named(&args.job).await?;
    let job = until_it_ends(globals, client, id).await?;
    print(globals, job::json(&job), job.message.as_deref().unwrap_or_default().trim_end())?;
    Ok(exit_code(&job))
}

/// Waits through any outage of the services: the job does not depend on them.
pub async fn until_it_ends(globals: &Globals, mut client: Client, id: JobId) -> Result<Job> {
    let live_line = ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template("{spinner} {msg} ({elapsed})")?)
        .with_message(format!("Waiting for job {}", short(id)));
    live_line.enable_steady_tick(Duration::from_millis(120));
    let mut has_complained = false;
    let ended = loop {
        match client.wait_job(id).await {
            Err(error) if error.is_retryable() => {
                if !std::mem::replace(&mut has_complained, true) {
                    live_line.suspend(|| note(format!("Still waiting, though {error}.")));
                }
                tokio::time::sleep(RETRY_AFTER).await;
                // A stack that comes back may be on another port.
                client = globals.running_client().unwrap_or(client);
            }
            ended => break ended,
        }
    };
    live_line.finish_and_clear();
    Ok(ended?)
}

/// Only a success exits with 0, even if a job that was stopped did. A lost job whose result has come
/// exits as that result says.
pub fn exit_code(job: &Job) -> ExitCode {
    let Some(outcome) = &job.result().outcome else { return NO_EXIT_CODE.into() };
    if outcome.state == JobState::Succeeded {
        return ExitCode::SUCCESS;
    }
    let code = outcome.signal.map(|signal| 128 + signal).or(outcome.exit_code);
    let code = code.and_then(|code| u8::try_from(code).ok()).filter(|&code| code != 0);
    code.unwrap_or(NO_EXIT_CODE).into()
}
