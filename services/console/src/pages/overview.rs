//! The first page: what needs a person, and then how things are going.

use maud::{Markup, html};
use wakeline_client::{ContinuationFilter, ContinuationState, Health, PageRequest, TenantStatus};

use crate::{
    address::{Address, ROWS},
    attention::{self, Concern, Group},
    latency,
    parts::{
        account::{Account, Beside, entries, wake_entry},
        card, conversation_link, figure,
        filters::pager,
        hold_name, link, meter, nothing, or_gap, pill, shell_word, tables,
        time::{ago, rough},
    },
    viewer::{Gap, Jobs, SESSION_HEALTH, Seen, Viewer},
};

const CHARTED: u32 = 100;
const LATEST: u32 = 8;
/// Of each kind of concern.
const SHOWN: usize = 3;
const NOT_ALL_SEEN: &str = "None seen, but not all could be checked.";

pub async fn show(viewer: &Viewer) -> Markup {
    let states = vec![ContinuationState::Delivered];
    let (groups, delivered, latest, health) = tokio::join!(
        attention::gather(viewer),
        viewer.wakes(
            ContinuationFilter { states, ..Default::default() },
            PageRequest::first(CHARTED)
        ),
        viewer.wakes(ContinuationFilter::default(), PageRequest::first(LATEST)),
        viewer.ask(SESSION_HEALTH, viewer.client.health(None)),
    );
    let mut named =
        attention::jobs_named(groups.iter().flat_map(|it| it.concerns.iter().take(SHOWN)));
    named.extend(latest.iter().flat_map(|page| &page.items).map(|wake| wake.job_id));
    let jobs = viewer.jobs_named(named).await;

    let latest = or_gap(latest.map(|page| match &page.items[..] {
        [] => nothing("This tenant has no wake at all. If it should have, check its name."),
        wakes => tables::wakes(wakes, &jobs),
    }));
    let chart = or_gap(delivered.map(|page| latency::chart(&page.items)));
    let verdict = html! {
        @if let Some(it) = health.iter().find(|it| it.runtimes > 0) { span.assurance { (pill(if it.busy { "busy" } else { "idle" })) } }
    };
    html! {
        h1 data-when-stale="Not up to date" { (headline(&groups)) }
        div.columns {
            div.stack {
                (concerns(viewer, &groups, &jobs))
                (card("Latest wakes", link(Address::of("wakes"), "All wakes"), latest))
            }
            div.stack {
                (card("Wake latency", "From due to accepted", chart))
                (card("Open work", "", or_gap(viewer.tenant.clone().map(open_work))))
                (card("Session health", verdict, or_gap(health.map(session_health))))
            }
        }
    }
}

/// Every concern of one kind.
pub async fn all_of_a_kind(viewer: &Viewer, address: &Address) -> Seen<Markup> {
    let groups = attention::gather(viewer).await;
    let group = groups.iter().find(|group| group.key == address.text("kind"));
    let group = group.ok_or(Gap::Mistake("The console has no such page.".into()))?;
    let first = match &*address.page().token {
        "" => 0,
        token => token.parse().map_err(|_| Gap::NoSuchPage)?,
    };
    let shown = Vec::from_iter(group.concerns.iter().skip(first).take(ROWS as usize));
    let jobs = viewer.jobs_named(attention::jobs_named(shown.iter().copied())).await;
    let next = Some(first.saturating_add(ROWS as usize)).filter(|it| *it < group.concerns.len());
    let count =
        format!("{}{} in all", if group.is_whole { "" } else { "At least " }, group.concerns.len());
    Ok(html! {
        h1 { (group.title) }
        (entries(&count, shown.iter().map(|it| concern(viewer, it, &jobs)).collect()))
        @if shown.is_empty() {
            div.assurance {
                (nothing(if group.is_whole { "There are no more." } else { NOT_ALL_SEEN }))
            }
        }
        (pager(address, next.map(|it| it.to_string()).as_deref()))
    })
}

