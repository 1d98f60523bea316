#!/usr/bin/env python3
"""psigw beside its peers, in turns, on pinned cores. Name sections to run only those.

It needs Linux, two cores, wrk, nginx, Java, Node, sqlite3, PostgreSQL and xsltproc.
PSIGW_BENCH_DIR picks the disk for the stores. PSIGW names a psigw to use in place of a new `dist` build, and
PSIGW_EARLIER another for `earlier` and `routings` to compare with.
"""

import base64
import gzip
import os
import re
import socket
import statistics
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from xml.parsers import expat

import peers
from applications import records
from hub import delivered, delivery_rate, hub, lane, target
from rig import (
    BOTH_CORES,
    CLIENT_CORE,
    HEADERS,
    MEGABYTE,
    PATH,
    ROOT,
    ROUNDS,
    SERVER_CORE,
    SMALL,
    Gateway,
    bare_hyper,
    call,
    compare,
    load,
    packed,
    rowset,
    scratch,
    seconds,
    show,
    wrk,
)

WIREMOCK_WARM_UP = 100


def small() -> None:
    """A 2 KB compressed message with no store, beside a fixed reply."""
    with Gateway() as ours, bare_hyper() as bare, peers.nginx() as nginx:
        for name, peer in [("bare hyper", bare), ("nginx", nginx)]:
            runs = [[wrk(server.port, packed(SMALL)).rate for server in (ours, peer)] for _ in range(ROUNDS)]
            show(f"2 KB: rate, to {name}", [run[0] for run in runs], [run[1] for run in runs], "a second")
        compare(
            "psigw load, to wrk, against bare hyper",
            lambda: load(bare.port, "--body", packed(SMALL), "--duration=2s")["accepted_per_second"],
            lambda: wrk(bare.port, packed(SMALL)).rate,
            "a second",
        )


def codings() -> None:
    """Memory once the journal is full, by how the bodies were compressed."""

    def mebibytes(body: bytes, coding: str) -> float:
        with Gateway() as gateway:
            wrk(gateway.port, scratch(body), 5, 32, CLIENT_CORE, 1, **{"Content-Encoding": coding})
            return gateway.mebibytes()

    plain = rowset(SMALL)
    for coding, body in [("gzip", gzip.compress(plain)), ("deflate", zlib.compress(plain))]:
        compare(
            f"{coding}: memory, to plain bodies",
            partial(mebibytes, body, coding),
            partial(mebibytes, plain, "identity"),
            "MiB",
            3,
        )


def earlier() -> None:
    """The same beside the psigw that PSIGW_EARLIER names, if any."""
    if binary := os.environ.get("PSIGW_EARLIER"):
        with Gateway() as ours, Gateway(binary=binary) as theirs:
            rates = [partial(lambda port: wrk(port, packed(SMALL)).rate, side.port) for side in (ours, theirs)]
            compare("2 KB: rate, to PSIGW_EARLIER", rates[0], rates[1], "a second")


def mocks() -> None:
    """The same beside the mock servers, with start time and idle memory."""
    for name, start, warm_up in [("WireMock", peers.wiremock, WIREMOCK_WARM_UP), ("Mountebank", peers.mountebank, 5)]:
        starts = []
        for _ in range(3):
            with Gateway(store=None) as ours, start() as peer:
                starts.append(
                    [ours.start_seconds * 1000, peer.start_seconds * 1000, ours.mebibytes(), peer.mebibytes()]
                )
        columns = list(zip(*starts, strict=True))
        show(f"start to first reply (new SQLite file), to {name}", columns[0], columns[1], "ms")
        show(f"idle memory, to {name}", columns[2], columns[3], "MiB")
        with Gateway() as ours, start() as peer:
            wrk(peer.port, packed(SMALL), warm_up)
            runs = []
            for _ in range(ROUNDS):
                with peer.suspended():
                    own = wrk(ours.port, packed(SMALL))
                wrk(peer.port, packed(SMALL), 1)
                runs.append((own, wrk(peer.port, packed(SMALL))))
        show(
            f"2 KB: rate, to warm {name}", [one.rate for one, _ in runs], [other.rate for _, other in runs], "a second"
        )
        show(f"2 KB: p99, to warm {name}", [one.p99_ms for one, _ in runs], [other.p99_ms for _, other in runs], "ms")


