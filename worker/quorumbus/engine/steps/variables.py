"""What ${...} means at a given frame."""

from __future__ import annotations

from quorumbus.definition.templates import Lookup, drill
from quorumbus.engine import targets, triggers
from quorumbus.engine.records import Frame
from quorumbus.engine.states import COMPLETED, ERROR, FAILED, Outcome
from quorumbus.engine.steps import machine, named
from quorumbus.engine.turn import Turn
from quorumbus.events.incoming import data_of
from quorumbus.values import Json, JsonObject

ATTEMPTS = "attempts"
"""A retry binds how many attempts came before."""
LAST_PASS = "last-pass"
"""A loop binds its own step's name to the output of its last pass."""


def lookup(turn: Turn, frame: Frame) -> Lookup:
    def find(path: tuple[str, ...]) -> Json:
        root, rest = path[0], path[1:]
        if root == "params":
            return drill(_params(turn, frame), rest)
        if root == "var":
            return drill(machine.program_of(turn, frame.owner).vars, rest)
        if root == "result":
            return _result(turn, frame, rest)
        if root == "each" and rest:
            return drill(bound(turn, frame, root, rest[0]), rest)
        return drill(bound(turn, frame, root), rest)

    return find


def bound(turn: Turn, frame: Frame, root: str, member: str | None = None) -> Json:
    """The nearest binding of `root`, or the nearest one that has `member`."""
    for at in machine.outwards(turn, frame):
        if root in at.vars and (member is None or member in at.vars[root]):
            return at.vars[root]
    raise KeyError(root)


def error_value(frame: Frame, outcome: Outcome) -> JsonObject:
    step = outcome.culprit and outcome.culprit.removeprefix(f"{frame.owner}/")
    return {"message": outcome.message, "reason": outcome.reason or ERROR, "step": step}


def _params(turn: Turn, frame: Frame) -> Json:
    item = turn.items[frame.owner]
    node = turn.node_of(item)
    if node.input_projection:
        return targets.input_of(turn.case, node, item)
    context = turn.case.context.view()
    event = triggers.event_of(turn.case, node, turn.items[node.name]) if node.repeatable else None
    if event and node.trigger:  # each run works on its own event, whatever has come since
        return context | {node.trigger.context_key: data_of(event)}
    return context


def _result(turn: Turn, frame: Frame, path: tuple[str, ...]) -> Json:
    steps = machine.program_of(turn, frame.owner).steps
    length = next((n for n in range(len(path), 0, -1) if ".".join(path[:n]) in steps), 0)
    name = ".".join(path[:length])
    item = turn.items.get(steps[name].key(frame.owner, frame.scopes))
    if item and item.state == COMPLETED:
        value = item.output
    elif item and item.state in FAILED:
        value = {"error": error_value(frame, named.outcome_of(item))}
    else:
        value = bound(turn, frame, LAST_PASS, name)[name]
    return drill(value, path[length:])
