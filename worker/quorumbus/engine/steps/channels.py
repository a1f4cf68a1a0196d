"""Channels: queues within one run of the steps, whose every message goes to one subscriber."""

from __future__ import annotations

from itertools import islice

from quorumbus import limits, values
from quorumbus.engine.records import Frame
from quorumbus.engine.steps import machine
from quorumbus.engine.turn import Turn
from quorumbus.values import Json


class Channel:
    def __init__(self, turn: Turn, owner: str, name: str) -> None:
        self.turn, self.name = turn, name
        self.key = f"channel|{owner}|{name}"
        self.head, self.tail = turn.case.notes.get(self.key, (0, 0))

    def put(self, data: Json) -> None:
        if self.tail - self.head >= limits.QUEUED_MESSAGES:
            raise values.BadValue(f"the channel {self.name} is full, at {limits.QUEUED_MESSAGES:,} messages")
        # Parsed for its depth, which a loop could add to on every pass.
        message = values.parse(values.dump(data, "the message"))
        self.turn.case.notes.put(f"{self.key}|{self.tail}", [message])
        self.tail += 1
        self._save()
        self.offer()

    def has_one_for(self, frame: Frame) -> bool:
        """Those that have waited longer come first."""
        waiting, size = self.turn.case.frame_index.waiters[self.key], self.tail - self.head
        return size >= len(waiting) or frame.id in islice(waiting, size)

    def take(self) -> Json:
        notes, name = self.turn.case.notes, f"{self.key}|{self.head}"
        data = notes[name][0]
        notes.drop(name)
        self.head += 1
        self._save()
        return data

    def discard(self) -> None:
        while self.head < self.tail:
            self.take()

    def offer(self) -> None:
        if self.head < self.tail:
            self.turn.later(self._wake_first)

    def _wake_first(self) -> None:
        if waiting := self.turn.case.frame_index.waiters.get(self.key):
            frame = next(iter(waiting.values()))
            machine.attempt(self.turn, frame, machine.op_of(self.turn, frame).notify)
            if not frame.waits:
                self.turn.later(self._wake_first)

    def _save(self) -> None:
        if self.head < self.tail:
            self.turn.case.notes.put(self.key, (self.head, self.tail))
        else:
            self.turn.case.notes.drop(self.key)
