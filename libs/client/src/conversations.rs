//! Calls to the dispatcher about whole conversations.

use tonic::transport::Channel;
use wakeline_proto::{
    items, required,
    v1::{self, conversation_service_client::ConversationServiceClient},
};

use crate::{Client, Conversation, ConversationId, ConversationStatus, Error};

impl Client {
    fn conversation_service(&self) -> ConversationServiceClient<Channel> {
        ConversationServiceClient::new(self.dispatcher.channel())
    }

    /// Whether it is paused, over its budget, or succeeded by another.
    pub async fn conversation(&self, which: &Conversation) -> Result<ConversationStatus, Error> {
        let request = self.request(v1::GetConversationRequest { conversation: named(which) });
        status(self.conversation_service().get_conversation(request).await?.into_inner().status)
    }

    /// The first 50 on any host whose ids start this way, and that are paused or have a successor.
    pub async fn find_conversations(
        &self,
        id_prefix: &ConversationId,
    ) -> Result<Vec<ConversationStatus>, Error> {
        let request =
            self.request(v1::FindConversationsRequest { id_prefix: id_prefix.to_string() });
        let response = self.conversation_service().find_conversations(request).await?;
        Ok(items(response.into_inner().statuses, "statuses", usize::MAX)?)
    }

    /// Holds its wakes back until it is resumed.
    pub async fn pause_conversation(
        &self,
        which: &Conversation,
    ) -> Result<ConversationStatus, Error> {
        let request = self.request(v1::PauseConversationRequest { conversation: named(which) });
        status(self.conversation_service().pause_conversation(request).await?.into_inner().status)
    }

    /// Ends its pause, and starts its budget afresh.
    pub async fn resume_conversation(
        &self,
        which: &Conversation,
    ) -> Result<ConversationStatus, Error> {
        let request = self.request(v1::ResumeConversationRequest { conversation: named(which) });
        status(self.conversation_service().resume_conversation(request).await?.into_inner().status)
    }

    /// Says that its history is gone, which cancels its open continuations.
    pub async fn reset_conversation(
        &self,
        which: &Conversation,
    ) -> Result<ConversationStatus, Error> {
        let request = self.request(v1::ResetConversationRequest { conversation: named(which) });
        status(self.conversation_service().reset_conversation(request).await?.into_inner().status)
    }

    /// Says that it goes on under another id, which inherits its wakes, its pause and its budget.
    pub async fn name_successor(
        &self,
        which: &Conversation,
        successor: &ConversationId,
    ) -> Result<ConversationStatus, Error> {
        let successor_id = successor.to_string();
        let request =
            self.request(v1::NameSuccessorRequest { conversation: named(which), successor_id });
        status(self.conversation_service().name_successor(request).await?.into_inner().status)
    }
}

fn named(conversation: &Conversation) -> Option<v1::Conversation> {
    Some(conversation.clone().into())
}

fn status(message: Option<v1::ConversationStatus>) -> Result<ConversationStatus, Error> {
    Ok(required(message, "status")?)
}
