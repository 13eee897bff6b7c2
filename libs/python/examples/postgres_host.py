"""A host that runs its own turns, on any number of replicas that share a Postgres.

pip install ./libs/python httpx 'psycopg[binary,pool]'
DATABASE_URL=postgres://... WAKELINE_MODEL_URL=http://... python postgres_host.py
"""

import asyncio
import os
import signal
from contextlib import suppress

import httpx
from psycopg import OperationalError
from psycopg_pool import AsyncConnectionPool

from wakeline import Answer, Client, Delivery, Host, PostgresLedger, TurnReporter, Wake

TABLE = """
    SELECT pg_advisory_xact_lock(1);
    CREATE TABLE IF NOT EXISTS messages (
      marker text PRIMARY KEY, chat text, body text, term bigint DEFAULT 0, reply text)"""
CLAIM = """UPDATE messages SET term = %(term)s
           WHERE marker = %(marker)s AND term <= %(term)s AND reply IS NULL RETURNING body"""
REPLY = """UPDATE messages SET reply = %(reply)s
           WHERE marker = %(marker)s AND term = %(term)s RETURNING reply"""

http, model_url = httpx.AsyncClient(timeout=600), os.environ["WAKELINE_MODEL_URL"]
pool = AsyncConnectionPool(os.environ["DATABASE_URL"], open=False)


async def insist(statement: str, values: dict[str, object]) -> list[tuple[str]]:
    """An exception would end the turn for good, so this outlasts the database's outage."""
    while True:
        with suppress(OperationalError):
            async with pool.connection() as connection:
                return await (await connection.execute(statement, values)).fetchall()
        await asyncio.sleep(1)


class Chats(Host):
    async def start(self, wake: Wake) -> Answer:
        async with pool.connection() as connection, connection.transaction():
            await PostgresLedger.record(connection, wake)
            await connection.execute(
                "INSERT INTO messages (marker, chat, body) VALUES (%s, %s, %s)",
                (wake.delivery.marker, wake.delivery.conversation_id, wake.text),
            )
        return Answer.accepted()

    async def follow(self, delivery: Delivery, turn: TurnReporter) -> None:
        own = {"marker": delivery.marker, "term": turn.term}
        for (body,) in await insist(CLAIM, own):  # None if it has its reply, or a later owner.
            await turn.confirm()
            reply = await http.post(model_url, params={"term": turn.term}, content=body)
            await insist(REPLY, own | {"reply": reply.raise_for_status().text})


async def main() -> None:
    async with pool, Client.from_env() as client:
        async with pool.connection() as transaction:
            await transaction.execute(TABLE)
        serve = client.attach("chats", Chats(), ledger=PostgresLedger(pool), runs_turns=True)
        host = asyncio.create_task(serve)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, host.cancel)
        with suppress(asyncio.CancelledError):
            await host


asyncio.run(main())
