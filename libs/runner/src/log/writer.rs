use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use wakeline_evidence::OutputBuffer;

use super::{Log, Stream, reading::Output};
use crate::spool::{FinishedLogs, Space};

/// A full log is its first segment and its latest seven.
const SEGMENTS: usize = 8;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// The bytes between looks at the disk's free space. A shorter log is never held back.
const LOOK_EVERY: u64 = 256 * 1024;
/// Freed beyond the need, so that the spool is not searched at every look.
const SPARE: u64 = 4 * LOOK_EVERY;

/// Writes one stream within a cap. It never fails: what the disk cannot spare becomes a gap.
pub struct LogWriter {
    /// A descriptor and not a path, because the folder may move while the job's children write.
    dir: Option<File>,
    spool: PathBuf,
    stream: Stream,
    segment_bytes: u64,
    /// Where each segment on disk starts.
    segments: VecDeque<u64>,
    /// The last segment and the room in it, if it ends at `offset`.
    current: Option<(File, u64)>,
    offset: u64,
    next_look: u64,
    paused_until: Option<Instant>,
}

impl LogWriter {
    pub fn new(dir: &Path, stream: Stream, cap: u64) -> Self {
        Self {
            dir: File::open(dir).ok(),
            spool: dir.ancestors().nth(2).unwrap_or(dir).into(),
            stream,
            segment_bytes: (cap / SEGMENTS as u64).max(1),
            segments: VecDeque::new(),
            current: None,
            offset: 0,
            next_look: LOOK_EVERY,
            paused_until: None,
        }
    }

    /// Goes on from the end of what an earlier writer left, and gives that to `output`.
    pub fn resume(&mut self, output: &mut OutputBuffer) -> io::Result<()> {
        let earlier = Log::open(self.dir()?.try_clone()?, self.stream)?;
        self.offset = earlier.written()?;
        self.segments =
            earlier.segments()?.into_iter().filter(|start| *start < self.offset).collect();
        self.segments.make_contiguous().sort_unstable();
        let poured = Output::of(earlier).and_then(|earlier| earlier.pour_into(output));
        output.resume_at(self.offset);
        poured
    }

    pub fn write(&mut self, bytes: &[u8], now: Instant) {
        let end = self.offset + bytes.len() as u64;
        if self.paused_until.is_none_or(|until| now >= until) && self.append(bytes).is_err() {
            self.current = None;
            self.paused_until = Some(now + PAUSE_AFTER_FAILURE);
        }
        self.offset = end;
    }

    /// If the last bytes were refused, leaves an empty segment after them, so that the gap shows.
    pub fn finish(mut self) {
        if self.current.is_none() && self.offset > 0 {
            let _ = self.begin_segment();
        }
    }

    fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if self.offset >= self.next_look {
            self.make_room()?;
        }
        while !bytes.is_empty() {
            let (mut file, room) = match self.current.take() {
                Some((file, room)) if room > 0 => (file, room),
                _ => (self.begin_segment()?, self.segment_bytes),
            };
            let (part, rest) = bytes.split_at(room.min(bytes.len() as u64) as usize);
            file.write_all(part)?;
            self.offset += part.len() as u64;
            self.current = Some((file, room - part.len() as u64));
            bytes = rest;
        }
        Ok(())
    }

    fn begin_segment(&mut self) -> io::Result<File> {
        if self.segments.len() == SEGMENTS {
            self.drop_oldest_but_first();
        }
        let file = self.stream.create_segment(self.dir()?, self.offset)?;
        self.segments.push_back(self.offset);
        Ok(file)
    }

    /// Finished jobs' logs go first, and then this one's middle. It needs no other process alive.
    fn make_room(&mut self) -> io::Result<()> {
        let shortfall = self.shortfall();
        if shortfall > 0 {
            FinishedLogs::in_spool(&self.spool).free(shortfall + SPARE);
        }
        while self.shortfall() > 0 {
            if self.segments.len() <= 2 {
                return Err(io::ErrorKind::StorageFull.into());
            }
            self.drop_oldest_but_first();
        }
        self.next_look = self.offset + LOOK_EVERY;
        Ok(())
    }

    fn shortfall(&self) -> u64 {
        let space = self.dir().and_then(Space::at);
        space.map_or(0, |space| space.for_running_jobs().shortfall())
    }

    fn drop_oldest_but_first(&mut self) {
        if let Some((start, dir)) = self.segments.remove(1).zip(self.dir.as_ref()) {
            self.stream.remove_segment(dir, start);
        }
    }

    fn dir(&self) -> io::Result<&File> {
        self.dir.as_ref().ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}
