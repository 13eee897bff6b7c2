"""What `wakeline conformance` cannot see: the optional methods, leaving, and traces."""

import asyncio
from datetime import timedelta

import grpc
import pytest
from conftest import Recorder, end_job_waking, eventually, kill_services, reaches, soon, wakeline
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from wakeline import Answer, CallError, Client, LedgerError
from wakeline._credentials import Tls, Token
from wakeline._endpoint import Endpoint
from wakeline._streams import Stream, bounded
from wakeline.v1 import host_service_pb2, host_service_pb2_grpc


async def test_a_wake_has_its_result_as_text_and_as_structures(client, name, background):
    class Follower(Recorder):
        async def follow(self, delivery, report):
            report("started")
            report("errored", "the model is away")

    host = Follower()
    background(client.attach(name, host, ledger=None))
    wake_id = await end_job_waking(client, f"{name}:chat", stderr="linker not found")
    record = await eventually(
        lambda: client.get_continuation(wake_id),
        lambda it: it.attempts and it.attempts[0].turn and it.attempts[0].turn.state == "errored",
    )
    (wake,), (attempt,) = host.wakes, record.attempts
    assert "linker not found" in wake.text
    assert wake.delivery.marker in wake.text
    assert wake.members[0].envelope.outcome.exit_code == 1
    assert (attempt.adapter, attempt.turn.detail) == ("python-sdk", "the model is away")


async def test_ready_brings_a_wake_back_without_the_probe(client, name, background):
    idle = asyncio.Event()

    class Busy(Recorder):
        async def start(self, wake):
            return await super().start(wake) if idle.is_set() else Answer.not_now("in a turn")

        async def ready(self, conversation_id):
            await idle.wait()

    background(client.attach(name, Busy(), ledger=None))
    wake_id = await end_job_waking(client, f"{name}:chat")
    await eventually(lambda: client.get_continuation(wake_id), lambda it: it.reason == "busy")
    idle.set()
    await reaches(client, wake_id, "delivered")


async def test_a_host_that_cannot_resume_fails_its_wakes_with_its_reason(client, name, background):
    host = Recorder()
    background(client.attach(name, host, ledger=None, unsupported="it has no queue"))
    record = await reaches(client, await end_job_waking(client, f"{name}:chat"), "failed")
    assert (record.reason, record.detail, host.wakes) == ("host_unsupported", "it has no queue", [])


async def raises():
    raise RuntimeError("lost " * 5000)


async def forgets_to_answer():
    pass


async def hangs():
    await asyncio.Future()


async def awaits_what_was_cancelled():
    cancelled = asyncio.Future()
    cancelled.cancel()
    await cancelled


async def loses_a_child_task():
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(raises())


async def makes_up_an_answer():
    return Answer("ok")


@pytest.mark.parametrize(
    "mishap",
    [
        raises,
        forgets_to_answer,
        hangs,
        awaits_what_was_cancelled,
        loses_a_child_task,
        makes_up_an_answer,
    ],
)
async def test_a_mishap_is_doubt_until_the_message_is_found(client, name, background, mishap):
    class Unlucky(Recorder):
        is_found = False

        async def start(self, wake):
            await super().start(wake)
            return await mishap()

        async def find(self, delivery):
            return self.is_found and delivery.marker in self.wakes[0].text

    host = Unlucky()
    background(client.attach(name, host, ledger=None, start_deadline=timedelta(seconds=0.2)))
    wake_id = await end_job_waking(client, f"{name}:chat")
    await reaches(client, wake_id, "delivery_unknown")
    host.is_found = True
    await reaches(client, wake_id, "delivered")
    assert len(host.wakes) == 1


