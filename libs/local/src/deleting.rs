//! Deleting a home. Its folder may be one that the user had before, with a `logs` or a `jobs` of their own.

use std::fs;

use wildmatch::WildMatch;

use crate::error::{Context, Result};
use crate::files;
use crate::home::Home;

/// What Wakeline keeps in each folder.
const CONTENTS: &[(&str, &[&str])] = &[
    (
        "stack",
        &[
            "control.lock",
            "down",
            "keeper.lock",
            "launch.json",
            "nothing-open",
            "nothing-open.once",
            "roster.json",
            "socket",
            "verified.json",
        ],
    ),
    ("jobs", &["done", "new", "nudge", "open", "runner-id", "runner.lock", "stray"]),
    ("hosts", &["*-<digest>.*", "followed", "profiles", "told"]),
    ("acp", &["<digest>", "<digest>.lock"]),
    ("postgres", &["data", "initdb", "lock", "moving", "previous", "servers"]),
    ("logs", &["adapter-*.log*", "keeper.log*", "postgres.log*", "runner.log*", "services.log*"]),
    ("", &["token"]),
];

impl Home {
    /// Deletes what is Wakeline's, and each folder that is then empty. Stop the stack first.
    pub fn delete(&self) -> Result<()> {
        for (folder, names) in CONTENTS {
            let folder = self.path().join(folder);
            let entries = files::if_present(fs::read_dir(&folder)).cannot("read", &folder)?;
            for entry in entries.into_iter().flatten() {
                let path = entry.cannot("read", &folder)?.path();
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                if is_a_draft(&name) || names.iter().any(|ours| matches(ours, &name)) {
                    if path.is_dir() { files::remove_dir(&path) } else { files::remove(&path) }?;
                }
            }
            _ = fs::remove_dir(&folder);
        }
        Ok(())
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let is_digest = |part: &&str| part.len() == 16 && part.bytes().all(|it| it.is_ascii_hexdigit());
    let digest = name.split(['-', '.']).find(is_digest);
    WildMatch::new(&pattern.replace("<digest>", digest.unwrap_or("/"))).matches(name)
}

/// What a write that was killed leaves.
fn is_a_draft(name: &str) -> bool {
    let random = name.strip_prefix(".tmp").unwrap_or_default();
    random.len() == 6 && random.bytes().all(|it| it.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_file_is_not_taken_for_a_digest_or_a_draft() {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::locate(Some(scratch.path().into())).unwrap();
        let theirs = ["acp/requirements.txt", "hosts/prod-inventory_europe.yml", ".tmp_cache"];
        let ours = [
            "acp/3e9b2d44085289db/host",
            "acp/3e9b2d44085289db.lock",
            "hosts/codex-3e9b2d44085289db.ledger.lock",
            ".tmpA1b2C3",
        ];
        for file in theirs.iter().chain(&ours).map(|name| home.path().join(name)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        home.delete().unwrap();
        let exists = |name| home.path().join(name).exists();
        assert_eq!((theirs.map(exists), ours.map(exists)), ([true; 3], [false; 4]));
    }
}
