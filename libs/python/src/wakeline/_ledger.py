"""A host's memory of its deliveries, and the rules that keep each to one turn."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from ._credentials import File
from ._errors import LedgerError
from ._ledger_file import Contents, LedgerFile, Record
from ._types import Answer, Begun, Delivery

FORGOTTEN = Answer.not_now("the ledger has started one of these wakes in an earlier delivery")


@dataclass(frozen=True)
class Look:
    """The ledger cannot tell, for this reason. Only the conversation can."""

    doubt: str


@dataclass(frozen=True)
class Remind:
    """The database has lost these deliveries. Say "not now", and tell the dispatcher of them."""

    forgotten: list[Begun]


class Ledger:
    """Act on a decision only after `sync`."""

    def __init__(self, path: File | None, keep: int = 10_000) -> None:
        self._file = None if path is None else LedgerFile(path)
        self._contents = self._file.open() if self._file else Contents()
        self._keep = keep
        self._unsynced: list[Record] = []
        self._syncing = asyncio.Lock()
        self._disk = ThreadPoolExecutor(1, "wakeline-ledger")
        self._failure: LedgerError | None = None
        self._index()

    @property
    def id(self) -> str:
        return self._contents.ledger_id

    def offer(
        self, delivery: Delivery, continuation_ids: Sequence[str], earlier: Sequence[str]
    ) -> Answer | Look | Remind | Literal["start"]:
        if known := self._recall(delivery):
            return known
        if forgotten := self._forgotten(continuation_ids, earlier):
            self._write(delivery, FORGOTTEN)
            return Remind(forgotten)
        self._write(delivery, None, tuple(continuation_ids))
        return "start"

    def note_call(self, delivery: Delivery) -> None:
        """Call `start` straight after this, and only if it succeeds."""
        if self._file:
            self._file.journal.call(delivery.delivery_id)

    def query(self, delivery: Delivery) -> Answer | Look:
        if known := self._recall(delivery):
            return known
        # The offer may still be on its way, so saying "not started" must shut it out.
        fence = Answer("not_received")
        self._write(delivery, fence)
        return fence

    def conclude(self, delivery: Delivery, answer: Answer) -> None:
        """Notes what came of a start, or that a look found the message."""
        record = self._contents.records.get(delivery.delivery_id)
        if record and record.answer is None and answer.kind != "cannot_tell":
            self._write(
                delivery, answer, record.continuation_ids if answer.kind == "accepted" else ()
            )

    async def sync(self) -> None:
        """Returns once every decision so far is durable. Those that wait share the next write."""
        async with self._syncing:
            if self._failure:
                raise self._failure
            batch, self._unsynced = self._unsynced, []
            pruned = self._prune()
            if not (self._file and (batch or pruned)):
                return
            try:
                await asyncio.wrap_future(self._disk.submit(self._file.write, batch, pruned))
            except LedgerError as error:
                self._failure = error
                raise

    def close(self) -> None:
        self._disk.shutdown()
        if self._file:
            self._file.close()

    def _recall(self, delivery: Delivery) -> Answer | Look | None:
        """None if the ledger is sure that it has never seen this delivery."""
        record = self._contents.records.get(delivery.delivery_id)
        if record and record.answer and record.answer.kind == "accepted":
            return record.answer
        if delivery.ledger_id != self.id:
            return Look("it was offered to another ledger")
        if record:
            return record.answer or Look("the host began to start it, and lost track")
        if self._contents.horizon and delivery.claim_time <= self._contents.horizon:
            return Look("it is older than what the ledger keeps")
        return None

    def _forgotten(self, continuation_ids: Sequence[str], earlier: Sequence[str]) -> list[Begun]:
        """The deliveries in which these wakes have begun, and that the dispatcher does not know."""
        found = defaultdict(list)
        for continuation_id in continuation_ids:
            for delivery_id in self._begun.get(continuation_id, set()).difference(earlier):
                found[delivery_id].append(continuation_id)
        records = self._contents.records
        return [
            Begun(key, records[key].claimed_at, tuple(ids))
            for key, ids in sorted(found.items())
            if records[key].continuation_ids
        ]

    def _index(self) -> None:
        """Finds the records by their continuations. One may since have become a fence."""
        self._begun: dict[str, set[str]] = defaultdict(set)
        for record in self._contents.records.values():
            for continuation_id in record.continuation_ids:
                self._begun[continuation_id].add(record.delivery_id)

    def _write(
        self, delivery: Delivery, answer: Answer | None, carried: tuple[str, ...] = ()
    ) -> None:
        record = Record(delivery.delivery_id, delivery.claim_time, answer, carried)
        self._contents.records[record.delivery_id] = record
        for continuation_id in carried:
            self._begun[continuation_id].add(record.delivery_id)
        self._unsynced.append(record)

    def _prune(self) -> Contents | None:
        """Forgets the oldest records if there are too many, and returns a copy of the rest."""
        records = self._contents.records.values()
        if len(records) <= 2 * self._keep:
            return None
        horizon = sorted(record.claimed_at for record in records)[-self._keep - 1]
        horizon = max(horizon, self._contents.horizon or horizon)
        kept = {record.delivery_id: record for record in records if record.claimed_at > horizon}
        self._contents = Contents(self.id, horizon, kept)
        self._index()
        return Contents(self.id, horizon, dict(kept))
