import json
from pathlib import Path

import pytest
from quorumbus import limits
from quorumbus.analysis.checker.report import check
from quorumbus.analysis.explain import explain
from quorumbus.analysis.graph import graph_of
from quorumbus.analysis.projection import project
from quorumbus.cli.sources import load_plans
from quorumbus.errors import SetupError
from quorumbus.offline.script import Script
from quorumbus.offline.simulation import Simulation
from random_definitions import random_definition

EXAMPLES = Path(__file__).parents[2] / "examples"
NOW = "on: {scopeActivated: {}}"
CHILD = "steps: [{wait: never, action: c}]"


def replay(finding, plan, plans):
    """Holds the finding to its claim and to the meaning of its kind."""
    world = Simulation(plans, Script.model_validate(finding.script)).run()
    case = world.cases[plan.name, finding.claim.key]
    assert case.header.state == finding.claim.state
    assert {name: case.items[name].state for name in finding.claim.items} == finding.claim.items
    assert (
        not world.refusals
        or finding.kind == "never-starts"
        or all("already started" in r.reason for r in world.refusals)
    )
    changes = [(e.data.item, getattr(e.data, "to", None)) for e in world.changes if e.source == case.source]
    if finding.kind == "endless-wait":
        later = Simulation(plans, Script.model_validate(finding.script | {"until": "60d"})).run()
        assert later.cases[plan.name, finding.claim.key].header.state == "RUNNING"
    elif finding.kind == "never-starts":
        assert (finding.items[0], "RUNNING") not in changes
    elif finding.kind == "bypassed-check":
        gate, failed = finding.items
        assert {(failed, "FAULTED"), (failed, "REJECTED")} & set(changes[: changes.index((gate, "RUNNING"))])
    else:
        assert case.header.state == "FAULTED"
    return world.catalog.versions[case.header.version], case, world.now


@pytest.fixture
def checked(plans_of):
    def checked(*texts):
        plans = plans_of(*texts)
        report = check(plans[0], plans)
        for finding in report.findings:
            replay(finding, plans[0], plans)
        return report

    return checked


def warnings(report):
    return [finding.message for finding in report.findings if finding.level == "warning"]


def fatal(report):
    return [finding.items[0] for finding in report.findings if finding.kind == "fatal-failure"]


def test_the_articles_trade_can_settle_despite_sanctions(checked, trade_text):
    report = checked(trade_text)
    assert report.exhausted
    assert warnings(report) == [
        f"settle-trade can start although check-{name}, which guards enrich-counterparty, has failed"
        for name in ("kyc", "sanctions")
    ]
    assert report.findings[1].claim.items["settle-trade"] == report.findings[1].claim.state == "COMPLETED"
    assert fatal(report) == ["settle-trade"]


def test_a_mandatory_member_closes_the_hole(checked, trade_text):
    report = checked(trade_text.replace("atLeast: 2", "atLeast: 2\n        mandatory: [enrich-counterparty]"))
    assert (report.exhausted, warnings(report)) == (True, [])
    assert fatal(report) == ["check-kyc", "check-sanctions", "enrich-counterparty", "settle-trade"]


def test_without_its_deadline_a_trade_waits_for_either_event(checked, trade_text):
    report = checked(trade_text.partition("    - name: settlement-deadline")[0])
    waits = sorted(f.message.rpartition(" ")[2] for f in report.findings if f.kind == "endless-wait")
    assert waits == ["settlement.instruction", "trade.executed"]


@pytest.mark.parametrize(
    ("binding", "cause"),
    [
        ("capability: c, when: .amount > 5", "`.amount > 5` to hold"),
        ("humanTask: {title: OK, candidateUsers: .people}", "votes on a"),
        ("steps: [{wait: go, action: c}]", "the signal go"),
    ],
)
def test_a_wait_is_endless_only_without_a_deadline(checked, binding, cause):
    text = f"bindings:\n- {{name: a, {NOW}, {binding}}}\n"
    assert warnings(checked(text)) == [f"a can wait for ever for {cause}"]
    assert warnings(checked(text + "timeout: 1h")) == []
    poller = "- {name: poll, capability: p, on: {schedule: {every: 1h}}}\n"
    assert warnings(checked(text + poller)) == [f"a can wait for ever for {cause}"]
    enforcer = "- {name: stop, capability: deadline-enforcer, on: {schedule: {cron: '0 17 * * *'}}}\n"
    report = checked(text + poller.replace("1h", "1s") + enforcer)
    assert (report.exhausted, warnings(report)) == (True, [])


def test_a_deadline_that_cannot_start_bounds_nothing(checked):
    text = f"""
    bindings:
      - {{name: a, {NOW}, humanTask: {{title: OK}}}}
      - {{name: stop, capability: deadline-enforcer, when: .late, on: {{schedule: {{every: 1d}}}}}}
    """
    assert warnings(checked(text)) == ["a can wait for ever for votes on a"]


def test_work_that_only_follows_an_event_does_not_wait_for_ever(checked):
    text = f"""
    bindings:
      - {{name: screen, capability: c, on: {{cloudEvent: requested}}}}
      - {{name: pay, {NOW}, capability: c, requires: {{bindings: [screen]}}}}
    """
    assert warnings(checked(text)) == []
    [finding, *_] = checked(text.replace(", requires: {bindings: [screen]}", "")).findings
    assert finding.id == "case.endless-wait.the_event_requested"


def test_a_case_that_can_only_fault_is_noted(checked):
    assert "faults even when all its work succeeds" in checked("[{action: c}, {fail: always}]").notes[0]


