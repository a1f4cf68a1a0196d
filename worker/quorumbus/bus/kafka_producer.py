"""Sends records to Kafka in batches, so that a failure can never reorder a partition."""

import asyncio
from collections.abc import Iterable
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError, RecordListTooLargeError

from quorumbus import limits, times
from quorumbus.bus.base import (
    STRUCTURED_HEADERS,
    BusError,
    Outgoing,
    RecordRefused,
    TopicPartition,
    partition_for,
)

_BATCH_BYTES = 900 * limits.KIB  # under the broker's default limit; a larger record gets a batch to itself
_CLOSING_SECONDS = 2


class Producer:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._producer: Any = None
        self._starting = asyncio.Lock()

    async def send(self, records: Iterable[Outgoing]) -> dict[TopicPartition, int]:
        producer = self._producer
        try:
            producer = producer or await self._start()
            batches = await _batches(producer, records)
            ends = {}
            # One batch a partition at a time: were an earlier one to expire, a later one must not land.
            while batches:
                wave = {place: waiting.pop(0) for place, waiting in batches.items()}
                batches = {place: waiting for place, waiting in batches.items() if waiting}
                sent = [
                    await producer.send_batch(batch, p.topic, partition=p.partition)
                    for p, batch in wave.items()
                ]
                acknowledged = [await sent[0]] if len(sent) == 1 else await asyncio.gather(*sent)
                for (place, batch), metadata in zip(wave.items(), acknowledged, strict=True):
                    ends[place] = metadata.offset + batch.record_count()
            return ends
        except (KafkaError, OSError) as error:
            if producer is self._producer:
                await self.close()  # a failed batch has used up sequence numbers
            if isinstance(error, MessageSizeTooLargeError | RecordListTooLargeError):
                raise RecordRefused("it is larger than the topic's max.message.bytes") from error
            raise BusError(str(error)) from error

    async def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            await _stop(producer)

    async def _start(self) -> Any:
        async with self._starting:
            if self._producer is None:
                producer = AIOKafkaProducer(
                    acks="all",
                    enable_idempotence=True,
                    compression_type="snappy",  # aiokafka runs lz4 at a level that costs ten times as much
                    max_batch_size=_BATCH_BYTES,
                    **self._options,
                )
                try:
                    await producer.start()
                except BaseException:
                    await _stop(producer)
                    raise
                self._producer = producer
            return self._producer


async def _batches(producer: Any, records: Iterable[Outgoing]) -> dict[TopicPartition, list[Any]]:
    batches: dict[tuple[str, int], list[Any]] = {}
    counts: dict[str, int] = {}
    now = times.now()
    for record in records:
        topic, key, number = record.topic, record.key, record.partition
        if number is None:
            if topic not in counts:
                counts[topic] = len(await producer.partitions_for(topic))
            number = partition_for(key or b"", counts[topic])
        waiting = batches.get((topic, number))
        if waiting is None:
            waiting = batches[topic, number] = [producer.create_batch()]
        headers = STRUCTURED_HEADERS if record.headers is None else record.headers
        batch = waiting[-1]
        for value in record.values:
            # The public `append` wraps this call, and takes twice as long.
            while batch._builder.append(batch._relative_offset, now, key, value, headers) is None:
                waiting.append(batch := producer.create_batch())
            batch._relative_offset += 1
    return {TopicPartition(*place): waiting for place, waiting in batches.items()}


async def _stop(producer: Any) -> None:
    """`stop` flushes, which never ends while Kafka is down. Other senders must then hear that they failed."""
    try:
        await asyncio.wait_for(producer.stop(), _CLOSING_SECONDS)
    except (TimeoutError, KafkaError):
        producer._message_accumulator.fail_all(KafkaError("the producer was closed"))
        producer._sender.sender_task.cancel()
        await producer.client.close()
