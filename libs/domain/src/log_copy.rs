//! The part of a job's output that is kept away from the machine that ran it.

use std::collections::VecDeque;

use crate::{
    Receipt,
    limits::{LOG_HEAD_BYTES, LOG_TAIL_BYTES},
};

/// The start and the latest bytes of one stream, in bounded memory.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LogCopy {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// The stream's length so far.
    total: u64,
}

impl LogCopy {
    pub fn push(&mut self, bytes: &[u8]) {
        let is_at_head = self.total == self.head.len() as u64;
        let room = if is_at_head { LOG_HEAD_BYTES - self.head.len() } else { 0 };
        let (first, rest) = bytes.split_at(room.min(bytes.len()));
        self.head.extend(first);
        let rest = &rest[rest.len().saturating_sub(LOG_TAIL_BYTES)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(LOG_TAIL_BYTES));
        self.tail.extend(rest);
        self.total = self.total.saturating_add(bytes.len() as u64);
    }

    /// Says that the stream went on for so many bytes that will not be pushed.
    pub fn skip(&mut self, bytes: u64) {
        if bytes > 0 {
            self.tail.clear();
            self.total = self.total.saturating_add(bytes);
        }
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    pub fn missing(&self) -> u64 {
        self.total - (self.head.len() + self.tail.len()) as u64
    }

    /// The unbroken parts that are kept, each with its offset. There are at most two.
    pub fn stretches(&self) -> Vec<(u64, Vec<u8>)> {
        let (mut head, mut tail) = (self.head.clone(), Vec::from(self.tail.clone()));
        if self.missing() == 0 {
            head.append(&mut tail);
        }
        let all = [(0, head), (self.total - tail.len() as u64, tail)];
        all.into_iter().filter(|(_, bytes)| !bytes.is_empty()).collect()
    }
}

/// The answer to a job's end that came with its log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogReceipt {
    pub receipt: Receipt,
    /// Why the log was not kept, or not whole. Empty if all of it was.
    pub notice: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_is_the_streams_start_and_end_however_it_was_cut_into_pieces() {
        let most = LOG_HEAD_BYTES + LOG_TAIL_BYTES;
        let whole = Vec::from_iter((0..2 * most).map(|place| (place % 251) as u8));
        for length in [0, 1, LOG_HEAD_BYTES + 1, most, most + 1, 2 * most] {
            let (stream, from) = (&whole[..length], length.saturating_sub(LOG_TAIL_BYTES));
            let expected = match length {
                0 => vec![],
                _ if length <= most => vec![(0, stream.to_vec())],
                _ => {
                    vec![(0, stream[..LOG_HEAD_BYTES].into()), (from as u64, stream[from..].into())]
                }
            };
            for piece in [4093, LOG_HEAD_BYTES, 2 * most] {
                let mut copy = LogCopy::default();
                stream.chunks(piece).for_each(|bytes| copy.push(bytes));
                assert!(copy.stretches() == expected, "{length} by {piece}");
            }
        }
    }

    #[test]
    fn what_follows_a_skip_is_at_its_own_offset() {
        let mut copy = LogCopy::default();
        copy.push(b"start");
        copy.skip(95);
        copy.push(b"end");
        assert_eq!(copy.stretches(), [(0, b"start".into()), (100, b"end".into())]);
        assert_eq!((copy.missing(), copy.total()), (95, 103));
    }
}
