import asyncio

import pytest
from conftest import Recorder, eventually, reaches, soon, wakeline

from wakeline import REPORTED_CATEGORIES, NotAdmitted, Runtime, Sessions, TimedOut


class Processes(Sessions):
    def __init__(self):
        self.started, self.stopped = [], []

    def holds(self, session):
        return []

    async def close(self, session, force):
        pass

    async def start_generation(self, number):
        self.started.append(number)

    async def stop_generation(self, number):
        self.stopped.append(number)


@pytest.fixture
def processes():
    return Processes()


@pytest.fixture
def host():
    return Recorder()


@pytest.fixture
async def runtime(client, name, processes, host, background):
    runtime = Runtime(name, name)
    seeing = REPORTED_CATEGORIES
    background(client.connect(runtime, processes, seeing=seeing, with_generations=True))
    background(client.attach(runtime, host, ledger=None, shows_notices=True))
    await eventually(runtime.flush)
    return runtime


async def watched(client, runtime, session):
    created = await client.create_job(f"{runtime.host}-{session}", wake=f"{runtime.host}:{session}")
    async with await runtime.admit(session) as turn:
        slot = turn.watch_agent(created.job.job_id)
        # A slow service must not use up the model's deadline.
        with slot.progress.pause():
            await turn.finish()
    return slot, created


async def test_only_the_agent_that_stalls_is_aborted_and_its_parent_is_woken(client, runtime, host):
    paused, _ = await watched(client, runtime, "b")

    async def hang():
        with stuck.progress.tool("grep"):
            await asyncio.Event().wait()

    with paused, paused.progress.pause():
        stuck, created = await watched(client, runtime, "a")
        with pytest.raises(TimedOut, match='the tool "grep" made no progress'):
            await soon(stuck.run(hang()))
        await reaches(client, created.registrations[0].continuation_id, "delivered")
        assert paused.settle() is None
    (wake,) = host.wakes
    assert "grep" in wake.text
    assert not wake.record_only
    assert (await client.get_job(created.job.job_id)).outcome.reason == "TIMEOUT"


async def test_one_that_ignores_its_abort_costs_its_generation(client, runtime, host, processes):
    runtime.set_slots(1)
    slot, created = await watched(client, runtime, "a")
    assert (await soon(slot.abandoned())).tool is None
    await reaches(client, created.registrations[0].continuation_id, "delivered")
    assert [wake.record_only for wake in host.wakes] == [True]

    await eventually(runtime.flush, lambda _: runtime.generations == {2: "active"})
    assert (processes.started, processes.stopped) == ([2], [1])
    async with await runtime.admit("a") as turn:
        assert (turn.generation, turn.must_load) == (2, True)
        with turn.watch_agent(created.job.job_id), pytest.raises(NotAdmitted, match="slot"):
            turn.watch_agent(created.job.job_id)


async def test_a_recycle_waits_for_the_turn_in_the_old_generation(runtime, processes, name):
    async with await runtime.admit("old"):
        await wakeline("recycle", name, "--generation", "1")
        await eventually(runtime.flush, lambda _: runtime.generations.get(2) == "active")
        async with runtime.place() as generation:
            runtime.open_in("new", generation)
        assert (generation, runtime.generations[1], processes.stopped) == (2, "draining", [])
    await eventually(runtime.flush, lambda _: processes.stopped == [1])
    assert (await wakeline("session", "show", f"{name}:new"))["generation"] == 2
