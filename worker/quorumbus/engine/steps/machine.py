"""Enters, finishes and tears down frames. All moves go through the turn's agenda, never the stack."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from quorumbus import values
from quorumbus.definition.expressions import ExpressionError
from quorumbus.engine import calls
from quorumbus.engine.records import Frame
from quorumbus.engine.states import CANCELLED, DEADLINE, SCOPE_ENDED, Outcome, cancellation, fault
from quorumbus.engine.steps import deadlock, journal, runs, stragglers
from quorumbus.engine.turn import Turn

if TYPE_CHECKING:
    from quorumbus.engine.steps.compiler import Program
    from quorumbus.engine.steps.op import Op

TIMER = "frame"
Move = Callable[..., Outcome | None]
"""Takes the turn and a frame, and gives an outcome if that finishes the frame."""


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
    if frame.parent:
        turn.next(attempt, turn, frame, _enter)
    else:
        soon(turn, frame, _enter)  # the runs of a fan-out start in order


def descend(turn: Turn, parent: Frame, op: Op, slot: int = 0) -> None:
    push(turn, child_of(turn, parent, op, slot))


def soon(turn: Turn, frame: Frame, move: Move, *arguments: Any, cause: str | None = None) -> None:
    """Makes a move, first come first served, once the branch that is moving has gone as far as it can."""
    turn.later(_attempt_because, cause or turn.cause, turn, frame, move, *arguments)


def attempt(turn: Turn, frame: Frame, move: Move, *arguments: Any) -> None:
    if str(frame.id) not in turn.case.frames:
        return
    try:
        outcome = move(turn, frame, *arguments)
    except (ExpressionError, values.BadValue) as error:
        outcome = tear_down_children(turn, frame, fault(error))
    if outcome is not None:
        finish(turn, frame, outcome)
    deadlock.suspect(turn, frame.owner)


def finish(turn: Turn, frame: Frame, outcome: Outcome, *, at_once: bool = True) -> None:
    """Of several frames that finish together, none goes on `at_once`, so that they keep their order."""
    outcome = _remove(turn, frame, outcome)
    if not frame.parent:
        runs.finish(turn, turn.items[frame.owner], outcome)
        return
    parent = turn.case.frames[str(frame.parent)]
    if at_once:
        turn.next(attempt, turn, parent, op_of(turn, parent).resume, frame, outcome)
    else:
        soon(turn, parent, op_of(turn, parent).resume, frame, outcome)


def interrupt(turn: Turn, frame: Frame, outcome: Outcome) -> None:
    """Ends a frame from outside, with all inside it."""
    finish(turn, frame, tear_down_children(turn, frame, outcome), at_once=False)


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
    if not (frame.waits or frame.live):
        return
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


def outwards(turn: Turn, frame: Frame) -> Iterator[Frame]:
    """The frame, and then those around it."""
    yield frame
    while frame.parent:
        frame = turn.case.frames[str(frame.parent)]
        yield frame


def wake(turn: Turn, frame: Frame) -> None:
    turn.cause = turn.change_id(turn.items[frame.step or frame.owner])
    op_of(turn, frame).wake(turn, frame)


def tear_down_children(turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
    """Ends all inside `frame`, innermost first. On a deadline, gives the first one's account of its wait."""
    inside, unvisited = [], children(turn, frame)
    while unvisited:
        inside.append(unvisited.pop())
        unvisited += children(turn, inside[-1])
    ending = outcome
    if outcome.state == CANCELLED and not turn.closing:
        ending = cancellation(SCOPE_ENDED, frame.step or frame.owner)
    is_late, parents = outcome.reason == DEADLINE, turn.case.frame_index.children
    # Every wait is described and called off first, or a barrier would count the steps that go with it.
    accounts = {leaf.id: _account(turn, leaf) for leaf in inside if is_late and leaf.id not in parents}
    for inner in inside:
        stop_waiting(turn, inner)
    for inner in reversed(inside):
        ended = _remove(turn, inner, accounts.get(inner.id, ending))
        if is_late:
            accounts.setdefault(inner.parent, ended)
    return accounts.get(frame.id, outcome)


def tear_down(turn: Turn, root: Frame, outcome: Outcome) -> Outcome:
    if outcome.reason == DEADLINE and root.id not in turn.case.frame_index.children:
        outcome = _account(turn, root)
    return _remove(turn, root, tear_down_children(turn, root, outcome))


def label_of(turn: Turn, frame: Frame) -> str:
    return turn.items[frame.step].name if frame.step else frame.owner or "a step"


def _account(turn: Turn, frame: Frame) -> Outcome:
    waited = op_of(turn, frame).waiting_for(turn, frame)
    return fault(f"{label_of(turn, frame)} exceeded deadline waiting for {waited}", DEADLINE)


def _enter(turn: Turn, frame: Frame) -> Outcome | None:
    op = op_of(turn, frame)
    if turn.items[frame.owner].retries and (done := journal.outcome_at(turn, journal.place_of(frame, op))):
        return done
    return None if stragglers.awaits_cancellation(turn, frame) else op.enter(turn, frame)


def _attempt_because(cause: str | None, turn: Turn, frame: Frame, move: Move, *arguments: Any) -> None:
    turn.cause = cause
    attempt(turn, frame, move, *arguments)


def _remove(turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
    stop_waiting(turn, frame)
    if frame.call:
        calls.stop(turn, turn.case.calls[str(frame.call)])
    op = op_of(turn, frame)
    outcome = op.leave(turn, frame, outcome)
    if op.journals and journal.is_final(outcome):
        journal.record(turn, journal.place_of(frame, op), outcome)
    families = turn.case.frame_index.children
    del families[frame.parent][frame.id]
    if not families[frame.parent]:
        del families[frame.parent]
    turn.case.frames.drop(str(frame.id))
    return outcome
