"""The calls of the three services."""

import os
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Self, TypeVar

from . import _environment, _local_jobs
from ._attach import attach
from ._connect import Connection
from ._credentials import File, Tls, Token
from ._endpoint import Endpoint
from ._host import Host
from ._ledger_store import Kept, LedgerStore
from ._output import Output
from ._runtime import Runtime, Sessions
from ._streams import bounded, until_cancelled
from ._stubs import StubChannel
from ._types import (
    Artifact,
    Continuation,
    ContinuationSpec,
    ContinuationState,
    Conversation,
    ConversationStatus,
    CreatedJob,
    Health,
    HoldCategory,
    Job,
    JobState,
    Outcome,
    Receipt,
    Registration,
    StartedJob,
    Validation,
)
from ._wire import read, read_field

_Stub = TypeVar("_Stub")
_Which = Conversation | str
_Whom = ContinuationSpec | Conversation | str

# How long the service may hold a call that waits.
_WAIT = timedelta(seconds=60)
_GOODBYE_SECONDS = 3
_OF_DISPATCHER = ("ContinuationService", "ConversationService", "HostService")
_OF_SESSION_HEALTH = ("RuntimeService", "SessionEventService", "SessionService")


class Client:
    """A handle on one Wakeline deployment. It connects on first use, and reconnects by itself.

    `timeout` is the deadline, in seconds, of each call that does not wait on purpose. Each call is
    a child of the current OpenTelemetry span, and raises `CallError` if it fails.

    Without a `token`, each call carries the one that is then in `token_file`. The TLS files are
    read again when they change, too.
    """

    def __init__(
        self,
        url: str,
        token: str = "",
        *,
        token_file: File | None = None,
        dispatcher_url: str | None = None,
        session_health_url: str | None = None,
        tls_ca: File | None = None,
        tls_cert: File | None = None,
        tls_key: File | None = None,
        timeout: float = 30,
    ) -> None:
        bearer, tls = Token(token, token_file), Tls(tls_ca, tls_cert, tls_key)
        urls = (url, dispatcher_url or url, session_health_url or url)
        self._endpoints = {each: Endpoint(each, bearer, tls) for each in urls}
        self._job_events, self._dispatcher, self._session_health = (
            self._endpoints[each] for each in urls
        )
        self._timeout = timeout
        self._settings = {
            "url": url,
            "token": token,
            "token_file": bearer.file,
            "dispatcher_url": dispatcher_url,
            "session_health_url": session_health_url,
            "tls_ca": tls_ca,
            "tls_cert": tls_cert,
            "tls_key": tls_key,
        }

    @classmethod
    def from_env(cls, *, timeout: float = 30) -> Self:
        """The deployment that `WAKELINE_URL` and its fellows name, as the command reads them.

        Without that variable it is the local stack, which `wakeline up` is run to start and find.
        """
        settings: dict[str, Any] = _environment.settings()
        return cls(**settings, timeout=timeout)

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def create_job(
        self,
        key: str,
        *,
        wake: _Whom | Iterable[_Whom] = (),
        label: str = "",
        command: str = "",
        folder: str = "",
        fingerprint: bytes = b"",
        job_id: str = "",
        execution_id: str = "",
        lease: timedelta | None = None,
        deadline: timedelta | None = None,
    ) -> CreatedJob:
        """Creates a job and its continuations in one commit, or finds the job that has the key.

        The job is lost after `lease` without a `report_started`, or if it outlasts `deadline`. With
        a `job_id` of your own (a UUID), a call that is sent again still says `created`.
        """
        whom = [wake] if isinstance(wake, ContinuationSpec | Conversation | str) else wake
        response = await self._jobs(
            "CreateJob",
            key=key,
            label=label,
            command=command,
            folder=folder,
            fingerprint=fingerprint,
            job_id=job_id,
            execution_id=execution_id,
            continuations=[_spec(each) for each in whom],
            lease=lease,
            deadline=deadline,
        )
        return read(CreatedJob, response)

    async def run_job(
        self,
        command: Sequence[File],
        *,
        wake: _Whom | None = None,
        key: str = "",
        label: str = "",
        cwd: File | None = None,
        env: Mapping[str, str] | None = None,
        timeout: timedelta | None = None,
        artifacts: Iterable[File] = (),
        junit: Iterable[File] = (),
        ready: str = "",
        quiet_after: timedelta | None = None,
    ) -> StartedJob:
        """Starts a program on this machine as `wakeline run` does, which must be on `PATH`.

        The job outlives this process, and is reported for you. No shell is involved. With a `key`,
        the same call for the same conversation and folder finds the first job. It raises `JobError`
        if nothing could be started.

        Before its end, it wakes once when a line of its output first matches the regular expression
        `ready`, and once if it prints nothing and uses no processor for `quiet_after`.
        """
        if isinstance(command, str):
            raise TypeError(f"command must be a list of words, not {command!r}")
        spec = None if wake is None else _spec(wake)
        options = {
            "wake": spec and f"{spec.conversation.host}:{spec.conversation.conversation_id}",
            "only-on-failure": spec and spec.only_on_failure,
            "record-only": spec and spec.record_only,
            "group": spec and spec.group,
            "fail-fast": spec and spec.fail_fast,
            "no-wake": spec is None,
            "key": key,
            "label": label,
            "timeout": timeout is not None and _local_jobs.duration(timeout),
            "ready": ready,
            "quiet-after": "never" if quiet_after is None else _local_jobs.duration(quiet_after),
            "artifact": list(artifacts),
            "junit": list(junit),
        }
        variables = _environment.variables(self._settings, os.environ if env is None else env)
        return await _local_jobs.run(options, command, cwd, variables)

    def stub(self, kind: Callable[[Any], _Stub]) -> _Stub:
        """A generated stub from `wakeline.v1`, for a call that this class lacks.

        It has this client's token and addresses, and raises gRPC's own errors.
        """
        others = dict.fromkeys(_OF_DISPATCHER, self._dispatcher)
        others |= dict.fromkeys(_OF_SESSION_HEALTH, self._session_health)
        return kind(StubChannel(lambda service: others.get(service, self._job_events)))

    async def register_continuation(self, job_id: str, wake: _Whom) -> Registration:
        """Asks for a conversation to be woken when the job ends, or now if it has."""
        response = await self._jobs("RegisterContinuation", job_id=job_id, continuation=_spec(wake))
        return read(Registration, response.registration)

    async def report_started(self, job_id: str, *, execution_id: str = "") -> Receipt:
        """Says that the job is running, which renews its lease."""
        event = {"job_id": job_id, "execution_id": execution_id, "started": {}}
        return read(Receipt, (await self._jobs("ReportJob", event=event)).receipt)

    async def report_ended(
        self,
        job_id: str,
        outcome: Outcome,
        *,
        stdout: str | bytes = "",
        stderr: str | bytes = "",
        validations: Iterable[Validation] = (),
        artifacts: Iterable[Artifact] = (),
        execution_id: str = "",
    ) -> Receipt:
        """Ends the job, which wakes its conversations. The output may have any length."""
        evidence: dict[str, Any] = {"validations": list(validations), "artifacts": list(artifacts)}
        ended = {"outcome": outcome, "evidence": evidence}
        event = {"job_id": job_id, "execution_id": execution_id, "ended": ended}
        output = Output(stdout, stderr)
        if output.fits_an_event:
            evidence.update(output.tails())
            return read(Receipt, (await self._jobs("ReportJob", event=event)).receipt)
        timeout = self._timeout + output.seconds_to_send
        name = "JobService.ReportJobOutput"
        response = await self._job_events.send(name, output.pieces(), {"event": event}, timeout)
        return read(Receipt, response.receipt)

    async def get_job(self, job_id: str) -> Job:
        return read(Job, (await self._jobs("GetJob", job_id=job_id)).job)

    async def list_jobs(
        self, *, states: Iterable[JobState] = (), conversation: _Which | None = None
    ) -> AsyncIterator[Job]:
        """Newest first, without their evidence."""
        wanted = {"states": list(states), "conversation": conversation and _which(conversation)}
        async for job in self._pages(self._job_events, "JobService.ListJobs", "jobs", wanted):
            yield job

    async def wait_job(self, job_id: str) -> Job:
        """Returns the job once it has ended. Bound the wait with `asyncio.timeout`."""
        request = {"job_id": job_id, "timeout": _WAIT}
        seconds = self._timeout + _WAIT.total_seconds()
        while True:
            response = await self._job_events.call("JobService.WaitJob", request, seconds)
            if response.job.HasField("outcome"):
                return read(Job, response.job)

    async def stop_job(self, job_id: str, *, asked_by: _Which | None = None) -> Job:
        """Asks the job's reporter to stop it. The conversation that asked is not woken for that."""
        asker = asked_by and _which(asked_by)
        return read(Job, (await self._jobs("StopJob", job_id=job_id, conversation=asker)).job)

    async def mark_job_read(self, job_id: str, conversation: _Which) -> ContinuationState | None:
        """Cancels a conversation's wake for a job whose result it has surely been given.

        It returns the continuation's state, if there is one.
        """
        response = await self._jobs("MarkJobRead", job_id=job_id, conversation=_which(conversation))
        return read_field(response, "state") if response.state else None

    async def get_continuation(self, continuation_id: str) -> Continuation:
        return await self._continuation("GetContinuation", continuation_id)

    async def list_continuations(
        self,
        *,
        states: Iterable[ContinuationState] = (),
        job_id: str = "",
        host: str = "",
        conversation_id: str = "",
    ) -> AsyncIterator[Continuation]:
        """Newest first."""
        wanted = {
            "states": list(states),
            "job_id": job_id,
            "host": host,
            "conversation_id": conversation_id,
        }
        name = "ContinuationService.ListContinuations"
        async for continuation in self._pages(self._dispatcher, name, "continuations", wanted):
            yield continuation

    async def cancel_continuation(self, continuation_id: str) -> Continuation:
        """Cancels the wake. While a delivery is open that is only remembered: check the state."""
        return await self._continuation("CancelContinuation", continuation_id)

    async def retry_continuation(self, continuation_id: str) -> Continuation:
        """Makes a failed continuation pending again."""
        return await self._continuation("RetryContinuation", continuation_id)

    async def get_conversation(self, conversation: _Which) -> ConversationStatus:
        return await self._conversation("GetConversation", conversation)

    async def pause_conversation(self, conversation: _Which) -> ConversationStatus:
        """Holds its wakes back until it is resumed."""
        return await self._conversation("PauseConversation", conversation)

    async def resume_conversation(self, conversation: _Which) -> ConversationStatus:
        """Ends its pause, and starts its budget afresh."""
        return await self._conversation("ResumeConversation", conversation)

    async def reset_conversation(self, conversation: _Which) -> ConversationStatus:
        """Says that its history is gone, which cancels its open continuations."""
        return await self._conversation("ResetConversation", conversation)

    async def name_successor(self, conversation: _Which, successor_id: str) -> ConversationStatus:
        """Says that it goes on under another id, which inherits its wakes, pause and budget."""
        return await self._conversation("NameSuccessor", conversation, successor_id=successor_id)

    async def get_health(self, runtime_id: str = "") -> Health:
        """Whether one runtime is busy, or by default any. Take an error to mean busy."""
        request = {"runtime_id": runtime_id}
        response = await self._session_health.call(
            "SessionService.GetHealth", request, self._timeout
        )
        return read(Health, response.health)

    async def attach(
        self,
        name: str | Runtime,
        host: Host,
        *,
        ledger: File | LedgerStore | Kept | None,
        runs_turns: bool = False,
        drain_deadline: timedelta = timedelta(seconds=20),
        concurrency: int = 64,
        gathering_window: timedelta | None = None,
        start_deadline: timedelta = timedelta(minutes=5),
        shows_notices: bool = False,
        unsupported: str = "",
        adapter: str = "python-sdk",
        capability_revision: int = 0,
    ) -> None:
        """Serves as a host until it is cancelled, and then finishes the starts in progress.

        It reconnects through any outage. It raises only if the ledger fails, or if the dispatcher
        refuses the token or the options.

        Args:
            name: The host's name. A process that is also a runtime passes that instead, so that it
                gets the wakes of its own sessions.
            ledger: `IN_WAKELINE`, for replicas with no disk; a `LedgerStore`, beside the host's
                messages; or a file that lasts as long as the conversations do. None keeps it in
                memory, so after a crash its open deliveries may stay unknown.
            runs_turns: Whether `Host.follow` runs each turn, which is over when that returns. If
                this replica dies after accepting a wake, another then runs the turn.
            drain_deadline: With `runs_turns`, how long a cancellation waits for the turns.
            concurrency: How many turns may be starting at once, or with `runs_turns` running. From
                1 to 1,024.
            gathering_window: How long a wake waits for its conversation's jobs, up to a minute.
            start_deadline: When `Host.start` is cancelled, and counts as "cannot tell".
            shows_notices: Whether `Host.start` shows a `record_only` wake without starting a turn.
            unsupported: Why this host cannot resume conversations. Its wakes fail with that.
            adapter: The kind of host, which each attempt records with `capability_revision`.
        """
        _check_type("host", host, Host)
        if runs_turns and getattr(host.follow, "__func__", None) is Host.follow:
            raise TypeError("a host with `runs_turns` must run them in `follow`")
        _check_type("start_deadline", start_deadline, timedelta)
        _check_type("drain_deadline", drain_deadline, timedelta)
        _check_type("unsupported", unsupported, str)
        if not 1 <= concurrency <= 1024:
            raise ValueError(f"concurrency is {concurrency}; it must be from 1 to 1,024")
        hello = {
            "host": name if isinstance(name, str) else name.host,
            "runtime_id": "" if isinstance(name, str) else name.runtime_id,
            "adapter": adapter,
            "capability_revision": capability_revision,
            "gathering_window": gathering_window,
            "shows_notices": shows_notices,
            "runs_turns": runs_turns,
            "unsupported": bounded(unsupported),
        }
        await attach(
            self._dispatcher,
            hello,
            host,
            ledger,
            concurrency=concurrency,
            start_seconds=start_deadline.total_seconds(),
            drain_seconds=drain_deadline.total_seconds(),
        )

    async def connect(
        self,
        runtime: Runtime,
        sessions: Sessions,
        *,
        seeing: Iterable[HoldCategory],
        runner_id: str = "",
        with_generations: bool = False,
    ) -> None:
        """Reports a runtime's sessions, and carries out the service's orders, until cancelled.

        Then it says goodbye, which tells the service that the sessions are gone, so cancel it only
        once they are. It reconnects through any outage. It raises only if the token is refused, or
        if a later process takes the runtime's id. After that, or the goodbye, the gate admits
        nothing.

        Args:
            seeing: The categories in which `Sessions.holds` sees all work. With fewer than
                `REPORTED_CATEGORIES` the runtime is always busy.
            runner_id: A runner whose jobs would die with the runtime, so a fence waits for them.
            with_generations: Whether `sessions` can start and stop processes, of which the first is
                running. Without it, an agent that ignores its abort keeps its slot until it ends.
        """
        _check_type("sessions", sessions, Sessions)
        hello = {
            "runtime_id": runtime.runtime_id,
            "instance_id": str(uuid.uuid4()),
            "host": runtime.host,
            "categories": list(seeing),
            "runner_id": runner_id,
        }
        connection = Connection(self._session_health, hello, runtime._shared, sessions)
        await until_cancelled(connection.run(with_generations), connection.leave, _GOODBYE_SECONDS)

    async def _jobs(self, method: str, **request: Any) -> Any:
        return await self._job_events.call(f"JobService.{method}", request, self._timeout)

    async def _continuation(self, method: str, continuation_id: str) -> Continuation:
        name, request = f"ContinuationService.{method}", {"continuation_id": continuation_id}
        response = await self._dispatcher.call(name, request, self._timeout)
        return read(Continuation, response.continuation)

    async def _conversation(self, method: str, which: _Which, **more: str) -> ConversationStatus:
        name, request = f"ConversationService.{method}", {"conversation": _which(which), **more}
        response = await self._dispatcher.call(name, request, self._timeout)
        return read(ConversationStatus, response.status)

    async def _pages(
        self, endpoint: Endpoint, name: str, items: str, request: dict[str, Any]
    ) -> AsyncIterator[Any]:
        while True:
            page = await endpoint.call(name, request, self._timeout)
            for item in read_field(page, items):
                yield item
            if not page.next_page_token:
                return
            request = request | {"page_token": page.next_page_token}


def _check_type(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be an instance of {kind.__name__}, not {value!r}")


def _which(conversation: _Which) -> Conversation:
    return Conversation.parse(conversation) if isinstance(conversation, str) else conversation


def _spec(whom: _Whom) -> ContinuationSpec:
    return whom if isinstance(whom, ContinuationSpec) else ContinuationSpec(_which(whom))
