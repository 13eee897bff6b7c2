use super::{Advice, Quote, Step, short};
use crate::{Hold, HoldCategory, Session, SessionState, held_by};

impl Session {
    pub fn advice(&self, quote: Quote) -> Advice {
        let (name, runtime) = (quote(self.conversation.to_string()), &self.runtime_id);
        let close = Step::new(format!("session close {name}"), "Closes it. A wake restores it.");
        let force = forcing(&name);
        let (meaning, steps) = match self.state {
            SessionState::Idle if self.covered => {
                ("Nothing holds it. It is closed after the idle timeout.".into(), vec![close])
            }
            SessionState::Idle => (
                "Its runtime cannot see every kind of work, so it counts as busy.".into(),
                vec![close],
            ),
            SessionState::Held => {
                let own =
                    self.binding_holds().filter(|hold| !hold.category().is_reported()).take(3);
                let moves = own.flat_map(|hold| {
                    let id = short(hold.id());
                    let is_job = hold.category() == HoldCategory::Job;
                    let release = is_job.then(|| releasing(&name, &id));
                    [Step::look(format!("why {id}"))].into_iter().chain(release)
                });
                let held = held_by(self.binding_holds()).unwrap_or_default();
                (format!("No turn is running, and {held}."), moves.chain([force]).collect())
            }
            SessionState::Active => ("A turn is running.".into(), vec![force]),
            SessionState::Closing => {
                ("Its runtime has been asked to close it.".into(), vec![force])
            }
            SessionState::Stale => (
                format!("Its runtime, {runtime}, has no fresh report, so it counts as busy."),
                vec![Step::look(format!("health --runtime {}", quote(runtime.to_string()))), force],
            ),
            SessionState::Orphaned => (
                format!("Its runtime, {runtime}, is retired. Its wakes go to whoever restores it."),
                vec![close],
            ),
            SessionState::Closed if self.closed_by == "force" => (
                "It was closed by force, which pauses its conversation.".into(),
                vec![self.conversation.resuming(quote)],
            ),
            SessionState::Closed => ("It is not loaded. A wake restores it.".into(), Vec::new()),
        };
        Advice::new(meaning, steps)
    }

    /// What can be done about one of its holds that has lasted too long.
    pub fn overdue_advice(&self, hold: &Hold, quote: Quote) -> Advice {
        let (name, id) = (quote(self.conversation.to_string()), short(hold.id()));
        if hold.category().is_reported() {
            let meaning = "It keeps its session open, and ends only with its work.";
            return Advice::new(meaning, vec![forcing(&name)]);
        }
        Advice::new("It keeps its session open.", vec![releasing(&name, &id)])
    }
}

fn forcing(name: &str) -> Step {
    let effect = "Ends whatever it is doing, and pauses its wakes until you resume it.";
    Step::new(format!("session close {name} --force"), effect)
}

fn releasing(name: &str, hold: &str) -> Step {
    let effect = "Lets the session close. It stops neither the job nor its wake.";
    Step::new(format!("session release {name} {hold}"), effect)
}
