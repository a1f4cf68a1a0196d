"""The outbox: what a batch of turns must publish, and the loop that publishes it once it is stored."""

import asyncio
import time
from collections.abc import Callable

import msgspec

from quorumbus import limits, values
from quorumbus.bus.base import Bus, Outgoing, partition_for
from quorumbus.engine.turn import Effects
from quorumbus.events.inputs import AnyInput, Origin
from quorumbus.events.topics import Topics
from quorumbus.runtime.dead_letters import dead_letter
from quorumbus.runtime.outages import Outages

encode_entry = msgspec.msgpack.Encoder().encode
decode_entry = msgspec.msgpack.Decoder(list[Outgoing]).decode


def to_inbox(message: AnyInput, topics: Topics, partitions: int) -> Outgoing:
    key = message.key.encode()
    return Outgoing(topics.inbox, key, [values.encode(message)], partition_for(key, partitions), [])


def records_for(effects: Effects, topics: Topics, partition: int, partitions: int) -> list[Outgoing]:
    encode = values.encode
    changes: dict[str, list[bytes | None]] = {}
    for event in effects.changes:
        changes.setdefault(event.correlationid, []).append(encode(event))
    records = [Outgoing(topics.plan_items, key.encode(), texts, partition) for key, texts in changes.items()]
    records += [to_inbox(message, topics, partitions) for message in effects.messages]
    for capability, event in effects.tasks:
        # By token, so that one case's fan-out spreads over a pool and each cancellation follows its request.
        records.append(Outgoing(topics.tasks(capability), event.data.token.encode(), [encode(event)]))
    records += [
        Outgoing(topics.human_tasks, e.correlationid.encode(), [encode(e)]) for e in effects.human_tasks
    ]
    for message, reason in effects.refusals:
        origin = message.origin or Origin(
            topics.inbox, -1, -1, message.time, message.key.encode(), encode(message), []
        )
        records.append(dead_letter(topics.dead_letters, origin, reason, message.definition, message.key))
    return records


class Relay:
    def __init__(self, bus: Bus, outages: Outages, on_room: Callable[[], None]) -> None:
        self.published = 0
        """Entries that Kafka has, and that the next commit trims from Redis."""
        self.depth = 0
        """Entries that Kafka does not have yet."""
        self.sending_since: float | None = None
        self._bytes = 0
        self._records: list[Outgoing] = []
        self._bus = bus
        self._outages = outages
        self._on_room = on_room
        self._has_work = asyncio.Event()

    @property
    def is_full(self) -> bool:
        return self._bytes > limits.OUTBOX_BYTES

    def add(self, records: list[Outgoing], size: int) -> None:
        self._records += records
        self._bytes += size
        self.depth += 1
        self._has_work.set()

    async def run(self) -> None:
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            records, entries, size = self._records, self.depth, self._bytes
            self._records = []
            self.sending_since = time.monotonic()
            await self._outages.outlast(self._bus.send, records)
            self.sending_since = None
            was_full = self.is_full
            self.published += entries
            self.depth -= entries
            self._bytes -= size
            if was_full:
                self._on_room()
