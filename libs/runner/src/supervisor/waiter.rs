//! The supervisor's side of a command in the [foreground](crate::Foreground).

use std::{
    fs::File,
    io::{self, Read, Write},
    os::fd::{AsFd, BorrowedFd},
};

use crate::{
    Stream,
    foreground::{ADOPTED, Frame},
};

/// Whoever waits for a command that is no job yet.
pub struct Waiter {
    socket: File,
    has_left: bool,
}

impl Waiter {
    pub fn on_stdout() -> io::Result<Self> {
        Ok(Self { socket: io::stdout().as_fd().try_clone_to_owned()?.into(), has_left: false })
    }

    /// It turns readable when the waiter has made the command a job, or has left.
    pub fn socket(&self) -> Option<BorrowedFd<'_>> {
        (!self.has_left).then(|| self.socket.as_fd())
    }

    pub fn pass(&mut self, stream: Stream, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.send(&Frame::Output(stream, bytes.to_vec()));
        }
    }

    /// A waiter that is gone shows at the next read.
    pub fn send(&mut self, frame: &Frame) {
        let _ = self.socket.write_all(&frame.encode());
    }

    /// Waits for its word: whether the command is now a job.
    pub fn adopts(&mut self) -> bool {
        let mut word = [0];
        self.has_left = self.has_left || self.socket.read_exact(&mut word).is_err();
        word == [ADOPTED]
    }
}
