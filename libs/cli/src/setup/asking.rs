//! Showing a change, and asking about it.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use console::style;
use wakeline_adapters::setup::Change;
use wakeline_evidence::{Secrets, clean};

use crate::{Usage, output::note};

pub fn show(change: &Change) {
    let verb = match (&change.before, &change.after) {
        (None, _) => "Create",
        (_, None) => "Remove",
        _ => "Change",
    };
    note(style(format!("{verb} {}", change.path.display())).for_stderr().bold());
    if change.is_all_ours {
        return note(style("Wakeline's own code, with none of your settings\n").for_stderr().dim());
    }
    // A changed line can be the user's own, such as one that gains a comma, and hold a key.
    for line in clean(change.diff().as_bytes(), &Secrets::default()).lines() {
        let styled = style(line).for_stderr();
        note(match line.chars().next() {
            Some('+') => styled.green(),
            Some('-') => styled.red(),
            _ => styled.dim(),
        });
    }
    note("");
}

pub fn must_have_a_terminal() -> Result<()> {
    if !io::stdin().is_terminal() {
        bail!(Usage("nothing was changed, as there is no terminal to ask on; add --yes".into()));
    }
    Ok(())
}

pub fn agrees(question: &str) -> Result<bool> {
    must_have_a_terminal()?;
    note(format!("{question} [y/N]"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
