//! session-health's end of the Connect stream. It answers each snapshot as the scene has said.

use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};
use wakeline_domain::{AgentStage, CloseRefusal, Snapshot};
use wakeline_proto::{
    BadField, from_duration, items,
    v1::{self, ConnectRequest, ConnectResponse, runtime_service_server::RuntimeService},
};

use crate::{
    process::Judged,
    server::{NO_TOKEN, has_token},
};

/// Too long for any silence to matter.
const CALM: Duration = Duration::from_secs(3600);
const WATCH: Duration = Duration::from_millis(100);
const GRACE: Duration = Duration::from_secs(2);

pub type Shared = watch::Sender<Seen>;

#[derive(Default)]
pub struct Seen {
    pub responses: Option<mpsc::Sender<Result<ConnectResponse, Status>>>,
    pub hellos: Vec<v1::RuntimeHello>,
    /// The latest, of this stream.
    pub snapshot: Option<Snapshot>,
    /// Each that an agent has been reported in.
    pub stages: Vec<AgentStage>,
    pub refusals: Vec<CloseRefusal>,
    pub pong: u64,
    pub has_said_goodbye: bool,
    /// Whether a receipt grants what is being restored. Otherwise it says nothing of that.
    pub grants: bool,
    /// For the next receipt.
    pub abort_stamp: Option<u64>,
    /// What every later connection is refused with.
    pub rejection: Option<Status>,
    wrong: Option<String>,
}

impl Judged for Seen {
    const WHO: &str = "runtime";

    fn wrong(&self) -> Option<String> {
        self.wrong.clone()
    }
}

impl Seen {
    pub fn send(&self, response: Result<ConnectResponse, Status>) {
        self.responses.iter().for_each(|responses| _ = responses.try_send(response.clone()));
    }

    fn hear(&mut self, request: ConnectRequest) -> Result<(), BadField> {
        self.refusals.append(&mut items(request.refusals, "refusals", usize::MAX)?);
        self.pong = self.pong.max(request.pong);
        if let Some(snapshot) = request.snapshot {
            let snapshot = Snapshot::try_from(snapshot)?;
            let granted = snapshot.sessions.iter().filter(|it| it.restoring && self.grants);
            let receipt = Some(v1::SnapshotReceipt {
                sequence: snapshot.sequence,
                granted_load_ids: granted.map(|it| it.load_id.to_string()).collect(),
                abort_stamps: Vec::from_iter(self.abort_stamp.take()),
                ..Default::default()
            });
            self.send(Ok(ConnectResponse { receipt, ..Default::default() }));
            self.stages.extend(snapshot.agents.iter().map(|agent| agent.stage));
            self.stages.dedup();
            self.snapshot = Some(snapshot);
        }
        if request.goodbye {
            (self.has_said_goodbye, self.responses) = (true, None);
        }
        Ok(())
    }

    fn note(&mut self, request: ConnectRequest) {
        if let Err(bad) = self.hear(request) {
            self.wrong.get_or_insert(format!("it sent a malformed request: {bad}"));
        }
    }
}

pub struct SessionHealth(pub Shared);

#[tonic::async_trait]
impl RuntimeService for SessionHealth {
    type ConnectStream = ReceiverStream<Result<ConnectResponse, Status>>;

    async fn connect(
        &self,
        request: Request<Streaming<ConnectRequest>>,
    ) -> Result<Response<Self::ConnectStream>, Status> {
        if !has_token(&request) {
            self.0.send_modify(|seen| seen.wrong = Some(NO_TOKEN.into()));
            return Err(Status::unauthenticated(NO_TOKEN));
        }
        if let Some(rejection) = self.0.borrow().rejection.clone() {
            return Err(rejection);
        }
        let mut requests = request.into_inner();
        let mut first = requests.message().await?.unwrap_or_default();
        let hello = first.hello.take().unwrap_or_default();
        let welcome = Some(v1::RuntimeWelcome {
            categories: hello.categories.clone(),
            snapshot_interval: Some(from_duration(CALM)),
            ping_interval: Some(from_duration(CALM)),
            watch_interval: Some(from_duration(WATCH)),
            abort_grace: Some(from_duration(GRACE)),
            longest_abort_grace: Some(from_duration(GRACE)),
        });
        let (responses, unsent) = mpsc::channel(1024);
        self.0.send_modify(|seen| {
            seen.hellos.push(hello);
            (seen.responses, seen.snapshot) = (Some(responses), None);
            seen.send(Ok(ConnectResponse { welcome, ..Default::default() }));
            seen.note(first);
        });
        let seen = self.0.clone();
        tokio::spawn(async move {
            while let Ok(Some(request)) = requests.message().await {
                seen.send_modify(|seen| seen.note(request));
            }
        });
        Ok(Response::new(ReceiverStream::new(unsent)))
    }
}
