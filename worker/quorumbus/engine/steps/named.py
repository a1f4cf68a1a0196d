"""The outermost op of every step: its `when`, and its plan item if it has a name."""

from __future__ import annotations

from collections.abc import Iterable

from quorumbus.definition.templates import ConditionTemplate
from quorumbus.engine.records import Frame, Item
from quorumbus.engine.states import (
    CASE_ENDED,
    COMPLETED,
    FAILED,
    OPEN,
    PENDING,
    QUORUM_MET,
    REJECTED,
    SKIPPED,
    Outcome,
    cancellation,
)
from quorumbus.engine.steps import joins, machine, runs, stragglers, variables
from quorumbus.engine.steps.op import Op
from quorumbus.engine.turn import Turn

Scopes = list[tuple[int, int]]


class StepOp(Op):
    journals = True

    def __init__(self, name: str | None, when: ConditionTemplate | None, inner: Op) -> None:
        super().__init__(inner)
        self.name = name
        self.is_plan_item = name is not None and not name.endswith("?")
        self.when = when
        self.repeaters: frozenset[int] = frozenset()
        """The repeating ops around it."""
        self.counted_by: list[joins.Join] = []
        """The quorums that name it."""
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
        if key not in turn.items:
            name = self.item_name(owner)
            put(turn, key, Item(name, run=_next_run(turn, name), owner=owner, op=self.index))
        return turn.items[key]

    def enter(self, turn: Turn, frame: Frame) -> Outcome | None:
        if self.name:
            key = self.key(frame.owner, frame.scopes)
            item = self.item(turn, frame.owner, key)
            if item.state != PENDING:
                return outcome_of(item)
            if stragglers.is_due(turn, self, frame):
                return cancellation(QUORUM_MET)
        if self.when and not self.when.holds(variables.lookup(turn, frame)):
            return Outcome(SKIPPED)
        if self.name:
            item.frame = frame.id
            self._start(turn, key, item)
            if self.is_plan_item:
                frame.step = key
            stragglers.track(turn, self, frame)
        machine.descend(turn, frame, self.inner[0])
        return None

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        skip(turn, frame.owner, frame.scopes, self.inner)
        if not self.name:
            return outcome
        key = self.key(frame.owner, frame.scopes)
        item = self.item(turn, frame.owner, key)
        if item.state not in OPEN:
            return outcome
        outcome = runs.within_limit(outcome)
        if outcome.state in FAILED and outcome.culprit is None and self.is_plan_item:
            outcome = outcome._replace(culprit=item.name)
        if item.state == PENDING and outcome.state in (COMPLETED, REJECTED):
            self._start(turn, key, item)  # the journal has it, but a fault of the engine lost its item
        self.end(turn, key, item, outcome)
        return outcome

    def end(self, turn: Turn, key: str, item: Item, outcome: Outcome) -> None:
        if item.state == PENDING:
            self._number_run(turn, item)
        item.frame = 0
        tally = (turn.case.tallies.get(key) or self.join.numbers(turn, key, item)) if self.join else None
        turn.end(item, outcome, tally, key)
        joins.member_ended(turn, self, key, item)

    def _start(self, turn: Turn, key: str, item: Item) -> None:
        self._number_run(turn, item)
        turn.start(item, self.join.numbers(turn, key, item) if self.join else None, key)

    def _number_run(self, turn: Turn, item: Item) -> None:
        """Only as it leaves PENDING: what the steps outside a repeat see of it meanwhile is no run."""
        if self.repeaters:
            item.run = _next_run(turn, item.name)
            turn.case.notes.put(f"runs|{item.name}", item.run)


def outcome_of(item: Item) -> Outcome:
    return Outcome(item.state, item.output, item.reason, item.error, item.culprit)


def step_of(turn: Turn, item: Item) -> StepOp:
    step = machine.program_of(turn, item.owner or "").ops[item.op or 0]
    assert isinstance(step, StepOp)
    return step


def scopes_of(turn: Turn, key: str, item: Item) -> Scopes:
    return [] if key == item.name else turn.case.frames[key.rpartition("@")[2]].scopes


def skip(turn: Turn, owner: str, scopes: Scopes, ops: Iterable[Op]) -> None:
    """Ends the named steps in `ops` that will now never be reached."""
    for op in ops:
        for step in op.named:
            key = step.key(owner, scopes)
            item = step.item(turn, owner, key)
            if item.state == PENDING:
                step.end(turn, key, item, cancellation(CASE_ENDED) if turn.closing else Outcome(SKIPPED))


def renew(turn: Turn, step: StepOp, owner: str, repeats_work: bool) -> None:
    name = step.item_name(owner)
    last = forget(turn, name)
    if last and not step.repeaters:
        doomed = last.doomed and repeats_work
        put(turn, name, Item(name, run=last.run + 1, doomed=doomed, owner=owner, op=step.index))


def put(turn: Turn, key: str, item: Item) -> None:
    turn.items[key] = turn.case.dirty["i" + key] = item


def forget(turn: Turn, key: str) -> Item | None:
    turn.case.dirty["i" + key] = None
    turn.case.tallies.drop(key)
    return turn.items.pop(key, None)


def _next_run(turn: Turn, name: str) -> int:
    return int(turn.case.notes.get(f"runs|{name}", 0)) + 1
