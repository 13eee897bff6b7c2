//! What a supervisor and its shim tell each other. A sandbox is trusted to pass on only arguments and
//! output, so the plan can go as arguments, and reports come back among the job's errors.

use std::{
    ffi::OsString,
    io::{self, BufReader},
    os::unix::ffi::OsStringExt,
};

use memchr::memchr;
use serde::{Deserialize, Serialize};

use crate::group::GroupIdentity;

/// Half of the longest argument that Linux takes.
const ARGUMENT_BYTES: usize = 64 * 1024;
/// Starts a report. `ps` does not print it, so a job cannot echo a report's start by chance.
const MARK: u8 = 0x1e;
/// A pipe keeps a write of this size in one piece.
const LONGEST_REPORT: usize = 512;

#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// Tells this shim's reports from anything else.
    pub nonce: String,
    pub argv: Vec<OsString>,
    pub prelude: OsString,
    pub cwd: OsString,
    pub tty: bool,
    pub withheld: Vec<String>,
    /// The command runs as it would without Wakeline: no variable is set, and no pipe held open.
    #[serde(default)]
    pub is_verbatim: bool,
    /// Its stderr is its stdout, so that the two stay in order.
    #[serde(default)]
    pub has_one_stream: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// The cause, in words.
    NotStarted(String),
    /// In a sandbox, the group's numbers are the sandbox's own.
    Started(GroupIdentity),
    Ended(Exit),
}

/// How the command ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub stages: Verdict,
    /// If not, the shim exits at once.
    pub left_children: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The first stage that failed.
    pub failed: Option<StageExit>,
    /// The first whose code may mean either a failure or that its pipe was closed.
    pub doubtful: Option<StageExit>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct StageExit {
    pub stage: usize,
    pub code: i32,
}

impl Plan {
    /// The command's bytes are numbers there, so a job's own `pkill -f` does not match its shim.
    pub fn to_arguments(&self) -> io::Result<Vec<OsString>> {
        let json = serde_json::to_vec(self)?;
        Ok(json.chunks(ARGUMENT_BYTES).map(|part| OsString::from_vec(part.into())).collect())
    }

    /// From the arguments or, if there are none, from stdin.
    pub fn receive(arguments: &[OsString]) -> io::Result<Self> {
        Ok(match arguments {
            [] => serde_json::from_reader(BufReader::new(io::stdin()))?,
            parts => serde_json::from_slice(parts.join("".as_ref()).as_encoded_bytes())?,
        })
    }
}

impl Report {
    pub fn encode(&self, nonce: &str) -> io::Result<Vec<u8>> {
        Ok([&[MARK][..], nonce.as_bytes(), &serde_json::to_vec(self)?, b"\n"].concat())
    }
}

/// Takes a shim's reports out of a stream.
pub struct ReportFilter {
    start: Vec<u8>,
    /// What may yet turn out to be a report.
    held: Vec<u8>,
    pub reports: Vec<Report>,
}

impl ReportFilter {
    pub fn new(nonce: &str) -> Self {
        Self { start: [&[MARK], nonce.as_bytes()].concat(), held: Vec::new(), reports: Vec::new() }
    }

    /// Takes the stream's next bytes, and passes on those that are the job's own.
    pub fn push(&mut self, bytes: &[u8], mut pass: impl FnMut(&[u8])) {
        self.held.extend_from_slice(bytes);
        let (mut passed, mut at) = (0, 0);
        let kept = loop {
            let Some(mark) = memchr(MARK, &self.held[at..]) else { break self.held.len() };
            at += mark;
            let rest = &self.held[at..self.held.len().min(at + LONGEST_REPORT)];
            let body = rest.strip_prefix(&self.start[..]);
            match body.map(|body| (body, memchr(b'\n', body))) {
                Some((body, Some(end))) => {
                    self.reports.extend(serde_json::from_slice::<Report>(&body[..end]));
                    pass(&self.held[passed..at]);
                    at += self.start.len() + end + 1;
                    passed = at;
                }
                Some(_) if rest.len() < LONGEST_REPORT => break at,
                None if self.start.starts_with(rest) => break at,
                _ => at += 1,
            }
        };
        pass(&self.held[passed..kept]);
        self.held.drain(..kept);
    }

    /// Ends the stream, and returns what was held back.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_are_taken_out_wherever_the_stream_is_cut_and_nothing_else_is() {
        let report = |nonce| Report::Ended(Exit::default()).encode(nonce).unwrap();
        let (before, after) = ([b"a\x1e\x1eou", &report("theirs")[..]].concat(), b"b\x1eo");
        let stream = [&before, &report("ours")[..], after].concat();
        for size in 1..=stream.len() {
            let (mut filter, mut passed) = (ReportFilter::new("ours"), Vec::new());
            for chunk in stream.chunks(size) {
                filter.push(chunk, |bytes| passed.extend_from_slice(bytes));
            }
            passed.extend(filter.finish());
            assert_eq!((passed, filter.reports.len()), ([&before, &after[..]].concat(), 1));
        }
    }
}
