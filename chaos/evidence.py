"""What the checker goes by: the topics, read with another client than the workers', and the ledger."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

Action = tuple[str, str, str, int]
"""Definition, key, item and run."""


class Record(NamedTuple):
    place: tuple[str, int, int]
    """Topic, partition and offset."""
    time: int
    key: bytes
    value: bytes
    headers: dict[str, Any]


class HandlerRun(NamedTuple):
    action: Action
    idempotency_key: str
    receipt: str
    time: int
    basis: dict[str, str]
    """The receipts of the results that it was given, by item."""


def read_topic(kafka: str, topic: str, with_headers: bool = False) -> Iterator[Record]:
    consumer = Consumer(
        {
            "bootstrap.servers": kafka,
            "group.id": "unused",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 10,
        }
    )
    try:
        unread = set(consumer.list_topics(topic, 30).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
        while unread:
            for record in consumer.consume(10_000, 0.05):
                partition, offset = record.partition() or 0, record.offset() or 0
                if (error := record.error()) is None:
                    headers = dict(record.headers() or ()) if with_headers else {}
                    key, value = record.key() or b"", record.value() or b""
                    yield Record((topic, partition, offset), record.timestamp()[1], key, value, headers)
                elif error.code() == KafkaError._PARTITION_EOF:
                    unread.discard(partition)
                else:
                    raise KafkaException(error)
    finally:
        consumer.close()


def read_ledger(path: Path) -> Iterator[HandlerRun]:
    with path.open() as lines:
        for line in lines:
            action, *rest = json.loads(line)
            yield HandlerRun(tuple(action), *rest)
