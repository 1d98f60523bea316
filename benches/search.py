#!/usr/bin/env python3
"""An indexed search among many messages and among a tenth of them, and what the indexes cost a sender.

    python3 benches/search.py [--binary PSIGW] [--before PSIGW] [--messages 1000000]

`--before` is a build with no search, beside which accepting is measured.
"""

import argparse
import http.client
import json
import random
import re
import subprocess
import time
from functools import partial

from rig import CLIENT_CORE, HEADERS, PATH, Gateway, compare, psigw, scratch

SEARCHES = 300
INDEXED = '[[operation]]\nname = "PERSON_SYNC"\nsearch_by = ["EMPLID"]\n'
PARTITIONED = '[[queue]]\nname = "PERSON_SYNC"\npartition_by = ["EMPLID"]\n'
# Multiplying by a prime spreads the keys over the index, as real ones are spread.
PRIME, MODULUS = 7_919_311, 99_999_989


def key(number: int) -> str:
    return f"K{number * PRIME % MODULUS:08}"


def send(gateway: Gateway, *, has_id: bool, count: int | None = None) -> float:
    """Sends `count` messages, or as many as two seconds take. Each has its own key. Returns their rate."""
    headers = "".join(f'wrk.headers["{name}"] = "{value}"\n' for name, value in HEADERS.items())
    script = f"""{headers}
        local sent, answered = 0, 0
        function request()
          sent = sent + 1
          local key = string.format("K%08d", sent * {PRIME} % {MODULUS})
          {'wrk.headers["ExternalMessageID"] = "M" .. key' if has_id else ""}
          return wrk.format("POST", nil, nil, "<JOB><EMPLID>" .. key .. "</EMPLID><DEPTID>10200</DEPTID></JOB>")
        end
    """
    if count:
        script += f"function response() answered = answered + 1; if answered == {count} then os.exit(0) end end"

    flags = ["-t1", f"-c{512 if count else 32}", f"-d{1800 if count else 2}s", "--timeout=60s", f"-s{scratch(script)}"]
    command = ["taskset", "-c", CLIENT_CORE, "wrk", *flags, f"http://127.0.0.1:{gateway.port}{PATH}"]
    rate = re.search(r"Requests/sec:\s+([\d.]+)", subprocess.check_output(command, text=True))
    return float(rate[1]) if rate else 0


def accept_rate(binary: str, config: str, has_id: bool) -> float:
    with Gateway(config, None, binary=binary) as gateway:
        return send(gateway, has_id=has_id)


def microseconds_a_search(gateway: Gateway, count: int) -> float:
    """Each search is for another message, and must find just that one."""
    connection = http.client.HTTPConnection("127.0.0.1", gateway.admin)
    # wrk makes one request that it does not send, and stops with some under way.
    keys = [key(number) for number in random.sample(range(2, count - 1000), SEARCHES)]

    started = time.perf_counter()
    for wanted in keys:
        connection.request("GET", f"/api/messages?kind=instance&search={wanted}")
        assert len(json.load(connection.getresponse())["items"]) == 1, wanted
    return (time.perf_counter() - started) / SEARCHES * 1e6


def searching(binary: str, count: int) -> None:
    with Gateway(INDEXED, None, binary=binary) as many, Gateway(INDEXED, None, binary=binary) as few:
        send(many, has_id=False, count=count)
        send(few, has_id=False, count=count // 10)
        sides = partial(microseconds_a_search, many, count), partial(microseconds_a_search, few, count // 10)
        compare(f"a search among {count:,}, to among {count // 10:,}", *sides, "microseconds")

        started = time.perf_counter()
        read = many.api("messages?contains=nowhere")["scanned"]["messages"]
        print(f"a search of the text reads {read / (time.perf_counter() - started):,.0f} messages a second")


def accepting(binary: str, before: str | None) -> None:
    plain = partial(accept_rate, binary, "", False)
    compare("accepted with search_by, to without", partial(accept_rate, binary, INDEXED, False), plain, "a second", 3)
    if before is None:
        return

    cases = [
        ("no search_by", "", False),
        ("  with an ExternalMessageID", "", True),
        ("  with a subqueue", PARTITIONED, False),
    ]
    for label, config, has_id in cases:
        sides = partial(accept_rate, binary, config, has_id), partial(accept_rate, before, config, has_id)
        compare(f"{label}: accepted, to the build before", *sides, "a second", 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary")
    parser.add_argument("--before")
    parser.add_argument("--messages", type=int, default=1_000_000)
    options = parser.parse_args()

    measured = options.binary or psigw()
    accepting(measured, options.before)
    searching(measured, options.messages)
