//! The SessionService and SessionEventService calls.

use std::time::Duration;

use tonic::{Request, Response, Status};
use wakeline_domain::{Closing, Scope, limits};
use wakeline_evidence::{Secrets, line};
use wakeline_proto::{
    BadField, duration, optional, parse, required,
    v1::{
        session_event_service_server::SessionEventService, session_service_server::SessionService,
        *,
    },
};
use wakeline_server::{ApiError, Caller, OrStatus, Responses};
use wakeline_store::{Paging, in_time};

use crate::{
    health,
    keys::{ConversationRef, RuntimeRef},
    replica::Replica,
    runtimes::{fences, recycles},
    sessions::{closes, read, releases},
};

const USUAL_LEASE: Duration = Duration::from_secs(5 * 60);
const LEASES: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(24 * 3600);

type Answer<T> = Result<Response<T>, Status>;

fn named(caller: &Caller, conversation: Option<Conversation>) -> Result<ConversationRef, ApiError> {
    Ok((caller.tenant.clone(), required(conversation, "conversation")?))
}

impl Replica {
    async fn runtime_of(&self, caller: &Caller, id: &str) -> Result<RuntimeRef, ApiError> {
        let runtime = (caller.tenant.clone(), parse(id, "runtime_id")?);
        caller.must_own_runtime(&self.context.database, &runtime.1).await?;
        Ok(runtime)
    }

    async fn session(&self, conversation: &ConversationRef) -> Result<Option<Session>, ApiError> {
        Ok(Some(in_time(read::session(self, conversation)).await?.session.into()))
    }

    async fn runtime(&self, runtime: &RuntimeRef) -> Result<Option<Runtime>, ApiError> {
        Ok(Some(in_time(fences::status(self, runtime)).await?.into()))
    }
}

#[tonic::async_trait]
impl SessionService for Replica {
    async fn get_health(&self, request: Request<GetHealthRequest>) -> Answer<GetHealthResponse> {
        let (caller, request) = Caller::of(request)?;
        let runtime = optional(&request.runtime_id, "runtime_id").or_status()?;
        let health = in_time(health::of(self, &caller.tenant, runtime.as_ref())).await;
        Ok(Response::new(GetHealthResponse { health: Some(health.or_status()?.into()) }))
    }

    async fn get_session(&self, request: Request<GetSessionRequest>) -> Answer<GetSessionResponse> {
        let (caller, request) = Caller::of(request)?;
        let conversation = named(&caller, request.conversation)?;
        caller.must_see(&conversation.1.host)?;
        let session = self.session(&conversation).await?;
        Ok(Response::new(GetSessionResponse { session }))
    }

    async fn list_sessions(
        &self,
        request: Request<ListSessionsRequest>,
    ) -> Answer<ListSessionsResponse> {
        let (caller, request) = Caller::of(request)?;
        let (filter, page) = request.try_into().or_status()?;
        let paging = Paging::new(&page).or_status()?;
        let page = in_time(read::list(self, &caller.tenant, &filter, &paging)).await.or_status()?;
        Ok(Response::new(ListSessionsResponse {
            sessions: page.items.into_iter().map(Into::into).collect(),
            next_page_token: page.next_token.unwrap_or_default(),
        }))
    }

    async fn close_session(
        &self,
        request: Request<CloseSessionRequest>,
    ) -> Answer<CloseSessionResponse> {
        let (caller, request) = Caller::of(request)?;
        let conversation = named(&caller, request.conversation)?;
        caller.must_reach(&conversation.1.host)?;
        let Closing { problem, session } =
            closes::request(self, &conversation, request.force, &caller.name).await?;
        if problem.is_none() || request.force {
            let action = if request.force { "force_close_session" } else { "close_session" };
            caller.audit(action, &caller.tenant, &conversation.1);
        }
        Ok(Response::new(CloseSessionResponse {
            closed: problem.is_none(),
            problem: problem.unwrap_or_default(),
            session: Some(session.into()),
        }))
    }

