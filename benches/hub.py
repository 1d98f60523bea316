"""What comes out of a hub, beside what goes in. psigw has one core, and nginx shares the other with wrk."""

import time

import peers
from rig import CLIENT_CORE, ROUNDS, SERVER_CORE, SMALL, Gateway, compare, packed, rowset, scratch, show, wrk

SENDERS, LANES = 64, 1000


def target(name: str, port: int) -> str:
    node = f'[[node]]\nname = "{name}"\nurl = "http://127.0.0.1:{port}/"\n'
    return f'{node}[[transaction]]\nnode = "{name}"\noperation = "PERSON_SYNC"\nversion = "v1"\ntype = "OA"\n'


def contracts(gateway: Gateway) -> tuple[int, int]:
    """How many the node A has been given, and how many of those are done."""
    counts = [count for count in gateway.api("health")["counts"] if count["target"] == "A"]
    return sum(n["count"] for n in counts), sum(n["count"] for n in counts if n["status"] == "done")


def delivered(gateway: Gateway) -> int:
    return contracts(gateway)[1]


def delivery_rate(gateway: Gateway) -> float:
    """Of a backlog that waits for the paused node A."""
    before = delivered(gateway)
    gateway.api("resume", {"scope": "node", "name": "A"})
    started = time.perf_counter()
    time.sleep(1)
    gateway.api("pause", {"scope": "node", "name": "A"})
    elapsed = time.perf_counter() - started

    given, done = contracts(gateway)
    assert done < given, "the backlog ran out"
    return (done - before) / elapsed


def flat_out(gateway: Gateway, lanes: int) -> tuple[float, float]:
    """The rates of accepting and of delivering, while the senders send."""
    given_before, done_before = contracts(gateway)
    accepted = wrk(gateway.port, packed(SMALL), connections=SENDERS, lanes=lanes).rate
    given, done = contracts(gateway)

    deadline = time.monotonic() + 120
    while delivered(gateway) < given:
        assert time.monotonic() < deadline, gateway.api("health")
        time.sleep(0.02)
    return accepted, accepted * (done - done_before) / (given - given_before)


def hub() -> None:
    with peers.nginx(CLIENT_CORE) as nginx, Gateway(target("A", nginx.port), None) as gateway:
        with Gateway(store=None) as no_target:
            runs = [
                (*flat_out(gateway, LANES), wrk(no_target.port, packed(SMALL), connections=SENDERS, lanes=LANES).rate)
                for _ in range(ROUNDS)
            ]
        accepted, out, stored = zip(*runs, strict=True)
        show("64 senders, 1,000 lanes: delivered, to accepted", out, accepted, "a second")
        show("the same: delivered, to accepted with no target", out, stored, "a second")

        accepted, out = zip(*(flat_out(gateway, 1) for _ in range(3)), strict=True)
        show("64 senders, one lane: delivered, to accepted", out, accepted, "a second")


def lane() -> None:
    """wrk's one connection takes psigw's place, on its core."""
    with peers.nginx(CLIENT_CORE) as nginx, Gateway(target("A", nginx.port), None) as gateway:
        gateway.api("pause", {"scope": "node", "name": "A"})
        wrk(gateway.port, packed(SMALL), 7, SENDERS)
        compare(
            "a backlog in one lane, to wrk on one connection",
            lambda: delivery_rate(gateway),
            lambda: wrk(nginx.port, scratch(rowset(SMALL)), 1, 1, SERVER_CORE).rate,
            "a second",
        )
