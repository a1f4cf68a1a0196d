"""The kinds of step that choose what runs: `if`, `match` and `try`."""

from __future__ import annotations

from quorumbus import values
from quorumbus.definition.templates import ConditionTemplate, ValueTemplate
from quorumbus.engine.records import Frame
from quorumbus.engine.states import CANCELLED, COMPLETED, FAILED, Outcome
from quorumbus.engine.steps import journal, machine, named, variables
from quorumbus.engine.steps.op import Op
from quorumbus.engine.turn import Turn
from quorumbus.values import Json


class Choice(Op):
    """Runs one branch, whose number from 1 is its frame's `count`."""

    def decide(self, turn: Turn, frame: Frame) -> Outcome | None:
        raise NotImplementedError

    def enter(self, turn: Turn, frame: Frame) -> Outcome | None:
        if chosen := journal.progress_at(turn, journal.place_of(frame, self)):
            slot, frame.vars = chosen
            self.choose(turn, frame, slot)
            return None
        return self.decide(turn, frame)

    def choose(self, turn: Turn, frame: Frame, slot: int) -> None:
        others = (op for index, op in enumerate(self.inner) if index != slot)
        named.skip(turn, frame.owner, frame.scopes, others)
        frame.count = slot + 1
        machine.save(turn, frame)
        machine.descend(turn, frame, self.inner[slot], slot)

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        """The retry command goes back into a branch that has done something, or has taken a message."""
        place = journal.place_of(frame, self)
        if frame.count and ("channel" in frame.vars or journal.has_notes_inside(turn, place)):
            journal.note_progress(turn, place, (frame.count - 1, frame.vars))
        return outcome


class If(Choice):
    def __init__(self, condition: ConditionTemplate, then: Op, otherwise: Op) -> None:
        super().__init__(then, otherwise)
        self.condition = condition

    def decide(self, turn: Turn, frame: Frame) -> None:
        self.choose(turn, frame, 0 if self.condition.holds(variables.lookup(turn, frame)) else 1)


class Match(Choice):
    def __init__(
        self, value: ValueTemplate, cases: list[tuple[ValueTemplate | None, ConditionTemplate | None, Op]]
    ) -> None:
        super().__init__(*(steps for _, _, steps in cases))
        self.value, self.cases = value, cases

    def decide(self, turn: Turn, frame: Frame) -> Outcome | None:
        lookup = variables.lookup(turn, frame)
        value = self.value.render(lookup)
        frame.vars = {"match": {"value": value}}
        for slot, (pattern, guard, _) in enumerate(self.cases):
            fits = pattern is None or _fits(pattern.render(lookup), value)
            if fits and (guard is None or guard.holds(lookup)):
                self.choose(turn, frame, slot)
                return None
        return Outcome(COMPLETED)


class Try(Op):
    """Also `on-error`, which is a try around the rest of its step."""

    BODY, CATCH, FINALLY = range(3)

    def __init__(self, body: Op, catch: Op | None, cleanup: Op | None) -> None:
        super().__init__(body, catch, cleanup)
        self.catch, self.cleanup = catch, cleanup

    def enter(self, turn: Turn, frame: Frame) -> None:
        machine.descend(turn, frame, self.inner[0], self.BODY)

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        if outcome.state == CANCELLED:
            return outcome
        if child.slot == self.FINALLY:
            return outcome if outcome.state in FAILED else Outcome(*frame.value)
        if outcome.state in FAILED:
            frame.vars = {"error": variables.error_value(frame, outcome)}
        elif child.slot == self.CATCH:  # the failure is dealt with, so the retry command must leave it
            journal.record(turn, journal.place_of(frame, self.inner[0]), Outcome(*frame.value))
        frame.value = outcome
        machine.save(turn, frame)
        if child.slot == self.BODY and self.catch:
            if outcome.state in FAILED:
                machine.descend(turn, frame, self.catch, self.CATCH)
                return None
            named.skip(turn, frame.owner, frame.scopes, [self.catch])
        if self.cleanup is None:
            return outcome
        machine.descend(turn, frame, self.cleanup, self.FINALLY)
        return None


def _fits(pattern: Json, value: Json) -> bool:
    if isinstance(pattern, list):
        return any(_fits(option, value) for option in pattern)
    if isinstance(pattern, dict):
        return isinstance(value, dict) and all(
            key in value and _fits(pattern[key], value[key]) for key in pattern
        )
    return values.same(pattern, value)
