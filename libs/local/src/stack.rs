use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use wakeline_client::{Client, Code, JobId};

use crate::error::{Error, Result};
use crate::home::Home;
use crate::records::{KEEPER, Launch, Roster, StackFile};
use crate::settings::Remote;

/// A home's stack, as it was when it was looked at. It serializes as `status --json` prints it.
#[derive(Clone, Serialize)]
pub struct Stack {
    pub grpc_url: String,
    pub http_url: String,
    /// The services' Unix socket, which needs no token. Absent with a remote deployment.
    pub socket_url: Option<String>,
    /// Absent with a remote deployment, whose token comes from `WAKELINE_TOKEN`.
    pub token_file: Option<PathBuf>,
    /// Those that are alive.
    pub processes: Vec<Process>,
    /// The names of those that should be alive and are not.
    pub missing: Vec<String>,
    /// Of the binary that the stack runs.
    pub version: String,
    #[serde(skip)]
    endpoint: Remote,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Process {
    /// `keeper`, `postgres`, `services`, `runner` or `adapter-NAME`.
    pub name: String,
    pub pid: u32,
}

/// The stack, if any of its processes is alive. This starts nothing and writes nothing.
pub fn status(home: &Home) -> Option<Stack> {
    let stack = Stack::of(home, &Launch::read(home)?, &Roster::read(home)?);
    (!stack.processes.is_empty()).then_some(stack)
}

impl Stack {
    pub(crate) fn of(home: &Home, launch: &Launch, roster: &Roster) -> Self {
        let keeper = (KEEPER.to_owned(), Some(&roster.keeper).filter(|keeper| keeper.is_alive()));
        let members = roster.members.iter().map(|member| (member.role.name(), member.living()));
        let (mut processes, mut missing) = (Vec::new(), Vec::new());
        for (name, process) in std::iter::once(keeper).chain(members) {
            match process {
                Some(process) => processes.push(Process { name, pid: process.pid }),
                None => missing.push(name),
            }
        }
        let remote = launch.settings.remote.clone();
        let port = || format!("http://127.0.0.1:{}", roster.port.unwrap_or_default());
        let url = remote.as_ref().map_or_else(port, |remote| remote.url.clone());
        let socket_url = home.socket_url();
        Self {
            grpc_url: url.clone(),
            http_url: url,
            socket_url: remote.is_none().then(|| socket_url.clone()),
            token_file: remote.is_none().then(|| home.token_file()),
            processes,
            missing,
            version: launch.build.version.clone(),
            endpoint: remote.unwrap_or(Remote { url: socket_url, ..Remote::default() }),
        }
    }

    /// Whether the deployment refuses the token that this stack was started with.
    pub async fn is_locked_out(&self) -> bool {
        let Ok(client) = self.client() else { return false };
        let probe = client.with_timeout(Duration::from_secs(5)).job(JobId::random()).await;
        probe.is_err_and(|error| error.code() == Some(Code::Unauthenticated))
    }

    /// A client of the services that this stack uses, local or remote.
    pub fn client(&self) -> Result<Client> {
        let client = self.endpoint.own_client();
        client.map_err(|error| Error::BadSettings { problem: error.to_string() })
    }
}
