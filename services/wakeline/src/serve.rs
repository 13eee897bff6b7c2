//! Wires `serve` and `migrate`.

use std::{collections::BTreeMap, fs, process::ExitCode, thread};

use anyhow::{Context, Result, bail};
use serde_json::json;
use tokio::runtime;
use wakeline_cli::{Exit, Globals, Usage, print};
use wakeline_client::{Client, IdPrefix, TlsFiles};
use wakeline_server::{DeploymentToken, Ports, Service, Settings, telemetry};
use wakeline_session_health::SessionTimings;
use wakeline_store::{Database, DatabaseUrl};

#[derive(clap::Args)]
pub struct ServeArgs {
    /// The service, or `all` of them on one port
    service: Which,

    #[command(flatten)]
    database: DatabaseArgs,

    /// Threads that serve requests [default: one for every four cores]
    #[arg(long, env = "WAKELINE_THREADS", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=256))]
    threads: Option<u16>,

    /// Also serve a local stack's Unix socket, which its keeper passes as standard output
    #[arg(long, hide = true)]
    owner_on_stdout: bool,

    #[command(flatten)]
    settings: Settings,

    #[command(flatten, next_help_heading = "Timings")]
    session_timings: SessionTimings,
}

#[derive(clap::Args)]
struct DatabaseArgs {
    /// A file that holds the database's URL, in place of WAKELINE_DATABASE_URL. It is read again for
    /// each new connection, so a new password needs no restart
    #[arg(long, env = "WAKELINE_DATABASE_URL_FILE", value_name = "PATH")]
    database_url_file: Option<String>,
}

impl ServeArgs {
    /// Postgres does four times the services' work, and threads that have little to do spend it
    /// waking each other.
    pub fn runtime(&self) -> runtime::Builder {
        let usual = || thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4));
        let mut runtime = runtime::Builder::new_multi_thread();
        runtime.worker_threads(self.threads.map_or_else(usual, usize::from));
        runtime
    }
}

#[derive(clap::Args)]
pub struct MigrateArgs {
    #[command(flatten)]
    database: DatabaseArgs,

    /// An existing role, to be given what job-events needs and no more
    #[arg(long, env = "WAKELINE_JOB_EVENTS_ROLE", value_name = "ROLE")]
    job_events_role: Option<String>,

    /// An existing role, to be given what the dispatcher needs and no more
    #[arg(long, env = "WAKELINE_DISPATCHER_ROLE", value_name = "ROLE")]
    dispatcher_role: Option<String>,

    /// An existing role, to be given what session-health needs and no more
    #[arg(long, env = "WAKELINE_SESSION_HEALTH_ROLE", value_name = "ROLE")]
    session_health_role: Option<String>,

    /// The database has just been restored from a backup: revoke every token, and note which wakes
    /// may have been delivered since
    #[arg(long)]
    after_restore: bool,

