//! The parts of one job's account, each of which can be told at any length.

use std::borrow::Cow;

use wakeline_domain::{
    Artifact, Envelope, Evidence, JobState, NewsKind, Outcome, Timestamp, Validation,
};

use super::{
    checks, output, quote,
    status::{self, count},
};
use crate::{
    sanitize::NO_LINK,
    text::{shorten, shorten_start},
};

/// A shorter piece of a text is not worth its tokens.
const USEFUL_BYTES: usize = 24;

pub(super) enum Part<'a> {
    Status(&'a Envelope),
    News(Option<NewsKind>),
    Command(&'a str),
    /// After its lead.
    Folder(&'static str, &'a str),
    Started(Option<Timestamp>),
    Detail(&'a Envelope),
    Checks(&'a [Validation]),
    Artifacts(&'a [Artifact]),
    Output(&'a Evidence),
}

impl<'a> Part<'a> {
    pub fn all_of(job: &'a Envelope, is_alone: bool, with_folder: bool) -> [Self; 9] {
        // Without a label, the command names the job in its status line.
        let is_named = job.label.is_empty() || job.label == job.command;
        // A job with no folder ran elsewhere, so its start is a guess, and only tells it from others.
        let started_at = job.started_at.filter(|_| !(is_alone && job.folder.is_empty()));
        [
            Self::Status(job),
            Self::News(job.parent.map(|parent| parent.kind)),
            Self::Command(if is_named { "" } else { &job.command }),
            Self::Folder("Folder: ", if with_folder { &job.folder } else { "" }),
            Self::Started(started_at),
            Self::Detail(job),
            Self::Checks(&job.evidence.validations),
            Self::Artifacts(&job.evidence.artifacts),
            Self::Output(&job.evidence),
        ]
    }

    /// Whole lines of at most `room` bytes, or else the least that must be said.
    pub fn within(&self, room: usize) -> String {
        match *self {
            Self::Status(job) => {
                let status = format!("\nJob {} {}", job.work_id(), status::of(job));
                let name = if job.label.is_empty() { &job.command } else { &job.label };
                quoted_line(&format!("{status}: "), name, room).unwrap_or(status + "\n")
            }
            Self::Command(command) => quoted_line("Command: ", command, room).unwrap_or_default(),
            Self::News(None | Some(NewsKind::Ready | NewsKind::Quiet)) | Self::Started(None) => {
                String::new()
            }
            Self::News(Some(NewsKind::LateResult)) => {
                let lines = [
                    "Late result: this job was declared lost, and this is how it ended.\n",
                    "Late result.\n",
                ];
                lines.into_iter().find(|line| line.len() <= room).unwrap_or_default().to_owned()
            }
            // Folders differ at their ends.
            Self::Folder(lead, folder) => {
                quoted(lead, folder, room, shorten_start).unwrap_or_default()
            }
            Self::Started(Some(at)) => format!("Started: {}\n", status::time(at)),
            Self::Detail(job) => {
                let (lead, text) = detail(job);
                quoted_line(lead, &text, room).unwrap_or_default()
            }
            Self::Checks(validations) => checks::within(validations, room),
            Self::Artifacts(artifacts) => {
                first_lines(artifacts.iter().map(artifact).collect(), "artifact", room).concat()
            }
            Self::Output(evidence) => output::within(evidence, room),
        }
    }
}

fn detail(job: &Envelope) -> (&'static str, String) {
    let Outcome { state, reason, detail, .. } = &job.outcome;
    let joint = if reason.is_empty() || detail.is_empty() { "" } else { ": " };
    match job.check_in() {
        Some(NewsKind::Ready) => ("Matched: ", detail.clone()),
        Some(_) => ("Note: ", detail.clone()),
        None if *state == JobState::Succeeded => ("Note: ", format!("{reason}{joint}{detail}")),
        None => ("Cause: ", format!("{reason}{joint}{detail}")),
    }
}

/// `lead`, then as much of `text` as fits, unless that is too little.
pub(super) fn quoted_line(lead: &str, text: &str, room: usize) -> Option<String> {
    quoted(lead, text, room, shorten)
}

fn quoted(lead: &str, text: &str, room: usize, cut: fn(&str, usize) -> Cow<str>) -> Option<String> {
    let room = room.checked_sub(lead.len() + "``\n".len())?;
    (!text.is_empty() && room >= text.len().min(USEFUL_BYTES))
        .then(|| format!("{lead}{}\n", quote::inline(&cut(text, room))))
}

/// The first of `lines` that fit, and then a line that counts the others.
pub(super) fn first_lines(mut lines: Vec<String>, noun: &str, room: usize) -> Vec<String> {
    let (total, mut note) = (lines.len(), None);
    while lines.iter().chain(&note).map(String::len).sum::<usize>() > room && lines.pop().is_some()
    {
        note = Some(format!("{} omitted\n", count((total - lines.len()) as u64, noun)));
    }
    lines.extend(note);
    lines
}

fn artifact(artifact: &Artifact) -> String {
    let Artifact { uri, name, description, size, .. } = artifact;
    let mut line = "Artifact".to_owned();
    // A link usually ends in the name.
    if !uri.ends_with(name.as_str()) {
        line += &format!(" {}", quote::inline(name));
    }
    line += ":";
    if uri != NO_LINK {
        line += &format!(" {}", quote::link(uri));
    }
    if let Some(size) = size {
        line += &format!(" ({})", count(*size, "byte"));
    }
    if !description.is_empty() {
        line += &format!(" {}", quote::inline(description));
    }
    line + "\n"
}