async def test_a_cancelled_host_finishes_its_start_and_frees_its_ledger(client, name, tmp_path):
    begun, may_end = asyncio.Event(), asyncio.Event()

    class Slow(Recorder):
        async def start(self, wake):
            begun.set()
            await may_end.wait()
            return Answer.accepted()

    ledger = tmp_path / "host.ledger"
    host = asyncio.create_task(client.attach(name, Slow(), ledger=ledger))
    wake_id = await end_job_waking(client, f"{name}:chat")
    await soon(begun.wait())
    host.cancel()
    with pytest.raises(LedgerError, match="another process holds"):
        await client.attach(name, Recorder(), ledger=ledger)
    may_end.set()
    with pytest.raises(asyncio.CancelledError):
        await soon(host)
    await reaches(client, wake_id, "delivered")
    with pytest.raises(CallError, match="host"):
        await soon(client.attach("no:name", Recorder(), ledger=ledger))


async def test_a_host_that_could_start_nothing_does_not_attach(client, name):
    with pytest.raises(TypeError, match="instance of Host"):
        await client.attach(name, Recorder, ledger=None)
    with pytest.raises(TypeError, match="gathering_window must be a timedelta"):
        await soon(client.attach(name, Recorder(), ledger=None, gathering_window=0.25))


async def test_a_refused_token_ends_the_host(name):
    async with Client((await wakeline("up"))["grpc_url"], "dummy-and-wrong") as stranger:
        with pytest.raises(CallError) as refused:
            await soon(stranger.attach(name, Recorder(), ledger=None))
    assert refused.value.code == "UNAUTHENTICATED"


async def test_many_wakes_each_get_one_turn_through_a_crash(client, name, background, tmp_path):
    chats = [f"chat-{number}" for number in range(60)]
    wake_ids = await asyncio.gather(*(end_job_waking(client, f"{name}:{it}") for it in chats))
    crashed = asyncio.Event()

    class Crasher(Recorder):
        async def start(self, wake):
            answer = await super().start(wake)
            if len(self.wakes) == 20:
                await kill_services()
                crashed.set()
            return answer

    host = Crasher()
    background(client.attach(name, host, ledger=tmp_path / "host.ledger", concurrency=4))
    await soon(crashed.wait())
    async with Client.from_env() as observer:
        for wake_id in wake_ids:
            await reaches(observer, wake_id, "delivered")
    assert sorted(wake.delivery.conversation_id for wake in host.wakes) == sorted(chats)


async def test_a_turn_starts_in_the_trace_of_its_job(client, name, background):
    trace.set_tracer_provider(TracerProvider())
    spans = []

    class Traced(Recorder):
        async def start(self, wake):
            spans.append(trace.get_current_span())
            return Answer.accepted()

    background(client.attach(name, Traced(), ledger=None))
    with trace.get_tracer("test").start_as_current_span("tool call") as call:
        wake_id = await end_job_waking(client, f"{name}:chat")
    await reaches(client, wake_id, "delivered")
    assert (spans[0].name, spans[0].context.trace_id) == ("process", call.context.trace_id)


def test_a_long_detail_is_cut_between_words():
    assert bounded("short") == "short"
    assert bounded("the key is " + "é" * 3000) == "the key is …"
    assert bounded("x" * 3000) == "…"


async def test_a_stream_that_goes_silent_under_a_write_cancels_nobody():
    class Deaf(host_service_pb2_grpc.HostServiceServicer):
        async def Attach(self, requests, context):  # noqa: N802
            yield host_service_pb2.AttachResponse(welcome={})
            await asyncio.Event().wait()

    server = grpc.aio.server()
    host_service_pb2_grpc.add_HostServiceServicer_to_server(Deaf(), server)
    endpoint = Endpoint(
        f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}",
        Token("dummy", None),
        Tls(None, None, None),
    )
    await server.start()
    async with Stream(endpoint, "HostService.Attach", "the dispatcher") as stream:
        await stream.greet({})
        # More than the stream has room for, so that one is under way when it is given up.
        writes = [stream.send(ready_conversation_ids=["x" * 2**20]) for _ in range(64)]
        writing = asyncio.gather(*writes, return_exceptions=True)
        with pytest.raises(CallError, match="gone silent"):
            await stream.receive(0.5)
        assert set(await soon(writing)) == {None}
    await server.stop(None)


async def test_a_host_that_runs_its_turns_needs_follow(client, name):
    with pytest.raises(TypeError, match="follow"):
        await client.attach(name, Recorder(), ledger=None, runs_turns=True)
