"""The admin API's JSON. The manual's page "The harness" says what each key means. A duration is text, such as "5s"."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict


class _Conditions(TypedDict, total=False):
    node: str
    version: str
    xpath: str
    json: Mapping[str, object]
    headers: Mapping[str, str]
    path: Mapping[str, str]
    query: Mapping[str, str]


class When(_Conditions, total=False):
    """What must be true of a request for a stub to answer it."""

    state: Mapping[str, str]
    body: str
    ignore: Sequence[str]
    resource: str


class Reply(TypedDict, total=False):
    """One answer of a stub."""

    body: str
    error: str
    number: str
    delay: str
    status: int
    content_type: str
    set: Mapping[str, str]
    raw: str
    headers: Mapping[str, str]
    body_base64: str


class Stub(Reply, total=False):
    """A stand-in for an operation's handler."""

    when: When
    sequence: Sequence[Reply]
    times: int
    template: bool


class Fault(TypedDict, total=False):
    """Trouble for requests that would have been accepted."""

    operation: str
    node: str
    error: str
    number: str
    break_: Literal["reset", "cut-off", "garble", "lose-ack"]
    delay: str
    times: int
    share: float
    seed: int


class Match(_Conditions, total=False):
    """Which requests are meant."""

    operation: str


class Expectation(Match, total=False):
    """What should have arrived."""

    count: int
    messages: int
    status: str
    order: Sequence[Match]
    no_refusals: bool
    within: str


class Lint(TypedDict):
    """Something about a request that is allowed, and will hurt."""

    rule: str
    explanation: str


class Request(TypedDict):
    """What a sender sent. `reason` and `explanation` are set if it was refused."""

    number: int
    at: str
    connector: str
    node: str | None
    operation: str | None
    version: str | None
    transaction_id: str
    external_message_id: str | None
    repeat: bool
    reason: str | None
    explanation: str | None
    http_status: int | None
    body: str | None
    body_truncated: bool
    lint: list[Lint]


class Published(TypedDict):
    """A published message. `reply` is the target's answer, if the transaction is synchronous."""

    transaction_id: str
    targets: list[str]
    reply: str | None
