//! Carries one output stream from the job's pipe to its log and its result.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    mem,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    time::Instant,
};

use wakeline_evidence::{Masker, OutputBuffer, Secrets};

use super::{Instructions, waiter::Waiter};
use crate::{
    Stream,
    check_ins::Sentry,
    log::LogWriter,
    shim::protocol::{Report, ReportFilter},
};

const CHUNK_BYTES: usize = 64 * 1024;

/// Those who see the output as it comes.
#[derive(Default)]
pub struct Onlookers {
    /// Sees it masked.
    pub sentry: Option<Sentry>,
    /// Sees it as it is, since it is the command's own caller.
    pub waiter: Option<Waiter>,
}

impl Onlookers {
    /// A command that is no job yet does not check in.
    pub fn next_look(&self) -> Option<Instant> {
        self.sentry.as_ref().filter(|_| self.waiter.is_none())?.due()
    }
}

pub struct Capture {
    stream: Stream,
    /// Absent once the job has closed it.
    pipe: Option<File>,
    /// Only stderr carries reports.
    filter: Option<ReportFilter>,
    masker: Masker,
    log: LogWriter,
    output: OutputBuffer,
    raw: Vec<u8>,
    masked: Vec<u8>,
}

impl Capture {
    pub fn new(
        pipe: Option<OwnedFd>,
        stream: Stream,
        instructions: &Instructions,
        secrets: &Secrets,
    ) -> Self {
        let mut log =
            LogWriter::new(instructions.job_dir.as_ref(), stream, instructions.log_cap / 2);
        let mut output = OutputBuffer::new(secrets);
        if instructions.is_restarted {
            // If the earlier log cannot be read, the job runs all the same.
            let _ = log.resume(&mut output);
        }
        Self {
            stream,
            pipe: pipe.map(File::from),
            filter: (stream == Stream::Stderr).then(|| ReportFilter::new(&instructions.plan.nonce)),
            masker: secrets.masker(),
            log,
            output,
            raw: vec![0; CHUNK_BYTES],
            masked: Vec::new(),
        }
    }

    pub fn pipe(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    /// Takes one chunk and returns its size. It blocks unless the pipe is ready.
    pub fn pump(&mut self, onlookers: &mut Onlookers) -> usize {
        while let Some(pipe) = &mut self.pipe {
            match pipe.read(&mut self.raw) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => self.pipe = None,
                Ok(count) => {
                    let mut mask = |bytes: &[u8]| {
                        onlookers.waiter.iter_mut().for_each(|it| it.pass(self.stream, bytes));
                        self.masker.push(bytes, &mut self.masked);
                    };
                    match &mut self.filter {
                        Some(filter) => filter.push(&self.raw[..count], mask),
                        None => mask(&self.raw[..count]),
                    }
                    if let Some(sentry) = &mut onlookers.sentry {
                        sentry.hear(self.stream, &self.masked, Instant::now());
                    }
                    self.keep_masked();
                    return count;
                }
            }
        }
        0
    }

    /// Takes what is in the pipe now. It does not wait for end-of-file, which a child of the job could
    /// put off for ever.
    pub fn catch_up(&mut self, onlookers: &mut Onlookers) {
        let waiting = self.pipe().and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok());
        let mut waiting = waiting.unwrap_or(0);
        while waiting > 0 && self.pipe.is_some() {
            waiting = waiting.saturating_sub(self.pump(onlookers) as u64);
        }
    }

    /// Adds words of Wakeline's own.
    pub fn remark(&mut self, words: &str) {
        self.masked.extend(words.as_bytes());
        self.keep_masked();
    }

    pub fn take_reports(&mut self) -> Vec<Report> {
        self.filter.as_mut().map(|filter| mem::take(&mut filter.reports)).unwrap_or_default()
    }

    pub fn take_output(&mut self) -> OutputBuffer {
        mem::replace(&mut self.output, OutputBuffer::new(&Secrets::default()))
    }

    /// Ends the log, with the bytes that were held back in case they began a secret or a report.
    pub fn finish(mut self) -> OutputBuffer {
        self.catch_up(&mut Onlookers::default());
        let held = self.filter.as_mut().map(ReportFilter::finish).unwrap_or_default();
        self.masker.push(&held, &mut self.masked);
        self.masker.finish(&mut self.masked);
        self.keep_masked();
        self.log.finish();
        self.output
    }

    fn keep_masked(&mut self) {
        self.log.write(&self.masked, Instant::now());
        self.output.push(&self.masked);
        self.masked.clear();
    }
}
