//! A job's end that comes with its output, of which the evidence and a bounded copy are kept.

use std::time::Duration;

use tokio::time::timeout;
use tonic::{Status, Streaming};
use wakeline_domain::{Change, Evidence, JobEvent, LogCopy, limits};
use wakeline_evidence::{OutputBuffer, Secrets, evidence_of};
use wakeline_proto::{BadField, required, v1::ReportJobOutputRequest};
use wakeline_server::{Caller, OrStatus};
use wakeline_store::Database;

use crate::jobs::{
    logs::{self, Kept},
    record::Report,
};

/// Others get the thread after each piece of this size.
const PIECE_BYTES: usize = 64 * 1024;
/// A caller that has gone quiet gives up its place among the tenant's open calls.
const PATIENCE: Duration = Duration::from_secs(60);
/// After this the wake goes without its log.
const TIME_FOR_THE_LOG: Duration = Duration::from_secs(10);
/// Far past any real stream, and far from overflowing an offset.
const LONGEST_STREAM: u64 = 1 << 60;

/// The report, and what its sender should know of the log.
pub async fn report(
    database: &Database,
    caller: &Caller,
    requests: Streaming<ReportJobOutputRequest>,
) -> Result<(Report, String), Status> {
    let (event, copies) = receive(requests).await?;
    let (job, execution_id) = ((caller.tenant.clone(), event.job_id), event.execution_id.clone());
    let mut report = Report::new(caller, event)?;
    let cuts = Vec::from_iter(["stdout", "stderr"].into_iter().zip(&copies).filter_map(cut));
    if copies.iter().all(|copy| copy.total() == 0) {
        return Ok((report, String::new()));
    }
    // First, so that the wake points only at a log that is there.
    let kept = timeout(TIME_FOR_THE_LOG, logs::keep(database, &job, execution_id.as_ref(), copies));
    let notice = match kept.await.ok().transpose().or_status()? {
        Some(Kept::Yes) => {
            report.point_at_the_copy();
            cuts.join("; ")
        }
        Some(Kept::NotWanted) => String::new(),
        Some(Kept::OverQuota { mib }) => {
            format!(
                "the log was not kept, because the tenant's logs would pass its quota of {mib} MiB"
            )
        }
        None => "the log was not kept, because storing it took too long".into(),
    };
    Ok((report, notice))
}

fn cut((name, copy): (&str, &LogCopy)) -> Option<String> {
    let (head, tail) = (limits::LOG_HEAD_BYTES >> 20, limits::LOG_TAIL_BYTES >> 20);
    let (missing, total) = (copy.missing(), copy.total());
    (missing > 0).then(|| {
        format!(
            "{missing} of the {total} bytes of {name} were not kept, since a log holds only a \
             stream's first {head} MiB and last {tail} MiB"
        )
    })
}

async fn receive(
    mut requests: Streaming<ReportJobOutputRequest>,
) -> Result<(JobEvent, [LogCopy; 2]), Status> {
    let mut outputs = [(); 2].map(|()| OutputBuffer::new(&Secrets::default()));
    let mut copies = <[LogCopy; 2]>::default();
    // The event comes last because a caller that cancels can look like one that has finished.
    let mut event = None;
    while event.is_none()
        && let Some(request) = next(&mut requests).await?
    {
        let pieces = [
            ("stdout_skipped", request.stdout_skipped, request.stdout),
            ("stderr_skipped", request.stderr_skipped, request.stderr),
        ];
        for ((output, copy), (field, skipped, bytes)) in
            outputs.iter_mut().zip(&mut copies).zip(pieces)
        {
            copy.skip(skipped);
            if copy.total() > LONGEST_STREAM {
                return Err(BadField::new(field, "is more than any stream holds")).or_status();
            } else if skipped > 0 {
                output.skip_to(copy.total(), skipped);
            }
            for piece in bytes.chunks(PIECE_BYTES) {
                output.push(piece);
                copy.push(piece);
                tokio::task::yield_now().await;
            }
        }
        event = request.event;
    }
    let mut event: JobEvent = required(event, "event").or_status()?;
    let Change::Ended(outcome, evidence) = &mut event.change else {
        return Err(BadField::new("event", "must be a job's end")).or_status();
    };
    if evidence.stdout.text.is_empty() && evidence.stderr.text.is_empty() {
        let Evidence { stdout, stderr, excerpt, .. } = evidence_of(outputs, outcome.state);
        (evidence.stdout, evidence.stderr, evidence.excerpt) = (stdout, stderr, excerpt);
    }
    Ok((event, copies))
}

async fn next<T>(requests: &mut Streaming<T>) -> Result<Option<T>, Status> {
    let silence = BadField::new("event", "did not come: the stream was silent for 60 s");
    timeout(PATIENCE, requests.message()).await.or(Err(silence)).or_status()?
}
