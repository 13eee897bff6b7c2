//! The settings that every command takes, and the way from them to a client.

use std::{env, path::PathBuf};

use anyhow::{Result, anyhow, bail};
use wakeline_adapters::Env;
use wakeline_client::{Client, Job, JobFilter, PageRequest, Tenant, TlsFiles};
use wakeline_local::{Anchor, Home, Remote, Stack, StackSettings};
use wakeline_runner::Spool;

use crate::{output::quoted, remark::note};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Settings")]
pub struct Globals {
    /// Print one JSON value
    #[arg(long, global = true)]
    pub json: bool,

    /// Act in this tenant, or fail. Only the deployment's token can act in another than its own
    #[arg(long = "tenant", global = true, value_name = "NAME", allow_hyphen_values = true)]
    acting_in: Option<Tenant>,

    /// The folder for all local state [env: WAKELINE_HOME]
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,

    /// Use this deployment; only the runner and the adapters run locally
    #[arg(long, global = true, env = "WAKELINE_URL", hide_env_values = true)]
    url: Option<String>,

    /// Your token for it. Prefer the variable: other users can see a flag
    #[arg(long, global = true, env = "WAKELINE_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// A file that holds your token, which is read again when it changes. For `serve`, the deployment's
    #[arg(long, global = true, env = "WAKELINE_TOKEN_FILE", hide_env_values = true)]
    #[arg(value_name = "PATH", hide_short_help = true)]
    token_file: Option<String>,

    /// The dispatcher's address, if the deployment's URL does not lead to it
    #[arg(long, global = true, env = "WAKELINE_DISPATCHER_URL", hide_env_values = true)]
    #[arg(value_name = "URL", hide_short_help = true)]
    dispatcher_url: Option<String>,

    /// The same for session-health
    #[arg(long, global = true, env = "WAKELINE_SESSION_HEALTH_URL", hide_env_values = true)]
    #[arg(value_name = "URL", hide_short_help = true)]
    session_health_url: Option<String>,

    /// The authorities to trust for the deployment, in PEM, in place of the system's
    #[arg(long, global = true, env = "WAKELINE_TLS_CA", hide_env_values = true)]
    #[arg(value_name = "PATH", hide_short_help = true)]
    tls_ca: Option<String>,

    /// The certificate to show, in PEM: a service's own, or a caller's for mutual TLS
    #[arg(long, global = true, env = "WAKELINE_TLS_CERT", hide_env_values = true)]
    #[arg(value_name = "PATH", hide_short_help = true)]
    tls_cert: Option<String>,

    /// Its key, in PEM
    #[arg(long, global = true, env = "WAKELINE_TLS_KEY", hide_env_values = true)]
    #[arg(value_name = "PATH", hide_short_help = true)]
    tls_key: Option<String>,

    /// Use this Postgres, and start no private one
    #[arg(long, global = true, env = "WAKELINE_DATABASE_URL", hide_env_values = true)]
    #[arg(value_name = "URL")]
    database_url: Option<String>,

    #[arg(skip)]
    anchor: Anchor,
}

/// An empty variable counts as unset.
fn given(setting: &Option<String>) -> Option<String> {
    setting.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(Into::into)
}

pub(crate) fn caller_env() -> Env {
    env::vars_os().collect()
}

/// Fails, with the remedy, where an agent's sandbox would keep any job from outliving its turn.
pub(crate) fn leave_sandbox() -> Result<()> {
    wakeline_adapters::sandbox_remedy(&caller_env()).map_or(Ok(()), |remedy| Err(anyhow!(remedy)))
}

impl Globals {
    pub fn home(&self) -> Result<Home> {
        Ok(self.anchor.follow(Home::locate(self.home.clone())?))
    }

    /// The home's path, unless it is the default.
    pub(crate) fn chosen_home(&self) -> Result<Option<PathBuf>> {
        let is_chosen = self.home.is_some() || given(&env::var("WAKELINE_HOME").ok()).is_some();
        is_chosen.then(|| Ok(self.home()?.path().to_owned())).transpose()
    }

    /// Makes none on a machine that has run no job.
    pub(crate) fn spool_if_any(&self) -> Result<Option<Spool>> {
        let jobs_dir = self.home()?.jobs_dir();
        Ok(jobs_dir.exists().then(|| Spool::open(&jobs_dir)).transpose()?)
    }

