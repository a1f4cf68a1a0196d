"""Each thing that the chaos checker looks for, planted in an otherwise clean record."""

import json

import pytest

from chaos.checker import VIOLATIONS, Checker
from chaos.evidence import HandlerRun, Record

RUN = HandlerRun(("probe", "K", "settle", 1), "key", "r1", 1000, {})
PROBE = {"id": "1", "type": "probe.sent", "subject": "K", "data": {"fault": "kill", "at": 500}}


def change(sequence, before, after, **data):
    data |= {"definition": "probe", "key": "K", "from": before, "to": after}
    return {"id": f"e{sequence}", "sequence": str(sequence), "time": "1970-01-01T00:00:01Z", "data": data}


OPENS, ENDS = change(1, None, "RUNNING"), change(4, "RUNNING", "COMPLETED")
STARTS = change(2, "PENDING", "RUNNING", item="settle", run=1)
SETTLES = change(3, "RUNNING", "COMPLETED", item="settle", run=1, output={"receipt": "r1"})
CLEAN = [OPENS, STARTS, SETTLES, ENDS]


def summary(changes=CLEAN, ledger=(RUN,), key=b"K"):
    topics = {"events": [(b"K", PROBE), (key, PROBE)], "plan-items": [(b"K", event) for event in changes]}

    def read(topic):
        return [Record((topic, 0, 0), 3000, k, json.dumps(v).encode(), {}) for k, v in topics.get(topic, ())]

    return Checker(read, ledger).summary()


def test_repeats_that_the_promises_allow_pass():
    found = summary([OPENS, STARTS, *CLEAN], [RUN._replace(receipt="r0"), RUN])
    assert [found[name] for name in VIOLATIONS] == [0, 0, 0, 0]
    assert (found["cases"], found["handler_repeats"], found["takeover_s"]) == (0, 1, {"kill": 2.5})


@pytest.mark.parametrize(
    ("violation", "planted"),
    [
        ("lost", {"changes": [], "ledger": []}),
        ("lost", {"changes": CLEAN[1:]}),
        ("lost", {"changes": [*CLEAN[:3], change(4, "RUNNING", "FAULTED")]}),
        ("lost", {"ledger": []}),
        ("lost", {"key": b"poison"}),
        ("doubled", {"changes": [*CLEAN, STARTS | {"time": "1970-01-01T00:00:02Z"}]}),
        ("doubled", {"changes": [*CLEAN, SETTLES | {"id": "e5", "sequence": "5"}]}),
        ("doubled", {"changes": [*CLEAN[:3], ENDS | {"id": "e1"}]}),
        ("doubled", {"ledger": [RUN, RUN._replace(idempotency_key="other")]}),
        ("doubled", {"ledger": [RUN._replace(time=999)]}),
        ("doubled", {"ledger": [RUN._replace(basis={"settle": "r0"})]}),
        ("out_of_order", {"changes": [OPENS, SETTLES, STARTS, ENDS]}),
        ("stuck", {"changes": CLEAN[:3]}),
    ],
)
def test_a_planted_fault_is_found(violation, planted):
    found = summary(**planted)
    assert [name for name in VIOLATIONS if found[name]] == [violation]
