//! Deleting a home. Its folder may be one that the user had before, with a `logs` or a `jobs` of their own.

use std::fs;

use wildmatch::WildMatch;

use crate::error::{Context, Result};
use crate::files;
use crate::home::Home;

/// What Wakeline keeps in each folder. A run of `?` is a digest.
const CONTENTS: &[(&str, &[&str])] = &[
    (
        "stack",
        &[
            "control.lock",
            "down",
            "keeper.lock",
            "launch.json",
            "nothing-open",
            "roster.json",
            "socket",
            "verified.json",
        ],
    ),
    ("jobs", &["done", "new", "nudge", "open", "runner-id", "runner.lock", "stray"]),
    ("hosts", &["*-????????????????.*", "followed", "profiles", "told"]),
    ("acp", &["????????????????", "????????????????.lock"]),
    ("postgres", &["data", "initdb", "lock", "moving", "previous", "servers"]),
    ("logs", &["adapter-*.log*", "keeper.log*", "postgres.log*", "runner.log*", "services.log*"]),
    ("", &["token"]),
];
/// What a write that was killed leaves.
const DRAFTS: &str = ".tmp??????";

impl Home {
    /// Deletes what is Wakeline's, and each folder that is then empty. Stop the stack first.
    pub fn delete(&self) -> Result<()> {
        for (folder, names) in CONTENTS {
            let folder = self.path().join(folder);
            let entries = files::if_present(fs::read_dir(&folder)).cannot("read", &folder)?;
            for entry in entries.into_iter().flatten() {
                let path = entry.cannot("read", &folder)?.path();
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                if names.iter().chain([&DRAFTS]).any(|ours| WildMatch::new(ours).matches(&name)) {
                    if path.is_dir() { files::remove_dir(&path) } else { files::remove(&path) }?;
                }
            }
            _ = fs::remove_dir(&folder);
        }
        Ok(())
    }
}
