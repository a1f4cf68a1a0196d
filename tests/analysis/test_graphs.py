from xml.etree import ElementTree

import msgspec
import pytest
from quorumbus import limits
from quorumbus.analysis.diff import diff, diff_lines
from quorumbus.analysis.drawing import to_mermaid, to_svg
from quorumbus.analysis.graph import graph_of
from quorumbus.analysis.projection import project
from quorumbus.errors import SetupError

EVERY_QUORUM = """
compounds: [{name: pair, scopedBindings: [a, b], completionSemantics: firstWins}]
actionGates: [{actionType: pay, quorum: {instances: 5, required: 4}}]
bindings:
  - {name: a, capability: c, on: {scopeActivated: {}}}
  - {name: b, capability: c, on: {scopeActivated: {}}, forEach: {in: '[1, 2, 3, 4, 5]', atLeast: 60%}}
  - {name: s1, subCase: {name: child1, groupId: family, requiredCount: 1}, on: {scopeActivated: {}}}
  - {name: s2, subCase: {name: child1, groupId: family}, on: {scopeActivated: {}}}
  - {name: review, humanTask: {title: OK, quorum: {instances: 3, required: 2}}, on: {cloudEvent: ask}}
  - name: flow
    on: {scopeActivated: {}}
    requires: {bindings: [pair, family, review], atLeast: 2, mandatory: [pair]}
    steps:
      - parallel:
          - {step: x, action: d, signal: go}
          - {step: y, action: slow, wait: go}
          - {step: enough, quorum: {required: 1, of: [x, y]}}
          - barrier: {await: [x, y]}
"""
CHILD = "steps: [{action: c}]"


def quorums(phases):
    for phase in phases:
        if phase["type"] == "quorum":
            yield phase["name"], (phase["required"], phase["of"])
        for lane in phase.get("lanes", ()):
            yield from quorums(lane)


def step(action, target):
    return {"type": "step", "action": action, "target": target}


def test_the_projection_of_the_trade(plans_of, trade_text):
    first = {"kyc": "check-kyc", "sanctions": "check-sanctions", "instrument": "enrich-instrument"}
    first["market-data"] = "enrich-market-data"
    assert msgspec.to_builtins(project(*plans_of(trade_text))) == {
        "name": "trade",
        "description": "",
        "agentCount": 6,
        "barrierCount": 2,
        "channelCount": 2,
        "phases": [
            {"type": "signal", "name": "trade.executed"},
            {"type": "parallel", "lanes": [[step(*pair)] for pair in first.items()]},
            {"type": "quorum", "name": "enrich-counterparty", "required": 2, "of": 2},
            step("counterparty", "enrich-counterparty"),
            {"type": "signal", "name": "settlement.instruction"},
            {"type": "quorum", "name": "settle-trade", "required": 2, "of": 3},
            step("settlement", "settle-trade"),
            step("deadline-enforcer", "settlement-deadline"),
        ],
    }


def test_every_kind_of_quorum_is_projected_and_a_live_fan_out_has_its_size(played):
    plan, case, _ = played(EVERY_QUORUM, CHILD)
    written = {"b": (None, None), "review": (2, 3), "pair": (1, 2), "family": (1, 2), "flow": (2, 3)}
    written |= {"flow/enough": (1, 2), "barrier": (2, 2), "pay": (4, 5)}
    assert dict(quorums(msgspec.to_builtins(project(plan).phases))) == written
    assert dict(quorums(msgspec.to_builtins(project(plan, case).phases))) == written | {"b": (3, 5)}
    assert project(plan).barrier_count == 8


