//! `PID.json`: which session a running agent has open, as its hooks last said.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use wakeline_domain::ConversationId;
use wakeline_runner::Identity;

use crate::{Error, Result, running::Running};

/// Hooks run side by side, so the last of one session can follow the first of the next by this much.
const STRAGGLING: TimeDelta = TimeDelta::seconds(10);
/// A model may be working on a prompt before the agent has recorded it anywhere.
const UNRECORDED: TimeDelta = TimeDelta::seconds(5);

/// It has no `Debug`, because of the token.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenSession {
    pub agent: Identity,
    pub session: ConversationId,
    pub transcript: PathBuf,
    opened_at: DateTime<Utc>,
    /// When it last took a prompt in the session.
    worked_at: Option<DateTime<Utc>>,
    /// When the agent was last known to be running no turn.
    pub idle_at: DateTime<Utc>,
    pub inbox: Option<Inbox>,
}

impl OpenSession {
    /// When the agent took a prompt, if its transcript and status may not show that yet.
    pub fn just_prompted(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.worked_at.filter(|at| now - *at < UNRECORDED)
    }
}

/// What Qwen Code gives its children, to message it with. It is void once that process ends.
#[derive(Clone, Serialize, Deserialize)]
pub struct Inbox {
    pub socket: PathBuf,
    pub token: String,
}

/// A hook's input.
#[derive(Deserialize)]
pub struct Event {
    pub hook_event_name: Moment,
    session_id: ConversationId,
    transcript_path: PathBuf,
    source: Option<String>,
    /// Set within a sub-agent.
    agent_id: Option<String>,
    timestamp: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum Moment {
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    /// Setup asks only for the one that says the agent is waiting for a prompt.
    Notification,
    #[serde(other)]
    TurnEnd,
}

impl Event {
    pub fn parse(input: &serde_json::Value) -> Result<Self> {
        Self::deserialize(input).map_err(Error::HookInput)
    }

    /// What this makes of what the agent has open.
    fn apply(
        &self,
        before: Option<OpenSession>,
        agent: Identity,
        now: DateTime<Utc>,
    ) -> Option<OpenSession> {
        let (moment, at) = (self.hook_event_name, self.timestamp.unwrap_or(now));
        let same = match before {
            _ if self.agent_id.is_some() => return before,
            Some(opened) if opened.session == self.session_id => Some(opened),
            _ if matches!(moment, Moment::SessionEnd | Moment::UserPromptSubmit) => return before,
            Some(ref opened)
                if moment != Moment::SessionStart && now - opened.opened_at < STRAGGLING =>
            {
                return before;
            }
            _ => None,
        };
        let is_idle = match moment {
            Moment::SessionEnd => return None,
            // Compaction happens in the middle of a turn.
            Moment::SessionStart => self.source.as_deref() != Some("compact"),
            Moment::Notification => true,
            // The transcript shows this, and the next turn may have begun before the hook ran.
            Moment::TurnEnd => false,
            Moment::UserPromptSubmit => false,
        };
        let worked_before = same.as_ref().and_then(|opened| opened.worked_at);
        let (opened_at, idle_at) =
            same.map_or((now, at), |opened| (opened.opened_at, opened.idle_at));
        Some(OpenSession {
            agent,
            session: self.session_id.clone(),
            transcript: self.transcript_path.clone(),
            opened_at,
            worked_at: (moment == Moment::UserPromptSubmit).then_some(now).or(worked_before),
            idle_at: if is_idle { idle_at.max(at) } else { idle_at },
            inbox: None,
        })
    }
}

/// A folder that only its owner can enter.
#[derive(Clone)]
pub struct OpenSessions(PathBuf);

impl OpenSessions {
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// A file that goes when the process does.
    pub fn file(&self, pid: u32, extension: &str) -> PathBuf {
        self.0.join(format!("{pid}.{extension}"))
    }

    /// The file of any process that has this extension.
    pub fn find(&self, extension: &str) -> Option<PathBuf> {
        self.files().find(|(pid, path)| *path == self.file(*pid, extension)).map(|(_, path)| path)
    }

    pub fn of(&self, pid: u32) -> Option<OpenSession> {
        let opened: OpenSession =
            serde_json::from_slice(&fs::read(self.file(pid, "json")).ok()?).ok()?;
        opened.agent.is_alive().then_some(opened)
    }

    pub fn all(&self) -> Vec<OpenSession> {
        let records = self.files().filter(|(_, path)| path.extension() == Some("json".as_ref()));
        records.filter_map(|(pid, _)| self.of(pid)).collect()
    }

