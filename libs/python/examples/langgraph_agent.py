"""A LangGraph agent that starts the tests, ends its turn, and is woken with their result.

    pip install ./libs/python 'psycopg[binary]'
    pip install langgraph langgraph-checkpoint-postgres langchain-openai
    DATABASE_URL=postgres://... python langgraph_agent.py THREAD "Run the tests."

Run any number of replicas, with no arguments, and stop any of them: the thread is resumed, once.
"""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from contextvars import ContextVar
from typing import Annotated, Any
from uuid import uuid4

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from psycopg import AsyncConnection, OperationalError
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from wakeline import Answer, Client, Delivery, Host, PostgresLedger, TurnReporter, Wake

USERS = "user-"
client, database_url = Client.from_env(), os.environ["DATABASE_URL"]
as_langgraph_needs = {"autocommit": True, "row_factory": dict_row}
pool: Any = AsyncConnectionPool(database_url, kwargs=as_langgraph_needs, open=False)
woken_turn: ContextVar[TurnReporter | None] = ContextVar("woken_turn", default=None)


@tool
async def start_tests(config: RunnableConfig, call_id: Annotated[str, InjectedToolCallId]) -> str:
    """Starts the tests. End your turn: a message will bring their result."""
    wake = f"langgraph:{config['configurable']['thread_id']}"
    # A step that a crash cut short is run again, and the key then finds its first job.
    job = await client.run_job(["./run-tests"], key=call_id, wake=wake)
    return f"Started job {job.job_id}."


model = ChatOpenAI(model=os.environ.get("MODEL", "gpt-5")).bind_tools([start_tests])


async def still_ours() -> None:
    if turn := woken_turn.get():
        await turn.confirm()


async def think(state: MessagesState) -> MessagesState:
    await still_ours()
    reply = await model.ainvoke(state["messages"])
    await still_ours()  # A replica that froze meanwhile stores nothing.
    return {"messages": [reply]}


def graph_on(database: Any) -> Any:
    graph = StateGraph(MessagesState).add_node(think).add_node(ToolNode([start_tests]))
    graph.add_edge(START, "think").add_edge("tools", "think")
    graph.add_conditional_edges("think", tools_condition)
    return graph.compile(AsyncPostgresSaver(database))


def thread(thread_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id}}


async def store(thread_id: str, text: str, wake: Wake | None = None) -> bool:
    """Adds a message for a turn to answer, unless the thread is in a turn on any replica."""
    async with pool.connection() as connection, connection.transaction():
        await connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [thread_id])
        graph = graph_on(connection)
        if (await graph.aget_state(thread(thread_id))).next:
            return False
        if wake:
            await PostgresLedger.record(connection, wake)
        news = {
            "messages": [
                HumanMessage(text, id=wake.delivery.marker if wake else USERS + uuid4().hex)
            ]
        }
        await graph.aupdate_state(thread(thread_id), news, as_node=START)
        return True


async def run_turn(thread_id: str) -> None:
    """Goes on from the thread's last checkpoint."""
    try:
        state = await graph_on(pool).ainvoke(None, thread(thread_id), durability="sync")
    except OperationalError:
        raise
    except Exception as error:
        # A turn that was left open would keep every later wake out.
        await still_ours()
        ending = {"messages": [("ai", f"The turn failed: {error}")]}
        await graph_on(pool).aupdate_state(thread(thread_id), ending, as_node="think")
        raise
    print(f"{thread_id}: {state['messages'][-1].text}", flush=True)


async def open_input(thread_id: str) -> str:
    """The id of the message whose turn is not over, if there is one."""
    state = await graph_on(pool).aget_state(thread(thread_id))
    inputs = [it for it in state.values.get("messages", []) if isinstance(it, HumanMessage)]
    return str(inputs[-1].id) if state.next else ""


async def run_users_turn(thread_id: str) -> None:
    """Only woken turns have an owner. A user's has this lock, which ends with its process."""
    async with await AsyncConnection.connect(database_url, autocommit=True) as lock:
        await lock.execute("SELECT pg_advisory_lock(2, hashtext(%s))", [thread_id])
        if (await open_input(thread_id)).startswith(USERS):
            await run_turn(thread_id)


class Threads(Host):
    async def start(self, wake: Wake) -> Answer:
        is_stored = await store(wake.delivery.conversation_id, wake.text, wake)
        return Answer.accepted() if is_stored else Answer.not_now("the thread is in a turn")

    async def follow(self, delivery: Delivery, turn: TurnReporter) -> None:
        woken_turn.set(turn)
        while True:
            with suppress(OperationalError):  # An exception would end the turn for good.
                if await open_input(delivery.conversation_id) == delivery.marker:
                    await run_turn(delivery.conversation_id)
                return
            await asyncio.sleep(1)

    async def ready(self, conversation_id: str) -> None:
        while waiting := await open_input(conversation_id):
            if waiting.startswith(USERS):
                await run_users_turn(conversation_id)  # Its replica may have died.
            await asyncio.sleep(0.5)


async def set_up() -> None:
    async with pool.connection() as connection:
        # One replica at a time. A waiting statement would hold up LangGraph's new indexes.
        take_turn = "SELECT 1 WHERE pg_try_advisory_lock(1, 1)"
        while not await (await connection.execute(take_turn)).fetchone():  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        await AsyncPostgresSaver(connection).setup()
        await connection.execute("SELECT pg_advisory_unlock(1, 1)")


async def main() -> None:
    async with pool, client:
        await set_up()
        serve = client.attach("langgraph", Threads(), ledger=PostgresLedger(pool), runs_turns=True)
        host = asyncio.create_task(serve)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, host.cancel)
        if len(sys.argv) > 1:
            if not await store(sys.argv[1], sys.argv[2]):
                print("The thread is in a turn. Send the message again after that.")
            await run_users_turn(sys.argv[1])
        with suppress(asyncio.CancelledError):
            await host


asyncio.run(main())
