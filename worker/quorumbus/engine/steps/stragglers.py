"""The open members of a quorum step that was met with CANCEL: which are due to go, and which are spared."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from quorumbus.engine import threshold
from quorumbus.engine.records import Frame, Item
from quorumbus.engine.states import OPEN
from quorumbus.engine.steps import joins, machine, named
from quorumbus.engine.turn import Turn

if TYPE_CHECKING:
    from quorumbus.engine.steps.joins import Join
    from quorumbus.engine.steps.named import Scopes, StepOp


def track(turn: Turn, step: StepOp, frame: Frame) -> None:
    """Lets a quorum outside a repeat find the step's running passes."""
    if step.repeaters and step.counted_by:
        machine.wait(turn, frame, [_running_key(step, frame.owner)], live=False)


def running_passes(turn: Turn, step: StepOp, owner: str, scopes: Scopes) -> list[Frame]:
    """Of the repeats that lie between `scopes` and the step."""
    frames = machine.waiters(turn, _running_key(step, owner)) if len(scopes) < len(step.repeaters) else []
    return [frame for frame in frames if frame.scopes[: len(scopes)] == scopes]


def is_due(turn: Turn, step: StepOp, frame: Frame) -> bool:
    """Whether the step at this frame is to be cancelled, by a quorum in its own pass or further out."""
    for depth in range(len(frame.scopes) + 1) if step.counted_by else ():
        key = step.key(frame.owner, frame.scopes[:depth])
        if (item := turn.items.get(key)) and item.doomed and not is_spared(turn, key, item):
            return True
    return False


def awaits_cancellation(turn: Turn, frame: Frame) -> bool:
    """Whether the threshold evaluator is about to cancel what is around the frame, which must not move."""
    if not turn.header.pending:
        return False
    owner = turn.items[frame.owner]
    if owner.doomed and (owner.index is not None or not threshold.is_spared(turn, turn.node_of(owner))):
        return True
    for around in machine.outwards(turn, frame):
        item = turn.items.get(around.step or "")
        if item and item.op == around.op and is_due(turn, named.step_of(turn, item), around):
            return True
    return False


def is_spared(turn: Turn, key: str, item: Item) -> bool:
    """Whether an undecided quorum step counts on it, reached or not."""
    quorums = named.step_of(turn, item).counted_by
    if len(quorums) < 2:
        return False
    owner, scopes = item.owner or "", named.scopes_of(turn, key, item)
    return any(_is_undecided(turn, join, owner, join.own_scopes(scopes)) for join in quorums)


def member_ended(turn: Turn, step: StepOp, key: str, item: Item) -> None:
    """Frees those that were spared for a quorum which this decides or closes."""
    owner, scopes = item.owner or "", named.scopes_of(turn, key, item)
    for join in () if turn.closing else step.counted_by:
        own_scopes = join.own_scopes(scopes)
        standing = _standing_key(join, owner, own_scopes)
        counts = standing in turn.case.tallies and key == step.key(owner, own_scopes)
        if counts and join.count(turn, standing, item):
            _release(turn, join, owner, own_scopes, item)
    if step.join and (standing := _standing_key(step.join, owner, scopes)) in turn.case.tallies:
        step.join.drop_tally(turn, standing, owner, scopes)
        if not turn.closing:
            _release(turn, step.join, owner, scopes, item)


def _is_undecided(turn: Turn, join: Join, owner: str, scopes: Scopes) -> bool:
    """Once this is asked, the quorum has a standing tally, since it may not be running."""
    own = turn.items.get(join.step.key(owner, scopes))
    if own and own.state not in OPEN:
        return False
    standing = _standing_key(join, owner, scopes)
    if standing not in turn.case.tallies:
        turn.case.tallies.put(standing, join.rule.new_tally(turn.case))
        for member in joins.ended(turn, join.keys(owner, scopes)):
            join.count(turn, standing, member)
    return turn.case.tallies[standing].verdict is None


def _release(turn: Turn, join: Join, owner: str, scopes: Scopes, cause: Item) -> None:
    def keys() -> Iterator[str]:
        for step in join.members:
            yield step.key(owner, scopes)
            yield from (frame.step or "" for frame in running_passes(turn, step, owner, scopes))

    doomed = [key for key in dict.fromkeys(keys()) if key in turn.items and turn.items[key].doomed]
    threshold.doom(turn, cause, doomed)


def _standing_key(join: Join, owner: str, scopes: Scopes) -> str:
    return f"#standing|{join.step.key(owner, scopes)}"


def _running_key(step: StepOp, owner: str) -> str:
    return f"running|{step.item_name(owner)}"
