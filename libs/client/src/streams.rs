//! What a host's and a runtime's streams share.

use std::{panic::AssertUnwindSafe, time::Duration};

use backon::ExponentialBuilder;
use futures::FutureExt;
use tonic::Code;

use crate::{Client, Error, limits};

pub const WELCOME_DEADLINE: Duration = Duration::from_secs(10);
pub const RECONNECT: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();

impl Client {
    pub(crate) fn is_final(&self, error: &Error) -> bool {
        match error.code() {
            Some(Code::Unauthenticated) => !self.may_get_another_token(),
            Some(Code::PermissionDenied | Code::InvalidArgument) => true,
            _ => error.is_replaced(),
        }
    }

    /// Fails if trying again could not help, and otherwise hands the error back.
    pub(crate) fn passing(
        &self,
        error: Error,
        service: &str,
        was_welcomed: bool,
    ) -> Result<Error, Error> {
        match error.code() {
            _ if self.is_final(&error) => Err(error),
            // An ingress says this too, while it has no route to a service that is restarting.
            Some(Code::Unimplemented) if !was_welcomed => Err(Error::Settings(format!(
                "that address is not {service}'s; set {service}'s URL"
            ))),
            _ => Ok(error),
        }
    }
}

/// `None` if the user's code panics.
pub async fn surviving<T>(call: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(call).catch_unwind().await.ok()
}

/// Keeps a user's words from outgrowing a message. The service redacts them and cuts them again, so
/// the cut falls between words: half a secret would not be recognised.
pub fn bounded(mut text: String) -> String {
    const MOST: usize = 2 * limits::LINE_BYTES;
    if text.len() > MOST {
        let head = &text[..text.floor_char_boundary(MOST)];
        text.truncate(head.rfind(char::is_whitespace).unwrap_or(0));
        text.push_str(" …");
    }
    text
}
