"""The host of docs/tutorial-host.md. It prints each wake, until Ctrl-C."""

import asyncio
from contextlib import suppress

from wakeline import Answer, Client, Host, Wake


class Printer(Host):
    async def start(self, wake: Wake) -> Answer:
        # A real host adds the text to the conversation here, and starts its turn.
        print(f"--- a turn in {wake.delivery.conversation_id}\n{wake.text}")
        return Answer.accepted()


async def main() -> None:
    async with Client.from_env() as client:
        print("waiting for wakes")
        await client.attach("printer", Printer(), ledger="printer.ledger")


with suppress(KeyboardInterrupt):
    asyncio.run(main())
