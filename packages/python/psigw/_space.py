"""The client of the admin API."""

from __future__ import annotations

import json
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date
from decimal import Decimal
from http.client import HTTPConnection, HTTPException
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import quote, urlencode, urlsplit

from ._types import Expectation, Fault, Published, Request, Stub

if TYPE_CHECKING:
    from typing import Self

    from typing_extensions import Unpack

# The gateway waits for at most ten minutes.
TIMEOUT_SECONDS = 660
REPORT_QUERY = "limit=20&max_body=300"


class PsigwError(Exception):
    """The gateway did not start, did not answer, or found a mistake in a call."""


class PsigwWarning(UserWarning):
    """A call worked, but is probably not what was meant, as when it names an unknown operation."""


class Space:
    """One test's view of a gateway, with its own journal, stubs, faults and rows."""

    def __init__(self, url: str, admin_url: str) -> None:
        self.url = url
        """What a sender puts before `/PSIGW/`."""
        self.admin_url = admin_url

    def stub(self, operation: str, **stub: Unpack[Stub]) -> None:
        """Answers an operation's calls. The last stub added that matches wins."""
        __tracebackhide__ = True
        _warn(self.api("POST", "stubs", {"operation": operation, **stub}))

    def fault(self, **fault: Unpack[Fault]) -> None:
        """Strikes requests that would have been accepted. The key `break` is written `break_`."""
        __tracebackhide__ = True
        _warn(self.api("POST", "faults", {key.removesuffix("_"): value for key, value in fault.items()}))

    def verify(self, **expected: Unpack[Expectation]) -> None:
        """Raises an AssertionError that says what did arrive, unless this did."""
        __tracebackhide__ = True
        verdict = self.api("POST", "verify", expected)
        if not verdict["ok"]:
            raise AssertionError("\n".join(filter(None, [verdict["explanation"], verdict["warning"]])))
        _warn(verdict)

    def requests(
        self, *, operation: str | None = None, node: str | None = None, outcome: str | None = None
    ) -> list[Request]:
        """What arrived, oldest first. `outcome` is "accepted", "refused" or a reason."""
        filters = {"operation": operation, "node": node, "outcome": outcome}
        query = urlencode({key: value for key, value in filters.items() if value is not None})
        return cast("list[Request]", self.api("GET", f"requests?{query}")["requests"])

    def records(self, name: str) -> list[dict[str, Any]]:
        """A record's rows, in key order."""
        return cast("list[dict[str, Any]]", self.api("GET", f"records/{quote(name, safe='')}")["rows"])

    def set_records(self, name: str, rows: Sequence[Mapping[str, object]]) -> None:
        """Replaces a record's rows. A date or a Decimal is sent as its text."""
        self.api("PUT", f"records/{quote(name, safe='')}", {"rows": list(rows)})

    def publish(
        self,
        operation: str,
        body: str | None = None,
        *,
        to: str | None = None,
        rows: int | None = None,
        within: str | None = None,
    ) -> Published:
        """Publishes as the local node. With `within`, raises an AssertionError unless it is delivered by then."""
        __tracebackhide__ = True
        published: Published = self.api(
            "POST", "publish", {"operation": operation, "body": body, "to": to, "rows": rows}
        )

        # A synchronous message has been delivered by now.
        if within is not None and published["reply"] is None:
            self._await_delivery([published["transaction_id"]], within)
        return published

    def sync(self, record: str, operation: str, *, changes: str | None = None, within: str = "30s") -> int:
        """Publishes all of a record's rows, or what the CSV text `changes` changes, and returns the number of messages.

        Raises an AssertionError unless they are delivered in time.
        """
        __tracebackhide__ = True
        rows: Mapping[str, object] = {"full": {}} if changes is None else {"changes": changes}
        synced = self.api("POST", f"records/{quote(record, safe='')}/publish", {"operation": operation, **rows})
        self._await_delivery(synced["transaction_ids"], within)
        return int(synced["messages"])

    def reset(self) -> None:
        """Forgets the journal, the state, changed rows, and added stubs and faults. Cancels what is undelivered."""
        self.api("POST", "reset?cancel=true", {})

    def report(self) -> str:
        """The latest requests with their explanations, for a person to read."""
        journal = self.api("GET", f"requests?{REPORT_QUERY}")
        requests = journal["requests"]
        if not requests:
            return f"No request arrived at {self.url}"

        lines = [f"Requests at {self.url} ({len(requests)} of {journal['total']}):"]
        for request in requests:
            heading, *details = map(_one_line, _describe(request))
            lines += [heading, *(f"   {detail}" for detail in details if detail)]
        return "\n".join(lines)

    def api(self, method: str, route: str, body: object = None) -> Any:
        """Calls any route under `/api/`, and returns its JSON."""
        __tracebackhide__ = True
        admin = urlsplit(self.admin_url)
        content = None if body is None else json.dumps(body, default=_plain).encode()
        headers = {"Content-Type": "application/json"}
        if token := os.environ.get("PSIGW_TOKEN"):
            headers["Authorization"] = f"Bearer {token}"

        # Unlike urllib, http.client takes no proxy from the environment.
        try:
            with closing(HTTPConnection(admin.netloc, timeout=TIMEOUT_SECONDS)) as connection:
                connection.request(method, f"{admin.path}/api/{route}", content, headers)
                response = connection.getresponse()
                reply = response.read()
        except (OSError, HTTPException) as error:
            raise PsigwError(f"psigw does not answer at {self.admin_url}: {error}") from error

        if response.status >= 400:
            raise PsigwError(json.loads(reply)["error"])
        return json.loads(reply)

    def close(self) -> None:
        """Frees this space's place in the gateway, and cancels what is undelivered."""
        self.api("DELETE", "space?cancel=true")

    def _await_delivery(self, transaction_ids: Sequence[str], within: str) -> None:
        __tracebackhide__ = True
        waited = self.api("POST", "wait", {"transaction_ids": transaction_ids, "within": within})
        if not waited["ok"]:
            raise AssertionError(waited["explanation"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<psigw.{type(self).__name__} {self.url}>"


def _warn(reply: Mapping[str, Any]) -> None:
    if reply["warning"]:
        warnings.warn(reply["warning"], PsigwWarning, stacklevel=3)


def _plain(value: object) -> object:
    """What JSON takes in place of a value that it has no form for."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (date, Decimal)):
        return str(value)
    raise TypeError(f"psigw takes text, numbers and dates, and not {type(value).__name__}")


def _describe(request: Request) -> Iterator[str]:
    name = ".".join(filter(None, [request["operation"], request["version"]])) or "no operation"
    outcome = f"refused, {request['reason']}" if request["reason"] else "accepted"
    yield f"{request['number']}. {name} from {request['node'] or 'no node'} by {request['connector']}: {outcome}"
    yield request["explanation"] or ""
    for lint in request["lint"]:
        yield f"{lint['rule']}: {lint['explanation']}"
    yield (request["body"] or "") + ("..." if request["body_truncated"] else "")


def _one_line(text: str) -> str:
    """A sender's text must not steer the terminal."""
    return re.sub(r"[\x00-\x20\x7f-\x9f]+", " ", text).strip()
