//! What `doctor` says.

use serde::Serialize;

use crate::env::Env;

/// The result of one check of the set-up.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub subject: &'static str,
    /// An agent that is simply not installed is healthy, and still has a remedy.
    pub healthy: bool,
    pub detail: String,
    pub remedy: Option<String>,
}

impl Finding {
    pub(crate) fn fine(subject: &'static str, detail: impl Into<String>) -> Self {
        Self { subject, healthy: true, detail: detail.into(), remedy: None }
    }

    /// Not everyone uses every agent, or wants Wakeline in it.
    pub(crate) fn not_set_up(agent: &'static str, env: &Env, remedy: impl Into<String>) -> Self {
        let is_installed = env.program(agent).is_some();
        let detail = if is_installed { "it is not set up" } else { "it was not found on PATH" };
        Self { healthy: true, ..Self::problem(agent, detail, remedy) }
    }

    pub(crate) fn set_up_but_missing(agent: &'static str) -> Self {
        let remedy = format!("install it, put it on PATH, or run `wakeline setup {agent} --undo`");
        Self::problem(agent, "it is set up, but was not found on PATH", remedy)
    }

    pub(crate) fn problem(
        subject: &'static str,
        detail: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { subject, healthy: false, detail: detail.into(), remedy: Some(remedy.into()) }
    }
}
