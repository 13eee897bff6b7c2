"""A host that keeps the delivery rules by itself, but for the flaws that its arguments name.

It takes only the wire from the SDK.
"""

import asyncio
import os
import pickle
import sys
import urllib.error
import urllib.request
import uuid
from contextlib import suppress
from pathlib import Path

from wakeline import CallError
from wakeline._credentials import Tls, Token
from wakeline._endpoint import Endpoint
from wakeline._streams import Stream, Tasks, first_of

FLAWS = set(sys.argv[1:])
FILE = Path(os.environ["WAKELINE_LEDGER"])
DENIALS = ("not_now", "failed", "not_received")

new_id = str(uuid.UUID(int=1) if "fixed-id" in FLAWS else uuid.uuid4())
ledger_id, marks = pickle.loads(FILE.read_bytes()) if FILE.exists() else (new_id, {})
starting, starts = set(), Tasks()


def save():
    unsaved = {"forgets-turns": ["accepted"], "forgets-fences": DENIALS}
    lost = [mark for flaw in FLAWS for mark in unsaved.get(flaw, [])]
    kept = [(key, mark) for key, mark in marks.items() if mark not in lost]
    kept = kept[-100:] if "no-horizon" in FLAWS else kept
    Path(f"{FILE}.new").write_bytes(pickle.dumps((ledger_id, dict(kept))))
    Path(f"{FILE}.new").replace(FILE)


def recall(delivery):
    if delivery.ledger_id != ledger_id and "any-ledger" not in FLAWS:
        return "accepted" if "guesses" in FLAWS else "cannot_tell"
    return None if "no-ledger" in FLAWS else marks.get(delivery.delivery_id)


def post(text):
    try:
        urllib.request.urlopen(os.environ["WAKELINE_AGENT_URL"], text.encode()).close()
    except urllib.error.HTTPError as error:
        doubt = "failed" if "error-is-failure" in FLAWS else "cannot_tell"
        busy = "refused" if "busy-is-final" in FLAWS else "not_now"
        return busy if error.code == 503 else doubt
    return "accepted"


async def start(stream, offer):
    key = offer.delivery.delivery_id
    kind = "accepted" if "no-turn" in FLAWS else await asyncio.to_thread(post, offer.text)
    marks[key] = kind
    if kind == "not_now" and "busy-is-forgotten" in FLAWS:
        del marks[key]
    save()
    starting.discard(key)
    await stream.send(answers=[{"delivery_id": key, "kind": kind}])


async def listen(stream, patience):
    while response := await stream.receive(patience):
        answers = []
        for offer in response.offers:
            key = offer.delivery.delivery_id
            if known := recall(offer.delivery):
                answers.append({"delivery_id": key, "kind": known})
                continue
            if "writes-late" not in FLAWS:
                marks[key] = "cannot_tell"
                save()
            starting.add(key)
            starts.start(start(stream, offer))
        for query in response.queries:
            kind = recall(query)
            if not kind and "no-fence" not in FLAWS:
                marks[query.delivery_id] = "not_received"
            answers.append({"delivery_id": query.delivery_id, "kind": kind or "not_received"})
        save()
        await stream.send(answers=answers)


async def beat(stream, seconds):
    while True:
        await asyncio.sleep(seconds)
        await stream.send(renew_delivery_ids=[] if "no-renewal" in FLAWS else list(starting))


async def main():
    endpoint = Endpoint(
        os.environ["WAKELINE_URL"], Token(os.environ["WAKELINE_TOKEN"], None), Tls(None, None, None)
    )
    save()
    while True:
        with suppress(CallError):
            async with Stream(endpoint, "HostService.Attach", "the dispatcher") as stream:
                first = await stream.greet({"host": "flawed", "ledger_id": ledger_id})
                await stream.send(credit=64)
                seconds = first.welcome.heartbeat_interval.seconds
                patience = 3600 if "waits-for-ever" in FLAWS else 3 * seconds
                await first_of(listen(stream, patience), beat(stream, seconds))
        if "no-reconnect" in FLAWS:
            sys.exit("the stream has ended")


asyncio.run(main())
