//! Reading a job's output: in pages, by search, or as it comes.
//!
//! Every offset counts bytes of the log on disk. All text is cleaned and redacted in sight of what
//! lies around it, so no edge shows part of a secret.

mod edges;
mod lines;
mod output;
mod print;
mod recent;
mod search;
#[cfg(test)]
mod tests;

use std::{fmt, io};

pub use output::{Output, Page};
pub use print::Printer;
pub use recent::Recent;
pub use search::{BadSearch, Found, Search};
use wakeline_client::{Client, Code};
use wakeline_domain::{Job, JobId};
use wakeline_evidence::excerpt_of;

use crate::{Spool, Stream};

/// How much one answer holds, unless the reader says.
pub const PAGE_BYTES: u64 = 16 * 1024;

/// Both of a job's streams.
pub struct Logs {
    pub stdout: Output,
    pub stderr: Output,
    /// Set if they are only what the job reported.
    absence: Option<Absence>,
}

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub enum Absence {
    #[error("are not on this machine")]
    Elsewhere,
    #[error("were dropped to free the disk")]
    Dropped,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(
        "the logs of job {0} {1}, and it has not reported its output, which comes with its end"
    )]
    Nothing(JobId, Absence),
    #[error("the logs of job {0} {1}, and its output is no longer kept")]
    Gone(JobId, Absence),
    #[error(transparent)]
    Service(#[from] wakeline_client::Error),
    #[error("cannot read the job's logs: {0}")]
    Disk(#[from] io::Error),
}

impl Logs {
    /// This needs no service. A machine that has run no job has no spool.
    pub fn on_disk(id: JobId, spool: Option<&Spool>) -> io::Result<Result<Self, Absence>> {
        let log = |stream| spool.map_or(Ok(None), |spool| spool.log(id, stream));
        let (Some(stdout), Some(stderr)) = (log(Stream::Stdout)?, log(Stream::Stderr)?) else {
            return Ok(Err(Absence::Elsewhere));
        };
        if stdout.is_dropped()? || stderr.is_dropped()? {
            return Ok(Err(Absence::Dropped));
        }
        Ok(Ok(Self { stdout: Output::of(stdout)?, stderr: Output::of(stderr)?, absence: None }))
    }

    /// The job's logs on this machine, or else the service's copy, or else the output in its result.
    pub async fn anywhere(
        job: &Job,
        spool: Option<&Spool>,
        client: &Client,
    ) -> Result<Self, ReadError> {
        let here = Self::of(job, spool)?;
        if here.absence.is_none() {
            return Ok(here);
        }
        let copy = match client.job_log(job.work_id()).await {
            Err(error) if error.code() == Some(Code::Unimplemented) => None,
            answer => answer?,
        };
        let Some([stdout, stderr]) = copy else { return Ok(here) };
        let stdout = Output::copied(Stream::Stdout, &stdout)?;
        Ok(Self { stdout, stderr: Output::copied(Stream::Stderr, &stderr)?, absence: None })
    }

    /// The job's logs on this machine, or else the output in its result.
    pub fn of(job: &Job, spool: Option<&Spool>) -> Result<Self, ReadError> {
        Self::on_disk(job.work_id(), spool)?.or_else(|absence| {
            let evidence = job.result().evidence.as_ref();
            let lack = if job.state.is_final() { ReadError::Gone } else { ReadError::Nothing };
            let excerpt = excerpt_of(evidence.ok_or(lack(job.id, absence))?);
            Ok(Self {
                stdout: Output::reported(Stream::Stdout, &excerpt.stdout),
                stderr: Output::reported(Stream::Stderr, &excerpt.stderr),
                absence: Some(absence),
            })
        })
    }

    pub fn stream(&self, stream: Stream) -> &Output {
        match stream {
            Stream::Stdout => &self.stdout,
            Stream::Stderr => &self.stderr,
        }
    }

    /// The stream that is meant by an offset alone: stdout, unless only stderr reaches that far.
    pub fn stream_at(&self, offset: u64) -> Stream {
        let is_in = |output: &Output| offset < output.total();
        if !is_in(&self.stdout) && is_in(&self.stderr) { Stream::Stderr } else { Stream::Stdout }
    }

    /// What a reader must be told if these are not the logs themselves.
    pub fn caveat(&self) -> Option<String> {
        self.absence.map(|absence| {
            format!(
                "This job's logs {absence}. This is the part of its output that it reported, and \
                 offsets count in that part."
            )
        })
    }
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
        })
    }
}
