"""Starts servers on pinned cores, drives them on loopback, and prints ratios."""

import base64
import http.client
import json
import os
import re
import signal
import socket
import statistics
import subprocess
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parent.parent
SCRATCH = tempfile.TemporaryDirectory(prefix="psigw-bench-", dir=os.environ.get("PSIGW_BENCH_DIR"))
PATH = "/PSIGW/HttpListeningConnector"
SERVER_CORE, CLIENT_CORE, BOTH_CORES = "0", "1", "0,1"
ROUNDS = int(os.environ.get("PSIGW_BENCH_ROUNDS", "7"))
SMALL, MEGABYTE = 2 << 10, 1 << 20
CATALOG = """
[[node]]
name = "SRC"
password = "secret"
[[transaction]]
node = "SRC"
operation = "PERSON_SYNC"
version = "v1"
type = "IA"
"""
HEADERS = {"From": "SRC", "Password": "secret", "OperationName": "PERSON_SYNC.v1", "Content-Type": "text/plain"}


@cache
def binaries() -> dict[str, str]:
    command = ["cargo", "bench", "--no-run", "--profile=dist", "--bench", "bare_hyper", "--message-format", "json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT, text=True).splitlines())
    return {message["target"]["name"]: message["executable"] for message in messages if message.get("executable")}


def psigw() -> str:
    return os.environ.get("PSIGW") or binaries()["psigw"]


def scratch(content: str | bytes | None = None) -> Path:
    """A new file with this content, or a new folder."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name))
    if content is None:
        return folder
    (folder / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / "file"


@cache
def rowset(size: int) -> bytes:
    def generate(rows: int) -> bytes:
        return subprocess.check_output([psigw(), "generate", "--operation=PERSON_SYNC", f"--rows={rows}"])

    empty, row = len(generate(1)), (len(generate(101)) - len(generate(1))) / 100
    return generate(1 + round((size - empty) / row))


@cache
def packed(size: int) -> Path:
    return scratch(base64.encodebytes(zlib.compress(rowset(size))))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def call(port: int, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> bytes:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    connection.request("GET" if body is None else "POST", path, body, headers or {})
    return connection.getresponse().read()


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


class Server:
    """A process that is up once it acknowledges a message."""

    def __init__(self, command: Sequence[object], port: int, cores: str = SERVER_CORE) -> None:
        self.port, started = port, time.perf_counter()
        pinned = ["taskset", "-c", cores, *map(str, command)]
        self.process = subprocess.Popen(pinned, stdout=subprocess.DEVNULL, stderr=scratch("").open("w"))
        while not self.acknowledges():
            assert self.process.poll() is None and time.perf_counter() < started + 120, f"{command[0]} did not start"
            time.sleep(0.0005)
        self.start_seconds = time.perf_counter() - started

    def acknowledges(self) -> bool:
        try:
            return b"<StatusCode>0<" in call(self.port, PATH, b"<a/>", HEADERS)
        except (OSError, http.client.HTTPException):
            return False

    def mebibytes(self, figure: str = "VmRSS") -> float:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split(f"{figure}:")[1].split()[0]) / 1024

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """A virtual machine goes on compiling and collecting after its turn, on the core that the next one needs."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()


class Gateway(Server):
    def __init__(
        self, more: str = "", store: str | None = "none", cores: str = SERVER_CORE, binary: str | None = None
    ) -> None:
        """A store of None is a new SQLite file."""
        port, self.admin = free_port(), free_port()
        flags = [f"--listen=127.0.0.1:{port}", f"--admin=127.0.0.1:{self.admin}", "--config", scratch(CATALOG + more)]
        command = [binary or psigw(), "serve", *flags, "--store", store or scratch() / "db"]
        super().__init__(command, port, cores)

    def api(self, route: str, body: object = None) -> Any:
        return json.loads(call(self.admin, f"/api/{route}", None if body is None else json.dumps(body).encode()))

    def __exit__(self, *_: object) -> None:
        # wrk cannot tell an error inside HTTP 200 from a success.
        refused = self.api("stats")["refused"]
        super().__exit__()
        assert not refused, refused


def bare_hyper(cores: str = SERVER_CORE) -> Server:
    port = free_port()
    return Server([binaries()["bare_hyper"], port], port, cores)


@dataclass
class Run:
    rate: float
    p99_ms: float


def wrk(
    port: int,
    body: Path,
    duration: int = 2,
    connections: int = 32,
    cores: str = CLIENT_CORE,
    lanes: int = 1,
    **more: str,
) -> Run:
    headers = "".join(f'wrk.headers["{name}"] = "{value}"\n' for name, value in {**HEADERS, **more}.items())
    report = 'done = function(_, latency) print("p99 " .. latency:percentile(99)) end'
    in_turn = f"""
        local requests, sent = {{}}, 0
        init = function()
            for lane = 1, {lanes} do
                wrk.headers["SubQueue"] = "L" .. lane
                requests[lane] = wrk.format()
            end
        end
        request = function() sent = sent + 1; return requests[sent % {lanes} + 1] end"""
    post = f'wrk.method = "POST"\nwrk.body = io.open("{body}", "rb"):read("*a")\n'
    script = scratch(post + headers + report + (in_turn if lanes > 1 else ""))
    flags = ["-t1", f"-c{connections}", f"-d{duration}s", "--timeout=30s", f"-s{script}"]
    output = subprocess.check_output(
        ["taskset", "-c", cores, "wrk", *flags, f"http://127.0.0.1:{port}{PATH}"], text=True
    )
    found = re.search(r"Requests/sec:\s+([\d.]+).*p99 (\d+)", output, re.DOTALL)
    assert found and "Non-2xx" not in output, output
    return Run(float(found[1]), int(found[2]) / 1000)


def load(port: int, *flags: object) -> Any:
    sender = ["--from=SRC", "--password=secret", "--operation=PERSON_SYNC.v1", "--max-errors=0", "--json"]
    command = ["taskset", "-c", CLIENT_CORE, psigw(), "load", f"127.0.0.1:{port}", *sender]
    return json.loads(subprocess.check_output([*command, *map(str, flags)]))


def show(label: str, ours: Sequence[float], theirs: Sequence[float], unit: str) -> None:
    """The median of each round's ratio, their spread, and both sides' medians."""
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    medians = " / ".join(f"{statistics.median(side):,.{0 if min(side) > 100 else 2}f}" for side in (ours, theirs))
    print(
        f"{label:<58}{statistics.median(ratios):8.3f}  ({min(ratios):.3f} to {max(ratios):.3f})  {medians} {unit}",
        flush=True,
    )


def compare(
    label: str, ours: Callable[[], float], theirs: Callable[[], float], unit: str, rounds: int = ROUNDS
) -> None:
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    show(label, [one for one, _ in pairs], [other for _, other in pairs], unit)
