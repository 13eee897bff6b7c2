//! What a thread's transcript says of its shell commands.
//!
//! A command that has not ended when its call returns gets a session. The sessions are listed before
//! each request to the model, and one leaves the list when the model has collected its result.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    path::PathBuf,
    time::Duration,
};

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::{Error, Result};

/// No other line is parsed.
const TELLING: [&str; 5] = [
    "\"world_state\"",
    "\"CommandExecution\"",
    "\"task_started\"",
    "\"task_complete\"",
    "\"turn_aborted\"",
];

#[derive(Debug, Clone, Deserialize)]
pub struct Ending {
    /// The call's.
    pub id: String,
    /// The session's.
    process_id: Option<String>,
    command: Vec<String>,
    cwd: String,
    /// Its last 64 KiB.
    pub aggregated_output: Option<String>,
    pub exit_code: Option<i32>,
    pub duration: Option<Duration>,
}

impl Ending {
    pub fn line(&self) -> String {
        line_of(&self.command)
    }

    pub fn folder(&self) -> PathBuf {
        let named = Url::parse(&self.cwd).ok().and_then(|url| url.to_file_path().ok());
        named.unwrap_or_else(|| self.cwd.clone().into())
    }
}

/// The model's own line, out of the words that run it: a sandbox, a shell, and a script that reads
/// the shell's snapshot and ends in `exec SHELL -c LINE`.
pub fn line_of(words: &[String]) -> String {
    match words {
        [.., option, script] if option == "-c" || option == "-lc" => {
            let last = script.rfind("\nexec '/").and_then(|at| shlex::split(&script[at..])?.pop());
            last.unwrap_or_else(|| script.clone())
        }
        _ => shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default(),
    }
}

#[derive(Default)]
pub struct Commands {
    path: PathBuf,
    offset: u64,
    sessions: HashSet<String>,
    /// By call: those of this turn, those that have a session, and the one that is followed.
    endings: HashMap<String, Ending>,
    followed: Option<String>,
    pub is_mid_turn: bool,
}

impl Commands {
    pub fn in_file(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }

    pub fn following(self, call: &str) -> Self {
        Self { followed: Some(call.into()), ..self }
    }

    /// Reads the lines that are new, and whole.
    pub fn read_on(&mut self) -> Result<()> {
        self.read_lines().map_err(|cause| Error::File {
            action: "read",
            path: self.path.clone(),
            cause,
        })
    }

    pub fn has_sessions(&self) -> bool {
        !self.sessions.is_empty()
    }

    pub fn ending(&self, call: &str) -> Option<&Ending> {
        self.endings.get(call)
    }

    pub fn is_unread(&self, ending: &Ending) -> bool {
        ending.process_id.as_ref().is_some_and(|session| self.sessions.contains(session))
    }

    pub fn unread(&self) -> impl Iterator<Item = &Ending> {
        self.endings.values().filter(|ending| self.is_unread(ending))
    }

    fn read_lines(&mut self) -> io::Result<()> {
        let (mut file, mut line) = (BufReader::new(File::open(&self.path)?), Vec::new());
        file.seek(SeekFrom::Start(self.offset))?;
        while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.offset += line.len() as u64;
            let text = String::from_utf8_lossy(&line);
            if TELLING.iter().any(|word| text.contains(word)) {
                self.take(&serde_json::from_str(&text).unwrap_or_default());
            }
            line.clear();
        }
        Ok(())
    }

    fn take(&mut self, row: &Value) {
        let payload = &row["payload"];
        match (row["type"].as_str(), payload["type"].as_str()) {
            (Some("world_state"), _) => self.take_sessions(payload),
            (Some("event_msg"), Some("task_started")) => {
                self.is_mid_turn = true;
                let mut endings = std::mem::take(&mut self.endings);
                endings
                    .retain(|call, it| self.is_unread(it) || self.followed.as_ref() == Some(call));
                self.endings = endings;
            }
            (Some("event_msg"), Some("task_complete" | "turn_aborted")) => self.is_mid_turn = false,
            (Some("event_msg"), Some("item_completed"))
                if payload["item"]["type"] == "CommandExecution" =>
            {
                let ending = Ending::deserialize(&payload["item"]);
                self.endings.extend(ending.map(|it| (it.id.clone(), it)));
            }
            _ => {}
        }
    }

    /// Unless it is `full`, it has only what has changed, with null for what is gone.
    fn take_sessions(&mut self, state: &Value) {
        let listed = state.pointer("/state/command_sessions");
        if state["full"] == true || listed.is_some_and(Value::is_null) {
            self.sessions.clear();
        }
        for (id, session) in listed.and_then(|it| it["sessions"].as_object()).into_iter().flatten()
        {
            match session {
                Value::Null => self.sessions.remove(id),
                _ => self.sessions.insert(id.clone()),
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_models_line_is_found_behind_whatever_runs_it() {
        let line = |words: &[&str]| line_of(&Vec::from_iter(words.iter().map(|it| it.to_string())));
        let script = "if . '/snapshot'; then :; fi\n\nexec '/bin/bash' -c 'echo '\"'\"'a b'\"'\"'\nexec make'";
        assert_eq!(line(&["sandbox", "--", "/bin/bash", "-c", script]), "echo 'a b'\nexec make");
        assert_eq!(line(&["/bin/zsh", "-lc", "make all"]), "make all");
        assert_eq!(line(&["sleep", "1 2"]), "sleep '1 2'");
    }
}
