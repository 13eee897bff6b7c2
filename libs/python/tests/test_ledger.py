import errno
import fcntl
import multiprocessing
import os
import shutil
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from wakeline import Answer, Delivery, LedgerError
from wakeline._ledger import Ledger, Look

RELEASED = Path(__file__).parents[3] / "tests/fixtures/format-1.ledger"
NEW_YEAR = datetime(2027, 1, 1, tzinfo=UTC)


def delivery(ledger, number):
    delivery_id = str(uuid.UUID(int=number))
    return Delivery(delivery_id, "chat", ledger.id, NEW_YEAR + timedelta(seconds=number), "")


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(RELEASED, tmp_path))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b"\n\n"),
    ],
)
def test_a_released_ledger_opens_whole_and_is_written_back_whole(path, save):
    path.write_bytes(save(path.read_bytes()))
    for _ in range(2):
        with closing(Ledger(path)) as ledger:
            assert [ledger.offer(delivery(ledger, number), [], []) for number in range(1, 8)] == [
                Look("the host began to start it, and lost track"),
                Answer.accepted(),
                Answer.not_now("in a turn"),
                Answer.failed("no route"),
                Answer.refused("no such chat"),
                Answer("not_received"),
                "start",
            ]
            assert ledger.offer(delivery(ledger, 0), [], []) == Look(
                "it is older than what the ledger keeps"
            )


@pytest.mark.parametrize("tear", [b'[{"delivery_id":"000', b"\0\0\0\0}]\n"])
def test_one_with_a_torn_end_keeps_what_it_started_and_denies_nothing(path, tear):
    with closing(Ledger(path)) as whole:
        path.write_bytes(path.read_bytes() + tear)
    with closing(Ledger(path)) as torn:
        assert torn.query(delivery(whole, 2)) == Answer.accepted()
        assert isinstance(torn.query(delivery(whole, 7)), Look)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b'"format":1', b'"format":2', "newer release"),
        (b'"ledger_id"', b'"ledger"', "damaged at line 1"),
        (b'"started"', b'"begun"', "damaged at line 3"),
    ],
)
def test_a_ledger_that_cannot_be_trusted_is_refused_and_left_alone(path, old, new, words):
    spoilt = path.read_bytes().replace(old, new)
    path.write_bytes(spoilt)
    with pytest.raises(LedgerError, match=words):
        Ledger(path)
    assert path.read_bytes() == spoilt


async def test_pruning_keeps_the_newest_and_doubts_the_rest(tmp_path):
    path = tmp_path / "new/folder/host.ledger"
    with closing(Ledger(path, keep=3)) as ledger:
        for number in range(7):
            ledger.query(delivery(ledger, number))
            await ledger.sync()
    with closing(Ledger(path)) as ledger:
        steps = [type(ledger.offer(delivery(ledger, number), [], [])) for number in range(7)]
    assert steps == [Look] * 4 + [Answer] * 3


async def test_after_a_failed_write_nothing_is_durable(path):
    with closing(Ledger(path)) as ledger:
        path.unlink()
        ledger.offer(delivery(ledger, 7), [], [])
        for _ in range(2):
            with pytest.raises(LedgerError, match="cannot use the ledger"):
                await ledger.sync()


@pytest.mark.parametrize(
    ("refusal", "expected"), [(None, ["full"]), (errno.ENOTSUP, ["full", "fsync"])]
)
async def test_where_the_system_has_a_full_sync_it_is_used(path, monkeypatch, refusal, expected):
    calls = []

    def control(_descriptor, command, *_):
        if command != fcntl.F_FULLFSYNC:
            return
        calls.append("full")
        if refusal:
            raise OSError(refusal, os.strerror(refusal))

    # As on macOS.
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    with closing(Ledger(path)) as ledger:
        ledger.offer(delivery(ledger, 7), [], [])
        await ledger.sync()
    # The file and its folder on opening, and then the record.
    assert calls == expected * 3


def test_a_forked_child_neither_keeps_a_closed_ledger_locked_nor_frees_an_open_one(path):
    forking = multiprocessing.get_context("fork")
    ledger = Ledger(path)
    with forking.Pool(1):
        closer = forking.Process(target=ledger.close)
        closer.start()
        closer.join()
        assert closer.exitcode == 0
        with pytest.raises(LedgerError, match="another process holds"):
            Ledger(path)

        ledger.close()
        Ledger(path).close()
