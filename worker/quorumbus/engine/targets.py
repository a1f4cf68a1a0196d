"""Starts and stops what a binding does."""

from __future__ import annotations

from quorumbus import values
from quorumbus.definition.expressions import ExpressionError
from quorumbus.engine import ballots, calls, children, fan_out, lifecycle, threshold, triggers
from quorumbus.engine.case import Case
from quorumbus.engine.nodes import BINDING, Node
from quorumbus.engine.policy import earliest
from quorumbus.engine.records import Item
from quorumbus.engine.states import COMPLETED, DEADLINE, OPEN, PENDING, RUNNING, Outcome, fault
from quorumbus.engine.steps import runs
from quorumbus.engine.turn import Turn
from quorumbus.events.incoming import data_of
from quorumbus.values import Json

TIMEOUT = "timeout"


def start(turn: Turn, node: Node, item: Item) -> None:
    case, header = turn.case, turn.header
    turn.start(item, threshold.tally_of(case, node) if node.rule else None)
    header.running_bindings += 1
    if node.lane is not None:
        header.lanes[node.lane] = node.name
    if node.trigger and not node.repeatable:
        triggers.freeze(turn, node.trigger)
    if node.wait_timeout:
        case.timers.drop(f"{triggers.WAIT}:{node.name}")
    if node.context_write:
        turn.context_changed(case.context.merge(node.context_write), node.name)
    item.deadline = header.deadline
    if node.timeout:
        item.deadline = earliest(header.deadline, turn.now + node.timeout)
        case.arm(f"{TIMEOUT}:{node.name}", turn.now + node.timeout)
    item.snapshot = case.context.hold()
    begin(turn, node, item)


def begin(turn: Turn, node: Node, item: Item) -> None:
    """Sets a RUNNING binding, or one run of its fan-out, to work."""
    binding = node.binding
    try:
        if node.fans_out and item.index is None:
            fan_out.begin(turn, node, item)
        elif node.capability:
            calls.begin_for_item(turn, node, item)
        elif node.program:
            runs.begin(turn, node, item)
        elif node.enforcer:
            _enforce_deadline(turn, node, item)
        elif binding and binding.sub_case:
            children.begin(turn, node, item, binding.sub_case)
        elif binding and binding.human_task:
            ballots.open_human_task(turn, node, item, binding.human_task)
        else:
            event = triggers.event_of(turn.case, node, turn.items[node.name])
            lifecycle.finish(turn, item, Outcome(COMPLETED, event and data_of(event)))
    except (ExpressionError, values.BadValue) as error:
        lifecycle.end(turn, node, item, fault(error))


def input_of(case: Case, node: Node, item: Item) -> Json:
    """The context as the item found it, through its projection. The same after a crash."""
    if node.input_projection is None and not node.fans_out:
        return context_of(case, item)
    version, projected = case.projected.get(node.name, (None, None))
    if version != item.snapshot:
        projected = context_of(case, item)
        if node.input_projection:
            projected = node.input_projection(projected)
        case.projected[node.name] = (item.snapshot, projected)
    return projected


def context_of(case: Case, item: Item) -> Json:
    assert item.snapshot is not None
    return case.context.view_at(item.snapshot)


def stop(turn: Turn, node: Node, item: Item, outcome: Outcome) -> Outcome:
    """Takes down whatever the item still has going. Its steps may add to the outcome what they waited for."""
    case = turn.case
    if node.fans_out and item.index is None:
        fan_out.stop(turn, node, item, outcome)
    elif item.call:
        calls.stop(turn, case.calls[str(item.call)])
        item.call = 0
    elif node.program:
        outcome = runs.stop(turn, node, item, outcome)
    elif item.child:
        children.stop(turn, node, item)
    elif case.ballots:
        ballots.withdraw(turn, item.name)
    if item.snapshot is not None:
        case.context.release(item.snapshot)
        item.snapshot = None
    if item.index is None:
        if node.wait_timeout:
            case.timers.drop(f"{triggers.WAIT}:{node.name}")
        if node.timeout and not (node.fans_out and fan_out.open_runs(turn, node)):
            case.timers.drop(f"{TIMEOUT}:{node.name}")
    return outcome


def expire(turn: Turn, node: Node, message: str, culprit: str | None = None) -> None:
    """Faults a binding for lateness, with any runs that its fan-out left open."""
    item = turn.items[node.name]
    outcome = fault(f"{node.name or 'the scenario'} {message}", DEADLINE, culprit)
    if item.state in OPEN:
        lifecycle.end(turn, node, item, outcome)
    if node.fans_out:
        fan_out.end_runs(turn, node, outcome)


def _enforce_deadline(turn: Turn, enforcer: Node, item: Item) -> None:
    def is_due(node: Node) -> bool:
        state = turn.items[node.name].state
        if state == PENDING:
            return node.rule is None or threshold.tally_of(turn.case, node).verdict is not None
        return state == RUNNING or (node.fans_out and bool(fan_out.open_runs(turn, node)))

    others = (node for node in turn.plan.ordered if node.kind == BINDING and node is not enforcer)
    due = [node for node in others if node.participant and is_due(node)]
    cause = turn.cause
    for node in due:
        turn.cause = turn.change_id(item)
        expire(turn, node, f"exceeded deadline {enforcer.name}", enforcer.name)
    turn.cause = cause
    if item.state == RUNNING:
        lifecycle.end(turn, enforcer, item, Outcome(COMPLETED))
