"""One service's address, and what every call to it carries."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import grpc
from google.rpc.error_details_pb2 import BadRequest, ErrorInfo
from google.rpc.status_pb2 import Status

from . import _socket, _trace, _wire
from ._credentials import Tls, Token
from ._errors import CallError, SettingsError

# For the calls that are in progress when the TLS files change.
_GRACE_SECONDS = 120

_OPTIONS = (
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 2_000),
    # A proxy that is meant for the model's API must not get the token of a local stack.
    ("grpc.enable_http_proxy", 0),
    # A new channel must not share a connection that is dead and still looks alive.
    ("grpc.use_local_subchannel_pool", 1),
)


def _host_target(url: str) -> str:
    unusable = SettingsError(f"{url!r} is not a URL such as http://host:7430")
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        raise unusable from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise unusable
    host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
    return f"dns:///{host}:{port}"


class Endpoint:
    def __init__(self, url: str, token: Token, tls: Tls) -> None:
        is_socket = url.startswith("unix:")
        self._target = self._socket_target(url) if is_socket else _host_target(url)
        is_secure = urlsplit(url).scheme == "https"
        if tls.has_files and not is_secure:
            raise SettingsError(f"TLS files are given, so {url} must start with https://")
        self._tls = tls if is_secure else None
        # gRPC would send the socket's path as the host's name.
        self._options = _OPTIONS + ((("grpc.default_authority", "localhost"),) if is_socket else ())
        self._token, self._is_socket = token, is_socket
        self._shared: grpc.aio.Channel | None = None
        self._shared_with: grpc.ChannelCredentials | None = None
        self._retiring: dict[asyncio.Task[None], grpc.aio.Channel] = {}

    def is_final(self, error: CallError) -> bool:
        """Whether a stream, or a call that serves one, would only be refused again."""
        if error.code == "UNAUTHENTICATED":
            return not self._token.file
        return error.code in ("PERMISSION_DENIED", "INVALID_ARGUMENT")

    def _socket_target(self, url: str) -> str:
        try:
            name = _socket.short_name(Path(url.removeprefix("unix:")).absolute(), self)
        except OSError as error:
            raise SettingsError(f"cannot use {url}: {error.strerror}") from error
        return f"unix:{quote(bytes(name))}"

    def new_channel(self) -> grpc.aio.Channel:
        if self._tls:
            return grpc.aio.secure_channel(self._target, self._tls.current(), self._options)
        return grpc.aio.insecure_channel(self._target, self._options)

    def metadata(self) -> grpc.aio.Metadata:
        token = self._token.current()
        # A local stack's socket asks its owner for no token.
        own = {} if self._is_socket and not token else {"authorization": f"Bearer {token}"}
        return grpc.aio.Metadata(*own.items(), *_trace.headers().items())

    async def call(self, name: str, values: Mapping[str, Any], timeout: float) -> Any:
        path, request, response = _wire.method(name)
        call = self.channel().unary_unary(path, request.SerializeToString, response.FromString)
        return await self._answer(call, _wire.write(request, values), timeout)

    async def send(
        self, name: str, rest: Iterable[Mapping[str, Any]], last: Mapping[str, Any], timeout: float
    ) -> Any:
        """Streams requests to a method that has one response."""
        path, request, response = _wire.method(name)
        call = self.channel().stream_unary(path, request.SerializeToString, response.FromString)
        # The last is written now, so that a bad value raises its own error.
        requests = chain((_wire.write(request, it) for it in rest), [_wire.write(request, last)])
        return await self._answer(call, requests, timeout)

    def channel(self) -> grpc.aio.Channel:
        credentials = self._tls.current() if self._tls else None
        if self._shared and credentials is not self._shared_with:
            closing = asyncio.create_task(self._shared.close(_GRACE_SECONDS))
            self._retiring[closing], self._shared = self._shared, None
            closing.add_done_callback(self._retiring.pop)
        # A channel belongs to the loop that it was made in, so it is made on first use.
        self._shared, self._shared_with = self._shared or self.new_channel(), credentials
        return self._shared

    async def _answer(self, call: Any, request: Any, timeout: float) -> Any:
        with call_errors():
            return await call(request, metadata=self.metadata(), timeout=timeout)

    async def close(self) -> None:
        channel, self._shared = self._shared, None
        for closing, retired in list(self._retiring.items()):
            closing.cancel()
            await retired.close()
        if channel:
            await channel.close()


@contextmanager
def call_errors() -> Iterator[None]:
    try:
        yield
    except grpc.aio.AioRpcError as error:
        raise _call_error(error) from None
    except asyncio.CancelledError:
        # gRPC raises this in every task that waits on a call which another task has cancelled.
        if (task := asyncio.current_task()) and not task.cancelling():
            raise CallError("cannot reach Wakeline: the call was closed", "UNAVAILABLE") from None
        raise


def _call_error(error: grpc.aio.AioRpcError) -> CallError:
    info, bad = ErrorInfo(), BadRequest()
    trailers: Any = error.trailing_metadata() or ()
    status = Status.FromString(dict(tuple(trailers)).get("grpc-status-details-bin", b""))
    for detail in status.details:
        detail.Unpack(info)
        detail.Unpack(bad)
    field = bad.field_violations[0].field if bad.field_violations else ""
    code, message = error.code().name, error.details() or error.code().name
    if code == "UNAVAILABLE" and not info.reason:
        message = f"cannot reach Wakeline: {message}"
    return CallError(message, code, info.reason, field)