def test_an_open_gate_and_an_unmet_goal_are_endless(checked):
    text = f"bindings: [{{name: a, {NOW}, capability: c}}]\n"
    assert warnings(checked(text + "actionGates: [{actionType: pay}]")) == [
        "a can wait for ever for votes on a proposal of the type pay"
    ]
    assert warnings(checked(text + "actionGates: [{actionType: pay, expiresIn: 1d}]")) == []
    assert "for its completion" in warnings(checked(text + "completion: {doneWhen: .paid}"))[0]


def test_a_member_that_is_always_cancelled_never_starts(checked):
    text = f"""
    bindings:
      - {{name: a, {NOW}, capability: c}}
      - {{name: b, {NOW}, capability: c, requires: {{bindings: [a], onThresholdReached: CANCEL}}}}
      - {{name: c, {NOW}, capability: c,
         requires: {{bindings: [a, b], atLeast: 1, onThresholdReached: CANCEL}}}}
    """
    assert warnings(checked(text)) == [
        "b can never start: even when all goes well, it ends CANCELLED (quorum-met)"
    ]
    assert warnings(checked(text.replace("CANCEL", "KEEP"))) == []


def test_bindings_that_need_a_condition_a_failure_or_good_timing_can_start(checked):
    text = f"""
    timeout: 1h
    bindings:
      - {{name: buy, capability: c, on: {{cloudEvent: {{type: order, filter: '.data.side == "buy"'}}}}}}
      - {{name: sell, capability: c, on: {{cloudEvent: {{type: order, filter: '.data.side == "sell"'}}}}}}
      - {{name: undo, {NOW}, capability: c, when: '.errors.buy.reason == "rejected"',
         participation: companion}}
      - {{name: stop, capability: deadline-enforcer, on: {{schedule: {{cron: '0 17 * * *'}}}}}}
      - {{name: late, capability: c, on: {{schedule: {{every: 2h}}}}}}
    """
    assert [finding.items for finding in checked(text).findings if finding.level == "warning"] == [["late"]]


def test_children_fan_outs_and_votes_can_be_the_single_failure(checked):
    text = f"""
    timeout: 1d
    bindings:
      - {{name: child, {NOW}, subCase: {{name: child1}}}}
      - {{name: all, {NOW}, capability: c, forEach: {{in: .list}}, requires: {{bindings: [child]}}}}
      - {{name: most, {NOW}, capability: c, forEach: {{in: .list, atLeast: 60%}},
         requires: {{bindings: [all]}}}}
      - {{name: vote, {NOW}, humanTask: {{title: OK}}, requires: {{bindings: [most]}}}}
    """
    assert fatal(checked(text, CHILD)) == ["all[*]", "child", "vote"]


def test_a_failure_is_not_blamed_for_a_fault_that_comes_anyway(checked):
    text = """
    - {try: [{action: forgiven}], catch: [{action: cleanup}]}
    - {if: .bad, then: [{fail: bad input}]}
    """
    assert fatal(checked(text)) == []


def test_a_large_definition_is_sampled_and_still_shows_its_hole(checked, trade_text, monkeypatch):
    monkeypatch.setattr(limits, "CHECK_EFFORT", 3000)
    more = "".join(
        f"    - {{name: x{n}, capability: c, on: {{cloudEvent: trade.executed}}}}\n" for n in range(30)
    )
    report = checked(
        trade_text
        + more
        + f"    - {{name: off, capability: c, {NOW}, when: false, participation: companion}}"
    )
    assert not report.exhausted
    assert [f.items[1] for f in report.findings if f.level == "warning"] == ["check-kyc", "check-sanctions"]
    assert report.notes == ["not seen to start in the sample: off"]


def test_an_assumption_about_nothing_is_refused(plans_of, trade_text):
    with pytest.raises(SetupError, match=r"assumes `\.typo`, which no definition has"):
        Simulation(plans_of(trade_text), Script.model_validate({"assume": {"conditions": {".typo": True}}}))


def test_findings_in_the_examples_replay(monkeypatch):
    monkeypatch.setattr(limits, "CHECK_EFFORT", 6000)
    replayed = []
    for folder in sorted(EXAMPLES.iterdir()):
        files = [file for file in sorted(folder.glob("*.yaml")) if "\ninputs:" not in "\n" + file.read_text()]
        plans = load_plans(map(str, files))
        replayed += [
            replay(finding, plan, plans) for plan in plans for finding in check(plan, plans).findings
        ]
    assert replayed


def assert_every_wait_is_named(plans, script):
    world = Simulation(plans, Script.model_validate(script)).run()
    for case in world.cases.values():
        plan = world.catalog.versions[case.header.version]
        assert all(entry.waits[0].kind != "cascade" for entry in explain(plan, case, world.now).open)
        assert graph_of(plan, case).nodes and project(plan, case).phases


def test_findings_in_random_definitions_replay(plans_of, monkeypatch):
    monkeypatch.setattr(limits, "CHECK_EFFORT", 600)
    kinds = set()
    for seed in range(60):
        plans = plans_of(json.dumps(random_definition(seed)), CHILD)
        report = check(plans[0], plans)
        assert not any("engine" in note for note in report.notes), seed
        for finding in report.findings:
            replay(finding, plans[0], plans)
            assert_every_wait_is_named(plans, finding.script | {"until": "2s"})
            kinds.add(finding.kind)
    assert kinds == {"endless-wait", "never-starts", "bypassed-check", "fatal-failure"}
