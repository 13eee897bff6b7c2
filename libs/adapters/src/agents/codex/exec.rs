//! `codex exec` exits with its turn. It takes a wake out of the queue as it goes, and never shows it
//! to the model.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use wakeline_domain::ConversationId;

use super::location::Profile;
use crate::{ToolCall, running::Running};

pub const EXITS: &str = "`codex exec` exits when this turn ends";
/// The subcommands that run one turn.
const ONE_TURN: [&str; 3] = ["exec", "e", "review"];
/// The options that may come before it, and whose value is the next word.
const WITH_A_VALUE: &str = "-a --ask-for-approval -c --config -C --cd -i --image -m --model -p --profile \
                            -s --sandbox --add-dir --disable --enable --local-provider --remote";

pub fn makes(call: ToolCall) -> bool {
    let turn = call.meta.get("x-codex-turn-metadata");
    turn.and_then(|turn| turn.get("turn_trigger")).and_then(Value::as_str) == Some("exec")
}

pub fn is_one(codex: &Running) -> bool {
    let name = codex.program.as_deref().and_then(Path::file_name).unwrap_or_default();
    name.as_encoded_bytes().starts_with(b"codex-exec") || runs_one_turn(&codex.arguments)
}

/// Whether one has the thread open.
pub fn has_open(profile: &Profile, thread: &ConversationId) -> bool {
    holders(&lock(profile, thread)).into_iter().any(|pid| is_one(&Running::of(pid)))
}

/// Whether any Codex has.
pub fn is_open(profile: &Profile, thread: &ConversationId) -> bool {
    !holders(&lock(profile, thread)).is_empty()
}

/// Codex holds it for as long as it has the thread open.
fn lock(profile: &Profile, thread: &ConversationId) -> PathBuf {
    profile.codex_home.join(format!("thread-writer-locks/{thread}.lock"))
}

fn runs_one_turn(arguments: &[String]) -> bool {
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if WITH_A_VALUE.split(' ').any(|option| option == word) {
            words.next();
        } else if !word.starts_with('-') {
            return ONE_TURN.contains(&word.as_str());
        }
    }
    false
}

fn holders(lock: &Path) -> Vec<u32> {
    let Ok(file) = lock.metadata() else { return Vec::new() };
    if !cfg!(target_os = "linux") {
        let listed =
            Command::new("/usr/sbin/lsof").arg("-t").arg(lock).output().map(|it| it.stdout);
        return String::from_utf8_lossy(&listed.unwrap_or_default())
            .lines()
            .flat_map(str::parse)
            .collect();
    }
    // Such as `28: FLOCK ADVISORY WRITE 28614 fe:00:10064065 0 EOF`. A layered file system gives
    // another device here than to `stat`.
    let (inode, locks) =
        (format!(":{}", file.ino()), fs::read_to_string("/proc/locks").unwrap_or_default());
    let holder = |line: &str| {
        let mut fields = line.split_whitespace().skip(4);
        let pid = fields.next()?.parse().ok();
        pid.filter(|_| fields.next().is_some_and(|place| place.ends_with(&inode)))
    };
    locks.lines().filter_map(holder).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_subcommand_says_that_codex_runs_one_turn() {
        let runs = |line: &str| runs_one_turn(&Vec::from_iter(line.split(' ').map(String::from)));
        assert!(
            ["exec hi", "--search e hi", "-c a=b --model=m exec resume x", "review"]
                .into_iter()
                .all(runs)
        );
        assert!(!["--profile review", "-C e", "resume x exec", "--search"].into_iter().any(runs));
    }
}
