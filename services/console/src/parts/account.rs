//! How something stands, and what moves it.

use maud::{Markup, html};
use wakeline_client::{Continuation, ContinuationState, Job, Turn, TurnState, advice::Advice};

use super::{
    copyable, ending, quotation, shell_word, spaced,
    time::{span, until},
    tone,
};

pub struct Account {
    tone: &'static str,
    advice: Advice,
    /// A host's own words. It may be empty.
    detail: String,
}

impl Account {
    /// The state gives it its colour.
    pub fn new(state: &str, advice: Advice) -> Self {
        Self { tone: tone(state), advice, detail: String::new() }
    }

    pub fn of_job(job: &Job, has_wakes: bool) -> Self {
        let mut advice = job.advice(has_wakes);
        if let (Some(outcome), None) = (&job.outcome, job.check_in()) {
            let how = Some(ending(outcome)).filter(|how| !how.is_empty());
            let how = how.map(|how| format!(" ({how})")).unwrap_or_default();
            let after = outcome.duration.map(|it| format!(" after {}", span(it)));
            let (state, after) = (spaced(job.state), after.unwrap_or_default());
            advice.meaning.insert_str(0, &format!("It ended as {state}{how}{after}. "));
        }
        Self::new(job.status(), advice)
    }

    /// The cause may lie before the wake, in its job, or after it, in its turn.
    pub fn of_wake(wake: &Continuation, job: Option<&Job>) -> Self {
        let mut advice = wake.advice(shell_word, &wake.due_at.map(until).unwrap_or_default());
        let (mut colour, mut detail) = (tone(wake.state.as_str()), &wake.detail);
        match (wake.state, job, troubled_turn(wake)) {
            (ContinuationState::Waiting, Some(job), _) if !job.state.is_final() => {
                let Advice { meaning, commands } = job.advice(true);
                advice = Advice { meaning: format!("{} {meaning}", advice.meaning), commands };
                colour = tone(job.state.as_str());
            }
            (ContinuationState::Pending, ..) => {
                colour =
                    wake.reason.as_deref().map(tone).filter(|it| *it != "calm").unwrap_or(colour);
            }
            (_, _, Some(turn)) if turn.state == TurnState::Errored => {
                advice.meaning += " Its turn ended in an error.";
                (colour, detail) = ("bad", &turn.detail);
            }
            (_, _, Some(_)) => colour = "doubt",
            _ => {}
        }
        Self { tone: colour, advice, detail: detail.clone() }
    }

    pub fn words(&self) -> Markup {
        let Advice { meaning, commands } = &self.advice;
        html! {
            p.meaning { (meaning) }
            (quotation(&self.detail))
            @if !commands.is_empty() {
                div.commands { @for command in commands { (copyable(command)) } }
            }
        }
    }

    /// For the top of a view.
    pub fn banner(&self) -> Markup {
        html! { section.standing.(self.tone) { (self.words()) } }
    }

    /// As one of several. Its key keeps it in place through a refresh.
    pub fn entry(&self, key: &str, subject: Markup, when: Markup) -> Markup {
        html! {
            article.(self.tone) data-key=(key) {
                header { (subject) small { (when) } }
                (self.words())
            }
        }
    }
}

/// The turn of a wake that was delivered, if the agent has yet to begin it or failed in it.
pub fn troubled_turn(wake: &Continuation) -> Option<&Turn> {
    let turn = wake.attempts.last()?.turn.as_ref()?;
    let is_troubled = matches!(turn.state, TurnState::Queued | TurnState::Errored);
    (wake.state == ContinuationState::Delivered && is_troubled).then_some(turn)
}
