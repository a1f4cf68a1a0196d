import msgspec
from quorumbus import limits, values
from quorumbus.analysis.explain import explain, explanation_lines
from quorumbus.analysis.graph import graph_of
from quorumbus.analysis.projection import project

TRADE = {"event": {"type": "trade.executed", "subject": "K"}}
HANGS = {"hangs": True}


def waits(explanation):
    return {entry.item: [wait.text for wait in entry.waits] for entry in explanation.open}


def bounds(explanation):
    return {e.item: e.deadline and (e.deadline.at[11:19], e.deadline.source) for e in explanation.open}


def chains(explanation):
    return [[link.item for link in fault.chain] for fault in explanation.faults]


def test_a_waiting_trade_names_events_members_and_the_deadline(played, trade_text):
    found = explain(*played(trade_text, inputs=[TRADE], work={"kyc": HANGS, "market-data": HANGS}))
    assert waits(found) == {
        "check-kyc": ["the capability kyc"],
        "enrich-counterparty": ["1 of check-kyc to complete"],
        "enrich-market-data": ["the capability market-data"],
        "settle-trade": [
            "the event settlement.instruction",
            "1 of enrich-counterparty, enrich-market-data to complete",
        ],
        "settlement-deadline": ["its schedule, at 2027-01-04T17:00:00.000Z"],
    }
    assert bounds(found)["settle-trade"] == ("17:00:00", "the deadline settlement-deadline")
    gate = msgspec.to_builtins(found)["open"][3]
    assert (gate["since"], gate["quorum"]["label"]) == ("2027-01-04T09:00:00.000Z", "2 of 3")


def test_a_fault_is_traced_to_its_first_cause(played, trade_text):
    work = {"market-data": {"error": "down"}, "sanctions": {"takes": "2s", "reject": "listed"}}
    found = explain(*played(trade_text, inputs=[TRADE], work=work))
    assert chains(found) == [
        ["settle-trade", "enrich-counterparty", "check-sanctions"],
        ["enrich-market-data"],
    ]
    assert "    because check-sanctions REJECTED (rejected): listed" in explanation_lines(found)
    assert [(m.item, m.state) for m in (found.timeline[0], found.timeline[-1])] == [
        (None, "RUNNING"),
        (None, "FAULTED"),
    ]


def test_a_deadline_is_a_first_cause(played, trade_text):
    found = explain(*played(trade_text, inputs=[TRADE], until="1d"))
    assert chains(found) == [["settle-trade", "settlement-deadline"]]


def test_guards_scopes_votes_gates_and_children(played):
    text = """
    compounds: [{name: late, scopedBindings: [inside], entryCondition: .go}]
    actionGates: [{actionType: pay, candidateGroups: [ops], excludeUsers: [maker], expiresIn: 2h}]
    bindings:
      - {name: inside, capability: c, on: {scopeActivated: {}}}
      - {name: picky, capability: c, on: {scopeActivated: {}}, when: .amount > 5}
      - {name: flaky, capability: f, on: {scopeActivated: {}}, retry: {max: 2, delay: 1h}, timeout: 3h}
      - {name: payer, capability: p, on: {scopeActivated: {}}}
      - {name: child, subCase: {name: child1}, on: {scopeActivated: {}}}
      - name: review
        on: {scopeActivated: {}}
        humanTask: {title: OK?, candidateUsers: [u1, u2, u3], quorum: {instances: 3, required: 2}}
      - {name: after, capability: c, on: {scopeActivated: {}}, requires: {bindings: [flaky, payer]}}
    """
    inputs = [
        {"start": {"key": "K"}},
        {"vote": {"key": "K", "item": "review", "voter": "u1", "outcome": "approve"}},
    ]
    work = {"f": {"error": "busy"}, "p": {"propose": {"type": "pay"}}}
    found = explain(*played(text, "steps: [{wait: go, action: c}]", inputs=inputs, work=work))
    assert waits(found) == {
        "late": ["`.go` to hold"],
        "inside": ["the compound late to start"],
        "picky": ["`.amount > 5` to hold"],
        "flaky": ["attempt 2 of f, after: busy (at 2027-01-04T10:00:01.000Z)"],
        "payer": ['1 vote on "pay", from the group ops except maker'],
        "child": ["the child1 case case/K/child"],
        "review": ['1 vote on "OK?", from u2, u3'],
        "after": ["2 of flaky, payer to complete"],
    }
    assert {item: bound for item, bound in bounds(found).items() if bound} == {
        "flaky": ("12:00:00", "the timeout of flaky"),
        "payer": ("11:00:01", "the vote's expiry"),
        "after": ("12:00:00", "its members' deadlines"),
    }


