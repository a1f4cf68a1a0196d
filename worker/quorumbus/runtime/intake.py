"""What waits for a partition's next batch, and when that batch may be taken."""

import asyncio
from collections import deque

from quorumbus import limits
from quorumbus.bus.base import Outgoing
from quorumbus.events.inputs import AnyInput
from quorumbus.runtime.turns import Chore, Work
from quorumbus.runtime.turnstile import Turnstile

PER_BATCH = 32  # timers, and chores, so that a storm of them leaves room for new inputs
_INPUT_OVERHEAD = 1000


class Intake:
    """Inputs wait at the turnstile. Local handlers' answers do not, since they carry on what has begun."""

    def __init__(self, turnstile: Turnstile) -> None:
        self.wake = asyncio.Event()
        self.answers: list[AnyInput] = []
        self.chores: deque[tuple[str, Chore]] = deque()
        self.is_admitted = False
        self.must_commit = False
        self._turnstile = turnstile
        self._is_in_line = False
        self._inputs: list[AnyInput] = []
        self._keys: set[str] = set()
        self._letters: list[Outgoing] = []
        self._bytes = 0

    @property
    def is_empty(self) -> bool:
        return not (self._inputs or self.answers or self._letters or self.chores)

    @property
    def is_full(self) -> bool:
        return self._bytes > limits.QUEUE_BYTES

    def add_input(self, message: AnyInput, size: int) -> None:
        self._inputs.append(message)
        self._keys.add(message.key)
        self._bytes += size + _INPUT_OVERHEAD
        self.line_up()

    def add_answer(self, answer: AnyInput) -> None:
        """It stays behind an input of its own case, which may be a cancellation."""
        if answer.key in self._keys:
            self._inputs.append(answer)
        else:
            self.answers.append(answer)
            self.wake.set()

    def add_letter(self, letter: Outgoing, size: int) -> None:
        self._letters.append(letter)
        self._bytes += size + _INPUT_OVERHEAD
        self.line_up()

    def add_chore(self, identifier: str, chore: Chore) -> None:
        self.chores.append((identifier, chore))
        self.admit()

    def line_up(self) -> None:
        if not (self._is_in_line or self.is_admitted):
            self._is_in_line = True
            self._turnstile.join(self._leave_line)

    def admit(self) -> None:
        self.is_admitted = True
        self.wake.set()

    def take_answers(self, stored_offset: int) -> Work:
        work, self.answers = Work(stored_offset, 0, self.answers), []
        return work

    def take_all(self, offset: int, horizon: int) -> Work:
        """`offset` and `horizon` must speak for exactly the inputs that were added so far."""
        chores = [self.chores.popleft() for _ in range(min(PER_BATCH, len(self.chores)))]
        work = Work(offset, horizon, self.answers + self._inputs, (), chores, self._letters)
        work.must_commit = self.must_commit
        self.answers, self._inputs, self._keys, self._letters, self._bytes = [], [], set(), [], 0
        self.is_admitted = self.must_commit = False
        return work

    def _leave_line(self) -> None:
        self._is_in_line = False
        self.admit()
