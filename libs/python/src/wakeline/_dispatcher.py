"""The two calls that a host makes beside its stream. Each is sent until it has an answer."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any

from ._endpoint import Endpoint
from ._errors import CallError
from ._streams import WELCOME_SECONDS, Retries, log
from ._wire import read_field

# With more, answers could all come too late to be believed, and be asked for again for ever.
_HOLDS_AT_ONCE = 16


@dataclass(frozen=True)
class Held:
    term: int
    """Zero if another replica owns the turn."""
    is_over: bool = False


@dataclass(frozen=True)
class Dispatcher:
    endpoint: Endpoint
    host: str
    ledger_id: str
    replica_id: str
    _holds: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_HOLDS_AT_ONCE))

    async def begin(self, delivery_id: str) -> str:
        response = await self._call("BeginDelivery", delivery_id, ledger_id=self.ledger_id)
        return str(read_field(response, "leave"))

    async def hold(self, delivery_id: str) -> Held | None:
        """None if the database has lost the delivery. Nobody else has its turn then."""
        try:
            while True:
                async with self._holds:
                    asked_at = time.monotonic()
                    held = await self._call("HoldTurn", delivery_id, replica_id=self.replica_id)
                # A later answer may be from before another replica took the turn.
                if time.monotonic() - asked_at < read_field(held, "lease").total_seconds() / 2:
                    return Held(held.term, held.over)
        except CallError as error:
            if error.code == "NOT_FOUND":
                return None
            log.error("cannot learn whose turn %s is: %s", delivery_id, error)
            return Held(0)

    async def _call(self, method: str, delivery_id: str, **who: str) -> Any:
        request, retries = {"host": self.host, "delivery_id": delivery_id, **who}, Retries(method)
        while True:
            try:
                return await self.endpoint.call(f"HostService.{method}", request, WELCOME_SECONDS)
            except CallError as error:
                # Giving up would strand a turn, so only what ends the stream too is final.
                if self.endpoint.is_final(error) or error.code == "NOT_FOUND":
                    raise
            await asyncio.sleep(retries.next_pause())
