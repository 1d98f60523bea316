"""Each test is a run of pytest, as a user's project would have."""

import pytest

SEND = """
import urllib.request

def send(psigw, operation):
    headers = {"Content-Type": "text/xml", "From": "PAYROLL", "OperationName": operation}
    request = urllib.request.Request(psigw.url + "/PSIGW/HttpListeningConnector", b"<ID>KU0007</ID>", headers)
    urllib.request.urlopen(request).close()
"""

each_way = pytest.mark.parametrize("flags", [[], ["-n", "2"]], ids=["plain", "xdist"])


@each_way
def test_one_gateway_serves_a_run_with_a_fresh_space_for_each_test(pytester: pytest.Pytester, flags: list[str]) -> None:
    pytester.makepyfile(
        SEND
        + """
import pathlib, pytest

@pytest.mark.parametrize("number", range(6))
def test_it(psigw, psigw_gateway, number):
    send(psigw, "PERSON_SYNC.v1")
    psigw.verify(operation="PERSON_SYNC", count=1)
    assert len(psigw_gateway.api("GET", "spaces")["spaces"]) <= 2
    pathlib.Path(f"{number}.url").write_text(psigw_gateway.url)
"""
    )

    pytester.runpytest_subprocess(*flags).assert_outcomes(passed=6)
    assert len({file.read_text() for file in pytester.path.glob("*.url")}) == 1


@each_way
def test_a_failed_tests_report_lists_its_requests(pytester: pytest.Pytester, flags: list[str]) -> None:
    pytester.makepyfile(
        SEND
        + """
def test_it(psigw):
    send(psigw, "PERSON_SYNC")
    send(psigw, "person_sync.v1")
    assert False
"""
    )

    pytester.runpytest_subprocess(*flags).stdout.fnmatch_lines(
        [
            "*- psigw -*",
            "1. PERSON_SYNC.v1 from PAYROLL by http: accepted",
            "   no-version: *",
            "   <ID>KU0007</ID>",
            "2. person_sync.v1 from PAYROLL by http: refused, no-transaction",
            "   *Only the case differs*",
        ]
    )


@each_way
def test_a_bad_config_fails_only_the_tests_that_need_it(pytester: pytest.Pytester, flags: list[str]) -> None:
    pytester.makeini("[pytest]\npsigw_config = bad.toml")
    pytester.makefile(".toml", bad="[[nod]]")
    pytester.makepyfile("def test_with(psigw): pass\ndef test_without(): pass")

    result = pytester.runpytest_subprocess(*flags)

    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["psigw did not start*", "*bad.toml*nod*"])


def test_a_path_starts_at_the_ini_file(pytester: pytest.Pytester, monkeypatch: pytest.MonkeyPatch) -> None:
    pytester.makeini("[pytest]\npsigw_data = my data")
    (pytester.mkdir("my data") / "dept.csv").write_text("DEPTID\nD10\n")
    pytester.makepyfile(**{"tests/test_it": "def test_it(psigw): assert psigw.records('DEPT') == [{'DEPTID': 'D10'}]"})
    monkeypatch.chdir("tests")

    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_more_flags_reach_the_gateway(pytester: pytest.Pytester) -> None:
    pytester.makeini("[pytest]\npsigw_args = --learn")
    pytester.makepyfile(SEND + "def test_it(psigw): send(psigw, 'NEW.v1'); psigw.verify(operation='NEW')")

    pytester.runpytest_subprocess().assert_outcomes(passed=1)
