//! What a person can do from a page. The services judge the viewer's token, and audit what it does.

use axum::{
    extract::{RawQuery, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use maud::{Markup, html};
use wakeline_client::{
    Client, Code, Continuation, ContinuationId, ContinuationState, Conversation, DeliveryId, Error,
    HostName, Job, JobId, Reason, Resolution, Rights, Scope,
};

use crate::{
    Console,
    address::Address,
    refused,
    viewer::{Gap, PATIENCE, Seen},
};

#[derive(Clone)]
pub enum Action {
    Stop(JobId),
    Retry(ContinuationId),
    Cancel(ContinuationId),
    /// It names the delivery that the page showed, so that it cannot settle a later one.
    Arrived(DeliveryId),
    SendAgain(DeliveryId),
    Pause(Conversation),
    Resume(Conversation),
}

impl Action {
    pub fn on_job(job: &Job) -> Option<Self> {
        (!job.state.is_final() && job.stop_requested_at.is_none()).then_some(Self::Stop(job.id))
    }

    pub fn on_wake(wake: &Continuation) -> Vec<Self> {
        use ContinuationState::*;
        let (id, delivery) = (wake.id, wake.attempts.last().map(|last| last.delivery_id));
        match (wake.state, wake.known_reason(), delivery) {
            (Pending, Some(Reason::Paused | Reason::OverBudget), _) => {
                vec![Self::Resume(wake.conversation.clone()), Self::Cancel(id)]
            }
            (Waiting | Pending, ..) => vec![Self::Cancel(id)],
            (Failed, ..) => vec![Self::Retry(id), Self::Cancel(id)],
            (DeliveryUnknown, _, Some(it)) => vec![Self::Arrived(it), Self::SendAgain(it)],
            _ => Vec::new(),
        }
    }

    /// `host` is that of the wake or the conversation. This only spares the viewer a button that fails.
    pub fn is_allowed(&self, rights: &Rights, host: Option<&HostName>) -> bool {
        let reaches = host.is_some_and(|host| rights.reaches(host));
        match self {
            Self::Stop(_) => rights.has(Scope::Runner),
            Self::Retry(_) | Self::Cancel(_) => rights.has(Scope::Wake) && reaches,
            Self::Arrived(_) | Self::SendAgain(_) => rights.is_admin(),
            Self::Pause(_) | Self::Resume(_) => rights.has(Scope::Host) && reaches,
        }
    }

    /// `subject` is what the question calls the job or the wake.
    pub fn button(&self, subject: &str) -> Markup {
        let (verb, id, title, warning) = match self {
            Self::Stop(id) => (
                "stop",
                id.to_string(),
                "Stop the job",
                Some(
                    "Its processes are ended, and it cannot be started again from here. Any wake that it has still comes.",
                ),
            ),
            Self::Retry(id) => ("retry", id.to_string(), "Retry", None),
            Self::Cancel(id) => (
                "cancel",
                id.to_string(),
                "Cancel the wake",
                Some(
                    "This drops the wake for good: the agent is never told. The job and its result stay.",
                ),
            ),
            Self::Arrived(id) => (
                "arrived",
                id.to_string(),
                "It arrived",
                Some(
                    "Say so only if its marker is in the conversation. If it is not, this drops every \
                 wake of the delivery for good.",
                ),
            ),
            Self::SendAgain(id) => (
                "send_again",
                id.to_string(),
                "Send it again",
                Some(
                    "Do so only if its marker is not in the conversation. If it is, the agent gets a \
                 second turn.",
                ),
            ),
            Self::Pause(whom) => ("pause", whom.to_string(), "Pause", None),
            Self::Resume(whom) => ("resume", whom.to_string(), "Resume", None),
        };
        html! {
            button.act type="button" data-act=(Address::of_one(verb, id)) data-subject=(subject)
                data-warning=[warning] { (title) }
        }
    }

    fn at(address: &Address) -> Seen<Self> {
        Ok(match address.text("view") {
            "stop" => Self::Stop(address.required("id")?),
            "retry" => Self::Retry(address.required("id")?),
            "cancel" => Self::Cancel(address.required("id")?),
            "arrived" => Self::Arrived(address.required("id")?),
            "send_again" => Self::SendAgain(address.required("id")?),
            "pause" => Self::Pause(address.required("id")?),
            "resume" => Self::Resume(address.required("id")?),
            _ => return Err(Gap::Missing),
        })
    }

    /// Says what came of it.
    async fn carry_out(self, client: &Client) -> Result<&'static str, Error> {
        let again = Resolution::NotDelivered { force: true };
        Ok(match self {
            Self::Stop(id) => match client.stop_job(id).await?.stop_requested_at {
                Some(_) => "The job was asked to stop",
                None => "The job had already ended",
            },
            Self::Retry(id) => {
                client.retry_continuation(id).await.map(|_| "It will be offered again")?
            }
            Self::Cancel(id) => match client.cancel_continuation(id).await?.state {
                ContinuationState::Cancelled => "The wake is cancelled",
                _ => "Its turn may have begun. It is cancelled if none did",
            },
            Self::Arrived(id) => {
                client.resolve_delivery(id, Resolution::Delivered, "").await?;
                "It is recorded as delivered"
            }
            Self::SendAgain(id) => {
                client.resolve_delivery(id, again, "").await.map(|_| "It will be sent again")?
            }
            Self::Pause(whom) => client.pause_conversation(&whom).await.map(|_| "It is paused")?,
            Self::Resume(whom) => {
                client.resume_conversation(&whom).await.map(|_| "It is resumed")?
            }
        })
    }
}

/// The token comes in a header, which no other site can make a browser send.
pub async fn take(
    State(console): State<Console>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let address = Address::parse(&query.unwrap_or_default());
    let Some(client) = console.client_for(&headers, &address) else {
        return refused(StatusCode::UNAUTHORIZED);
    };
    let Ok(action) = Action::at(&address) else {
        return (StatusCode::BAD_REQUEST, "The console has no such action.").into_response();
    };
    let done = tokio::time::timeout(PATIENCE, action.carry_out(&client)).await;
    let error = match done {
        Ok(Ok(words)) => return words.into_response(),
        Ok(Err(error)) if !error.is_retryable() => error,
        _ => {
            let doubt = "The services did not answer, so it may or may not have been done.";
            return (StatusCode::SERVICE_UNAVAILABLE, doubt).into_response();
        }
    };
    let status = match error.code() {
        Some(Code::Unauthenticated) => StatusCode::UNAUTHORIZED,
        Some(Code::PermissionDenied) => StatusCode::FORBIDDEN,
        _ => StatusCode::CONFLICT,
    };
    (status, format!("Nothing was changed: {error}.")).into_response()
}
