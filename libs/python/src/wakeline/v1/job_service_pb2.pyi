from google.protobuf import duration_pb2 as _duration_pb2
from wakeline.v1 import continuation_pb2 as _continuation_pb2
from wakeline.v1 import job_pb2 as _job_pb2
from wakeline.v1 import runner_service_pb2 as _runner_service_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Disposition(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DISPOSITION_UNSPECIFIED: _ClassVar[Disposition]
    DISPOSITION_RECORDED: _ClassVar[Disposition]
    DISPOSITION_STALE: _ClassVar[Disposition]
    DISPOSITION_NOTED: _ClassVar[Disposition]
    DISPOSITION_FENCED: _ClassVar[Disposition]
DISPOSITION_UNSPECIFIED: Disposition
DISPOSITION_RECORDED: Disposition
DISPOSITION_STALE: Disposition
DISPOSITION_NOTED: Disposition
DISPOSITION_FENCED: Disposition

class CreateJobRequest(_message.Message):
    __slots__ = ("key", "label", "command", "fingerprint", "job_id", "execution_id", "runner_id", "continuations", "lease", "deadline", "folder")
    KEY_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_ID_FIELD_NUMBER: _ClassVar[int]
    RUNNER_ID_FIELD_NUMBER: _ClassVar[int]
    CONTINUATIONS_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    DEADLINE_FIELD_NUMBER: _ClassVar[int]
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    key: str
    label: str
    command: str
    fingerprint: bytes
    job_id: str
    execution_id: str
    runner_id: str
    continuations: _containers.RepeatedCompositeFieldContainer[_continuation_pb2.ContinuationSpec]
    lease: _duration_pb2.Duration
    deadline: _duration_pb2.Duration
    folder: str
    def __init__(self, key: _Optional[str] = ..., label: _Optional[str] = ..., command: _Optional[str] = ..., fingerprint: _Optional[bytes] = ..., job_id: _Optional[str] = ..., execution_id: _Optional[str] = ..., runner_id: _Optional[str] = ..., continuations: _Optional[_Iterable[_Union[_continuation_pb2.ContinuationSpec, _Mapping]]] = ..., lease: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., deadline: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., folder: _Optional[str] = ...) -> None: ...

class CreateJobResponse(_message.Message):
    __slots__ = ("job", "created", "registrations")
    JOB_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    REGISTRATIONS_FIELD_NUMBER: _ClassVar[int]
    job: _job_pb2.Job
    created: bool
    registrations: _containers.RepeatedCompositeFieldContainer[Registration]
    def __init__(self, job: _Optional[_Union[_job_pb2.Job, _Mapping]] = ..., created: bool = ..., registrations: _Optional[_Iterable[_Union[Registration, _Mapping]]] = ...) -> None: ...

class Registration(_message.Message):
    __slots__ = ("continuation_id", "state", "created", "spec")
    CONTINUATION_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    continuation_id: str
    state: _continuation_pb2.ContinuationState
    created: bool
    spec: _continuation_pb2.ContinuationSpec
    def __init__(self, continuation_id: _Optional[str] = ..., state: _Optional[_Union[_continuation_pb2.ContinuationState, str]] = ..., created: bool = ..., spec: _Optional[_Union[_continuation_pb2.ContinuationSpec, _Mapping]] = ...) -> None: ...

class RegisterContinuationRequest(_message.Message):
    __slots__ = ("job_id", "continuation")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    CONTINUATION_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    continuation: _continuation_pb2.ContinuationSpec
    def __init__(self, job_id: _Optional[str] = ..., continuation: _Optional[_Union[_continuation_pb2.ContinuationSpec, _Mapping]] = ...) -> None: ...

class RegisterContinuationResponse(_message.Message):
    __slots__ = ("registration",)
    REGISTRATION_FIELD_NUMBER: _ClassVar[int]
    registration: Registration
    def __init__(self, registration: _Optional[_Union[Registration, _Mapping]] = ...) -> None: ...

class JobEvent(_message.Message):
    __slots__ = ("job_id", "execution_id", "sequence", "started", "ended", "checked_in", "runner")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    STARTED_FIELD_NUMBER: _ClassVar[int]
    ENDED_FIELD_NUMBER: _ClassVar[int]
    CHECKED_IN_FIELD_NUMBER: _ClassVar[int]
    RUNNER_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    execution_id: str
    sequence: int
    started: JobStarted
    ended: JobEnded
    checked_in: JobCheckedIn
    runner: _runner_service_pb2.RunnerInstance
    def __init__(self, job_id: _Optional[str] = ..., execution_id: _Optional[str] = ..., sequence: _Optional[int] = ..., started: _Optional[_Union[JobStarted, _Mapping]] = ..., ended: _Optional[_Union[JobEnded, _Mapping]] = ..., checked_in: _Optional[_Union[JobCheckedIn, _Mapping]] = ..., runner: _Optional[_Union[_runner_service_pb2.RunnerInstance, _Mapping]] = ...) -> None: ...

class JobStarted(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class JobEnded(_message.Message):
    __slots__ = ("outcome", "evidence")
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    outcome: _job_pb2.Outcome
    evidence: _job_pb2.Evidence
    def __init__(self, outcome: _Optional[_Union[_job_pb2.Outcome, _Mapping]] = ..., evidence: _Optional[_Union[_job_pb2.Evidence, _Mapping]] = ...) -> None: ...

class JobCheckedIn(_message.Message):
    __slots__ = ("kind", "detail", "duration", "evidence")
    KIND_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    kind: _job_pb2.NewsKind
    detail: str
    duration: _duration_pb2.Duration
    evidence: _job_pb2.Evidence
    def __init__(self, kind: _Optional[_Union[_job_pb2.NewsKind, str]] = ..., detail: _Optional[str] = ..., duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., evidence: _Optional[_Union[_job_pb2.Evidence, _Mapping]] = ...) -> None: ...

class Receipt(_message.Message):
    __slots__ = ("disposition", "state", "stop_requested")
    DISPOSITION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STOP_REQUESTED_FIELD_NUMBER: _ClassVar[int]
    disposition: Disposition
    state: _job_pb2.JobState
    stop_requested: bool
    def __init__(self, disposition: _Optional[_Union[Disposition, str]] = ..., state: _Optional[_Union[_job_pb2.JobState, str]] = ..., stop_requested: bool = ...) -> None: ...

class ReportJobRequest(_message.Message):
    __slots__ = ("event",)
    EVENT_FIELD_NUMBER: _ClassVar[int]
    event: JobEvent
    def __init__(self, event: _Optional[_Union[JobEvent, _Mapping]] = ...) -> None: ...

class ReportJobResponse(_message.Message):
    __slots__ = ("receipt",)
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    receipt: Receipt
    def __init__(self, receipt: _Optional[_Union[Receipt, _Mapping]] = ...) -> None: ...

class ReportJobOutputRequest(_message.Message):
    __slots__ = ("event", "stdout", "stderr", "stdout_skipped", "stderr_skipped")
    EVENT_FIELD_NUMBER: _ClassVar[int]
    STDOUT_FIELD_NUMBER: _ClassVar[int]
    STDERR_FIELD_NUMBER: _ClassVar[int]
    STDOUT_SKIPPED_FIELD_NUMBER: _ClassVar[int]
    STDERR_SKIPPED_FIELD_NUMBER: _ClassVar[int]
    event: JobEvent
    stdout: bytes
    stderr: bytes
    stdout_skipped: int
    stderr_skipped: int
    def __init__(self, event: _Optional[_Union[JobEvent, _Mapping]] = ..., stdout: _Optional[bytes] = ..., stderr: _Optional[bytes] = ..., stdout_skipped: _Optional[int] = ..., stderr_skipped: _Optional[int] = ...) -> None: ...

class ReportJobOutputResponse(_message.Message):
    __slots__ = ("receipt", "log_notice")
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    LOG_NOTICE_FIELD_NUMBER: _ClassVar[int]
    receipt: Receipt
    log_notice: str
    def __init__(self, receipt: _Optional[_Union[Receipt, _Mapping]] = ..., log_notice: _Optional[str] = ...) -> None: ...

class GetJobLogRequest(_message.Message):
    __slots__ = ("job_id",)
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    def __init__(self, job_id: _Optional[str] = ...) -> None: ...

class GetJobLogResponse(_message.Message):
    __slots__ = ("piece",)
    PIECE_FIELD_NUMBER: _ClassVar[int]
    piece: _job_pb2.LogPiece
    def __init__(self, piece: _Optional[_Union[_job_pb2.LogPiece, _Mapping]] = ...) -> None: ...

class PurgeJobOutputRequest(_message.Message):
    __slots__ = ("tenant", "job_id")
    TENANT_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    tenant: str
    job_id: str
    def __init__(self, tenant: _Optional[str] = ..., job_id: _Optional[str] = ...) -> None: ...

class PurgeJobOutputResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class PublishJobEventsRequest(_message.Message):
    __slots__ = ("events",)
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[JobEvent]
    def __init__(self, events: _Optional[_Iterable[_Union[JobEvent, _Mapping]]] = ...) -> None: ...

class PublishJobEventsResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[EventResult]
    def __init__(self, results: _Optional[_Iterable[_Union[EventResult, _Mapping]]] = ...) -> None: ...

class EventResult(_message.Message):
    __slots__ = ("receipt", "rejection")
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    REJECTION_FIELD_NUMBER: _ClassVar[int]
    receipt: Receipt
    rejection: Rejection
    def __init__(self, receipt: _Optional[_Union[Receipt, _Mapping]] = ..., rejection: _Optional[_Union[Rejection, _Mapping]] = ...) -> None: ...

class Rejection(_message.Message):
    __slots__ = ("code", "reason", "message", "field")
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    code: int
    reason: str
    message: str
    field: str
    def __init__(self, code: _Optional[int] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ..., field: _Optional[str] = ...) -> None: ...

class GetJobRequest(_message.Message):
    __slots__ = ("job_id",)
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    def __init__(self, job_id: _Optional[str] = ...) -> None: ...

class GetJobResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _job_pb2.Job
    def __init__(self, job: _Optional[_Union[_job_pb2.Job, _Mapping]] = ...) -> None: ...

class ListJobsRequest(_message.Message):
    __slots__ = ("states", "key", "id_prefix", "page_size", "page_token", "open_on_runner_id", "conversation", "text", "label", "folder", "trace_id")
    STATES_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    ID_PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    OPEN_ON_RUNNER_ID_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    states: _containers.RepeatedScalarFieldContainer[_job_pb2.JobState]
    key: str
    id_prefix: str
    page_size: int
    page_token: str
    open_on_runner_id: str
    conversation: _continuation_pb2.Conversation
    text: str
    label: str
    folder: str
    trace_id: str
    def __init__(self, states: _Optional[_Iterable[_Union[_job_pb2.JobState, str]]] = ..., key: _Optional[str] = ..., id_prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., open_on_runner_id: _Optional[str] = ..., conversation: _Optional[_Union[_continuation_pb2.Conversation, _Mapping]] = ..., text: _Optional[str] = ..., label: _Optional[str] = ..., folder: _Optional[str] = ..., trace_id: _Optional[str] = ...) -> None: ...

class ListJobsResponse(_message.Message):
    __slots__ = ("jobs", "next_page_token")
    JOBS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[_job_pb2.Job]
    next_page_token: str
    def __init__(self, jobs: _Optional[_Iterable[_Union[_job_pb2.Job, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class WaitJobRequest(_message.Message):
    __slots__ = ("job_id", "timeout")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    timeout: _duration_pb2.Duration
    def __init__(self, job_id: _Optional[str] = ..., timeout: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class WaitJobResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _job_pb2.Job
    def __init__(self, job: _Optional[_Union[_job_pb2.Job, _Mapping]] = ...) -> None: ...

class WatchJobRequest(_message.Message):
    __slots__ = ("job_id",)
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    def __init__(self, job_id: _Optional[str] = ...) -> None: ...

class WatchJobResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _job_pb2.Job
    def __init__(self, job: _Optional[_Union[_job_pb2.Job, _Mapping]] = ...) -> None: ...

class StopJobRequest(_message.Message):
    __slots__ = ("job_id", "conversation")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    conversation: _continuation_pb2.Conversation
    def __init__(self, job_id: _Optional[str] = ..., conversation: _Optional[_Union[_continuation_pb2.Conversation, _Mapping]] = ...) -> None: ...

class StopJobResponse(_message.Message):
    __slots__ = ("job",)
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: _job_pb2.Job
    def __init__(self, job: _Optional[_Union[_job_pb2.Job, _Mapping]] = ...) -> None: ...

class MarkJobReadRequest(_message.Message):
    __slots__ = ("job_id", "conversation")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    conversation: _continuation_pb2.Conversation
    def __init__(self, job_id: _Optional[str] = ..., conversation: _Optional[_Union[_continuation_pb2.Conversation, _Mapping]] = ...) -> None: ...

class MarkJobReadResponse(_message.Message):
    __slots__ = ("state",)
    STATE_FIELD_NUMBER: _ClassVar[int]
    state: _continuation_pb2.ContinuationState
    def __init__(self, state: _Optional[_Union[_continuation_pb2.ContinuationState, str]] = ...) -> None: ...

class DeferWakeRequest(_message.Message):
    __slots__ = ("job_id", "conversation", "duration")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    conversation: _continuation_pb2.Conversation
    duration: _duration_pb2.Duration
    def __init__(self, job_id: _Optional[str] = ..., conversation: _Optional[_Union[_continuation_pb2.Conversation, _Mapping]] = ..., duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class DeferWakeResponse(_message.Message):
    __slots__ = ("state",)
    STATE_FIELD_NUMBER: _ClassVar[int]
    state: _continuation_pb2.ContinuationState
    def __init__(self, state: _Optional[_Union[_continuation_pb2.ContinuationState, str]] = ...) -> None: ...
