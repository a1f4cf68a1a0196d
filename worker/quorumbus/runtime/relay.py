"""The outbox: what a batch of turns must publish, and the loop that publishes it once it is stored."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any

import msgspec
from cramjam import DecompressionError, snappy

from quorumbus import limits, times, values
from quorumbus.bus.base import Outgoing
from quorumbus.engine.turn import Effects
from quorumbus.events.inputs import AnyInput, Origin
from quorumbus.events.outgoing import Event
from quorumbus.events.topics import Topics
from quorumbus.runtime.dead_letters import dead_letter
from quorumbus.runtime.delivery import to_inbox
from quorumbus.runtime.services import Services

log = logging.getLogger(__name__)
_LITTLE = 16 * limits.KIB
_FEW = 8
_pack = msgspec.msgpack.Encoder().encode
_unpack = msgspec.msgpack.Decoder(list[Outgoing]).decode


def encode_entry(records: list[Outgoing]) -> bytes:
    """Events repeat themselves, and Redis copies an entry several times on its way to the disk."""
    return bytes(snappy.compress_raw(_pack(records)))


def decode_entry(entry: bytes) -> list[Outgoing]:
    return _unpack(bytes(snappy.decompress_raw(entry)))


def size_of(entry: bytes) -> int:
    """What its records take in memory."""
    return snappy.decompress_raw_len(entry)


def letter_for(message: AnyInput, reason: str, topics: Topics) -> Outgoing:
    origin = message.origin or Origin(
        topics.inbox, -1, -1, message.time, message.key.encode(), values.encode(message), []
    )
    return dead_letter(topics.dead_letters, origin, reason, message.definition, message.key)


def record_of_changes(changes: list[Event[Any]], topics: Topics, partition: int) -> Outgoing:
    """Of one case."""
    key = changes[0].correlationid.encode()
    return Outgoing(topics.plan_items, key, list(map(values.encode, changes)), partition)


def other_records(effects: Effects, topics: Topics, partitions: int) -> list[Outgoing]:
    encode = values.encode
    records = [to_inbox(message, topics, partitions) for message in effects.messages]
    for capability, event in effects.tasks:
        # By token, so that one case's fan-out spreads over a pool and each cancellation follows its request.
        records.append(Outgoing(topics.tasks(capability), event.data.token.encode(), [encode(event)]))
    records += [
        Outgoing(topics.human_tasks, e.correlationid.encode(), [encode(e)]) for e in effects.human_tasks
    ]
    records += [letter_for(message, reason, topics) for message, reason in effects.refusals]
    return records


class Relay:
    def __init__(self, services: Services, on_room: Callable[[], None]) -> None:
        self.published = 0
        """Entries that Kafka has, and that the next commit trims from Redis."""
        self.depth = 0
        """Entries that Kafka does not have yet."""
        self.sending_since: float | None = None
        self._bytes = 0
        self._records: list[Outgoing] = []
        self._has_messages = False
        self._services = services
        self._on_room = on_room
        self._has_work = asyncio.Event()

    @property
    def is_full(self) -> bool:
        return self._bytes > limits.OUTBOX_BYTES

    def add(self, records: list[Outgoing], size: int, has_messages: bool = False) -> None:
        """`has_messages` is for those between a parent and its child."""
        self._records += records
        self._has_messages |= has_messages
        self._bytes += size
        self.depth += 1

    def publish(self, more_is_coming: bool = False) -> None:
        """A little can wait for the next commit, since a request costs far more than its records."""
        if self._records and not (more_is_coming and self._bytes < _LITTLE and self.depth < _FEW):
            self._has_work.set()

    def add_stored(self, entry: bytes) -> None:
        try:
            self.add(decode_entry(entry), size_of(entry))
        except (DecompressionError, msgspec.DecodeError, ValueError) as error:
            log.error("an outbox entry cannot be read, so its events are not published: %s", error)
            origin = Origin("outbox", -1, -1, times.now(), None, entry, [])
            topic = self._services.backend.topics.dead_letters
            self.add([dead_letter(topic, origin, f"an outbox entry cannot be read: {error}")], len(entry))

    async def run(self) -> None:
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            records, entries, size = self._records, self.depth, self._bytes
            self._records, has_messages, self._has_messages = [], self._has_messages, False
            self.sending_since = time.monotonic()
            if has_messages:  # in a replay, a child's end must not precede its parent's start
                await self._services.flush_copies()
            await self._services.outages.outlast(self._services.delivery.send, records)
            self.sending_since = None
            if self.is_full:
                self._on_room()
            self.published += entries
            self.depth -= entries
            self._bytes -= size
