use wakeline_domain::{
    Artifact, Envelope, Evidence, Excerpt, Failure, LogReader, Passage, Program, Tail, Validation,
};

use crate::{
    field::*,
    job::{from_parent, parent},
    v1,
};

impl From<Tail> for v1::Tail {
    fn from(Tail { text, omitted_lines, omitted_bytes }: Tail) -> Self {
        Self { text, omitted_lines, omitted_bytes }
    }
}

impl From<v1::Tail> for Tail {
    fn from(v1::Tail { text, omitted_lines, omitted_bytes }: v1::Tail) -> Self {
        Self { text, omitted_lines, omitted_bytes }
    }
}

impl From<Passage> for v1::Passage {
    fn from(Passage { omitted_lines, omitted_offset, offset, text }: Passage) -> Self {
        Self { omitted_lines, omitted_offset, offset, text }
    }
}

impl From<v1::Passage> for Passage {
    fn from(v1::Passage { omitted_lines, omitted_offset, offset, text }: v1::Passage) -> Self {
        Self { omitted_lines, omitted_offset, offset, text }
    }
}

impl From<Excerpt> for v1::Excerpt {
    fn from(Excerpt { stdout, stderr }: Excerpt) -> Self {
        Self { stdout: all(stdout), stderr: all(stderr) }
    }
}

impl From<v1::Excerpt> for Excerpt {
    fn from(v1::Excerpt { stdout, stderr }: v1::Excerpt) -> Self {
        Self { stdout: all(stdout), stderr: all(stderr) }
    }
}

impl From<Failure> for v1::Failure {
    fn from(Failure { name, message, place }: Failure) -> Self {
        Self { name, message, place }
    }
}

impl From<v1::Failure> for Failure {
    fn from(v1::Failure { name, message, place }: v1::Failure) -> Self {
        Self { name, message, place }
    }
}

impl From<Validation> for v1::Validation {
    fn from(checks: Validation) -> Self {
        let Validation { name, passed, failed, skipped, failing, problem, failures } = checks;
        Self { name, passed, failed, skipped, failing, problem, failures: all(failures) }
    }
}

impl TryFrom<v1::Validation> for Validation {
    type Error = BadField;

    fn try_from(message: v1::Validation) -> Result<Self, BadField> {
        let v1::Validation { name, passed, failed, skipped, failing, problem, failures } = message;
        Ok(Self { name, passed, failed, skipped, failing, problem, failures: all(failures) })
    }
}

impl From<Artifact> for v1::Artifact {
    fn from(Artifact { uri, name, description, mime_type, size }: Artifact) -> Self {
        Self { uri, name, description, mime_type, size }
    }
}

impl TryFrom<v1::Artifact> for Artifact {
    type Error = BadField;

    fn try_from(message: v1::Artifact) -> Result<Self, BadField> {
        let v1::Artifact { uri, name, description, mime_type, size } = message;
        Ok(Self { uri, name, description, mime_type, size })
    }
}

impl From<LogReader> for v1::LogReader {
    fn from(reader: LogReader) -> Self {
        match reader {
            LogReader::Tools => Self { has_tools: true, ..Self::default() },
            LogReader::Command => Self::default(),
            LogReader::Program(it) => {
                Self { program: it.path().into(), home: it.home().into(), ..Self::default() }
            }
            LogReader::Copy => Self { is_copy: true, ..Self::default() },
        }
    }
}

/// A bad one costs the wake its advice, and not the job its result.
fn log_reader(reader: v1::LogReader) -> Option<LogReader> {
    let v1::LogReader { has_tools, program, home, is_copy } = reader;
    match (has_tools, program.is_empty()) {
        _ if is_copy => Some(LogReader::Copy),
        (true, _) => Some(LogReader::Tools),
        (false, true) => Some(LogReader::Command),
        (false, false) => Program::new(program, home).map(LogReader::Program),
    }
}

impl From<Evidence> for v1::Evidence {
    fn from(evidence: Evidence) -> Self {
        Self {
            stdout: Some(evidence.stdout.into()),
            stderr: Some(evidence.stderr.into()),
            validations: all(evidence.validations),
            artifacts: all(evidence.artifacts),
            excerpt: evidence.excerpt.map(Into::into),
            log_reader: evidence.log_reader.map(Into::into),
        }
    }
}

impl TryFrom<v1::Evidence> for Evidence {
    type Error = BadField;

    fn try_from(message: v1::Evidence) -> Result<Self, BadField> {
        Ok(Self {
            stdout: message.stdout.unwrap_or_default().into(),
            stderr: message.stderr.unwrap_or_default().into(),
            validations: items(message.validations, "validations", usize::MAX)?,
            artifacts: items(message.artifacts, "artifacts", usize::MAX)?,
            excerpt: message.excerpt.map(Into::into),
            log_reader: message.log_reader.and_then(log_reader),
        })
    }
}

impl From<Envelope> for v1::Envelope {
    fn from(envelope: Envelope) -> Self {
        let (parent_job_id, news_kind) = from_parent(envelope.parent);
        Self {
            doubt: envelope.doubt().unwrap_or_default().to_owned(),
            job_id: envelope.job_id.to_string(),
            label: envelope.label,
            command: envelope.command,
            folder: envelope.folder,
            start_time: envelope.started_at.map(from_time),
            parent_job_id,
            news_kind,
            outcome: Some(envelope.outcome.into()),
            evidence: Some(envelope.evidence.into()),
        }
    }
}

impl TryFrom<v1::Envelope> for Envelope {
    type Error = BadField;

    fn try_from(message: v1::Envelope) -> Result<Self, BadField> {
        Ok(Self {
            job_id: parse(&message.job_id, "job_id")?,
            label: message.label,
            command: message.command,
            folder: message.folder,
            started_at: time(message.start_time),
            parent: parent(&message.parent_job_id, message.news_kind)?,
            outcome: required(message.outcome, "outcome")?,
            evidence: required(message.evidence, "evidence")?,
        })
    }
}
