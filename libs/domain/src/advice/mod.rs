//! States in words, with the commands that move them on. The command line and the console both
//! say these.

mod continuation;
mod job;
mod session;
mod trouble;

pub use trouble::Trouble;

use crate::{HostName, Tenant};

/// What something waits for, or why it is as it is, and the commands that move it on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Advice {
    pub meaning: String,
    pub steps: Vec<Step>,
}

/// A command, and what comes of running it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub command: String,
    /// Empty for one that only shows something.
    pub effect: &'static str,
    /// False for one that acts on the machine where it is run.
    is_a_tenants: bool,
}

/// Writes a name as one word of the reader's shell.
pub type Quote = fn(String) -> String;

impl Step {
    /// `arguments` are those of `wakeline`.
    pub fn new(arguments: impl AsRef<str>, effect: &'static str) -> Self {
        Self { command: format!("wakeline {}", arguments.as_ref()), effect, is_a_tenants: true }
    }

    fn look(arguments: impl AsRef<str>) -> Self {
        Self::new(arguments, "")
    }

    fn on_a_machine(arguments: &str, effect: &'static str) -> Self {
        Self { is_a_tenants: false, ..Self::new(arguments, effect) }
    }
}

impl Advice {
    pub fn new(meaning: impl Into<String>, steps: Vec<Step>) -> Self {
        Self { meaning: meaning.into(), steps }
    }

    /// Makes its commands act in this tenant, whoever runs them.
    pub fn in_tenant(mut self, tenant: Option<&Tenant>, quote: Quote) -> Self {
        let Some(tenant) = tenant else { return self };
        for step in self.steps.iter_mut().filter(|step| step.is_a_tenants) {
            step.command += &format!(" --tenant {}", quote(tenant.to_string()));
        }
        self
    }
}

/// Enough of an id to type.
pub fn short(id: impl ToString) -> String {
    id.to_string().chars().take(8).collect()
}

/// The agent's name and the hash, if this is named as a built-in host is.
pub fn built_in(host: &HostName) -> Option<(&str, &str)> {
    let is_a_hash = |hash: &str| hash.len() >= 12 && hash.bytes().all(|it| it.is_ascii_hexdigit());
    host.as_str().rsplit_once('-').filter(|(_, hash)| is_a_hash(hash))
}
