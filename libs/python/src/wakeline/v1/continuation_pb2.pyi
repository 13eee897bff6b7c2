from google.protobuf import timestamp_pb2 as _timestamp_pb2
from wakeline.v1 import trace_pb2 as _trace_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ContinuationState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CONTINUATION_STATE_UNSPECIFIED: _ClassVar[ContinuationState]
    CONTINUATION_STATE_WAITING: _ClassVar[ContinuationState]
    CONTINUATION_STATE_PENDING: _ClassVar[ContinuationState]
    CONTINUATION_STATE_CLAIMED: _ClassVar[ContinuationState]
    CONTINUATION_STATE_DELIVERED: _ClassVar[ContinuationState]
    CONTINUATION_STATE_DELIVERY_UNKNOWN: _ClassVar[ContinuationState]
    CONTINUATION_STATE_FAILED: _ClassVar[ContinuationState]
    CONTINUATION_STATE_CANCELLED: _ClassVar[ContinuationState]

class DeliveryState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DELIVERY_STATE_UNSPECIFIED: _ClassVar[DeliveryState]
    DELIVERY_STATE_CLAIMED: _ClassVar[DeliveryState]
    DELIVERY_STATE_UNKNOWN: _ClassVar[DeliveryState]
    DELIVERY_STATE_ACCEPTED: _ClassVar[DeliveryState]
    DELIVERY_STATE_NOT_STARTED: _ClassVar[DeliveryState]

class TurnState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TURN_STATE_UNSPECIFIED: _ClassVar[TurnState]
    TURN_STATE_QUEUED: _ClassVar[TurnState]
    TURN_STATE_STARTED: _ClassVar[TurnState]
    TURN_STATE_FINISHED: _ClassVar[TurnState]
    TURN_STATE_ERRORED: _ClassVar[TurnState]
CONTINUATION_STATE_UNSPECIFIED: ContinuationState
CONTINUATION_STATE_WAITING: ContinuationState
CONTINUATION_STATE_PENDING: ContinuationState
CONTINUATION_STATE_CLAIMED: ContinuationState
CONTINUATION_STATE_DELIVERED: ContinuationState
CONTINUATION_STATE_DELIVERY_UNKNOWN: ContinuationState
CONTINUATION_STATE_FAILED: ContinuationState
CONTINUATION_STATE_CANCELLED: ContinuationState
DELIVERY_STATE_UNSPECIFIED: DeliveryState
DELIVERY_STATE_CLAIMED: DeliveryState
DELIVERY_STATE_UNKNOWN: DeliveryState
DELIVERY_STATE_ACCEPTED: DeliveryState
DELIVERY_STATE_NOT_STARTED: DeliveryState
TURN_STATE_UNSPECIFIED: TurnState
TURN_STATE_QUEUED: TurnState
TURN_STATE_STARTED: TurnState
TURN_STATE_FINISHED: TurnState
TURN_STATE_ERRORED: TurnState

class Conversation(_message.Message):
    __slots__ = ("host", "conversation_id")
    HOST_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_ID_FIELD_NUMBER: _ClassVar[int]
    host: str
    conversation_id: str
    def __init__(self, host: _Optional[str] = ..., conversation_id: _Optional[str] = ...) -> None: ...

class ContinuationSpec(_message.Message):
    __slots__ = ("conversation", "only_on_failure", "record_only", "group", "fail_fast")
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    ONLY_ON_FAILURE_FIELD_NUMBER: _ClassVar[int]
    RECORD_ONLY_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    FAIL_FAST_FIELD_NUMBER: _ClassVar[int]
    conversation: Conversation
    only_on_failure: bool
    record_only: bool
    group: str
    fail_fast: bool
    def __init__(self, conversation: _Optional[_Union[Conversation, _Mapping]] = ..., only_on_failure: bool = ..., record_only: bool = ..., group: _Optional[str] = ..., fail_fast: bool = ...) -> None: ...