STEPS = """
steps:
  - step: all
    parallel:
      - {step: a, action: slow, mutex: m}
      - {step: b, action: slow, mutex: m, timeout: 5m}
      - {step: c, wait: go, action: c}
      - quorum: {required: 2, of: [a, b, c]}
  - {step: last, action: c}
"""


def test_steps_name_permits_signals_and_members(played):
    found = explain(*played(STEPS, work={"slow": HANGS}))
    assert waits(found) == {
        "case": ["the step all"],
        "all": ["the steps a, b, c", "a quorum of 2, on a, b, c"],
        "a": ["the capability slow"],
        "b": ["a permit of m, held by a"],
        "c": ["the signal go"],
        "last": ["the steps before it"],
    }
    assert bounds(found)["b"] == ("09:05:00", "a step's timeout")


def test_a_chain_crosses_a_quorum_step(played):
    text = """
    - parallel:
        - {step: a, action: bad}
        - {step: b, action: c}
        - {step: enough, quorum: {of: [a, b]}}
    """
    assert chains(explain(*played(text, work={"bad": {"error": "no"}}))) == [["case", "enough", "a"]]


def test_reading_a_case_changes_nothing(played, trade_text):
    for plan, case, now in (played(STEPS, work={"slow": HANGS}), played(trade_text, inputs=[TRADE])):
        before = values.encode([case.header, case.items, case.tallies, case.frames, case.notes])
        explain(plan, case, now), graph_of(plan, case), project(plan, case)
        assert values.encode([case.header, case.items, case.tallies, case.frames, case.notes]) == before
        assert not case.dirty


def test_ten_thousand_runs_fold_into_a_few_lines(played):
    text = """
    bindings:
      - {name: ask, capability: c, on: {scopeActivated: {}}, forEach: {in: '[range(10000)]', atLeast: 60%}}
    """
    work = {"ask": HANGS, "ask[3]": {}, "ask[4]": {"error": "no"}, "ask[5]": {"error": "no"}}
    found = explain(*played(text, work=work))
    assert waits(found) == {
        "ask": ["5,999 of its 9,997 open runs to complete"],
        "ask[*]": ["the capability c"],
    }
    assert ([entry.count for entry in found.open], [fault.count for fault in found.faults]) == (
        [1, 9997],
        [2],
    )
    assert len(found.timeline) + found.timeline_omitted == 10_005
    assert len(list(explanation_lines(found))) < 25


def test_a_long_chain_keeps_its_first_cause(played):
    gates = [
        f"{{name: b{n}, capability: c, on: {{scopeActivated: {{}}}}, requires: {{bindings: [b{n - 1}]}}}}"
        for n in range(1, 1500)
    ]
    text = f"bindings: [{{name: b0, capability: c, on: {{scopeActivated: {{}}}}}}, {', '.join(gates)}]"
    [fault] = explain(*played(text, work={"b0": {"error": "first"}})).faults
    assert (fault.chain[0].item, fault.chain[-1].message) == ("b1499", "first")
    assert (len(fault.chain), fault.omitted) == (limits.EXPLAINED_ITEMS + 1, 1499 - limits.EXPLAINED_ITEMS)
