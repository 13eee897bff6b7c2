//! One stream as lines without colours. A carriage return ends a line too.

use anstream::adapter::StripBytes;
use memchr::memchr2;

/// The rest of a longer line is passed over.
const LINE_BYTES: usize = 16 * 1024;
/// More than a prompt takes, with its colours.
const END_BYTES: usize = 1024;

#[derive(Default)]
pub struct Lines {
    strip: StripBytes,
    /// The last line that was not empty.
    last: Vec<u8>,
    is_unfinished: bool,
}

impl Lines {
    /// Gives `each` the lines that these bytes complete, less the empty ones.
    pub fn push(&mut self, bytes: &[u8], mut each: impl FnMut(&[u8])) {
        for mut text in self.strip.strip_next(bytes) {
            while !text.is_empty() {
                let end = memchr2(b'\n', b'\r', text);
                let part = &text[..end.unwrap_or(text.len())];
                if !part.is_empty() && !std::mem::replace(&mut self.is_unfinished, true) {
                    self.last.clear();
                }
                self.last.extend(&part[..part.len().min(LINE_BYTES - self.last.len())]);
                if end.is_some() && std::mem::take(&mut self.is_unfinished) {
                    each(&self.last);
                }
                text = &text[end.map_or(text.len(), |end| end + 1)..];
            }
        }
    }

    /// For when only the last line matters. It costs the same however much is printed.
    pub fn push_end(&mut self, bytes: &[u8]) {
        if bytes.len() > END_BYTES {
            *self = Self::default();
        }
        self.push(&bytes[bytes.len().saturating_sub(END_BYTES)..], |_| {});
    }

    pub fn last(&self) -> &[u8] {
        &self.last
    }

    pub fn unfinished(&self) -> Option<&[u8]> {
        self.is_unfinished.then_some(&self.last)
    }
}
