//! When silence means that a job is lost.

use std::time::Duration;

use crate::{JobState, Outcome};

/// A reading of the clock that runs only while a report could arrive, so that an outage of the
/// service loses no job.
pub type Uptime = Duration;

const SHORT_GRACE: Duration = Duration::from_secs(120);

/// How long something may be silent before its jobs are recovering, and before they are lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SilenceLimits {
    pub away_after: Duration,
    pub lost_after: Duration,
}

impl SilenceLimits {
    /// For a job that runs elsewhere, whose reporter renews at a pace of its own.
    pub fn of_lease(lease: Duration) -> Self {
        Self { away_after: lease / 2, lost_after: lease }
    }

    /// However long the grace, a minute of silence shows.
    fn of_runner(lost_after: Duration) -> Self {
        Self { away_after: (lost_after / 2).min(SHORT_GRACE / 2), lost_after }
    }
}

/// What a runner has said of its machine.
#[derive(Debug, Clone, Copy)]
pub struct Machine {
    pub may_sleep: bool,
    pub is_disposable: bool,
}

/// The graces that a deployment gives its runners.
#[derive(Debug, Clone, Copy)]
pub struct RunnerGraces {
    /// If it was set, it is for every machine that does not sleep.
    pub chosen: Option<Duration>,
    pub long: Duration,
}

impl RunnerGraces {
    pub fn of(self, machine: Machine) -> SilenceLimits {
        SilenceLimits::of_runner(match self.chosen {
            _ if machine.may_sleep => self.long,
            Some(chosen) => chosen,
            None if machine.is_disposable => SHORT_GRACE,
            None => self.long,
        })
    }

    /// The shortest silence after which any runner's jobs are recovering.
    pub fn least_silence(self) -> Duration {
        SilenceLimits::of_runner(self.chosen.unwrap_or(SHORT_GRACE).min(self.long)).away_after
    }
}

/// What an open job's silence is measured against.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lease {
    /// The last word of the job, or of its runner.
    pub heard_at: Uptime,
    /// Absent if it only has a deadline.
    pub grace: Option<SilenceLimits>,
    pub deadline: Option<Uptime>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Liveness {
    /// Until then at least.
    Heard(Uptime),
    /// Silent for a while. Unless it is heard from, it is lost by then.
    Away(Uptime),
    Lost(Outcome),
}

impl Lease {
    /// For a job that runs elsewhere and has not started. It may be in a queue, where nothing can
    /// renew it, so it has only a deadline: its own, or else one after `longest_wait`.
    pub fn before_start(self, longest_wait: Duration) -> Self {
        let lease = self.grace.map_or(Duration::ZERO, |grace| grace.lost_after);
        let deadline = self.deadline.unwrap_or(self.heard_at + longest_wait.max(lease));
        Self { grace: None, deadline: Some(deadline), ..self }
    }

    pub fn judge(&self, now: Uptime) -> Liveness {
        let lost = |reason, detail: &str| {
            Liveness::Lost(Outcome::new(JobState::Lost).because(reason, detail))
        };
        let deadline = self.deadline.unwrap_or(Uptime::MAX);
        let after = |silence: Option<Duration>| silence.map_or(Uptime::MAX, |s| self.heard_at + s);
        let away_at = after(self.grace.map(|grace| grace.away_after));
        let lost_at = after(self.grace.map(|grace| grace.lost_after));
        if now >= deadline {
            lost("DEADLINE_PASSED", "no result was reported by its deadline")
        } else if now >= lost_at {
            lost("LEASE_EXPIRED", "whatever was running it stopped reporting")
        } else if now >= away_at {
            Liveness::Away(lost_at.min(deadline))
        } else {
            Liveness::Heard(away_at.min(deadline))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn at(seconds: u64) -> Uptime {
        Duration::from_secs(seconds)
    }

    fn reason(liveness: Liveness) -> String {
        let Liveness::Lost(outcome) = liveness else { panic!("{liveness:?}") };
        assert_eq!((outcome.state, outcome.exit_code), (JobState::Lost, None));
        outcome.reason
    }

    #[test]
    fn silence_is_away_at_half_the_grace_and_lost_at_all_of_it() {
        let grace = Some(SilenceLimits::of_lease(at(120)));
        let lease = Lease { heard_at: at(100), grace, deadline: None };
        assert_eq!(lease.judge(at(159)), Liveness::Heard(at(160)));
        assert_eq!(lease.judge(at(160)), Liveness::Away(at(220)));
        assert_eq!(reason(lease.judge(at(220))), "LEASE_EXPIRED");
    }

    #[test]
    fn a_runner_gets_the_long_grace_unless_it_is_disposable_or_one_was_set() {
        const DAY: u64 = 86_400;
        for (chosen, may_sleep, is_disposable, away, lost) in [
            (None, false, false, 60, DAY),
            (None, false, true, 60, 120),
            (None, true, true, 60, DAY),
            (Some(10), false, false, 5, 10),
            (Some(600), false, true, 60, 600),
            (Some(10), true, false, 60, DAY),
        ] {
            let graces = RunnerGraces { chosen: chosen.map(at), long: at(DAY) };
            let grace = graces.of(Machine { may_sleep, is_disposable });
            assert_eq!(grace, SilenceLimits { away_after: at(away), lost_after: at(lost) });
            assert!(graces.least_silence() <= grace.away_after);
        }
        assert_eq!(RunnerGraces { chosen: None, long: at(4) }.least_silence(), at(2));
    }

    #[test]
    fn a_deadline_holds_however_lately_the_job_was_heard() {
        for grace in [None, Some(SilenceLimits::of_lease(at(120)))] {
            let lease = Lease { heard_at: at(100), grace, deadline: Some(at(110)) };
            assert_eq!(lease.judge(at(109)), Liveness::Heard(at(110)));
            assert_eq!(reason(lease.judge(at(110))), "DEADLINE_PASSED");
        }
    }
}
