//! `wakeline exec`. Nothing that goes wrong with Wakeline may change how the command runs or ends.

use std::{
    convert::Infallible, ffi::OsString, future::pending, io, process::ExitCode, time::Duration,
};

use anyhow::{Context, Result};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::OnceCell,
    task::spawn_blocking,
    time::{sleep, timeout},
};
use url::Url;
use wakeline_client::{
    Artifact, Client, Disposition, Error, Evidence, IdPrefix, JobEvent, JobId, JobState, Outcome,
    Receipt,
};
use wakeline_evidence::sanitize;
use wakeline_runner::{Control, INTERRUPTIONS, Passed, Passthrough, is_ignored, reason};

use crate::{
    Exit, Globals, ids,
    job::{check_counts, secrets},
    output::{note, short},
    patience::{self, through_an_outage},
};

/// The longest that the command's start waits for Wakeline.
const FIRST_REPORT: Duration = Duration::from_secs(3);
const RENEW_EVERY: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// Whoever sent a signal will not wait long before the next.
const AFTER_A_SIGNAL: Duration = Duration::from_secs(5);
const STOPPED: u8 = 143;

#[derive(clap::Args)]
pub struct ExecArgs {
    /// The job's id or the start of it, from `wakeline job create`
    #[arg(long, value_name = "ID")]
    job: String,

    /// A JUnit report, or a folder of them, to read when the command ends. May be repeated
    #[arg(long, value_name = "PATH")]
    junit: Vec<OsString>,

    /// A URL or a file to link to in the result. May be repeated
    #[arg(long, value_name = "URL")]
    artifact: Vec<OsString>,

    /// How long to go on trying to report the result [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    patience: Option<Duration>,

    /// The program and its arguments. No shell is involved
    #[arg(required = true, last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

struct Job {
    client: Client,
    prefix: IdPrefix,
    /// Wakeline may be down when the command starts, so the whole id is learned when it can be.
    id: OnceCell<JobId>,
}

pub async fn exec(mut args: ExecArgs, globals: &Globals) -> Exit {
    // An unset variable gives an empty name, which would mean the current folder.
    for (option, names) in [("--junit", &mut args.junit), ("--artifact", &mut args.artifact)] {
        if names.extract_if(.., |name| name.is_empty()).count() > 0 {
            note(format!("wakeline: an empty {option} is left out"));
        }
    }
    check_counts(args.junit.len(), args.artifact.len())?;
    let unreported =
        |error: &anyhow::Error| note(format!("wakeline: nothing will be reported: {error:#}"));
    let job = Job::named(&args.job, globals).inspect_err(unreported).ok();
    let patience = args.patience.unwrap_or(patience::FOR_A_RESULT);
    if let Some(job) = &job
        && job.begin().await.is_some_and(|it| it.stop_requested && !it.state.is_final())
    {
        note("wakeline: the job was stopped before it began, so the command is not run");
        let outcome =
            Outcome::new(JobState::Cancelled).because("", "stopped on request, before it began");
        let (evidence, log) = Default::default();
        job.report(Passed { exit_code: STOPPED, outcome, evidence, log }, patience).await;
        return Ok(STOPPED.into());
    }

    let as_link = |word: &OsString| {
        word.to_str().filter(|it| it.contains("://")).and_then(|it| Url::parse(it).ok())
    };
    let links = Vec::from_iter(args.artifact.iter().filter_map(as_link));
    let files = args.artifact.into_iter().filter(|word| as_link(word).is_none()).collect();
    let command = Passthrough { argv: args.command, artifacts: files, junit: args.junit };
    let mut signals = signals()?;
    let (mut passed, was_signalled) = run(command, job.as_ref(), &mut signals).await?;
    if passed.outcome.reason == reason::START_FAILED {
        note(format!("wakeline: {}", passed.outcome.detail));
    }

    let artifacts =
        links.into_iter().map(|url| Artifact { uri: url.into(), ..Artifact::default() }).collect();
    let (_, linked) = sanitize(
        passed.outcome.clone(),
        Evidence { artifacts, ..Evidence::default() },
        &secrets(globals),
    );
    passed.evidence.artifacts.extend(linked.artifacts);
    let exit_code = ExitCode::from(passed.exit_code);
    let hurry = async {
        if !was_signalled {
            signals.any(async |signal| INTERRUPTIONS.contains(&signal)).await;
        }
        sleep(AFTER_A_SIGNAL).await;
    };
    if let Some(job) = job {
        tokio::select! {
            () = job.report(passed, patience) => {}
            () = hurry => note("wakeline: the result was not reported, because a signal said to stop"),
        }
    }
    Ok(exit_code)
}

/// Those that would end this process and leave the command behind.
fn signals() -> io::Result<BoxStream<'static, i32>> {
    let notices = [SignalKind::user_defined1(), SignalKind::user_defined2()];
    let kinds = INTERRUPTIONS.map(SignalKind::from_raw).into_iter().chain(notices);
    let heeded = kinds.filter(|kind| !is_ignored(kind.as_raw_value())).map(|kind| {
        let mut arrivals = signal(kind)?;
        Ok(stream::poll_fn(move |cx| arrivals.poll_recv(cx)).map(move |()| kind.as_raw_value()))
    });
    let heeded = heeded.collect::<io::Result<Vec<_>>>()?;
    Ok(stream::select_all(heeded).chain(stream::pending()).boxed())
}

