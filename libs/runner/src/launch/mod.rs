//! Creates a job and starts its supervisor.

mod describe;
mod program;
mod validate;

use std::{
    ffi::OsString,
    fs::File,
    io,
    path::PathBuf,
    process::Stdio,
    time::{Duration, SystemTime},
};

use backon::{ExponentialBuilder, Retryable};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use wakeline_client::Client;
use wakeline_domain::{
    ContinuationSpec, CreatedJob, ExecutionId, Invalid, JobId, LogReader, NewJob,
};
use wakeline_evidence::Secrets;

use crate::{
    CheckIns, Spool, parent,
    shim::protocol::Plan,
    spool::{
        fifo,
        stored::{Recipe, StoredJob},
    },
    supervisor::{self, HOME_VARIABLE, Instructions},
};

pub const DEFAULT_LOG_CAP: u64 = 256 * 1024 * 1024;

const CREATE_TIMEOUT: Duration = Duration::from_secs(5);
/// Pauses of about 1.5 s in all: enough for a service that is restarting.
const CREATE_RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(50)).with_max_times(5);

/// A job to start. It has no `Debug`, because its argv and environment may hold secrets.
#[derive(Clone)]
pub struct Launch {
    pub argv: Vec<OsString>,
    /// What to show as the command, where `argv` wraps it in a shell.
    pub shown_as: Option<String>,
    /// Shell code to run first, in the same shell, when `argv` is a shell, `-c` and a line. It is
    /// never stored or shown, but a sandbox gets it as an argument: keep secrets in files it reads.
    pub prelude: String,
    pub sandbox: Option<Sandbox>,
    /// Whether the job gets a terminal in place of pipes.
    pub tty: bool,
    pub cwd: PathBuf,
    /// The caller's whole environment. The values of all secret-looking variables are masked.
    pub env: Vec<(OsString, OsString)>,
    /// The names of variables that the job must not have, besides Wakeline's own.
    pub withheld: Vec<String>,
    /// More variables whose secret-looking values are masked. They are not passed to the job.
    pub masked: Vec<(OsString, OsString)>,
    /// Finds an earlier job of the same directory and first conversation. If absent, none is found.
    pub key: Option<String>,
    pub label: String,
    pub timeout: Option<Duration>,
    pub check_ins: CheckIns,
    pub continuations: Vec<ContinuationSpec>,
    /// How long its wakes are deferred from the start, for a caller that will wait for the result.
    pub deferral: Option<Duration>,
    /// Relative to `cwd`.
    pub artifacts: Vec<PathBuf>,
    /// Relative to `cwd`.
    pub junit: Vec<PathBuf>,
    pub no_tail: bool,
    /// What its wake recommends for reading its log.
    pub log_reader: Option<LogReader>,
    /// Whether it only watches something else, and so is started again if its supervisor dies. Its
    /// `argv` is then kept on disk. It can have no sandbox and no prelude, which are not.
    pub is_restartable: bool,
    /// For both streams together, in bytes.
    pub log_cap: u64,
    /// A program, by its absolute path, and the arguments that make it call
    /// [`supervise`](crate::supervise). Its environment holds only `WAKELINE_HOME`.
    pub supervisor: Vec<OsString>,
    /// Run detached once the result is on disk, in `/`, with `env` and `WAKELINE_HOME`.
    pub on_end: Option<Vec<OsString>>,
}

/// What confines a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sandbox {
    /// They go before the command.
    pub words: Vec<OsString>,
    /// Without links. A sandbox lets a command write where it starts, so it starts here, and the job
    /// enters its own folder once inside. An artifact or report that leads out of it is not looked at.
    #[serde(with = "supervisor::instructions::any_path")]
    pub workspace: PathBuf,
}

impl Launch {
    /// A job with an empty environment, no wake and no options.
    pub fn new(argv: Vec<OsString>, cwd: PathBuf, supervisor: Vec<OsString>) -> Self {
        Self {
            argv,
            shown_as: None,
            prelude: String::new(),
            sandbox: None,
            tty: false,
            cwd,
            env: Vec::new(),
            withheld: Vec::new(),
            masked: Vec::new(),
            key: None,
            label: String::new(),
            timeout: None,
            check_ins: CheckIns::default(),
            continuations: Vec::new(),
            deferral: None,
            artifacts: Vec::new(),
            junit: Vec::new(),
            no_tail: false,
            log_reader: None,
            is_restartable: false,
            log_cap: DEFAULT_LOG_CAP,
            supervisor,
            on_end: None,
        }
    }

    fn secrets(&self) -> Secrets {
        supervisor::secrets(&[&self.env[..], &self.masked].concat(), &self.argv)
    }

    fn plan(&self) -> Plan {
        Plan {
            nonce: JobId::random().to_string(),
            argv: self.argv.clone(),
            prelude: self.prelude.clone().into(),
            cwd: self.cwd.clone().into(),
            tty: self.tty,
            withheld: self.withheld.clone(),
            is_verbatim: false,
            has_one_stream: false,
        }
    }

    fn recipe(&self) -> Recipe {
        Recipe {
            argv: self.argv.clone(),
            cwd: self.cwd.clone().into(),
            tty: self.tty,
            withheld: self.withheld.clone(),
            timeout: self.timeout,
            check_ins: self.check_ins.clone(),
            artifacts: self.artifacts.iter().map(Into::into).collect(),
            junit: self.junit.iter().map(Into::into).collect(),
            log_cap: self.log_cap,
            supervisor: self.supervisor.clone(),
            on_end: self.on_end.clone(),
            first_at: SystemTime::now(),
            boot: String::new(),
            restarts: 0,
        }
    }

