"""A ledger on disk, in the form that every SDK shares.

It has a header line, then one JSON array of records for each sync.
"""

import errno
import fcntl
import json
import os
import struct
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ._credentials import File
from ._errors import LedgerError
from ._journal import Journal
from ._streams import log
from ._types import Answer

_FORMAT = 1


@dataclass(frozen=True)
class Record:
    delivery_id: str
    claimed_at: datetime
    answer: Answer | None
    """None while the turn is starting."""
    continuation_ids: tuple[str, ...] = ()
    """Empty in a fence."""


@dataclass
class Contents:
    ledger_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    horizon: datetime | None = None
    """Deliveries claimed at or before this may have been forgotten."""
    records: dict[str, Record] = field(default_factory=dict)
    is_torn: bool = False


class LedgerFile:
    journal: Journal

    def __init__(self, path: File) -> None:
        self._path = Path(path).absolute()
        self._lock = ExitStack()

    def open(self) -> Contents:
        with self._naming_the_file(), ExitStack() as opening:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # On a file of its own, because pruning replaces the ledger's.
            lock = opening.enter_context(open(f"{self._path}.lock", "wb"))
            try:
                _take_locks(lock.fileno())
            except BlockingIOError:
                raise LedgerError(
                    f"another process holds the ledger {self._path}; "
                    "give each host process a ledger of its own"
                ) from None
            opening.callback(_free_locks, lock.fileno(), os.getpid())
            stored = self._path.read_bytes() if self._path.exists() else b""
            contents = self._parse(stored) if stored else Contents()
            self.journal = opening.enter_context(closing(Journal(Path(f"{self._path}.boot"))))
            uncalled, length = self.journal.remains()
            for record in filter(None, map(contents.records.get, uncalled)):
                if record.answer is None:
                    fence = replace(record, answer=Answer("not_received"), continuation_ids=())
                    contents.records[record.delivery_id] = fence
            if stored and (contents.is_torn or len(stored) < length):
                log.warning(
                    "the end of %s is missing, so it cannot tell of the deliveries that were open",
                    self._path,
                )
                # Under a new id it denies nothing that came before.
                contents.ledger_id = str(uuid.uuid4())
            else:
                self.journal.note_length(0)
            # This also syncs what a killed process had only written.
            self._replace(contents)
            self.journal.restart(self._path.stat().st_size)
            self._lock = opening.pop_all()
            return contents

    def close(self) -> None:
        self._lock.close()

    def write(self, records: list[Record], pruned: Contents | None) -> None:
        """Stores the records, or else all of a pruned ledger in one atomic step."""
        with self._naming_the_file():
            self.journal.expect([it.delivery_id for it in records if it.answer is None])
            if pruned:
                self.journal.note_length(0)
                self._replace(pruned)
            else:
                _write(self._path, os.O_APPEND, [[_encode(record) for record in records]])
            self.journal.note_length(self._path.stat().st_size)

    def _replace(self, contents: Contents) -> None:
        horizon = _encode_time(contents.horizon) if contents.horizon else None
        header = {"format": _FORMAT, "ledger_id": contents.ledger_id, "horizon": horizon}
        records = [_encode(record) for record in contents.records.values()]
        scratch = Path(f"{self._path}.new")
        with self._naming_the_file():
            _write(scratch, os.O_CREAT | os.O_TRUNC, [header, records] if records else [header])
            scratch.replace(self._path)
            folder = os.open(self._path.parent, os.O_RDONLY)
            try:
                _sync(folder)
            finally:
                os.close(folder)

    def _parse(self, stored: bytes) -> Contents:
        lines = stored.splitlines(keepends=True)
        contents = Contents()
        for number, line in enumerate(lines, 1):
            try:
                if number == 1:
                    contents = self._parse_header(json.loads(line))
                elif line.strip():
                    batch = [_decode(record) for record in json.loads(line)]
                    contents.records.update((record.delivery_id, record) for record in batch)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                # A crash can leave the last write short, or with holes. So can a disk, later.
                contents.is_torn = not line.endswith(b"\n") or b"\0" in line
                if not (contents.is_torn and 1 < number == len(lines)):
                    raise LedgerError(
                        f"the ledger {self._path} is damaged at line {number} ({error}); "
                        "move it away to start a new one"
                    ) from error
        return contents

    def _parse_header(self, header: Any) -> Contents:
        if header["format"] > _FORMAT:
            raise LedgerError(
                f"the ledger {self._path} has format {header['format']}, "
                "which needs a newer release of Wakeline"
            )
        horizon = header["horizon"] and datetime.fromisoformat(header["horizon"])
        return Contents(str(uuid.UUID(header["ledger_id"])), horizon)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LedgerError(f"cannot use the ledger {self._path}: {error}") from error


def _take_locks(descriptor: int) -> None:
    """Linux has two kinds, which do not see each other, and Node can take only the second."""
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    _set_second_lock(descriptor, fcntl.F_WRLCK)


def _free_locks(descriptor: int, owner: int) -> None:
    """Closing is not enough: a forked child shares the locks, and must not free them either."""
    if os.getpid() == owner:
        _set_second_lock(descriptor, fcntl.F_UNLCK)
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def _set_second_lock(descriptor: int, to: int) -> None:
    if sys.platform == "linux":
        whole_file = struct.pack("hhqqq", to, os.SEEK_SET, 0, 0, 0)
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, whole_file)


def _write(path: Path, flags: int, lines: list[Any]) -> None:
    with open(os.open(path, os.O_WRONLY | flags, 0o600), "w", encoding="utf-8") as file:
        file.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        file.flush()
        _sync(file.fileno())


def _sync(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the disk's cache."""
    full_sync = getattr(fcntl, "F_FULLFSYNC", None)
    if full_sync is not None:
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            # Some file systems, such as a network's, have nothing more than `fsync`.
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def _encode_time(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _encode(record: Record) -> dict[str, Any]:
    mark: Any = "starting"
    if record.answer:
        fence = {"not_started": [record.answer.kind, record.answer.detail]}
        mark = "started" if record.answer.kind == "accepted" else fence
    claimed_at = _encode_time(record.claimed_at)
    stored = {"delivery_id": record.delivery_id, "claimed_at": claimed_at, "mark": mark}
    return stored | (
        {"continuation_ids": record.continuation_ids} if record.continuation_ids else {}
    )


def _decode(stored: Any) -> Record:
    match stored["mark"]:
        case "starting":
            answer = None
        case "started":
            answer = Answer.accepted()
        case {"not_started": ["not_now" | "failed" | "refused" | "not_received" as kind, str(why)]}:
            answer = Answer(kind, why)
        case mark:
            raise ValueError(f"{mark!r} is no mark")
    delivery_id = str(uuid.UUID(stored["delivery_id"]))
    carried = tuple(str(uuid.UUID(each)) for each in stored.get("continuation_ids", ()))
    return Record(delivery_id, datetime.fromisoformat(stored["claimed_at"]), answer, carried)
