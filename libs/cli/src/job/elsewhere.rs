//! `wakeline job create` and `wakeline job report`, for work that Wakeline does not run.

use std::{
    env,
    fs::File,
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, bail};
use serde_json::json;
use url::Url;
use wakeline_client::{
    Artifact, Disposition, Evidence, IdPrefix, JobEvent, JobId, JobKey, JobState, LogCopy,
    LogReceipt, NewJob, Outcome, Validation, limits,
};
use wakeline_evidence::{Recording, Secrets, line, read_junit, read_junit_set, recorded, sanitize};
use wakeline_runner::xml_files_in;

use crate::{
    Exit, Globals, Usage, ids,
    output::{note, print, short},
    patience::{self, through_an_outage},
    wake::WakeArgs,
};

/// The next renewal will do as well, and a script must get on.
const FOR_A_RENEWAL: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct CreateArgs {
    /// Your name for the job. Repeating it finds the first job [default: a random one]
    #[arg(long)]
    key: Option<JobKey>,

    /// A name for people
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    label: String,

    /// Where it runs, for its wake to name
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    folder: String,

    /// Once it has started, it is lost after this long without a `job report --state running`
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    lease: Option<Duration>,

    /// It is lost if it has not ended after this long [default: 24h, or with --lease none once it
    /// has started]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    deadline: Option<Duration>,

    #[command(flatten)]
    wake: WakeArgs,

    /// Wake nobody
    #[arg(long, conflicts_with_all = ["wake", "only_on_failure", "record_only", "group"])]
    no_wake: bool,
}

#[derive(clap::Args)]
pub struct ReportArgs {
    /// The job's id, or the start of it
    job: IdPrefix,

    /// running, succeeded, failed, cancelled, timed_out or outcome_unknown [default: by --exit-code]
    #[arg(long, required_unless_present = "exit_code")]
    state: Option<JobState>,

    /// The code that the job exited with
    #[arg(long, value_name = "CODE", allow_negative_numbers = true)]
    exit_code: Option<i32>,

    /// A code for programs, such as OOM_KILLED: up to 64 of A-Z, 0-9 and _
    #[arg(long, value_name = "CODE", default_value = "", hide_default_value = true)]
    reason: String,

    /// The cause, in words
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    detail: String,

    /// A file that holds the job's standard output, or - for ours
    #[arg(long, value_name = "PATH")]
    stdout: Option<PathBuf>,

    /// A file that holds its standard error, or -
    #[arg(long, value_name = "PATH")]
    stderr: Option<PathBuf>,

    /// A JUnit report, or a folder of them. May be repeated
    #[arg(long, value_name = "PATH")]
    junit: Vec<PathBuf>,

    /// A link to something that the job made. May be repeated
    #[arg(long, value_name = "URL")]
    artifact: Vec<Url>,

    /// How long to go on trying while Wakeline is away [default: 5m, or 15s for `--state running`]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    patience: Option<Duration>,
}

pub fn secrets(globals: &Globals) -> Secrets {
    let of_home = globals.home().map(|home| home.secrets()).unwrap_or_default();
    Secrets::from_env(env::vars_os().chain(of_home))
}

pub fn check_counts(junit: usize, artifacts: usize) -> Result<()> {
    if junit > limits::VALIDATIONS || artifacts > limits::ARTIFACTS {
        bail!(Usage("give at most 16 of --junit and 16 of --artifact".into()));
    }
    Ok(())
}

pub async fn create(args: CreateArgs, globals: &Globals) -> Exit {
    if args.label.len() > limits::LABEL_BYTES {
        bail!(Usage(format!("--label must be at most {} bytes", limits::LABEL_BYTES)));
    }
    let key = args.key.map_or_else(|| JobId::random().to_string().parse(), Ok)?;
    let secrets = secrets(globals);
    let mut job = NewJob::new(key).label(line(&args.label, limits::LABEL_BYTES, &secrets));
    job.folder = line(&args.folder, limits::LINE_BYTES, &secrets);
    (job.lease, job.deadline) = (args.lease, args.deadline);
    if !args.no_wake {
        job.continuations.extend(args.wake.enlist(globals).await?.map(|wake| wake.spec));
    }
    let found = globals.client().await?.create_job(job).await?;

    let (id, wake) = (found.job.id, found.registrations.first().map(|wake| wake.id));
    let mut value = super::json(&found.job);
    value["continuation_id"] = json!(wake);
    value["created"] = json!(found.created);
    let mut words = match found.created {
        true => format!(
            "Created job {id}. End it with `wakeline job report {} --exit-code N`.",
            short(id)
        ),
        false => format!("This key found job {id}, which is {}.", found.job.state),
    };
    words += &match wake {
        Some(wake) => format!("\nIts wake is {wake}."),
        None => "\nNo wake was registered.".into(),
    };
    print(globals, value, words)
}

