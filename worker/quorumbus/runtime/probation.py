"""Finds the call that keeps killing workers, by letting fewer and fewer suspects run side by side."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from quorumbus import limits

SUSPECT = limits.CRASHES - 3
"""A call that was in flight in this many crashes is on trial."""
_ROOM = 256
_SHARES = (1, 16, _ROOM)  # the last trial is alone, so that a crash in it has one suspect


class Probation:
    def __init__(self) -> None:
        self._door = asyncio.Lock()
        self._free = _ROOM
        self._left = asyncio.Event()

    @asynccontextmanager
    async def trial(self, crashes: int) -> AsyncIterator[None]:
        share = _SHARES[crashes - SUSPECT]
        async with self._door:
            while self._free < share:
                self._left.clear()
                await self._left.wait()
            self._free -= share
        try:
            yield
        finally:
            self._free += share
            self._left.set()
