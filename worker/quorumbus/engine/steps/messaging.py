"""The ops that send and wait for messages and signals."""

from __future__ import annotations

from dataclasses import dataclass

from quorumbus.definition.templates import ValueTemplate
from quorumbus.engine.records import Frame
from quorumbus.engine.states import COMPLETED, Outcome
from quorumbus.engine.steps import machine, runs, signals, stragglers, variables
from quorumbus.engine.steps.channels import Channel
from quorumbus.engine.steps.choices import Choice
from quorumbus.engine.steps.op import Op
from quorumbus.engine.turn import Turn
from quorumbus.times import format_duration
from quorumbus.values import JsonObject


@dataclass(frozen=True)
class Branch:
    steps: Op
    channel: str | None = None
    signal: str | None = None
    after: int | None = None

    def __str__(self) -> str:
        if self.after is not None:
            return format_duration(self.after)
        return f"the signal {self.signal}" if self.signal else f"the channel {self.channel}"


class Select(Choice):
    """Also the `wait` decorator, which is a select with one branch."""

    def __init__(self, branches: list[Branch]) -> None:
        super().__init__(*(branch.steps for branch in branches))
        self.branches = branches
        self.channels = [branch.channel for branch in branches if branch.channel]
        self.patience = min((branch.after for branch in branches if branch.after is not None), default=None)

    def decide(self, turn: Turn, frame: Frame) -> None:
        keys = [Channel(turn, frame.owner, name).key for name in self.channels]
        keys += [key for b in self.branches if b.signal for key in signals.wait_keys(turn, frame, b.signal)]
        live = len(self.channels) < len(self.branches)
        until = None if self.patience is None else turn.now + self.patience
        machine.wait(turn, frame, list(dict.fromkeys(keys)), live=live, until=until)
        self.notify(turn, frame)

    def notify(self, turn: Turn, frame: Frame) -> None:
        if frame.count or stragglers.awaits_cancellation(turn, frame):
            return
        for slot, branch in enumerate(self.branches):
            if (bindings := self._receive(turn, frame, branch)) is not None:
                machine.stop_waiting(turn, frame)
                frame.vars = bindings
                self.choose(turn, frame, slot)
                return

    def wake(self, turn: Turn, frame: Frame) -> None:
        # Behind what the other timers of this instant set off, since they may make a tie.
        turn.later(machine.soon, turn, frame, self.notify)

    def leave(self, turn: Turn, frame: Frame, outcome: Outcome) -> Outcome:
        for name in () if frame.count else self.channels:  # it may have been first in line for a message
            Channel(turn, frame.owner, name).offer()
        return super().leave(turn, frame, outcome)

    def waiting_for(self, turn: Turn, frame: Frame) -> str:
        return " or ".join(map(str, self.branches))

    def _receive(self, turn: Turn, frame: Frame, branch: Branch) -> JsonObject | None:
        if branch.channel:
            channel = Channel(turn, frame.owner, branch.channel)
            return {"channel": channel.take()} if channel.has_one_for(frame) else None
        if branch.signal:
            heard = signals.heard(turn, frame, branch.signal)
            return {"signal": heard[0]} if heard else None
        # A timer that is overdue and has not fired is waiting for the inputs that came before it.
        timer = turn.case.timers.get(f"{machine.TIMER}:{frame.id}")
        return {} if branch.after == self.patience and (timer is None or timer[0] == turn.now) else None


class Announce(Op):
    """The `signal` and `publish` decorators. What no step listens for is not stored."""

    def __init__(
        self, inner: Op, step: str | None, signal: str | None, channel: str | None, data: ValueTemplate | None
    ) -> None:
        super().__init__(inner)
        self.step, self.signal, self.channel, self.data = step, signal, channel, data
        inner.journals = True  # its work is done, even if the sending fails

    def enter(self, turn: Turn, frame: Frame) -> None:
        machine.descend(turn, frame, self.inner[0])

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        if (outcome := runs.within_limit(outcome)).state != COMPLETED:
            return outcome
        program = machine.program_of(turn, frame.owner)
        if self.channel:
            frame.vars = {variables.LAST_PASS: {self.step: outcome.output}} if self.step else {}
            data = self.data.render(variables.lookup(turn, frame)) if self.data else outcome.output
            if self.channel in program.channels:
                Channel(turn, frame.owner, self.channel).put(data)
        if self.signal in program.signals:
            signals.fire(turn, turn.items[frame.owner], self.signal, outcome.output)
        return outcome