    async fn release_hold(
        &self,
        request: Request<ReleaseHoldRequest>,
    ) -> Answer<ReleaseHoldResponse> {
        let (caller, request) = Caller::of(request)?;
        let conversation = named(&caller, request.conversation)?;
        let hold: wakeline_domain::Hold = required(request.hold, "hold").or_status()?;
        let by =
            caller.on_behalf_of(&line(&request.person, limits::NAME_BYTES, &Secrets::default()));
        self.session(&conversation).await?;
        let subject = format!("{hold} of {}, for {by}", conversation.1);
        in_time(releases::release(self, &conversation, hold, &by)).await?;
        caller.audit("release_hold", &caller.tenant, subject);
        Ok(Response::new(ReleaseHoldResponse { session: self.session(&conversation).await? }))
    }

    async fn get_runtime(&self, request: Request<GetRuntimeRequest>) -> Answer<GetRuntimeResponse> {
        let (caller, request) = Caller::of(request)?;
        let runtime = match caller.rights.has(Scope::Read) {
            true => (caller.tenant, parse(&request.runtime_id, "runtime_id").or_status()?),
            false => self.runtime_of(&caller, &request.runtime_id).await?,
        };
        let runtime = self.runtime(&runtime).await?;
        Ok(Response::new(GetRuntimeResponse { runtime }))
    }

    async fn fence_runtime(
        &self,
        request: Request<FenceRuntimeRequest>,
    ) -> Answer<FenceRuntimeResponse> {
        let (caller, request) = Caller::of(request)?;
        let runtime = self.runtime_of(&caller, &request.runtime_id).await?;
        let lease = duration(request.lease, "lease").or_status()?.unwrap_or(USUAL_LEASE);
        if !LEASES.contains(&lease) {
            return Err(BadField::new("lease", "must be from 1 s to 24 h")).or_status();
        }
        in_time(fences::set(self, &runtime, Some(lease))).await.or_status()?;
        caller.audit("fence_runtime", &caller.tenant, &runtime.1);
        Ok(Response::new(FenceRuntimeResponse { runtime: self.runtime(&runtime).await? }))
    }

    async fn lift_fence(&self, request: Request<LiftFenceRequest>) -> Answer<LiftFenceResponse> {
        let (caller, request) = Caller::of(request)?;
        let runtime = self.runtime_of(&caller, &request.runtime_id).await?;
        in_time(fences::set(self, &runtime, None)).await.or_status()?;
        caller.audit("lift_fence", &caller.tenant, &runtime.1);
        Ok(Response::new(LiftFenceResponse { runtime: self.runtime(&runtime).await? }))
    }

    async fn recycle_runtime(
        &self,
        request: Request<RecycleRuntimeRequest>,
    ) -> Answer<RecycleRuntimeResponse> {
        let (caller, request) = Caller::of(request)?;
        let runtime = self.runtime_of(&caller, &request.runtime_id).await?;
        in_time(recycles::ask(self, &runtime, request.generation)).await?;
        caller.audit("recycle_runtime", &caller.tenant, &runtime.1);
        Ok(Response::new(RecycleRuntimeResponse { runtime: self.runtime(&runtime).await? }))
    }
}

#[tonic::async_trait]
impl SessionEventService for Replica {
    type WatchSessionsStream = Responses<WatchSessionsResponse>;
    type WatchVerdictsStream = Responses<WatchVerdictsResponse>;

    async fn watch_verdicts(
        &self,
        _: Request<WatchVerdictsRequest>,
    ) -> Answer<Self::WatchVerdictsStream> {
        let (mut stored, stopping) = (self.verdicts.subscribe(), self.context.stopping.clone());
        Ok(Response::new(Box::pin(async_stream::try_stream! {
            loop {
                yield WatchVerdictsResponse {};
                let next = stopping.run_until_cancelled(stored.changed()).await;
                next.and_then(Result::ok).ok_or(ApiError::ShuttingDown)?;
            }
        })))
    }

    async fn watch_sessions(
        &self,
        _: Request<WatchSessionsRequest>,
    ) -> Answer<Self::WatchSessionsStream> {
        Ok(Response::new(self.due.watch(|hosts| WatchSessionsResponse { hosts })))
    }
}
