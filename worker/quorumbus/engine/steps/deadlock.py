"""Finds steps that wait only for each other, with nothing left that could wake them."""

from __future__ import annotations

from collections import OrderedDict
from typing import NamedTuple

from quorumbus.engine.records import Frame
from quorumbus.engine.states import fault
from quorumbus.engine.steps import joins, machine
from quorumbus.engine.turn import Turn

TIMER = "deadlock"
_NAMED_IN_MESSAGE = 10


class Blocked(NamedTuple):
    frame: Frame
    permits: list[str]
    """Those held around it."""
    keeps_waiting: set[str]
    """What others may be waiting for that needs it to move: its permits, and the steps that it is in."""


def timeouts_key(owner: str) -> str:
    """Under which the armed timeouts of a run are found."""
    return f"timeout|{owner}"


def suspect(turn: Turn, owner: str) -> None:
    """Has the run looked at once all else is settled. The timer is for a turn that ends in a cascade."""
    timer = f"{TIMER}:{owner}"
    if turn.case.frame_index.live[owner]:
        turn.case.timers.drop(timer)
    elif turn.items[owner].frame and machine.program_of(turn, owner).can_block:
        if turn.stirred is None:
            turn.stirred = {}
        turn.stirred[owner] = None
        if timer not in turn.case.timers:
            turn.case.arm(timer, turn.now)


def dismiss(turn: Turn, owner: str) -> None:
    turn.case.timers.drop(f"{TIMER}:{owner}")


def look_for(turn: Turn, owner: str) -> None:
    dismiss(turn, owner)
    root = turn.case.frames.get(str(turn.items[owner].frame))
    if root is None or turn.case.frame_index.live[owner]:
        return
    timeouts = turn.case.frame_index.waiters.get(timeouts_key(owner), OrderedDict())
    innermost = next(reversed(timeouts.values()), root)
    if sum(frame.id in timeouts for frame in machine.outwards(turn, innermost)) < len(timeouts):
        return  # timeouts side by side: the first to expire may free the others
    blocked = _leaves(turn, root)
    culprits = _cycle(blocked)
    if innermost.deadline is not None:
        # Only a cycle that the deadline could do nothing but end is worth reporting before it does.
        inside = {entry.frame.id for entry in _leaves(turn, innermost)}
        if not culprits or any(entry.frame.id not in inside for entry in culprits):
            return
    _fault(turn, culprits or _most_to_blame(turn, blocked))


def _leaves(turn: Turn, top: Frame) -> list[Blocked]:
    found, unvisited = [], [top]
    while unvisited:
        frame = unvisited.pop()
        if inside := machine.children(turn, frame):
            unvisited += reversed(inside)
        else:
            around = list(machine.outwards(turn, frame))
            permits = [outer.holds for outer in reversed(around) if outer.holds]
            steps = (joins.wait_key(outer.step) for outer in around if outer.step)
            found.append(Blocked(frame, permits, {*permits, *steps}))
    return found


def _cycle(blocked: list[Blocked]) -> list[Blocked]:
    """What remains once those that keep nobody else waiting have been taken away."""
    while True:
        wanted = {key for entry in blocked for key in entry.frame.waits}
        remaining = [entry for entry in blocked if not wanted.isdisjoint(entry.keeps_waiting)]
        if len(remaining) == len(blocked):
            return remaining
        blocked = remaining


def _most_to_blame(turn: Turn, blocked: list[Blocked]) -> list[Blocked]:
    """Subscribers first, and then holders: their end may be all that the others need."""
    subscribers = [entry for entry in blocked if entry.frame.waits[0].startswith("channel|")]
    return subscribers or [entry for entry in blocked if entry.permits] or blocked


def _fault(turn: Turn, culprits: list[Blocked]) -> None:
    accounts = []
    for frame, permits, _ in culprits[:_NAMED_IN_MESSAGE]:
        holding = f"holds {', '.join(key.rpartition('|')[2] for key in permits)} and " if permits else ""
        waited = machine.op_of(turn, frame).waiting_for(turn, frame)
        accounts.append(f"{machine.label_of(turn, frame)} {holding}waits for {waited}")
    for entry in culprits:
        machine.interrupt(turn, entry.frame, fault("deadlock: " + "; ".join(dict.fromkeys(accounts))))
