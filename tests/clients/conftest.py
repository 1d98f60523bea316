import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

PSIGW = os.environ.get("PSIGW", str(Path(__file__).parents[2] / "target/debug/psigw"))


@pytest.fixture(scope="module")
def serve():
    """Starts a gateway with the given flags, and returns its senders' URL and its admin URL."""
    with ExitStack() as servers:

        def start(*flags):
            addresses = ["--store", "memory", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]
            server = subprocess.Popen([PSIGW, "serve", *flags, *addresses], stdout=subprocess.PIPE, text=True)
            servers.enter_context(server)
            servers.callback(server.terminate)
            return re.findall(r"http://\S+", server.stdout.readline())

        yield start


@pytest.fixture(scope="module")
def binary():
    return PSIGW
