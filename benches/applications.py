"""Records from a CSV file: the start, a Get by key, a new space, and a full sync."""

import itertools
import random
import subprocess
from collections.abc import Callable
from functools import cache
from pathlib import Path

from rig import CLIENT_CORE, SERVER_CORE, Gateway, bare_hyper, call, compare, scratch, seconds, show

FEW, MANY = 1_000, 100_000
SOAP = "/PSIGW/PeopleSoftServiceListeningConnector"
CALLS = 500


@cache
def people(count: int) -> Path:
    """In no order, so that loading has to sort them."""
    luck = random.Random(count)
    rows = (
        f"{number:07},Name {luck.getrandbits(48):x},D{luck.randrange(200)},{luck.randrange(1, 100) / 100},"
        f"{luck.randrange(1990, 2026)}-{luck.randrange(1, 13):02}-{luck.randrange(1, 29):02},Title {number % 90}\n"
        for number in luck.sample(range(count), count)
    )
    return scratch("EMPLID,NAME,DEPTID,FTE,HIRE_DT,TITLE\n" + "".join(rows))


def config(count: int, types: str = 'types = { FTE = "number", HIRE_DT = "date" }') -> str:
    return f"""
        [limits]
        spaces = 100000
        [[record]]
        name = "PERSON"
        csv = "{people(count)}"
        {types}
        [[component]]
        name = "PERSON"
        record = "PERSON"
    """


def start(more: str) -> float:
    with Gateway(more) as gateway:
        return gateway.start_seconds * 1000


def sqlite_import() -> float:
    command = ["taskset", "-c", SERVER_CORE, "sqlite3", ":memory:", f".import --csv {people(MANY)} PERSON"]
    return seconds(lambda: subprocess.check_call(command)) * 1000


def microseconds_a_get(gateway: Gateway, count: int, space: Callable[[], str]) -> float:
    def get() -> None:
        key = f"<EMPLID>{random.randrange(count):07}</EMPLID>"
        body = (
            '<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/"><Body>'
            f"<Get__CompIntfc__PERSON>{key}</Get__CompIntfc__PERSON></Body></Envelope>"
        )
        assert key.encode() in call(gateway.port, space() + SOAP, body.encode(), {"SOAPAction": "CI_PERSON_G.V1"})

    return sum(seconds(get) for _ in range(CALLS)) / CALLS * 1e6


def mebibytes_for_a_sync(count: int) -> float:
    """The peak while the sync is written, stored and delivered, above what the gateway held before it."""
    with bare_hyper(CLIENT_CORE) as sink:
        node = f'[[node]]\nname = "A"\nurl = "http://127.0.0.1:{sink.port}/"\n'
        routing = '[[transaction]]\nnode = "A"\noperation = "FULL"\nversion = "v1"\ntype = "OA"\n'
        with Gateway(config(count) + node + routing, None) as gateway:
            Path(f"/proc/{gateway.process.pid}/clear_refs").write_text("5")
            before = gateway.mebibytes()
            synced = gateway.api("records/PERSON/publish", {"operation": "FULL.v1", "full": {"chunk": "256KB"}})
            assert gateway.api("wait", {"transaction_ids": synced["transaction_ids"], "within": "2m"})["ok"]
            return gateway.mebibytes("VmHWM") - before


def records() -> None:
    """100,000 rows, beside the sqlite3 shell and beside 1,000 rows."""
    compare("100,000 rows: start, to sqlite3 .import", lambda: start(config(MANY)), sqlite_import, "ms", 5)
    compare("  with guessed types", lambda: start(config(MANY, "guess = true")), sqlite_import, "ms", 5)

    numbers = itertools.count()
    for label, space in [("a Get by key", lambda: ""), ("a Get in a new space", lambda: f"/s/{next(numbers)}")]:
        with Gateway(config(MANY)) as many, Gateway(config(FEW)) as few:
            times = [[microseconds_a_get(*side, space) for side in [(many, MANY), (few, FEW)]] for _ in range(5)]
        show(f"100,000 rows to 1,000: {label}", [at[0] for at in times], [at[1] for at in times], "microseconds")

    for count in (FEW, MANY, 4 * MANY, 16 * MANY):
        print(f"a full sync of {count:,} rows takes {mebibytes_for_a_sync(count):.1f} MiB", flush=True)
