"""The runtime of docs/tutorial-host.md. Each line of input is a prompt that starts a shell."""

import asyncio
import sys

from wakeline import REPORTED_CATEGORIES, Client, Hold, NotAdmitted, Runtime, Sessions

runtime = Runtime("pod-1", host="my-agent")
shells: list[asyncio.subprocess.Process] = []


class Shells(Sessions):
    def holds(self, session: str) -> list[Hold]:
        return [Hold("shell", str(shell.pid)) for shell in shells if shell.returncode is None]

    async def close(self, session: str, force: bool) -> None:
        for shell in shells:
            if shell.returncode is None:
                shell.kill()


async def report_end(shell: asyncio.subprocess.Process) -> None:
    await shell.wait()
    runtime.changed()


async def main() -> None:
    async with Client.from_env() as client, asyncio.TaskGroup() as tasks:
        reports = tasks.create_task(client.connect(runtime, Shells(), seeing=REPORTED_CATEGORIES))
        print("waiting for prompts")
        while prompt := await asyncio.to_thread(sys.stdin.readline):
            try:
                async with await runtime.admit("chat-1"):
                    shells.append(await asyncio.create_subprocess_shell(prompt))
                    tasks.create_task(report_end(shells[-1]))
                print("the turn is over")
            except NotAdmitted as refusal:
                print(f"refused: {refusal}")
        await asyncio.gather(*(shell.wait() for shell in shells))
        reports.cancel()


asyncio.run(main())
