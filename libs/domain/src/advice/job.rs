use super::{Advice, Step, short};
use crate::{Job, JobState};

impl Job {
    pub fn advice(&self, has_wakes: bool) -> Advice {
        let id = short(self.work_id());
        let verdict = self.envelope().and_then(|it| it.doubt()).unwrap_or("That is final.");
        let (meaning, mut steps) = match (self.state, self.runner_id.is_some()) {
            _ if self.check_in().is_some() => (
                "It is a check-in of a job that was still running.",
                vec![Step::look(format!("why {id}"))],
            ),
            (JobState::Queued | JobState::Running, true) if self.stop_requested_at.is_some() => {
                ("It waits for its runner to stop it.", vec![Step::look(format!("wait {id}"))])
            }
            (JobState::Queued | JobState::Running, true) => (
                "It waits for its command to end.",
                vec![
                    Step::look(format!("job logs {id}")),
                    Step::new(
                        format!("job stop {id}"),
                        "Ends the job. Any wake that it has still comes.",
                    ),
                ],
            ),
            (JobState::Recovering, true) => (
                "Its runner has gone quiet. It is lost unless that machine's stack is back within the grace.",
                vec![Step::on_a_machine("up", "Starts the runner. Run it on the job's machine.")],
            ),
            (JobState::Queued | JobState::Running, false) => (
                "It runs elsewhere, and waits for a report.",
                vec![Step::new(
                    format!("job report {id} --exit-code N"),
                    "Ends it, with this result for good.",
                )],
            ),
            (JobState::Recovering, false) => (
                "Half of its lease has passed with no report.",
                vec![Step::new(format!("job report {id} --state running"), "Renews its lease.")],
            ),
            (JobState::Lost, _) if let Some(late) = self.late_result() => {
                let meaning = format!("That stays, but its result came late: {}.", late.state);
                return Advice::new(meaning, vec![Step::look(format!("job show {id}"))]);
            }
            (JobState::Lost, _) => (verdict, vec![Step::look(format!("job show {id}"))]),
            (JobState::OutcomeUnknown, _) => (verdict, vec![Step::look(format!("job logs {id}"))]),
            _ => (verdict, Vec::new()),
        };
        if has_wakes {
            return Advice::new(meaning, steps);
        }
        let add = format!("continuation add {id} --wake HOST:CONVERSATION");
        steps.push(Step::new(add, "Wakes that conversation with the result."));
        Advice::new(format!("{meaning} No wake is registered."), steps)
    }
}
