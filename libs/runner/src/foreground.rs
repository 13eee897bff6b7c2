//! A command that its caller waits for, and that becomes a job only if the wait grows too long.
//!
//! It has a supervisor and a folder from the start, so nothing is lost or restarted then. Until then
//! the service knows nothing of it, and it ends with its caller and leaves no record.

use std::{
    fs,
    io::{self, ErrorKind},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
};

use rustix::fs::fstat;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
};
use wakeline_client::Client;
use wakeline_domain::{ContinuationSpec, CreatedJob, NewJob};

use crate::{
    Launch, LaunchError, Spool, Stream,
    launch::{admit, create, start_supervisor},
    spool::stored::{Starting, Stored},
};

/// The one thing that a waiter tells a supervisor.
pub(crate) const ADOPTED: u8 = b'!';

/// What a supervisor tells its waiter.
#[derive(Debug, PartialEq)]
pub enum Frame {
    Output(Stream, Vec<u8>),
    /// The code that a shell would give for it.
    Exit(u8),
}

impl Frame {
    /// A kind, a length, and that many bytes.
    pub(crate) fn encode(&self) -> Vec<u8> {
        let (kind, bytes) = match self {
            Self::Output(stream, bytes) => (*stream as u8, &bytes[..]),
            Self::Exit(code) => (u8::MAX, std::slice::from_ref(code)),
        };
        [&[kind], &(bytes.len() as u32).to_be_bytes()[..], bytes].concat()
    }

    fn take_from(received: &mut Vec<u8>) -> Option<Self> {
        let (&[kind, length @ ..], rest) = received.split_first_chunk::<5>()?;
        let bytes = rest.get(..u32::from_be_bytes(length) as usize)?.to_vec();
        received.drain(..5 + bytes.len());
        Some(match [Stream::Stdout, Stream::Stderr].get(usize::from(kind)) {
            Some(&stream) => Self::Output(stream, bytes),
            None => Self::Exit(*bytes.first()?),
        })
    }
}

/// Dropping it before the command has ended or become a job stops the command.
pub struct Foreground {
    spool: Spool,
    job: NewJob,
    supervisor: UnixStream,
    received: Vec<u8>,
}

impl Foreground {
    /// Starts the command exactly as it is given. It needs no service.
    pub async fn start(spool: &Spool, mut launch: Launch) -> Result<Self, LaunchError> {
        let (job, lock) = admit(spool, &mut launch)?;
        let mut orders = launch.into_orders(spool, job.id);
        (orders.is_in_foreground, orders.plan.is_verbatim) = (true, true);
        let place = |stream: BorrowedFd| fstat(stream).ok().map(|it| (it.st_dev, it.st_ino));
        orders.plan.has_one_stream = place(io::stdout().as_fd()) == place(io::stderr().as_fd());
        let started = async {
            let (ours, theirs) = UnixStream::pair()?;
            let theirs = theirs.into_std()?;
            theirs.set_nonblocking(false)?;
            start_supervisor(&orders, lock, OwnedFd::from(theirs).into()).await.map(|()| ours)
        };
        match started.await {
            Ok(supervisor) => {
                Ok(Self { spool: spool.clone(), job, supervisor, received: Vec::new() })
            }
            Err(cause) => {
                let _ = spool.discard(job.id);
                Err(LaunchError::Supervisor { job: job.id, cause })
            }
        }
    }

    /// Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> io::Result<Frame> {
        loop {
            if let Some(frame) = Frame::take_from(&mut self.received) {
                return Ok(frame);
            }
            self.received.reserve(64 * 1024);
            if self.supervisor.read_buf(&mut self.received).await? == 0 {
                return Err(io::Error::new(ErrorKind::UnexpectedEof, "its supervisor was killed"));
            }
        }
    }

    /// Makes it a job with this wake, even if it has just ended. If that fails, it runs on as before.
    pub async fn adopt(
        &mut self,
        client: &Client,
        wake: ContinuationSpec,
    ) -> Result<CreatedJob, LaunchError> {
        let dir = self.spool.job(self.job.id);
        dir.commit_start().map_err(LaunchError::Spool)?;
        let job = NewJob { continuations: vec![wake], ..self.job.clone() };
        let (created, may_exist) = create(client, &job).await;
        if created.is_err() && !may_exist {
            let _ = fs::remove_file(dir.path().join(Starting::FILE));
        }
        let created = created.map_err(LaunchError::Service)?;
        // If the supervisor has died, the runner reports that.
        let _ = self.supervisor.write_u8(ADOPTED).await;
        Ok(created)
    }
}
