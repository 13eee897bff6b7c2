//! Makes the copy of a job's log fit to be stored. Every line keeps its length, so the offsets that a
//! wake gives hold in the copy too.

use std::iter;

use memchr::{memchr, memrchr};
use wakeline_domain::LogCopy;

use crate::{
    MASK, Secrets,
    detect::Echoes,
    merged, screen,
    text::{mask, secret_spans_by_line},
};

/// It fills a line without showing.
const FILLER: u8 = b'\r';
/// How much of a line that a gap cuts is blanked, since half a secret is not recognized.
const EDGE_BYTES: usize = 4 * 1024;

/// Each stream's [stretches](LogCopy::stretches), cleaned and redacted.
pub fn redact_log(streams: &[LogCopy; 2]) -> [Vec<(u64, Vec<u8>)>; 2] {
    let mut echoes = Echoes::default();
    let searched = streams.each_ref().map(|stream| {
        let search = |(offset, mut raw): (u64, Vec<u8>)| {
            let is_last = offset + raw.len() as u64 == stream.total();
            blank_edges(&mut raw, offset > 0, !is_last);
            let text = Vec::from_iter(raw.split(|byte| *byte == b'\n').map(shown)).join("\n");
            let spans = secret_spans_by_line(&text, &Secrets::default(), &mut echoes);
            (offset, raw, text, spans)
        };
        Vec::from_iter(stream.stretches().into_iter().map(search))
    });
    // Only now are the secrets of every stretch known.
    searched.map(|stretches| {
        Vec::from_iter(stretches.into_iter().map(|(offset, raw, text, mut spans)| {
            spans.extend(echoes.find(text.as_bytes()));
            (offset, shaped_as(&raw, &mask(&text, 0..text.len(), &merged(spans))))
        }))
    })
}

fn blank_edges(raw: &mut [u8], is_cut_before: bool, is_cut_after: bool) {
    let edge = EDGE_BYTES.min(raw.len());
    if is_cut_before {
        let end = memchr(b'\n', &raw[..edge]).unwrap_or(edge);
        raw[..end].fill(FILLER);
    }
    if is_cut_after {
        let from = raw.len() - edge;
        let start = memrchr(b'\n', &raw[from..]).map_or(from, |newline| from + newline + 1);
        raw[start..].fill(FILLER);
    }
}

/// What one line leaves on a terminal.
fn shown(line: &[u8]) -> String {
    screen::apply(String::from_utf8_lossy(line).into_owned()).replace('\n', " ")
}

/// `text` has as many lines as `raw`.
fn shaped_as(raw: &[u8], text: &str) -> Vec<u8> {
    let mut shaped = Vec::with_capacity(raw.len() + 1);
    for (room, line) in raw.split(|byte| *byte == b'\n').map(<[u8]>::len).zip(text.split('\n')) {
        let shorter;
        let mut line = line;
        if line.len() > room {
            shorter = line.replace(MASK, "*").replace(char::REPLACEMENT_CHARACTER, "?");
            line = &shorter[..shorter.floor_char_boundary(room)];
        }
        shaped.extend(line.as_bytes());
        shaped.extend(iter::repeat_n(FILLER, room - line.len()).chain([b'\n']));
    }
    shaped.pop();
    shaped
}
