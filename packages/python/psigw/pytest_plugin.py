"""One gateway for a run, and a fresh space for each test."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from . import Gateway, PsigwError, Space, start

SPACE = pytest.StashKey[Space]()
SHARED = pytest.StashKey[dict[str, str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("psigw_config", "The config that psigw serves. Default: the demo catalog")
    parser.addini("psigw_data", "In place of a config: a folder of CSV files")
    parser.addini("psigw_args", "More flags for `psigw serve`", type="args")


@pytest.fixture
def psigw(psigw_gateway: Gateway, request: pytest.FixtureRequest) -> Iterator[Space]:
    """This test's own space in a PeopleSoft gateway. Send to `psigw.url + "/PSIGW/..."`."""
    with psigw_gateway.space() as space:
        request.node.stash[SPACE] = space
        yield space
        del request.node.stash[SPACE]


@pytest.fixture(scope="session")
def psigw_gateway(pytestconfig: pytest.Config) -> Gateway:
    """The gateway that serves the whole run."""
    shared = getattr(pytestconfig, "workerinput", {}).get("psigw") or _start(pytestconfig)
    if "error" in shared:
        pytest.fail(shared["error"], pytrace=False)
    return Gateway(shared["url"], shared["admin_url"])


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Under xdist, the workers on this machine share the controller's gateway."""
    if node.gateway.spec.popen:
        node.workerinput["psigw"] = _start(node.config)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.failed and SPACE in item.stash:
        try:
            text = item.stash[SPACE].report()
        except PsigwError as error:
            text = str(error)
        report.sections.append(("psigw", text))


def _start(config: pytest.Config) -> dict[str, str]:
    """Starts the run's gateway, once. An error is kept for the tests that need it, so that the others still run."""
    if SHARED not in config.stash:
        try:
            gateway = start(
                _path(config, "psigw_config"), data=_path(config, "psigw_data"), args=config.getini("psigw_args")
            )
        except PsigwError as error:
            config.stash[SHARED] = {"error": str(error)}
        else:
            config.add_cleanup(gateway.stop)
            config.stash[SHARED] = {"url": gateway.url, "admin_url": gateway.admin_url}
    return config.stash[SHARED]


def _path(config: pytest.Config, key: str) -> Path | None:
    """A path starts at the ini file's folder."""
    value: str = config.getini(key)
    folder = config.inipath.parent if config.inipath else config.rootpath
    return folder / value if value else None
