//! One session, as read and written through one opencode process.

use std::time::Duration;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use wakeline_domain::{ConversationId, Delivery, Wake};

use super::{
    link::{Link, LinkError},
    presence::Millis,
};
use crate::heading::headed;

const DEADLINE: Duration = Duration::from_secs(20);

type Result<T> = std::result::Result<T, LinkError>;

/// What is wrong with an id that opencode cannot have made.
pub fn misnamed(id: &ConversationId) -> Option<String> {
    let rest = id.as_str().strip_prefix("ses");
    let is_plain = |rest: &str| rest.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    (!rest.is_some_and(is_plain))
        .then(|| format!("{id} is no opencode session's id; `opencode session list` shows them"))
}

#[derive(Debug, Deserialize)]
pub struct Summary {
    #[serde(rename = "parentID")]
    pub parent: Option<String>,
    /// Present while the user has undone messages and can still redo them.
    pub revert: Option<Value>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Message {
    pub id: String,
    pub time: Times,
    #[serde(flatten)]
    pub author: Author,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Times {
    pub created: Millis,
    pub completed: Option<Millis>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum Author {
    User(Settings),
    /// One step of a turn.
    Assistant(Step),
}

/// What a turn runs with. opencode takes these from the newest prompt, and where a prompt leaves one
/// out, it falls back to its defaults and not to the session's.
#[derive(Debug, Clone, Deserialize)]
pub struct Settings {
    pub agent: String,
    model: Model,
    system: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
struct Model {
    #[serde(rename = "providerID")]
    provider: String,
    #[serde(rename = "modelID")]
    id: String,
    variant: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Step {
    #[serde(rename = "parentID")]
    prompt: String,
    pub finish: Option<String>,
    pub error: Option<Value>,
    /// It compacts the history, and answers nobody.
    #[serde(default)]
    pub summary: bool,
}

#[derive(Deserialize)]
struct Whole {
    info: Message,
    texts: Vec<String>,
}

#[derive(Deserialize)]
pub struct Response<T> {
    pub status: u16,
    body: Option<T>,
}

/// What became of a prompt.
pub enum Sent {
    /// opencode said OK, which it does before it stores anything.
    Taken,
    /// Something has happened in the session since it was read, so the plugin held the prompt back.
    Outdated,
    /// opencode's HTTP status.
    Rejected(u16),
}

pub struct Session<'a> {
    pub link: &'a Link,
    pub id: &'a ConversationId,
}

impl Session<'_> {
    /// `None` if it was deleted.
    pub async fn summary(&self) -> Result<Option<Summary>> {
        self.read(json!({ "ask": "session" })).await
    }

    pub async fn agents(&self) -> Result<Vec<String>> {
        Ok(self.read(json!({ "ask": "agents" })).await?.unwrap_or_default())
    }

    /// Oldest first.
    pub async fn latest(&self, limit: usize) -> Result<Vec<Message>> {
        Ok(self.read(json!({ "ask": "latest", "limit": limit })).await?.unwrap_or_default())
    }

    /// The settings of the turn that a message is part of.
    pub async fn settings_of(&self, message: Message) -> Result<Option<Settings>> {
        let prompt = match &message.author {
            Author::User(_) => Some(message),
            Author::Assistant(step) => self.message(&step.prompt).await?.map(|whole| whole.info),
        };
        Ok(match prompt.map(|prompt| prompt.author) {
            Some(Author::User(settings)) => Some(settings),
            _ => None,
        })
    }

    /// Whether the wake is in the history, with its text, which is stored after the message.
    pub async fn holds(&self, delivery: &Delivery) -> Result<bool> {
        Ok(self.message(&message_id(delivery)).await?.is_some_and(|Whole { info, texts }| {
            matches!(info.author, Author::User(_))
                && texts.iter().any(|text| text.contains(&delivery.id.marker()))
        }))
    }

    /// The messages after the wake, or `None` if it is not in the history.
    pub async fn since(&self, delivery: &Delivery) -> Result<Option<Vec<Message>>> {
        let (wake, mut limit) = (message_id(delivery), 8);
        if !self.holds(delivery).await? {
            return Ok(None);
        }
        loop {
            let mut latest = self.latest(limit).await?;
            match latest.iter().position(|message| message.id == wake) {
                Some(place) => return Ok(Some(latest.split_off(place + 1))),
                None if latest.len() < limit => return Ok(None),
                None => limit *= 4,
            }
        }
    }

    /// Adds the wake, unless this process has done anything in the session other than `at` then.
    pub async fn prompt(&self, wake: &Wake, with: Settings, at: Option<Millis>) -> Result<Sent> {
        let Settings { agent, model, system } = with;
        let mut body = json!({
            "messageID": message_id(&wake.delivery),
            "agent": agent,
            "model": { "providerID": model.provider, "modelID": model.id },
            "parts": [{ "type": "text", "text": headed(wake) }],
        });
        for (name, value) in [("variant", model.variant), ("system", system)] {
            if let Some(value) = value {
                body[name] = value.into();
            }
        }
        let question = json!({ "ask": "prompt", "at": at, "body": body });
        Ok(match self.ask::<Value>(question).await?.status {
            200..300 => Sent::Taken,
            409 => Sent::Outdated,
            status => Sent::Rejected(status),
        })
    }

    async fn message(&self, id: &str) -> Result<Option<Whole>> {
        self.read(json!({ "ask": "message", "message": id })).await
    }

    pub async fn read<T: DeserializeOwned>(&self, question: Value) -> Result<Option<T>> {
        match self.ask(question).await? {
            Response { status: 200 | 404, body } => Ok(body),
            Response { status, .. } => Err(LinkError::Plugin(format!("opencode said {status}"))),
        }
    }

    pub async fn ask<T: DeserializeOwned>(&self, mut question: Value) -> Result<Response<T>> {
        question["session"] = self.id.as_str().into();
        self.link.ask(question, DEADLINE).await
    }
}

/// Made from the delivery alone, so that it can be looked up after any crash. It has the form of
/// opencode's own, which sort by time: 48 bits of milliseconds times 4,096, then 14 random places.
pub fn message_id(delivery: &Delivery) -> String {
    let time = (delivery.claimed_at.timestamp_millis() << 12) & 0xffff_ffff_ffff;
    let random = delivery.id.0.as_u128() & 0xff_ffff_ffff_ffff;
    format!("msg_{time:012x}{random:014x}")
}
