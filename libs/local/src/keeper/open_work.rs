//! Keeps a note on disk of whether the stack would be missed after a reboot.

use std::time::Duration;

use wakeline_client::ContinuationState::{Claimed, DeliveryUnknown, Failed, Pending, Waiting};
use wakeline_client::{ContinuationFilter, PageRequest};

use crate::error::Result;
use crate::home::Home;
use crate::log::note;
use crate::nothing_open::NothingOpen;
use crate::settings::Remote;

const INTERVAL: Duration = Duration::from_secs(5);

/// `on_served` runs at the first answer, which shows that the database serves.
pub async fn keep_noted(home: Home, mut on_served: Option<impl FnOnce() -> Result<()>>) {
    let Ok(client) = (Remote { url: home.socket_url(), ..Remote::default() }).client("") else {
        return;
    };
    // Someone has yet to be told of a wake that failed.
    let states = vec![Waiting, Pending, Claimed, DeliveryUnknown, Failed];
    let open = ContinuationFilter { states, ..ContinuationFilter::default() };
    let nothing_open = NothingOpen::of(&home);
    // An earlier keeper may have looked after this one's caller came.
    _ = nothing_open.withdraw();
    loop {
        tokio::time::sleep(INTERVAL).await;
        let one = PageRequest { size: 1, ..PageRequest::default() };
        let answer = client.continuations(open.clone(), one).await;
        if let Some(Err(error)) = on_served.take_if(|_| answer.is_ok()).map(|act| act()) {
            note(format_args!("{error}"));
        }
        _ = match answer.is_ok_and(|page| page.items.is_empty()) {
            true => nothing_open.after_an_empty_look(),
            false => nothing_open.withdraw(),
        };
    }
}
