"""The kinds of step that call, order and choose."""

from __future__ import annotations

from quorumbus import values
from quorumbus.definition.templates import ConditionTemplate, ValueTemplate
from quorumbus.engine import calls
from quorumbus.engine.policy import Backoff
from quorumbus.engine.records import Call, Frame
from quorumbus.engine.states import CANCELLED, COMPLETED, FAILED, SKIPPED, Outcome, fault
from quorumbus.engine.steps import machine, named, variables
from quorumbus.engine.steps.op import Op
from quorumbus.engine.turn import Turn
from quorumbus.values import Json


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

    def enter(self, turn: Turn, frame: Frame) -> None:
        machine.finish(turn, frame, fault(values.as_text(self.message.render(variables.lookup(turn, frame)))))


class Block(Op):
    def enter(self, turn: Turn, frame: Frame) -> None:
        if self.inner:
            machine.descend(turn, frame, self.inner[0])
        else:
            machine.finish(turn, frame, Outcome(COMPLETED))

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        if outcome.state not in (COMPLETED, SKIPPED):
            return outcome
        if outcome.state == COMPLETED:
            frame.value = outcome.output
        if child.slot + 1 == len(self.inner):
            return Outcome(COMPLETED, frame.value)
        machine.save(turn, frame)
        machine.descend(turn, frame, self.inner[child.slot + 1], child.slot + 1)
        return None

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        if outcome.state != COMPLETED:
            named.skip(turn, frame, self.inner)
        return outcome


class Gathering(Op):
    """Waits for all its children, keeping each one's output apart so that a commit stays small."""

    def keep(self, turn: Turn, frame: Frame, slot: int, outcome: Outcome) -> None:
        if outcome.state == COMPLETED and outcome.output is not None:
            turn.case.notes.put(f"slot|{frame.id}|{slot}", outcome.output)
        elif outcome.state in FAILED and (frame.value is None or slot < frame.value[0]):
            frame.value = (slot, outcome)
        frame.count += 1
        machine.save(turn, frame)

    def gathered(self, turn: Turn, frame: Frame, size: int) -> Outcome:
        if frame.value is not None:
            return Outcome(*frame.value[1])
        return Outcome(COMPLETED, [turn.case.notes.get(f"slot|{frame.id}|{slot}") for slot in range(size)])

    def drop_slots(self, turn: Turn, frame: Frame, size: int) -> None:
        for slot in range(size):
            turn.case.notes.drop(f"slot|{frame.id}|{slot}")


class Parallel(Gathering):
    judged: frozenset[int] = frozenset()
    """The branches for whose failure a barrier's or quorum's verdict stands."""

    def enter(self, turn: Turn, frame: Frame) -> None:
        if not self.inner:
            machine.finish(turn, frame, Outcome(COMPLETED, []))
        for slot in reversed(range(len(self.inner))):
            machine.descend(turn, frame, self.inner[slot], slot)

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        excused = outcome.state in FAILED and child.slot in self.judged
        self.keep(turn, frame, child.slot, Outcome(SKIPPED) if excused else outcome)
        return self.gathered(turn, frame, len(self.inner)) if frame.count == len(self.inner) else None

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        self.drop_slots(turn, frame, len(self.inner))
        return outcome


class Choice(Op):
    def choose(self, turn: Turn, frame: Frame, slot: int | None) -> None:
        named.skip(turn, frame, (op for index, op in enumerate(self.inner) if index != slot))
        machine.save(turn, frame)
        if slot is None:
            machine.finish(turn, frame, Outcome(COMPLETED))
        else:
            machine.descend(turn, frame, self.inner[slot], slot)


class If(Choice):
    def __init__(self, condition: ConditionTemplate, then: Op, otherwise: Op) -> None:
        super().__init__(then, otherwise)
        self.condition = condition

    def enter(self, turn: Turn, frame: Frame) -> None:
        self.choose(turn, frame, 0 if self.condition.holds(variables.lookup(turn, frame)) else 1)


class Match(Choice):
    def __init__(
        self, value: ValueTemplate, cases: list[tuple[ValueTemplate | None, ConditionTemplate | None, Op]]
    ) -> None:
        super().__init__(*(steps for _, _, steps in cases))
        self.value, self.cases = value, cases

    def enter(self, turn: Turn, frame: Frame) -> None:
        lookup = variables.lookup(turn, frame)
        value = self.value.render(lookup)
        frame.vars = {"match": {"value": value}}
        fitting = (
            slot
            for slot, (pattern, guard, _) in enumerate(self.cases)
            if (pattern is None or _fits(pattern.render(lookup), value))
            and (not guard or guard.holds(lookup))
        )
        self.choose(turn, frame, next(fitting, None))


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
        frame.value = outcome
        machine.save(turn, frame)
        if child.slot == self.BODY and self.catch:
            if outcome.state in FAILED:
                machine.descend(turn, frame, self.catch, self.CATCH)
                return None
            named.skip(turn, frame, [self.catch])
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
