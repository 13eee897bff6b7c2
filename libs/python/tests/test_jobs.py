import asyncio
import dataclasses
import pickle
import socket
import typing
from datetime import UTC, datetime, timedelta

import pytest
from conftest import soon

import wakeline
from wakeline import (
    Artifact,
    CallError,
    Client,
    ContinuationSpec,
    Conversation,
    Failure,
    Outcome,
    SettingsError,
    Validation,
    _wire,
)


async def test_a_job_is_created_once_reported_and_read_back_whole(client, name):
    spec = ContinuationSpec(Conversation(name, "a:b"), only_on_failure=True)
    first = await client.create_job(name, wake=[spec, f"{name}:other"], label="CI", command="make")
    again = await client.create_job(name, command="make")
    job_id = first.job.job_id
    assert (first.created, again.created, again.job.job_id) == (True, False, job_id)
    assert (first.registrations[0].spec, first.registrations[0].state) == (spec, "waiting")
    assert abs(first.job.create_time - datetime.now(UTC)) < timedelta(hours=1)

    waiting = asyncio.create_task(client.wait_job(job_id))
    assert (await client.report_started(job_id)).state == "running"
    assert (await client.stop_job(job_id)).stop_request_time
    assert (await client.report_started(job_id)).stop_requested
    outcome = Outcome("timed_out", signal=9, detail="slow", duration=timedelta(seconds=1.5))
    checks = Validation("unit", passed=3, failed=1, failing=("totals",))
    report = Artifact("https://example.com/report", size=0)
    receipt = await client.report_ended(
        job_id, outcome, stderr="naïve ✓", validations=[checks], artifacts=[report]
    )

    job = await soon(waiting)
    assert (receipt.disposition, job.state, job.outcome) == ("recorded", "timed_out", outcome)
    assert (job.evidence.validations, job.evidence.artifacts) == ((checks,), (report,))
    assert job.evidence.stderr.text == "naïve ✓"
    assert (await client.report_ended(job_id, Outcome.exited(0))).disposition == "noted"
    assert (await client.get_job(job_id)).notes[0].outcome.exit_code == 0


async def test_output_of_any_size_arrives_as_its_end_with_a_true_count(client, name):
    job_id = (await client.create_job(name)).job.job_id
    lines = "".join(f"línea {number}\n" for number in range(200_000))
    await client.report_ended(
        job_id, Outcome.exited(1), stdout=lines.encode(), stderr="é\udc80" * 300_000
    )
    tail = (await client.get_job(job_id)).evidence.stdout
    assert tail.text.rstrip().endswith("línea 199999")
    assert tail.omitted_lines + len(tail.text.splitlines()) == 200_000


@pytest.mark.parametrize("lines", [1000, 200_000])
async def test_a_cause_far_from_the_end_is_in_the_wake(client, name, lines):
    job_id = (await client.create_job(name)).job.job_id
    noise = "".join(f"línea {number}\n" for number in range(lines))
    failure = Failure("adds_tax", "3 is not 4", "cart.py:12")
    await client.report_ended(
        job_id,
        Outcome.exited(1),
        stdout=f"{noise}error: the disk is full\n{noise}",
        validations=[Validation("unit", failed=1, failures=(failure,))],
    )
    job = await client.get_job(job_id)
    assert "\nerror: the disk is full\n" in job.message
    assert job.evidence.validations[0].failures == (failure,)
    passages = job.evidence.excerpt.stdout
    assert sum(it.omitted_lines + it.text.count("\n") for it in passages) == 2 * lines + 1


@pytest.mark.parametrize("padding", [0, 100_000])
async def test_this_processs_secret_variables_are_masked(client, name, monkeypatch, padding):
    monkeypatch.setenv("DEPLOY_TOKEN", "moon-river-77")
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    job_id = (await client.create_job(name)).job.job_id
    output = "y\n" * padding + "postgres refused moon-river-77\n"
    await client.report_ended(job_id, Outcome.exited(1), stdout=output)
    assert "\npostgres refused [redacted]\n" in (await client.get_job(job_id)).message


async def test_long_output_for_an_unknown_job_is_refused_with_the_cause(client):
    with pytest.raises(CallError) as refusal:
        await client.report_ended("no job", Outcome.exited(1), stdout=b"y\n" * 10_000_000)
    assert (refusal.value.code, refusal.value.field) == ("INVALID_ARGUMENT", "event.job_id")


