"""The Attach stream: heartbeats, and coming back after it breaks."""

import asyncio
import time
import uuid
from contextlib import closing
from typing import Any

from ._credentials import File
from ._dispatcher import Dispatcher
from ._endpoint import Endpoint
from ._errors import CallError, LedgerError
from ._host import Host
from ._ledger import Ledger
from ._ledger_store import IN_WAKELINE, Kept, LedgerStore
from ._outbox import Outbox
from ._streams import Retries, Stream, describe, first_of, until_cancelled
from ._wire import read_field
from ._worker import Worker

_SERVICE = "the dispatcher"
_LEAVING_SECONDS = 10


async def attach(
    endpoint: Endpoint,
    hello: dict[str, Any],
    host: Host,
    ledger: File | LedgerStore | Kept | None,
    *,
    concurrency: int,
    start_seconds: float,
    drain_seconds: float,
) -> None:
    shared, path = (ledger, None) if isinstance(ledger, LedgerStore | Kept) else (None, ledger)
    with closing(await asyncio.to_thread(Ledger, path)) as opened:
        ledger_id = await _id_of(shared) if isinstance(shared, LedgerStore) else opened.id
        dispatcher = Dispatcher(endpoint, hello["host"], ledger_id, replica_id=opened.id)
        ids = {"ledger_id": ledger_id, "replica_id": opened.id}
        runs_turns = hello["runs_turns"]
        outbox = Outbox(concurrency, runs_turns)
        worker = Worker(
            host,
            opened,
            shared,
            outbox,
            dispatcher,
            start_seconds=start_seconds,
            runs_turns=runs_turns,
        )

        async def leave() -> None:
            if runs_turns:
                await outbox.drain(drain_seconds)
            outbox.leave()

        hello = hello | ids | {"asks_to_begin": shared is IN_WAKELINE}
        await until_cancelled(
            Attachment(endpoint, hello, outbox, worker).run(), leave, _LEAVING_SECONDS
        )


async def _id_of(store: LedgerStore) -> str:
    try:
        return str(uuid.UUID(await store.id()))
    except Exception as error:
        problem = f"cannot use the ledger in the host's database: {describe(error)}"
        raise LedgerError(problem) from error


class Attachment:
    def __init__(
        self, endpoint: Endpoint, hello: dict[str, Any], outbox: Outbox, worker: Worker
    ) -> None:
        self._endpoint, self._hello, self._outbox, self._worker = endpoint, hello, outbox, worker
        self._is_attached = False

    async def run(self) -> None:
        """Returns when the host has left, and raises if trying again could not help."""
        # While there is a stream, the dispatcher ends it, once it has every answer.
        left = self._outbox.changes.until(
            lambda: self._outbox.may_leave() and not self._is_attached
        )
        await first_of(self._stay_attached(), self._worker.run(), left)

    async def _stay_attached(self) -> None:
        retries = Retries(_SERVICE)
        while True:
            try:
                async with Stream(self._endpoint, "HostService.Attach", _SERVICE) as stream:
                    first = await stream.greet(self._hello)
                    retries.welcomed()
                    await self._serve(stream, first)
            except CallError as error:
                retries.survive(error, self._endpoint)
            if await self._outbox.changes.until(self._outbox.may_leave, retries.next_pause()):
                return

    async def _serve(self, stream: Stream, first: Any) -> None:
        heartbeat = read_field(first.welcome, "heartbeat_interval")
        if not heartbeat:
            raise CallError(f"{_SERVICE} named no heartbeat interval", "INTERNAL")
        seconds = heartbeat.total_seconds()
        self._is_attached = True
        self._outbox.new_stream()
        try:
            await first_of(self._receive(stream, first, seconds), self._send(stream, seconds))
        finally:
            self._is_attached = False

    async def _receive(self, stream: Stream, response: Any, heartbeat: float) -> None:
        while response is not None:
            for wake in read_field(response, "offers"):
                self._worker.offer(wake)
            for delivery in read_field(response, "queries"):
                self._worker.query(delivery)
            for delivery in read_field(response, "open_turns"):
                self._worker.follow(delivery)
            response = await stream.receive(3 * heartbeat)

    async def _send(self, stream: Stream, heartbeat: float) -> None:
        outbox, next_beat = self._outbox, time.monotonic() + heartbeat
        while True:
            await outbox.changes.until(lambda: outbox.has_news, next_beat - time.monotonic())
            is_heartbeat = not outbox.has_news or time.monotonic() >= next_beat
            if is_heartbeat:
                next_beat = time.monotonic() + heartbeat
            await stream.send(**outbox.take(is_heartbeat))
