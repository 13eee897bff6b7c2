//! Turns what became of a job's processes into its outcome.

use std::{ffi::OsString, os::unix::ffi::OsStringExt, time::Duration};

use signal_hook::low_level::signal_name;
use wakeline_domain::{JobId, JobState, Outcome};
use wakeline_evidence::{Secrets, clean, line};

use crate::{
    reason,
    shell::{ShellCall, stages},
    shim::protocol::{Exit, StageExit},
};

/// With these, a detail fits in its line.
const STAGE_BYTES: usize = 200;
const PROCESS_BYTES: usize = 80;
const NAMED_PROCESSES: usize = 5;

/// Why processes were ended before their time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interruption {
    Stop,
    Timeout(Duration),
    SupervisorTerminated,
}

#[derive(Default)]
pub struct Ending {
    pub has_started: bool,
    /// Why the shim could not start the command.
    pub not_started: Option<String>,
    /// Absent if the shim never told of it.
    pub exit: Option<Exit>,
    pub duration: Option<Duration>,
    /// What ended the command.
    pub interruption: Option<Interruption>,
    /// What ended its children, after the command had ended by itself.
    pub children_ended: Option<Interruption>,
    /// Whether nothing is left that could write, not even the shim.
    pub is_whole: bool,
    /// The pid and the words of each process that still runs.
    pub left: Vec<(i32, Vec<Vec<u8>>)>,
}

impl Ending {
    pub fn outcome(&self, job: JobId, argv: &[OsString], secrets: &Secrets) -> Outcome {
        let mut outcome = match (self.interruption, self.exit) {
            (Some(interruption), exit) => interrupted(interruption, exit.unwrap_or_default()),
            (None, Some(exit)) => exited(exit, argv, secrets),
            (None, None) if self.has_started => Outcome::new(JobState::OutcomeUnknown)
                .because(reason::SUPERVISOR_DIED, "the process that waited for it was killed"),
            (None, None) => {
                let silent = "the sandbox or the shim ended before the command started";
                let cause = self.not_started.as_deref().unwrap_or(silent);
                return Outcome::new(JobState::Failed).because(reason::START_FAILED, cause);
            }
        };
        let were_signalled =
            self.exit.is_none() || self.interruption.or(self.children_ended).is_some();
        let children = match self.children_ended {
            _ if !self.left.is_empty() => {
                if outcome.state == JobState::Succeeded {
                    outcome.reason = reason::LEFT_RUNNING.into();
                }
                self.those_left(job, were_signalled, secrets)
            }
            Some(Interruption::Timeout(_)) => {
                "what it left running was ended at its time limit".into()
            }
            Some(_) => "what it left running was stopped".into(),
            None => String::new(),
        };
        let joint = if outcome.detail.is_empty() || children.is_empty() { "" } else { "; " };
        let detail = format!("{}{joint}{children}", outcome.detail);
        Outcome { duration: self.duration, detail, ..outcome }
    }

    fn those_left(&self, job: JobId, were_signalled: bool, secrets: &Secrets) -> String {
        let named = self.left.iter().take(NAMED_PROCESSES);
        let mut named = Vec::from_iter(named.map(|(pid, words)| {
            format!("pid {pid} ({})", line(&shown(words, secrets), PROCESS_BYTES, secrets))
        }));
        if self.left.len() > NAMED_PROCESSES {
            named.push(format!("and {} more", self.left.len() - NAMED_PROCESSES));
        }
        let named = named.join(", ");
        match were_signalled {
            true => format!("could not be ended, and still running: {named}"),
            false => format!(
                "still running: {named}. Output still goes to the log. To end what is left, use \
                 stop_job or: wakeline job stop {job}"
            ),
        }
    }
}

/// A subshell has its shell's whole line, with all that the shim added to it.
fn shown(words: &[Vec<u8>], secrets: &Secrets) -> String {
    let mut words = Vec::from_iter(words.iter().cloned().map(OsString::from_vec));
    if let Some(call) = ShellCall::of(&words) {
        words.splice(call.line.., ["…".into()]);
    }
    Vec::from_iter(words.iter().map(|word| clean(word.as_encoded_bytes(), secrets))).join(" ")
}

pub fn exited(exit: Exit, argv: &[OsString], secrets: &Secrets) -> Outcome {
    let Some(code) = exit.code else {
        let name = exit.signal.and_then(signal_name).unwrap_or("a signal");
        return cut_short(JobState::Failed, exit).because("", format!("killed by {name}"));
    };
    let told = |StageExit { stage, code }| {
        let (_, stages) = stages::watch(argv, &stages::Reporting::default())?;
        let text = line(&clean(&stages.get(stage)?.text, secrets), STAGE_BYTES, secrets);
        Some((code, format!("the pipeline stage ({text}) exited with code {code}")))
    };
    match (exit.stages.failed.and_then(told), exit.stages.doubtful.and_then(told)) {
        (Some((hidden, words)), _) if code == 0 => Outcome::exited(hidden)
            .because(reason::PIPELINE_FAILED, format!("{words}, though the line exited with 0")),
        (Some((_, words)), _) => Outcome::exited(code).because("", words),
        (None, Some((_, words))) => Outcome::exited(code).because(
            "",
            format!("{words} after the next stage had stopped reading, so it may have been cut short. That is not counted, and does not show that it would have passed"),
        ),
        (None, None) => Outcome::exited(code),
    }
}

pub fn interrupted(interruption: Interruption, exit: Exit) -> Outcome {
    match interruption {
        Interruption::Stop => {
            cut_short(JobState::Cancelled, exit).because("", "stopped on request")
        }
        Interruption::Timeout(limit) => cut_short(JobState::TimedOut, exit).because(
            reason::TIMEOUT,
            format!("ran past its time limit of {}", humantime::format_duration(limit)),
        ),
        Interruption::SupervisorTerminated => cut_short(JobState::Cancelled, exit).because(
            reason::SUPERVISOR_TERMINATED,
            "stopped because its supervisor was told to exit, as when the machine shuts down",
        ),
    }
}

/// A job that was cut short has not succeeded, so it never shows the code that says so.
fn cut_short(state: JobState, Exit { code, signal, .. }: Exit) -> Outcome {
    let signal = signal.filter(|signal| (1..=127).contains(signal));
    Outcome { exit_code: code.filter(|code| *code != 0), signal, ..Outcome::new(state) }
}

#[cfg(test)]
mod tests {
    use wakeline_domain::limits;

    use super::*;

    #[test]
    fn processes_that_a_stop_could_not_end_are_named_within_the_details_room() {
        let process = |pid| (pid, vec![b"sudo".to_vec(), b"serve ".repeat(1000)]);
        let ending = Ending {
            has_started: true,
            interruption: Some(Interruption::Stop),
            left: (4_000_001..4_000_100).map(process).collect(),
            ..Ending::default()
        };
        let Outcome { state, detail, .. } =
            ending.outcome(JobId::random(), &[], &Secrets::default());
        assert_eq!(state, JobState::Cancelled);
        assert!(detail.contains("could not be ended, and still running: pid 4000001 (sudo serve"));
        assert!(detail.ends_with("and 94 more") && detail.len() < limits::LINE_BYTES, "{detail}");
    }
}
