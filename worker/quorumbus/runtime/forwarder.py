"""Takes routed inputs to their owners: always through the inbox, and where it is safe also directly."""

import asyncio
from collections.abc import Mapping, Sequence

from quorumbus import limits
from quorumbus.bus.base import Outgoing, TopicPartition, partitions_of
from quorumbus.events.inputs import AnyInput
from quorumbus.runtime.owner import Owner
from quorumbus.runtime.partition import Partition
from quorumbus.runtime.services import Services

_COPY_SECONDS = 0.01  # for which the inbox's copies wait, so that the cases' own work goes first
_OVERHEAD = 100  # bytes, so that empty records count too


class Forwarder:
    """A router that reads every partition hands inputs for its own worker over at once, which saves a trip
    through Kafka. Their inbox records are then marked, so that only a later owner reads them.

    Beside other routers it does not. A case could then start on another event than the inbox has first,
    and a recovery, which replays the inbox, would give its calls other idempotency keys.
    """

    def __init__(self, services: Services, owner: Owner, sources: Sequence[str]) -> None:
        self.assigned: set[TopicPartition] | None = None
        self.routed: dict[TopicPartition, int] = {}
        """For each assigned partition, the offset before which every record is in the inbox."""
        self.sources = sources
        self._services = services
        self._owner = owner
        self._read: Mapping[TopicPartition, int] = {}
        """What `routed` becomes once all is sent."""
        self._unsent: list[Outgoing] = []
        self._unsent_bytes = 0
        self._has_unsent = asyncio.Event()
        self._sending = asyncio.Lock()
        self._is_alone: bool | None = None
        self._inbox_ends: dict[int, int] = {}
        """An owner must have read this far before a hand-over, or that could overtake an earlier input."""
        self._handed_to: dict[int | None, Partition] = {}
        """Unless it is the very owner that was handed the last records too."""

    def reassign(self, places: set[TopicPartition]) -> None:
        self.assigned, self.routed, self._read, self._is_alone = places, {}, {}, None

    async def take(self, routed: list[tuple[AnyInput, Outgoing]], letters: list[Outgoing]) -> bool:
        """Whether any of the inputs has to reach its owner through the inbox."""
        while self._is_alone is None:
            await self._look_around()
        self._handed_to = takers = self._takers() if self._is_alone else {}
        is_awaited = False
        for message, entry in routed:
            if partition := takers.get(entry.partition):
                entry.headers = partition.handed_over
                partition.intake.add_input(message, _size_of(entry))
            else:
                is_awaited = True
        if records := [entry for _, entry in routed] + letters:
            self._unsent += records
            self._unsent_bytes += sum(map(_size_of, records))
            self._has_unsent.set()
        return is_awaited

    def reach(self, positions: Mapping[TopicPartition, int]) -> None:
        """Every record before these has been taken."""
        self._read = positions
        if not self._unsent:
            self.routed.update(positions)

    async def not_reached(self, ends: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
        """Of offsets in the sources. Other workers' routers are asked through their group's offsets."""
        behind = {place: end for place, end in ends.items() if self.routed.get(place, 0) < end}
        if behind.keys() - self.routed.keys():
            backend = self._services.backend
            committed = await backend.bus.committed(backend.routers_group)
            behind = {p: end for p, end in behind.items() if p not in committed or committed[p].offset < end}
        return behind

    @property
    def is_full(self) -> bool:
        return self._unsent_bytes > limits.FETCH_BYTES

    async def flush(self) -> None:
        """Returns once Kafka has all that was taken. If it is cancelled, the next call sends that again."""
        async with self._sending:
            records, size, routed, read = self._unsent.copy(), self._unsent_bytes, self.routed, self._read
            if not records:
                return
            ends = await self._services.outages.outlast(self._services.delivery.send, records)
            for place, end in ends.items():
                if place.topic == self._services.backend.topics.inbox:
                    self._inbox_ends[place.partition] = end
            del self._unsent[: len(records)]
            self._unsent_bytes -= size
            routed.update(read)  # after a rebalance meanwhile, this is a dict that nobody reads
            self.reach(self._read)

    async def send_copies(self) -> None:
        while True:
            await self._has_unsent.wait()
            await asyncio.sleep(_COPY_SECONDS)
            self._has_unsent.clear()
            await self.flush()

    def _takers(self) -> dict[int | None, Partition]:
        return {
            number: partition
            for number, partition in self._owner.partitions.items()
            if not partition.is_full
            and (
                self._handed_to.get(number) is partition
                or (not self._unsent and partition.read_offset >= self._inbox_ends[number])
            )
        }

    async def _look_around(self) -> None:
        assigned, bus, outlast = self.assigned, self._services.backend.bus, self._services.outages.outlast
        await self.flush()
        places = [self._owner.place(number) for number in range(self._services.partitions)]
        ends = await outlast(bus.offsets, places, end=True)
        sources = await outlast(partitions_of, bus, self.sources)
        if assigned is self.assigned:  # else the ends may be from before another router's last records
            self._inbox_ends = {place.partition: end for place, end in ends.items()}
            self._handed_to, self._is_alone = {}, assigned == set(sources)


def _size_of(record: Outgoing) -> int:
    return len(record.values[0] or b"") + _OVERHEAD
