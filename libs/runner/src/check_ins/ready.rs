//! The pattern for a ready line. It is a finished automaton, so a byte of output costs one step.

use std::error::Error;

use regex_automata::{
    Input,
    dfa::{Automaton, StartKind, dense},
    nfa::thompson,
    util::syntax,
};
use wakeline_domain::Invalid;

const PATTERN_BYTES: usize = 1024;
const AUTOMATON_BYTES: usize = 1024 * 1024;

pub struct Pattern(dense::DFA<Vec<u32>>);

impl Pattern {
    pub fn new(text: &str) -> Result<Self, Invalid> {
        if text.len() > PATTERN_BYTES {
            return Err(Invalid(format!(
                "must be at most {PATTERN_BYTES} bytes, not {}",
                text.len()
            )));
        }
        // Unicode's classes make large automata, and a pattern in ASCII seldom means them.
        let syntax = syntax::Config::new().unicode(!text.is_ascii()).utf8(false);
        if let Err(error) = syntax::parse_with(text, &syntax) {
            let said = error.to_string();
            let why = said.rsplit("error: ").next().unwrap_or_default();
            return Err(Invalid(format!("is not a regular expression: {why}")));
        }
        let most = Some(AUTOMATON_BYTES);
        let limits = dense::Config::new().dfa_size_limit(most).determinize_size_limit(most);
        let built = dense::Builder::new()
            .syntax(syntax)
            .thompson(thompson::Config::new().utf8(false).nfa_size_limit(most))
            .configure(limits.start_kind(StartKind::Unanchored))
            .build(text);
        let pattern = Self(built.map_err(|error| {
            let cause = error.source().map_or(error.to_string(), ToString::to_string);
            Invalid(format!("is too complex ({cause}); use a few plain words of the line"))
        })?);
        match pattern.matches(b"") && pattern.matches(b"\0") {
            true => {
                Err(Invalid::new("matches every line; use a few words of the one that you mean"))
            }
            false => Ok(pattern),
        }
    }

    pub(super) fn matches(&self, line: &[u8]) -> bool {
        self.0.try_search_fwd(&Input::new(line).earliest(true)).is_ok_and(|found| found.is_some())
    }
}
