"""Writes a record that Kafka accepts and that Python's clients refuse to make."""

from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy


class _Latin1(str):
    def encode(self, encoding: str = "", errors: str = "") -> bytes:
        return str.encode(self, "latin-1")


async def send_with_latin1_headers(kafka: str, topic: str, records: list[tuple[bytes, bytes, str]]) -> None:
    """Each record is a key, a value and the name of its one header. They go to partition 0 in one batch."""
    producer = AIOKafkaProducer(bootstrap_servers=kafka, acks="all")
    try:
        await producer.start()
        batch = producer.create_batch()
        batch._builder = _DefaultRecordBatchBuilderPy(2, 1, 0, -1, -1, 0, 1 << 20)  # format 2, gzip
        for key, value, name in records:
            batch.append(timestamp=None, key=key, value=value, headers=[(_Latin1(name), b"1")])
        await (await producer.send_batch(batch, topic, partition=0))
    finally:
        await producer.stop()
