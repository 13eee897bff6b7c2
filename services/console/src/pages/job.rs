//! One job: how it ended, whom it wakes, and what it left behind.

use maud::{Markup, html};
use wakeline_client::{
    Artifact, Continuation, ContinuationFilter, ContinuationState, Evidence, Failure, Job, JobId,
    Passage, Validation, advice::short,
};
use wakeline_evidence::excerpt_of;
use wakeline_runner::{Stream, reading::Recent};

use super::{heading, log};
use crate::{
    address::Address,
    parts::{
        account::{Account, Beside, entries, wake_entry},
        card, copyable, facts, link, nothing, or_gap, pill, quotation, said,
        tables::{self, ran_for},
        time::ago,
        timeline::{self, timeline},
        verbatim,
    },
    viewer::{Jobs, Seen, Viewer},
};

pub async fn show(viewer: &Viewer, address: &Address) -> Seen<Markup> {
    let id: JobId = address.required("id")?;
    let wakes_of = |id| {
        let filter = ContinuationFilter { job_id: Some(id), ..Default::default() };
        viewer.wakes(filter, Default::default())
    };
    let (job, wakes) = tokio::join!(viewer.job(id), wakes_of(id));
    let job = job?;
    let late_wakes = match job.late_result() {
        Some(late) => Some(or_gap(wakes_of(late.id).await.map(|page| table(&page.items, late)))),
        None => None,
    };

    let may_have_wakes = !wakes.as_ref().is_ok_and(|page| page.items.is_empty());
    let troubles = troubles(viewer, &job, wakes.iter().flat_map(|page| &page.items));
    let wakes = or_gap(wakes.map(|page| table(&page.items, &job)));
    Ok(html! {
        (heading("Job", job.name(), pill(job.status())))
        (Account::of_job(viewer, &job, may_have_wakes).banner())
        div.columns {
            div.stack {
                (troubles)
                (card("Wakes", "", wakes))
                @if let Some(wakes) = late_wakes {
                    (card("Late result", pill(job.result().state.as_str()), wakes))
                }
                (check_ins(&job))
                @if let Some(evidence) = &job.result().evidence {
                    (left_behind(job.id, evidence))
                } @else if job.state.is_final() {
                    (card("Output", "", nothing("Its output is no longer kept.")))
                } @else {
                    (so_far(viewer, &job).await)
                }
            }
            div.stack {
                (card("Details", "", details(&job)))
                (card("Timeline", "UTC", timeline(timeline::of_job(&job))))
            }
        }
    })
}

/// The wakes of an ended job that have not led to a turn, each with its cause.
fn troubles<'a>(
    viewer: &Viewer,
    job: &Job,
    wakes: impl Iterator<Item = &'a Continuation>,
) -> Markup {
    let has_had_no_turn = |wake: &&Continuation| match wake.state {
        ContinuationState::Waiting => false,
        ContinuationState::Delivered => wake.troubled_turn().is_some(),
        _ => true,
    };
    let jobs = Jobs::from([(job.id, job.clone())]);
    let entry = |wake| wake_entry(viewer, wake, &jobs, Beside::ItsConversation);
    entries("Why it has not woken its agent", wakes.filter(has_had_no_turn).map(entry).collect())
}

fn check_ins(job: &Job) -> Markup {
    let items = Vec::from_iter(job.check_ins().map(|it| {
        html! {
            li {
                a href=(Address::of_one("job", it.id)) { (pill(it.status())) }
                small { (ago(it.known_since())) }
                (quotation(it.outcome.as_ref().map_or("", |outcome| &outcome.detail)))
            }
        }
    }));
    html! { @if !items.is_empty() { (card("Check-ins", "", html! { ul.items { @for it in items { (it) } } })) } }
}

