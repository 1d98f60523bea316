"""Clients that nobody here wrote call the components and the process scheduler."""

import json
import shutil
import subprocess
import time
from decimal import Decimal
from pathlib import Path

import pytest
import requests
import zeep
from zeep.wsse.username import UsernameToken

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
SOAP = "/PSIGW/PeopleSoftServiceListeningConnector"


@pytest.fixture(scope="module")
def hr(serve, tmp_path_factory):
    """The example's gateway, from a copy, since its subscriber writes files."""
    folder = shutil.copytree(ROOT / "examples/hr", tmp_path_factory.mktemp("gateway") / "hr")
    return serve("--config", folder / "psigw.toml")[0]


def test_zeep_creates_finds_updates_and_gets(hr):
    service = zeep.Client(f"{hr}/s/zeep{SOAP}/CI_PERSON.1.wsdl").service
    phones = [{"PHONE_TYPE": "HOME", "PHONE": "1"}, {"PHONE_TYPE": "WORK", "PHONE": "2"}]

    created = service.CI_PERSON_C(EMPLID="NEXT", NAME="Made by zeep", PHONE=phones)
    assert (created.notification, created.detail.PERSON.EMPLID) == (1, "KU0009")
    assert [found.EMPLID for found in service.CI_PERSON_F(NAME="Made by z")] == ["KU0009"]

    service.CI_PERSON_UP(EMPLID="KU0009", FTE=0.5, PHONE=[{"PHONE_TYPE": "HOME", "CINodeAction": "delete"}])
    person = service.CI_PERSON_G(EMPLID="KU0009")
    assert (person.FTE, person.HIRE_DT, [phone.PHONE for phone in person.PHONE]) == (Decimal("0.5"), None, ["2"])


def test_node_soap_creates_finds_updates_and_gets(hr):
    wsdl = f"{hr}/s/node{SOAP}/CI_PERSON.1.wsdl"
    seen = json.loads(subprocess.check_output(["node", HERE / "component.mjs", wsdl]))

    assert seen["created"]["detail"]["PERSON"]["EMPLID"] == "KU0009"
    assert [found["EMPLID"] for found in seen["found"]["PERSON"]] == ["KU0009"]
    assert (float(seen["person"]["FTE"]), seen["person"]["PHONE"]) == (0.5, [{"PHONE_TYPE": "WORK", "PHONE": "2"}])


def test_zeep_gets_through_an_imported_wsdl_backed_by_csv_files(serve):
    senders, _ = serve("--config", ROOT / "tests/fixtures/roles/psigw.toml")
    user = zeep.Client(f"{senders}{SOAP}/CI_USER_ROLES.1.wsdl").service.CI_USER_ROLES_G("0042")
    assert (user.Oprid, [role.RoleName for role in user.User_Role]) == ("USER42", ["Advisor", "Student"])


def test_zeep_schedules_a_process_and_finds_it(hr):
    service = zeep.Client(f"{hr}{SOAP}/PROCESSREQUEST.1.wsdl", wsse=UsernameToken("APP", "any")).service
    instance = service.PRCS_SCHEDULE(RunControlId="R1", ProcessType="SQR Report", ProcessName="PAYCALC")
    assert [item.ProcessInstance for item in service.PRCS_FINDREQUESTS(OperatorId="APP")] == [instance]


def test_a_file_that_is_added_to_the_folder_becomes_a_component(serve, tmp_path):
    (tmp_path / "person.csv").write_text("EMPLID\n1\n")
    senders, _ = serve("--data", tmp_path)
    (tmp_path / "dept.csv").write_text("DEPTID,BUDGET\nD10,900\n")

    wsdl, deadline = f"{senders}{SOAP}/CI_DEPT.1.wsdl", time.monotonic() + 30
    while not requests.get(wsdl).ok and time.monotonic() < deadline:
        time.sleep(0.05)
    assert zeep.Client(wsdl).service.CI_DEPT_G("D10").BUDGET == 900
