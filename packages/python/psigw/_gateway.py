"""Finding the binary, and running it."""

from __future__ import annotations

import os
import re
import subprocess
import uuid
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from ._space import PsigwError, Space

# The gateway exits when its standard input closes, which the system sees to however this process ends.
SERVE = ["serve", "--exit-with-stdin", "--store", "memory", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]
READY = re.compile(r"psigw is ready: senders (\S+) admin (\S+)")


class Gateway(Space):
    """A running gateway. As a space, it is the one with no name."""

    def __init__(self, url: str, admin_url: str, process: subprocess.Popen[bytes] | None = None) -> None:
        super().__init__(url, admin_url)
        self._process = process

    def space(self) -> Space:
        """A fresh space, which sees nothing of any other."""
        prefix = f"/s/{uuid.uuid4().hex}"
        return Space(self.url + prefix, self.admin_url + prefix)

    def stop(self) -> None:
        """Ends the gateway, if this process started it."""
        if self._process:
            _end(self._process)

    def close(self) -> None:
        """The same as `stop`."""
        self.stop()


def start(
    config: str | os.PathLike[str] | None = None,
    *,
    data: str | os.PathLike[str] | None = None,
    args: Sequence[str] = (),
) -> Gateway:
    """Serves a config, a folder of CSV files or else the demo catalog. `args` are more flags of `psigw serve`."""
    command = [str(binary()), *SERVE, *args]
    if config is not None:
        command.append(f"--config={os.fspath(config)}")
    if data is not None:
        command.append(f"--data={os.fspath(data)}")

    # In a session of its own it is spared Ctrl-C, and still answers while the tests clean up.
    try:
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
        )
    except OSError as error:
        raise PsigwError(f"psigw did not start: {command[0]}: {error.strerror}") from error

    try:
        return Gateway(*_await_urls(process), process=process)
    except BaseException:
        _end(process)
        raise


def binary() -> Path:
    """The program that `start` runs: the wheel's own, unless PSIGW_BINARY names another."""
    if chosen := os.environ.get("PSIGW_BINARY"):
        return Path(chosen)

    # The installer records where it put scripts, but `pip install --target` then moves them.
    name = "psigw.exe" if os.name == "nt" else "psigw"
    recorded = [Path(file.locate()) for file in metadata.files("psigw") or [] if file.name == name]
    for path in [*recorded, Path(__file__).parents[1] / "bin" / name]:
        if path.is_file():
            return path.resolve()
    raise PsigwError("psigw's binary is missing. Install the wheel again, or set PSIGW_BINARY.")


def _await_urls(process: subprocess.Popen[bytes]) -> tuple[str, str]:
    """Closes the output afterwards, so that a log which nobody reads cannot fill the pipe."""
    assert process.stdout
    log = ""
    with process.stdout as output:
        for line in output:
            text = line.decode(errors="replace")
            if ready := READY.search(text):
                return ready[1], ready[2]
            log += text
    raise PsigwError(f"psigw did not start (exit status {process.wait()}):\n{log.rstrip()}")


def _end(process: subprocess.Popen[bytes]) -> None:
    # Closing the pipe is not enough, because a forked child of this process may hold it too.
    with process:
        process.kill()
