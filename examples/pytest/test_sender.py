"""Install psigw's wheel, which brings the fixture `psigw`, and run pytest. It serves the demo catalog."""

import pytest
from sender import RefusedError, send_person


def test_the_person_arrives(psigw):
    send_person(psigw.url, "KU0007")
    psigw.verify(operation="PERSON_SYNC", xpath="//EMPLID = 'KU0007'", count=1, no_refusals=True)


def test_a_refusal_is_noticed(psigw):
    psigw.fault(error="no-transaction")
    with pytest.raises(RefusedError, match="158,505"):
        send_person(psigw.url, "KU0007")


def test_a_lost_acknowledgement_makes_no_duplicate(psigw):
    psigw.fault(break_="lose-ack", times=1)
    send_person(psigw.url, "KU0007")
    psigw.verify(operation="PERSON_SYNC", count=2, messages=1)
