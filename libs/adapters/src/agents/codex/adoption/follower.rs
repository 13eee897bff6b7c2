//! Reports one of Codex's commands as a job, from a process of its own. If that dies, the job's lease
//! runs out, and the conversation is told that it is lost.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use wakeline_client::Client;
use wakeline_domain::{Conversation, ConversationId, Evidence, JobEvent, JobId, JobState, Outcome};
use wakeline_evidence::{OutputBuffer, Secrets, evidence_of, sanitize};
use wakeline_runner::Identity;

use super::{
    super::{exec, location::Profile},
    processes,
    transcript::{Commands, Ending},
};

const GLANCE: Duration = Duration::from_millis(250);
const HEARTBEAT: Duration = Duration::from_secs(2);
/// For Codex to record the end of a process that is gone, or to finish exiting.
const SETTLING: Duration = Duration::from_secs(5);
const GRACE: Duration = Duration::from_secs(5);
const DEFERRAL: Duration = Duration::from_secs(60);
const TERMINATED: i32 = 143;
/// Codex does not wait for a command that it ends, and records this if the command is slow to die.
const NO_STATUS: i32 = -1;
/// What Codex records for the commands that it kills as it closes a thread.
const KILLED: [i32; 2] = [137, NO_STATUS];

#[derive(Serialize, Deserialize)]
pub struct Follower {
    pub(super) profile: Profile,
    pub(super) thread: ConversationId,
    pub(super) transcript: PathBuf,
    pub(super) codex: Identity,
    pub(super) call: String,
    /// Absent if it had ended already.
    pub(super) process: Option<Identity>,
}

/// The job, and the way to the services, which may come back on another port.
struct Reporting<'a, C> {
    job: JobId,
    conversation: &'a Conversation,
    connect: C,
    transcript: &'a PathBuf,
}

impl<C: AsyncFn() -> Option<Client>> Reporting<'_, C> {
    /// Tries through any outage, for as long as there is a thread to wake.
    async fn insist<T>(&self, call: impl AsyncFn(Client) -> Result<T, wakeline_client::Error>) {
        while self.transcript.exists() {
            if let Some(client) = (self.connect)().await
                && !call(client).await.is_err_and(|error| error.is_retryable())
            {
                return;
            }
            sleep(HEARTBEAT).await;
        }
    }

    async fn defer(&self, time: Duration) {
        self.insist(async |client| client.defer_wake(self.job, self.conversation, time).await)
            .await;
    }
}

impl Follower {
    /// Long enough for a service's restart, or a machine that is very busy.
    pub const LEASE: Duration = Duration::from_secs(5 * 60);

    pub async fn follow(
        &self,
        job: JobId,
        conversation: &Conversation,
        secrets: &Secrets,
        connect: impl AsyncFn() -> Option<Client>,
    ) {
        let to = Reporting { job, conversation, connect, transcript: &self.transcript };
        let mut commands = Commands::in_file(self.transcript.clone()).following(&self.call);
        let was_asked_to_stop = self.until_it_ends(&mut commands, &to).await;
        let ending = commands.ending(&self.call).cloned();
        let closed_by_codex = !was_asked_to_stop && self.was_closed(ending.as_ref()).await;
        let outcome = outcome(ending.as_ref(), was_asked_to_stop || closed_by_codex);
        let (outcome, evidence) = with_output(outcome, ending.as_ref(), secrets);

        if closed_by_codex {
            to.insist(async |client| client.stop_job_from(job, conversation).await).await;
        }
        // A turn that is running may yet collect the result, and Codex's queue gives no wake back.
        to.defer(DEFERRAL).await;
        let end = JobEvent::ended(job, outcome, evidence);
        to.insist(async |client| client.report_job(end.clone()).await).await;
        let mut deferred = Instant::now();
        while commands.read_on().is_ok() && commands.is_mid_turn && self.codex.is_alive() {
            if deferred.elapsed() > DEFERRAL / 3 {
                deferred = Instant::now();
                to.defer(DEFERRAL).await;
            }
            sleep(GLANCE).await;
        }
        // A Codex that resumes the thread lists none of the last one's sessions.
        match ending.is_some_and(|it| !commands.is_unread(&it)) && self.codex.is_alive() {
            true => to.insist(async |client| client.mark_job_read(job, conversation).await).await,
            false => to.defer(Duration::ZERO).await,
        }
    }

