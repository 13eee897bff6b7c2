use std::{
    net::{SocketAddr, TcpListener},
    os::fd::OwnedFd,
    path::PathBuf,
    process::Command,
};

use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tonic::transport::Channel;
use wakeline_client::{
    Client, Continuation, ContinuationId, ContinuationState, Conversation, Evidence, HostOptions,
    JobEvent, JobId, Ledger, NewJob, Outcome,
};

use crate::{
    Certificates, Postgres, Process, Script, TestHost, User, binary, eventually, soon, when,
};

pub const TOKEN: &str = "dummy-token-for-tests";
/// Their database roles have the same names.
pub const SERVICES: [&str; 3] = ["job-events", "dispatcher", "session-health"];

/// Postgres and the services, each a process of its own, and each service under its own database
/// role.
pub struct Deployment {
    pub job_events: Service,
    pub dispatcher: Service,
    pub session_health: Service,
    pub postgres: Postgres,
    pub client: Client,
}

/// One replica. The test holds its port, so it is the same after a restart; while the replica is
/// down, a connection to it is made and never answered.
pub struct Service {
    name: &'static str,
    settings: Vec<(String, String)>,
    listener: TcpListener,
    process: Option<Process>,
    scratch: TempDir,
}

/// A job with one continuation.
#[derive(Debug, Clone, Copy)]
pub struct Ticket {
    pub job: JobId,
    pub continuation: ContinuationId,
}

/// The status and the body.
pub async fn http_get(address: SocketAddr, token: &str, path: &str) -> (u16, String) {
    let mut socket = TcpStream::connect(address).await.unwrap();
    let request = format!(
        "GET {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\n\
             authorization: Bearer {token}\r\n\r\n"
    );
    socket.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    soon(path, socket.read_to_string(&mut response)).await.unwrap();
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
}

impl Service {
    /// Starts `wakeline serve NAME`, without waiting for it.
    pub fn spawn(name: &'static str, database_url: &str, settings: &[(&str, &str)]) -> Self {
        let usual = [
            ("WAKELINE_DATABASE_URL", database_url),
            ("WAKELINE_TOKEN", TOKEN),
            // Tests wake one conversation far more often than anyone would.
            ("WAKELINE_WAKES_PER_HOUR", "0"),
            ("WAKELINE_WAKES_PER_DAY", "0"),
        ];
        let mut service = Self {
            name,
            settings: usual.iter().chain(settings).map(|&(k, v)| (k.into(), v.into())).collect(),
            listener: TcpListener::bind("127.0.0.1:0").unwrap(),
            process: None,
            scratch: tempfile::tempdir().unwrap(),
        };
        service.respawn();
        service
    }

    /// Starts it again, after SIGKILL if it is running, without waiting for it.
    pub fn respawn(&mut self) {
        self.process = None;
        let mut command = Command::new(binary());
        command.env_clear().env("HOME", self.scratch.path()).envs(self.settings.clone());
        command.args(["serve", self.name, "--listen", "stdin"]);
        command.stdin(OwnedFd::from(self.listener.try_clone().unwrap()));
        self.process = Some(Process::spawn(command, &self.log_file()));
    }

    pub async fn restart(&mut self) {
        let starts = self.log().matches("listening on").count();
        self.respawn();
        self.logs("listening on", starts + 1).await;
    }

    /// Changes a setting for the next start.
    pub fn set(&mut self, name: &str, value: &str) {
        self.settings.push((name.into(), value.into()));
    }

    /// Waits until the log has these words `times` times.
    pub async fn logs(&self, words: &str, times: usize) {
        eventually(words, async || when(self.log(), |log| log.matches(words).count() >= times))
            .await;
    }

    /// The status and the body of an HTTP GET.
    pub async fn get(&self, path: &str) -> (u16, String) {
        self.get_as("nobody", path).await
    }

    pub async fn get_as(&self, token: &str, path: &str) -> (u16, String) {
        http_get(self.address(), token, path).await
    }

    pub fn process(&mut self) -> &mut Process {
        self.process.as_mut().unwrap()
    }

    pub fn kill(&mut self) {
        self.process().kill();
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().unwrap()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address())
    }

    pub fn https_url(&self) -> String {
        format!("https://{}", self.address())
    }

    /// For a generated client.
    pub fn channel(&self) -> Channel {
        Channel::from_shared(self.url()).unwrap().connect_lazy()
    }

    fn log_file(&self) -> PathBuf {
        self.scratch.path().join(format!("{}.log", self.name))
    }

    /// Of every start so far.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log_file()).unwrap()
    }
}

impl Deployment {
    pub async fn start() -> Self {
        Self::with(&[]).await
    }

    /// Gives every service these variables.
    pub async fn with(settings: &[(&str, &str)]) -> Self {
        let postgres = Postgres::start().await;
        postgres.migrate().await;
        let urls = SERVICES.map(|role| postgres.url_as(role));
        Self::over(postgres, urls, settings).await
    }

