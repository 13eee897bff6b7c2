//! Finding a deployment the way the `wakeline` command does.

use std::{env, path::PathBuf, process::Stdio};

use serde::Deserialize;
use tokio::{fs, process::Command};

use crate::{Client, Error, TlsFiles};

/// From `wakeline up --json`.
#[derive(Deserialize)]
struct Stack {
    /// Absent if the command is an older one than this SDK.
    socket_url: Option<String>,
    grpc_url: String,
    token_file: PathBuf,
}

impl Client {
    /// The deployment that `WAKELINE_URL` and its fellows name, as the command reads them. Without
    /// that variable it is the local stack, which `wakeline up` is run to start and find.
    pub async fn from_env() -> Result<Self, Error> {
        let Some(url) = setting("WAKELINE_URL") else { return local_stack().await };
        let [ca, cert, key] = ["WAKELINE_TLS_CA", "WAKELINE_TLS_CERT", "WAKELINE_TLS_KEY"]
            .map(|name| setting(name).map(PathBuf::from));
        let tls = TlsFiles { ca, cert, key };
        let mut client = match (setting("WAKELINE_TOKEN"), setting("WAKELINE_TOKEN_FILE")) {
            (Some(token), _) => Self::new_with_tls(&url, &token, &tls)?,
            (None, Some(file)) => Self::new_with_tls(&url, "", &tls)?.with_token_file(file)?,
            (None, None) => {
                let problem =
                    "WAKELINE_URL is set, so set WAKELINE_TOKEN or WAKELINE_TOKEN_FILE too";
                return Err(Error::Settings(problem.into()));
            }
        };
        if let Some(url) = setting("WAKELINE_DISPATCHER_URL") {
            client = client.with_dispatcher_url(&url)?;
        }
        match setting("WAKELINE_SESSION_HEALTH_URL") {
            Some(url) => client.with_session_health_url(&url),
            None => Ok(client),
        }
    }
}

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

async fn local_stack() -> Result<Client, Error> {
    let unusable = |cause: std::io::Error| {
        Error::Settings(format!(
            "cannot use the local stack ({cause}); install `wakeline`, or set WAKELINE_URL and \
             WAKELINE_TOKEN"
        ))
    };
    let mut up = Command::new("wakeline");
    let up = up.args(["up", "--json"]).stdin(Stdio::null()).output().await.map_err(unusable)?;
    if !up.status.success() {
        let complaint = String::from_utf8_lossy(&up.stderr);
        return Err(Error::Settings(format!("`wakeline up` failed: {}", complaint.trim())));
    }
    let stack: Stack = serde_json::from_slice(&up.stdout).map_err(|bad| unusable(bad.into()))?;
    // Unlike the port, the socket cannot pass to another program while the stack is down.
    if let Some(url) = stack.socket_url {
        return Client::new(&url, "");
    }
    Client::new(&stack.grpc_url, &fs::read_to_string(stack.token_file).await.map_err(unusable)?)
}
