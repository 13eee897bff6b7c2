//! Calls to session-health.

use std::time::Duration;

use tonic::transport::Channel;
use wakeline_proto::{
    from_duration, items, required,
    v1::{self, session_service_client::SessionServiceClient},
};

use crate::{
    Client, Closing, Conversation, Error, Health, Hold, Page, PageRequest, RuntimeId,
    RuntimeStatus, Session, SessionFilter, limits,
};

/// What the service may spend waiting for a runtime, beyond a call's usual time.
const CLOSE_PATIENCE: Duration = Duration::from_secs(60);

impl Client {
    fn session_service(&self) -> SessionServiceClient<Channel> {
        SessionServiceClient::new(self.session_health.channel())
            .max_decoding_message_size(limits::SNAPSHOT_BYTES)
    }

    /// Whether one runtime is busy, or with `None` any. Take an error to mean busy.
    pub async fn health(&self, runtime: Option<&RuntimeId>) -> Result<Health, Error> {
        let runtime_id = runtime.map(RuntimeId::to_string).unwrap_or_default();
        let request = self.request(v1::GetHealthRequest { runtime_id });
        Ok(required(
            self.session_service().get_health(request).await?.into_inner().health,
            "health",
        )?)
    }

    /// The conversation's loaded session, or else its latest.
    pub async fn session(&self, which: &Conversation) -> Result<Session, Error> {
        let request =
            self.request(v1::GetSessionRequest { conversation: Some(which.clone().into()) });
        session(self.session_service().get_session(request).await?.into_inner().session)
    }

    /// The latest loaded first. Each has at most its 32 oldest holds.
    pub async fn sessions(
        &self,
        filter: SessionFilter,
        page: PageRequest,
    ) -> Result<Page<Session>, Error> {
        let request = self.request(v1::ListSessionsRequest::from((filter, page)));
        let response = self.session_service().list_sessions(request).await?.into_inner();
        let next_token = Some(response.next_page_token).filter(|token| !token.is_empty());
        Ok(Page { items: items(response.sessions, "sessions", usize::MAX)?, next_token })
    }

    /// Closes a session if nothing holds it. A refusal is no error, and destroys nothing.
    pub async fn close_session(&self, which: &Conversation) -> Result<Closing, Error> {
        self.close(which, false).await
    }

    /// Closes a session whatever it is doing, and pauses its conversation.
    pub async fn force_close_session(&self, which: &Conversation) -> Result<Closing, Error> {
        self.close(which, true).await
    }

    async fn close(&self, which: &Conversation, force: bool) -> Result<Closing, Error> {
        let request = v1::CloseSessionRequest { conversation: Some(which.clone().into()), force };
        let request = self.waiting_request(request, CLOSE_PATIENCE);
        let response = self.session_service().close_session(request).await?.into_inner();
        let problem = (!response.closed).then_some(response.problem);
        Ok(Closing { problem, session: session(response.session)? })
    }

    /// Records that a job or a wake no longer holds its session. `person` may be empty.
    pub async fn release_hold(
        &self,
        which: &Conversation,
        hold: Hold,
        person: &str,
    ) -> Result<Session, Error> {
        let request = self.request(v1::ReleaseHoldRequest {
            conversation: Some(which.clone().into()),
            hold: Some(hold.into()),
            person: person.into(),
        });
        session(self.session_service().release_hold(request).await?.into_inner().session)
    }

    /// How a runtime stands, and whether it is safe to restart.
    pub async fn runtime(&self, id: &RuntimeId) -> Result<RuntimeStatus, Error> {
        let request = self.request(v1::GetRuntimeRequest { runtime_id: id.to_string() });
        runtime(self.session_service().get_runtime(request).await?.into_inner().runtime)
    }

    /// Tells a runtime to admit no work for this long. Then ask [`Self::runtime`] until it is safe.
    pub async fn fence_runtime(
        &self,
        id: &RuntimeId,
        lease: Duration,
    ) -> Result<RuntimeStatus, Error> {
        let (runtime_id, lease) = (id.to_string(), Some(from_duration(lease)));
        let request = self.request(v1::FenceRuntimeRequest { runtime_id, lease });
        runtime(self.session_service().fence_runtime(request).await?.into_inner().runtime)
    }

    pub async fn lift_fence(&self, id: &RuntimeId) -> Result<RuntimeStatus, Error> {
        let request = self.request(v1::LiftFenceRequest { runtime_id: id.to_string() });
        runtime(self.session_service().lift_fence(request).await?.into_inner().runtime)
    }

    /// Has a runtime start a new process for new sessions, and end the old one once it has drained.
    /// With a `generation`, only that one is replaced, so the call is safe to repeat.
    pub async fn recycle_runtime(
        &self,
        id: &RuntimeId,
        generation: Option<u32>,
    ) -> Result<RuntimeStatus, Error> {
        let (runtime_id, generation) = (id.to_string(), generation.unwrap_or_default());
        let request = self.request(v1::RecycleRuntimeRequest { runtime_id, generation });
        runtime(self.session_service().recycle_runtime(request).await?.into_inner().runtime)
    }
}

fn session(message: Option<v1::Session>) -> Result<Session, Error> {
    Ok(required(message, "session")?)
}

fn runtime(message: Option<v1::Runtime>) -> Result<RuntimeStatus, Error> {
    Ok(required(message, "runtime")?)
}
