//! Calls to the dispatcher about continuations.

use futures::{Stream, StreamExt};
use tonic::transport::Channel;
use wakeline_proto::{
    items, parse_all, required,
    v1::{self, continuation_service_client::ContinuationServiceClient},
};

use crate::{
    Client, Continuation, ContinuationFilter, ContinuationId, DeliveryId, DeliveryText, Error,
    Page, PageRequest, Resolution,
};

impl Client {
    fn continuation_service(&self) -> ContinuationServiceClient<Channel> {
        ContinuationServiceClient::new(self.dispatcher.channel())
    }

    pub async fn continuation(&self, id: ContinuationId) -> Result<Continuation, Error> {
        let request = self.request(v1::GetContinuationRequest { continuation_id: id.to_string() });
        record(
            self.continuation_service().get_continuation(request).await?.into_inner().continuation,
        )
    }

    /// One page of continuations, newest first.
    pub async fn continuations(
        &self,
        filter: ContinuationFilter,
        page: PageRequest,
    ) -> Result<Page<Continuation>, Error> {
        let request = self.request((filter, page).into());
        let response = self.continuation_service().list_continuations(request).await?.into_inner();
        Ok(Page {
            items: items(response.continuations, "continuations", usize::MAX)?,
            next_token: Some(response.next_page_token).filter(|token| !token.is_empty()),
        })
    }

    /// Yields the continuation as it stands and whenever it changes.
    pub async fn watch_continuation(
        &self,
        id: ContinuationId,
    ) -> Result<impl Stream<Item = Result<Continuation, Error>> + use<>, Error> {
        let request = v1::WatchContinuationRequest { continuation_id: id.to_string() };
        let request = self.stream_request(request);
        let responses = self.continuation_service().watch_continuation(request).await?;
        Ok(responses.into_inner().map(|response| record(response?.continuation)))
    }

    /// Cancels the wake. While a delivery is open the cancel is only remembered: check the state.
    pub async fn cancel_continuation(&self, id: ContinuationId) -> Result<Continuation, Error> {
        let request = v1::CancelContinuationRequest { continuation_id: id.to_string() };
        let response =
            self.continuation_service().cancel_continuation(self.request(request)).await?;
        record(response.into_inner().continuation)
    }

    /// Makes a failed continuation pending again.
    pub async fn retry_continuation(&self, id: ContinuationId) -> Result<Continuation, Error> {
        let request = v1::RetryContinuationRequest { continuation_id: id.to_string() };
        let response =
            self.continuation_service().retry_continuation(self.request(request)).await?;
        record(response.into_inner().continuation)
    }

    /// Settles an unknown delivery on `person`'s word, and returns the continuations in it.
    pub async fn resolve_delivery(
        &self,
        id: DeliveryId,
        resolution: Resolution,
        person: &str,
    ) -> Result<Vec<ContinuationId>, Error> {
        let (resolution, force) = match resolution {
            Resolution::Delivered => (v1::Resolution::Delivered, false),
            Resolution::NotDelivered { force } => (v1::Resolution::NotDelivered, force),
        };
        let request = self.request(v1::ResolveDeliveryRequest {
            delivery_id: id.to_string(),
            resolution: resolution.into(),
            force,
            person: person.to_owned(),
        });
        let response = self.continuation_service().resolve_delivery(request).await?.into_inner();
        Ok(parse_all(&response.continuation_ids, "continuation_ids", usize::MAX)?)
    }

    /// The message that a delivery carried.
    pub async fn delivery_text(&self, id: DeliveryId) -> Result<DeliveryText, Error> {
        let request = self.request(v1::GetDeliveryTextRequest { delivery_id: id.to_string() });
        let response = self.continuation_service().get_delivery_text(request).await?.into_inner();
        Ok(DeliveryText {
            text: response.text,
            is_exact: response.exact,
            members: parse_all(&response.continuation_ids, "continuation_ids", usize::MAX)?,
        })
    }
}

fn record(message: Option<v1::Continuation>) -> Result<Continuation, Error> {
    Ok(required(message, "continuation")?)
}