def test_a_live_graph_has_the_engines_states_and_counts(played):
    plan, case, _ = played(EVERY_QUORUM, CHILD, work={"slow": {"hangs": True}, "b[0]": {"error": "no"}})
    graph = graph_of(plan, case)
    nodes = {node.id: node for node in graph.nodes}
    assert {end for edge in graph.edges for end in (edge.source, edge.target)} <= nodes.keys()
    states = [nodes[name].state for name in ("event:ask", "flow", "flow/x", "flow/y", "flow#2")]
    assert states == ["PENDING", "RUNNING", "COMPLETED", "RUNNING", None]
    assert nodes["b"].runs == {"FAULTED": 1, "COMPLETED": 4}
    meters = {name: [(m.kind, m.completed, m.verdict) for m in node.meters] for name, node in nodes.items()}
    assert (meters["flow"], meters["flow#2"]) == ([("requires", 2, "met")], [("barrier", 1, None)])
    assert (nodes["a"].cluster, nodes["flow/x"].cluster) == ("cluster:pair", "cluster:flow")
    assert ("pair", "flow", "mandatory") in [(edge.source, edge.target, edge.label) for edge in graph.edges]


@pytest.mark.parametrize("text", ['"]) --> x; <b>&amp; \\N #35; `', "<script>x</script>", "end\\", "é\u0007"])
def test_users_text_stays_text(plans_of, text):
    written = msgspec.json.encode({"bindings": [{"name": "end", "on": {"cloudEvent": text}}]}).decode()
    graph = graph_of(*plans_of(written))
    texts = [
        e.text
        for e in ElementTree.fromstring(to_svg(graph).encode()).iter("{http://www.w3.org/2000/svg}text")
    ]
    assert texts == [text.replace("\u0007", "?"), "end"]
    label = to_mermaid(graph).splitlines()[1].removeprefix('  n0(["').removesuffix('"])')
    assert not set(label) & set('"<>[]()`&\\')


def test_mermaid_nests_clusters(plans_of):
    text = to_mermaid(graph_of(plans_of(EVERY_QUORUM, CHILD)[0]))
    assert text.count("subgraph") == text.count(" end\n") == 2
    assert '{{"pair<br>compound 1 of 2"}}' in text


def test_a_graph_too_large_to_draw_is_refused(plans_of, trade_text, monkeypatch):
    monkeypatch.setattr(limits, "DRAWN_PARTS", 5)
    with pytest.raises(SetupError, match="over the limit of 5"):
        to_svg(graph_of(*plans_of(trade_text)))


@pytest.fixture
def changes(plans_of):
    def changes(text, *edits):
        edited = text
        for old, new in edits:
            edited = edited.replace(old, new)
        return list(diff_lines(diff(plans_of(text, CHILD)[0], plans_of(edited, CHILD)[0])))

    return changes


def test_a_threshold_change_is_one_line(changes, trade_text):
    assert changes(trade_text, ("atLeast: 2", "atLeast: 3")) == [
        "changed binding settle-trade",
        "    requires quorum: 2 of 3 -> 3 of 3",
    ]
    assert changes(trade_text, ("CANCEL", "cancel")) == ["no changes"]


def test_parts_added_removed_and_changed(changes):
    edits = [("requiredCount: 1", "requiredCount: 2"), ("action: slow", "action: fast"), ("pay", "wire")]
    assert changes(EVERY_QUORUM, *edits, ("compounds:", "timeout: 60m\ncompounds:")) == [
        "changed definition case",
        "    spec.timeout: (none) -> 1h",
        "changed binding s1",
        "    subCase.requiredCount: 1 -> 2",
        "removed gate pay",
        "    quorum: 4 of 5",
        "changed step flow/y",
        "    action: slow -> fast",
        "changed group family",
        "    quorum: 1 of 2 -> 2 of 2",
        "added gate wire",
        "    quorum: 4 of 5",
    ]


def test_moved_steps_and_a_sequential_order_are_changes(changes):
    steps = "steps: [{step: one, action: c}, {step: two, action: c}]"
    assert (
        changes(steps, ("one", "tmp"), ("two", "one"), ("tmp", "two"))[1] == "    spec.steps[0]: one -> two"
    )
    queue = """
    planningStrategy: sequential
    bindings: [{name: x, on: {cloudEvent: e}}, {name: y, on: {cloudEvent: e}}]
    """
    swaps = ((": x", ": t"), (": y", ": x"), (": t", ": y"))
    assert changes(queue, *swaps)[1:] == ["    sequential order: x, y -> y, x"]
