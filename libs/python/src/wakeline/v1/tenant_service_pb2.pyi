from google.protobuf import duration_pb2 as _duration_pb2
from google.protobuf import timestamp_pb2 as _timestamp_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Scope(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SCOPE_UNSPECIFIED: _ClassVar[Scope]
    SCOPE_RUNNER: _ClassVar[Scope]
    SCOPE_WAKE: _ClassVar[Scope]
    SCOPE_HOST: _ClassVar[Scope]
    SCOPE_RUNTIME: _ClassVar[Scope]
    SCOPE_READ: _ClassVar[Scope]
    SCOPE_ADMIN: _ClassVar[Scope]
SCOPE_UNSPECIFIED: Scope
SCOPE_RUNNER: Scope
SCOPE_WAKE: Scope
SCOPE_HOST: Scope
SCOPE_RUNTIME: Scope
SCOPE_READ: Scope
SCOPE_ADMIN: Scope

class Rights(_message.Message):
    __slots__ = ("scopes", "hosts", "job_id")
    SCOPES_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    scopes: _containers.RepeatedScalarFieldContainer[Scope]
    hosts: _containers.RepeatedScalarFieldContainer[str]
    job_id: str
    def __init__(self, scopes: _Optional[_Iterable[_Union[Scope, str]]] = ..., hosts: _Optional[_Iterable[str]] = ..., job_id: _Optional[str] = ...) -> None: ...

class Token(_message.Message):
    __slots__ = ("token_id", "tenant", "name", "rights", "parent_token_id", "created_by", "create_time", "expire_time", "revoke_time")
    TOKEN_ID_FIELD_NUMBER: _ClassVar[int]
    TENANT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RIGHTS_FIELD_NUMBER: _ClassVar[int]
    PARENT_TOKEN_ID_FIELD_NUMBER: _ClassVar[int]
    CREATED_BY_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    REVOKE_TIME_FIELD_NUMBER: _ClassVar[int]
    token_id: str
    tenant: str
    name: str
    rights: Rights
    parent_token_id: str
    created_by: str
    create_time: _timestamp_pb2.Timestamp
    expire_time: _timestamp_pb2.Timestamp
    revoke_time: _timestamp_pb2.Timestamp
    def __init__(self, token_id: _Optional[str] = ..., tenant: _Optional[str] = ..., name: _Optional[str] = ..., rights: _Optional[_Union[Rights, _Mapping]] = ..., parent_token_id: _Optional[str] = ..., created_by: _Optional[str] = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., expire_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., revoke_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class CreateTokenRequest(_message.Message):
    __slots__ = ("tenant", "name", "rights", "life", "as_code")
    TENANT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RIGHTS_FIELD_NUMBER: _ClassVar[int]
    LIFE_FIELD_NUMBER: _ClassVar[int]
    AS_CODE_FIELD_NUMBER: _ClassVar[int]
    tenant: str
    name: str
    rights: Rights
    life: _duration_pb2.Duration
    as_code: bool
    def __init__(self, tenant: _Optional[str] = ..., name: _Optional[str] = ..., rights: _Optional[_Union[Rights, _Mapping]] = ..., life: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., as_code: bool = ...) -> None: ...

class CreateTokenResponse(_message.Message):
    __slots__ = ("token", "secret")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    token: Token
    secret: str
    def __init__(self, token: _Optional[_Union[Token, _Mapping]] = ..., secret: _Optional[str] = ...) -> None: ...

class RedeemCodeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RedeemCodeResponse(_message.Message):
    __slots__ = ("secret",)
    SECRET_FIELD_NUMBER: _ClassVar[int]
    secret: str
    def __init__(self, secret: _Optional[str] = ...) -> None: ...

class ListTokensRequest(_message.Message):
    __slots__ = ("tenant", "id_prefix", "page_size", "page_token")
    TENANT_FIELD_NUMBER: _ClassVar[int]
    ID_PREFIX_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    tenant: str
    id_prefix: str
    page_size: int
    page_token: str
    def __init__(self, tenant: _Optional[str] = ..., id_prefix: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListTokensResponse(_message.Message):
    __slots__ = ("tokens", "next_page_token")
    TOKENS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    tokens: _containers.RepeatedCompositeFieldContainer[Token]
    next_page_token: str
    def __init__(self, tokens: _Optional[_Iterable[_Union[Token, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class RevokeTokenRequest(_message.Message):
    __slots__ = ("tenant", "token_id", "with_descendants")
    TENANT_FIELD_NUMBER: _ClassVar[int]
    TOKEN_ID_FIELD_NUMBER: _ClassVar[int]
    WITH_DESCENDANTS_FIELD_NUMBER: _ClassVar[int]
    tenant: str
    token_id: str
    with_descendants: bool
    def __init__(self, tenant: _Optional[str] = ..., token_id: _Optional[str] = ..., with_descendants: bool = ...) -> None: ...

class RevokeTokenResponse(_message.Message):
    __slots__ = ("token", "descendants", "descendant_count")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    DESCENDANTS_FIELD_NUMBER: _ClassVar[int]
    DESCENDANT_COUNT_FIELD_NUMBER: _ClassVar[int]
    token: Token
    descendants: _containers.RepeatedCompositeFieldContainer[Token]
    descendant_count: int
    def __init__(self, token: _Optional[_Union[Token, _Mapping]] = ..., descendants: _Optional[_Iterable[_Union[Token, _Mapping]]] = ..., descendant_count: _Optional[int] = ...) -> None: ...

class Limit(_message.Message):
    __slots__ = ("most",)
    MOST_FIELD_NUMBER: _ClassVar[int]
    most: int
    def __init__(self, most: _Optional[int] = ...) -> None: ...

class Quota(_message.Message):
    __slots__ = ("open_jobs", "open_wakes", "open_calls", "log_mib")
    OPEN_JOBS_FIELD_NUMBER: _ClassVar[int]
    OPEN_WAKES_FIELD_NUMBER: _ClassVar[int]
    OPEN_CALLS_FIELD_NUMBER: _ClassVar[int]
    LOG_MIB_FIELD_NUMBER: _ClassVar[int]
    open_jobs: Limit
    open_wakes: Limit
    open_calls: Limit
    log_mib: Limit
    def __init__(self, open_jobs: _Optional[_Union[Limit, _Mapping]] = ..., open_wakes: _Optional[_Union[Limit, _Mapping]] = ..., open_calls: _Optional[_Union[Limit, _Mapping]] = ..., log_mib: _Optional[_Union[Limit, _Mapping]] = ...) -> None: ...

class TenantStatus(_message.Message):
    __slots__ = ("tenant", "quota", "open_jobs", "open_wakes", "log_bytes")
    TENANT_FIELD_NUMBER: _ClassVar[int]
    QUOTA_FIELD_NUMBER: _ClassVar[int]
    OPEN_JOBS_FIELD_NUMBER: _ClassVar[int]
    OPEN_WAKES_FIELD_NUMBER: _ClassVar[int]
    LOG_BYTES_FIELD_NUMBER: _ClassVar[int]
    tenant: str
    quota: Quota
    open_jobs: int
    open_wakes: int
    log_bytes: int
    def __init__(self, tenant: _Optional[str] = ..., quota: _Optional[_Union[Quota, _Mapping]] = ..., open_jobs: _Optional[int] = ..., open_wakes: _Optional[int] = ..., log_bytes: _Optional[int] = ...) -> None: ...

class GetTenantRequest(_message.Message):
    __slots__ = ("tenant",)
    TENANT_FIELD_NUMBER: _ClassVar[int]
    tenant: str
    def __init__(self, tenant: _Optional[str] = ...) -> None: ...

class GetTenantResponse(_message.Message):
    __slots__ = ("status", "caller_rights")
    STATUS_FIELD_NUMBER: _ClassVar[int]
    CALLER_RIGHTS_FIELD_NUMBER: _ClassVar[int]
    status: TenantStatus
    caller_rights: Rights
    def __init__(self, status: _Optional[_Union[TenantStatus, _Mapping]] = ..., caller_rights: _Optional[_Union[Rights, _Mapping]] = ...) -> None: ...

class UpdateTenantRequest(_message.Message):
    __slots__ = ("tenant", "quota")
    TENANT_FIELD_NUMBER: _ClassVar[int]
    QUOTA_FIELD_NUMBER: _ClassVar[int]
    tenant: str
    quota: Quota
    def __init__(self, tenant: _Optional[str] = ..., quota: _Optional[_Union[Quota, _Mapping]] = ...) -> None: ...

class UpdateTenantResponse(_message.Message):
    __slots__ = ("status",)
    STATUS_FIELD_NUMBER: _ClassVar[int]
    status: TenantStatus
    def __init__(self, status: _Optional[_Union[TenantStatus, _Mapping]] = ...) -> None: ...

class ListTenantsRequest(_message.Message):
    __slots__ = ("page_token",)
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_token: str
    def __init__(self, page_token: _Optional[str] = ...) -> None: ...

class ListTenantsResponse(_message.Message):
    __slots__ = ("tenants", "next_page_token")
    TENANTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    tenants: _containers.RepeatedCompositeFieldContainer[TenantStatus]
    next_page_token: str
    def __init__(self, tenants: _Optional[_Iterable[_Union[TenantStatus, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class DeleteTenantRequest(_message.Message):
    __slots__ = ("tenant",)
    TENANT_FIELD_NUMBER: _ClassVar[int]
    tenant: str
    def __init__(self, tenant: _Optional[str] = ...) -> None: ...

class DeleteTenantResponse(_message.Message):
    __slots__ = ("done", "deleted")
    DONE_FIELD_NUMBER: _ClassVar[int]
    DELETED_FIELD_NUMBER: _ClassVar[int]
    done: bool
    deleted: int
    def __init__(self, done: bool = ..., deleted: _Optional[int] = ...) -> None: ...
