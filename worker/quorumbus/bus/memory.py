"""A bus in this process's memory. Each group has one member, which gets every partition."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from quorumbus import times
from quorumbus.bus.base import (
    STRUCTURED_HEADERS,
    BusError,
    Member,
    OnAssigned,
    Outgoing,
    Position,
    Record,
    TopicPartition,
    partition_for,
    partitions_of,
)

_FETCH = 1000


class MemoryRecord(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


class MemoryBus:
    def __init__(self) -> None:
        self.logs: dict[TopicPartition, list[MemoryRecord]] = {}
        self.groups: dict[str, dict[TopicPartition, Position]] = defaultdict(dict)
        self._counts: dict[str, int] = {}
        self._changed = asyncio.Event()

    async def create_topics(self, topics: Iterable[str], partitions: int) -> None:
        for topic in topics:
            for number in range(self._counts.setdefault(topic, partitions)):
                self.logs.setdefault(TopicPartition(topic, number), [])

    async def partition_counts(self, topics: Iterable[str]) -> dict[str, int]:
        return {topic: self._counts[topic] for topic in topics if topic in self._counts}

    async def send(self, records: Iterable[Outgoing]) -> dict[TopicPartition, int]:
        ends, now = {}, times.now()
        for record in records:
            if record.topic not in self._counts:
                raise BusError(f"the topic {record.topic} does not exist")
            number = record.partition
            if number is None:
                number = partition_for(record.key or b"", self._counts[record.topic])
            log = self.logs[place := TopicPartition(record.topic, number)]
            headers = STRUCTURED_HEADERS if record.headers is None else record.headers
            for value in record.values:
                log.append(MemoryRecord(record.topic, number, len(log), now, record.key, value, headers))
            ends[place] = len(log)
        self.notify()
        await asyncio.sleep(0)
        return ends

    async def offsets(self, partitions: Iterable[TopicPartition], *, end: bool) -> dict[TopicPartition, int]:
        return {partition: len(self.logs[partition]) if end else 0 for partition in partitions}

    async def committed(self, group: str) -> dict[TopicPartition, Position]:
        return dict(self.groups[group])

    async def join(
        self, group: str, topics: Sequence[str], on_assigned: OnAssigned, *, sticky: bool
    ) -> Member:
        committed = self.groups[group]
        start = {p: committed.get(p, Position(0)).offset for p in await partitions_of(self, topics)}
        member = MemoryMember(self, start, committed)
        on_assigned(member, set(start))
        return member

    async def read(
        self, start: Mapping[TopicPartition, int], *, follow: bool
    ) -> AsyncGenerator[Sequence[Record], None]:
        reader = MemoryMember(self, dict(start), {})
        while (fetched := await reader.fetch(60 if follow else 0)) or follow:
            for records in fetched.values():
                yield records

    async def close(self) -> None:
        """There is nothing to release."""

    def notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def changed(self) -> None:
        await self._changed.wait()


class MemoryMember:
    def __init__(
        self, bus: MemoryBus, start: dict[TopicPartition, int], committed: dict[TopicPartition, Position]
    ) -> None:
        self._bus = bus
        self._positions = start
        self._committed = committed
        self._paused: set[TopicPartition] = set()

    async def fetch(self, seconds: float) -> Mapping[TopicPartition, Sequence[Record]]:
        await asyncio.sleep(0)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (fetched := self._take()):
                    await self._bus.changed()
                return fetched
        return {}

    def _take(self) -> dict[TopicPartition, Sequence[Record]]:
        fetched: dict[TopicPartition, Sequence[Record]] = {}
        for partition, offset in self._positions.items():
            if partition not in self._paused and (
                records := self._bus.logs[partition][offset : offset + _FETCH]
            ):
                fetched[partition] = records
                self._positions[partition] += len(records)
        return fetched

    async def positions(self) -> dict[TopicPartition, int]:
        return dict(self._positions)

    async def commit(self, positions: Mapping[TopicPartition, Position]) -> None:
        self._committed.update(positions)

    def seek(self, partition: TopicPartition, offset: int) -> None:
        self._positions[partition] = offset

    def pause(self, partition: TopicPartition) -> None:
        self._paused.add(partition)

    def resume(self, partition: TopicPartition) -> None:
        self._paused.discard(partition)
        self._bus.notify()

    async def leave(self) -> None:
        self._positions.clear()
