"""Barriers and quorum steps. A barrier is a quorum of all, whose members need only end."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from quorumbus.definition.expressions import ExpressionError
from quorumbus.engine import quorum, threshold
from quorumbus.engine.quorum import Rule
from quorumbus.engine.records import Frame, Item, Tally
from quorumbus.engine.states import COMPLETED, OPEN, SKIPPED, Outcome
from quorumbus.engine.steps import machine, named, stragglers
from quorumbus.engine.steps.op import Op
from quorumbus.engine.turn import Turn

if TYPE_CHECKING:
    from quorumbus.engine.steps.named import Scopes, StepOp

Decision = str | ExpressionError | None
_NAMED_IN_MESSAGE = 10


class Join(Op):
    def __init__(self, rule: Rule, is_barrier: bool) -> None:
        super().__init__()
        self.rule, self.is_barrier = rule, is_barrier
        self.members: list[StepOp] = []
        self.step: StepOp

    def keys(self, owner: str, scopes: Scopes) -> list[str]:
        return [member.key(owner, scopes) for member in self.members]

    def own_scopes(self, scopes: Scopes) -> Scopes:
        """Those of a member's passes that it is in too."""
        return [scope for scope in scopes if scope[0] in self.step.repeaters]

    def tally_key(self, frame: Frame) -> str:
        return f"#{frame.id}"

    def numbers(self, turn: Turn, key: str, item: Item) -> Tally | None:
        """For an event of its step that comes while it is not counting."""
        if self.is_barrier:
            return None
        members = ended(turn, self.keys(item.owner or "", named.scopes_of(turn, key, item)))
        completed = sum(member.state == COMPLETED for member in members)
        return Tally(self.rule.needed, len(self.members), completed, len(members) - completed)

    def enter(self, turn: Turn, frame: Frame) -> None:
        keys = self.keys(frame.owner, frame.scopes)
        turn.case.tallies.put(self.tally_key(frame), self.rule.new_tally(turn.case))
        machine.wait(turn, frame, [wait_key(key) for key in keys], live=False)
        for member in ended(turn, keys):
            self.act(turn, frame, member, self.count(turn, self.tally_key(frame), member))

    def count(self, turn: Turn, tally_key: str, member: Item) -> Decision:
        rule, tally = self.rule, turn.case.tallies[tally_key]
        completed = self.is_barrier or member.state == COMPLETED
        mandatory = named.step_of(turn, member).name in rule.mandatory
        try:
            return quorum.count(
                turn.case, tally_key, tally, completed, mandatory, rule.agree_on, member.output
            )
        except ExpressionError as error:
            return error

    def act(self, turn: Turn, frame: Frame, member: Item, decision: Decision) -> None:
        if decision == quorum.MET:
            if not self.is_barrier:
                turn.effects.counts.append("quorum_met")
            if self.rule.cancels:
                keys = self.keys(frame.owner, frame.scopes)
                for step, key in zip(self.members, keys, strict=True):
                    step.item(turn, frame.owner, key)
                threshold.doom(turn, member, keys)
            machine.soon(turn, frame, self._complete, cause=turn.change_id(member))
        elif decision:
            tally = turn.case.tallies[self.tally_key(frame)]
            threshold.record_fault(turn, member, tally, decision, frame=frame.id)

    def _complete(self, turn: Turn, frame: Frame) -> Outcome:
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
        if tally := turn.case.tallies.get(self.tally_key(frame)):
            self.drop_tally(turn, self.tally_key(frame), frame.owner, frame.scopes)
            if not self.is_barrier:  # for its step's last event
                turn.case.tallies.put(self.step.key(frame.owner, frame.scopes), tally)
        return outcome

    def drop_tally(self, turn: Turn, tally_key: str, owner: str, scopes: Scopes) -> None:
        turn.case.tallies.drop(tally_key)
        if agree_on := self.rule.agree_on:
            for member in ended(turn, self.keys(owner, scopes)):
                with suppress(ExpressionError):  # then it gave no answer
                    turn.case.notes.drop(f"answer|{tally_key}|{quorum.answer_of(agree_on, member.output)}")

    def waiting_for(self, turn: Turn, frame: Frame) -> str:
        keys = zip(self.members, self.keys(frame.owner, frame.scopes), strict=True)
        waited = [
            step.name or "" for step, key in keys if key not in turn.items or turn.items[key].state in OPEN
        ]
        listed = ", ".join(waited[:_NAMED_IN_MESSAGE]) + " and more" * (len(waited) > _NAMED_IN_MESSAGE)
        return (
            f"the barrier on {listed}" if self.is_barrier else f"a quorum of {self.rule.needed}, on {listed}"
        )


def wait_key(item_key: str) -> str:
    return f"step|{item_key}"


def member_ended(turn: Turn, step: StepOp, key: str, member: Item) -> None:
    """Every quorum is decided before any of them acts."""
    counted = []
    for frame in () if turn.closing else machine.waiters(turn, wait_key(key)):
        join = machine.op_of(turn, frame)
        assert isinstance(join, Join)
        counted.append((join, frame, join.count(turn, join.tally_key(frame), member)))
    if step.counted_by or step.join:
        stragglers.member_ended(turn, step, key, member)
    for join, frame, decision in counted:
        join.act(turn, frame, member, decision)


def cancel_member(turn: Turn, key: str, item: Item, outcome: Outcome) -> bool:
    """False if it is spared for now."""
    if stragglers.is_spared(turn, key, item):
        return False
    step, owner, scopes = named.step_of(turn, item), item.owner or "", named.scopes_of(turn, key, item)
    if item.frame:
        machine.interrupt(turn, turn.case.frames[str(item.frame)], outcome)
    elif len(scopes) < len(step.repeaters):  # it has its runs in passes; those still to come will not start
        for frame in stragglers.running_passes(turn, step, owner, scopes):
            machine.interrupt(turn, frame, outcome)
    else:
        named.skip(turn, owner, scopes, step.inner)
        step.end(turn, key, item, outcome)
    return True


def fault_quorum(turn: Turn, frame_id: int, outcome: Outcome) -> None:
    if frame := turn.case.frames.get(str(frame_id)):
        machine.interrupt(turn, frame, outcome._replace(culprit=None))


def ended(turn: Turn, keys: list[str]) -> list[Item]:
    items = (turn.items.get(key) for key in keys)
    return sorted((item for item in items if item and item.state not in OPEN), key=lambda item: item.change)
