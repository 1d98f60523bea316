"""The code under test: a small sender."""

import urllib.request
from xml.etree import ElementTree
from xml.sax.saxutils import escape


class RefusedError(Exception):
    """PeopleSoft answered with an error, which it does inside HTTP 200."""


def send_person(gateway_url: str, emplid: str) -> str:
    """Try three times, always under the same ExternalMessageID. Return the TransactionID."""
    request = urllib.request.Request(
        f"{gateway_url}/PSIGW/HttpListeningConnector",
        data=f"<PERSON><EMPLID>{escape(emplid)}</EMPLID></PERSON>".encode(),
        headers={
            "Content-Type": "text/xml",
            "From": "PAYROLL",
            "OperationName": "PERSON_SYNC.v1",
            "ExternalMessageID": f"person-{emplid}",
        },
    )
    for _ in range(3):
        try:
            with urllib.request.urlopen(request, timeout=10) as response:
                reply = ElementTree.fromstring(response.read())
        except OSError:
            continue
        if reply.findtext("StatusCode") != "0":
            raise RefusedError(reply.findtext("DefaultMessage"))
        return reply.findtext("TransactionID", "")
    raise ConnectionError("PeopleSoft did not answer")
