//! How each of the stack's processes is run. Secrets go by environment or file, never by argument.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::listeners::Listeners;
use crate::error::{Error, Result};
use crate::home::Home;
use crate::postgres::Cluster;
use crate::records::{Launch, Role};

pub struct Recipes {
    home: Home,
    launch: Launch,
    listeners: Option<Listeners>,
    cluster: Option<Cluster>,
}

impl Recipes {
    pub fn prepare(home: &Home, launch: Launch, last_port: Option<u16>) -> Result<Self> {
        let is_local = launch.settings.remote.is_none();
        let listeners = is_local.then(|| Listeners::open(home, last_port)).transpose()?;
        let open = || {
            let search = launch.postgres_search();
            let cluster = Cluster::prepare_with(&home.postgres_dir(), &search)?;
            // A keeper can be killed between starting Postgres and recording it.
            cluster.halt()?;
            cluster.on_the_newest(&search)
        };
        let cluster = launch.settings.has_private_postgres().then(open).transpose()?;
        Ok(Self { home: home.clone(), launch, listeners, cluster })
    }

    pub fn cluster(&self) -> Option<&Cluster> {
        self.cluster.as_ref()
    }

    pub fn port(&self) -> Option<u16> {
        self.listeners.as_ref()?.port()
    }

    pub fn essential_roles(&self) -> Vec<Role> {
        let postgres = self.cluster.as_ref().map(|_| Role::Postgres);
        let services = self.listeners.as_ref().map(|_| Role::Services);
        [postgres, services, Some(Role::Runner)].into_iter().flatten().collect()
    }

    /// The services would wait for Postgres themselves, but on a backoff, and with a log of errors.
    pub fn can_start(&self, role: &Role) -> bool {
        *role != Role::Services || self.cluster.as_ref().is_none_or(Cluster::is_ready)
    }

    pub fn command(&self, role: &Role) -> Result<Command> {
        match (role, &self.cluster, &self.listeners) {
            (Role::Postgres, Some(cluster), _) => {
                let mut postgres = cluster.command()?;
                // By default it may grow to 1 GiB, which is more than logs leave free.
                postgres.args(["-c", "min_wal_size=32MB", "-c", "max_wal_size=64MB"]);
                Ok(postgres)
            }
            (Role::Services, _, Some(listeners)) => self.services(listeners),
            (Role::Runner, ..) => self.client(&["internal", "runner"]),
            (Role::Adapter(name), ..) => self.client(&["internal", "adapter", name]),
            _ => Err(Error::BadSettings { problem: format!("this stack has no {}", role.name()) }),
        }
    }

    fn services(&self, listeners: &Listeners) -> Result<Command> {
        let settings = &self.launch.settings;
        let database = self.cluster.as_ref().map(Cluster::url).or(settings.database_url.clone());
        self.home.token()?;

        let mut command = self.wakeline(&["serve", "all"]);
        listeners.hand_to(&mut command)?;
        command.envs(&settings.variables);
        command.envs(database.map(|url| ("WAKELINE_DATABASE_URL", url)));
        command.env("WAKELINE_TOKEN_FILE", self.home.token_file());
        Ok(command)
    }

    fn client(&self, arguments: &[&str]) -> Result<Command> {
        let settings = &self.launch.settings;
        let tuning = settings.variables.iter().filter(|(name, _)| name.starts_with("WAKELINE_"));

        let mut command = self.wakeline(arguments);
        command.stdin(Stdio::null()).envs(tuning);
        match &settings.remote {
            Some(remote) => command
                .envs(remote.variables())
                .env("WAKELINE_TOKEN", remote.token())
                .envs(remote.token_file.as_ref().map(|file| ("WAKELINE_TOKEN_FILE", file))),
            None => command.env("WAKELINE_URL", self.home.socket_url()),
        };
        Ok(command)
    }

    fn wakeline(&self, arguments: &[&str]) -> Command {
        let mut command = self.launch.command(self.launch.build.program(), &self.home);
        command.arg0(&self.launch.build.path).args(arguments);
        command
    }
}
