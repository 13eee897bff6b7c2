"""What a host's and a runtime's streams share."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, Self, TypeVar

import grpc

from . import _wire
from ._endpoint import Endpoint, call_errors
from ._errors import CallError, SettingsError

_T = TypeVar("_T")

log = logging.getLogger("wakeline")

WELCOME_SECONDS = 10.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_DETAIL_BYTES = 2048


class Changes:
    """Lets tasks wait for a condition on some state, whose owner calls `notify`."""

    def __init__(self) -> None:
        self._next = asyncio.Event()

    def notify(self) -> None:
        self._next.set()
        self._next = asyncio.Event()

    async def until(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._next.wait()
        return bool(condition())


class Tasks:
    """Background work that ends with its owner."""

    def __init__(self) -> None:
        self.running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        task = asyncio.create_task(work)
        self.running.add(task)
        task.add_done_callback(self.running.discard)
        return task

    async def cancel(self) -> None:
        for task in self.running:
            task.cancel()
        await asyncio.gather(*self.running, return_exceptions=True)


async def first_of(*works: Coroutine[Any, Any, Any]) -> None:
    """Runs these until one of them ends, and raises what it raised."""
    tasks = Tasks()
    try:
        done, _ = await asyncio.wait(map(tasks.start, works), return_when=asyncio.FIRST_COMPLETED)
        for outcome in await asyncio.gather(*done, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
    finally:
        await tasks.cancel()


async def until_cancelled(
    work: Coroutine[Any, Any, None], leave: Callable[[], Awaitable[None]], seconds: float
) -> None:
    """Runs `work`. A cancellation awaits `leave`, and then gives the work this long to end."""
    tasks = Tasks()
    task = tasks.start(work)
    try:
        await asyncio.wait([task])
        task.result()
    except asyncio.CancelledError:
        await leave()
        await asyncio.wait([task], timeout=seconds)
        raise
    finally:
        await tasks.cancel()


class Stream:
    """One call in both directions, on a connection of its own."""

    def __init__(self, endpoint: Endpoint, name: str, service: str) -> None:
        path, self._request, response = _wire.method(name)
        self._service = service
        self._channel = endpoint.new_channel()
        start: Any = self._channel.stream_stream(
            path, self._request.SerializeToString, response.FromString
        )
        self._call = start(metadata=endpoint.metadata())
        self._writing = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._call.cancel()
        await self._channel.close()

    async def send(self, **values: Any) -> None:
        """Drops the request if the stream has ended, since `receive` learns why."""
        async with self._writing:
            with suppress(CallError, asyncio.InvalidStateError), call_errors():
                await self._call.write(_wire.write(self._request, values))

    async def receive(self, seconds: float) -> Any:
        """The next response, or None at the end."""
        try:
            async with asyncio.timeout(seconds):
                with call_errors():
                    response = await self._call.read()
        except TimeoutError:
            raise self._silence() from None
        return None if response is grpc.aio.EOF else response

    async def greet(self, hello: dict[str, Any]) -> Any:
        """The first response, which has the welcome."""
        try:
            async with asyncio.timeout(WELCOME_SECONDS):
                await self.send(hello=hello)
                first = await self.receive(WELCOME_SECONDS)
        except TimeoutError:
            raise self._silence() from None
        if first is None or not first.HasField("welcome"):
            raise CallError(f"{self._service} sent no welcome", "UNAVAILABLE")
        return first

    def _silence(self) -> CallError:
        return CallError(f"cannot reach Wakeline: {self._service} has gone silent", "UNAVAILABLE")


class Retries:
    """Decides whether a broken stream is tried again, and when."""

    def __init__(self, service: str) -> None:
        self._service = service
        self._pause, self._complaint = _FIRST_PAUSE, ""
        self.was_welcomed = False

    def welcomed(self) -> None:
        log.info("connected to %s", self._service)
        self._pause, self._complaint, self.was_welcomed = _FIRST_PAUSE, "", True

    def survive(self, error: CallError, endpoint: Endpoint) -> None:
        """Raises if trying again could not help."""
        if endpoint.is_final(error) or error.reason == "RUNTIME_REPLACED":
            raise error
        # An ingress says this too, while it has no route to a service that is restarting.
        if error.code == "UNIMPLEMENTED" and not self.was_welcomed:
            raise SettingsError(f"that address is not {self._service}'s; set {self._service}'s URL")
        if str(error) != self._complaint:
            self._complaint = str(error)
            log.warning("not connected to %s; trying again: %s", self._service, error)

    def next_pause(self) -> float:
        pause, self._pause = self._pause, min(self._pause * 2, _LONGEST_PAUSE)
        return pause * random.uniform(1, 2)


def bounded(text: str) -> str:
    """Keeps a user's words from outgrowing a message.

    The service redacts them, so the cut falls between words: half a secret would not be recognised.
    """
    encoded = text.encode(errors="replace")
    if len(encoded) <= _DETAIL_BYTES:
        return encoded.decode()
    head = encoded[:_DETAIL_BYTES].decode(errors="ignore")
    return " ".join([*f"{head}.".rsplit(maxsplit=1)[:-1], "…"])


def describe(error: BaseException) -> str:
    return bounded(f"{type(error).__name__}: {error}".removesuffix(": "))


async def guarded(
    name: str, call: Callable[[], Awaitable[_T]], seconds: float | None = None
) -> _T | BaseException:
    """Calls a user's method, and returns what it returned or what went wrong."""

    async def run() -> _T:
        return await call()

    # In a task of its own, so that nothing it does with cancellation passes for a shutdown.
    tasks = Tasks()
    task = tasks.start(run())
    try:
        _, late = await asyncio.wait([task], timeout=seconds)
    finally:
        await tasks.cancel()
    try:
        return task.result()
    except (Exception, asyncio.CancelledError) as error:
        failure = TimeoutError("it took too long") if late else error
        log.error("`%s` failed", name, exc_info=failure)
        return failure
