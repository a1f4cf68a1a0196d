"""The outermost op of every step: its `when`, its plan item if it has a name, and what `retry` keeps."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from quorumbus import values
from quorumbus.definition.templates import ConditionTemplate
from quorumbus.engine.records import Frame, Item
from quorumbus.engine.states import (
    CANCELLED,
    CASE_ENDED,
    COMPLETED,
    FAILED,
    OPEN,
    PENDING,
    QUORUM_MET,
    SKIPPED,
    Outcome,
    cancellation,
    fault,
)
from quorumbus.engine.steps import joins, machine, variables
from quorumbus.engine.steps.op import Op
from quorumbus.engine.turn import Turn

Scopes = list[tuple[int, int]]
_PASS = re.compile(r"~\d+")


class StepOp(Op):
    def __init__(self, name: str | None, when: ConditionTemplate | None, inner: Op) -> None:
        super().__init__(inner)
        self.name = name
        self.when = when
        self.repeaters: frozenset[int] = frozenset()
        """The repeating ops around it."""
        self.counted_by: list[joins.Join] = []
        self.join: joins.Join | None = None
        if name:
            self.named.append(self)

    def item_name(self, owner: str) -> str:
        return f"{owner}/{self.name}" if owner else self.name or ""

    def key(self, owner: str, scopes: Scopes) -> str:
        """Where its item is kept, as seen from inside `scopes`: in the innermost pass that both are in."""
        for repeater, scope in reversed(scopes):
            if repeater in self.repeaters:
                return f"{self.item_name(owner)}@{scope}"
        return self.item_name(owner)

    def item(self, turn: Turn, owner: str, key: str) -> Item:
        item = turn.items.get(key)
        if item is None:
            name = self.item_name(owner)
            run = turn.case.notes.get(f"runs|{name}", 0) + 1
            turn.case.notes.put(f"runs|{name}", run)
            item = turn.items[key] = Item(name, run=run, owner=owner, op=self.index)
            turn.case.dirty["i" + key] = item
        return item

    def enter(self, turn: Turn, frame: Frame) -> None:
        item = None
        if self.name:
            frame.step = self.key(frame.owner, frame.scopes)
            item = self.item(turn, frame.owner, frame.step)
        if item and item.state != PENDING:
            machine.finish(turn, frame, Outcome(item.state, item.output, item.reason, item.error))
        elif item and item.doomed and not joins.is_spared(turn, frame.step or "", item):
            machine.finish(turn, frame, cancellation(QUORUM_MET))
        elif (kept := recall(turn, frame)) is not None:
            machine.finish(turn, frame, Outcome(COMPLETED, kept[0]))
        elif self.when and not self.when.holds(variables.lookup(turn, frame)):
            machine.finish(turn, frame, Outcome(SKIPPED))
        else:
            if item:
                item.frame = frame.id
                turn.start(item, self.join.preview(turn, frame) if self.join else None, frame.step)
            machine.descend(turn, frame, self.inner[0])

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        skip(turn, frame, self.inner)
        if not self.name:
            if outcome.state == COMPLETED:
                remember(turn, frame, outcome.output)
            return outcome
        key = self.key(frame.owner, frame.scopes)
        item = self.item(turn, frame.owner, key)
        if item.state not in OPEN:
            return outcome
        if outcome.state == COMPLETED:
            try:
                values.dump(outcome.output, "the output")
                remember(turn, frame, outcome.output)
            except values.BadValue as error:
                outcome = fault(error)
        if outcome.state in FAILED and outcome.culprit is None and not item.name.endswith("?"):
            outcome = outcome._replace(culprit=item.name)
        if item.state == PENDING and outcome.state == COMPLETED:
            turn.start(item, key=key)  # kept from before a retry, in a pass that has new runs
        end_item(turn, key, item, outcome)
        return outcome


def end_item(turn: Turn, key: str, item: Item, outcome: Outcome) -> None:
    item.frame = 0
    tally = turn.case.tallies.get(key)
    turn.end(item, outcome, tally, key)
    if not turn.closing:
        joins.member_ended(turn, key, item)


def skip(turn: Turn, frame: Frame, ops: Iterable[Op], scopes: Scopes | None = None) -> None:
    """Ends the named steps in `ops` that will now never be reached."""
    outcome = Outcome(CANCELLED, reason=CASE_ENDED) if turn.closing else Outcome(SKIPPED)
    for op in ops:
        for step in op.named:
            key = step.key(frame.owner, frame.scopes if scopes is None else scopes)
            item = step.item(turn, frame.owner, key)
            if item.state == PENDING:
                end_item(turn, key, item, outcome)


def forget(turn: Turn, key: str) -> Item | None:
    turn.case.dirty["i" + key] = None
    turn.case.tallies.drop(key)
    return turn.items.pop(key, None)


def remember(turn: Turn, frame: Frame, value: Any) -> None:
    """Notes what an op has done, for the retry command. A later pass overwrites it, so loops do not grow."""
    owner = turn.items[frame.owner]
    turn.case.notes.put(_memo_name(frame), (owner.firing, owner.run, frame.path, value))


def recall(turn: Turn, frame: Frame) -> tuple[Any] | None:
    """What the op had done before its case was retried."""
    owner = turn.items[frame.owner]
    if owner.retries and (memo := turn.case.notes.get(_memo_name(frame))):
        firing, run, path, value = memo
        if firing == owner.firing and run < owner.run and path == frame.path:
            return (value,)
    return None


def _memo_name(frame: Frame) -> str:
    return f"done|{frame.owner}|{frame.op}{frame.path and _PASS.sub('', frame.path)}"