    /// Of several agents that have the session open, only the one that worked in it last has all of
    /// its history in memory.
    pub fn holding(&self, session: &ConversationId) -> Option<OpenSession> {
        let holders = self.all().into_iter().filter(|opened| opened.session == *session);
        let is_awake = |opened: &OpenSession| !Running::of(opened.agent.pid).is_suspended;
        holders.max_by(|a, b| {
            let rank =
                |opened: &OpenSession| (is_awake(opened), opened.worked_at, opened.opened_at);
            rank(a).cmp(&rank(b))
        })
    }

    pub fn is_still_open(&self, opened: &OpenSession) -> bool {
        self.of(opened.agent.pid).is_some_and(|now| now.session == opened.session)
    }

    /// Applies an event. Returns what the agent has open, if that is the event's session.
    pub fn note(
        &self,
        pid: u32,
        event: &Event,
        inbox: Option<Inbox>,
    ) -> Result<Option<OpenSession>> {
        let agent = Identity::of(pid)
            .ok_or_else(|| Error::Agent(format!("there is no process {pid}; correct --pid")))?;
        let noted = self.lock().and_then(|_lock| {
            let after = event.apply(self.of(pid), agent, Utc::now());
            let after = after.map(|opened| OpenSession { inbox, ..opened });
            self.store(pid, after.as_ref())?;
            self.sweep();
            Ok(after
                .filter(|opened| opened.session == event.session_id && event.agent_id.is_none()))
        });
        noted.map_err(|cause| Error::File { action: "write in", path: self.0.clone(), cause })
    }

    pub fn lock(&self) -> io::Result<File> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let folder = File::open(&self.0)?;
        folder.lock()?;
        Ok(folder)
    }

    fn store(&self, pid: u32, opened: Option<&OpenSession>) -> io::Result<()> {
        let Some(opened) = opened else {
            ["json", "sock"].into_iter().for_each(|it| _ = fs::remove_file(self.file(pid, it)));
            return Ok(());
        };
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        draft.write_all(&serde_json::to_vec(opened)?)?;
        draft.persist(self.file(pid, "json"))?;
        Ok(())
    }

    /// Removes every process's files and each note of a moved session, and then the folder if it is empty.
    pub fn delete(&self) {
        let entries = self.0.read_dir().into_iter().flatten().flatten();
        let moved = entries.filter(|it| it.file_name().as_encoded_bytes().starts_with(b"moved-"));
        let all = self.files().map(|(_, path)| path).chain(moved.map(|it| it.path()));
        all.for_each(|path| _ = fs::remove_file(path));
        _ = fs::remove_dir(&self.0);
    }

    /// Removes what killed processes left behind.
    fn sweep(&self) {
        let dead = self.files().filter(|(pid, _)| Identity::of(*pid).is_none());
        dead.for_each(|(_, path)| _ = fs::remove_file(path));
    }

    fn files(&self) -> impl Iterator<Item = (u32, PathBuf)> {
        self.0.read_dir().into_iter().flatten().flatten().filter_map(|entry| {
            let pid = entry.file_name().to_str()?.split_once('.')?.0.parse().ok()?;
            Some((pid, entry.path()))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each event is a second, a name, a session and a source. Gives the session and its idle time.
    fn after(events: &[(i64, &str, &str, &str)]) -> Option<(String, i64)> {
        let agent = Identity::of(std::process::id()).unwrap();
        let opened = events.iter().fold(None, |opened, &(second, name, session, source)| {
            let event = json!({
                "hook_event_name": name, "session_id": session, "transcript_path": "/t",
                "source": source,
            });
            let now = DateTime::from_timestamp(second, 0).unwrap();
            Event::deserialize(event).unwrap().apply(opened, agent.clone(), now)
        });
        opened.map(|opened| (opened.session.to_string(), opened.idle_at.timestamp()))
    }

    #[test]
    fn a_straggler_of_the_last_session_does_not_reopen_it() {
        let cleared = (1, "SessionStart", "new", "clear");
        for straggler in ["Stop", "Notification", "SessionEnd"] {
            assert_eq!(after(&[cleared, (2, straggler, "old", "")]), Some(("new".into(), 1)));
        }
        assert_eq!(after(&[cleared, (60, "Stop", "fork", "")]), Some(("fork".into(), 60)));
        assert_eq!(after(&[cleared, (2, "SessionEnd", "new", "")]), None);
    }

    #[test]
    fn compaction_and_a_turns_end_do_not_say_that_the_agent_is_idle() {
        let idle_at = |event| after(&[(1, "SessionStart", "s", "startup"), event]).unwrap().1;
        assert_eq!(idle_at((5, "SessionStart", "s", "compact")), 1);
        assert_eq!(idle_at((5, "Stop", "s", "")), 1);
        assert_eq!(idle_at((5, "Notification", "s", "")), 5);
    }
}
