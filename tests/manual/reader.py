"""A reader who types the manual's commands, on free ports, and compares what they print."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from page import File

ROOT = Path(__file__).parents[2]
PSIGW = Path(os.environ.get("PSIGW", ROOT / "target/debug/psigw")).resolve()

ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z"
SHORTCUTS = {
    "cargo run --release --": "psigw",
    "load.toml --html": "load.toml --ceiling 40 --duration 1s --min-rate 0 --html",
    "--rate 350": "--rate 50 --duration 1s --min-rate 0",
}
REAL_GATEWAY = "https://psft-test.example.edu"
BROKEN_THRESHOLD = re.compile(r"BREACHED.*--max-(p99|regression)")
UNACCEPTED_LOAD = re.compile(r"^(Refused|Failed) +[1-9]", re.MULTILINE)
ONLY_LOOKS = re.compile(r"psigw monitor (health|list|show|why|actions)|cat |.* --dry-run")


class Reader(ExitStack):
    """Works in a folder that has a copy of `examples`. What it starts ends with it."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.gateway = None
        self.callback(self.stop_gateway)

        self.ports = dict(zip(["8000", "8001", "9000", "9001", "9002"], free_ports(5), strict=True))
        # The manual's ids and addresses, and those that stand for them here.
        self.actual = {}

        shutil.copytree(ROOT / "examples", folder / "examples")
        for config in folder.glob("examples/**/*.toml"):
            config.write_text(self.localised(config.read_text()))

        (folder / "bin").mkdir()
        (folder / "bin/psigw").symlink_to(PSIGW)
        self.environment = os.environ | {
            "PATH": os.pathsep.join([str(folder / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PSIGW_ADMIN": f"127.0.0.1:{self.ports['8001']}",
            "PSIGW_BINARY": str(PSIGW),
            "PYTHONPATH": str(ROOT / "packages/python"),
            "PYTEST_PLUGINS": "psigw.pytest_plugin",
            "LOGNAME": "operator1",
            "USER": "operator1",
            "no_proxy": "*",
        }

    def follow(self, step):
        if isinstance(step, File):
            path = self.folder / step.name
            path.parent.mkdir(exist_ok=True)
            path.write_text(self.localised(step.text))
            return

        if REAL_GATEWAY in step.line and REAL_GATEWAY not in self.actual:
            self.actual[REAL_GATEWAY] = self.start_stand_in()

        line = self.localised(step.line)
        for slow, quick in SHORTCUTS.items():
            line = line.replace(slow, quick)

        if line.startswith("psigw serve") and "--exit-with-stdin" not in line:
            self.start_gateway(line)
        elif line.startswith("cd "):
            self.folder /= line.removeprefix("cd ")
        elif line.endswith(" &"):
            self.start_listener(line.removesuffix(" &"))
        elif step.shown is None:
            self.expect_success(line)
        else:
            self.compare(line, self.localised(step.shown))

    def localised(self, text):
        for written, actual in self.actual.items():
            text = text.replace(written, actual)
        return re.sub(r"\b(800[01]|900[012])\b", lambda port: self.ports[port[0]], text)

    def run(self, line):
        with self.start(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            try:
                output, _ = process.communicate(timeout=120)
            finally:
                process.kill()
        return subprocess.CompletedProcess(line, process.returncode, output)

    def start(self, line, **pipes):
        bash = ["bash", "-o", "pipefail", "-c", line]
        return subprocess.Popen(
            bash, cwd=self.folder, env=self.environment, text=True, stdin=subprocess.DEVNULL, **pipes
        )

    def expect_success(self, line):
        """A load test may break a threshold, since that depends on the machine's speed."""
        done = self.run(line)
        is_only_slow = line.startswith("psigw load") and BROKEN_THRESHOLD.search(done.stdout)
        assert done.returncode == 0 or is_only_slow, f"{line}\n{done.stdout}"
        assert not UNACCEPTED_LOAD.search(done.stdout), f"{line}\n{done.stdout}"

    def compare(self, line, shown):
        """A command that only looks is repeated, because deliveries take a moment."""
        expected = pattern(shown, has_measurements=line.startswith("psigw load"))
        deadline = time.monotonic() + (20 if ONLY_LOOKS.match(line) else 0)
        while not (found := expected.fullmatch(squeezed(printed := self.run(line).stdout))):
            assert time.monotonic() < deadline, f"$ {line}\n{printed}"
            time.sleep(0.1)

        self.actual |= zip(re.findall(ID, shown), found.groups(), strict=True)

    def start_gateway(self, line):
        """In place of the one before."""
        self.stop_gateway()
        command = line.split("#")[0]
        addresses = f"--listen 127.0.0.1:{self.ports['8000']} --admin 127.0.0.1:{self.ports['8001']}"
        self.gateway = self.start(f"exec {command} {addresses}")
        wait_for_port(self.ports["8001"], self.gateway)

    def stop_gateway(self):
        if self.gateway:
            self.gateway.send_signal(signal.SIGINT)
            assert self.gateway.wait(timeout=30) == 0
            self.gateway = None

    def start_listener(self, line):
        listener = self.enter_context(self.start(f"exec {line}"))
        self.callback(listener.kill)
        wait_for_port(self.ports["9000"], listener)

    def start_stand_in(self):
        """The demo catalog plays the real gateway."""
        line = "exec psigw serve --store memory --listen 127.0.0.1:0 --admin 127.0.0.1:0"
        stand_in = self.enter_context(self.start(line, stdout=subprocess.PIPE))
        self.callback(stand_in.kill)
        return re.search(r"http://\S+", stand_in.stdout.readline())[0]


def pattern(shown, has_measurements):
    """Ids and times may differ, and `...` stands for anything."""
    variable = {ID: f"({ID})", TIME: TIME, r" ?\.\.\. ?": ".*?"}
    if has_measurements:
        variable[r"\d+(?:\.\d+)?"] = r"[\d.]+"
        # A busy machine earns notes.
        shown += " ..."

    pieces = re.split(f"({'|'.join(variable)})", squeezed(shown))
    for place, piece in enumerate(pieces):
        forms = (form for written, form in variable.items() if re.fullmatch(written, piece))
        pieces[place] = next(forms, re.escape(piece))
    return re.compile("".join(pieces))


def squeezed(text):
    """Columns are as wide as their values, so the amount of white space does not count."""
    return " ".join(text.split())


def free_ports(count):
    with ExitStack() as sockets:
        bound = [sockets.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [str(one.getsockname()[1]) for one in bound]


def wait_for_port(port, process):
    deadline = time.monotonic() + 30
    while True:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", int(port))) == 0:
                return
        assert process.poll() is None and time.monotonic() < deadline, f"{process.args[-1]} did not start"
        time.sleep(0.05)
