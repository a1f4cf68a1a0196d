"""Channels, and the ops that send and wait for messages and signals."""

from __future__ import annotations

from dataclasses import dataclass

from quorumbus import limits, values
from quorumbus.definition.expressions import ExpressionError
from quorumbus.definition.templates import ValueTemplate
from quorumbus.engine.records import Frame
from quorumbus.engine.states import COMPLETED, Outcome
from quorumbus.engine.steps import machine, named, signals, variables
from quorumbus.engine.steps.kinds import Choice
from quorumbus.engine.steps.op import Op
from quorumbus.engine.turn import Turn
from quorumbus.times import format_duration
from quorumbus.values import Json, JsonObject


class Channel:
    def __init__(self, turn: Turn, frame: Frame, name: str) -> None:
        self.turn, self.name = turn, name
        self.key = f"channel|{frame.owner}|{name}"
        self.firing = turn.items[frame.owner].firing
        firing, self.head, self.tail = turn.case.notes.get(self.key, (self.firing, 0, 0))
        while firing != self.firing and self.head < self.tail:
            self.take()

    def put(self, data: Json) -> None:
        if self.tail - self.head >= limits.QUEUED_MESSAGES:
            raise ExpressionError(
                f"the channel {self.name} already holds {limits.QUEUED_MESSAGES:,} messages"
            )
        values.dump(data, "the message")
        self.turn.case.notes.put(f"{self.key}|{self.tail}", [data])
        self.tail += 1
        self._save()
        self.turn.later(self._offer)

    def take(self) -> Json:
        notes, name = self.turn.case.notes, f"{self.key}|{self.head}"
        data = notes[name][0]
        notes.drop(name)
        self.head += 1
        self._save()
        return data

    def _offer(self) -> None:
        """One message wakes one subscriber, the longest waiting."""
        if waiting := self.turn.case.frame_index.waiters.get(self.key):
            frame = next(iter(waiting.values()))
            machine.op_of(self.turn, frame).notify(self.turn, frame)
            if not frame.waits:
                self.turn.later(self._offer)

    def _save(self) -> None:
        self.turn.case.notes.put(self.key, (self.firing, self.head, self.tail))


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

    def enter(self, turn: Turn, frame: Frame) -> None:
        if kept := named.recall(turn, frame):
            self._take(turn, frame, *kept[0])
            return
        frame.value = turn.now
        keys = [Channel(turn, frame, branch.channel).key for branch in self.branches if branch.channel]
        keys += [key for b in self.branches if b.signal for key in signals.wait_keys(turn, frame, b.signal)]
        delays = [branch.after for branch in self.branches if branch.after is not None]
        live = any(not branch.channel for branch in self.branches)
        until = turn.now + min(delays) if delays else None
        machine.wait(turn, frame, list(dict.fromkeys(keys)), live=live, until=until)
        self._choose_ready(turn, frame, 0)

    def notify(self, turn: Turn, frame: Frame) -> None:
        if frame.waits:
            self._choose_ready(turn, frame, -1)

    def wake(self, turn: Turn, frame: Frame) -> None:
        # After the other timers of this instant have had their effect, since they may make a tie.
        elapsed = min(branch.after for branch in self.branches if branch.after is not None)
        machine.soon(turn, frame, self._choose_ready, elapsed)

    def waiting_for(self, turn: Turn, frame: Frame) -> str:
        return " or ".join(map(str, self.branches))

    def _choose_ready(self, turn: Turn, frame: Frame, elapsed: int) -> None:
        if frame.value is None:
            return
        for slot, branch in enumerate(self.branches):
            bindings = self._receive(turn, frame, branch, elapsed)
            if bindings is not None:
                machine.stop_waiting(turn, frame)
                if branch.channel:
                    named.remember(turn, frame, (slot, bindings))
                self._take(turn, frame, slot, bindings)
                return

    def _take(self, turn: Turn, frame: Frame, slot: int, bindings: JsonObject) -> None:
        frame.vars, frame.value = bindings, None
        self.choose(turn, frame, slot)

    def _receive(self, turn: Turn, frame: Frame, branch: Branch, elapsed: int) -> JsonObject | None:
        if branch.after is not None:
            return {} if branch.after <= elapsed else None
        if branch.channel:
            channel = Channel(turn, frame, branch.channel)
            return {"channel": channel.take()} if channel.head < channel.tail else None
        heard = signals.heard(turn, frame, branch.signal or "")
        return {"signal": heard[0]} if heard else None


class Announce(Op):
    """The `signal` and `publish` decorators."""

    def __init__(
        self, inner: Op, step: str | None, signal: str | None, channel: str | None, data: ValueTemplate | None
    ) -> None:
        super().__init__(inner)
        self.step, self.signal, self.channel, self.data = step, signal, channel, data

    def enter(self, turn: Turn, frame: Frame) -> None:
        machine.descend(turn, frame, self.inner[0])

    def resume(self, turn: Turn, frame: Frame, child: Frame, outcome: Outcome) -> Outcome | None:
        if outcome.state != COMPLETED:
            return outcome
        if self.channel:
            frame.vars = {variables.LAST_PASS: {self.step: outcome.output}} if self.step else {}
            data = self.data.render(variables.lookup(turn, frame)) if self.data else outcome.output
            Channel(turn, frame, self.channel).put(data)
        if self.signal:
            signals.fire(turn, turn.items[frame.owner], self.signal, outcome.output)
        return outcome
