//! How something stands, and what moves it.

use chrono::Utc;
use maud::{Markup, html};
use wakeline_client::{
    Continuation, ContinuationState, HostName, Job, TurnState,
    advice::{Advice, Trouble, short},
};

use super::{
    conversation_link, copyable, ending, link, name_among, pill, quotation, shell_word, spaced,
    time::{ago, between, rough, span, until},
    tone,
};
use crate::{
    actions::Action,
    address::Address,
    viewer::{Jobs, Viewer},
};

pub struct Account {
    tone: &'static str,
    advice: Advice,
    /// A host's own words. It may be empty.
    detail: String,
    buttons: Vec<Markup>,
}

impl Account {
    /// The state gives it its colour.
    pub fn new(viewer: &Viewer, state: &str, advice: Advice) -> Self {
        let advice = advice.in_tenant(viewer.commands_name.as_ref(), shell_word);
        Self { tone: tone(state), advice, detail: String::new(), buttons: Vec::new() }
    }

    /// Adds a button for each action that the viewer may take.
    pub fn offering(
        mut self,
        viewer: &Viewer,
        actions: impl IntoIterator<Item = Action>,
        host: Option<&HostName>,
        subject: &str,
    ) -> Self {
        let allowed = actions.into_iter().filter(|it| it.is_allowed(&viewer.rights, host));
        self.buttons.extend(allowed.map(|action| action.button(subject)));
        self
    }

    pub fn of_job(viewer: &Viewer, job: &Job, has_wakes: bool) -> Self {
        let mut advice = job.advice(has_wakes);
        if let (Some(outcome), None) = (&job.outcome, job.check_in()) {
            let how = Some(ending(outcome)).filter(|how| !how.is_empty());
            let how = how.map(|how| format!(" ({how})")).unwrap_or_default();
            let after = outcome.duration.map(|it| format!(" after {}", span(it)));
            let (state, after) = (spaced(job.state), after.unwrap_or_default());
            advice.meaning.insert_str(0, &format!("It ended as {state}{how}{after}. "));
        }
        Self::new(viewer, job.status(), advice).offering(
            viewer,
            Action::on_job(job),
            None,
            job.name(),
        )
    }

    /// The cause may lie before the wake, in its job, or after it, in its turn.
    pub fn of_wake(viewer: &Viewer, wake: &Continuation, job: Option<&Job>) -> Self {
        let mut advice = wake.advice(shell_word, &wake.due_at.map(until).unwrap_or_default());
        let (mut state, mut detail) = (wake.state.as_str(), &wake.detail);
        match (wake.state, job, wake.troubled_turn()) {
            (ContinuationState::Waiting, Some(job), _) if !job.state.is_final() => {
                let Advice { meaning, steps } = job.advice(true);
                advice = Advice::new(format!("{} {meaning}", advice.meaning), steps);
                state = job.state.as_str();
            }
            (_, _, Some(turn)) if turn.state == TurnState::Errored => {
                (state, detail) = ("errored", &turn.detail);
            }
            (_, _, Some(_)) => state = "unknown",
            (ContinuationState::Pending | ContinuationState::Claimed, ..)
                if wake.trouble(Utc::now()).is_some() =>
            {
                state = "overdue"
            }
            _ => {}
        }
        let name = job.map_or_else(|| short(wake.job_id), |job| job.name().into());
        let subject = format!("{name}, for {}", wake.conversation);
        let account = Self { detail: detail.clone(), ..Self::new(viewer, state, advice) };
        account.offering(viewer, Action::on_wake(wake), Some(&wake.conversation.host), &subject)
    }

    pub fn words(&self) -> Markup {
        let Advice { meaning, steps } = &self.advice;
        html! {
            p.meaning { (meaning) }
            (quotation(&self.detail))
            @if !steps.is_empty() {
                ul.steps {
                    @for step in steps { li { (copyable(&step.command)) " " small { (step.effect) } } }
                }
            }
            @if !self.buttons.is_empty() { div.actions { @for it in &self.buttons { (it) } } }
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

/// What a wake's entry says after its job's name.
#[derive(Clone, Copy)]
pub enum Beside {
    ItsConversation,
    ItsState,
}

pub fn wake_entry(viewer: &Viewer, wake: &Continuation, jobs: &Jobs, beside: Beside) -> Markup {
    let subject = html! {
        h3 { (link(Address::of_one("wake", wake.id), name_among(jobs, wake.job_id))) }
        @match beside {
            Beside::ItsConversation => (conversation_link(&wake.conversation)),
            Beside::ItsState => (pill(wake.state.as_str())),
        }
    };
    let now = Utc::now();
    let is_waiting = matches!(wake.state, ContinuationState::Pending | ContinuationState::Claimed)
        || wake.trouble(now) == Some(Trouble::TurnNotBegun);
    let when = match is_waiting {
        true => html! { "waiting for " (rough(between(wake.waits_since(), now))) },
        false => ago(wake.updated_at),
    };
    Account::of_wake(viewer, wake, jobs.get(&wake.job_id)).entry(
        &wake.id.to_string(),
        subject,
        when,
    )
}

/// A titled group of entries, unless there are none.
pub fn entries(title: &str, entries: Vec<Markup>) -> Markup {
    html! {
        @if !entries.is_empty() {
            div.card.concerns data-key=(title) {
                section { header { h2 { (title) } } @for entry in entries { (entry) } }
            }
        }
    }
}
