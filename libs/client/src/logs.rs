//! Calls about the copy of a job's log.

use futures::stream;
use wakeline_proto::{required, v1};

use crate::{Client, Code, Error, JobEvent, JobId, LogCopy, LogReceipt, Tenant};

const PIECE_BYTES: usize = 1 << 20;

impl Client {
    /// Reports a job's end along with its stdout and stderr, which [`Self::job_log`] can then read from
    /// any machine. If the service can be reached and the log cannot be sent, the end goes without it.
    pub async fn report_job_with_log(
        &self,
        end: JobEvent,
        log: &[LogCopy; 2],
    ) -> Result<LogReceipt, Error> {
        let may_be_the_log = |error: &Error| {
            use Code::*;
            error.is_retryable() || matches!(error.code(), Some(Internal | Unimplemented | Unknown))
        };
        match self.send_log(end.clone(), log).await {
            Err(error) if may_be_the_log(&error) => _ = self.job(end.job_id).await?,
            answer => return answer,
        }
        // That failure may have been the last moment of an outage.
        match self.send_log(end.clone(), log).await {
            Err(error) if may_be_the_log(&error) => {
                let notice = format!("the log could not be sent: {error}");
                Ok(LogReceipt { receipt: self.report_job(end).await?, notice })
            }
            answer => answer,
        }
    }

    async fn send_log(&self, end: JobEvent, log: &[LogCopy; 2]) -> Result<LogReceipt, Error> {
        let stdout = pieces(&log[0]).into_iter().map(|(stdout_skipped, stdout)| {
            v1::ReportJobOutputRequest { stdout, stdout_skipped, ..Default::default() }
        });
        let stderr = pieces(&log[1]).into_iter().map(|(stderr_skipped, stderr)| {
            v1::ReportJobOutputRequest { stderr, stderr_skipped, ..Default::default() }
        });
        let last = v1::ReportJobOutputRequest { event: Some(end.into()), ..Default::default() };
        let requests =
            self.request(stream::iter(Vec::from_iter(stdout.chain(stderr).chain([last]))));
        let response = self.job_service().report_job_output(requests).await?.into_inner();
        Ok(LogReceipt {
            receipt: required(response.receipt, "receipt")?,
            notice: response.log_notice,
        })
    }

    /// The service's copy of a job's stdout and stderr, cleaned and redacted, if it has one.
    pub async fn job_log(&self, id: JobId) -> Result<Option<[LogCopy; 2]>, Error> {
        let request = self.request(v1::GetJobLogRequest { job_id: id.to_string() });
        let mut responses = match self.job_service().get_job_log(request).await.map_err(Error::from)
        {
            Err(error) if error.reason() == Some("LOG_NOT_FOUND") => return Ok(None),
            answer => answer?.into_inner(),
        };
        let mut log = <[LogCopy; 2]>::default();
        while let Some(response) = responses.message().await? {
            let v1::LogPiece { is_stderr, offset, text } = response.piece.unwrap_or_default();
            let stream = &mut log[usize::from(is_stderr)];
            stream.skip(offset.saturating_sub(stream.total()));
            stream.push(&text);
        }
        Ok(Some(log))
    }

    /// Deletes the output of a job that has ended, as after a leak. It needs the admin scope.
    pub async fn purge_job_output(&self, tenant: Option<&Tenant>, id: JobId) -> Result<(), Error> {
        let tenant = tenant.map(Tenant::to_string).unwrap_or_default();
        let request = self.request(v1::PurgeJobOutputRequest { tenant, job_id: id.to_string() });
        Ok(self.job_service().purge_job_output(request).await.map(drop)?)
    }
}

/// Each with the number of bytes that are skipped before it.
fn pieces(stream: &LogCopy) -> Vec<(u64, Vec<u8>)> {
    let (mut pieces, mut sent) = (Vec::new(), 0);
    for (offset, bytes) in stream.stretches() {
        let mut skipped = offset - sent;
        pieces
            .extend(bytes.chunks(PIECE_BYTES).map(|it| (std::mem::take(&mut skipped), it.into())));
        sent = offset + bytes.len() as u64;
    }
    pieces
}
