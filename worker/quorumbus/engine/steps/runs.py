"""One run of a binding's or scenario's steps, as the rest of the engine sees it."""

from __future__ import annotations

from quorumbus import values
from quorumbus.engine import fan_out, lifecycle, targets
from quorumbus.engine.nodes import Node
from quorumbus.engine.records import Frame, Item
from quorumbus.engine.states import COMPLETED, DEADLINE, OPEN, PENDING, Outcome, Refused, fault
from quorumbus.engine.steps import channels, deadlock, journal, machine, named, signals, variables
from quorumbus.engine.turn import Turn
from quorumbus.values import Json


def begin(turn: Turn, node: Node, item: Item) -> None:
    assert node.program
    _renew(turn, node, item)
    frame = Frame(turn.next_serial(), node.program.root.index, item.name, deadline=item.deadline)
    frame.vars = {variables.ATTEMPTS: 0}
    if item.index is not None:
        frame.vars["each"] = {"index": item.index, "item": item.element}
    item.frame = frame.id
    machine.push(turn, frame)
    if node.input_projection:
        targets.input_of(turn.case, node, item)  # raises now, and not in whichever step reads it first


def finish(turn: Turn, item: Item, outcome: Outcome) -> None:
    item.frame = 0
    lifecycle.finish(turn, item, within_limit(outcome))


def within_limit(outcome: Outcome) -> Outcome:
    """For an outcome that is about to be published: gathered outputs can add up to too much."""
    try:
        if outcome.state == COMPLETED:
            values.dump(outcome.output, "the output")
    except values.BadValue as error:
        return fault(error)
    return outcome


def stop(turn: Turn, node: Node, item: Item, outcome: Outcome) -> Outcome:
    """The item is ending, whether or not its steps have."""
    assert node.program
    if item.frame:
        frame = turn.case.frames[str(item.frame)]
        item.frame = 0
        account = machine.tear_down(turn, frame, outcome)
        outcome = account if outcome.reason == DEADLINE else outcome
    elif item.state == PENDING:
        _renew(turn, node, item)
    if outcome.state != COMPLETED:
        named.skip(turn, item.name, [], [node.program.root])
    deadlock.dismiss(turn, item.name)
    if journal.is_final(outcome):
        _discard(turn, node, item)
        signals.discard(turn, item)
    return outcome


def signal_from_outside(turn: Turn, name: str, data: Json) -> None:
    """Reaches every run that is open, started or not, and that could wait for it."""
    listeners = [node for node in turn.plan.ordered if node.program and name in node.program.signals]
    if not listeners:
        raise Refused(f"no step waits for a signal named {name!r}")
    items = [
        turn.items[node.name]
        for node in listeners
        if turn.items[node.name].state in OPEN or (node.fans_out and fan_out.open_runs(turn, node))
    ]
    if not [item for item in items if signals.fire(turn, item, name, data)]:
        raise Refused(f"the signal {name!r} has been fired already, or the steps that wait for it have ended")


def _renew(turn: Turn, node: Node, item: Item) -> None:
    """Gives the named steps new runs. After the retry command, what the journal holds is kept."""
    assert node.program
    repeats_work = turn.case.notes.get(_marker(item)) == item.firing
    if item.run > 1:
        if not repeats_work:
            _discard(turn, node, item)
        kept = set(journal.kept_steps(turn, journal.Place(item.name, node.program.root)))
        for step in node.program.steps.values():
            if step not in kept:
                named.renew(turn, step, item.name, repeats_work)
    turn.case.notes.put(_marker(item), item.firing)


def _discard(turn: Turn, node: Node, item: Item) -> None:
    assert node.program
    turn.case.notes.drop(_marker(item))
    journal.discard(turn, journal.Place(item.name, node.program.root))
    for name in node.program.channels:
        channels.Channel(turn, item.name, name).discard()


def _marker(item: Item) -> str:
    """The note that says which firing the journal and the channels belong to."""
    return f"firing|{item.name}"
