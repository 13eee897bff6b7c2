//! What an event does to a job. The first ending is final.

use crate::{CheckIn, Evidence, ExecutionId, JobId, JobState, Liveness, Outcome, RunnerInstance};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JobEvent {
    pub job_id: JobId,
    pub execution_id: Option<ExecutionId>,
    /// Counts up within the execution. Zero is unnumbered.
    pub sequence: u64,
    pub change: Change,
    /// Who is reporting, if it is a runner.
    pub runner: Option<RunnerInstance>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Change {
    Started,
    Ended(Outcome, Box<Evidence>),
    CheckedIn(Box<CheckIn>),
}

impl JobEvent {
    pub fn started(job_id: JobId) -> Self {
        Self { job_id, execution_id: None, sequence: 0, change: Change::Started, runner: None }
    }

    pub fn ended(job_id: JobId, outcome: Outcome, evidence: Evidence) -> Self {
        Self { change: Change::Ended(outcome, Box::new(evidence)), ..Self::started(job_id) }
    }

    pub fn checked_in(job_id: JobId, check_in: CheckIn) -> Self {
        Self { change: Change::CheckedIn(Box::new(check_in)), ..Self::started(job_id) }
    }

    pub fn from_execution(self, execution_id: ExecutionId, sequence: u64) -> Self {
        Self { execution_id: Some(execution_id), sequence, ..self }
    }
}

words! {
    /// How an event was acknowledged.
    Disposition {
        Recorded = "recorded",
        /// It repeats, or is older than, what is recorded.
        Stale = "stale",
        /// The job had ended in another way, and that outcome stands.
        Noted = "noted",
        /// It comes from another execution than the job's.
        Fenced = "fenced",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Receipt {
    pub disposition: Disposition,
    pub state: JobState,
    pub stop_requested: bool,
}

/// The part of a job that decides what an event does to it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JobProgress {
    pub state: JobState,
    pub execution_id: Option<ExecutionId>,
    pub sequence: u64,
    pub has_started: bool,
    pub outcome: Option<Outcome>,
}

impl JobProgress {
    pub fn apply(&mut self, event: &JobEvent) -> Disposition {
        if event.execution_id != self.execution_id {
            return Disposition::Fenced;
        }
        let outdated = event.sequence != 0 && event.sequence <= self.sequence;
        match (&event.change, &self.outcome) {
            (Change::Ended(late, _), Some(first)) if !late.agrees_with(first) => {
                return Disposition::Noted;
            }
            (_, Some(_)) => return Disposition::Stale,
            (Change::CheckedIn(_), None) => return Disposition::Recorded,
            (Change::Started, None) if outdated => return Disposition::Stale,
            (Change::Started, None) => (self.state, self.has_started) = (JobState::Running, true),
            // Whatever its number: dropping a misnumbered ending would lose the result.
            (Change::Ended(outcome, _), None) => {
                self.state = outcome.state;
                self.outcome = Some(outcome.clone());
            }
        }
        self.sequence = self.sequence.max(event.sequence);
        Disposition::Recorded
    }

    /// Follows the verdict on its lease, unless it has ended.
    pub fn follow(&mut self, liveness: &Liveness) {
        self.state = match liveness {
            _ if self.state.is_final() => return,
            Liveness::Heard(_) if self.has_started => JobState::Running,
            Liveness::Heard(_) => JobState::Queued,
            Liveness::Away(_) => JobState::Recovering,
            Liveness::Lost(outcome) => self.outcome.insert(outcome.clone()).state,
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn queued() -> JobProgress {
        JobProgress {
            state: JobState::Queued,
            execution_id: "ours".parse().ok(),
            sequence: 0,
            has_started: false,
            outcome: None,
        }
    }

    fn event(execution: &str, sequence: u64, exit_code: Option<i32>) -> JobEvent {
        let id = JobId(uuid::Uuid::nil());
        exit_code
            .map_or(JobEvent::started(id), |code| {
                JobEvent::ended(id, Outcome::exited(code), Evidence::default())
            })
            .from_execution(execution.parse().unwrap(), sequence)
    }

    #[test]
    fn each_event_says_what_became_of_it() {
        let mut job = queued();
        let story = [
            (event("theirs", 1, Some(0)), Disposition::Fenced),
            (event("ours", 1, None), Disposition::Recorded),
            (event("ours", 1, None), Disposition::Stale),
            (event("ours", 2, Some(3)), Disposition::Recorded),
            (event("ours", 2, Some(3)), Disposition::Stale),
            (event("ours", 3, None), Disposition::Stale),
            (event("ours", 4, Some(0)), Disposition::Noted),
        ];
        for (event, expected) in story {
            assert_eq!(job.apply(&event), expected, "{event:?}");
        }
    }

    #[test]
    fn an_old_start_does_not_revive_a_recovering_job() {
        let mut job = JobProgress { state: JobState::Recovering, sequence: 5, ..queued() };
        assert_eq!(job.apply(&event("ours", 5, None)), Disposition::Stale);
        assert_eq!(job.apply(&event("ours", 6, None)), Disposition::Recorded);
    }

    #[test]
    fn a_job_comes_back_from_recovering_and_a_true_outcome_is_never_lost() {
        let lost = Liveness::Lost(Outcome::new(JobState::Lost));
        let mut job = queued();
        job.apply(&event("ours", 1, None));
        for (liveness, state) in [
            (Liveness::Away(Default::default()), JobState::Recovering),
            (Liveness::Heard(Default::default()), JobState::Running),
        ] {
            job.follow(&liveness);
            assert_eq!(job.state, state);
        }
        job.apply(&event("ours", 2, Some(0)));
        job.follow(&lost);
        assert_eq!(job.outcome, Some(Outcome::exited(0)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_executions_first_ending_is_the_outcome(
            events in prop::collection::vec((any::<bool>(), 0..4u64, prop::option::of(0..3)), 0..12)
        ) {
            let mut job = queued();
            for &(ours, sequence, code) in &events {
                job.apply(&event(if ours { "ours" } else { "theirs" }, sequence, code));
            }
            let first = events.iter().filter(|event| event.0).find_map(|event| event.2);
            prop_assert_eq!(job.outcome, first.map(Outcome::exited));
        }
    }
}
