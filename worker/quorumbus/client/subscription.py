"""Follows the state topic."""

from __future__ import annotations

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import aclosing
from typing import Any, Generic, Self

from quorumbus import limits
from quorumbus.bus.base import Bus, TopicPartition
from quorumbus.events.outgoing import Data, Event
from quorumbus.events.state_topic import read_state_event


class Repeats:
    """Knows a partition's redeliveries by each case's highest number, as first deliveries are in order."""

    def __init__(self) -> None:
        self._latest: OrderedDict[str, tuple[str, str]] = OrderedDict()

    def is_repeat(self, event: Event[Any]) -> bool:
        series, sequence = event.id.rpartition("-")[0], event.sequence or ""
        highest, time = self._latest.get(series, ("", ""))
        # A later time with an old number: the case was forgotten, and the same event started it anew.
        if sequence <= highest and event.time <= time:
            return True
        self._latest[series] = sequence, max(time, event.time)
        self._latest.move_to_end(series)
        if len(self._latest) > limits.FOLLOWED_CASES:
            self._latest.popitem(last=False)
        return False


class Subscription(Generic[Data]):
    """An async iterator of events. Await it, or enter it, to be sure that its starting point is fixed."""

    def __init__(
        self,
        bus: Bus,
        find_start: Coroutine[Any, Any, dict[TopicPartition, int]],
        wanted: Callable[[Event[Any]], bool],
        follow: bool,
    ) -> None:
        self.start = asyncio.create_task(find_start)
        self._events = self._read(bus, wanted, follow)
        self._next: asyncio.Future[Event[Data] | None] | None = None

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await asyncio.shield(self.start)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event[Data]:
        # Shielded, since a caller's timeout would otherwise end the generator and lose its place.
        self._next = self._next or asyncio.ensure_future(anext(self._events, None))
        event = await asyncio.shield(self._next)
        self._next = None
        if event is None:
            raise StopAsyncIteration
        return event

    async def aclose(self) -> None:
        pending = [task for task in (self.start, self._next) if task]
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
        self._next = None
        await self._events.aclose()

    async def _read(
        self, bus: Bus, wanted: Callable[[Event[Any]], bool], follow: bool
    ) -> AsyncGenerator[Event[Any], None]:
        repeats: dict[int, Repeats] = defaultdict(Repeats)
        async with aclosing(bus.read(await self.start, follow=follow)) as batches:
            async for records in batches:
                for record in records:
                    event = read_state_event(record.value)
                    if event and wanted(event) and not repeats[record.partition].is_repeat(event):
                        yield event
