from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from wakeline.v1 import trace_pb2 as _trace_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class NewsKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    NEWS_KIND_UNSPECIFIED: _ClassVar[NewsKind]
    NEWS_KIND_LATE_RESULT: _ClassVar[NewsKind]
    NEWS_KIND_READY: _ClassVar[NewsKind]
    NEWS_KIND_QUIET: _ClassVar[NewsKind]

class JobState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    JOB_STATE_UNSPECIFIED: _ClassVar[JobState]
    JOB_STATE_QUEUED: _ClassVar[JobState]
    JOB_STATE_RUNNING: _ClassVar[JobState]
    JOB_STATE_RECOVERING: _ClassVar[JobState]
    JOB_STATE_SUCCEEDED: _ClassVar[JobState]
    JOB_STATE_FAILED: _ClassVar[JobState]
    JOB_STATE_CANCELLED: _ClassVar[JobState]
    JOB_STATE_TIMED_OUT: _ClassVar[JobState]
    JOB_STATE_LOST: _ClassVar[JobState]
    JOB_STATE_OUTCOME_UNKNOWN: _ClassVar[JobState]
NEWS_KIND_UNSPECIFIED: NewsKind
NEWS_KIND_LATE_RESULT: NewsKind
NEWS_KIND_READY: NewsKind
NEWS_KIND_QUIET: NewsKind
JOB_STATE_UNSPECIFIED: JobState
JOB_STATE_QUEUED: JobState
JOB_STATE_RUNNING: JobState
JOB_STATE_RECOVERING: JobState
JOB_STATE_SUCCEEDED: JobState
JOB_STATE_FAILED: JobState
JOB_STATE_CANCELLED: JobState
JOB_STATE_TIMED_OUT: JobState
JOB_STATE_LOST: JobState
JOB_STATE_OUTCOME_UNKNOWN: JobState

class Job(_message.Message):
    __slots__ = ("job_id", "key", "label", "command", "state", "version", "execution_id", "runner_id", "create_time", "start_time", "end_time", "stop_request_time", "outcome", "evidence", "message", "notes", "trace", "folder", "parent_job_id", "news_kind", "news", "stop_requested_by")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_ID_FIELD_NUMBER: _ClassVar[int]
    RUNNER_ID_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    STOP_REQUEST_TIME_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    PARENT_JOB_ID_FIELD_NUMBER: _ClassVar[int]
    NEWS_KIND_FIELD_NUMBER: _ClassVar[int]
    NEWS_FIELD_NUMBER: _ClassVar[int]
    STOP_REQUESTED_BY_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    key: str
    label: str
    command: str
    state: JobState
    version: int
    execution_id: str
    runner_id: str
    create_time: _timestamp_pb2.Timestamp
    start_time: _timestamp_pb2.Timestamp
    end_time: _timestamp_pb2.Timestamp
    stop_request_time: _timestamp_pb2.Timestamp
    outcome: Outcome
    evidence: Evidence
    message: str
    notes: _containers.RepeatedCompositeFieldContainer[JobNote]
    trace: _trace_pb2.TraceContext
    folder: str
    parent_job_id: str
    news_kind: NewsKind
    news: _containers.RepeatedCompositeFieldContainer[Job]
    stop_requested_by: str
    def __init__(self, job_id: _Optional[str] = ..., key: _Optional[str] = ..., label: _Optional[str] = ..., command: _Optional[str] = ..., state: _Optional[_Union[JobState, str]] = ..., version: _Optional[int] = ..., execution_id: _Optional[str] = ..., runner_id: _Optional[str] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., end_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., stop_request_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., outcome: _Optional[_Union[Outcome, _Mapping]] = ..., evidence: _Optional[_Union[Evidence, _Mapping]] = ..., message: _Optional[str] = ..., notes: _Optional[_Iterable[_Union[JobNote, _Mapping]]] = ..., trace: _Optional[_Union[_trace_pb2.TraceContext, _Mapping]] = ..., folder: _Optional[str] = ..., parent_job_id: _Optional[str] = ..., news_kind: _Optional[_Union[NewsKind, str]] = ..., news: _Optional[_Iterable[_Union[Job, _Mapping]]] = ..., stop_requested_by: _Optional[str] = ...) -> None: ...

class Outcome(_message.Message):
    __slots__ = ("state", "exit_code", "signal", "reason", "detail", "duration")
    STATE_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    SIGNAL_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    DURATION_FIELD_NUMBER: _ClassVar[int]
    state: JobState
    exit_code: int
    signal: int
    reason: str
    detail: str
    duration: _duration_pb2.Duration
    def __init__(self, state: _Optional[_Union[JobState, str]] = ..., exit_code: _Optional[int] = ..., signal: _Optional[int] = ..., reason: _Optional[str] = ..., detail: _Optional[str] = ..., duration: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ...) -> None: ...

class Evidence(_message.Message):
    __slots__ = ("stdout", "stderr", "validations", "artifacts", "excerpt", "log_reader")
    STDOUT_FIELD_NUMBER: _ClassVar[int]
    STDERR_FIELD_NUMBER: _ClassVar[int]
    VALIDATIONS_FIELD_NUMBER: _ClassVar[int]
    ARTIFACTS_FIELD_NUMBER: _ClassVar[int]
    EXCERPT_FIELD_NUMBER: _ClassVar[int]
    LOG_READER_FIELD_NUMBER: _ClassVar[int]
    stdout: Tail
    stderr: Tail
    validations: _containers.RepeatedCompositeFieldContainer[Validation]
    artifacts: _containers.RepeatedCompositeFieldContainer[Artifact]
    excerpt: Excerpt
    log_reader: LogReader
    def __init__(self, stdout: _Optional[_Union[Tail, _Mapping]] = ..., stderr: _Optional[_Union[Tail, _Mapping]] = ..., validations: _Optional[_Iterable[_Union[Validation, _Mapping]]] = ..., artifacts: _Optional[_Iterable[_Union[Artifact, _Mapping]]] = ..., excerpt: _Optional[_Union[Excerpt, _Mapping]] = ..., log_reader: _Optional[_Union[LogReader, _Mapping]] = ...) -> None: ...

