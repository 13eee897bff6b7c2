use std::fs;

use wakeline_client::{ContinuationFilter, ContinuationState, Conversation, JobId, PageRequest};
use wakeline_harness::{Deployment, TestHost, User, soon};

use super::session::Session;

pub const CHAT: &str = "bot:chat";
pub const LATEST: &str = "2026-07-28";
/// A line of shell that waits for [`Scene::let_go`], or for the test's folder to be gone.
pub const HOLD: &str = "until [ -e go ] || [ ! -d \"$HOME\" ]; do sleep 0.05; done";

/// The services, and a user of them.
pub struct Scene {
    pub user: User,
    pub services: Deployment,
}

pub fn chat() -> Conversation {
    CHAT.parse().unwrap()
}

/// Made here, so that no file holds what looks like a credential.
pub fn key() -> String {
    format!("ghp_{}", "Zq7".repeat(12))
}

impl Scene {
    pub async fn new() -> Self {
        let services = Deployment::start().await;
        Self { user: services.user(), services }
    }

    /// The official client, on a server that is bound to [`CHAT`].
    pub fn session(&self) -> Session {
        Session::official(&self.user, LATEST, &["--wake", CHAT])
    }

    /// [`CHAT`]'s host, once it is attached.
    pub async fn host(&self) -> TestHost {
        let host = self.services.host("bot");
        self.services.sees_host(CHAT).await;
        host
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.user.project().join(name), content).unwrap();
    }

    pub fn let_go(&self) {
        self.write("go", "");
    }

    pub async fn ended(&self, job: JobId) -> JobId {
        soon("the job end", self.services.client.wait_job(job)).await.unwrap().id
    }

    pub async fn wake_reaches(&self, job: JobId, state: ContinuationState) {
        let filter = ContinuationFilter { job_id: Some(job), ..Default::default() };
        let wakes = self.services.client.continuations(filter, PageRequest::default()).await;
        self.services.reaches(wakes.unwrap().items[0].id, state).await;
    }

    /// Attaches [`CHAT`]'s host, and says which of `jobs` it is then woken for.
    pub async fn wakes_among(&self, jobs: &[JobId]) -> Vec<JobId> {
        self.wakes_at(&self.services.host("bot"), jobs).await
    }

    /// As [`Self::wakes_among`], for a host that is attached already.
    pub async fn wakes_at(&self, host: &TestHost, jobs: &[JobId]) -> Vec<JobId> {
        self.services.flush(CHAT).await;
        let told = String::from_iter(host.turns_in("chat").into_iter().map(|turn| turn.text));
        jobs.iter().copied().filter(|job| told.contains(&job.to_string())).collect()
    }
}
