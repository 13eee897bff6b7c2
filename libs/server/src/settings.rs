//! A service's settings. Each is a flag and a variable.

use std::{net::SocketAddr, path::PathBuf, str::FromStr, time::Duration};

use clap::{ArgMatches, Args, parser::ValueSource};
use wakeline_domain::{Backoff, Budget, RetryPolicy, RunnerGraces};

use crate::Peers;

#[derive(Debug, Clone, clap::Args)]
pub struct Listening {
    /// The address for gRPC and HTTP, or `stdin` for a listening socket passed as standard input
    #[arg(long, env = "WAKELINE_LISTEN", default_value = "127.0.0.1:7430", value_name = "ADDRESS")]
    pub listen: Listen,

    /// A second address, with no TLS and no token, that serves only probes and /metrics
    #[arg(long, env = "WAKELINE_OPS_LISTEN", value_name = "ADDRESS")]
    pub ops_listen: Option<SocketAddr>,

    /// Demand of every caller a certificate from one of the authorities in this PEM file
    #[arg(long, env = "WAKELINE_TLS_CLIENT_CA", value_name = "PATH")]
    pub tls_client_ca: Option<PathBuf>,

    /// Serve an address that other machines can reach without TLS, because a mesh or a proxy adds it
    #[arg(long, env = "WAKELINE_PLAINTEXT", value_parser = clap::builder::BoolishValueParser::new())]
    pub plaintext: bool,
}

#[derive(Debug, Clone, clap::Args)]
pub struct Settings {
    #[command(flatten)]
    pub listening: Listening,

    /// The most connections that this process opens to Postgres
    #[arg(long, env = "WAKELINE_DATABASE_CONNECTIONS", default_value_t = 8, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=256))]
    pub database_connections: u32,

    /// A YAML file of the issuers whose tokens are accepted, and what each workload may do
    #[arg(long, env = "WAKELINE_IDENTITIES", value_name = "PATH")]
    pub identities: Option<PathBuf>,

    #[command(flatten)]
    pub peers: Peers,

    #[command(flatten, next_help_heading = "Timings")]
    pub timings: Timings,
}

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Timings {
    /// How long a host may go without renewing a claim
    #[arg(long, env = "WAKELINE_CLAIM_LEASE", default_value = "30s")]
    #[arg(value_parser = lease_setting, value_name = "DURATION")]
    pub claim_lease: Duration,

    /// How long a runner may be silent before its jobs are lost, unless its machine sleeps
    /// [default: 120s in a pod or a CI job, and otherwise the long grace]
    #[arg(long, env = "WAKELINE_RUNNER_GRACE")]
    #[arg(value_parser = lease_setting, value_name = "DURATION")]
    pub runner_grace: Option<Duration>,

    /// The same for every other runner. Also the deadline of a job that has no other
    #[arg(long, env = "WAKELINE_LONG_GRACE", default_value = "24h")]
    #[arg(value_parser = lease_setting, value_name = "DURATION")]
    pub long_grace: Duration,

    /// How often Postgres is checked for work that no stream announced
    #[arg(long, env = "WAKELINE_SWEEP", default_value = "1s")]
    #[arg(value_parser = duration_setting, value_name = "DURATION")]
    pub sweep: Duration,

    /// How often the backlog, the holds and the other gauges of the database are counted
    #[arg(long, env = "WAKELINE_CENSUS_INTERVAL", default_value = "15s")]
    #[arg(value_parser = duration_setting, value_name = "DURATION")]
    pub census_interval: Duration,

    /// How many failed starts make a wake fail
    #[arg(long, env = "WAKELINE_ATTEMPTS", default_value_t = 5, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub attempts: u32,

    /// The wait after the first failed start. It doubles with each one
    #[arg(long, env = "WAKELINE_BACKOFF", default_value = "1s")]
    #[arg(value_parser = duration_setting, value_name = "DURATION")]
    pub backoff: Duration,

    /// The longest such wait
    #[arg(long, env = "WAKELINE_MAX_BACKOFF", default_value = "5m")]
    #[arg(value_parser = duration_setting, value_name = "DURATION")]
    pub max_backoff: Duration,

    /// The wait after a host's "not now", unless it says "ready" first
    #[arg(long, env = "WAKELINE_BUSY_PROBE", default_value = "1m")]
    #[arg(value_parser = duration_setting, value_name = "DURATION")]
    pub busy_probe: Duration,

    /// How long a wake may stay undelivered before it fails
    #[arg(long, env = "WAKELINE_WAKE_LIFE", default_value = "7d")]
    #[arg(value_parser = duration_setting, value_name = "DURATION")]
    pub wake_life: Duration,

    /// How many turns a conversation's wakes may start in an hour, or 0 for no limit
    #[arg(long, env = "WAKELINE_WAKES_PER_HOUR", default_value_t = 30, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(..=10_000))]
    pub wakes_per_hour: u32,

    /// The same for a day
    #[arg(long, env = "WAKELINE_WAKES_PER_DAY", default_value_t = 200, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(..=10_000))]
    pub wakes_per_day: u32,

    /// How long a job's output is kept
    #[arg(long, env = "WAKELINE_KEEP_EVIDENCE", default_value = "7d")]
    #[arg(value_parser = duration_setting, value_name = "DURATION")]
    pub keep_evidence: Duration,

    /// How long jobs and wakes are kept, and with them the keys that stop duplicates
    #[arg(long, env = "WAKELINE_KEEP_KEYS", default_value = "90d")]
    #[arg(value_parser = duration_setting, value_name = "DURATION")]
    pub keep_keys: Duration,

    /// How long a shutdown waits for work in progress
    #[arg(long, env = "WAKELINE_DRAIN", default_value = "10s")]
    #[arg(value_parser = duration_setting, value_name = "DURATION")]
    pub drain: Duration,
}

