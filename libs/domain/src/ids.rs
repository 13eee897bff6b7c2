//! A type for each kind of id, valid by construction.

use std::{
    fmt,
    str::FromStr,
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Invalid, limits};

/// A UUID of version 8. Its first 32 bits rise in small steps from a random start, and 90 are random.
/// So a busy process's ids share index pages, however large the index, and the short form of each is
/// its own, which it would not be if it began with the time.
fn near_the_last() -> Uuid {
    static LAST: LazyLock<AtomicU32> = LazyLock::new(|| Uuid::new_v4().as_fields().0.into());
    let mut bytes = Uuid::new_v4().into_bytes();
    let start = LAST.fetch_add(1 + u32::from(bytes[0]), Ordering::Relaxed);
    bytes[..4].copy_from_slice(&start.to_be_bytes());
    uuid::Builder::from_custom_bytes(bytes).into_uuid()
}

macro_rules! uuid_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub Uuid);

        impl $name {
            pub fn random() -> Self {
                Self(near_the_last())
            }
        }

        impl From<Uuid> for $name {
            fn from(id: Uuid) -> Self {
                Self(id)
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                Uuid::try_parse(text).map(Self).map_err(|_| Invalid::new("must be a UUID"))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $check:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Invalid;

            fn try_from(text: String) -> Result<Self, Invalid> {
                $check(&text).map(|()| Self(text))
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

uuid_id!(JobId);
uuid_id!(ContinuationId);
uuid_id!(
    /// New for every claim.
    DeliveryId
);
uuid_id!(
    /// Made with a ledger, so that a wiped one is another one.
    LedgerId
);
uuid_id!(
    /// One of a host's processes, as the owner of turns. It is the ledger's id unless that is shared.
    ReplicaId
);

uuid_id!(
    /// New at each start of a runner or a runtime.
    InstanceId
);
uuid_id!(
    /// New each time that a conversation is loaded, so that a late close spares its successor.
    LoadId
);
uuid_id!(CloseId);
uuid_id!(FenceId);
uuid_id!(TokenId);

name!(Tenant, check_name);
name!(
    /// The creator's name for a job, by which a repeated start finds it.
    JobKey,
    check_name
);
name!(
    /// The one run of a job whose events count.
    ExecutionId,
    check_name
);
name!(
    /// A label for people. It is recorded beside what the token does, and need not be unique.
    TokenName,
    check_name
);
name!(
    /// A host's name, or the start of some names and then `*`.
    HostPattern,
    check_host_pattern
);
name!(
    /// A conversation's name for some jobs whose wakes share a turn.
    GroupName,
    check_name
);
name!(RunnerId, check_name);
name!(RuntimeId, check_name);
name!(HostName, check_host_name);
name!(
    /// A host's own id for a conversation.
    ConversationId,
    check_name
);
name!(
    /// Words to look for.
    SearchText,
    check_search_text
);
name!(TraceId, check_trace_id);

pub(crate) fn check_name(text: &str) -> Result<(), Invalid> {
    check_line(text, limits::NAME_BYTES)
}

fn check_search_text(text: &str) -> Result<(), Invalid> {
    check_line(text, limits::LINE_BYTES)
}

fn check_trace_id(text: &str) -> Result<(), Invalid> {
    let is_one = text.len() == 32 && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
    is_one.then_some(()).ok_or_else(|| Invalid::new("must be 32 digits and letters from a to f"))
}

fn check_line(text: &str, most: usize) -> Result<(), Invalid> {
    if text.is_empty() {
        Err(Invalid::new("must not be empty"))
    } else if text.len() > most {
        Err(Invalid(format!("must be at most {most} bytes, not {}", text.len())))
    } else if text.contains(char::is_control) {
        Err(Invalid::new("must not contain control characters"))
    } else {
        Ok(())
    }
}

fn check_host_name(text: &str) -> Result<(), Invalid> {
    if text.contains(':') {
        return Err(Invalid::new("must not contain a colon"));
    }
    check_name(text)
}

fn check_host_pattern(text: &str) -> Result<(), Invalid> {
    if text.strip_suffix('*').unwrap_or(text).contains('*') {
        return Err(Invalid::new("may have a * only at its end"));
    }
    check_host_name(text)
}

impl Tenant {
    /// The one that the deployment's token acts in, unless it names another.
    pub const OF_THE_DEPLOYMENT: &str = "default";
}

impl DeliveryId {
    pub const MARKER_PREFIX: &str = "wakeline:delivery:";

    /// The text by which a host can find this delivery's message in a conversation.
    pub fn marker(self) -> String {
        format!("{}{self}", Self::MARKER_PREFIX)
    }
}

/// One process of a runner.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunnerInstance {
    pub id: RunnerId,
    pub instance_id: InstanceId,
}

/// A conversation within a tenant, written `HOST:ID`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Conversation {
    pub host: HostName,
    #[serde(rename = "conversation_id")]
    pub id: ConversationId,
}

impl FromStr for Conversation {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (host, id) = text
            .split_once(':')
            .ok_or_else(|| Invalid::new("must be written HOST:CONVERSATION, such as codex:ID"))?;
        Ok(Self {
            host: host.parse().map_err(|why| Invalid(format!("the host {why}")))?,
            id: id.parse().map_err(|why| Invalid(format!("the conversation {why}")))?,
        })
    }
}