pub async fn report(args: ReportArgs, globals: &Globals) -> Exit {
    let ending = args.ending(&secrets(globals))?;
    let client = globals.client().await?;
    let patience = args.patience.unwrap_or(if ending.is_some() {
        patience::FOR_A_RESULT
    } else {
        FOR_A_RENEWAL
    });
    let id = match args.job.to_string().parse() {
        Ok(whole) => whole,
        Err(_) => ids::the_one(
            "job",
            &args.job,
            through_an_outage(&client, patience, async || ids::jobs(&client, &args.job).await)
                .await?,
        )?,
    };
    let receipt = match ending {
        Some((outcome, evidence, log)) => {
            let end = JobEvent::ended(id, outcome, evidence);
            let send = async || client.report_job_with_log(end.clone(), &log).await;
            let LogReceipt { receipt, notice } = through_an_outage(&client, patience, send).await?;
            if !notice.is_empty() {
                note(format!("wakeline: {notice}"));
            }
            receipt
        }
        None => {
            through_an_outage(&client, patience, async || {
                client.report_job(JobEvent::started(id)).await
            })
            .await?
        }
    };

    let (job, state) = (short(id), receipt.state);
    let mut words = match receipt.disposition {
        Disposition::Recorded => format!("Job {job} is now {state}."),
        Disposition::Stale => format!("Job {job} was already {state}."),
        Disposition::Noted if state == JobState::Lost => format!(
            "Job {job} had been declared lost. Its first late result wakes whoever it was to wake."
        ),
        Disposition::Noted => format!("Job {job} had ended as {state}. This is kept as a note."),
        Disposition::Fenced => bail!("job {job} has a runner, and only that can report on it"),
    };
    if receipt.stop_requested && !state.is_final() {
        words.push_str(" Somebody has asked for it to be stopped.");
    }
    let value = json!({
        "job_id": id,
        "state": state,
        "disposition": receipt.disposition,
        "stop_requested": receipt.stop_requested,
    });
    print(globals, value, words)
}

impl ReportArgs {
    /// `None` for a job that is running.
    fn ending(&self, secrets: &Secrets) -> Result<Option<(Outcome, Evidence, [LogCopy; 2])>> {
        let exited = self.exit_code.map(Outcome::exited);
        let state = self.state.or(exited.map(|outcome| outcome.state)).unwrap_or(JobState::Running);
        if state == JobState::Running {
            let files = self.stdout.iter().chain(&self.stderr).chain(&self.junit).count();
            if self.exit_code.is_some()
                || files + self.artifact.len() + self.reason.len() + self.detail.len() > 0
            {
                bail!(Usage("a running job has no result yet; report that when it ends".into()));
            }
            return Ok(None);
        }
        if state == JobState::Lost {
            bail!(Usage(
                "only Wakeline says `lost`; if you cannot tell, say outcome_unknown".into()
            ));
        }
        let (reason, detail) = (self.reason.clone(), self.detail.clone());
        let mut outcome =
            Outcome { exit_code: self.exit_code, reason, detail, ..Outcome::new(state) };
        if let Err((field, problem)) = outcome.check() {
            bail!(Usage(format!("--{} {problem}", field.replace('_', "-"))));
        }
        check_counts(self.junit.len(), self.artifact.len())?;

        // A build that failed early has no log, and its result matters all the more.
        let streams = [&self.stdout, &self.stderr].map(|path| {
            let mut stream = Recording::new(secrets);
            if let Some(path) = path
                && let Err(error) = read_into(path, &mut stream)
            {
                let problem = format!("its log {} could not be read: {error}", path.display());
                note(format!("wakeline: {problem}"));
                outcome.add_detail(&problem);
            }
            stream
        });
        let (output, log) = recorded(streams, state);
        let link = |url: &Url| Artifact { uri: url.to_string(), ..Artifact::default() };
        let evidence = Evidence {
            validations: self.junit.iter().map(|path| validation(path)).collect(),
            artifacts: self.artifact.iter().map(link).collect(),
            ..output
        };
        let (outcome, evidence) = sanitize(outcome, evidence, secrets);
        Ok(Some((outcome, evidence, log)))
    }
}

fn validation(path: &Path) -> Validation {
    match &xml_files_in(path)[..] {
        [] => read_junit(path),
        reports => Validation { name: path.display().to_string(), ..read_junit_set(reports) },
    }
}

fn read_into(path: &Path, output: &mut Recording) -> io::Result<u64> {
    match path == Path::new("-") {
        true => io::copy(&mut io::stdin(), output),
        false => io::copy(&mut File::open(path)?, output),
    }
}
