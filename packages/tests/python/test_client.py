import datetime
import decimal
import subprocess
import sys
import urllib.request
from importlib import metadata

import pytest
from psigw import Gateway, PsigwError, PsigwWarning, Space, binary, start

PERSON = {"EMPLID": "KU0001", "NAME": "Example One", "FTE": 0.5, "HIRE_DT": "2015-08-17"}


def send(space: Space, operation: str, body: str = "<A/>") -> str:
    headers = {"Content-Type": "text/xml; charset=utf-8", "From": "PAYROLL", "OperationName": operation}
    request = urllib.request.Request(f"{space.url}/PSIGW/HttpListeningConnector", body.encode(), headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return str(response.read().decode())


def test_the_command_has_the_wheels_version() -> None:
    assert subprocess.check_output(["psigw", "--version"], text=True).split() == ["psigw", metadata.version("psigw")]


def test_a_stub_answers_the_requests_that_it_matches(psigw: Space) -> None:
    psigw.stub("GET_PERSON", body="<NOBODY/>")
    psigw.stub(operation="GET_PERSON", when={"xpath": "//ID = 7"}, body="<NAME>Zoë</NAME>")

    assert "<NAME>Zoë</NAME>" in send(psigw, "GET_PERSON.v1", "<ID>7</ID>")
    assert "<NOBODY/>" in send(psigw, "GET_PERSON.v1", "<ID>8</ID>")


def test_a_fault_breaks_the_connection(psigw: Space) -> None:
    psigw.fault(break_="lose-ack", times=1)

    with pytest.raises(OSError):
        send(psigw, "HIRE.v1")
    psigw.verify(operation="HIRE", count=1, no_refusals=True)


def test_a_failed_verify_says_what_did_arrive(psigw: Space) -> None:
    send(psigw, "HIRE.v1", "<ID>KU0008</ID>")

    with pytest.raises(AssertionError, match="KU0008"):
        psigw.verify(operation="HIRE", xpath="//ID = 'KU0007'")


def test_a_misspelt_operation_is_warned_of_though_verify_holds(psigw: Space) -> None:
    with pytest.warns(PsigwWarning, match="HIRED") as caught:
        psigw.verify(operation="HIRED", count=0)
    assert caught[0].filename == __file__


def test_a_mistake_in_a_call_is_no_assertion(psigw: Space) -> None:
    with pytest.raises(PsigwError, match="cuont"):
        psigw.verify(operation="HIRE", cuont=1)  # type: ignore[call-arg]


def test_requests_are_listed_and_filtered(psigw: Space) -> None:
    send(psigw, "HIRE.v1", "<ID>7</ID>")
    send(psigw, "FIRE.v1")

    assert [request["reason"] for request in psigw.requests()] == [None, "no-transaction"]
    assert [request["body"] for request in psigw.requests(operation="HIRE")] == ["<ID>7</ID>"]
    assert [request["operation"] for request in psigw.requests(outcome="refused")] == ["FIRE"]


def test_a_report_has_a_body_on_one_line(psigw: Space) -> None:
    send(psigw, "HIRE.v1", "<A>\n\t\x9b2J</A>")

    assert psigw.report().endswith(". HIRE.v1 from PAYROLL by http: accepted\n   <A> 2J</A>")


def test_rows_are_replaced_until_a_reset(psigw: Space) -> None:
    psigw.set_records("PERSON", [{**PERSON, "FTE": decimal.Decimal("0.8"), "HIRE_DT": datetime.date(2020, 7, 14)}])
    assert psigw.records("PERSON") == [{**PERSON, "FTE": 0.8, "HIRE_DT": "2020-07-14"}]

    psigw.reset()
    assert psigw.records("PERSON") == [PERSON]


def test_a_published_message_is_delivered(psigw: Space) -> None:
    published = psigw.publish("PERSON_SYNC.v1", "<A/>", to="LAKE", within="1m")

    assert published["targets"] == ["LAKE"]


def test_a_message_that_is_not_delivered_fails_the_test(psigw: Space) -> None:
    psigw.api("POST", "pause", {"scope": "node", "name": "ASLEEP"})

    with pytest.raises(AssertionError, match="paused"):
        psigw.publish("PERSON_SYNC.v1", to="ASLEEP", within="10ms")


def test_a_full_sync_has_a_header_the_rows_and_a_trailer(psigw: Space) -> None:
    assert psigw.sync("PERSON", "PERSON_ROWS.v1") == 3


@pytest.mark.parametrize(("name", "messages"), [("Example One", 0), ("Renamed", 1)])
def test_a_sync_of_changes_has_a_message_for_each(psigw: Space, name: str, messages: int) -> None:
    changes = f"EMPLID,NAME,FTE,HIRE_DT\nKU0001,{name},0.5,2015-08-17\n"

    assert psigw.sync("PERSON", "PERSON_ROWS.v1", changes=changes) == messages


def test_a_reset_cancels_what_is_undelivered(psigw: Space) -> None:
    psigw.api("POST", "pause", {"scope": "node", "name": "ASLEEP"})
    published = psigw.publish("PERSON_SYNC.v1", to="ASLEEP")

    psigw.reset()

    (contract,) = psigw.api("GET", f"messages/{published['transaction_id']}")["contracts"]
    assert contract["status"] == "cancelled"


def test_the_client_takes_no_proxy(psigw: Space, monkeypatch: pytest.MonkeyPatch) -> None:
    # The senders' port has no admin API.
    monkeypatch.setenv("http_proxy", psigw.url)
    monkeypatch.setenv("no_proxy", "")

    assert psigw.records("PERSON") == [PERSON]


def test_the_client_sends_the_token(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PSIGW_TOKEN", "s3cret")
    with start() as gateway:
        assert gateway.requests() == []

        monkeypatch.delenv("PSIGW_TOKEN")
        with pytest.raises(PsigwError, match="PSIGW_TOKEN"):
            gateway.requests()


def test_a_stopped_gateway_does_not_answer() -> None:
    with start() as gateway:
        gateway.stop()

        with pytest.raises(PsigwError, match="does not answer"):
            gateway.requests()


def test_a_missing_binary_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PSIGW_BINARY", str(binary().with_name("psigw-elsewhere")))

    with pytest.raises(PsigwError, match="psigw-elsewhere"):
        start()


def test_the_gateway_ends_with_a_run_that_is_killed() -> None:
    script = "import psigw; gateway = psigw.start(); print(gateway.url, gateway.admin_url, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout
        url, admin_url = run.stdout.readline().decode().split()
        gateway = Gateway(url, admin_url)
        assert gateway.requests() == []
        run.kill()

    # A gateway that lived on would answer this after a minute.
    with pytest.raises(PsigwError, match="does not answer"):
        gateway.verify(no_refusals=True, within="1m")
