"""The decorators that run a step more than once: `forEach`, `loop` and `retry`."""

from __future__ import annotations

from msgspec.structs import astuple

from quorumbus import limits
from quorumbus.definition.templates import ConditionTemplate, ValueTemplate
from quorumbus.engine import calls, fan_out
from quorumbus.engine.policy import Backoff
from quorumbus.engine.records import Frame, Item
from quorumbus.engine.states import COMPLETED, FAULTED, OPEN, Outcome, fault
from quorumbus.engine.steps import joins, journal, machine, named, variables
from quorumbus.engine.steps.kinds import Gathering
from quorumbus.engine.steps.op import Op
from quorumbus.engine.turn import Turn
from quorumbus.values import JsonObject


class Pass(Op):
    """One pass of a repeating op. Its frame's id is the scope of the named steps in it."""

    repeats = journals = True

    def enter(self, turn: Turn, frame: Frame) -> None:
        machine.descend(turn, frame, self.inner[0])

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        named.skip(turn, frame.owner, frame.scopes, self.inner)
        if not journal.is_final(outcome):
            self.put_by(turn, journal.place_of(frame, self), frame.scopes)
        if self.named and _latest(turn, frame.parent)[0] != frame.id:
            self.forget(turn, frame.owner, frame.scopes)
        return outcome

    def forget(self, turn: Turn, owner: str, scopes: named.Scopes) -> None:
        for step in self.named:
            named.forget(turn, step.key(owner, scopes))

    def put_by(self, turn: Turn, place: journal.Place, scopes: named.Scopes) -> None:
        """Saves the items that the retry command keeps, for the pass that takes this one's place."""
        keys = (step.key(place.owner, scopes) for step in journal.kept_steps(turn, place))
        journal.note_progress(turn, place, [astuple(turn.items[key]) for key in keys])

    def restore(self, turn: Turn, frame: Frame) -> None:
        for fields in journal.progress_at(turn, journal.place_of(frame, self)) or ():
            item = Item(*fields)
            named.put(turn, named.step_of(turn, item).key(frame.owner, frame.scopes), item)


class Repeating(Op):
    """Keeps its latest pass's named steps, and at its end shows them to the steps outside."""

    journals = True

    def __init__(self, inner: Op) -> None:
        self.one_pass = Pass(inner)
        super().__init__(self.one_pass)

    def begin_pass(self, turn: Turn, frame: Frame, slot: int, path: str, bindings: JsonObject) -> None:
        child = machine.child_of(turn, frame, self.one_pass, slot)
        child.path += path
        child.scopes = self._scopes(frame, child.id)
        child.vars = bindings
        if self.named:
            last, _ = _latest(turn, frame.id)
            if last and str(last) not in turn.case.frames:
                self.one_pass.forget(turn, frame.owner, self._scopes(frame, last))
            turn.case.notes.put(f"pass|{frame.id}", (child.id, path))
            self.one_pass.restore(turn, child)
        machine.push(turn, child)

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        scope, path = _latest(turn, frame.id)
        if not scope:
            return outcome
        turn.case.notes.drop(f"pass|{frame.id}")
        scopes = self._scopes(frame, scope)
        if not journal.is_final(outcome):
            element = path if self.has_elements else ""
            self.one_pass.put_by(turn, journal.place_of(frame, self.one_pass, element), scopes)
        for step in self.named:
            self._show_outside(turn, step, step.key(frame.owner, scopes), step.key(frame.owner, frame.scopes))
        return outcome

    def _show_outside(self, turn: Turn, step: named.StepOp, inner_key: str, key: str) -> None:
        tally, item = turn.case.tallies.get(inner_key), named.forget(turn, inner_key)
        if item and (key not in turn.items or turn.items[key].state in OPEN):
            named.put(turn, key, item)
            if tally:
                turn.case.tallies.put(key, tally)
            joins.member_ended(turn, step, key, item)

    def _scopes(self, frame: Frame, scope: int) -> named.Scopes:
        return [*frame.scopes, (self.one_pass.index, scope)]