async def test_continuations_and_conversations_are_steered(client, name):
    chat = f"{name}:chat"
    job_id = (await client.create_job(name)).job.job_id
    registered = await client.register_continuation(job_id, chat)
    assert not (await client.register_continuation(job_id, chat)).created
    assert (await client.pause_conversation(chat)).pause_time
    assert (await client.get_conversation(chat)).pause_time
    assert (await client.resume_conversation(chat)).pause_time is None
    assert (await client.get_conversation(chat)).host_offline
    assert (await client.cancel_continuation(registered.continuation_id)).state == "cancelled"
    with pytest.raises(CallError) as refused:
        await client.retry_continuation(registered.continuation_id)
    assert refused.value.reason == "NOT_RETRYABLE"

    reset = await client.register_continuation(job_id, f"{name}:reset")
    await client.reset_conversation(f"{name}:reset")
    assert (await client.get_continuation(reset.continuation_id)).state == "cancelled"
    await client.register_continuation(job_id, f"{name}:reader")
    await client.report_ended(job_id, Outcome.exited(0))
    assert await client.mark_job_read(job_id, f"{name}:reader") == "cancelled"
    assert await client.mark_job_read(job_id, f"{name}:nobody") is None
    assert (await client.name_successor(chat, "next")).successor_id == "next"


async def test_lists_go_on_past_a_page(client, name):
    keys = [f"{name}-{number}" for number in range(130)]
    await asyncio.gather(*(client.create_job(key, wake=f"{name}:chat") for key in keys))
    jobs = [job async for job in client.list_jobs(conversation=f"{name}:chat", states=["queued"])]
    assert sorted(job.key for job in jobs) == sorted(keys)
    assert len([it async for it in client.list_continuations(host=name)]) == 130


async def test_errors_name_their_cause(client, name):
    await client.create_job(name, command="make")
    with pytest.raises(CallError, match="choose a new key") as reused:
        await client.create_job(name, command="make clean")
    error = pickle.loads(pickle.dumps(reused.value))
    assert (error.code, error.reason, error.is_retryable) == ("ALREADY_EXISTS", "KEY_REUSED", False)
    with pytest.raises(CallError) as invalid:
        await client.get_job("no id")
    assert (invalid.value.reason, invalid.value.field) == ("BAD_FIELD", "job_id")
    with pytest.raises(TypeError, match="job_id must be a str"):
        await client.get_job(7)
    with pytest.raises(ValueError, match="HOST:ID"):
        await client.create_job(name, wake="chat-1")
    with pytest.raises(ValueError, match="succeeded, failed"):
        await client.report_ended(name, Outcome("done"))


async def test_a_service_that_is_away_is_worth_trying_again():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        async with Client(f"http://127.0.0.1:{closed.getsockname()[1]}", "dummy") as client:
            with pytest.raises(CallError, match="cannot reach Wakeline") as away:
                await client.get_health()
    assert away.value.is_retryable


@pytest.mark.parametrize(
    ("url", "token", "files", "words"),
    [
        ("127.0.0.1:7430", "dummy", {}, "not a URL"),
        ("http://127.0.0.1:port", "dummy", {}, "not a URL"),
        ("http://127.0.0.1", "two\nlines", {}, "one line of ASCII"),
        ("https://127.0.0.1", "dummy", {"tls_ca": "absent.crt"}, "cannot read .*absent.crt"),
        ("https://127.0.0.1", "dummy", {"tls_ca": "/dev/null"}, "not in PEM form"),
        ("https://127.0.0.1", "dummy", {"tls_key": "/dev/null"}, "together"),
    ],
)
def test_unusable_settings_are_refused_at_once(url, token, files, words):
    with pytest.raises(SettingsError, match=words):
        Client(url, token, **files)


def test_the_environment_says_what_it_lacks(monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(SettingsError, match="install `wakeline`"):
        Client.from_env()
    monkeypatch.setenv("WAKELINE_URL", "http://127.0.0.1")
    with pytest.raises(SettingsError, match="WAKELINE_TOKEN"):
        Client.from_env()


def test_the_types_have_all_that_the_protos_have():
    protos = {ours: theirs for theirs, ours in _wire._RENAMED.items()}
    not_on_the_wire = {"GenerationState", "StartedJob"}
    for name in set(wakeline.__all__) - {"Answer", "AnswerKind", "HoldCategory"} - not_on_the_wire:
        kind, full_name = getattr(wakeline, name), f"wakeline.v1.{protos.get(name, name)}"
        if dataclasses.is_dataclass(kind):
            theirs = _wire.POOL.FindMessageTypeByName(full_name).fields_by_name
            assert {field.name for field in dataclasses.fields(kind)} == set(theirs), name
        elif typing.get_origin(kind) is typing.Literal:
            theirs = _wire.words(_wire.POOL.FindEnumTypeByName(full_name)).values()
            assert set(typing.get_args(kind)) == set(theirs), name


def test_a_state_of_a_later_release_is_unspecified():
    response = _wire.method("JobService.ReportJob")[2](receipt={"state": 99})
    assert _wire.read(wakeline.Receipt, response.receipt).state == "unspecified"


async def test_a_lost_job_holds_its_late_result(client, name):
    job_id = (await client.create_job(name, folder="/srv/shop")).job.job_id
    await client.report_ended(job_id, Outcome("lost"))
    await client.report_ended(job_id, Outcome.exited(0))
    job = await client.get_job(job_id)
    [late] = job.news
    assert (job.state, job.folder, job.news_kind) == ("lost", "/srv/shop", "unspecified")
    assert (late.state, late.parent_job_id, late.news_kind) == ("succeeded", job_id, "late_result")