/// Also says whether a signal asked it to end.
async fn run(
    command: Passthrough,
    job: Option<&Job>,
    signals: &mut BoxStream<'_, i32>,
) -> Result<(Passed, bool)> {
    let (control, orders) = Control::new()?;
    let mut running = spawn_blocking(move || command.run(orders));
    let mut attending = std::pin::pin!(async {
        match job {
            Some(job) => job.attend(&control).await,
            None => pending().await,
        }
    });
    let mut was_signalled = false;
    loop {
        tokio::select! {
            passed = &mut running => return Ok((passed?, was_signalled)),
            Some(signal) = signals.next() => {
                was_signalled |= INTERRUPTIONS.contains(&signal);
                control.pass_on(signal);
            }
            never = &mut attending => match never {},
        }
    }
}

impl Job {
    /// This starts no local stack.
    fn named(id: &str, globals: &Globals) -> Result<Self> {
        let prefix = id
            .trim()
            .parse()
            .ok()
            .with_context(|| format!("--job must be a job's id, and is {id:?}"))?;
        let client = match globals.remote() {
            Some(remote) => match &remote.token_file {
                Some(file) => remote.client("")?.awaiting_token_file(file),
                None => {
                    globals.remote_client()?.context("set WAKELINE_TOKEN or WAKELINE_TOKEN_FILE")?
                }
            },
            None => globals.running_client().ok().context("WAKELINE_URL is not set")?,
        };
        Ok(Self { client, prefix, id: OnceCell::new() })
    }

    async fn id(&self) -> Result<JobId, Error> {
        let find = async || match self.prefix.to_string().parse() {
            Ok(whole) => Ok(whole),
            Err(_) => {
                ids::the_one("job", &self.prefix, ids::jobs(&self.client, &self.prefix).await?)
                    .map_err(|why| Error::Settings(why.to_string()))
            }
        };
        self.id.get_or_try_init(find).await.copied()
    }

    async fn renew_within(&self, time: Duration) -> Result<Receipt> {
        let renew = async { self.client.report_job(JobEvent::started(self.id().await?)).await };
        let answer = timeout(time, renew).await;
        Ok(answer.context("Wakeline does not answer")??)
    }

    async fn begin(&self) -> Option<Receipt> {
        let answer = self.renew_within(FIRST_REPORT).await;
        let goes_on =
            |words: String| note(format!("wakeline: {words}; the command runs all the same"));
        let receipt = answer.inspect_err(|error| goes_on(error.to_string())).ok()?;
        if receipt.state.is_final() && receipt.state != JobState::Lost {
            goes_on(format!(
                "the job has ended as {}, so this run will wake nobody",
                receipt.state
            ));
        }
        Some(receipt)
    }

    /// Keeps the lease, and passes on a stop.
    async fn attend(&self, control: &Control) -> Infallible {
        let mut stop = Some(|| {
            note("wakeline: the job was asked to stop");
            control.stop();
        });
        let (mut had_ended, mut was_renewed) = (false, false);
        loop {
            let receipt = match self.renew_within(RENEW_EVERY).await {
                Ok(receipt) => receipt,
                Err(error) => {
                    if std::mem::take(&mut was_renewed) {
                        note(format!("wakeline: {error}; trying again while the command runs"));
                    }
                    sleep(RETRY_AFTER).await;
                    continue;
                }
            };
            was_renewed = true;
            // A stop that ended an earlier run of this job is not for this one.
            had_ended |= receipt.state.is_final() && receipt.state != JobState::Lost;
            if receipt.stop_requested
                && !had_ended
                && let Some(stop) = stop.take()
            {
                stop();
            }
            _ = timeout(RENEW_EVERY, self.needs_attention(receipt.stop_requested)).await;
        }
    }

    /// Returns at a new stop, or when half of a short lease has gone by.
    async fn needs_attention(&self, knows_of_stop: bool) {
        if let Some(&id) = self.id.get()
            && let Ok(changes) = self.client.watch_job(id).await
        {
            let mut changes = std::pin::pin!(changes);
            while let Some(Ok(job)) = changes.next().await {
                if job.state.is_final() {
                    return pending().await;
                } else if job.state == JobState::Recovering
                    || job.stop_requested_at.is_some() && !knows_of_stop
                {
                    return;
                }
            }
        }
        sleep(RETRY_AFTER).await;
    }

    async fn report(&self, Passed { outcome, evidence, log, .. }: Passed, patience: Duration) {
        let job = short(&self.prefix);
        let send = async || {
            let end = JobEvent::ended(self.id().await?, outcome.clone(), evidence.clone());
            self.client.report_job_with_log(end, &log).await
        };
        let answer = match through_an_outage(&self.client, patience, send).await {
            Ok(answer) => answer,
            Err(error) => return note(format!("wakeline: the result was not reported: {error}")),
        };
        let remark = match (answer.receipt.disposition, answer.receipt.state) {
            (Disposition::Fenced, _) => {
                format!("job {job} has a runner, and only that can report on it")
            }
            (Disposition::Noted, state) if state != JobState::Lost => {
                format!("job {job} had already ended as {state}, so this result wakes nobody")
            }
            _ => answer.notice,
        };
        if !remark.is_empty() {
            note(format!("wakeline: {remark}"));
        }
    }
}