class ForEach(Repeating, Gathering):
    has_elements = True

    def __init__(self, inner: Op, elements: ValueTemplate, source: object, name: str, parallel: bool) -> None:
        super().__init__(inner)
        self.elements, self.source, self.name, self.parallel = elements, source, name, parallel

    def enter(self, turn: Turn, frame: Frame) -> Outcome | None:
        place = journal.place_of(frame, self)
        if not journal.progress_at(turn, place):  # else the retry command goes on with the same list
            elements = fan_out.checked_list(self.elements.render(variables.lookup(turn, frame)), self.source)
            if not elements:
                return Outcome(COMPLETED, [])
            journal.note_progress(turn, place, elements)
        self._begin(turn, frame, 0)
        return None

    def _begin(self, turn: Turn, frame: Frame, index: int) -> None:
        elements = journal.progress_at(turn, journal.place_of(frame, self))
        if self.parallel and index + 1 < len(elements):
            turn.next(machine.attempt, turn, frame, self._begin, index + 1)
        bindings = {"each": {"index": index, self.name: elements[index]}}
        self.begin_pass(turn, frame, index, f"[{index}]", bindings)

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        if not self.parallel and outcome.state != COMPLETED:
            return outcome
        self.count_in(turn, frame, child.slot, outcome)
        size = len(journal.progress_at(turn, journal.place_of(frame, self)))
        if frame.count == size:
            places = (journal.place_of(frame, self.one_pass, f"[{index}]") for index in range(size))
            return self.gathered(turn, frame, places)
        if not self.parallel:
            self._begin(turn, frame, frame.count)
        return None

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        outcome, place = super().leave(turn, frame, outcome), journal.place_of(frame, self)
        if not (journal.is_final(outcome) or journal.has_notes_inside(turn, place)):
            journal.note_progress(turn, place, None)
        return outcome


class Loop(Repeating):
    def __init__(
        self, inner: Op, count: int | None, until: ConditionTemplate | None, step: str | None
    ) -> None:
        super().__init__(inner)
        self.count, self.until, self.step = count, until, step

    def enter(self, turn: Turn, frame: Frame) -> None:
        frame.count, frame.vars = journal.progress_at(turn, journal.place_of(frame, self)) or (0, {})
        self._begin(turn, frame)

    def _begin(self, turn: Turn, frame: Frame) -> None:
        machine.save(turn, frame)
        self.begin_pass(turn, frame, 0, f"~{frame.count}", {})

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        if outcome.state != COMPLETED:
            return outcome
        frame.count += 1
        frame.vars = {variables.LAST_PASS: {self.step: outcome.output}} if self.step else {}
        if (self.until and self.until.holds(variables.lookup(turn, child))) or frame.count == self.count:
            return outcome
        journal.discard(turn, journal.place_of(frame, self.one_pass))
        journal.note_progress(turn, journal.place_of(frame, self), (frame.count, frame.vars))
        if self.count is None and self.until and frame.count % limits.UNTIL_PASSES == 0:
            return fault(f"`{self.until.source}` did not hold after {frame.count:,} passes")
        self._begin(turn, frame)
        return None


class Retrying(Repeating):
    def __init__(self, inner: Op, backoff: Backoff) -> None:
        super().__init__(inner)
        self.policy = backoff

    def enter(self, turn: Turn, frame: Frame) -> None:
        self.begin_pass(turn, frame, 0, "", {variables.ATTEMPTS: frame.count})

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        frame.count += 1
        if outcome.state != FAULTED or outcome.permanent or frame.count >= self.policy.attempts:
            return outcome
        frame.value = outcome.message
        identity = f"{calls.identity_of(turn, turn.items[frame.owner])}/{self.index}{frame.path}"
        due = turn.now + self.policy.delay_after(frame.count, identity)
        machine.wait(turn, frame, [], live=True, until=due)
        return None

    def wake(self, turn: Turn, frame: Frame) -> None:
        machine.soon(turn, frame, self._try_again)

    def _try_again(self, turn: Turn, frame: Frame) -> None:
        machine.stop_waiting(turn, frame)
        journal.discard(turn, journal.place_of(frame, self.one_pass))
        self.enter(turn, frame)

    def waiting_for(self, turn: Turn, frame: Frame) -> str:
        return f"the back-off before attempt {frame.count + 1}, after: {frame.value}"


def _latest(turn: Turn, frame_id: int) -> tuple[int, str]:
    """The scope and the path of a repeating op's latest pass, if it has named steps."""
    scope, path = turn.case.notes.get(f"pass|{frame_id}", (0, ""))
    return scope, path
