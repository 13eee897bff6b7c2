//! Cleans, redacts, bounds and renders a job's result.
//!
//! Text always takes the same steps in the same order: it is decoded, terminal control is applied,
//! secrets are removed, and only then is it cut. Cutting earlier would leave half of a key, which
//! nothing recognizes.

mod copy;
mod detect;
mod excerpt;
mod junit;
mod masker;
mod output;
mod recording;
mod render;
mod sanitize;
mod screen;
mod secrets;
mod tail;
mod text;

pub use copy::redact_log;
pub use excerpt::excerpt_of;
pub use junit::{read_junit, read_junit_set};
pub use masker::Masker;
pub use output::{OutputBuffer, evidence_of};
pub use recording::{Recording, recorded};
pub use render::{NOTICE, WORDING, headline, name_of, quote, render_job, render_turn};
pub use sanitize::sanitize;
pub use secrets::Secrets;
pub use text::{clean, clean_part, line};

/// What stands in the place of a secret.
const MASK: &str = "[redacted]";

/// The bytes that a secret takes up in some text.
type Span = std::ops::Range<usize>;

/// The same bytes as ordered spans that do not overlap.
fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}
