//! The ConversationService calls.

use tonic::{Request, Response, Status};
use wakeline_proto::{
    BadField, parse, required,
    v1::{conversation_service_server::ConversationService, *},
};
use wakeline_server::{ApiError, Caller, OrStatus};
use wakeline_store::in_time;

use crate::{
    conversations::{
        find,
        steer::{self, Steer},
    },
    keys::ConversationRef,
    replica::Dispatcher,
};

type Answer<T> = Result<Response<T>, Status>;

impl Dispatcher {
    async fn steer_conversation(
        &self,
        caller: &Caller,
        conversation: ConversationRef,
        how: Steer,
    ) -> Result<Option<ConversationStatus>, ApiError> {
        let status =
            in_time(steer::apply(&self.context, &conversation, &how, &caller.name)).await?;
        let (action, more) = match how {
            Steer::Pause => ("pause_conversation", String::new()),
            Steer::Resume => ("resume_conversation", String::new()),
            Steer::Reset => ("reset_conversation", String::new()),
            Steer::Succeed(id) => ("name_successor", format!(" goes on as {id}")),
        };
        caller.audit(action, &caller.tenant, format!("{}{more}", conversation.1));
        self.hosts.nudge(&(conversation.0, conversation.1.host));
        Ok(Some(status.into()))
    }
}

fn named(caller: &Caller, conversation: Option<Conversation>) -> Result<ConversationRef, ApiError> {
    let named: ConversationRef = (caller.tenant.clone(), required(conversation, "conversation")?);
    caller.must_reach(&named.1.host)?;
    Ok(named)
}

#[tonic::async_trait]
impl ConversationService for Dispatcher {
    async fn get_conversation(
        &self,
        request: Request<GetConversationRequest>,
    ) -> Answer<GetConversationResponse> {
        let (caller, request) = Caller::of(request)?;
        let conversation: ConversationRef =
            (caller.tenant.clone(), required(request.conversation, "conversation").or_status()?);
        caller.must_see(&conversation.1.host)?;
        let status = in_time(steer::status(&self.context, &conversation)).await;
        Ok(Response::new(GetConversationResponse { status: Some(status.or_status()?.into()) }))
    }

    async fn find_conversations(
        &self,
        request: Request<FindConversationsRequest>,
    ) -> Answer<FindConversationsResponse> {
        let (caller, request) = Caller::of(request)?;
        let prefix = parse(&request.id_prefix, "id_prefix").or_status()?;
        let found = in_time(find::by_prefix(&self.context, &caller.tenant, &prefix)).await;
        let statuses = found.or_status()?.into_iter().map(Into::into).collect();
        Ok(Response::new(FindConversationsResponse { statuses }))
    }

    async fn pause_conversation(
        &self,
        request: Request<PauseConversationRequest>,
    ) -> Answer<PauseConversationResponse> {
        let (caller, request) = Caller::of(request)?;
        let status = self
            .steer_conversation(&caller, named(&caller, request.conversation)?, Steer::Pause)
            .await?;
        Ok(Response::new(PauseConversationResponse { status }))
    }

    async fn resume_conversation(
        &self,
        request: Request<ResumeConversationRequest>,
    ) -> Answer<ResumeConversationResponse> {
        let (caller, request) = Caller::of(request)?;
        let status = self
            .steer_conversation(&caller, named(&caller, request.conversation)?, Steer::Resume)
            .await?;
        Ok(Response::new(ResumeConversationResponse { status }))
    }

    async fn reset_conversation(
        &self,
        request: Request<ResetConversationRequest>,
    ) -> Answer<ResetConversationResponse> {
        let (caller, request) = Caller::of(request)?;
        let status = self
            .steer_conversation(&caller, named(&caller, request.conversation)?, Steer::Reset)
            .await?;
        Ok(Response::new(ResetConversationResponse { status }))
    }

    async fn name_successor(
        &self,
        request: Request<NameSuccessorRequest>,
    ) -> Answer<NameSuccessorResponse> {
        let (caller, request) = Caller::of(request)?;
        let conversation = named(&caller, request.conversation)?;
        let successor = parse(&request.successor_id, "successor_id").or_status()?;
        if successor == conversation.1.id {
            return Err(BadField::new("successor_id", "must be another conversation")).or_status();
        }
        let status =
            self.steer_conversation(&caller, conversation, Steer::Succeed(successor)).await?;
        Ok(Response::new(NameSuccessorResponse { status }))
    }
}
