"""Ten times the size may cost twelve times as much. Cost is counted, not timed."""

import sys

import pytest
from quorumbus import values
from quorumbus.offline.simulation import Simulation
from quorumbus.offline.world import World
from quorumbus.times import parse_instant

from tests.engine.support import plans_of, script_of

SMALL = 50
START = {"scopeActivated": {}}


def work(name, *members, **quorum):
    binding = {"name": name, "capability": "work", "on": START}
    return binding | ({"requires": {"bindings": members, **quorum}} if members else {})


def names(size):
    return [f"b{n}" for n in range(size)]


def fan_out(size, **quorum):
    return {"bindings": [work("each") | {"forEach": {"in": ".list", **quorum}}]}, {
        "inputs": [{"start": {"key": "K", "data": {"list": list(range(size))}}}]
    }


def chain(size):
    return [work("b0"), *(work(f"b{n}", f"b{n - 1}") for n in range(1, size))]


def fan_out_of_all(size):
    return *fan_out(size), "COMPLETED"


def fan_out_that_cancels_half(size):
    return *fan_out(size, atLeast="50%", agreeOn=".x", onThresholdReached="CANCEL"), "COMPLETED"


def fan_out_that_fails_and_is_retried(size):
    definition, script = fan_out(size)
    script["inputs"].append({"at": "1m", "retry": {"key": "K"}})
    return definition, script | {"work": {"each": [{"error": "down"}, {}]}}, "COMPLETED"


def wide_quorum(size):
    gate = work("gate", *names(size), atLeast=size // 2, onThresholdReached="CANCEL")
    return {"bindings": [*map(work, names(size)), gate]}, {}, "COMPLETED"


def deep_chain(size):
    return {"bindings": chain(size)}, {}, "COMPLETED"


def deep_cascade(size):
    return {"bindings": chain(size)}, {"work": {"b0": {"error": "down"}}}, "FAULTED"


def wide_cascade(size):
    limit = {"name": "limit", "capability": "deadline-enforcer", "on": {"schedule": {"every": "1m"}}}
    pairs = [binding for name in names(size) for binding in (work(name), work(f"after-{name}", name))]
    return {"bindings": [*pairs, limit]}, {"work": {"work": {"hangs": True}}}, "FAULTED"


def cancelled_chain(size):
    gate = work("gate", "quick", *names(size), atLeast=1, onThresholdReached="CANCEL")
    return {"bindings": [*chain(size), work("quick"), gate]}, {"work": {"b0": {"hangs": True}}}, "COMPLETED"


def sequential_compound(size):
    compound = {"name": "all", "scopedBindings": names(size), "planningStrategy": "sequential"}
    return {"compounds": [compound], "bindings": list(map(work, names(size)))}, {}, "COMPLETED"


def queued_events(size):
    book = {"name": "book", "capability": "work", "repeatable": True, "on": {"cloudEvent": "fill"}}
    fills = [{"event": {"type": "fill", "subject": "K", "data": n}} for n in range(size)]
    return {"bindings": [book]}, {"inputs": fills}, "RUNNING"


class MeteredWorld(World):
    """Commits after every turn, which is the most that a worker can write."""

    written = 0

    def keep(self, case):
        fields, lines = case.take_changes()
        self.written += sum(map(len, fields)) + len(lines)
        super().keep(case)


def cost_of(shape, size):
    definition, script, end = shape(size)
    plans, script = plans_of({"example": definition}), script_of(script)
    world = MeteredWorld(plans, parse_instant(script.start))
    simulation, calls = Simulation(plans, script, world), 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        simulation.run()
    finally:
        sys.setprofile(None)
    assert world.cases["example", "K"].header.state == end
    assert len(world.changes) >= size
    return {"calls": calls, "stored": world.written, "published": len(values.encode(world.changes))}


SHAPES = [
    fan_out_of_all,
    fan_out_that_cancels_half,
    fan_out_that_fails_and_is_retried,
    wide_quorum,
    deep_chain,
    deep_cascade,
    wide_cascade,
    cancelled_chain,
    sequential_compound,
    queued_events,
]


@pytest.mark.parametrize("shape", SHAPES)
def test_cost_grows_with_size_and_no_faster(shape):
    small, large = cost_of(shape, SMALL), cost_of(shape, 10 * SMALL)
    growth = {measure: large[measure] / small[measure] for measure in small}
    assert max(growth.values()) <= 12, growth
