//! Keeps a note on disk of whether the stack would be missed after a reboot.

use std::time::Duration;

use wakeline_client::ContinuationState::{Claimed, DeliveryUnknown, Failed, Pending, Waiting};
use wakeline_client::{ContinuationFilter, PageRequest};

use crate::files;
use crate::home::Home;
use crate::postgres::Cluster;
use crate::records::{NothingOpen, StackFile};
use crate::settings::Remote;

const INTERVAL: Duration = Duration::from_secs(5);

/// An answer also shows that a database which was moved serves, so that its old copy can go.
pub async fn keep_noted(home: Home, has_private_postgres: bool) {
    let Ok(client) = (Remote { url: home.socket_url(), ..Remote::default() }).client("") else {
        return;
    };
    // Someone has yet to be told of a wake that failed.
    let states = vec![Waiting, Pending, Claimed, DeliveryUnknown, Failed];
    let open = ContinuationFilter { states, ..ContinuationFilter::default() };
    loop {
        tokio::time::sleep(INTERVAL).await;
        let one = PageRequest { size: 1, ..PageRequest::default() };
        let answer = client.continuations(open.clone(), one).await;
        if answer.is_ok() && has_private_postgres {
            _ = Cluster::forget_previous(&home.postgres_dir());
        }
        _ = match answer {
            Ok(page) if page.items.is_empty() => NothingOpen.write(&home),
            _ => files::remove(&NothingOpen::path(&home)),
        };
    }
}