fn headline(groups: &[Group]) -> String {
    let count: usize = groups.iter().map(|group| group.concerns.len()).sum();
    let things = if count == 1 { "thing needs" } else { "things need" };
    match (count, groups.iter().all(|group| group.is_whole)) {
        (0, true) => "Nothing needs a person".into(),
        (0, false) => "Not everything could be checked".into(),
        (_, true) => format!("{count} {things} a person"),
        (_, false) => format!("At least {count} {things} a person"),
    }
}

fn concerns(viewer: &Viewer, groups: &[Group], jobs: &Jobs) -> Markup {
    if groups.iter().all(|group| group.concerns.is_empty() && group.is_whole) {
        let words = "No wake is stuck, no job is in doubt, and every session is accounted for.";
        return html! { section.standing.good.assurance { p.meaning { (words) } } };
    }
    html! {
        section.card.concerns aria-label="What needs a person" {
            @for group in groups.iter().filter(|group| !group.concerns.is_empty() || !group.is_whole) {
                section data-key=(group.title) {
                    header {
                        h2 { (group.title) }
                        @if !group.concerns.is_empty() {
                            span.count { (group.concerns.len()) @if !group.is_whole { "+" } }
                        }
                        @if group.concerns.len() > SHOWN { (link(Address::of("attention").with("kind", group.key), "See all")) }
                    }
                    @for it in group.concerns.iter().take(SHOWN) { (concern(viewer, it, jobs)) }
                    @if group.concerns.is_empty() { (nothing(NOT_ALL_SEEN)) }
                }
            }
        }
    }
}

fn concern(viewer: &Viewer, concern: &Concern, jobs: &Jobs) -> Markup {
    match concern {
        Concern::Wake(wake) => wake_entry(viewer, wake, jobs, Beside::ItsConversation),
        Concern::Job(job) => {
            let subject = html! { h3 { (link(Address::of_one("job", job.id), job.name())) } };
            let when = ago(job.ended_at.unwrap_or(job.created_at));
            let account = Account::new(viewer, job.state.as_str(), job.advice(true));
            account.entry(&job.id.to_string(), subject, when)
        }
        Concern::Hold(session, held) => {
            let (name, whose) = (hold_name(&held.hold, jobs), &session.conversation);
            let subject = html! { h3 { (name) } (conversation_link(whose)) };
            let when = html! { "held for " (rough(held.age)) };
            let account =
                Account::new(viewer, "overdue", session.overdue_advice(&held.hold, shell_word));
            account.entry(&format!("{whose} {}", held.hold), subject, when)
        }
        Concern::Session(session) => {
            let whose = &session.conversation;
            let subject = html! { h3 { (conversation_link(whose)) } };
            let when = html! { "loaded " (ago(session.loaded_at)) };
            let account = Account::new(viewer, "stale", session.advice(shell_word));
            account.entry(&whose.to_string(), subject, when)
        }
    }
}

fn open_work(tenant: TenantStatus) -> Markup {
    let counted = |open: u32, quota: Option<u32>| {
        html! {
            (open)
            @match quota {
                Some(most) => {
                    small { " of " (most) }
                    (meter(f64::from(open) / f64::from(most.max(1)), if open < most { "live" } else { "bad" }))
                }
                None => { @if open >= TenantStatus::COUNTED { "+" } }
            }
        }
    };
    html! {
        dl.figures {
            (figure("Jobs", counted(tenant.open_jobs, tenant.quota.open_jobs)))
            (figure("Wakes", counted(tenant.open_wakes, tenant.quota.open_wakes)))
        }
    }
}

fn session_health(health: Health) -> Markup {
    if health.runtimes == 0 {
        return nothing(
            "No runtime reports its sessions, so nothing is known of whether an agent is busy.",
        );
    }
    let runtimes = html! {
        (health.runtimes)
        @if health.silent_runtimes > 0 { " " small.late { (health.silent_runtimes) " silent" } }
    };
    html! {
        dl.figures {
            (figure("Sessions", health.sessions))
            (figure("Turns running", health.active_prompts))
            (figure("Runtimes", runtimes))
        }
        dl.facts.assurance {
            (figure("Background work", if health.active_work { "Yes" } else { "None" }))
            (figure("Reporting", pill(health.active_work_reporting.as_str())))
        }
        p.gap { "Agents and jobs outside these sessions are not counted." }
    }
}
