from wakeline.v1 import continuation_pb2 as _continuation_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Resolution(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RESOLUTION_UNSPECIFIED: _ClassVar[Resolution]
    RESOLUTION_DELIVERED: _ClassVar[Resolution]
    RESOLUTION_NOT_DELIVERED: _ClassVar[Resolution]
RESOLUTION_UNSPECIFIED: Resolution
RESOLUTION_DELIVERED: Resolution
RESOLUTION_NOT_DELIVERED: Resolution

class GetContinuationRequest(_message.Message):
    __slots__ = ("continuation_id",)
    CONTINUATION_ID_FIELD_NUMBER: _ClassVar[int]
    continuation_id: str
    def __init__(self, continuation_id: _Optional[str] = ...) -> None: ...

class GetContinuationResponse(_message.Message):
    __slots__ = ("continuation",)
    CONTINUATION_FIELD_NUMBER: _ClassVar[int]
    continuation: _continuation_pb2.Continuation
    def __init__(self, continuation: _Optional[_Union[_continuation_pb2.Continuation, _Mapping]] = ...) -> None: ...

class ListContinuationsRequest(_message.Message):
    __slots__ = ("states", "job_id", "host", "conversation_id", "id_prefix", "page_size", "page_token", "delivery_id_prefix", "trace_id", "only_troubled_turns")
    STATES_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    CONVERSATION_ID_FIELD_NUMBER: _ClassVar[int]
    ID_PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    DELIVERY_ID_PREFIX_FIELD_NUMBER: _ClassVar[int]
    TRACE_ID_FIELD_NUMBER: _ClassVar[int]
    ONLY_TROUBLED_TURNS_FIELD_NUMBER: _ClassVar[int]
    states: _containers.RepeatedScalarFieldContainer[_continuation_pb2.ContinuationState]
    job_id: str
    host: str
    conversation_id: str
    id_prefix: str
    page_size: int
    page_token: str
    delivery_id_prefix: str
    trace_id: str
    only_troubled_turns: bool
    def __init__(self, states: _Optional[_Iterable[_Union[_continuation_pb2.ContinuationState, str]]] = ..., job_id: _Optional[str] = ..., host: _Optional[str] = ..., conversation_id: _Optional[str] = ..., id_prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., delivery_id_prefix: _Optional[str] = ..., trace_id: _Optional[str] = ..., only_troubled_turns: bool = ...) -> None: ...

class ListContinuationsResponse(_message.Message):
    __slots__ = ("continuations", "next_page_token")
    CONTINUATIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    continuations: _containers.RepeatedCompositeFieldContainer[_continuation_pb2.Continuation]
    next_page_token: str
    def __init__(self, continuations: _Optional[_Iterable[_Union[_continuation_pb2.Continuation, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class WatchContinuationRequest(_message.Message):
    __slots__ = ("continuation_id",)
    CONTINUATION_ID_FIELD_NUMBER: _ClassVar[int]
    continuation_id: str
    def __init__(self, continuation_id: _Optional[str] = ...) -> None: ...

class WatchContinuationResponse(_message.Message):
    __slots__ = ("continuation",)
    CONTINUATION_FIELD_NUMBER: _ClassVar[int]
    continuation: _continuation_pb2.Continuation
    def __init__(self, continuation: _Optional[_Union[_continuation_pb2.Continuation, _Mapping]] = ...) -> None: ...

class CancelContinuationRequest(_message.Message):
    __slots__ = ("continuation_id",)
    CONTINUATION_ID_FIELD_NUMBER: _ClassVar[int]
    continuation_id: str
    def __init__(self, continuation_id: _Optional[str] = ...) -> None: ...

class CancelContinuationResponse(_message.Message):
    __slots__ = ("continuation",)
    CONTINUATION_FIELD_NUMBER: _ClassVar[int]
    continuation: _continuation_pb2.Continuation
    def __init__(self, continuation: _Optional[_Union[_continuation_pb2.Continuation, _Mapping]] = ...) -> None: ...

class RetryContinuationRequest(_message.Message):
    __slots__ = ("continuation_id",)
    CONTINUATION_ID_FIELD_NUMBER: _ClassVar[int]
    continuation_id: str
    def __init__(self, continuation_id: _Optional[str] = ...) -> None: ...

class RetryContinuationResponse(_message.Message):
    __slots__ = ("continuation",)
    CONTINUATION_FIELD_NUMBER: _ClassVar[int]
    continuation: _continuation_pb2.Continuation
    def __init__(self, continuation: _Optional[_Union[_continuation_pb2.Continuation, _Mapping]] = ...) -> None: ...

class ResolveDeliveryRequest(_message.Message):
    __slots__ = ("delivery_id", "resolution", "force", "person")
    DELIVERY_ID_FIELD_NUMBER: _ClassVar[int]
    RESOLUTION_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    PERSON_FIELD_NUMBER: _ClassVar[int]
    delivery_id: str
    resolution: Resolution
    force: bool
    person: str
    def __init__(self, delivery_id: _Optional[str] = ..., resolution: _Optional[_Union[Resolution, str]] = ..., force: bool = ..., person: _Optional[str] = ...) -> None: ...

class ResolveDeliveryResponse(_message.Message):
    __slots__ = ("continuation_ids",)
    CONTINUATION_IDS_FIELD_NUMBER: _ClassVar[int]
    continuation_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, continuation_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class GetDeliveryTextRequest(_message.Message):
    __slots__ = ("delivery_id",)
    DELIVERY_ID_FIELD_NUMBER: _ClassVar[int]
    delivery_id: str
    def __init__(self, delivery_id: _Optional[str] = ...) -> None: ...

class GetDeliveryTextResponse(_message.Message):
    __slots__ = ("text", "exact", "continuation_ids")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    EXACT_FIELD_NUMBER: _ClassVar[int]
    CONTINUATION_IDS_FIELD_NUMBER: _ClassVar[int]
    text: str
    exact: bool
    continuation_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, text: _Optional[str] = ..., exact: bool = ..., continuation_ids: _Optional[_Iterable[str]] = ...) -> None: ...
