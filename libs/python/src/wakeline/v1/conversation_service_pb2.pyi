from google.protobuf import timestamp_pb2 as _timestamp_pb2
from wakeline.v1 import continuation_pb2 as _continuation_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ConversationStatus(_message.Message):
    __slots__ = ("conversation", "pause_time", "budget_return_time", "successor_id", "paused_by", "host_offline")
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    PAUSE_TIME_FIELD_NUMBER: _ClassVar[int]
    BUDGET_RETURN_TIME_FIELD_NUMBER: _ClassVar[int]
    SUCCESSOR_ID_FIELD_NUMBER: _ClassVar[int]
    PAUSED_BY_FIELD_NUMBER: _ClassVar[int]
    HOST_OFFLINE_FIELD_NUMBER: _ClassVar[int]
    conversation: _continuation_pb2.Conversation
    pause_time: _timestamp_pb2.Timestamp
    budget_return_time: _timestamp_pb2.Timestamp
    successor_id: str
    paused_by: str
    host_offline: bool
    def __init__(self, conversation: _Optional[_Union[_continuation_pb2.Conversation, _Mapping]] = ..., pause_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., budget_return_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., successor_id: _Optional[str] = ..., paused_by: _Optional[str] = ..., host_offline: bool = ...) -> None: ...

class GetConversationRequest(_message.Message):
    __slots__ = ("conversation",)
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    conversation: _continuation_pb2.Conversation
    def __init__(self, conversation: _Optional[_Union[_continuation_pb2.Conversation, _Mapping]] = ...) -> None: ...

class GetConversationResponse(_message.Message):
    __slots__ = ("status",)
    STATUS_FIELD_NUMBER: _ClassVar[int]
    status: ConversationStatus
    def __init__(self, status: _Optional[_Union[ConversationStatus, _Mapping]] = ...) -> None: ...

class FindConversationsRequest(_message.Message):
    __slots__ = ("id_prefix",)
    ID_PREFIX_FIELD_NUMBER: _ClassVar[int]
    id_prefix: str
    def __init__(self, id_prefix: _Optional[str] = ...) -> None: ...

class FindConversationsResponse(_message.Message):
    __slots__ = ("statuses",)
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    statuses: _containers.RepeatedCompositeFieldContainer[ConversationStatus]
    def __init__(self, statuses: _Optional[_Iterable[_Union[ConversationStatus, _Mapping]]] = ...) -> None: ...

class PauseConversationRequest(_message.Message):
    __slots__ = ("conversation",)
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    conversation: _continuation_pb2.Conversation
    def __init__(self, conversation: _Optional[_Union[_continuation_pb2.Conversation, _Mapping]] = ...) -> None: ...

class PauseConversationResponse(_message.Message):
    __slots__ = ("status",)
    STATUS_FIELD_NUMBER: _ClassVar[int]
    status: ConversationStatus
    def __init__(self, status: _Optional[_Union[ConversationStatus, _Mapping]] = ...) -> None: ...

class ResumeConversationRequest(_message.Message):
    __slots__ = ("conversation",)
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    conversation: _continuation_pb2.Conversation
    def __init__(self, conversation: _Optional[_Union[_continuation_pb2.Conversation, _Mapping]] = ...) -> None: ...

class ResumeConversationResponse(_message.Message):
    __slots__ = ("status",)
    STATUS_FIELD_NUMBER: _ClassVar[int]
    status: ConversationStatus
    def __init__(self, status: _Optional[_Union[ConversationStatus, _Mapping]] = ...) -> None: ...

class ResetConversationRequest(_message.Message):
    __slots__ = ("conversation",)
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    conversation: _continuation_pb2.Conversation
    def __init__(self, conversation: _Optional[_Union[_continuation_pb2.Conversation, _Mapping]] = ...) -> None: ...

class ResetConversationResponse(_message.Message):
    __slots__ = ("status",)
    STATUS_FIELD_NUMBER: _ClassVar[int]
    status: ConversationStatus
    def __init__(self, status: _Optional[_Union[ConversationStatus, _Mapping]] = ...) -> None: ...

class NameSuccessorRequest(_message.Message):
    __slots__ = ("conversation", "successor_id")
    CONVERSATION_FIELD_NUMBER: _ClassVar[int]
    SUCCESSOR_ID_FIELD_NUMBER: _ClassVar[int]
    conversation: _continuation_pb2.Conversation
    successor_id: str
    def __init__(self, conversation: _Optional[_Union[_continuation_pb2.Conversation, _Mapping]] = ..., successor_id: _Optional[str] = ...) -> None: ...

class NameSuccessorResponse(_message.Message):
    __slots__ = ("status",)
    STATUS_FIELD_NUMBER: _ClassVar[int]
    status: ConversationStatus
    def __init__(self, status: _Optional[_Union[ConversationStatus, _Mapping]] = ...) -> None: ...
