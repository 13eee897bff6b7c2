//! A job's two streams, from their first byte to what a result says of them.

use std::io;

use wakeline_domain::{Evidence, JobState, Tail};

use crate::{
    Secrets,
    detect::Echoes,
    excerpt::{self, Sieve},
    tail::TailBuffer,
    text::mask_echoes,
};

/// Takes one stream of any length, and keeps in bounded memory its end and the parts that may say
/// why the job failed.
pub struct OutputBuffer {
    tail: TailBuffer,
    sieve: Sieve,
    secrets: Secrets,
    echoes: Echoes,
}

impl OutputBuffer {
    pub fn new(secrets: &Secrets) -> Self {
        Self {
            tail: TailBuffer::default(),
            sieve: Sieve::default(),
            secrets: secrets.clone(),
            echoes: Echoes::default(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.tail.push(bytes, |window| self.sieve.sift(&window, &self.secrets, &mut self.echoes));
    }

    /// Says that the bytes to come are at `offset` in the log, because those before it were not kept.
    pub fn resume_at(&mut self, offset: u64) {
        self.tail.resume_at(offset);
    }

    /// The same, with a line that says how many bytes were not kept.
    pub fn skip_to(&mut self, offset: u64, skipped: u64) {
        self.push(format!("\n[wakeline: {skipped} bytes were not kept]\n").as_bytes());
        self.resume_at(offset);
    }

    /// How much output there was, and none of it.
    pub fn into_omitted(self) -> Tail {
        self.tail.into_omitted()
    }
}

impl io::Write for OutputBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The tails of stdout and stderr, and their excerpt if the job did not succeed and they are not all.
pub fn evidence_of(streams: [OutputBuffer; 2], state: JobState) -> Evidence {
    let [(out, stdout), (err, stderr)] = finish(streams, state);
    let is_needed = state != JobState::Succeeded && stdout.omitted_bytes + stderr.omitted_bytes > 0;
    let excerpt = is_needed.then(|| excerpt::chosen_from([out.kept(), err.kept()]));
    Evidence { stdout, stderr, excerpt, ..Evidence::default() }
}

/// Each stream's sieve, once it has seen the end, and its tail. Neither shows a secret that was
/// recognized in either stream.
pub(crate) fn finish(streams: [OutputBuffer; 2], state: JobState) -> [(Sieve, Tail); 2] {
    let [(out, out_echoes), (err, err_echoes)] = streams.map(|mut it| {
        it.sieve.sift(&it.tail.last_window(), &it.secrets, &mut it.echoes);
        ((it.sieve, it.tail.into_tail(state, &it.secrets)), it.echoes)
    });
    [out, err].map(|(mut sieve, mut tail)| {
        for echoes in [&out_echoes, &err_echoes] {
            sieve.mask_echoes(echoes);
            mask_echoes(&mut tail.text, echoes);
        }
        (sieve, tail)
    })
}