/// Of a job that is running on the console's own machine.
async fn so_far(viewer: &Viewer, job: &Job) -> Markup {
    let (id, job, spool) = (job.id, job.clone(), viewer.spool_of(job).cloned());
    let recent = tokio::task::spawn_blocking(move || Recent::of(&job, &spool?).ok()?).await;
    let Ok(Some(Recent { stdout, stderr, .. })) = recent else { return html! {} };
    html! {
        @for (title, stream, text) in
            [("End of standard output", Stream::Stdout, stdout), ("End of standard error", Stream::Stderr, stderr)]
        {
            @if !text.trim().is_empty() { (card(title, whole_log(id, stream), verbatim(&text))) }
        }
    }
}

fn whole_log(id: JobId, stream: Stream) -> Markup {
    link(log::place(id, stream, 0), "Read and search the log")
}

fn table(wakes: &[Continuation], job: &Job) -> Markup {
    tables::wakes(wakes, &Jobs::from([(job.id, job.clone())]))
}

fn details(job: &Job) -> Markup {
    let parent = job.parent.map(|it| link(Address::of_one("job", it.job_id), short(it.job_id)));
    facts([
        ("Command", said(&job.command).map(|command| html! { code { (command) } })),
        ("Folder", said(&job.folder).map(|folder| html! { code { (folder) } })),
        (if job.check_in().is_some() { "Check-in of" } else { "Late result of" }, parent),
        ("Ran for", ran_for(job.result()).and_then(said)),
        ("Runner", job.runner_id.as_ref().and_then(said)),
        ("Key", Some(copyable(&job.key))),
        ("Job id", Some(copyable(job.id))),
        ("Trace id", job.trace.as_ref().map(|trace| copyable(trace.trace_id()))),
    ])
}

fn left_behind(id: JobId, evidence: &Evidence) -> Markup {
    let (Evidence { validations, artifacts, .. }, excerpt) = (evidence, excerpt_of(evidence));
    html! {
        @if !validations.is_empty() {
            (card("Checks", "", html! { ul.items { @for it in validations { li { (checks(it)) } } } }))
        }
        (output("Standard output", id, Stream::Stdout, &excerpt.stdout))
        (output("Standard error", id, Stream::Stderr, &excerpt.stderr))
        @if !artifacts.is_empty() {
            (card("Artifacts", "", html! { ul.items { @for it in artifacts { li { (artifact(it)) } } } }))
        }
    }
}

fn output(title: &str, id: JobId, stream: Stream, passages: &[Passage]) -> Markup {
    let runs = passages.chunk_by(|_, next| next.omitted_lines == 0).map(|run| {
        let Passage { omitted_lines, omitted_offset, .. } = run[0];
        let text = String::from_iter(run.iter().map(|passage| passage.text.as_str()));
        html! {
            @if omitted_lines > 0 {
                p.gap {
                    a href=(log::place(id, stream, omitted_offset)) {
                        (omitted_lines) @if omitted_lines == 1 { " line is" } @else { " lines are" } " left out here"
                    }
                }
            }
            @if !text.trim().is_empty() { (verbatim(&text)) }
        }
    });
    let has_any = passages.iter().any(|it| it.omitted_lines > 0 || !it.text.trim().is_empty());
    html! { @if has_any { (card(title, whole_log(id, stream), html! { @for run in runs { (run) } })) } }
}

fn checks(report: &Validation) -> Markup {
    html! {
        b { bdi { (report.name) } }
        @if report.problem.is_empty() {
            small { (report.failed) " failed, " (report.passed) " passed, " (report.skipped) " skipped" }
        }
        (quotation(&report.problem))
        @for Failure { name, message, place } in &report.all_failures() {
            p.failing { code { (name) } @if !place.is_empty() { small { bdi { (place) } } } }
            (quotation(message))
        }
    }
}

/// A job chose the address, so it is never a link.
fn artifact(artifact: &Artifact) -> Markup {
    html! {
        b { bdi { (artifact.name) } }
        small { bdi { (artifact.mime_type) } }
        @if let Some(size) = artifact.size { small { (size) " bytes" } }
        (quotation(&artifact.description))
        div.commands { (copyable(&artifact.uri)) }
    }
}
