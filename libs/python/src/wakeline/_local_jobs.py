"""Starting a supervised job on this machine, through the `wakeline` command."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from datetime import timedelta
from subprocess import DEVNULL, PIPE

from ._credentials import File
from ._errors import JobError
from ._types import StartedJob


def duration(time: timedelta) -> str:
    return f"{time // timedelta(milliseconds=1)}ms"


async def run(
    options: Mapping[str, object], command: Sequence[File], cwd: File | None, env: Mapping[str, str]
) -> StartedJob:
    """An option is left out if false or empty, is a flag if true, and is repeated if a list."""
    words = [
        f"--{name}" if each is True else f"--{name}={each}"
        for name, value in options.items()
        for each in (value if isinstance(value, list) else [value])
        if each
    ]
    try:
        process = await asyncio.create_subprocess_exec(
            *("wakeline", "run", "--json", *words, "--", *command),
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
            cwd=cwd,
            env=env,
        )
    except OSError as error:
        raise JobError(f"cannot run `wakeline`: {error}") from error
    printed, complaint = await process.communicate()
    if process.returncode:
        raise JobError((complaint or printed).decode(errors="replace").strip())
    job = json.loads(printed)
    return StartedJob(job["job_id"], job["state"], job["created"], job["continuation_id"])
