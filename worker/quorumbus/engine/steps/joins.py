"""Barriers and quorum steps. A barrier is a quorum of all, whose members need only end."""

from __future__ import annotations

from typing import TYPE_CHECKING

from quorumbus.definition.expressions import ExpressionError
from quorumbus.engine import quorum, threshold
from quorumbus.engine.quorum import Rule
from quorumbus.engine.records import Frame, Item, Tally
from quorumbus.engine.states import COMPLETED, OPEN, SKIPPED, Outcome
from quorumbus.engine.steps import machine, named
from quorumbus.engine.steps.op import Op
from quorumbus.engine.turn import Turn

if TYPE_CHECKING:
    from quorumbus.engine.steps.named import Scopes, StepOp


class Join(Op):
    def __init__(self, rule: Rule, is_barrier: bool) -> None:
        super().__init__()
        self.rule, self.is_barrier = rule, is_barrier
        self.members: list[StepOp] = []
        self.step: StepOp

    def keys(self, owner: str, scopes: Scopes) -> list[str]:
        return [member.key(owner, scopes) for member in self.members]

    def tally_key(self, frame: Frame) -> str:
        return f"#{frame.id}"

    def preview(self, turn: Turn, frame: Frame) -> Tally | None:
        """The numbers for its step's first event."""
        return None if self.is_barrier else self.tally_so_far(turn, frame.owner, frame.scopes)

    def tally_so_far(self, turn: Turn, owner: str, scopes: Scopes) -> Tally:
        """Counts the members that have ended, for a quorum that has not been reached."""
        tally = self.rule.new_tally(turn.case)
        try:
            for member in _ended(turn, self.keys(owner, scopes)):
                self._count(turn, "#", tally, member)
        except ExpressionError:
            pass  # which closed the tally; the step itself reports the error
        turn.case.tallies.drop("#")
        return tally

    def enter(self, turn: Turn, frame: Frame) -> None:
        keys = self.keys(frame.owner, frame.scopes)
        turn.case.tallies.put(self.tally_key(frame), self.rule.new_tally(turn.case))
        machine.wait(turn, frame, [f"step|{key}" for key in keys], live=False)
        for member in _ended(turn, keys):
            self.act(turn, frame, member, self.count(turn, frame, member))

    def count(self, turn: Turn, frame: Frame, member: Item) -> str | ExpressionError | None:
        key = self.tally_key(frame)
        try:
            return self._count(turn, key, turn.case.tallies[key], member)
        except ExpressionError as error:
            return error

    def _count(self, turn: Turn, key: str, tally: Tally, member: Item) -> str | None:
        rule, name = self.rule, member.name.rpartition("/")[2]
        completed = self.is_barrier or member.state == COMPLETED
        return quorum.count(
            turn.case, key, tally, completed, name in rule.mandatory, rule.agree_on, member.output
        )

    def act(self, turn: Turn, frame: Frame, member: Item, verdict: str | ExpressionError | None) -> None:
        if verdict == quorum.MET:
            if not self.is_barrier:
                turn.effects.counts.append("quorum_met")
            if self.rule.cancels:
                self._doom(turn, frame, member)
            machine.soon(turn, frame, self._complete, turn.change_id(member))
        elif verdict:
            threshold.record_fault(
                turn, member, turn.case.tallies[self.tally_key(frame)], verdict, frame=frame.id
            )

    def _doom(self, turn: Turn, frame: Frame, decider: Item) -> None:
        keys = self.keys(frame.owner, frame.scopes)
        for step, key in zip(self.members, keys, strict=True):
            step.item(turn, frame.owner, key)
            if len(step.counted_by) > 1 and turn.items[key].state in OPEN:
                spared = turn.case.notes.get(f"spared|{frame.owner}", {})
                turn.case.notes.put(f"spared|{frame.owner}", spared | {key: frame.scopes})
        threshold.doom(turn, decider, keys)

    def _complete(self, turn: Turn, frame: Frame, cause: str) -> Outcome:
        turn.cause = cause
        answer, agree_on = turn.case.tallies[self.tally_key(frame)].answer, self.rule.agree_on
        completed, failed = [], []
        for step, key in zip(self.members, self.keys(frame.owner, frame.scopes), strict=True):
            item = turn.items.get(key)
            if item is None or item.state in OPEN or (self.is_barrier and item.state == SKIPPED):
                continue
            if item.state != COMPLETED:
                failed.append(step.name)
            elif agree_on is None or quorum.agrees(agree_on, item.output, answer):
                completed.append(step.name)
        return Outcome(COMPLETED, {"completed": completed, "failed": failed})

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        tally = turn.case.tallies.get(self.tally_key(frame))
        turn.case.tallies.drop(self.tally_key(frame))
        if tally and frame.step and not self.is_barrier:
            turn.case.tallies.put(frame.step, tally)  # for its step's last event
        return outcome

    def waiting_for(self, turn: Turn, frame: Frame) -> str:
        keys = zip(self.members, self.keys(frame.owner, frame.scopes), strict=True)
        waited = [
            step.name or "" for step, key in keys if key not in turn.items or turn.items[key].state in OPEN
        ]
        listed = ", ".join(waited[:10]) + (" and more" if len(waited) > 10 else "")
        return (
            f"the barrier on {listed}" if self.is_barrier else f"{self.rule.needed} of a quorum, on {listed}"
        )


def member_ended(turn: Turn, key: str, member: Item) -> None:
    counted = []
    for frame in machine.waiters(turn, f"step|{key}"):
        join = machine.op_of(turn, frame)
        assert isinstance(join, Join)
        counted.append((join, frame, join.count(turn, frame, member)))
    for join, frame, verdict in counted:
        join.act(turn, frame, member, verdict)
    if spared := turn.case.notes.get(f"spared|{member.owner}"):
        still_open = {key: scopes for key, scopes in spared.items() if _is_open(turn, key)}
        turn.case.notes.put(f"spared|{member.owner}", still_open)
        threshold.doom(turn, member, [key for key in still_open if not is_spared(turn, key, turn.items[key])])


def is_spared(turn: Turn, key: str, item: Item) -> bool:
    """Whether an undecided quorum step counts on it, reached or not."""
    owner = item.owner or ""
    scopes = turn.case.notes.get(f"spared|{owner}", {}).get(key)
    if scopes is None or item.op is None:
        return False
    step = machine.program_of(turn, owner).steps[item.name.rpartition("/")[2]]
    for join in step.counted_by:
        own = turn.items.get(join.step.key(owner, scopes))
        if (own is None or own.state in OPEN) and join.tally_so_far(turn, owner, scopes).verdict is None:
            return True
    return False


def cancel_member(turn: Turn, key: str, item: Item, outcome: Outcome) -> bool:
    """False if it is spared for now."""
    if is_spared(turn, key, item):
        return False
    if item.frame:
        frame = turn.case.frames[str(item.frame)]
        machine.finish(turn, frame, machine.tear_down_children(turn, frame, outcome))
    else:
        named.end_item(turn, key, item, outcome)
    return True


def fault_quorum(turn: Turn, frame_id: int, outcome: Outcome) -> None:
    if frame := turn.case.frames.get(str(frame_id)):
        machine.finish(turn, frame, outcome._replace(culprit=None))


def _is_open(turn: Turn, key: str) -> bool:
    return key in turn.items and turn.items[key].state in OPEN


def _ended(turn: Turn, keys: list[str]) -> list[Item]:
    items = (turn.items.get(key) for key in keys)
    return sorted((item for item in items if item and item.state not in OPEN), key=lambda item: item.change)
