//! Follows a wake to the end of its turn.

use std::path::Path;

use serde_json::Value;
use wakeline_client::{Client, TurnReporter};
use wakeline_domain::{Delivery, TurnState};

use super::{
    link::LinkError,
    presence::Presence,
    second,
    session::{Author, Message, Session},
};
use crate::heading::UNNAMED;
use crate::postponed::pause;

const UNANSWERED: &str =
    "opencode stored the message and did not answer; the model sees it with the user's next one";

pub async fn follow(delivery: &Delivery, sockets: &Path, client: &Client, reporter: TurnReporter) {
    let id = &delivery.conversation_id;
    let (mut state, mut seen) = (TurnState::Queued, None);
    for glances in 1..u32::MAX {
        let presence = Presence::of(id.as_str(), sockets).await;
        let (holder, is_busy) = (presence.holder().map(|(link, _)| link), presence.is_busy());
        // The history is read again only once something has happened.
        let scene = Some((holder.cloned(), presence.last_activity(), is_busy));
        if scene != seen {
            let may_be_running = is_busy || !presence.unheard.is_empty();
            let news = match presence.holder() {
                Some((link, report)) if report.is_from_opencode_2() => {
                    look_at_opencode_2(
                        &Session { link, id },
                        delivery,
                        client,
                        state,
                        may_be_running,
                    )
                    .await
                }
                Some((link, _)) => (Session { link, id }.since(delivery).await)
                    .map(|since| describe(since.as_deref(), may_be_running)),
                None => Ok((state, presence.why_no_holder(id))),
            };
            match news {
                Ok((next, detail)) => {
                    reporter.report(next, detail);
                    if next.is_over() {
                        return;
                    }
                    // A process that is unheard may end the turn, and say nothing of that.
                    (state, seen) = (next, scene.filter(|_| presence.unheard.is_empty()));
                }
                Err(problem) => {
                    tracing::debug!(delivery = %delivery.id, "cannot follow the turn: {problem}");
                }
            }
        }
        pause(glances).await;
    }
}

/// Makes sure that OpenCode 2 has a wake, and says whether it has. This never doubles a turn.
pub async fn send_again(session: &Session<'_>, delivery: &Delivery, client: &Client) -> bool {
    if let Ok(Some(_)) = second::since(session, delivery).await {
        return true;
    }
    let Ok(carried) = client.delivery_text(delivery.id).await else { return false };
    // A message would delete what the user has undone and can still redo.
    matches!(session.summary().await, Ok(Some(summary)) if summary.revert.is_none())
        && second::send(session, delivery, &carried.text, UNNAMED).await.is_ok()
}

async fn look_at_opencode_2(
    session: &Session<'_>,
    delivery: &Delivery,
    client: &Client,
    so_far: TurnState,
    may_be_running: bool,
) -> Result<(TurnState, String), LinkError> {
    Ok(match second::since(session, delivery).await? {
        Some(since) => second::describe(&since, may_be_running),
        None if may_be_running => (so_far, String::new()),
        None if so_far == TurnState::Started => (TurnState::Finished, String::new()),
        None => {
            // One that was waiting when OpenCode died does not run by itself.
            send_again(session, delivery, client).await;
            (TurnState::Queued, "OpenCode has yet to start the turn".into())
        }
    })
}

/// A step's own parent is no guide: a prompt sent mid-turn takes over the steps that follow it.
fn describe(since_wake: Option<&[Message]>, may_be_running: bool) -> (TurnState, String) {
    let Some(messages) = since_wake else {
        return (TurnState::Errored, "the message, or its session, was deleted".into());
    };
    let steps = messages.iter().filter_map(|message| match &message.author {
        Author::Assistant(step) => Some((step, message.time.completed.is_some())),
        Author::User(_) => None,
    });
    let mut steps = steps.peekable();
    let has_begun = steps.peek().is_some();
    while let Some((step, is_complete)) = steps.next() {
        if let Some(error) = &step.error {
            return (TurnState::Errored, explain(error));
        }
        if !is_complete && (steps.peek().is_some() || !may_be_running) {
            return (TurnState::Errored, "opencode stopped in the middle of the turn".into());
        }
        let goes_on = matches!(step.finish.as_deref(), None | Some("tool-calls" | "unknown"));
        if is_complete && !goes_on && !step.summary {
            return (TurnState::Finished, String::new());
        }
    }
    match (has_begun, may_be_running) {
        (true, true) => (TurnState::Started, String::new()),
        // As when the user rejects a tool call.
        (true, false) => (TurnState::Finished, String::new()),
        (false, true) => (TurnState::Queued, "opencode is starting the turn".into()),
        (false, false) => (TurnState::Queued, UNANSWERED.into()),
    }
}

fn explain(error: &Value) -> String {
    match error["name"].as_str() {
        Some("MessageAbortedError") => "the turn was interrupted",
        name => error["data"]["message"].as_str().or(name).unwrap_or("the turn failed"),
    }
    .to_owned()
}

#[cfg(test)]
mod tests {
    use TurnState::{Errored, Finished, Queued, Started};
    use serde_json::json;

    use super::*;

    /// A step that has no `finish` is unfinished.
    fn state(finishes: &[Option<&str>], may_be_running: bool) -> TurnState {
        let step = |finish: &Option<&str>| {
            let time = json!({ "created": 1, "completed": finish.map(|_| 2) });
            let (id, role) = ("msg", "assistant");
            json!({ "id": id, "role": role, "parentID": id, "time": time, "finish": finish })
        };
        let steps: Vec<Message> =
            serde_json::from_value(finishes.iter().map(step).collect()).unwrap();
        describe(Some(&steps), may_be_running).0
    }

    #[test]
    fn a_turn_ends_with_its_first_answer_whatever_runs_later() {
        assert_eq!(state(&[], false), Queued);
        assert_eq!(state(&[Some("tool-calls"), None], true), Started);
        assert_eq!(state(&[Some("tool-calls"), Some("stop"), None], true), Finished);
    }

    #[test]
    fn an_unfinished_step_that_nobody_is_running_was_cut_short() {
        assert_eq!(state(&[None], false), Errored);
        assert_eq!(state(&[None, Some("stop")], true), Errored);
    }
}