def large() -> None:
    """Large bodies: beside Python, on two cores, beside small ones, and in the store."""
    body = packed(MEGABYTE).read_bytes()

    def python() -> None:
        expat.ParserCreate().Parse(zlib.decompress(base64.b64decode(body)), True)

    with Gateway() as one, Gateway(cores=BOTH_CORES) as two:

        def rate(gateway: Gateway) -> float:
            return wrk(gateway.port, packed(MEGABYTE), connections=8).rate

        def python_rate() -> float:
            return 1 / statistics.median(seconds(python) for _ in range(40))

        compare("1 MB over HTTP, to Python's base64, zlib and expat", lambda: rate(one), python_rate, "a second")
        compare("1 MB: two cores (shared with wrk), to one", lambda: rate(two), lambda: rate(one), "a second")

        with Gateway(cores=CLIENT_CORE) as other, ThreadPoolExecutor() as pool:
            compare(
                "1 MB: one gateway on two cores, to one on each core",
                lambda: rate(two),
                lambda: sum(pool.map(rate, [one, other])),
                "a second",
            )

        def small_p99(beside_large: bool) -> float:
            with ThreadPoolExecutor() as pool:
                if beside_large:
                    pool.submit(wrk, one.port, packed(16 * MEGABYTE), 2, 1)
                return float(load(one.port, "--rate=1000", "--duration=2s")["latency_ms"]["p99"])

        packed(16 * MEGABYTE)
        compare("p99 of 2 KB beside 16 MB messages, to alone", lambda: small_p99(True), lambda: small_p99(False), "ms")
    for form, sync in [("plain", rowset(50 * MEGABYTE)), ("compressed", packed(50 * MEGABYTE).read_bytes())]:
        with Gateway(store=None) as gateway:
            assert b"<StatusCode>0<" in call(gateway.port, PATH, sync, HEADERS)
            print(f"peak memory to store a {form} 50 MB message: {gateway.mebibytes('VmHWM'):.0f} MiB")


def durable() -> None:
    with Gateway(store=None) as stored, Gateway() as unstored:
        compare(
            "durable acknowledgements, 64 senders, to no store",
            lambda: wrk(stored.port, packed(SMALL), connections=64).rate,
            lambda: wrk(unstored.port, packed(SMALL), connections=64).rate,
            "a second",
        )


def backlog() -> None:
    """A million messages that wait for a paused node, beside a few thousand; and a target that hangs."""
    with ExitStack() as stack:
        sink = stack.enter_context(bare_hyper(CLIENT_CORE))
        hanging = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        full, empty = (stack.enter_context(Gateway(target("A", sink.port), None)) for _ in range(2))
        troubled = stack.enter_context(Gateway(target("A", sink.port) + target("B", hanging.getsockname()[1]), None))
        for gateway, count in [(full, 1_000_000), (empty, 100_000), (troubled, 100_000)]:
            gateway.api("pause", {"scope": "node", "name": "A"})
            load(
                gateway.port,
                "--body",
                packed(SMALL),
                "-H",
                "Content-Encoding: base64(deflate)",
                "--connections=256",
                f"--count={count}",
            )

        def api_ms(route: str) -> Callable[[Gateway], float]:
            return lambda gateway: 1000 * statistics.median(seconds(lambda: gateway.api(route)) for _ in range(30))

        def accept_us(gateway: Gateway) -> float:
            return (
                1e6
                / wrk(
                    gateway.port, packed(SMALL), 1, 64, CLIENT_CORE, 1, **{"Content-Encoding": "base64(deflate)"}
                ).rate
            )

        compare(
            "delivery beside a target that hangs, to without",
            lambda: delivery_rate(troubled),
            lambda: delivery_rate(empty),
            "a second",
        )
        measures: list[tuple[str, Callable[[Gateway], float], str]] = [
            ("health", api_ms("health"), "ms"),
            ("a page of messages", api_ms("messages?limit=50&status=New"), "ms"),
            ("accepting", accept_us, "microseconds"),
            ("claiming and delivering", lambda gateway: 1e6 / delivery_rate(gateway), "microseconds"),
        ]
        for name, measure, unit in measures:
            compare(
                f"{name}: time with a million waiting, to few", partial(measure, full), partial(measure, empty), unit
            )
        print(f"peak memory with a million waiting: {full.mebibytes('VmHWM'):.0f} MiB")


