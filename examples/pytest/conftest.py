"""One psigw for the whole run, and a space of its own for each test. Set PSIGW if the binary is not on the PATH."""

import json
import os
import re
import subprocess
import urllib.request
import uuid
from dataclasses import dataclass

import pytest


@dataclass
class Space:
    url: str
    admin_url: str

    def api(self, route, body, method="POST"):
        request = urllib.request.Request(f"{self.admin_url}/api/{route}", json.dumps(body).encode(), method=method)
        with urllib.request.urlopen(request) as response:
            return json.load(response)

    def verify(self, **expected):
        verdict = self.api("verify", expected)
        assert verdict["ok"], verdict["explanation"]


@pytest.fixture(scope="session")
def psigw_urls():
    # With no --config it serves the demo catalog.
    flags = ["--store", "memory", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"]
    with subprocess.Popen([os.environ.get("PSIGW", "psigw"), "serve", *flags], stdout=subprocess.PIPE) as server:
        yield re.findall(r"http://\S+", server.stdout.readline().decode())
        server.terminate()


@pytest.fixture
def peoplesoft(psigw_urls):
    name = uuid.uuid4().hex
    space = Space(*(f"{url}/s/{name}" for url in psigw_urls))
    yield space
    space.api("space", {}, method="DELETE")
