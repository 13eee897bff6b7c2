//! Turning a link's code, or a pasted token, into what the tab keeps.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use axum::{
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use wakeline_client::{Code, Error};

use crate::{Console, LocalStack, bearer, refused, viewer::PATIENCE};

/// What a local stack's tabs keep in place of tokens.
///
/// Once the stack is down, any program can take its port, and with it all that a tab sends or stores.
/// A ticket is worthless by then, because only this process knows it.
#[derive(Clone, Default)]
pub struct Tickets(Arc<Mutex<HashMap<String, String>>>);

impl Tickets {
    /// There is one for each token, however often it signs in.
    fn issue(&self, token: String) -> String {
        let mut tokens = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = tokens.iter().find(|(_, known)| **known == token).map(|(it, _)| it.clone());
        let ticket = known.unwrap_or_else(|| format!("ticket-{}", uuid::Uuid::new_v4()));
        tokens.insert(ticket.clone(), token);
        ticket
    }

    pub(crate) fn token(&self, ticket: &str) -> Option<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(ticket).cloned()
    }
}

pub async fn with_code(State(console): State<Console>, headers: HeaderMap) -> Response {
    let client = console.client.with_timeout(PATIENCE);
    answer(client.redeem_code(bearer(&headers).unwrap_or_default()).await, console.local)
}

pub async fn with_token(State(console): State<Console>, headers: HeaderMap) -> Response {
    let token = bearer(&headers).unwrap_or_default();
    let checked = async {
        // Or a stranger could fill the memory with tickets.
        if console.local.is_some() {
            console.client.with_token(token)?.with_timeout(PATIENCE).tenant(None).await?;
        }
        Ok(token.to_owned())
    };
    answer(checked.await, console.local)
}

fn answer(token: Result<String, Error>, local: Option<LocalStack>) -> Response {
    match (token, local) {
        (Ok(token), Some(local)) => local.tickets.issue(token).into_response(),
        (Ok(token), None) => token.into_response(),
        (Err(error), _) if error.is_retryable() => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        (Err(error), _) if error.code() == Some(Code::PermissionDenied) => {
            refused(StatusCode::FORBIDDEN)
        }
        (Err(_), _) => refused(StatusCode::UNAUTHORIZED),
    }
}
