"""The kinds of step that call, fail and order."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from quorumbus import values
from quorumbus.definition.templates import ValueTemplate
from quorumbus.engine import calls
from quorumbus.engine.policy import Backoff
from quorumbus.engine.records import Call, Frame
from quorumbus.engine.states import COMPLETED, FAILED, FAULTED, SKIPPED, Outcome, fault
from quorumbus.engine.steps import journal, machine, named, variables
from quorumbus.engine.steps.op import Op
from quorumbus.engine.turn import Turn

if TYPE_CHECKING:
    from quorumbus.engine.steps.named import StepOp


class Action(Op):
    def __init__(self, capability: str, data: ValueTemplate, remote: bool, backoff: Backoff) -> None:
        super().__init__()
        self.capability, self.data, self.remote, self.backoff = capability, data, remote, backoff

    def enter(self, turn: Turn, frame: Frame) -> None:
        data = self.data.render(variables.lookup(turn, frame))
        values.dump(data, "the step's data")
        owner = turn.items[frame.owner]
        item = turn.items[frame.step] if frame.step else owner
        identity = f"{calls.identity_of(turn, owner)}/{self.index}{frame.path}"
        call = Call(
            turn.next_serial(), owner.name, self.capability, item.name or self.capability, item.run, identity
        )
        call.deadline, call.remote, call.frame, call.input = frame.deadline, self.remote, frame.id, data
        call.earlier_attempts = variables.bound(turn, frame, variables.ATTEMPTS)
        frame.call = call.id
        machine.wait(turn, frame, [], live=True)
        calls.attempt(turn, call)

    def waiting_for(self, turn: Turn, frame: Frame) -> str:
        call = turn.case.calls.get(str(frame.call))
        return calls.waiting_for(call) if call else self.capability


class Fail(Op):
    def __init__(self, message: ValueTemplate) -> None:
        super().__init__()
        self.message = message

    def enter(self, turn: Turn, frame: Frame) -> Outcome:
        return fault(values.clipped(values.as_text(self.message.render(variables.lookup(turn, frame)))))


class Block(Op):
    def enter(self, turn: Turn, frame: Frame) -> Outcome | None:
        return self._go_on(turn, frame, 0)

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        if outcome.state not in (COMPLETED, SKIPPED):
            return outcome
        if outcome.state == COMPLETED:
            frame.value = outcome.output
            machine.save(turn, frame)
        return self._go_on(turn, frame, child.slot + 1)

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        if outcome.state != COMPLETED:
            named.skip(turn, frame.owner, frame.scopes, self.inner)
        return outcome

    def _go_on(self, turn: Turn, frame: Frame, slot: int) -> Outcome | None:
        if slot == len(self.inner):
            return Outcome(COMPLETED, frame.value)
        machine.descend(turn, frame, self.inner[slot], slot)
        return None


class Gathering(Op):
    """Waits for all its children. Their outputs stay in the journal, so that a commit stays small."""

    def count_in(self, turn: Turn, frame: Frame, slot: int, outcome: Outcome) -> None:
        if outcome.state in FAILED and (frame.value is None or slot < frame.value[0]):
            frame.value = (slot, outcome)
        frame.count += 1
        machine.save(turn, frame)

    def gathered(self, turn: Turn, frame: Frame, places: Iterable[journal.Place]) -> Outcome:
        if frame.value is not None:
            return Outcome(*frame.value[1])
        outcomes = (journal.outcome_at(turn, place) for place in places)
        return Outcome(COMPLETED, [o.output if o and o.state == COMPLETED else None for o in outcomes])


class Parallel(Gathering):
    def __init__(self, branches: list[StepOp], judges: dict[str | None, list[StepOp]]) -> None:
        super().__init__(*branches)
        self.branches, self.judges = branches, judges
        """For a branch's name, the barriers and quorums whose verdict stands for its failure."""

    def enter(self, turn: Turn, frame: Frame) -> Outcome | None:
        for slot in reversed(range(len(self.inner))):
            machine.descend(turn, frame, self.inner[slot], slot)
        return None if self.inner else Outcome(COMPLETED, [])

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        is_judged = self.branches[child.slot].name in self.judges
        self.count_in(turn, frame, child.slot, Outcome(SKIPPED) if is_judged else outcome)
        if frame.count < len(self.inner):
            return None
        return self.gathered(turn, frame, (journal.place_of(frame, op) for op in self.inner))

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        """A failure that its judges have passed over is dealt with, so the retry command must leave it."""
        for branch in () if journal.is_final(outcome) else self.branches:
            steps = [branch, *self.judges.get(branch.name, ())]
            item, *judges = (turn.items.get(step.key(frame.owner, frame.scopes)) for step in steps)
            if not (item and judges and item.state == FAULTED):
                continue
            if all(j and j.state == COMPLETED and (item.doomed or item.change < j.change) for j in judges):
                journal.record(turn, journal.place_of(frame, branch), named.outcome_of(item))
        return outcome
