//! One conversation: what stands before its wakes, its session, and the wakes themselves.

use chrono::Utc;
use maud::{Markup, html};
use wakeline_client::{
    Continuation, ContinuationFilter, ContinuationState, Conversation, ConversationStatus,
    PageRequest, Session, SessionState, advice::Advice,
};

use super::{heading, lists::wake_rows};
use crate::{
    actions::Action,
    address::Address,
    parts::{
        account::{Account, Beside, entries, wake_entry},
        card, conversation_link, facts, held_job, nothing, or_gap, pill, said, shell_word, tables,
        time::{ago, until},
    },
    viewer::{DISPATCHER, Gap, SCANNED, SESSION_HEALTH, Seen, Viewer},
    whom::Whom,
};

/// A session may have a thousand holds, and each name is a call.
const JOBS_NAMED: usize = 50;
const EXPLAINED: usize = 5;

pub async fn show(viewer: &Viewer, address: &Address) -> Seen<Markup> {
    let typed: Conversation = address.required("id")?;
    let whom = Whom::named(viewer, typed.host.as_str(), typed.id.as_str()).await?;
    let which = Conversation { host: whom.host.unwrap_or(typed.host), id: typed.id };
    let (host, conversation_id) = (Some(which.host.clone()), Some(which.id.clone()));
    let its_wakes = ContinuationFilter { host, conversation_id, ..Default::default() };
    let (status, session, explained, wakes) = tokio::join!(
        viewer.ask(DISPATCHER, viewer.client.conversation(&which)),
        viewer.ask(SESSION_HEALTH, viewer.client.session(&which)),
        explain(viewer, its_wakes.clone()),
        wake_rows(viewer, its_wakes, address),
    );
    let holds = match &session {
        Ok(session) if !session.holds.is_empty() => holds(viewer, session).await,
        _ => html! {},
    };
    let state = html! {
        @if let Ok(session) = &session { span.assurance { (pill(session.state.as_str())) } }
        @if let Some(pause) = status.as_ref().ok().and_then(|it| pause_button(viewer, it)) { (pause) }
    };
    let session = match session {
        Err(Gap::Missing) => nothing("No runtime has reported a session for it."),
        seen => or_gap(seen.map(|session| details(viewer, &session))),
    };
    Ok(html! {
        (heading("Conversation", &which.to_string(), state))
        @if let Ok(status) = &status { (gate(viewer, status)) }
        div.columns {
            div.stack {
                (explained.unwrap_or_default())
                (holds)
                (card("Wakes", "", or_gap(wakes)))
            }
            div.stack { (card("Session", "", session)) }
        }
    })
}

/// What needs a person, and then what its other open wakes wait for, or else what became of its last.
async fn explain(viewer: &Viewer, its_wakes: ContinuationFilter) -> Seen<Markup> {
    use ContinuationState::*;
    let states = vec![Waiting, Pending, Claimed, DeliveryUnknown, Failed];
    let all = || PageRequest::first(SCANNED);
    let (unsettled, turns, last) = tokio::try_join!(
        viewer.wakes(ContinuationFilter { states, ..its_wakes.clone() }, all()),
        viewer.wakes(ContinuationFilter { only_troubled_turns: true, ..its_wakes.clone() }, all()),
        viewer.wakes(its_wakes, PageRequest::first(1)),
    )?;
    if last.items.is_empty() {
        let meaning = "No wake is registered for it, so no job will wake it.";
        return Ok(Account::new(viewer, "", Advice::new(meaning, Vec::new())).banner());
    }
    let now = Utc::now();
    let is_troubled = |wake: &Continuation| wake.trouble(now).is_some();
    let (mut troubled, open): (Vec<_>, Vec<_>) = unsettled.items.into_iter().partition(is_troubled);
    troubled.extend(turns.items.into_iter().filter(is_troubled));
    troubled.sort_by_key(|wake| wake.trouble(now));
    let others = match open.is_empty() {
        true => ("Last wake", last.items.into_iter().filter(|it| !is_troubled(it)).collect()),
        false => ("Open wakes", open),
    };
    let mut shown = Vec::new();
    for (title, mut wakes) in [("Needs a person", troubled), others] {
        let title = match wakes.len() {
            all if all > EXPLAINED => format!("{title}: {EXPLAINED} of {all}"),
            _ => title.into(),
        };
        wakes.truncate(EXPLAINED);
        let jobs = viewer.jobs_of(&wakes).await;
        let each = wakes.iter().map(|wake| wake_entry(viewer, wake, &jobs, Beside::ItsState));
        shown.push(entries(&title, each.collect()));
    }
    Ok(html! { @for group in shown { (group) } })
}

fn gate(viewer: &Viewer, status: &ConversationStatus) -> Markup {
    let whom = &status.conversation;
    let resume = |state: &str, meaning: String| {
        let account =
            Account::new(viewer, state, Advice::new(meaning, vec![whom.resuming(shell_word)]));
        account
            .offering(viewer, [Action::Resume(whom.clone())], Some(&whom.host), &whom.to_string())
            .banner()
    };
    match (&status.successor, status.paused_at, status.budget_returns_at) {
        (Some(id), ..) => {
            let next = conversation_link(&Conversation { host: whom.host.clone(), id: id.clone() });
            html! { section.standing.calm { p.meaning { "Its wakes go to its successor, " (next) "." } } }
        }
        (None, Some(_), _) => resume("paused", "It is paused. Its wakes are kept.".into()),
        (None, None, Some(at)) => {
            let wait = until(at);
            resume("over_budget", format!("Its budget of wakes is spent, and returns in {wait}."))
        }
        (None, None, None) => html! {},
    }
}

fn pause_button(viewer: &Viewer, status: &ConversationStatus) -> Option<Markup> {
    let (whom, pause) = (&status.conversation, Action::Pause(status.conversation.clone()));
    let can_be_paused = status.successor.is_none() && status.paused_at.is_none();
    (can_be_paused && pause.is_allowed(&viewer.rights, Some(&whom.host)))
        .then(|| pause.button(&whom.to_string()))
}

async fn holds(viewer: &Viewer, session: &Session) -> Markup {
    let named = session.binding_holds().filter_map(held_job).take(JOBS_NAMED).collect();
    let jobs = viewer.jobs_named(named).await;
    let holds: Vec<_> = session.holds.iter().map(|held| (session, held)).collect();
    card("Holds", "", tables::holds(&holds, &jobs))
}

fn details(viewer: &Viewer, session: &Session) -> Markup {
    html! {
        div.advised { (Account::new(viewer, session.state.as_str(), session.advice(shell_word)).words()) }
        (facts([
            ("Runtime", said(&session.runtime_id)),
            ("Generation", said(session.generation)),
            ("Turns running", said(session.prompts)),
            ("Loaded", Some(ago(session.loaded_at))),
            (if session.state == SessionState::Idle { "Idle since" } else { "Agent last worked" }, session.idle_since.map(ago)),
            ("Closed", session.closed_at.map(ago)),
            ("Closed by", said(&session.closed_by)),
            ("Last close", said(&session.close_problem)),
        ]))
    }
}
