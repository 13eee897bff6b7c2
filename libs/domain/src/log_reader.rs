//! What a woken agent can read a job's log with.

use serde::{Deserialize, Serialize};

/// For both paths together. The fullest turn has little more to spare.
const PATH_BYTES: usize = 200;

/// Only whoever starts a job knows this, since it depends on how they reached Wakeline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogReader {
    /// The MCP server's tools.
    Tools,
    /// `wakeline` on the agent's `PATH`, which the agent has just run.
    Command,
    /// The program by its path. Reading a log needs no service, so this works in a sandbox too.
    Program(Program),
    /// The service's copy, which the tools and the command read from any machine.
    Copy,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    path: String,
    /// Empty for the default.
    home: String,
}

impl Program {
    /// A wake recommends this in Wakeline's own voice. So it must be named as Wakeline's program
    /// is, and no path may hold anything that a shell would act on.
    pub fn new(path: String, home: String) -> Option<Self> {
        let is_plain = |path: &str| {
            let is_plain = |c: char| c.is_alphanumeric() || "/._-+@ ".contains(c);
            path.starts_with('/') && path.chars().all(is_plain)
        };
        let fits = path.len() + home.len() <= PATH_BYTES;
        (fits
            && path.ends_with("/wakeline")
            && is_plain(&path)
            && (home.is_empty() || is_plain(&home)))
        .then_some(Self { path, home })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn home(&self) -> &str {
        &self.home
    }

    /// What to type before a subcommand.
    pub fn words(&self) -> String {
        let word = |path: &str| if path.contains(' ') { format!("'{path}'") } else { path.into() };
        match self.home.as_str() {
            "" => word(&self.path),
            home => format!("{} --home {}", word(&self.path), word(home)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_path_to_wakeline_can_be_recommended() {
        let words = |path: &str, home: &str| Some(Program::new(path.into(), home.into())?.words());
        assert_eq!(words("/opt/wakeline", "/a b").unwrap(), "/opt/wakeline --home '/a b'");
        for path in ["wakeline", "/bin/sh", "/a;b/wakeline", "/$(a)/wakeline", "/a\n/wakeline"] {
            assert_eq!(words(path, ""), None, "{path}");
        }
        assert_eq!(words("/opt/wakeline", "/a' b"), None);
    }
}
