//! A job's log: a page of one stream, or what a search finds in both.

use std::io;

use maud::{Markup, html};
use wakeline_client::{Error, JobId};
use wakeline_runner::{
    Stream,
    reading::{Found, Logs, Output, ReadError, Search},
};

use super::heading;
use crate::{
    address::Address,
    parts::{card, link, nothing, pill, verbatim},
    viewer::{Gap, JOB_EVENTS, Seen, Viewer},
};

const PAGE_BYTES: u64 = 64 * 1024;

pub fn place(id: JobId, stream: Stream, offset: u64) -> Address {
    Address::of_one("log", id).with("stream", stream).with("offset", offset)
}

pub async fn show(viewer: &Viewer, address: &Address) -> Seen<Markup> {
    let job = viewer.job(address.required("id")?).await?;
    let read = async {
        match Logs::anywhere(&job, viewer.spool_of(&job), &viewer.client).await {
            Err(ReadError::Service(error)) => Err::<_, Error>(error),
            logs => Ok(logs.ok()),
        }
    };
    let body = match viewer.ask(JOB_EVENTS, read).await? {
        Some(logs) => {
            let (id, address) = (job.id, address.clone());
            let shown = tokio::task::spawn_blocking(move || contents(id, &logs, &address)).await;
            shown.map_err(|_| Gap::Unknown(JOB_EVENTS))??
        }
        None if job.state.is_final() => card("Log", "", nothing("Its output is no longer kept.")),
        None => card("Log", "", nothing("Its log comes with its result.")),
    };
    let (search_here, pattern) = (Address::of_one("log", job.id), address.text("find"));
    Ok(html! {
        (heading("Log", job.name(), pill(job.status())))
        // An ended job's log does not change, and is costly to fetch.
        form.boxes action=(search_here) data-final[job.state.is_final()] {
            input name="find" value=(pattern) placeholder="A regular expression"
                aria-label="Search the log" autocomplete="off" spellcheck="false";
            button { "Search" }
            @for stream in [Stream::Stdout, Stream::Stderr] { (link(place(job.id, stream, 0), stream)) }
            (link(Address::of_one("job", job.id), "The job"))
        }
        div.stack { (body) }
    })
}

fn contents(id: JobId, logs: &Logs, address: &Address) -> Seen<Markup> {
    let offset = match address.text("offset") {
        "" => 0,
        given => given.parse().map_err(|_| Gap::Mistake("The offset must be a number.".into()))?,
    };
    let streams: &[Stream] = match address.text("stream") {
        "stdout" => &[Stream::Stdout],
        "stderr" => &[Stream::Stderr],
        _ => &[Stream::Stdout, Stream::Stderr],
    };
    let outputs = Vec::from_iter(streams.iter().map(|stream| logs.stream(*stream)));
    let cards: io::Result<Vec<_>> = match address.text("find") {
        "" => outputs.iter().map(|output| page(id, output, offset)).collect(),
        pattern => {
            let search = Search::new(pattern, None)
                .map_err(|why| Gap::Mistake(format!("Cannot search: {why}.")))?;
            let found = search.run(&outputs, offset, PAGE_BYTES);
            found.map(|all| all.iter().map(|found| matches(id, found, pattern)).collect())
        }
    };
    let cards = cards.map_err(|why| Gap::Mistake(why.to_string()))?;
    Ok(html! {
        @if logs.caveat().is_some() {
            p.gap { "No copy of its log is kept here. This is the part of its output that it reported." }
        }
        @for card in cards { (card) }
    })
}

fn page(id: JobId, output: &Output, offset: u64) -> io::Result<Markup> {
    let (page, total) = (output.page(Some(offset), PAGE_BYTES)?, output.total());
    let (start, end, at) =
        (page.span.start, page.span.end, |offset| place(id, output.stream, offset));
    let body = html! {
        @if page.dropped > 0 { p.gap { "Bytes that were not kept: " (page.dropped) } }
        @if page.span.is_empty() { (nothing("Nothing here.")) } @else { (verbatim(&page.text())) }
        @if start > 0 || end < total {
            nav.pager aria-label="Pages" {
                @if start > 0 { a href=(at(offset.min(start).saturating_sub(PAGE_BYTES))) { "Earlier" } }
                @if end < total {
                    a rel="next" href=(at(end)) { "Later" }
                    a href=(at(total.saturating_sub(PAGE_BYTES / 2).max(end))) { "The end" }
                }
            }
        }
    };
    Ok(card(&output.stream.to_string(), format!("bytes {start} to {end} of {total}"), body))
}

fn matches(id: JobId, found: &Found, pattern: &str) -> Markup {
    let body = html! {
        @if !found.text.is_empty() { (verbatim(&found.text)) }
        @if let Some(first) = found.offsets.first() {
            nav.pager aria-label="Pages" {
                a href=(place(id, found.stream, *first)) { "Read on from the first" }
                @if let Some(next) = found.next {
                    a rel="next" href=(place(id, found.stream, next).with("find", pattern)) { "More" }
                }
            }
        }
    };
    card(&found.summary(), "", body)
}
