use wakeline_domain::{Conversation, ConversationStatus};

use crate::{field::*, v1};

impl From<Conversation> for v1::Conversation {
    fn from(conversation: Conversation) -> Self {
        Self { host: conversation.host.to_string(), conversation_id: conversation.id.to_string() }
    }
}

impl TryFrom<v1::Conversation> for Conversation {
    type Error = BadField;

    fn try_from(message: v1::Conversation) -> Result<Self, BadField> {
        Ok(Self {
            host: parse(&message.host, "host")?,
            id: parse(&message.conversation_id, "conversation_id")?,
        })
    }
}

impl From<ConversationStatus> for v1::ConversationStatus {
    fn from(status: ConversationStatus) -> Self {
        Self {
            conversation: Some(status.conversation.into()),
            pause_time: status.paused_at.map(from_time),
            paused_by: status.paused_by,
            budget_return_time: status.budget_returns_at.map(from_time),
            successor_id: text_or_empty(status.successor),
            host_offline: status.host_offline,
        }
    }
}

impl TryFrom<v1::ConversationStatus> for ConversationStatus {
    type Error = BadField;

    fn try_from(message: v1::ConversationStatus) -> Result<Self, BadField> {
        Ok(Self {
            conversation: required(message.conversation, "conversation")?,
            paused_at: time(message.pause_time),
            paused_by: message.paused_by,
            budget_returns_at: time(message.budget_return_time),
            successor: optional(&message.successor_id, "successor_id")?,
            host_offline: message.host_offline,
        })
    }
}