impl fmt::Display for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.id)
    }
}

/// The start of a UUID, as a person types it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IdPrefix {
    digits: String,
    first: Uuid,
    last: Uuid,
}

impl IdPrefix {
    /// The lowest and the highest id that start this way.
    pub fn range(&self) -> (Uuid, Uuid) {
        (self.first, self.last)
    }

    pub fn begins(&self, id: Uuid) -> bool {
        (self.first..=self.last).contains(&id)
    }

    /// Whether it is as long as the short form that commands print. A shorter one may well be a word.
    pub fn is_distinctive(&self) -> bool {
        self.digits.len() >= 8
    }
}

impl FromStr for IdPrefix {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let digits = text.replace('-', "");
        let first = Uuid::try_parse(&format!("{digits:0<32}"));
        let last = Uuid::try_parse(&format!("{digits:f<32}"));
        match (first, last) {
            (Ok(first), Ok(last)) if !digits.is_empty() => Ok(Self { digits, first, last }),
            _ => Err(Invalid::new("must be an id, or the start of one (digits and a to f)")),
        }
    }
}

impl fmt::Display for IdPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.digits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_bounded_in_bytes_and_has_no_control_characters() {
        assert!("é".repeat(128).parse::<JobKey>().is_ok());
        for bad in ["", "a\0b", "a\nb", "a\u{9b}b", &"é".repeat(129)] {
            assert!(bad.parse::<JobKey>().is_err(), "{bad:?}");
        }
    }

    #[test]
    fn ids_lie_close_together_and_each_has_its_own_short_form() {
        let ids = Vec::from_iter((0..10_000).map(|_| JobId::random().0));
        let starts = Vec::from_iter(ids.iter().map(|id| id.as_fields().0));
        let steps = starts.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
        // Other tests make ids meanwhile.
        assert!(steps.into_iter().all(|step| (1..1 << 24).contains(&step)));
        let ends =
            std::collections::HashSet::<_>::from_iter(ids.iter().map(|id| id.as_u64_pair().1));
        assert_eq!((ends.len(), ids[0].get_version_num()), (ids.len(), 8));
    }

    #[test]
    fn a_conversation_splits_at_its_first_colon() {
        let conversation: Conversation = "bot:team:42".parse().unwrap();
        assert_eq!((conversation.host.as_str(), conversation.id.as_str()), ("bot", "team:42"));
        for bad in ["bot", ":42", "bot:"] {
            assert!(bad.parse::<Conversation>().is_err(), "{bad:?}");
        }
    }

    #[test]
    fn a_prefix_spans_exactly_the_ids_that_start_with_it() {
        let (first, last) = "0A1b2c3d-4".parse::<IdPrefix>().unwrap().range();
        assert_eq!(first.to_string(), "0a1b2c3d-4000-0000-0000-000000000000");
        assert_eq!(last.to_string(), "0a1b2c3d-4fff-ffff-ffff-ffffffffffff");
        for bad in ["", "-", "xyz", "%", &"a".repeat(33)] {
            assert!(bad.parse::<IdPrefix>().is_err(), "{bad:?}");
        }
    }
}
