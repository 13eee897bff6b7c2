use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read},
    ops::Range,
    os::unix::fs::FileExt,
    time::SystemTime,
};

use rustix::fs::{Dir, Mode, OFlags};
use wakeline_domain::{
    LogCopy,
    limits::{LOG_HEAD_BYTES, LOG_TAIL_BYTES},
};

use super::Stream;
use crate::spool::{
    JobDir, LOCK, if_found,
    stored::{Ended, Stored},
};

/// One stream of a job's output, with a line in place of each part that was not kept.
///
/// It ends where the stream stood when it was opened.
#[derive(Debug)]
pub struct Log {
    /// A descriptor and not a path, because the folder moves when the job is acknowledged.
    dir: File,
    stream: Stream,
    /// The segment being read, and where it starts.
    current: Option<(File, u64)>,
    offset: u64,
    end: u64,
    gap_line: VecDeque<u8>,
    mid_line: bool,
}

/// A stream's files at one moment. They are open, so the writer cannot take them away.
pub(super) struct Segments {
    files: Vec<(File, Range<u64>)>,
    /// Absent if they hold nothing.
    pub written_at: Option<SystemTime>,
}

impl Segments {
    /// The unbroken stretches that they hold, in order.
    pub fn kept(&self) -> Vec<Range<u64>> {
        let mut kept: Vec<Range<u64>> = Vec::new();
        for (_, held) in &self.files {
            match kept.last_mut() {
                Some(last) if last.end == held.start => last.end = held.end,
                _ => kept.push(held.clone()),
            }
        }
        kept
    }

    /// A part of one [kept](Self::kept) stretch.
    pub fn read(&self, wanted: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (wanted.end - wanted.start) as usize];
        for (file, held) in &self.files {
            let (start, end) = (held.start.max(wanted.start), held.end.min(wanted.end));
            if start < end {
                let part = (start - wanted.start) as usize..(end - wanted.start) as usize;
                file.read_exact_at(&mut bytes[part], start - held.start)?;
            }
        }
        Ok(bytes)
    }
}

impl Log {
    pub(crate) fn open(dir: File, stream: Stream) -> io::Result<Self> {
        let mut log = Self {
            dir,
            stream,
            current: None,
            offset: 0,
            end: 0,
            gap_line: VecDeque::new(),
            mid_line: false,
        };
        log.end = log.written()?;
        Ok(log)
    }

    pub(super) fn reopen(&self) -> io::Result<Self> {
        Self::open(self.dir.try_clone()?, self.stream)
    }

    pub(super) fn stream(&self) -> Stream {
        self.stream
    }

    /// The unbroken stretches of the stream that are on disk now, in order.
    pub fn kept(&self) -> io::Result<Vec<Range<u64>>> {
        Ok(self.open_segments()?.kept())
    }

    /// Whether there was output, and all of it has been dropped to free the disk.
    pub fn is_dropped(&self) -> io::Result<bool> {
        Ok(matches!(&self.kept()?[..], [marker] if marker.is_empty() && marker.start > 0))
    }

    /// Leaves only an empty segment at the end, so that the whole stream reads as one gap.
    pub(crate) fn drop_all(self) -> io::Result<()> {
        let end @ 1.. = self.end else { return Ok(()) };
        let mark = || self.stream.create_segment(&self.dir, end);
        // A full disk may refuse it until the rest has gone.
        let marked = mark();
        for start in self.segments()?.into_iter().filter(|start| *start < end) {
            self.stream.remove_segment(&self.dir, start);
        }
        marked.or_else(|_| mark()).map(drop)
    }

    /// A part of one [kept](Self::kept) stretch. It fails if the writer has dropped it since.
    pub fn part(&self, wanted: Range<u64>) -> io::Result<Vec<u8>> {
        let segments = self.open_segments()?;
        if !segments.kept().iter().any(|kept| kept.start <= wanted.start && wanted.end <= kept.end)
        {
            return Err(io::Error::other("that part of the log has just been dropped; ask again"));
        }
        segments.read(wanted)
    }

