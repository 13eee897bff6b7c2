//! The ContinuationService calls.

use tonic::{Request, Response, Status};
use wakeline_domain::{Continuation, Reason, Standing, WrongState, limits};
use wakeline_evidence::{Secrets, line};
use wakeline_proto::{
    BadField, parse,
    v1::{continuation_service_server::ContinuationService, *},
};
use wakeline_server::{ApiError, Caller, OrStatus, Responses};
use wakeline_store::{Paging, in_time};

use crate::{
    deliveries::{
        settle::{Input, What},
        text,
    },
    keys::ContinuationRef,
    replica::Dispatcher,
    wakes::{list, standing},
};

type Answer<T> = Result<Response<T>, Status>;

impl Dispatcher {
    async fn read(&self, wanted: &ContinuationRef) -> Result<Continuation, ApiError> {
        self.reader.submit(wanted.clone()).await?.ok_or(ApiError::ContinuationNotFound(wanted.1))
    }

    async fn steer(
        &self,
        caller: &Caller,
        action: &'static str,
        id: &str,
        transition: impl FnOnce(Standing) -> Result<Standing, ApiError>,
    ) -> Result<Continuation, ApiError> {
        let steered = continuation_ref(caller, id)?;
        if !caller.rights.is_admin() {
            caller.must_reach(&self.read(&steered).await?.conversation.host)?;
        }
        in_time(standing::steer(&self.context.database, &steered, &caller.name, transition))
            .await?;
        caller.audit(action, &caller.tenant, steered.1);
        self.watchers.nudge(&steered);
        let record = self.read(&steered).await?;
        self.hosts.nudge(&(steered.0, record.conversation.host.clone()));
        Ok(record)
    }
}

fn continuation_ref(caller: &Caller, id: &str) -> Result<ContinuationRef, ApiError> {
    Ok((caller.tenant.clone(), parse(id, "continuation_id")?))
}

fn resolution(caller: Caller, request: ResolveDeliveryRequest) -> Result<Input, BadField> {
    let resolution = match request.resolution() {
        Resolution::Unspecified => return Err(BadField::new("resolution", "is required")),
        Resolution::Delivered => wakeline_domain::Resolution::Delivered,
        Resolution::NotDelivered => {
            wakeline_domain::Resolution::NotDelivered { force: request.force }
        }
    };
    let by = caller.on_behalf_of(&line(&request.person, limits::NAME_BYTES, &Secrets::default()));
    Ok(Input {
        tenant: caller.tenant,
        host: None,
        delivery_id: parse(&request.delivery_id, "delivery_id")?,
        what: What::Resolved(resolution, by),
    })
}

#[tonic::async_trait]
impl ContinuationService for Dispatcher {
    type WatchContinuationStream = Responses<WatchContinuationResponse>;

    async fn get_continuation(
        &self,
        request: Request<GetContinuationRequest>,
    ) -> Answer<GetContinuationResponse> {
        let (caller, request) = Caller::of(request)?;
        let record = self.read(&continuation_ref(&caller, &request.continuation_id)?).await?;
        caller.must_see(&record.conversation.host)?;
        Ok(Response::new(GetContinuationResponse { continuation: Some(record.into()) }))
    }

    async fn list_continuations(
        &self,
        request: Request<ListContinuationsRequest>,
    ) -> Answer<ListContinuationsResponse> {
        let (caller, request) = Caller::of(request)?;
        let (filter, page) = request.try_into().or_status()?;
        let paging = Paging::new(&page).or_status()?;
        let list = list::page(&self.context.database, &caller.tenant, &filter, &paging);
        let mut page = in_time(list).await.or_status()?;
        page.items.retain(|record| caller.must_see(&record.conversation.host).is_ok());
        Ok(Response::new(ListContinuationsResponse {
            continuations: page.items.into_iter().map(Into::into).collect(),
            next_page_token: page.next_token.unwrap_or_default(),
        }))
    }

    async fn watch_continuation(
        &self,
        request: Request<WatchContinuationRequest>,
    ) -> Answer<Self::WatchContinuationStream> {
        let (caller, request) = Caller::of(request)?;
        let watched = continuation_ref(&caller, &request.continuation_id)?;
        let mut changes = self.watchers.subscribe(watched.clone());
        let mut record = self.read(&watched).await?;
        caller.must_see(&record.conversation.host)?;
        let dispatcher = self.clone();
        Ok(Response::new(Box::pin(async_stream::try_stream! {
            loop {
                let sent = record.clone();
                yield WatchContinuationResponse { continuation: Some(sent.clone().into()) };
                while record == sent {
                    changes.next().await?;
                    record = dispatcher.read(&watched).await?;
                }
            }
        })))
    }

    async fn cancel_continuation(
        &self,
        request: Request<CancelContinuationRequest>,
    ) -> Answer<CancelContinuationResponse> {
        let (caller, request) = Caller::of(request)?;
        let cancel = |standing: Standing| {
            let cancelled = standing.cancel(Reason::CancelledByUser);
            cancelled.map_err(|WrongState(state)| ApiError::NotCancellable(state))
        };
        let record = self.steer(&caller, "cancel_wake", &request.continuation_id, cancel).await?;
        Ok(Response::new(CancelContinuationResponse { continuation: Some(record.into()) }))
    }

    async fn retry_continuation(
        &self,
        request: Request<RetryContinuationRequest>,
    ) -> Answer<RetryContinuationResponse> {
        let (caller, request) = Caller::of(request)?;
        let retry = |standing: Standing| {
            standing.retry().map_err(|WrongState(state)| ApiError::NotRetryable(state))
        };
        let record = self.steer(&caller, "retry_wake", &request.continuation_id, retry).await?;
        Ok(Response::new(RetryContinuationResponse { continuation: Some(record.into()) }))
    }

    async fn resolve_delivery(
        &self,
        request: Request<ResolveDeliveryRequest>,
    ) -> Answer<ResolveDeliveryResponse> {
        let (caller, request) = Caller::of(request)?;
        let how =
            request.resolution().as_str_name().trim_start_matches("RESOLUTION_").to_lowercase();
        let forced = if request.force { ", by force" } else { "" };
        let input = resolution(caller.clone(), request).or_status()?;
        let subject = format!("{} as {how}{forced}", input.delivery_id);
        let settled = self.settler.submit(input).await.or_status()??;
        caller.audit("resolve_delivery", &caller.tenant, subject);
        let continuation_ids = settled.members.iter().map(ToString::to_string).collect();
        Ok(Response::new(ResolveDeliveryResponse { continuation_ids }))
    }

    async fn get_delivery_text(
        &self,
        request: Request<GetDeliveryTextRequest>,
    ) -> Answer<GetDeliveryTextResponse> {
        let (caller, request) = Caller::of(request)?;
        let id = parse(&request.delivery_id, "delivery_id").or_status()?;
        let sent = in_time(text::of(&self.context.database, &caller.tenant, id)).await?;
        Ok(Response::new(GetDeliveryTextResponse {
            text: sent.text,
            exact: sent.is_exact,
            continuation_ids: sent.members.iter().map(ToString::to_string).collect(),
        }))
    }
}
