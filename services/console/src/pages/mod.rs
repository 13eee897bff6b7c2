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
use wakeline_client::{Scope, Tenant};

use crate::{
    address::Address,
    parts::or_gap,
    viewer::{Gap, Seen, Viewer},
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
    let body: BoxFuture<'_, Seen<Markup>> = match address.text("view") {
        _ if matches!(viewer.tenant, Err(Gap::Missing)) => return of_another_tenant(address),
        "" | "overview" => overview::show(viewer).map(Ok).boxed(),
        "attention" => overview::all_of_a_kind(viewer, address).boxed(),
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
    let body = body.await;
    html! {
        (bar(viewer, address))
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

fn of_another_tenant(address: &Address) -> Markup {
    html! {
        main {
            h1 { "This address is another tenant's" }
            section.standing.doubt {
                p.meaning {
                    "It is for " bdi { (address.text("tenant")) } ", and this tab's token is not. "
                    "Open a link of that tenant from " code { "wakeline console" } ", or "
                    a.id href=(Address::of("overview")) { "go to your own overview" } "."
                }
            }
        }
    }
}

fn bar(viewer: &Viewer, address: &Address) -> Markup {
    let tenant = viewer.tenant.as_ref().ok().map(|tenant| &tenant.name);
    let only_reads = viewer.rights.scopes == [Scope::Read];
    let view = address.text("view");
    html! {
        header.bar data-tenant=[tenant.map(Tenant::as_str).or(Some(address.text("tenant")).filter(|it| !it.is_empty()))] {
            a.brand href=(Address::of("overview")) { img src="console/icon.svg" alt=""; "Wakeline" }
            nav aria-label="Views" {
                @for (tab, title, row) in TABS {
                    @let is_current = view == tab || view == row;
                    a href=(Address::of(tab)) aria-current=[is_current.then_some("page")] { (title) }
                }
            }
            form role="search" action=(Address::of("search")) {
                input #search name="q" value=(address.text("q")) aria-label="Search"
                    placeholder="Label, id or conversation" autocomplete="off" spellcheck="false";
                kbd { "/" }
            }
            span.tenant title="The token's tenant" {
                @if let Some(tenant) = tenant { bdi { (tenant) } }
            }
            @if only_reads {
                small.reading title="To act from here, run: wakeline console --steer" { "read-only" }
            }
            button #sign-out type="button" { "Sign out" }
        }
    }
}

/// The top of the view of one record.
fn heading(kind: &str, name: &str, states: Markup) -> Markup {
    html! { hgroup { p { (kind) } h1 { bdi { (name) } } (states) } }
}
