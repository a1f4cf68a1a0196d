"""What the runtime needs of a bus."""

from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

from aiokafka.partitioner import murmur2
from aiokafka.structs import TopicPartition as TopicPartition
from msgspec import Struct

from quorumbus.events.incoming import STRUCTURED

STRUCTURED_HEADERS: list[tuple[str, bytes | None]] = [("content-type", STRUCTURED.encode())]
DAMAGED = "quorumbus_damaged"
"""The last header of a record that could be read only in part. Its value says what is wrong."""


class BusError(Exception):
    """A call failed, and may work if it is made again."""


class RecordRefused(BusError):
    """Kafka will never take one of the records as it is, most likely for its size."""


class Record(Protocol):
    @property
    def topic(self) -> str: ...
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Sequence[tuple[str, bytes | None]]: ...


class Outgoing(Struct, array_like=True, gc=False):
    """Records that share all but their values. Outbox entries are lists of these."""

    topic: str
    key: bytes | None
    values: list[bytes | None]
    partition: int | None = None
    """By the key, if it is not given."""
    headers: list[tuple[str, bytes | None]] | None = None
    """Those of a structured CloudEvent, if they are not given."""


class Position(NamedTuple):
    offset: int
    metadata: str = ""


class Member(Protocol):
    """One consumer in a group."""

    async def fetch(self, seconds: float) -> Mapping[TopicPartition, Sequence[Record]]: ...

    async def positions(self) -> dict[TopicPartition, int]:
        """For each assigned partition whose position is known, the offset after all that was fetched."""

    async def commit(self, positions: Mapping[TopicPartition, Position]) -> None:
        """Fails unless the group still counts this consumer as the partitions' owner."""

    def seek(self, partition: TopicPartition, offset: int) -> None:
        """Like `pause` and `resume`, it does nothing to a partition that is not assigned."""

    def pause(self, partition: TopicPartition) -> None: ...

    def resume(self, partition: TopicPartition) -> None: ...

    async def leave(self) -> None: ...


OnAssigned = Callable[[Member, set[TopicPartition]], None]


class Bus(Protocol):
    async def create_topics(self, topics: Iterable[str], partitions: int) -> None:
        """Those that do not exist yet."""

    async def partition_counts(self, topics: Iterable[str]) -> dict[str, int]:
        """Leaves out topics that do not exist."""

    async def send(self, records: Iterable[Outgoing]) -> dict[TopicPartition, int]:
        """Returns once all are stored, with the offset after the last one in each partition.

        If it fails, each partition has some first part of its records.
        """

    async def offsets(
        self, partitions: Iterable[TopicPartition], *, end: bool
    ) -> dict[TopicPartition, int]: ...

    async def committed(self, group: str) -> dict[TopicPartition, Position]: ...

    async def join(
        self, group: str, topics: Sequence[str], on_assigned: OnAssigned, *, sticky: bool
    ) -> Member:
        """`on_assigned` is given the whole assignment after each rebalance, before anything is fetched."""

    def read(
        self, start: Mapping[TopicPartition, int], *, follow: bool
    ) -> AsyncGenerator[Sequence[Record], None]:
        """Reads outside any group: up to the present end, or with `follow` for ever."""

    async def close(self) -> None: ...


@lru_cache(maxsize=16_384)
def partition_for(key: bytes, partitions: int) -> int:
    """As Kafka's Java client places a key."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


async def partitions_of(bus: Bus, topics: Iterable[str]) -> list[TopicPartition]:
    counts = await bus.partition_counts(topics)
    return [TopicPartition(topic, number) for topic, count in counts.items() for number in range(count)]