def routings() -> None:
    """From accepting to delivering 2 KB rowsets: with no rules, with a condition and a template, and with XSLT."""
    count, sheet_count = 4000, 1000
    template = scratch() / "badge.json.jinja"
    template.write_text(
        """{"id": "{{ xpath('//Transaction//EMPLID') }}", "name": "{{ xpath('//Transaction//NAME') }}"}"""
    )
    sheet = ROOT / "examples" / "routings" / "directory.xsl"
    body = scratch(rowset(SMALL))

    def hub_rate(gateway: Gateway, messages: int) -> float:
        def accept_and_deliver() -> None:
            goal = delivered(gateway) + messages
            load(gateway.port, "--body", body, "--connections=64", f"--count={messages}")
            deadline = time.monotonic() + 120
            while delivered(gateway) < goal:
                assert time.monotonic() < deadline, gateway.api("health")
                time.sleep(0.02)

        return messages / seconds(accept_and_deliver)

    def shell_rate(cores: str) -> float:
        loop = f"for _ in $(seq {sheet_count}); do xsltproc --nonet --nowrite --nomkdir {sheet} {body}; done"
        command = ["taskset", "-c", cores, "sh", "-ec", loop]
        return sheet_count / seconds(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True))

    with ExitStack() as stack:
        sink = stack.enter_context(bare_hyper(CLIENT_CORE))

        def routed(keys: str = "", binary: str | None = None, cores: str = SERVER_CORE) -> Gateway:
            # Unordered, so that deliveries share their commits and the work on each message shows.
            unordered = '[[queue]]\nname = "PERSON_SYNC"\nordered = false\n'
            return stack.enter_context(Gateway(unordered + target("A", sink.port) + keys, None, cores, binary))

        rules = f'when = {{ xpath = "//Transaction//EMPLID" }}\ntransform = ["{template}"]\n'
        elsewhere = target("B", sink.port).replace("PERSON_SYNC", "OTHER") + rules
        plain, beside_rules, templated = routed(), routed(elsewhere), routed(rules)

        sides = [("a plain routing beside one with rules", beside_rules), ("when and a template", templated)]
        for name, gateway in sides:
            compare(f"{name}, to plain", partial(hub_rate, gateway, count), partial(hub_rate, plain, count), "a second")
        for name, cores in [("one core", SERVER_CORE), ("two cores", BOTH_CORES)]:
            styled = partial(hub_rate, routed(f'transform = ["{sheet}"]\n', cores=cores), sheet_count)
            compare(f"a stylesheet on {name}, to a shell loop", styled, partial(shell_rate, cores), "a second", 3)

        if binary := os.environ.get("PSIGW_EARLIER"):
            ours, theirs = (partial(hub_rate, gateway, count) for gateway in (plain, routed(binary=binary)))
            compare("a plain routing, to PSIGW_EARLIER", ours, theirs, "a second")