    pub(crate) fn into_orders(self, spool: &Spool, job_id: JobId) -> Instructions {
        let names = |paths: Vec<PathBuf>| paths.into_iter().map(Into::into).collect();
        Instructions {
            job_id,
            home: spool.home().into(),
            job_dir: spool.job(job_id).path().into(),
            nudges: spool.nudges().into(),
            plan: self.plan(),
            files_within: self.sandbox.as_ref().map(|it| it.workspace.clone().into()),
            sandbox: self.sandbox,
            supervisor: self.supervisor,
            env: self.env,
            masked: self.masked,
            timeout: self.timeout,
            artifacts: names(self.artifacts),
            junit: names(self.junit),
            no_tail: self.no_tail,
            log_cap: self.log_cap,
            on_end: self.on_end,
            check_ins: self.check_ins,
            is_in_foreground: false,
            is_restartable: self.is_restartable,
            is_restarted: false,
        }
    }
}

/// Each message is whole: it names the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    /// A usage error. Nothing was created.
    #[error("{what} {problem}")]
    Invalid { what: &'static str, problem: Invalid },
    #[error("cannot record the job, so it was not started: {0}; free some space or fix its access")]
    Spool(io::Error),
    /// The command was not started. If the job was created after all, the runner reports that.
    #[error(transparent)]
    Service(wakeline_client::Error),
    #[error("cannot start the supervisor of job {job}: {cause}; see `wakeline job show {job}`")]
    Supervisor { job: JobId, cause: io::Error },
}

/// Creates the job and, unless its key finds an earlier one, starts it. The job is detached from
/// this process by the time this returns.
///
/// It is safe to cancel or kill at any point: the job's folder is locked before the service hears
/// of the job, so the runner finds any job that was created and never started.
pub async fn launch(
    spool: &Spool,
    client: &Client,
    mut launch: Launch,
) -> Result<CreatedJob, LaunchError> {
    let (job, lock) = admit(spool, &mut launch)?;
    let id = job.id;
    let created = match create(client, &job).await {
        (Ok(created), _) if created.job.id == id => created,
        (Err(error), true) => return Err(LaunchError::Service(error)),
        (not_ours, _) => {
            // If this fails, the runner learns from the service that there is no such job.
            let _ = spool.discard(id);
            return not_ours.map_err(LaunchError::Service);
        }
    };
    if let Some(time) = launch.deferral {
        let client = client.clone().with_timeout(CREATE_TIMEOUT);
        for wake in &launch.continuations {
            // Without it a quick result may come as a wake, which the caller finds out.
            let _ = client.defer_wake(id, &wake.conversation, time).await;
        }
    }

    if let Err(cause) = start_supervisor(&launch.into_orders(spool, id), lock, Stdio::null()).await
    {
        fifo::nudge(&spool.nudges(), id);
        return Err(LaunchError::Supervisor { job: id, cause });
    }
    Ok(created)
}

/// Gives the job its folder, and returns that folder's lock.
pub(crate) fn admit(spool: &Spool, launch: &mut Launch) -> Result<(NewJob, File), LaunchError> {
    launch.validate()?;
    if launch.is_restartable && (launch.sandbox.is_some() || !launch.prelude.is_empty()) {
        let problem = Invalid::new("cannot have a sandbox or a prelude");
        return Err(LaunchError::Invalid { what: "a restartable job", problem });
    }
    launch.cwd = validate::directory(&launch.cwd)?;
    let execution_id = ExecutionId::try_from(JobId::random().to_string())
        .map_err(|problem| LaunchError::Invalid { what: "the execution id", problem })?;
    let job = NewJob {
        execution_id: Some(execution_id.clone()),
        runner_id: Some(spool.runner_id().clone()),
        ..describe::new_job(launch)?
    };
    let record =
        StoredJob { execution_id, no_tail: launch.no_tail, log_reader: launch.log_reader.take() };
    let lock = spool.admit(job.id, &record).map_err(LaunchError::Spool)?;
    if launch.is_restartable {
        spool.job(job.id).commit(&launch.recipe()).map_err(LaunchError::Spool)?;
    }
    Ok((job, lock))
}

/// The service's answer, and whether a try that got none may have created the job.
pub(crate) async fn create(
    client: &Client,
    job: &NewJob,
) -> (Result<CreatedJob, wakeline_client::Error>, bool) {
    let client = client.clone().with_timeout(CREATE_TIMEOUT);
    let mut may_exist = false;
    let created = (|| client.create_job(job.clone()))
        .retry(CREATE_RETRIES)
        .when(wakeline_client::Error::is_retryable)
        .notify(|_, _| may_exist = true)
        .await;
    (created, may_exist)
}

/// A lock belongs to the open file, so as the supervisor's stderr it is never free on the way.
pub(crate) async fn start_supervisor(
    instructions: &Instructions,
    lock: File,
    stdout: Stdio,
) -> io::Result<()> {
    let mut command = parent::command(&instructions.supervisor)?;
    command.env_clear().env(HOME_VARIABLE, &instructions.home).current_dir("/");
    command.stdin(Stdio::piped()).stdout(stdout).stderr(lock);
    let mut first = tokio::process::Command::from(command).spawn()?;
    let sent = match first.stdin.take() {
        Some(mut stdin) => stdin.write_all(&serde_json::to_vec(instructions)?).await,
        None => Err(io::ErrorKind::BrokenPipe.into()),
    };
    // This process exits as soon as it has started the detached one.
    match first.wait().await? {
        status if status.success() => sent,
        status => Err(io::Error::other(format!("it ended with {status}"))),
    }
}
