"""One run of a binding's or scenario's steps, as the rest of the engine sees it."""

from __future__ import annotations

from quorumbus.engine import targets
from quorumbus.engine.nodes import Node
from quorumbus.engine.records import Frame, Item
from quorumbus.engine.states import COMPLETED, DEADLINE, OPEN, PENDING, Outcome, Refused
from quorumbus.engine.steps import machine, named, signals, variables
from quorumbus.engine.turn import Turn
from quorumbus.values import Json


def begin(turn: Turn, node: Node, item: Item) -> None:
    assert node.program
    if node.input_projection:
        targets.input_of(turn.case, node, item)  # raises now, and not in whichever step reads it first
    _clear_last_run(turn, node, item)
    frame = Frame(turn.next_serial(), node.program.root.index, item.name, deadline=item.deadline)
    frame.vars = {variables.ATTEMPTS: 0}
    if item.index is not None:
        frame.vars["each"] = {"index": item.index, "item": item.element}
    item.frame = frame.id
    machine.push(turn, frame)


def stop(turn: Turn, node: Node, item: Item, outcome: Outcome) -> Outcome:
    assert node.program
    if item.frame:
        frame = turn.case.frames[str(item.frame)]
        item.frame = 0
        account = machine.tear_down(turn, frame, outcome)
        named.skip(turn, frame, [node.program.root])
        return account if outcome.reason == DEADLINE else outcome
    if item.state == PENDING:
        _clear_last_run(turn, node, item)
        named.skip(turn, Frame(0, 0, item.name), [node.program.root])
    return outcome


def signal_from_outside(turn: Turn, name: str, data: Json) -> None:
    """Reaches every run that is open, started or not, and that could wait for it."""
    listeners = [node for node in turn.plan.ordered if node.program and name in node.program.signals]
    if not listeners:
        raise Refused(f"no step waits for a signal named {name!r}")
    items = [turn.items[node.name] for node in listeners if turn.items[node.name].state in OPEN]
    if not [item for item in items if signals.fire(turn, item, name, data)]:
        raise Refused(f"the signal {name!r} has been fired already, or the steps that wait for it have ended")


def _clear_last_run(turn: Turn, node: Node, item: Item) -> None:
    assert node.program
    if item.run == 1:
        return
    marker = f"firing|{item.name}"
    repeats_work = turn.case.notes.get(marker, 1) == item.firing
    turn.case.notes.put(marker, item.firing)
    for step in node.program.steps.values():
        last = turn.items.get(step.item_name(item.name))
        if last and not (repeats_work and last.state == COMPLETED and not step.repeaters):
            named.forget(turn, step.item_name(item.name))
