"""The Connect stream: snapshots out, orders in, and coming back after it breaks."""

import asyncio
from typing import Any

from ._endpoint import Endpoint
from ._errors import CallError
from ._reporter import Reporter
from ._runtime import Sessions
from ._shared import Shared
from ._streams import WELCOME_SECONDS, Retries, Stream, Tasks, first_of, guarded, log
from ._timers import Timers
from ._watchdog import Grace
from ._wire import read_field

_SERVICE = "session-health"
_TERMS = (
    "snapshot_interval",
    "watch_interval",
    "ping_interval",
    "abort_grace",
    "longest_abort_grace",
)


class Connection:
    def __init__(
        self, endpoint: Endpoint, hello: dict[str, Any], shared: Shared, sessions: Sessions
    ) -> None:
        self._endpoint, self._hello, self._shared = endpoint, hello, shared
        self._sessions, self._reporter = sessions, Reporter(shared, sessions)
        self._closes = Tasks()
        # The closes of the last orders, which have been begun.
        self._begun: set[str] = set()
        self._refusals: list[dict[str, Any]] = []
        self._ping = 0
        self._is_leaving = False

    async def leave(self) -> None:
        self._is_leaving, self._shared.gate.shut = True, "left"
        self._shared.changed()

    async def run(self, with_generations: bool) -> None:
        """Returns after the goodbye, and raises if trying again could not help."""
        gate = self._shared.gate
        gate.shut, gate.fleet.can_recycle = "left" if self._is_leaving else None, with_generations
        try:
            await first_of(
                self._stay_connected(), Timers(self._shared, self._sessions, self._reporter).run()
            )
        finally:
            # Nothing starts a process from here on, so nothing may wait for one.
            gate.fleet.can_recycle = False
            gate.fleet.end_start()
            self._shared.changes.notify()

    async def _stay_connected(self) -> None:
        retries = Retries(_SERVICE)
        try:
            while True:
                try:
                    await self._connect(retries)
                except CallError as error:
                    if error.reason == "RUNTIME_REPLACED":
                        self._shared.gate.shut = "replaced"
                    retries.survive(error, self._endpoint)
                if self._is_leaving:
                    return
                await self._shared.changes.until(lambda: self._is_leaving, retries.next_pause())
        finally:
            await self._closes.cancel()

    async def _is_alive(self, seconds: float) -> bool:
        return await guarded("is_alive", self._sessions.is_alive, seconds) is True

    async def _connect(self, retries: Retries) -> None:
        # A new stream would pass for a sign of life.
        if not (self._is_leaving or await self._is_alive(WELCOME_SECONDS)):
            raise CallError("the runtime's own process is silent", "UNAVAILABLE")
        async with Stream(self._endpoint, "RuntimeService.Connect", _SERVICE) as stream:
            first = await stream.greet(self._hello | {"reconnecting": retries.was_welcomed})
            retries.welcomed()
            snapshots, watching, pings, silent, longest = (
                read_field(first.welcome, name).total_seconds() for name in _TERMS
            )
            # A refusal may have been lost with the last stream, so its order is judged again.
            if not self._closes.running:
                self._begun.clear()
            self._shared.is_connected, self._shared.is_lagging, self._ping = True, False, 0
            try:
                await first_of(
                    self._receive(stream, first, 3 * pings, Grace(silent, longest)),
                    self._report(stream, snapshots, watching),
                    self._answer_pings(stream, pings),
                )
            finally:
                self._shared.is_connected = False
                self._shared.changes.notify()

    async def _receive(self, stream: Stream, response: Any, patience: float, grace: Grace) -> None:
        shared = self._shared
        while response is not None:
            self._ping = response.ping or self._ping
            if response.HasField("receipt"):
                receipt = response.receipt
                if receipt.problem:
                    log.error("a snapshot was dropped: %s", receipt.problem)
                elif shared.gate.roster.take_receipt(receipt.sequence, receipt.abort_stamps, grace):
                    shared.changed()
                shared.granted = None if receipt.problem else frozenset(receipt.granted_load_ids)
                shared.answered, shared.is_lagging = receipt.sequence, False
            if response.HasField("orders"):
                self._obey(response.orders)
            shared.changes.notify()
            response = await stream.receive(patience)

    def _obey(self, orders: Any) -> None:
        remaining = read_field(orders.fence, "remaining")
        seconds = remaining.total_seconds() if remaining else 0
        self._shared.gate.set_fence(orders.fence.fence_id, seconds)
        self._shared.gate.fleet.recycle(orders.recycle)
        for order in orders.closes:
            if order.close_id not in self._begun:
                self._closes.start(self._close(order))
        self._begun = {order.close_id for order in orders.closes}
        self._shared.changed()

    async def _close(self, order: Any) -> None:
        if refusal := await self._reporter.close(order):
            self._refusals.append(refusal)
        self._shared.changed()

    async def _report(self, stream: Stream, usually: float, while_watching: float) -> None:
        """One snapshot is under way at a time, so changes that come meanwhile share the next."""
        shared = self._shared
        while True:
            goodbye, refusals, self._refusals = self._is_leaving, self._refusals, []
            shared.has_news, shared.taken = False, shared.taken + 1
            snapshot = self._reporter.snapshot(shared.taken)
            await stream.send(snapshot=snapshot, refusals=refusals, goodbye=goodbye)
            if goodbye:
                await asyncio.Future()
            await shared.changes.until(
                lambda: shared.has_news and shared.answered >= shared.taken,
                while_watching if shared.gate.roster.at_work() else usually,
            )

    async def _answer_pings(self, stream: Stream, interval: float) -> None:
        while True:
            await self._shared.changes.until(lambda: self._ping)
            pong, self._ping = self._ping, 0
            if await self._is_alive(interval):
                await stream.send(pong=pong)
