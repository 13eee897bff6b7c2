//! The views, and the frame around them.

mod conversation;
mod job;
mod lists;
mod log;
mod overview;
mod search;
mod wake;

use futures::{FutureExt, future::BoxFuture};
use maud::{Markup, html};
use wakeline_client::TenantStatus;

use crate::{
    address::Address,
    parts::or_gap,
    viewer::{Gap, JOB_EVENTS, Seen, Viewer},
};

/// Each is a view, its title, and the view of one of its rows.
const TABS: [(&str, &str, &str); 5] = [
    ("overview", "Overview", ""),
    ("wakes", "Wakes", "wake"),
    ("jobs", "Jobs", "job"),
    ("sessions", "Sessions", "conversation"),
    ("holds", "Holds", "holds"),
];

pub async fn show(viewer: &Viewer, address: &Address) -> Markup {
    let tenant = viewer.ask(JOB_EVENTS, viewer.client.tenant(None)).boxed().shared();
    let body: BoxFuture<'_, Seen<Markup>> = match address.text("view") {
        "" | "overview" => overview::show(viewer, tenant.clone()).map(Ok).boxed(),
        "wakes" => lists::wakes(viewer, address).map(Ok).boxed(),
        "jobs" => lists::jobs(viewer, address).map(Ok).boxed(),
        "sessions" => lists::sessions(viewer, address).map(Ok).boxed(),
        "holds" => lists::holds(viewer, address).map(Ok).boxed(),
        "search" => search::show(viewer, address.text("q")).map(Ok).boxed(),
        "wake" => wake::show(viewer, address).boxed(),
        "job" => job::show(viewer, address).boxed(),
        "log" => log::show(viewer, address).boxed(),
        "conversation" => conversation::show(viewer, address).boxed(),
        _ => async { Err(Gap::Mistake("The console has no such page.".into())) }.boxed(),
    };
    let (tenant, body) = tokio::join!(tenant, body);
    html! {
        (bar(address, tenant.ok()))
        main {
            div.failures {
                @for (service, how) in viewer.failures() {
                    p role="alert" { b { (service.0) " is failing:" } " " (how) }
                }
            }
            (or_gap(body))
        }
    }
}

fn bar(address: &Address, tenant: Option<TenantStatus>) -> Markup {
    let view = address.text("view");
    html! {
        header.bar {
            a.brand href=(Address::of("overview")) { img src="console/icon.svg" alt=""; "Wakeline" }
            nav aria-label="Views" {
                @for (tab, title, row) in TABS {
                    @let is_current = view == tab || view == row;
                    a href=(Address::of(tab)) aria-current=[is_current.then_some("page")] { (title) }
                }
            }
            form role="search" action=(Address::of("search")) {
                input #search name="q" value=(address.text("q")) aria-label="Search"
                    placeholder="Id, key or conversation" autocomplete="off" spellcheck="false";
                kbd { "/" }
            }
            span.tenant title="The token's tenant" {
                @if let Some(tenant) = tenant { bdi { (tenant.name) } }
            }
            button #sign-out type="button" { "Sign out" }
        }
    }
}

/// The top of the view of one record.
fn heading(kind: &str, name: &str, states: Markup) -> Markup {
    html! { hgroup { p { (kind) } h1 { bdi { (name) } } (states) } }
}
