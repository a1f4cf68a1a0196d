"""Lets new work in, a partition at a time, when the event loop has nothing older to do."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

_IDLE_ROUND_SECONDS = 0.0001  # a round of the loop that is quicker than this did nothing
# After either, the next is let in all the same.
_PATIENCE_SECONDS, _PATIENCE_ROUNDS = 0.05, 30


class Turnstile:
    """A Kafka request takes about ten rounds of the loop, and a commit three. If every partition decided a
    batch in every round, each of those steps would wait for all of them.

    It never leaves the processor idle, so a slow or absent server holds up no other partition.
    """

    def __init__(self) -> None:
        self._line: deque[Callable[[], None]] = deque()
        self._is_turning = False

    def join(self, admit: Callable[[], None]) -> None:
        if self._is_turning:
            self._line.append(admit)
        else:
            self._let_in(admit, asyncio.get_running_loop())

    async def wait(self) -> None:
        admitted = asyncio.Event()
        self.join(admitted.set)
        await admitted.wait()

    def _let_in(self, admit: Callable[[], None], loop: asyncio.AbstractEventLoop) -> None:
        self._is_turning = True
        admit()
        now = time.monotonic()
        loop.call_soon(self._look, loop, now, now + _PATIENCE_SECONDS, _PATIENCE_ROUNDS)

    def _look(self, loop: asyncio.AbstractEventLoop, last_look: float, until: float, rounds: int) -> None:
        now = time.monotonic()
        if not self._line:
            self._is_turning = False
        elif now - last_look < _IDLE_ROUND_SECONDS or now > until or not rounds:
            self._let_in(self._line.popleft(), loop)
        else:
            loop.call_soon(self._look, loop, now, until, rounds - 1)
