import json
import re
import runpy
from pathlib import Path

import pytest
from quorumbus.testing import Harness

from tests.engine.support import play_every_way

EXAMPLES = Path(__file__).parent.parent / "examples"


def app_of(example):
    return runpy.run_path(str(EXAMPLES / example / "app.py"))["app"]


def publish_file(harness, example):
    for line in (EXAMPLES / example / "events.jsonl").read_text().splitlines():
        event = json.loads(line)
        harness.publish(event.pop("type"), **event)


def test_trade_settlement():
    with Harness(app_of("trade-settlement")) as harness:
        publish_file(harness, "trade-settlement")
        harness.advance("1s")
        straggler, instruction_first, sanctioned = map(harness.case, ("T1", "T2", "T3"))
        assert straggler.state == instruction_first.state == "COMPLETED"
        assert straggler["enrich-market-data"].reason == "quorum-met"
        assert sanctioned["check-sanctions"].state == "REJECTED"
        assert sanctioned["enrich-instrument"].state == sanctioned["enrich-market-data"].state == "COMPLETED"
        assert (sanctioned.state, sanctioned["settle-trade"].reason) == ("FAULTED", "quorum-unreachable")
        assert sorted(task.key for task in harness.calls("settlement")) == ["T1", "T2"]
        assert not harness.dead_letters


@pytest.mark.parametrize(
    ("example", "script", "item", "end"),
    [
        ("trade-settlement", "straggler", "enrich-market-data", ("quorum-met", "COMPLETED")),
        ("trade-settlement", "instruction-first", "settle-trade", (None, "COMPLETED")),
        ("trade-settlement", "sanctions-hit", "settle-trade", ("quorum-unreachable", "FAULTED")),
        ("trade-settlement", "cut-off", "check-kyc", ("deadline", "FAULTED")),
        ("family-vote", "two-yeses", "ask-sibling", ("quorum-met", "COMPLETED")),
        ("guarded-payment", "approved", "pay", (None, "COMPLETED")),
    ],
)
def test_scripts(example, script, item, end):
    world = play_every_way(app_of(example).plans, (EXAMPLES / example / f"scripts/{script}.yaml").read_text())
    last = {event.data.item: event.data for event in world.changes}
    assert (last[item].reason, last[None].to) == end
    assert not world.refusals


@pytest.fixture
def family():
    with Harness(app_of("family-vote")) as harness:
        relatives = {"parent": "u1", "sibling": "u2", "grandparent": "u3"}
        harness.publish("trip.proposed", subject="K", data={"place": "the coast", "family": relatives})
        yield harness


def test_two_relatives_book_the_trip(family):
    assert [task.title for task in family.human_tasks] == ["Shall we go to the coast?"] * 3
    family.vote("trip/K/ask-parent", "answer", "u1", definition="ballot")
    family.vote("trip/K/ask-sibling", "answer", "u2", definition="ballot")
    assert family.case("K")["book"].output == {"booked": "the coast"}
    assert not family.human_tasks


def test_a_no_and_a_silence_call_the_trip_off(family):
    family.vote("trip/K/ask-parent", "answer", "u1", definition="ballot")
    family.vote("trip/K/ask-sibling", "answer", "u2", "reject", definition="ballot")
    assert family.case("K").state == "RUNNING"
    family.advance("2d")
    assert family.case("K").state == "FAULTED"
    assert not family.calls("booking")


def test_price_oracle():
    with Harness(app_of("price-oracle")) as harness:
        publish_file(harness, "price-oracle")
        harness.advance("400ms")
        case = harness.case("round-1")
        assert case.output == {"symbol": "GOLD", "price": 100.2}
        assert (case["feed-b"].state, case["feed-e"].reason) == ("FAULTED", "quorum-met")


def test_two_models_and_two_people_release_a_payment():
    with Harness(app_of("guarded-payment")) as harness:
        invoice = {"text": "Invoice 41: total 900 EUR, to ACC-7", "submittedBy": "maker"}
        harness.publish("invoice.received", subject="I1", data=invoice)
        harness.advance("2s")
        assert not harness.human_tasks  # the first two models differ
        harness.advance("1s")
        assert [task.title for task in harness.human_tasks] == ["Pay 900 EUR to ACC-7"]
        for voter in ("maker", "u1"):
            harness.vote("I1", "pay", voter, groups=["treasury"])
        assert harness.case("I1")["pay"].state == "RUNNING"
        harness.vote("I1", "pay", "u2", groups=["treasury"])
        assert harness.case("I1")["pay"].output["paid"] == {"account": "ACC-7", "amount": 900}


def test_the_python_page_runs_as_printed():
    page = (EXAMPLES.parent / "docs/python.md").read_text()
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    tests = [test for name, test in names.items() if name.startswith("test_")]
    assert len(tests) == 3
    for test in tests:
        test()
