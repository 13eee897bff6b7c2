//! The line that tells a person what a wake is about, for agents that show little or none of it.

use wakeline_domain::Wake;
use wakeline_evidence::{NOTICE, headline};

pub const UNNAMED: &str = "a job has news";
const LEAD: &str = "[Wakeline] ";

/// Such as "`cargo test` failed (exit code 101) after 2m 3s".
pub fn heading(wake: &Wake) -> String {
    match headline(wake.members.iter().map(|member| &member.envelope)) {
        line if line.is_empty() => UNNAMED.into(),
        line => line,
    }
}

/// The wake's text, below its heading.
pub fn headed(wake: &Wake) -> String {
    format!("{LEAD}{}\n{}", heading(wake), wake.text)
}

/// The heading of the wake that a prompt holds.
pub fn heading_in(prompt: &str) -> Option<&str> {
    let above = prompt.split_once(NOTICE)?.0.strip_suffix('\n')?;
    Some(above.rsplit('\n').next()?.split_once(LEAD)?.1)
}
