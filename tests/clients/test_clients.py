"""Clients that nobody here wrote read the served WSDLs, and the admin API keeps to its OpenAPI document."""

import json
import re
import subprocess
import urllib.request
from pathlib import Path

import jsonschema
import pytest
import zeep
from openapi_spec_validator import validate

HERE = Path(__file__).parent
SOAP = "/PSIGW/PeopleSoftServiceListeningConnector"
MORE = """
[[node]]
name = "FAR"
url = "http://127.0.0.1:9/"
[[transaction]]
node = "FAR"
operation = "ORDER_CANCEL"
version = "V2"
type = "OA"
[[transaction]]
node = "*"
operation = "EMP"
version = "v1"
type = "IS"
log = "detail"
[[operation]]
name = "EMP"
rest = { method = "GET", templates = ["employee/{id}?full={full}"] }
[[record]]
name = "DEPT"
rows = "DEPTID\\nD10"
"""


@pytest.fixture(scope="module", params=["imported", "generated"])
def gateway(request, tmp_path_factory, binary, serve):
    config = subprocess.check_output([binary, "import", HERE.parent / "fixtures/orders/ORDERS.1.wsdl"], text=True)
    if request.param == "generated":
        config, count = re.subn(r"\[\[service\]\]\n.*\n.*\n", "", config)
        assert count == 1
    path = tmp_path_factory.mktemp("gateway") / "psigw.toml"
    path.write_text(config + MORE)
    return serve("--config", path)


def fetch(url, body=None):
    with urllib.request.urlopen(url, None if body is None else json.dumps(body).encode()) as response:
        return json.load(response)


def test_zeep_reads_a_reply_and_a_fault(gateway):
    service = zeep.Client(f"{gateway[0]}{SOAP}/ORDERS.1.wsdl").service
    order = service.ORDER_GET(Id="AB1234")
    assert (order.Id, order.Status, order.Amount) == ("AA1111", "OPEN", [11, 11])
    assert service.ORDER_CANCEL("AB1234") is None
    with pytest.raises(zeep.exceptions.Fault, match="^null$") as fault:
        service.ORDER_GET(Id="wrong")
    assert '/GetOrder/Id is "wrong"' in fault.value.detail.findtext("IBResponse/DefaultMessage")


def test_node_soap_reads_a_reply_and_a_fault(gateway):
    seen = json.loads(subprocess.check_output(["node", HERE / "call.mjs", f"{gateway[0]}{SOAP}/ORDERS.1.wsdl"]))
    assert (seen["order"]["Id"], seen["order"]["Status"]) == ("AA1111", "OPEN")
    assert (seen["fault"]["faultstring"], seen["fault"]["detail"]["IBResponse"]["MessageID"]) == ("null", "90011")


def test_both_openapi_documents_are_valid_and_the_admin_api_keeps_to_its_own(gateway):
    senders, admin = gateway
    validate(fetch(f"{senders}/PSIGW/RESTListeningConnector/openapi.json"))
    document = fetch(f"{admin}/api/openapi.json")
    validate(document)

    def call(route, body=None, path=None):
        operation = document["paths"][route]["get" if body is None else "post"]
        reply = fetch(admin + (path or route), body)
        pairs = [(next(iter(operation["responses"].values())), reply), (operation.get("requestBody"), body)]
        for part, value in pairs:
            if part:
                schema = part["content"]["application/json"]["schema"]
                jsonschema.validate(value, {**schema, "components": document["components"]})
        return reply

    call("/api/stubs", {"operation": "EMP", "body": "{}", "when": {"path": {"id": "7"}}})
    call("/api/faults", {"operation": "EMP", "delay": "1ms"})
    call("/api/send", {"connector": "rest", "operation": "EMP.v1", "path": "employee/7"})
    call("/api/send", {"operation": "NONE"})
    call("/api/pause", {"scope": "node", "name": "FAR"})
    message = call("/api/publish", {"operation": "ORDER_CANCEL"})["transaction_id"]
    held = call("/api/actions", {"action": "hold", "filter": {"node": "FAR"}})
    assert held["count"] > 0
    call("/api/verify", {"operation": "EMP", "count": 9})
    call("/api/ping", {"node": "FAR"})
    call("/api/decode", {"text": "eJyzSdS3AwACYwEL"})
    call("/api/archive", {})
    call("/api/wait", {"transaction_ids": [message], "within": "1ms"})
    call("/api/records")
    call("/api/records/{name}", path="/api/records/DEPT")
    sync = {"operation": "ORDER_CANCEL", "full": {"chunk": "1MB"}, "return_bodies": True}
    call("/api/records/{name}/publish", sync, "/api/records/DEPT/publish")
    for route in ["health", "session", "stats", "requests", "stubs", "faults", "spaces", "catalog", "actions"]:
        call(f"/api/{route}")
    call("/api/requests/{number}", path="/api/requests/1")
    call("/api/resolve", path="/api/resolve?operation=EMP.v2")
    call("/api/messages")
    call("/api/messages/{id}", path=f"/api/messages/{message}")
    call("/api/messages/{id}/body", path=f"/api/messages/{message}/body")
    call("/api/calls/{id}", path="/api/calls/" + call("/api/calls")["calls"][0]["id"])
