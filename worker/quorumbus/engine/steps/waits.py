"""Ops that wait for time or a permit."""

from __future__ import annotations

from quorumbus.engine.records import Frame
from quorumbus.engine.states import DEADLINE, Outcome, fault
from quorumbus.engine.steps import deadlock, machine
from quorumbus.engine.steps.op import Op
from quorumbus.engine.turn import Turn
from quorumbus.times import format_duration


class Timeout(Op):
    def __init__(self, inner: Op, duration: int) -> None:
        super().__init__(inner)
        self.duration = duration

    def enter(self, turn: Turn, frame: Frame) -> None:
        due = turn.now + self.duration
        if frame.deadline is None or due < frame.deadline:  # else one further out expires first
            frame.deadline = due
            machine.wait(turn, frame, [deadlock.timeouts_key(frame.owner)], live=False, until=due)
        machine.descend(turn, frame, self.inner[0])

    def wake(self, turn: Turn, frame: Frame) -> None:
        machine.interrupt(turn, frame, fault(f"{machine.label_of(turn, frame)} exceeded deadline", DEADLINE))


class Delay(Op):
    def __init__(self, inner: Op, duration: int) -> None:
        super().__init__(inner)
        self.duration = duration

    def enter(self, turn: Turn, frame: Frame) -> None:
        machine.wait(turn, frame, [], live=True, until=turn.now + self.duration)

    def wake(self, turn: Turn, frame: Frame) -> None:
        machine.soon(turn, frame, self._go_on)

    def _go_on(self, turn: Turn, frame: Frame) -> None:
        machine.stop_waiting(turn, frame)
        machine.descend(turn, frame, self.inner[0])

    def waiting_for(self, turn: Turn, frame: Frame) -> str:
        return f"a delay of {format_duration(self.duration)}"


class Permit(Op):
    """A semaphore, or a mutex: first come, first served."""

    def __init__(self, inner: Op, name: str, permits: dict[str, int]) -> None:
        super().__init__(inner)
        self.name, self.permits = name, permits

    def key(self, frame: Frame) -> str:
        return f"permit|{frame.owner}|{self.name}"

    def enter(self, turn: Turn, frame: Frame) -> None:
        machine.wait(turn, frame, [self.key(frame)], live=False)
        self._grant(turn, self.key(frame))

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        if frame.holds:
            del turn.case.frame_index.holders[frame.holds][frame.id]
            turn.later(self._grant, turn, frame.holds)
        return outcome

    def waiting_for(self, turn: Turn, frame: Frame) -> str:
        return f"a permit of {self.name}"

    def _grant(self, turn: Turn, key: str) -> None:
        index = turn.case.frame_index
        holders = index.holders.setdefault(key, {})
        if key in index.waiters and len(holders) < self.permits.get(self.name, 1):
            frame = next(iter(index.waiters[key].values()))
            frame.holds, holders[frame.id] = key, frame
            machine.stop_waiting(turn, frame)
            machine.descend(turn, frame, machine.op_of(turn, frame).inner[0])