    /// Renews the job's lease and carries out a stop. Returns whether there was one.
    async fn until_it_ends(
        &self,
        commands: &mut Commands,
        to: &Reporting<'_, impl AsyncFn() -> Option<Client>>,
    ) -> bool {
        let (mut alive_at, mut reported_at, mut stopped_at) = (Instant::now(), None, None);
        loop {
            let is_long_gone = alive_at.elapsed() > SETTLING;
            let is_running =
                self.process.as_ref().is_some_and(Identity::is_alive) && self.codex.is_alive();
            _ = commands.read_on();
            if commands.ending(&self.call).is_some() || is_long_gone && !is_running {
                return stopped_at.is_some();
            } else if is_running {
                alive_at = Instant::now();
            }
            if reported_at.is_none_or(|at: Instant| at.elapsed() >= HEARTBEAT) {
                if let Some(client) = (to.connect)().await
                    && let Ok(receipt) = client.report_job(JobEvent::started(to.job)).await
                    && receipt.stop_requested
                {
                    let is_overdue = stopped_at.get_or_insert_with(Instant::now).elapsed() > GRACE;
                    let signal = if is_overdue { Signal::KILL } else { Signal::TERM };
                    self.process.iter().for_each(|root| processes::signal(root, signal));
                }
                reported_at = Some(Instant::now());
            }
            sleep(GLANCE).await;
        }
    }

    async fn was_closed(&self, ending: Option<&Ending>) -> bool {
        if !ending.and_then(|it| it.exit_code).is_some_and(|code| KILLED.contains(&code)) {
            return false;
        }
        sleep(SETTLING).await;
        !self.codex.is_alive() || !exec::is_open(&self.profile, &self.thread)
    }
}

fn outcome(ending: Option<&Ending>, was_stopped: bool) -> Outcome {
    let outcome = match ending.and_then(|it| it.exit_code) {
        Some(0) => Outcome::exited(0),
        _ if was_stopped => Outcome::new(JobState::Cancelled).because("", "it was stopped"),
        Some(TERMINATED) => Outcome::exited(TERMINATED)
            .because("", "it was terminated, as it is when the user stops it with /stop"),
        Some(NO_STATUS) => Outcome::new(JobState::OutcomeUnknown).because(
            "",
            "Codex ended it without an exit status, as it may when the user stops it with /stop",
        ),
        Some(code @ 1..) => Outcome::exited(code),
        _ => Outcome::new(JobState::OutcomeUnknown).because(
            "",
            "it was Codex's own shell command, and Codex exited or did not record how it ended",
        ),
    };
    Outcome { duration: ending.and_then(|it| it.duration), ..outcome }
}

fn with_output(
    outcome: Outcome,
    ending: Option<&Ending>,
    secrets: &Secrets,
) -> (Outcome, Evidence) {
    let mut streams = [(); 2].map(|()| OutputBuffer::new(secrets));
    streams[0]
        .push(ending.and_then(|it| it.aggregated_output.as_deref()).unwrap_or_default().as_bytes());
    let evidence = evidence_of(streams, outcome.state);
    sanitize(outcome, evidence, secrets)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn either_record_of_a_stop_in_codex_names_it_and_no_exit_code_is_made_up() {
        for (recorded, state, exit_code) in
            [(143, JobState::Failed, Some(143)), (-1, JobState::OutcomeUnknown, None)]
        {
            let ending = json!({ "id": "call", "command": [], "cwd": "/", "exit_code": recorded });
            let told = outcome(Some(&serde_json::from_value(ending).unwrap()), false);
            assert_eq!((told.state, told.exit_code), (state, exit_code));
            assert!(told.detail.contains("with /stop"), "{told:?}");
        }
    }
}