    /// With --after-restore, a token that you know was never revoked
    #[arg(long, requires = "after_restore", value_name = "ID")]
    keep_token: Vec<IdPrefix>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Which {
    JobEvents,
    Dispatcher,
    SessionHealth,
    /// The web page alone, for the services at WAKELINE_URL
    Console,
    /// Every service and the console, on one port
    All,
}

pub async fn serve(args: ServeArgs, globals: &Globals) -> Exit {
    let (job_events, dispatcher) = (wakeline_job_events::service(), wakeline_dispatcher::service());
    let session_health = wakeline_session_health::service(args.session_timings);
    let (name, services): (_, &[Service]) = match args.service {
        Which::JobEvents => ("wakeline-job-events", &[job_events]),
        Which::Dispatcher => ("wakeline-dispatcher", &[dispatcher]),
        Which::SessionHealth => ("wakeline-session-health", &[session_health]),
        Which::Console => ("wakeline-console", &[]),
        Which::All => ("wakeline", &[job_events, dispatcher, session_health]),
    };
    let telemetry = telemetry::start(name)?;
    let served = match args.service {
        Which::Console => serve_console(args, globals).await,
        _ => serve_services(services, args, globals).await,
    };
    telemetry.finish().await;
    served.map(|()| ExitCode::SUCCESS)
}

async fn serve_services(services: &[Service], args: ServeArgs, globals: &Globals) -> Result<()> {
    let database_url = args.database.url(globals)?;
    let mut ports = Ports::open(&args.settings.listening, &globals.tls())?;
    if args.owner_on_stdout {
        ports.serve_owner_on_stdout()?;
    }
    let token = token(globals, &ports)?;
    let page = match args.service {
        Which::All => {
            let itself = format!("http://{}", ports.own_address()?);
            let jobs_dir = args.owner_on_stdout.then(|| globals.home().map(|it| it.jobs_dir()));
            let local = jobs_dir.transpose()?.map(wakeline_console::LocalStack::new);
            wakeline_console::routes(Client::new(&itself, NO_TOKEN)?, local)
        }
        _ => Default::default(),
    };
    wakeline_server::serve(services, page, ports, args.settings, database_url, token).await
}

/// The console calls the services with each viewer's token, and has none of its own.
const NO_TOKEN: &str = "";

async fn serve_console(args: ServeArgs, globals: &Globals) -> Result<()> {
    let nowhere = || Usage("the console needs the services' address; set WAKELINE_URL".into());
    let mut services = globals.remote().ok_or_else(nowhere)?;
    // The files may be only for the browsers' side.
    if !services.url.to_lowercase().starts_with("https:") {
        services.tls = TlsFiles::default();
    }
    let ports = Ports::open(&args.settings.listening, &globals.tls())?;
    let page = wakeline_console::routes(services.client(NO_TOKEN)?, None);
    wakeline_server::serve_page(page, ports).await
}

pub async fn migrate(args: MigrateArgs, globals: &Globals) -> Exit {
    let database = Database::new(args.database.url(globals)?, 1)?;
    let applied = database.migrate().await?;
    // One role may serve for several.
    let mut roles = BTreeMap::<String, Vec<_>>::new();
    for (role, privileges) in [
        (args.job_events_role, wakeline_job_events::PRIVILEGES),
        (args.dispatcher_role, wakeline_dispatcher::PRIVILEGES),
        (args.session_health_role, wakeline_session_health::PRIVILEGES),
    ] {
        role.into_iter().for_each(|role| roles.entry(role).or_default().extend(privileges));
    }
    for (role, privileges) in &roles {
        database.grant(role, privileges).await?;
    }
    let mut lines: Vec<_> =
        applied.iter().map(|m| format!("Applied {}: {}.", m.version, m.name)).collect();
    lines.extend(roles.keys().map(|role| format!("Set the privileges of {role}.")));
    let mut revoked = 0;
    if args.after_restore {
        revoked = database.note_restore(&args.keep_token).await?;
        lines.push(format!("Noted the restore. Tokens revoked: {revoked}."));
    }
    lines.push("The schema is up to date.".into());
    let versions: Vec<_> = applied.iter().map(|migration| migration.version).collect();
    let mut done = json!({ "applied": versions, "roles": roles.keys().collect::<Vec<_>>() });
    if args.after_restore {
        done["revoked_tokens"] = revoked.into();
    }
    print(globals, done, lines.join("\n"))
}

impl DatabaseArgs {
    fn url(&self, globals: &Globals) -> Result<DatabaseUrl, Usage> {
        let remedy = "no database is named; set WAKELINE_DATABASE_URL, or use `wakeline up` for a \
                      private one, which migrates itself";
        let file = self.database_url_file.as_ref().filter(|path| !path.is_empty());
        let url = file.map(|path| DatabaseUrl::InFile(path.into()));
        url.or(globals.database_url().map(DatabaseUrl::Given)).ok_or_else(|| Usage(remedy.into()))
    }
}

fn token(globals: &Globals, ports: &Ports) -> Result<DeploymentToken> {
    let text = match (globals.token_file(), globals.token()) {
        (Some(file), _) => fs::read_to_string(&file)
            .with_context(|| format!("cannot read the token in {}", file.display()))?,
        (None, Some(token)) => token,
        (None, None) if ports.is_public() => bail!(Usage(
            "other machines can reach this address, so it needs a token that you chose; set \
             WAKELINE_TOKEN or WAKELINE_TOKEN_FILE"
                .into()
        )),
        (None, None) => {
            let home = globals.home()?;
            tracing::info!("callers need the token in {}", home.token_file().display());
            home.token()?
        }
    };
    Ok(text.parse().map_err(|problem| Usage(format!("the token {problem}")))?)
}
