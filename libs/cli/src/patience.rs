//! Reporting through an outage.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::time::{Instant, sleep, timeout_at};
use wakeline_client::{Client, Code, Error};

use crate::output::note;

pub const FOR_A_RESULT: Duration = Duration::from_secs(5 * 60);

const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(3))
    .with_jitter()
    .without_max_times();
/// However little patience there is, the first try gets this long.
const LEAST: Duration = Duration::from_secs(10);

/// Makes a call until it is answered, or until `patience` has run out.
pub async fn through_an_outage<T>(
    client: &Client,
    patience: Duration,
    mut call: impl AsyncFnMut() -> Result<T, Error>,
) -> Result<T, Error> {
    let (began, mut pauses, mut has_said) = (Instant::now(), PAUSES.build(), false);
    let last_moment = began + patience.clamp(LEAST, Duration::from_secs(u32::MAX.into()));
    loop {
        let silence = |_| Err(Error::Unreachable("it did not answer in time".into()));
        match timeout_at(last_moment, call()).await.unwrap_or_else(silence) {
            Err(error) if may_pass(client, &error) && began.elapsed() < patience => {
                if !std::mem::replace(&mut has_said, true) {
                    let patience = humantime::format_duration(patience);
                    note(format!("wakeline: {error}; trying again for up to {patience}"));
                }
                sleep(pauses.next().unwrap_or_default()).await;
            }
            answer => return answer,
        }
    }
}

fn may_pass(client: &Client, error: &Error) -> bool {
    let is_stale = error.code() == Some(Code::Unauthenticated) && client.may_get_another_token();
    // A proxy that has lost its way to the service answers for it, with no reason of Wakeline's.
    let is_a_proxys =
        matches!(error.code(), Some(Code::Unknown | Code::Internal)) && error.reason().is_none();
    error.is_retryable() || is_stale || is_a_proxys
}