def tenfold() -> None:
    """Ten times the body, the catalog and the stubs."""

    def catalog(count: int) -> str:
        return "".join(
            f'[[transaction]]\nnode = "SRC"\noperation = "OP{n}"\nversion = "v1"\ntype = "IA"\n' for n in range(count)
        )

    def stubs(count: int) -> str:
        conditions = ["{}", *(f'{{ headers = {{ X-Case = "{n}" }} }}' for n in range(count))]
        asked = '[[transaction]]\nnode = "SRC"\noperation = "ASK"\nversion = "v1"\ntype = "IS"\n'
        return asked + "".join(f'[[stub]]\noperation = "ASK"\nwhen = {when}\n' for when in conditions)

    cases = [
        ("body, 10 MB to 1 MB", [("", 10 * MEGABYTE), ("", MEGABYTE)], "PERSON_SYNC"),
        ("catalog, 100,000 to 10,000", [(catalog(100_000), SMALL), (catalog(10_000), SMALL)], "PERSON_SYNC"),
        ("stubs, 1,000 to 100", [(stubs(1000), SMALL), (stubs(100), SMALL)], "ASK"),
    ]
    for name, sides, operation in cases:
        with Gateway(sides[0][0]) as more, Gateway(sides[1][0]) as less:
            both = [(more, packed(sides[0][1])), (less, packed(sides[1][1]))]
            times = [
                [1e6 / wrk(side.port, body, 1, 4, OperationName=operation).rate for side, body in both]
                for _ in range(3)
            ]
            show(f"{name}: time of a request", [one for one, _ in times], [other for _, other in times], "microseconds")
            show(f"{name}: peak memory", [more.mebibytes("VmHWM")], [less.mebibytes("VmHWM")], "MiB")


def postgres() -> None:
    """pgbench writes the three rows of a message in each transaction. Nothing is pinned."""
    rows = f"""
        \\set n random(1, 1000000000000000)
        WITH ID AS (SELECT extract(epoch FROM clock_timestamp()) || '-' || :n AS ID, now() AS T),
        H AS (INSERT INTO PSAPMSGPUBHDR SELECT ID, 'PERSON_SYNC', 'v1', 'PERSON_SYNC.v1', ' ', 'SRC', 'SRC', ' ', ' ',
            'PERSON_SYNC', 1, ' ', 'IA', 4, 'SRC', 'DONE', T, T, T, 0, 'host', ' ', 1, '{{}}' FROM ID),
        D AS (INSERT INTO PSAPMSGPUBDATA SELECT ID, 1, 1, 0, 0, 2048, 'text/plain', 'UTF-8',
            '\\x{zlib.compress(rowset(SMALL)).hex()}' FROM ID)
        INSERT INTO PSAPMSGSUBCON SELECT ID || 'c', ID, 1, 'PERSON_SYNC', 'v1', 'SRC', 'NONE', ' ', 'PERSON_SYNC', 1, ' ',
            'IA', 4, 'DONE', T, T, T, 0, 'host', ' ' FROM ID;"""
    with peers.postgres() as url, Gateway("", url, BOTH_CORES) as first, Gateway("", url, BOTH_CORES) as second:

        def pgbench() -> float:
            output = subprocess.check_output(
                ["pgbench", "-nc64", "-T3", "-Mprepared", "-f", scratch(rows), url], text=True
            )
            return float(re.findall(r"tps = ([\d.]+)", output)[0])

        def rate(*gateways: Gateway) -> float:
            with ThreadPoolExecutor() as pool:
                return sum(
                    pool.map(
                        lambda one: wrk(one.port, packed(SMALL), 3, 64 // len(gateways), BOTH_CORES).rate, gateways
                    )
                )

        compare("PostgreSQL, one gateway, to pgbench", lambda: rate(first), pgbench, "a second", 3)
        compare("PostgreSQL, two gateways, to one", lambda: rate(first, second), lambda: rate(first), "a second")


def soak() -> None:
    """Ten minutes at a steady rate, through the store to a target."""
    with (
        bare_hyper(CLIENT_CORE) as sink,
        Gateway(target("A", sink.port), None) as gateway,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(load, gateway.port, "--rate=300", "--duration=10m")
        samples = []
        for _ in range(10):
            time.sleep(60)
            samples.append(f"{gateway.mebibytes():.0f}")
        print(f"memory each minute, over {running.result()['accepted']:,} messages: {', '.join(samples)} MiB")


SECTIONS = {
    section.__name__: section
    for section in [
        small,
        codings,
        earlier,
        mocks,
        large,
        durable,
        hub,
        lane,
        backlog,
        routings,
        tenfold,
        records,
        postgres,
        soak,
    ]
}

if __name__ == "__main__":
    print(f"{'':<58}{'ratio':>8}  (spread)          medians")
    for chosen in sys.argv[1:] or SECTIONS:
        SECTIONS[chosen]()
