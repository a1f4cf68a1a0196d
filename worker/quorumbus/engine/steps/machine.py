"""Enters, finishes and tears down frames. All moves go through the turn's agenda, never the stack."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from quorumbus import values
from quorumbus.definition.expressions import ExpressionError
from quorumbus.engine import calls, lifecycle
from quorumbus.engine.records import Frame
from quorumbus.engine.states import CANCELLED, DEADLINE, SCOPE_ENDED, Outcome, cancellation, fault
from quorumbus.engine.turn import Turn

if TYPE_CHECKING:
    from quorumbus.engine.steps.compiler import Program
    from quorumbus.engine.steps.op import Op

TIMER = "frame"


def program_of(turn: Turn, owner: str) -> Program:
    program = turn.node_of(turn.items[owner]).program
    assert program
    return program


def op_of(turn: Turn, frame: Frame) -> Op:
    return program_of(turn, frame.owner).ops[frame.op]


def save(turn: Turn, frame: Frame) -> None:
    turn.case.frames.put(str(frame.id), frame)


def child_of(turn: Turn, parent: Frame, op: Op, slot: int = 0) -> Frame:
    """A child inherits its deadline as a value, which only a `timeout` around it can have made earlier."""
    return Frame(
        turn.next_serial(),
        op.index,
        parent.owner,
        parent.id,
        slot,
        parent.step,
        parent.deadline,
        parent.path,
        parent.scopes,
    )


def push(turn: Turn, frame: Frame) -> None:
    turn.case.frame_index.children.setdefault(frame.parent, {})[frame.id] = frame
    save(turn, frame)
    turn.next(_attempt, turn, frame, op_of(turn, frame).enter)


def descend(turn: Turn, parent: Frame, op: Op, slot: int = 0) -> None:
    push(turn, child_of(turn, parent, op, slot))


def soon(turn: Turn, frame: Frame, method: Callable[..., Outcome | None], *arguments: Any) -> None:
    """Calls an op's method once the branch that is moving has gone as far as it can."""
    turn.later(_attempt, turn, frame, method, *arguments)


def finish(turn: Turn, frame: Frame, outcome: Outcome) -> None:
    outcome = _remove(turn, frame, outcome)
    if frame.parent:
        parent = turn.case.frames[str(frame.parent)]
        turn.next(_attempt, turn, parent, op_of(turn, parent).resume, frame, outcome)
    else:
        item = turn.items[frame.owner]
        item.frame = 0
        lifecycle.finish(turn, item, outcome)


def wait(turn: Turn, frame: Frame, keys: list[str], *, live: bool, until: int | None = None) -> None:
    index = turn.case.frame_index
    frame.waits, frame.live = keys, live
    index.live[frame.owner] += live
    for key in keys:
        index.waiters.setdefault(key, OrderedDict())[frame.id] = frame
    if until is not None:
        turn.case.arm(f"{TIMER}:{frame.id}", until)
    save(turn, frame)


def stop_waiting(turn: Turn, frame: Frame) -> None:
    index = turn.case.frame_index
    index.live[frame.owner] -= frame.live
    for key in frame.waits:
        del index.waiters[key][frame.id]
        if not index.waiters[key]:
            del index.waiters[key]
    frame.waits, frame.live = [], False
    turn.case.timers.drop(f"{TIMER}:{frame.id}")
    save(turn, frame)


def waiters(turn: Turn, key: str) -> list[Frame]:
    return list(turn.case.frame_index.waiters.get(key, {}).values())


def children(turn: Turn, frame: Frame) -> list[Frame]:
    return sorted(turn.case.frame_index.children.get(frame.id, {}).values(), key=lambda child: child.slot)


def wake(turn: Turn, frame: Frame) -> None:
    _attempt(turn, frame, op_of(turn, frame).wake)


def tear_down_children(turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
    """Ends all inside `frame`, innermost first. On a deadline, gives the first one's account of its wait."""
    if outcome.state == CANCELLED and not turn.closing:
        inside = cancellation(SCOPE_ENDED, frame.step or frame.owner)
    else:
        inside = outcome
    accounts = [tear_down(turn, child, inside) for child in children(turn, frame)]
    return accounts[0] if accounts and outcome.reason == DEADLINE else outcome


def tear_down(turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
    if frame.id in turn.case.frame_index.children:
        outcome = tear_down_children(turn, frame, outcome)
    elif outcome.reason == DEADLINE:
        waited = op_of(turn, frame).waiting_for(turn, frame)
        outcome = fault(f"{label_of(turn, frame)} exceeded deadline waiting for {waited}", DEADLINE)
    return _remove(turn, frame, outcome)


def label_of(turn: Turn, frame: Frame) -> str:
    return turn.items[frame.step].name if frame.step else frame.owner or "a step"


def _attempt(turn: Turn, frame: Frame, method: Callable[..., Outcome | None], *arguments: Any) -> None:
    if str(frame.id) not in turn.case.frames:
        return
    try:
        outcome = method(turn, frame, *arguments)
    except (ExpressionError, values.BadValue) as error:
        outcome = tear_down_children(turn, frame, fault(error))
    if outcome is not None:
        finish(turn, frame, outcome)
    if turn.stirred is None:
        turn.stirred = {}
    turn.stirred[frame.owner] = None


def _remove(turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
    stop_waiting(turn, frame)
    if frame.call:
        calls.stop(turn, turn.case.calls[str(frame.call)])
    outcome = op_of(turn, frame).leave(turn, frame, outcome)
    families = turn.case.frame_index.children
    del families[frame.parent][frame.id]
    if not families[frame.parent]:
        del families[frame.parent]
    turn.case.frames.drop(str(frame.id))
    return outcome