class Continuation(_message.Message):
    __slots__ = ("continuation_id", "job_id", "conversation", "only_on_failure", "state", "reason", "detail", "cancel_requested", "registered_by", "job_version", "create_time", "update_time", "due_time", "attempts", "record_only", "ready_time", "trace", "group", "fail_fast")
    CONTINUATION_ID_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    ONLY_ON_FAILURE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    CANCEL_REQUESTED_FIELD_NUMBER: _ClassVar[int]
    REGISTERED_BY_FIELD_NUMBER: _ClassVar[int]
    JOB_VERSION_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    UPDATE_TIME_FIELD_NUMBER: _ClassVar[int]
    DUE_TIME_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    RECORD_ONLY_FIELD_NUMBER: _ClassVar[int]
    READY_TIME_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    FAIL_FAST_FIELD_NUMBER: _ClassVar[int]
    continuation_id: str
    job_id: str
    conversation: Conversation
    only_on_failure: bool
    state: ContinuationState
    reason: str
    detail: str
    cancel_requested: bool
    registered_by: str
    job_version: int
    create_time: _timestamp_pb2.Timestamp
    update_time: _timestamp_pb2.Timestamp
    due_time: _timestamp_pb2.Timestamp
    attempts: _containers.RepeatedCompositeFieldContainer[Attempt]
    record_only: bool
    ready_time: _timestamp_pb2.Timestamp
    trace: _trace_pb2.TraceContext
    group: str
    fail_fast: bool
    def __init__(self, continuation_id: _Optional[str] = ..., job_id: _Optional[str] = ..., conversation: _Optional[_Union[Conversation, _Mapping]] = ..., only_on_failure: bool = ..., state: _Optional[_Union[ContinuationState, str]] = ..., reason: _Optional[str] = ..., detail: _Optional[str] = ..., cancel_requested: bool = ..., registered_by: _Optional[str] = ..., job_version: _Optional[int] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., update_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., due_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., attempts: _Optional[_Iterable[_Union[Attempt, _Mapping]]] = ..., record_only: bool = ..., ready_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., trace: _Optional[_Union[_trace_pb2.TraceContext, _Mapping]] = ..., group: _Optional[str] = ..., fail_fast: bool = ...) -> None: ...

class Attempt(_message.Message):
    __slots__ = ("delivery_id", "state", "reason", "detail", "adapter", "capability_revision", "claim_time", "settle_time", "turn", "resolved_by", "turn_change_time")
    DELIVERY_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    ADAPTER_FIELD_NUMBER: _ClassVar[int]
    CAPABILITY_REVISION_FIELD_NUMBER: _ClassVar[int]
    CLAIM_TIME_FIELD_NUMBER: _ClassVar[int]
    SETTLE_TIME_FIELD_NUMBER: _ClassVar[int]
    TURN_FIELD_NUMBER: _ClassVar[int]
    RESOLVED_BY_FIELD_NUMBER: _ClassVar[int]
    TURN_CHANGE_TIME_FIELD_NUMBER: _ClassVar[int]
    delivery_id: str
    state: DeliveryState
    reason: str
    detail: str
    adapter: str
    capability_revision: int
    claim_time: _timestamp_pb2.Timestamp
    settle_time: _timestamp_pb2.Timestamp
    turn: Turn
    resolved_by: str
    turn_change_time: _timestamp_pb2.Timestamp
    def __init__(self, delivery_id: _Optional[str] = ..., state: _Optional[_Union[DeliveryState, str]] = ..., reason: _Optional[str] = ..., detail: _Optional[str] = ..., adapter: _Optional[str] = ..., capability_revision: _Optional[int] = ..., claim_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., settle_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., turn: _Optional[_Union[Turn, _Mapping]] = ..., resolved_by: _Optional[str] = ..., turn_change_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Turn(_message.Message):
    __slots__ = ("state", "detail")
    STATE_FIELD_NUMBER: _ClassVar[int]
    DETAIL_FIELD_NUMBER: _ClassVar[int]
    state: TurnState
    detail: str
    def __init__(self, state: _Optional[_Union[TurnState, str]] = ..., detail: _Optional[str] = ...) -> None: ...
