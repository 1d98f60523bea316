import pytest
from sender import RefusedError, send_person


def test_the_person_arrives(peoplesoft):
    send_person(peoplesoft.url, "KU0007")
    peoplesoft.verify(operation="PERSON_SYNC", xpath="//EMPLID = 'KU0007'", count=1, no_refusals=True)


def test_a_refusal_is_noticed(peoplesoft):
    peoplesoft.api("faults", {"error": "no-transaction"})
    with pytest.raises(RefusedError, match="158,505"):
        send_person(peoplesoft.url, "KU0007")


def test_a_lost_acknowledgement_makes_no_duplicate(peoplesoft):
    peoplesoft.api("faults", {"break": "lose-ack", "times": 1})
    send_person(peoplesoft.url, "KU0007")
    peoplesoft.verify(operation="PERSON_SYNC", count=2, messages=1)