    /// The same, if the job ran here. Another tenant's may have the id of one that did.
    pub(crate) fn spool_of(&self, job: &Job) -> Result<Option<Spool>> {
        Ok(self.spool_if_any()?.filter(|spool| job.runner_id.as_ref() == Some(spool.runner_id())))
    }

    pub fn tenant(&self) -> Option<&Tenant> {
        self.acting_in.as_ref()
    }

    /// A command to suggest, which acts where this one does.
    pub(crate) fn hint(&self, arguments: &str) -> String {
        let tenant = self.tenant().map(|name| format!(" --tenant {}", quoted(name)));
        format!("wakeline {arguments}{}", tenant.unwrap_or_default())
    }

    pub fn token(&self) -> Option<String> {
        given(&self.token)
    }

    pub fn token_file(&self) -> Option<PathBuf> {
        std::path::absolute(given(&self.token_file)?).ok()
    }

    pub fn database_url(&self) -> Option<String> {
        given(&self.database_url)
    }

    pub fn tls(&self) -> TlsFiles {
        let file = |setting| std::path::absolute(given(setting)?).ok();
        TlsFiles { ca: file(&self.tls_ca), cert: file(&self.tls_cert), key: file(&self.tls_key) }
    }

    pub fn remote(&self) -> Option<Remote> {
        given(&self.url).map(|url| Remote {
            url,
            token: self.token(),
            token_file: self.token_file().filter(|_| self.token().is_none()),
            dispatcher_url: given(&self.dispatcher_url),
            session_health_url: given(&self.session_health_url),
            tls: self.tls(),
        })
    }

    pub(crate) fn stack_settings(&self) -> StackSettings {
        let (remote, database_url) = (self.remote(), self.database_url());
        StackSettings { remote, database_url, ..StackSettings::from_env() }
    }

    /// The local stack, started if it is not running.
    pub(crate) async fn stack(&self) -> Result<Stack> {
        leave_sandbox()?;
        Ok(wakeline_local::ensure(&self.home()?, &self.stack_settings()).await?)
    }

    /// Starts a stack that died with work to do, as in a reboot. An agent must not fail for this.
    pub(crate) async fn resume_open_work(&self) {
        if let (Ok(()), Ok(home)) = (leave_sandbox(), self.home())
            && let Err(error) = wakeline_local::resume(&home).await
        {
            note(format!("Wakeline's stack has work to do, and did not start: {error}"));
        }
    }

    /// A client of the deployment that the settings name, if they name one in full.
    pub(crate) fn remote_client(&self) -> Result<Option<Client>> {
        let remote = self.remote().filter(|it| it.has_a_token() || it.url.starts_with("unix:"));
        Ok(remote.map(|remote| remote.own_client()).transpose()?)
    }

    /// A client for a command that needs neither a runner nor an adapter.
    pub(crate) async fn client(&self) -> Result<Client> {
        let client = self.in_named_tenant(match self.remote_client()? {
            Some(client) => client,
            None => {
                leave_sandbox()?;
                if wakeline_local::status(&self.home()?).is_none() {
                    note("Starting the local stack.");
                }
                self.stack().await?.client()?
            }
        });
        if let Some(named) = self.tenant()
            && client.tenant(None).await?.name != *named
        {
            bail!("this deployment cannot act in {named} with your token; use one of that tenant");
        }
        Ok(client)
    }

    /// Any name is a tenant, so a mistyped one would pass for one in which all is well.
    pub(crate) async fn note_an_empty_tenant(&self, client: &Client) {
        let Some(named) = self.tenant() else { return };
        let jobs = client.jobs(JobFilter::default(), PageRequest::first(1)).await;
        if jobs.is_ok_and(|page| page.items.is_empty()) {
            note(format!(
                "The tenant {named} has no job at all. `wakeline tenant list` has the names."
            ));
        }
    }

    fn in_named_tenant(&self, client: Client) -> Client {
        self.acting_in.iter().cloned().fold(client, Client::in_tenant)
    }

    /// A client of what is running now. This starts nothing.
    pub(crate) fn running_client(&self) -> Result<Client> {
        match (self.remote_client()?, wakeline_local::status(&self.home()?)) {
            (Some(client), _) => Ok(self.in_named_tenant(client)),
            (None, Some(stack)) => Ok(self.in_named_tenant(stack.client()?)),
            (None, None) => bail!("the local stack is down; start it with `wakeline up`"),
        }
    }
}