    /// On a Postgres that the test has prepared, with a URL for each of [`SERVICES`].
    pub async fn over(postgres: Postgres, urls: [String; 3], settings: &[(&str, &str)]) -> Self {
        let session_health = Service::spawn("session-health", &urls[2], settings);
        let sessions = session_health.address().to_string();
        let settings = &[&[("WAKELINE_SESSION_HEALTH", &*sessions)], settings].concat()[..];
        let job_events = Service::spawn("job-events", &urls[0], settings);
        let jobs = job_events.address().to_string();
        let peers = [("WAKELINE_JOB_EVENTS", &*jobs)];
        let dispatcher = Service::spawn("dispatcher", &urls[1], &[&peers, settings].concat());
        for service in [&job_events, &dispatcher, &session_health] {
            service.logs("listening on", 1).await;
        }
        let client = Client::new(&job_events.url(), TOKEN).unwrap();
        let client = client.with_dispatcher_url(&dispatcher.url()).unwrap();
        let client = client.with_session_health_url(&session_health.url()).unwrap();
        Self { job_events, dispatcher, session_health, postgres, client }
    }

    /// A user of this deployment. Their local stack has only a runner and adapters.
    pub fn user(&self) -> User {
        let mut user = User::new();
        self.introduce(&mut user);
        user
    }

    pub fn introduce(&self, user: &mut User) {
        user.set("WAKELINE_URL", self.job_events.url()).set("WAKELINE_TOKEN", TOKEN);
        user.set("WAKELINE_DISPATCHER_URL", self.dispatcher.url());
        user.set("WAKELINE_SESSION_HEALTH_URL", self.session_health.url());
    }

    /// A user of this deployment, if it was started with these certificates.
    pub fn user_with_tls(&self, own: &Certificates) -> User {
        let mut user = self.user();
        user.set("WAKELINE_URL", self.job_events.https_url());
        user.set("WAKELINE_DISPATCHER_URL", self.dispatcher.https_url());
        user.set("WAKELINE_SESSION_HEALTH_URL", self.session_health.https_url());
        for (name, path) in own.settings() {
            user.set(name, path);
        }
        user
    }

    /// A host with a memory ledger that accepts every wake.
    pub fn host(&self, name: &str) -> TestHost {
        self.host_with(HostOptions::new(name.parse().unwrap()), Script::default())
    }

    pub fn host_with(&self, options: HostOptions, script: Script) -> TestHost {
        TestHost::attach(&self.client, options, Ledger::in_memory(), script)
    }

    /// Returns when the dispatcher has the host of `HOST:CONVERSATION`.
    pub async fn sees_host(&self, conversation: &str) {
        let conversation = conversation.parse::<Conversation>().unwrap();
        let status = async || self.client.conversation(&conversation).await.unwrap();
        eventually("its host", async || when(status().await, |it| !it.host_offline)).await;
    }

    /// Creates a job that wakes `HOST:CONVERSATION`.
    pub async fn job_waking(&self, conversation: &str) -> Ticket {
        let key = JobId::random().to_string().parse().unwrap();
        let job = NewJob::new(key).wake(conversation.parse::<Conversation>().unwrap());
        let created = self.client.create_job(job).await.unwrap();
        Ticket { job: created.job.id, continuation: created.registrations[0].id }
    }

    pub async fn end(&self, job: JobId, exit_code: i32) {
        let event = JobEvent::ended(job, Outcome::exited(exit_code), Evidence::default());
        self.client.report_job(event).await.unwrap();
    }

    /// Creates a job that wakes `HOST:CONVERSATION`, and fails it.
    pub async fn ended_job_waking(&self, conversation: &str) -> Ticket {
        let ticket = self.job_waking(conversation).await;
        self.end(ticket.job, 1).await;
        ticket
    }

    pub async fn reaches(&self, id: ContinuationId, state: ContinuationState) -> Continuation {
        self.becomes(id, state.as_str(), |record| record.state == state).await
    }

    pub async fn becomes(
        &self,
        id: ContinuationId,
        what: &str,
        passes: impl Fn(&Continuation) -> bool,
    ) -> Continuation {
        let look = async || match self.client.continuation(id).await {
            Ok(record) if passes(&record) => Ok(record),
            other => Err(other),
        };
        eventually(&format!("continuation {id} become {what}"), look).await
    }

    /// Sends one more wake through a conversation, and returns when it is delivered. Whatever was
    /// due there before has been offered by then, so a count of turns is now final.
    pub async fn flush(&self, conversation: &str) -> Ticket {
        let last = self.ended_job_waking(conversation).await;
        self.reaches(last.continuation, ContinuationState::Delivered).await;
        last
    }
}
