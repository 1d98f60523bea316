"""A PeopleSoft Integration Broker for your tests. Under pytest, ask for the fixture `psigw`."""

from ._gateway import Gateway, binary, start
from ._space import PsigwError, PsigwWarning, Space
from ._types import Expectation, Fault, Lint, Match, Published, Reply, Request, Stub, When

__all__ = [
    "Expectation",
    "Fault",
    "Gateway",
    "Lint",
    "Match",
    "PsigwError",
    "PsigwWarning",
    "Published",
    "Reply",
    "Request",
    "Space",
    "Stub",
    "When",
    "binary",
    "start",
]