class LogReader(_message.Message):
    __slots__ = ("has_tools", "program", "home", "is_copy")
    HAS_TOOLS_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    HOME_FIELD_NUMBER: _ClassVar[int]
    IS_COPY_FIELD_NUMBER: _ClassVar[int]
    has_tools: bool
    program: str
    home: str
    is_copy: bool
    def __init__(self, has_tools: bool = ..., program: _Optional[str] = ..., home: _Optional[str] = ..., is_copy: bool = ...) -> None: ...

class LogPiece(_message.Message):
    __slots__ = ("is_stderr", "offset", "text")
    IS_STDERR_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    is_stderr: bool
    offset: int
    text: bytes
    def __init__(self, is_stderr: bool = ..., offset: _Optional[int] = ..., text: _Optional[bytes] = ...) -> None: ...

class Excerpt(_message.Message):
    __slots__ = ("stdout", "stderr")
    STDOUT_FIELD_NUMBER: _ClassVar[int]
    STDERR_FIELD_NUMBER: _ClassVar[int]
    stdout: _containers.RepeatedCompositeFieldContainer[Passage]
    stderr: _containers.RepeatedCompositeFieldContainer[Passage]
    def __init__(self, stdout: _Optional[_Iterable[_Union[Passage, _Mapping]]] = ..., stderr: _Optional[_Iterable[_Union[Passage, _Mapping]]] = ...) -> None: ...

class Passage(_message.Message):
    __slots__ = ("omitted_lines", "omitted_offset", "offset", "text")
    OMITTED_LINES_FIELD_NUMBER: _ClassVar[int]
    OMITTED_OFFSET_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    omitted_lines: int
    omitted_offset: int
    offset: int
    text: str
    def __init__(self, omitted_lines: _Optional[int] = ..., omitted_offset: _Optional[int] = ..., offset: _Optional[int] = ..., text: _Optional[str] = ...) -> None: ...

class Tail(_message.Message):
    __slots__ = ("text", "omitted_lines", "omitted_bytes")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    OMITTED_LINES_FIELD_NUMBER: _ClassVar[int]
    OMITTED_BYTES_FIELD_NUMBER: _ClassVar[int]
    text: str
    omitted_lines: int
    omitted_bytes: int
    def __init__(self, text: _Optional[str] = ..., omitted_lines: _Optional[int] = ..., omitted_bytes: _Optional[int] = ...) -> None: ...

class Validation(_message.Message):
    __slots__ = ("name", "passed", "failed", "skipped", "failing", "problem", "failures")
    NAME_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    FAILING_FIELD_NUMBER: _ClassVar[int]
    PROBLEM_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    name: str
    passed: int
    failed: int
    skipped: int
    failing: _containers.RepeatedScalarFieldContainer[str]
    problem: str
    failures: _containers.RepeatedCompositeFieldContainer[Failure]
    def __init__(self, name: _Optional[str] = ..., passed: _Optional[int] = ..., failed: _Optional[int] = ..., skipped: _Optional[int] = ..., failing: _Optional[_Iterable[str]] = ..., problem: _Optional[str] = ..., failures: _Optional[_Iterable[_Union[Failure, _Mapping]]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("name", "message", "place")
    NAME_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    PLACE_FIELD_NUMBER: _ClassVar[int]
    name: str
    message: str
    place: str
    def __init__(self, name: _Optional[str] = ..., message: _Optional[str] = ..., place: _Optional[str] = ...) -> None: ...

class Artifact(_message.Message):
    __slots__ = ("uri", "name", "description", "mime_type", "size")
    URI_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    MIME_TYPE_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    uri: str
    name: str
    description: str
    mime_type: str
    size: int
    def __init__(self, uri: _Optional[str] = ..., name: _Optional[str] = ..., description: _Optional[str] = ..., mime_type: _Optional[str] = ..., size: _Optional[int] = ...) -> None: ...

class JobNote(_message.Message):
    __slots__ = ("create_time", "outcome")
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    create_time: _timestamp_pb2.Timestamp
    outcome: Outcome
    def __init__(self, create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., outcome: _Optional[_Union[Outcome, _Mapping]] = ...) -> None: ...

class Envelope(_message.Message):
    __slots__ = ("job_id", "label", "command", "outcome", "evidence", "doubt", "folder", "start_time", "parent_job_id", "news_kind")
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    DOUBT_FIELD_NUMBER: _ClassVar[int]
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    PARENT_JOB_ID_FIELD_NUMBER: _ClassVar[int]
    NEWS_KIND_FIELD_NUMBER: _ClassVar[int]
    job_id: str
    label: str
    command: str
    outcome: Outcome
    evidence: Evidence
    doubt: str
    folder: str
    start_time: _timestamp_pb2.Timestamp
    parent_job_id: str
    news_kind: NewsKind
    def __init__(self, job_id: _Optional[str] = ..., label: _Optional[str] = ..., command: _Optional[str] = ..., outcome: _Optional[_Union[Outcome, _Mapping]] = ..., evidence: _Optional[_Union[Evidence, _Mapping]] = ..., doubt: _Optional[str] = ..., folder: _Optional[str] = ..., start_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., parent_job_id: _Optional[str] = ..., news_kind: _Optional[_Union[NewsKind, str]] = ...) -> None: ...
