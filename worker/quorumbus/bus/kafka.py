"""The bus on Apache Kafka."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

from aiokafka import AIOKafkaConsumer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, TopicAlreadyExistsError, for_code
from aiokafka.protocol.commit import OffsetFetchRequest

from quorumbus import limits
from quorumbus.bus import kafka_batches
from quorumbus.bus.base import BusError, Member, OnAssigned, Outgoing, Position, Record, TopicPartition
from quorumbus.bus.kafka_member import READING, KafkaMember, stop_consumer
from quorumbus.bus.kafka_producer import Producer
from quorumbus.bus.settings import KafkaSettings
from quorumbus.errors import ServerError

_CALL_SECONDS = 10
_LEAVING_SECONDS = 2
_COORDINATOR_IS_COMING = [for_code(code) for code in (14, 15, 16)]  # loading, not available, elsewhere


class KafkaBus:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._options = settings.client_options()
        self._admin = AIOKafkaAdminClient(**self._options)
        # Offsets are asked on a connection of their own, since a waiting fetch blocks the one that it is on.
        self._probe = AIOKafkaConsumer(**READING, **self._options)
        self._producer = Producer(self._options)

    @classmethod
    async def connect(cls, settings: KafkaSettings) -> KafkaBus:
        bus = cls(settings)
        try:
            async with _calling():
                await bus._admin.start()
                await bus._probe.start()
        except BusError as error:
            await bus.close()
            hint = "" if settings.security_protocol == "PLAINTEXT" else "; check the protocol and credentials"
            raise ServerError(f"cannot reach Kafka at {settings.servers}: {error}{hint}") from None
        return bus

    async def create_topics(self, topics: Iterable[str], partitions: int) -> None:
        topics = list(topics)
        missing = set(topics) - set(await self.partition_counts(topics))
        if not missing:
            return
        async with _calling():
            brokers = len((await self._admin.describe_cluster())["brokers"])
            copies = self._settings.replication_factor or min(3, brokers)
            config = {
                "max.message.bytes": str(limits.RECORD_BYTES),
                "min.insync.replicas": str(max(1, copies - 1)),
            }
            reply = await self._admin.create_topics(
                [NewTopic(name, partitions, copies, None, config) for name in missing]
            )
            for name, code, *message in reply.topic_errors:
                if code not in (0, TopicAlreadyExistsError.errno):
                    raise ServerError(
                        f"cannot create the topic {name}: {message[0] or for_code(code).__name__}"
                    )
            while missing - set(await self.partition_counts(missing)):
                await asyncio.sleep(0.05)

    async def partition_counts(self, topics: Iterable[str]) -> dict[str, int]:
        # Asking for all topics, since asking for one by name may create it with the broker's defaults.
        wanted = set(topics)
        async with _calling():
            described = await self._admin.describe_topics()
        return {
            t["topic"]: len(t["partitions"])
            for t in described
            if t["topic"] in wanted and not t["error_code"]
        }

    async def send(self, records: Iterable[Outgoing]) -> dict[TopicPartition, int]:
        return await self._producer.send(records)

    async def offsets(self, partitions: Iterable[TopicPartition], *, end: bool) -> dict[TopicPartition, int]:
        async with _calling():
            ask = self._probe.end_offsets if end else self._probe.beginning_offsets
            return dict(await ask(list(partitions)))

    async def committed(self, group: str) -> dict[TopicPartition, Position]:
        # The admin client's own call takes a coordinator that is still loading for a group with no offsets.
        async with _calling():
            while True:
                with suppress(*_COORDINATOR_IS_COMING):
                    coordinator = await self._admin.find_coordinator(group)
                    reply = await self._admin._send_request(OffsetFetchRequest(group, None), coordinator)
                    found = [(topic, *entry) for topic, entries in reply.topics for entry in entries]
                    if code := reply.error_code or next((entry[-1] for entry in found if entry[-1]), 0):
                        raise for_code(code)(group)
                    return {
                        TopicPartition(topic, number): Position(offset, metadata or "")
                        for topic, number, offset, metadata, _ in found
                        if offset >= 0
                    }
                await asyncio.sleep(0.05)

    async def join(
        self, group: str, topics: Sequence[str], on_assigned: OnAssigned, *, sticky: bool
    ) -> Member:
        member = KafkaMember(group, on_assigned, sticky, self._options)
        member.consumer.subscribe(list(topics), listener=member)
        try:
            await kafka_batches.start(member.consumer)
        except BaseException as error:
            with suppress(TimeoutError):
                await asyncio.wait_for(member.leave(), _LEAVING_SECONDS)
            if isinstance(error, KafkaError):
                raise BusError(str(error)) from error
            raise
        return member

    async def read(
        self, start: Mapping[TopicPartition, int], *, follow: bool
    ) -> AsyncGenerator[Sequence[Record], None]:
        ends = {} if follow else await self.offsets(start, end=True)
        consumer = AIOKafkaConsumer(**READING, **self._options)
        try:
            async with _calling():
                await kafka_batches.start(consumer)
            consumer.assign(list(start))
            for partition, offset in start.items():
                consumer.seek(partition, offset)
            while follow or [p for p, end in ends.items() if await consumer.position(p) < end]:
                for records in (await consumer.getmany(timeout_ms=500)).values():
                    yield records
        except KafkaError as error:
            raise BusError(str(error)) from error
        finally:
            await _stop(consumer)

    async def close(self) -> None:
        await self._producer.close()
        await _stop(self._probe)
        await self._admin.close()


async def _stop(consumer: AIOKafkaConsumer) -> None:
    await asyncio.sleep(0)  # aiokafka's `stop` raises CancelledError for a task that has not taken a step yet
    await stop_consumer(consumer)


@asynccontextmanager
async def _calling() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_CALL_SECONDS):
            yield
    except (KafkaError, OSError, ValueError) as error:
        raise BusError(str(error) or f"no answer within {_CALL_SECONDS} s") from error
