//! One stream as it stood at one moment, and its pages.

use std::{io, ops::Range, time::SystemTime};

use wakeline_domain::{LogCopy, Passage};
use wakeline_evidence::{OutputBuffer, Secrets, clean_part};

use super::edges::{line_start, next_line, safe_end};
use crate::{Log, Stream, log::reader::Segments};

/// Read on each side of a page, so that a secret across its edge is still recognized.
const CONTEXT_BYTES: u64 = 64 * 1024;

pub struct Output {
    pub stream: Stream,
    source: Source,
    /// The unbroken stretches that there are, in order.
    kept: Vec<Range<u64>>,
    /// Each of those, less an end at which half a secret could show.
    shown: Vec<Range<u64>>,
}

enum Source {
    Disk(Log, Segments),
    /// Each kept stretch, with its offset.
    Memory(Vec<(u64, Vec<u8>)>),
}

/// A part of one stretch.
#[derive(Default)]
pub struct Page {
    pub span: Range<u64>,
    /// The bytes before it that were asked for, and are no longer kept.
    pub dropped: u64,
    /// The page, and its context.
    bytes: Vec<u8>,
    /// The offset of the first of those bytes.
    base: u64,
}

impl Output {
    pub(in crate::log) fn of(log: Log) -> io::Result<Self> {
        let (segments, may_go_on) = log.snapshot()?;
        let (stream, kept) = (log.stream(), segments.kept());
        Self::new(stream, Source::Disk(log, segments), kept, may_go_on)
    }

    pub(super) fn copied(stream: Stream, copy: &LogCopy) -> io::Result<Self> {
        let stretches = copy.stretches();
        let kept =
            stretches.iter().map(|(start, bytes)| *start..start + bytes.len() as u64).collect();
        Self::new(stream, Source::Memory(stretches), kept, false)
    }

    fn new(
        stream: Stream,
        source: Source,
        kept: Vec<Range<u64>>,
        may_go_on: bool,
    ) -> io::Result<Self> {
        let mut output = Self { stream, source, kept, shown: vec![] };
        for (index, stretch) in output.kept.iter().enumerate() {
            let Range { mut start, mut end } = *stretch;
            if start > 0 {
                let head = output.around(start..start, stretch)?;
                start += next_line(&head.bytes, 0) as u64;
            }
            if may_go_on || index + 1 < output.kept.len() {
                let tail = output.around(end..end, stretch)?;
                end = tail.base + safe_end(&tail.bytes) as u64;
            }
            output.shown.push(start..end.max(start));
        }
        Ok(output)
    }

    pub(super) fn reported(stream: Stream, passages: &[Passage]) -> Self {
        let text = String::from_iter(passages.iter().map(|passage| match passage.omitted_lines {
            0 => passage.text.clone(),
            1 => format!("[wakeline: 1 line was not kept]\n{}", passage.text),
            lines => format!("[wakeline: {lines} lines were not kept]\n{}", passage.text),
        }));
        let kept = Vec::from_iter(Some(0..text.len() as u64));
        Self { stream, source: Source::Memory(vec![(0, text.into())]), shown: kept.clone(), kept }
    }

    /// With nothing held back, for a reader of raw bytes.
    pub(super) fn into_raw(self) -> Self {
        Self { shown: self.kept.clone(), ..self }
    }

    pub(super) fn log(&self) -> Option<&Log> {
        match &self.source {
            Source::Disk(log, _) => Some(log),
            Source::Memory(_) => None,
        }
    }

    pub(super) fn printed_at(&self) -> Option<SystemTime> {
        match &self.source {
            Source::Disk(_, segments) => segments.written_at,
            Source::Memory(_) => None,
        }
    }

    /// The offset at which what can be read so far ends.
    pub fn total(&self) -> u64 {
        self.shown.last().map_or(0, |last| last.end)
    }

