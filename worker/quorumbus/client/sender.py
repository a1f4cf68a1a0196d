"""Sends what concurrent callers have waiting as one request.

aiokafka gives each batch a request of its own, and with hundreds queued for a partition it times them out.
"""

import asyncio
from collections.abc import Sequence

from quorumbus.bus.base import Bus, Outgoing, RecordRefused

_Waiting = tuple[Sequence[Outgoing], asyncio.Future[None]]


class Sender:
    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._sending: asyncio.Task[None] | None = None

    async def send(self, bus: Bus, records: Sequence[Outgoing]) -> None:
        stored = asyncio.get_running_loop().create_future()
        self._waiting.append((records, stored))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_all(bus))
        await stored

    def close(self) -> None:
        if self._sending:
            self._sending.cancel()

    async def _send_all(self, bus: Bus) -> None:
        taken: list[_Waiting] = []
        try:
            while self._waiting:
                taken, self._waiting = self._waiting, []
                await _send_together(bus, [caller for caller in taken if not caller[1].cancelled()])
        finally:
            for _, stored in (*taken, *self._waiting):
                stored.cancel()


async def _send_together(bus: Bus, callers: list[_Waiting]) -> None:
    try:
        await bus.send([record for records, _ in callers for record in records])
    except Exception as error:
        if isinstance(error, RecordRefused) and len(callers) > 1:
            for caller in callers:  # so that only the one whose record it is hears of it
                await _send_together(bus, [caller])
        for _, stored in callers:
            if not stored.done():
                stored.set_exception(error)
    else:
        for _, stored in callers:
            if not stored.done():
                stored.set_result(None)
