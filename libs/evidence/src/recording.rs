//! One stream of a job that has no log on disk.

use std::{io, mem};

use wakeline_domain::{Evidence, JobState, LogCopy};

use crate::{Masker, OutputBuffer, Secrets, evidence_of};

/// Takes a stream of any length, and keeps in bounded memory what its job's report needs.
pub struct Recording {
    masker: Masker,
    masked: Vec<u8>,
    output: OutputBuffer,
    copy: LogCopy,
}

impl Recording {
    pub fn new(secrets: &Secrets) -> Self {
        let (masker, output) = (secrets.masker(), OutputBuffer::new(secrets));
        Self { masker, masked: Vec::new(), output, copy: LogCopy::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.masker.push(bytes, &mut self.masked);
        self.keep_masked();
    }

    fn keep_masked(&mut self) {
        let masked = mem::take(&mut self.masked);
        self.output.push(&masked);
        self.copy.push(&masked);
    }
}

impl io::Write for Recording {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What a result says of stdout and stderr, and the copy of each.
pub fn recorded(streams: [Recording; 2], state: JobState) -> (Evidence, [LogCopy; 2]) {
    let [(out, out_copy), (err, err_copy)] = streams.map(|mut it| {
        it.masker.finish(&mut it.masked);
        it.keep_masked();
        (it.output, it.copy)
    });
    (evidence_of([out, err], state), [out_copy, err_copy])
}
