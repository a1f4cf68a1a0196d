"""The decorators that run a step more than once: `forEach`, `loop` and `retry`."""

from __future__ import annotations

from quorumbus import limits
from quorumbus.definition.templates import ConditionTemplate, ValueTemplate
from quorumbus.engine import calls, fan_out
from quorumbus.engine.policy import Backoff
from quorumbus.engine.records import Frame
from quorumbus.engine.states import COMPLETED, FAULTED, OPEN, Outcome, fault
from quorumbus.engine.steps import joins, machine, named, variables
from quorumbus.engine.steps.kinds import Gathering
from quorumbus.engine.steps.op import Op
from quorumbus.engine.turn import Turn
from quorumbus.values import JsonObject


class Pass(Op):
    """One pass of a repeating op. Its frame's id is the scope of the named steps in it."""

    repeats = True

    def enter(self, turn: Turn, frame: Frame) -> None:
        machine.descend(turn, frame, self.inner[0])

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        named.skip(turn, frame, self.inner)
        return outcome


class Repeating(Op):
    """Keeps its latest pass's named steps, and at its end shows them to the steps outside."""

    def __init__(self, inner: Op) -> None:
        super().__init__(Pass(inner))

    def begin_pass(self, turn: Turn, frame: Frame, slot: int, path: str, bindings: JsonObject) -> None:
        child = machine.child_of(turn, frame, self.inner[0], slot)
        child.path += path
        child.scopes = [*frame.scopes, (child.op, child.id)]
        child.vars = bindings
        if self.named:
            last = self.latest_scope(turn, frame)
            if last and str(last) not in turn.case.frames:
                self.forget_pass(turn, frame, last)
            turn.case.notes.put(f"pass|{frame.id}", child.id)
        machine.push(turn, child)

    def latest_scope(self, turn: Turn, frame: Frame) -> int:
        return int(turn.case.notes.get(f"pass|{frame.id}", 0))

    def scopes_of(self, frame: Frame, scope: int) -> named.Scopes:
        return [*frame.scopes, (self.inner[0].index, scope)]

    def forget_pass(self, turn: Turn, frame: Frame, scope: int) -> None:
        for step in self.named:
            named.forget(turn, step.key(frame.owner, self.scopes_of(frame, scope)))

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        scope = self.latest_scope(turn, frame)
        turn.case.notes.drop(f"pass|{frame.id}")
        for step in self.named if scope else ():
            item = named.forget(turn, step.key(frame.owner, self.scopes_of(frame, scope)))
            key = step.key(frame.owner, frame.scopes)
            outside = turn.items.get(key)
            if item and (outside is None or outside.state in OPEN):
                turn.items[key] = turn.case.dirty["i" + key] = item
                if not turn.closing:
                    joins.member_ended(turn, key, item)
        return outcome


class ForEach(Repeating, Gathering):
    def __init__(self, inner: Op, elements: ValueTemplate, source: object, name: str, parallel: bool) -> None:
        super().__init__(inner)
        self.elements, self.source, self.name, self.parallel = elements, source, name, parallel

    def enter(self, turn: Turn, frame: Frame) -> None:
        elements = fan_out.checked_list(self.elements.render(variables.lookup(turn, frame)), self.source)
        turn.case.notes.put(f"elements|{frame.id}", elements)
        if elements:
            self._begin(turn, frame, 0)
        else:
            machine.finish(turn, frame, Outcome(COMPLETED, []))

    def _begin(self, turn: Turn, frame: Frame, index: int) -> None:
        if str(frame.id) not in turn.case.frames:
            return
        elements = turn.case.notes[f"elements|{frame.id}"]
        if self.parallel and index + 1 < len(elements):
            turn.next(self._begin, turn, frame, index + 1)
        self.begin_pass(
            turn, frame, index, f"[{index}]", {"each": {"index": index, self.name: elements[index]}}
        )

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        size = len(turn.case.notes[f"elements|{frame.id}"])
        if not self.parallel and outcome.state != COMPLETED:
            return outcome
        self.keep(turn, frame, child.slot, outcome)
        if self.named and child.id != self.latest_scope(turn, frame):
            self.forget_pass(turn, frame, child.id)
        if frame.count == size:
            return self.gathered(turn, frame, size)
        if not self.parallel:
            self._begin(turn, frame, frame.count)
        return None

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        self.drop_slots(turn, frame, len(turn.case.notes.get(f"elements|{frame.id}", ())))
        turn.case.notes.drop(f"elements|{frame.id}")
        return super().leave(turn, frame, outcome)


class Loop(Repeating):
    def __init__(
        self, inner: Op, count: int | None, until: ConditionTemplate | None, step: str | None
    ) -> None:
        super().__init__(inner)
        self.count, self.until, self.step = count, until, step

    def enter(self, turn: Turn, frame: Frame) -> None:
        frame.count, frame.vars = (named.recall(turn, frame) or [(0, {})])[0]
        self._begin(turn, frame)

    def _begin(self, turn: Turn, frame: Frame) -> None:
        named.remember(turn, frame, (frame.count, frame.vars))
        machine.save(turn, frame)
        self.begin_pass(turn, frame, 0, f"~{frame.count}", {})

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        if outcome.state != COMPLETED:
            return outcome
        frame.count += 1
        frame.vars = {variables.LAST_PASS: {self.step: outcome.output}} if self.step else {}
        if (self.until and self.until.holds(variables.lookup(turn, child))) or frame.count == self.count:
            return outcome
        if self.count is None and self.until and frame.count >= limits.UNTIL_PASSES:
            return fault(f"`{self.until.source}` did not hold after {limits.UNTIL_PASSES:,} passes")
        self._begin(turn, frame)
        return None


class Retrying(Repeating):
    def __init__(self, inner: Op, backoff: Backoff) -> None:
        super().__init__(inner)
        self.backoff = backoff

    def enter(self, turn: Turn, frame: Frame) -> None:
        self.begin_pass(turn, frame, 0, "", {variables.ATTEMPTS: frame.count})

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        frame.count += 1
        if outcome.state != FAULTED or outcome.permanent or frame.count >= self.backoff.attempts:
            return outcome
        frame.value = outcome.message
        identity = f"{calls.identity_of(turn, turn.items[frame.owner])}/{frame.id}"
        machine.wait(
            turn, frame, [], live=True, until=turn.now + self.backoff.delay_after(frame.count, identity)
        )
        return None

    def wake(self, turn: Turn, frame: Frame) -> None:
        machine.stop_waiting(turn, frame)
        self.enter(turn, frame)

    def waiting_for(self, turn: Turn, frame: Frame) -> str:
        return f"the back-off before attempt {frame.count + 1}, after: {frame.value}"
