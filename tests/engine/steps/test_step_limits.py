import sys

import pytest
from quorumbus import limits
from quorumbus.definition import DefinitionError
from quorumbus.offline.simulation import Simulation
from quorumbus.offline.world import World

from tests.engine.steps.step_scenarios import check_nothing_is_left
from tests.engine.support import plans_of, play, script_of, take_changes


def branches(size, **decorators):
    return [{"step": f"s{index}", "action": "x", **decorators} for index in range(size)]


def names(size):
    return [f"s{index}" for index in range(size)]


def quorum(size, required, **options):
    return {"quorum": {"of": names(size), "required": required, **options}}


VOTE = {"parallel": [*branches(2), quorum(2, 1, agreeOn=".", onThresholdReached="CANCEL"), quorum(2, 2)]}
LOOPS = {
    "loop": lambda size: [{"loop": size, "action": "x"}],
    "loop of quorums": lambda size: [{"loop": size, **VOTE}],
    "loop of everything": lambda size: [
        {
            "loop": size,
            "block": [
                {
                    "step": "a",
                    "action": "x",
                    "forEach": {"in": [1, 2]},
                    "mutex": "m",
                    "retry": 2,
                    "signal": "s",
                },
                {"try": [{"step": "b", "fail": "boom"}], "catch": [{"publish": {"channel": "c"}}]},
                {
                    "wait": "s",
                    "timeout": "1m",
                    "select": [{"subscribe": "c"}],
                    "publish": {"channel": "unread"},
                },
            ],
        }
    ],
}
SHAPES = LOOPS | {
    "parallel": lambda size: [{"parallel": branches(size)}],
    "barrier": lambda size: [{"parallel": [*branches(size), {"barrier": {"await": names(size)}}]}],
    "semaphore": lambda size: [{"parallel": branches(size, semaphore={"name": "s", "permits": 3})}],
    "stragglers": lambda size: [
        {"parallel": [*branches(size), quorum(size, 1, onThresholdReached="CANCEL")]}
    ],
    "spared stragglers": lambda size: [
        {
            "parallel": [
                *branches(size),
                quorum(size, 1, onThresholdReached="CANCEL"),
                quorum(size, size // 2) | {"delay": "1m"},
            ]
        }
    ],
    "elements": lambda size: [
        {"forEach": {"in": [0] * size, "parallel": True}, "block": branches(1, mutex="m")}
    ],
    "elements with quorums": lambda size: [{"forEach": {"in": [0] * size, "parallel": True}, **VOTE}],
    "subscribers": lambda size: [
        {
            "parallel": [
                {
                    "forEach": {"in": [0] * size, "parallel": True},
                    "timeout": "1d",
                    "select": [{"subscribe": "c"}],
                },
                {"loop": size, "action": "x", "publish": {"channel": "c"}},
            ]
        }
    ],
}


class MeteredWorld(World):
    """Counts what a store would be given."""

    def __init__(self, plans):
        super().__init__(plans, 0)
        self.fields, self.written, self.stored, self.most_stored = {}, 0, 0, 0

    def keep(self, case):
        writes, deletes = take_changes(case)
        for field, text in writes.items():
            size = len(field) + len(text)
            self.stored += size - self.fields.get(field, 0)
            self.fields[field] = size
            self.written += size
        for field in deletes:
            self.stored -= self.fields.pop(field, 0)
            self.written += len(field)
        self.most_stored = max(self.most_stored, self.stored)
        super().keep(case)


def simulation_of(steps):
    plans = plans_of({"example": steps})
    return Simulation(plans, script_of({}), MeteredWorld(plans))


def calls_and_bytes(steps):
    simulation, calls = simulation_of(steps), 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        world = simulation.run()
    finally:
        sys.setprofile(None)
    assert world.changes[-1].data.to == "COMPLETED"
    return calls, world.written


@pytest.mark.parametrize("shape", SHAPES)
def test_ten_times_the_size_costs_at_most_twelve_times_as_much(shape):
    small, large = (calls_and_bytes(SHAPES[shape](size)) for size in (50, 500))
    assert large[0] <= 12 * small[0]
    assert large[1] <= 12 * small[1]


@pytest.mark.parametrize("shape", LOOPS)
def test_a_loop_stores_no_more_for_more_passes(shape):
    few, many = (simulation_of(LOOPS[shape](size)).run() for size in (30, 300))
    assert many.most_stored <= 1.1 * few.most_stored  # its counters have another digit
    assert len(many.fields) == len(few.fields)


def nested(depth):
    step = {"action": "x"}
    for level in range(depth):
        step = {
            **step,
            "step": f"s{level}",
            "when": "true",
            "forEach": {"in": [1]},
            "loop": 1,
            "on-error": [{"fail": "${error.message}"}] if level else [],
            "timeout": f"{level + 1}d",
            "wait": "go",
            "retry": 1,
            "mutex": f"m{level}",
            "delay": "1s",
            "signal": "done",
            "publish": {"channel": "c"},
        }
        step = {"try": [step], "finally": []} if level < depth - 1 else step
    return [step]


@pytest.mark.parametrize(
    ("work", "command", "ending"),
    [
        ({}, [], "COMPLETED"),
        ({"hangs": True}, ["cancel"], "CANCELLED"),
        ({"hangs": True}, ["retry"], "FAULTED"),
    ],
)
def test_the_deepest_tree_with_every_decorator_runs_and_is_torn_down(work, command, ending):
    inputs = [{"start": {"key": "K"}}, {"signal": {"key": "K", "name": "go"}}]
    inputs += [{"at": "1m" if name == "cancel" else "2h", name: {"key": "K"}} for name in command]
    definition = {"timeout": "1h", "steps": nested(limits.STEP_DEPTH)}
    world = play(definition, {"inputs": inputs, "work": {"x": work}}, "reloaded")
    assert (world.changes[-1].data.to, world.refusals) == (ending, [])
    check_nothing_is_left(world.cases["example", "K"])


def test_a_deeper_tree_is_refused():
    with pytest.raises(DefinitionError, match=str(limits.STEP_DEPTH)):
        plans_of({"example": nested(limits.STEP_DEPTH + 1)})


THREE = {"action": "x", "forEach": {"in": [1, 2, 3]}}


@pytest.mark.parametrize(
    ("steps", "what"),
    [
        ([THREE], "the output"),
        ([THREE | {"step": "a"}, {"action": "y"}], "the output"),
        ([{"block": [THREE], "signal": "s"}, {"wait": "s"}], "the output"),
        ([{"step": "a", "action": "x"}, {"action": "y", "data": ["${result.a}"] * 3}], "the step's data"),
    ],
)
def test_a_value_that_is_too_large_to_publish_fails_its_step(steps, what):
    last = play(steps, {"work": {"x": {"output": "x" * (limits.VALUE_BYTES // 2)}}}).changes[-1].data
    assert last.to == "FAULTED"
    assert last.error.message.startswith(what) and "over the limit" in last.error.message


def test_large_outputs_that_nothing_publishes_together_are_no_fault():
    world = play([THREE, {"action": "y"}], {"work": {"x": {"output": "x" * (limits.VALUE_BYTES // 2)}}})
    assert world.changes[-1].data.to == "COMPLETED"


def test_a_message_that_grows_deeper_on_each_pass_is_stopped():
    wrap = {"subscribe": "c", "steps": [{"publish": {"channel": "c", "data": ["${channel}"]}}]}
    world = play([{"publish": {"channel": "c"}}, {"loop": 1000, "select": [wrap]}])
    assert "nested deeper" in world.changes[-1].data.error.message


def test_a_full_channel_fails_the_publisher(monkeypatch):
    monkeypatch.setattr(limits, "QUEUED_MESSAGES", 3)
    world = play([{"loop": 4, "publish": {"channel": "c"}}, {"select": [{"subscribe": "c"}]}])
    assert "the channel c is full" in world.changes[-1].data.error.message


def test_a_loop_that_never_waits_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "STEPS_PER_TURN", 1000)
    world = play([{"loop": 10**9, "block": [{"step": "a", "block": []}]}])
    assert "no wait between them" in world.changes[-1].data.error.message
    check_nothing_is_left(world.cases["example", "K"])
