"""Finds steps that wait only for each other, with nothing left that could wake them."""

from __future__ import annotations

from collections.abc import Iterator

from quorumbus.engine.records import Frame
from quorumbus.engine.states import fault
from quorumbus.engine.steps import machine
from quorumbus.engine.turn import Turn

_NAMED_IN_MESSAGE = 10


def look_for(turn: Turn, owner: str) -> None:
    root = turn.case.frames.get(str(turn.items[owner].frame))
    if root is None or turn.case.frame_index.live[owner]:
        return
    blocked = list(_leaves(turn, root, ()))
    culprits = _cycle(blocked) or [entry for entry in blocked if entry[1]] or blocked
    accounts = []
    for frame, held in culprits[:_NAMED_IN_MESSAGE]:
        holding = f"holds {', '.join(key.rpartition('|')[2] for key in held)} and " if held else ""
        waited = machine.op_of(turn, frame).waiting_for(turn, frame)
        accounts.append(f"{machine.label_of(turn, frame)} {holding}waits for {waited}")
    for frame, _ in culprits:
        machine.finish(turn, frame, fault("deadlock: " + "; ".join(accounts)))


Blocked = tuple[Frame, tuple[str, ...]]
"""A waiting frame, and the permits held around it."""


def _leaves(turn: Turn, frame: Frame, held: tuple[str, ...]) -> Iterator[Blocked]:
    if frame.holds:
        held = (*held, frame.holds)
    inside = machine.children(turn, frame)
    if not inside:
        yield frame, held
    for child in inside:
        yield from _leaves(turn, child, held)


def _cycle(blocked: list[Blocked]) -> list[Blocked]:
    """What remains once those whose permits nobody else is waiting for have been taken away."""
    while True:
        wanted = {key for frame, _ in blocked for key in frame.waits}
        remaining = [(frame, held) for frame, held in blocked if wanted.intersection(held)]
        if len(remaining) == len(blocked):
            return remaining
        blocked = remaining