    /// The lines that fit in `size` bytes, and at least one: from the line that `offset` is in, or
    /// else the last.
    pub fn page(&self, offset: Option<u64>, size: u64) -> io::Result<Page> {
        match offset {
            Some(offset) => self.page_from(self.start_of_line(offset)?, size),
            None => self.page_from(self.start_of_last(size)?, u64::MAX),
        }
    }

    /// Gives `buffer` all that may be shown, with a line in place of each part that was not kept.
    pub(crate) fn pour_into(&self, buffer: &mut OutputBuffer) -> io::Result<()> {
        const PIECE_BYTES: u64 = 1 << 20;
        let mut offset = 0;
        while offset < self.total() {
            let page = self.page_from(offset, PIECE_BYTES)?;
            if page.dropped > 0 {
                buffer.skip_to(page.span.start, page.dropped);
            }
            buffer.push(page.raw());
            offset = page.span.end;
        }
        Ok(())
    }

    pub(super) fn start_of_line(&self, offset: u64) -> io::Result<u64> {
        let Some((shown, kept)) = self.stretches().find(|(shown, _)| shown.contains(&offset))
        else {
            return Ok(offset);
        };
        let near = self.around(offset..offset, kept)?;
        Ok((near.base + line_start(&near.bytes, near.part().start) as u64).max(shown.start))
    }

    fn start_of_last(&self, size: u64) -> io::Result<u64> {
        let Some((shown, kept)) = self.stretches().last() else { return Ok(0) };
        if shown.end - shown.start <= size {
            return Ok(shown.start);
        }
        let at = shown.end - size;
        let near = self.around(at..at, kept)?;
        let next = near.base + next_line(&near.bytes, near.part().start - 1) as u64;
        if next < shown.end { Ok(next) } else { self.start_of_line(at) }
    }

    /// The page that begins exactly at `offset`, or else after the gap that it is in.
    pub(super) fn page_from(&self, offset: u64, size: u64) -> io::Result<Page> {
        let Some((shown, kept)) = self.stretches().find(|(shown, _)| offset < shown.end) else {
            let total = self.total();
            return Ok(Page { span: total..total, base: total, ..Page::default() });
        };
        let start = offset.max(shown.start);
        let mut page = self.around(start..start.saturating_add(size).min(shown.end), kept)?;
        if page.span.end < shown.end {
            let part = page.part();
            let end = Some(line_start(&page.bytes, part.end)).filter(|end| *end > part.start);
            let end = end.unwrap_or_else(|| next_line(&page.bytes, part.start));
            page.span.end = (page.base + end as u64).min(shown.end);
        }
        Ok(Page { dropped: start - offset, ..page })
    }

    fn stretches(&self) -> impl Iterator<Item = (&Range<u64>, &Range<u64>)> {
        self.shown.iter().zip(&self.kept)
    }

    fn around(&self, span: Range<u64>, kept: &Range<u64>) -> io::Result<Page> {
        let base = span.start.saturating_sub(CONTEXT_BYTES).max(kept.start);
        let end = (span.end + CONTEXT_BYTES).min(kept.end);
        let bytes = match &self.source {
            Source::Disk(_, segments) => segments.read(base..end)?,
            Source::Memory(stretches) => {
                let found = stretches.iter().find(|(start, _)| *start == kept.start);
                let part = (base - kept.start) as usize..(end - kept.start) as usize;
                found.map(|(_, bytes)| bytes[part].to_vec()).unwrap_or_default()
            }
        };
        Ok(Page { span, dropped: 0, bytes, base })
    }
}

impl Page {
    /// Cleaned and redacted.
    pub fn text(&self) -> String {
        clean_part(&self.bytes, self.part(), &Secrets::default())
    }

    pub(super) fn raw(&self) -> &[u8] {
        &self.bytes[self.part()]
    }

    fn part(&self) -> Range<usize> {
        (self.span.start - self.base) as usize..(self.span.end - self.base) as usize
    }
}
