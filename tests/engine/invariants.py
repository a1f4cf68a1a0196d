"""What holds of every state topic, and of every case between turns."""

from collections import Counter, defaultdict
from urllib.parse import quote

OPEN = ("PENDING", "RUNNING")
MOVES = {
    "PENDING": {"RUNNING", "FAULTED", "CANCELLED", "SKIPPED", "COMPLETED"},
    "RUNNING": {"COMPLETED", "FAULTED", "REJECTED", "CANCELLED"},
}
REASONS = {
    "FAULTED": {"error", "deadline", "quorum-unreachable"},
    "REJECTED": {"rejected"},
    "CANCELLED": {"quorum-met", "scope-ended", "case-ended"},
}


def check_state_topic(events):
    """For first deliveries, as JSON."""
    assert len({(event["source"], event["id"]) for event in events}) == len(events)
    sequences, cases, items = Counter(), {}, defaultdict(dict)
    for event in events:
        source, data = event["source"], event["data"]
        assert source == f"/quorumbus/{quote(data['definition'], safe='')}/{quote(data['key'], safe='')}"
        assert event["correlationid"] == data["key"]
        assert event["causationid"], event
        is_case = event["type"] == "quorumbus.case.state-changed"
        if is_case and data["from"] is None:  # a first case, or one that follows a forgotten one
            assert cases.get(source) != "RUNNING", event
            sequences[source], cases[source], items[source] = 0, None, {}
        sequences[source] += 1
        assert int(event["sequence"]) == sequences[source], event
        if is_case:
            assert data["from"] == cases[source], event
            assert data["from"] in ((None, "FAULTED") if data["to"] == "RUNNING" else ("RUNNING",)), event
            assert "RUNNING" not in items[source].values(), (event, items[source])
            cases[source] = data["to"]
        elif event["type"] == "quorumbus.plan-item.state-changed":
            run = (data["item"], data["run"])
            assert cases[source] == "RUNNING", event
            assert data["from"] == items[source].get(run, "PENDING"), event
            assert data["to"] in MOVES.get(data["from"], ()), event
            assert data.get("reason") in REASONS.get(data["to"], {None}), event
            items[source][run] = data["to"]


def check_case(plan, case):
    """The header's counters against the records that they sum up."""
    header = case.header
    states = dict.fromkeys(plan.nodes, "PENDING") | {
        item.name: item.state for item in case.items.values() if item.op is None
    }
    nodes = {name: plan.nodes[name.partition("[")[0]] for name in states}
    running = [name for name, state in states.items() if state == "RUNNING" and nodes[name].kind == "binding"]
    assert header.open_participants == sum(
        nodes[name].participant and states[name] in OPEN for name in states
    )
    assert header.running_bindings == len(running)
    assert header.local_calls == sum(call.in_flight and not call.remote for call in case.calls.values())
    assert header.children == sum(case.items[name].child is not None for name in running)
    assert sorted(header.lanes.values()) == sorted(
        name for name in running if name in plan.nodes and nodes[name].lane is not None
    )
    assert case.timers or not case.parked, "nothing would ever release the parked inputs"
    if header.state != "RUNNING":
        assert not (case.timers or case.calls or case.frames or header.pending)
        assert not [name for name, state in states.items() if state in OPEN]
        assert all(ballot.notice.verdict for ballot in case.ballots.values())
