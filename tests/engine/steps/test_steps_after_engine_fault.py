from quorumbus.engine.steps import kinds
from quorumbus.offline.world import World

from tests.engine.support import play


def test_the_retry_command_keeps_completed_steps_after_a_fault_of_the_engine(monkeypatch):
    enter, absorb, faults = kinds.Action.enter, World._absorb, [RuntimeError("once")]

    def enter_badly(self, turn, frame):
        if self.capability == "last" and faults:
            raise faults.pop()
        return enter(self, turn, frame)

    def absorb_as_a_worker_does(self, case, effects):
        effects.crashes.clear()
        return absorb(self, case, effects)

    monkeypatch.setattr(kinds.Action, "enter", enter_badly)
    monkeypatch.setattr(World, "_absorb", absorb_as_a_worker_does)
    block = [{"step": "pay", "action": "x"}, {"action": "last", "data": "${result.pay}"}]
    world = play(
        [{"action": "first"}, {"loop": 2, "mutex": "m", "block": block}],
        "{inputs: [start: {key: K}, {at: 1m, retry: {key: K}}], work: {pay: [output: 1, output: 2]}}",
        "reloaded",
    )
    assert [event.data.to for event in world.changes if not event.data.item] == [
        *("RUNNING", "FAULTED"),
        *("RUNNING", "COMPLETED"),
    ]
    calls = [(request.capability, request.input) for request in world.requests]
    assert calls == [("first", {}), ("x", {}), ("last", 1), ("x", {}), ("last", 2)]