impl Timings {
    /// Three heartbeats fit in a lease, so one may be late.
    pub fn heartbeat(&self) -> Duration {
        self.claim_lease / 3
    }

    pub fn prune_interval(&self) -> Duration {
        Duration::from_secs(60).min(self.keep_evidence.min(self.keep_keys) / 4)
    }

    pub fn runner_graces(&self) -> RunnerGraces {
        RunnerGraces { chosen: self.runner_grace, long: self.long_grace }
    }

    pub fn budget(&self) -> Budget {
        Budget { per_hour: self.wakes_per_hour, per_day: self.wakes_per_day }
    }

    pub fn retry_policy(&self) -> RetryPolicy {
        let backoff = Backoff { first: self.backoff, longest: self.max_backoff };
        RetryPolicy { attempts: self.attempts, backoff, probe: self.busy_probe }
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Listen {
    Address(SocketAddr),
    Stdin,
}

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "stdin" {
            return Ok(Self::Stdin);
        }
        text.parse().map(Self::Address).map_err(|_| "write an address such as 127.0.0.1:7430")
    }
}

pub fn duration_setting(text: &str) -> Result<Duration, String> {
    duration_from(Duration::from_millis(10), text)
}

fn lease_setting(text: &str) -> Result<Duration, String> {
    duration_from(Duration::from_secs(1), text)
}

fn duration_from(shortest: Duration, text: &str) -> Result<Duration, String> {
    const TEN_YEARS: Duration = Duration::from_secs(10 * 366 * 24 * 3600);
    match humantime::parse_duration(text) {
        Ok(duration) if (shortest..=TEN_YEARS).contains(&duration) => Ok(duration),
        Ok(_) => Err(format!("it must be from {shortest:?} to 10 years")),
        Err(_) => Err("write a duration such as 90s or 15m".into()),
    }
}

/// Those of the settings `S` that were given as flags, as the variables that mean the same.
pub fn given_as_flags<S: Args>(matches: &ArgMatches) -> Vec<(String, String)> {
    let variable = |arg: &clap::Arg| {
        let id = arg.get_id().as_str();
        (matches.value_source(id)? == ValueSource::CommandLine).then_some(())?;
        let value = matches.get_raw(id)?.next()?;
        Some((arg.get_env()?.to_str()?.to_owned(), value.to_str()?.to_owned()))
    };
    S::augment_args(clap::Command::default()).get_arguments().filter_map(variable).collect()
}
