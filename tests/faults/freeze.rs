//! SIGSTOP, with a SIGCONT that even a failing run sends.

use std::process::Command;

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use wakeline_harness::{Signal, signal};

/// Stopped processes. They go on when this is dropped.
pub struct Frozen(Vec<u32>);

impl Frozen {
    /// Returns once every thread of this child of ours has stopped, and so is in no write.
    pub async fn child(pid: u32) -> Self {
        signal(pid, Signal::STOP);
        let frozen = Self(vec![pid]);
        let options = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let child = Pid::from_raw(pid as i32).unwrap();
        let stopped = move || waitid(WaitId::Pid(child), options).map(drop);
        tokio::task::spawn_blocking(stopped).await.unwrap().unwrap();
        frozen
    }

    /// A child of ours and all of its children. Once stopped it neither forks nor reaps, so the
    /// list is whole and no pid in it can pass to another process.
    pub async fn family(parent: u32) -> Self {
        let mut frozen = Self::child(parent).await;
        let listed = Command::new("ps").args(["-A", "-o", "ppid=", "-o", "pid="]).output().unwrap();
        for line in String::from_utf8(listed.stdout).unwrap().lines() {
            let pids = Vec::from_iter(line.split_whitespace().map(|pid| pid.parse().unwrap()));
            if pids.first() == Some(&parent) {
                signal(pids[1], Signal::STOP);
                frozen.0.push(pids[1]);
            }
        }
        frozen
    }

    pub fn kill(mut self) {
        self.release(Signal::KILL);
    }

    /// The parent comes last, so that it still holds its children's pids.
    fn release(&mut self, with: Signal) {
        self.0.drain(..).rev().for_each(|pid| signal(pid, with));
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.release(Signal::CONT);
    }
}