    /// What a copy has room for, of what is on disk.
    pub(crate) fn copy(&self) -> io::Result<LogCopy> {
        let (segments, mut copy) = (self.open_segments()?, LogCopy::default());
        let kept = segments.kept();
        let head =
            kept.first().filter(|it| it.start == 0).map(|it| 0..it.end.min(LOG_HEAD_BYTES as u64));
        let tail = kept
            .last()
            .map(|it| it.end.saturating_sub(LOG_TAIL_BYTES as u64).max(it.start)..it.end);
        for Range { start, end } in head.into_iter().chain(tail) {
            copy.skip(start.saturating_sub(copy.total()));
            copy.push(&segments.read(copy.total()..end)?);
        }
        Ok(copy)
    }

    /// What is on disk now, and whether its last line may go on: the job runs, or a process that it
    /// left has printed since its result.
    pub(super) fn snapshot(&self) -> io::Result<(Segments, bool)> {
        let is_supervised = self.is_supervised()?;
        let result = self.open_file(Ended::FILE)?;
        let ended_at = result.map(|file| file.metadata()?.modified()).transpose()?;
        let segments = self.open_segments()?;
        let may_go_on = is_supervised && segments.written_at > ended_at;
        Ok((segments, may_go_on))
    }

    fn open_segments(&self) -> io::Result<Segments> {
        let (mut starts, mut files, mut written_at) = (self.segments()?, Vec::new(), None);
        starts.sort_unstable();
        for start in starts {
            if let Some(file) = self.open_file(&self.stream.segment_name(start))? {
                let metadata = file.metadata()?;
                if metadata.len() > 0 {
                    written_at = Some(metadata.modified()?);
                }
                files.push((file, start..start + metadata.len()));
            }
        }
        Ok(Segments { files, written_at })
    }

    pub(super) fn written(&self) -> io::Result<u64> {
        let Some(last) = self.segments()?.into_iter().max() else { return Ok(0) };
        match self.open_file(&self.stream.segment_name(last))? {
            Some(file) => Ok(last + file.metadata()?.len()),
            None => Ok(last),
        }
    }

    fn read_segment(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some((file, _)) = &self.current else { return Ok(0) };
        let count = file.take(self.end - self.offset).read(buffer)?;
        if let Some(&last) = buffer[..count].last() {
            self.mid_line = last != b'\n';
        }
        self.offset += count as u64;
        Ok(count)
    }

    fn next_segment(&self) -> io::Result<Option<(File, u64)>> {
        let after = self.current.as_ref().map(|(_, start)| *start);
        let mut starts = self.segments()?;
        starts.sort_unstable();
        for start in starts.into_iter().filter(|start| Some(*start) > after) {
            // It may have been deleted since it was listed.
            if let Some(file) = self.open_file(&self.stream.segment_name(start))? {
                return Ok(Some((file, start)));
            }
        }
        Ok(None)
    }

    pub(super) fn segments(&self) -> io::Result<Vec<u64>> {
        let mut starts = Vec::new();
        for entry in Dir::read_from(&self.dir)? {
            starts.extend(self.stream.segment_offset(&entry?.file_name().to_string_lossy()));
        }
        Ok(starts)
    }

    /// The job's children, and so its supervisor, may outlive its result.
    pub(crate) fn is_running(&self) -> io::Result<bool> {
        Ok(self.open_file(Ended::FILE)?.is_none() && self.is_supervised()?)
    }

    fn is_supervised(&self) -> io::Result<bool> {
        self.open_file(LOCK)?.map_or(Ok(false), JobDir::is_held)
    }

    fn open_file(&self, name: &str) -> io::Result<Option<File>> {
        let flags = OFlags::RDONLY | OFlags::CLOEXEC;
        let opened = rustix::fs::openat(&self.dir, name, flags, Mode::empty());
        if_found(opened.map(File::from).map_err(Into::into))
    }
}

impl Read for Log {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.gap_line.is_empty() {
            if self.offset >= self.end {
                return Ok(0);
            }
            if let count @ 1.. = self.read_segment(buffer)? {
                return Ok(count);
            }
            let Some(next) = self.next_segment()? else { return Ok(0) };
            // The writer may have finished our segment between that read and that look.
            if let count @ 1.. = self.read_segment(buffer)? {
                return Ok(count);
            }
            if next.1 > self.offset {
                let newline = if self.mid_line { "\n" } else { "" };
                let missing = next.1 - self.offset;
                let line = format!("{newline}[wakeline: {missing} bytes were not kept]\n");
                self.gap_line.extend(line.as_bytes());
                self.mid_line = false;
            }
            self.offset = next.1;
            self.current = Some(next);
        }
        self.gap_line.read(buffer)
    }
}
