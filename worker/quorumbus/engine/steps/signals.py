"""Signals: broadcast to one run of the steps, and fired for good."""

from __future__ import annotations

from quorumbus.engine.records import Frame, Item
from quorumbus.engine.steps import machine
from quorumbus.engine.turn import Turn
from quorumbus.values import Json


def fire(turn: Turn, owner: Item, name: str, data: Json) -> bool:
    """False if it had been fired already; it keeps its first data."""
    key = _key(owner, name)
    if turn.case.notes.get(key, (None,))[0] == owner.firing:
        return False
    turn.case.notes.put(key, (owner.firing, data))
    for frame in machine.waiters(turn, key):
        machine.soon(turn, frame, machine.op_of(turn, frame).notify)
    return True


def heard(turn: Turn, frame: Frame, name: str) -> tuple[Json] | None:
    for owner in _owners(turn, frame):
        firing, data = turn.case.notes.get(_key(owner, name), (None, None))
        if firing == owner.firing:
            return (data,)
    return None


def discard(turn: Turn, owner: Item) -> None:
    for name in machine.program_of(turn, owner.name).signals:
        turn.case.notes.drop(_key(owner, name))


def wait_keys(turn: Turn, frame: Frame, name: str) -> list[str]:
    return [_key(owner, name) for owner in _owners(turn, frame)]


def _key(owner: Item, name: str) -> str:
    return f"signal|{owner.name}|{name}"


def _owners(turn: Turn, frame: Frame) -> list[Item]:
    """A fan-out's run also hears what is sent to its binding from outside."""
    owner = turn.items[frame.owner]
    return [owner] if owner.index is None else [owner, turn.items[owner.owner or ""]]
