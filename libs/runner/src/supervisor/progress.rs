//! What a supervisor tells the runner while its job runs.

use std::time::Duration;

use wakeline_domain::{NewsKind, limits};
use wakeline_evidence::{Secrets, line};

use super::{Instructions, note};
use crate::spool::{
    JobDir, fifo,
    stored::{CheckedIn, Started, Stored, StoredCheckIn},
};

pub struct Progress<'a> {
    instructions: &'a Instructions,
    secrets: &'a Secrets,
    checked_in: CheckedIn,
}

impl<'a> Progress<'a> {
    pub fn new(instructions: &'a Instructions, secrets: &'a Secrets) -> Self {
        Self { instructions, secrets, checked_in: CheckedIn::default() }
    }

    pub fn started(&self, started: &Started) {
        self.record(started);
    }

    /// `detail` quotes the job's output.
    pub fn checked_in(&mut self, kind: NewsKind, detail: &str, duration: Duration) {
        let detail = Some(detail).filter(|_| !self.instructions.no_tail).unwrap_or_default();
        let detail = line(detail, limits::LINE_BYTES, self.secrets);
        self.checked_in.all.push(StoredCheckIn { kind, detail, duration });
        self.record(&self.checked_in);
    }

    fn record<T: Stored>(&self, value: &T) {
        let Instructions { job_dir, nudges, job_id, .. } = self.instructions;
        if let Err(error) = JobDir::new(job_dir.into()).write(value) {
            note(format_args!("cannot write {}: {error}", T::FILE));
        }
        fifo::nudge(nudges.as_ref(), *job_id);
    }
}
