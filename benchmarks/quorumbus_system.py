"""One worker with default settings, on a Kafka and a Redis of its own."""

import asyncio
import itertools
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from benchmarks.harness import Running
from benchmarks.workload import INSTRUCTION, LEDGER_VARIABLE, TRADE, Invalid
from rig import Kafka, Redis, WorkerProcess
from rig.kafka import kafka_jars

EVENTS, STATES = "quorumbus.events", "quorumbus.plan-items"
STRUCTURED = [("content-type", b"application/cloudevents+json")]
CASE_CHANGED = b'"quorumbus.case.state-changed"'


class _Change(msgspec.Struct):
    key: str
    to: str


class _CaseEvent(msgspec.Struct):
    data: _Change


class _Trader:
    """Publishes trades and watches them end, cheaply: it shares the cores with what it measures."""

    def __init__(self) -> None:
        self._unsent: deque[bytes] = deque()
        self._has_unsent = asyncio.Event()
        self._open: dict[str, asyncio.Future[None]] = {}

    def settle(self, key: str) -> asyncio.Future[None]:
        for kind, data in ("trade.executed", TRADE), ("settlement.instruction", INSTRUCTION):
            event = {
                "specversion": "1.0",
                "id": key,
                "source": kind,
                "type": kind,
                "subject": key,
                "data": data,
            }
            self._unsent.append(msgspec.json.encode(event))
        self._has_unsent.set()
        ended = self._open[key] = asyncio.get_running_loop().create_future()
        return ended

    async def publish(self, producer: AIOKafkaProducer) -> None:
        """What is waiting goes as one batch to the next partition, as Java's producer does without keys."""
        for partition in itertools.cycle(await producer.partitions_for(EVENTS)):
            await self._has_unsent.wait()
            batch = producer.create_batch()
            while self._unsent and batch.append(
                key=None, value=self._unsent[0], timestamp=None, headers=STRUCTURED
            ):
                self._unsent.popleft()
            if not self._unsent:
                self._has_unsent.clear()
            await (await producer.send_batch(batch, EVENTS, partition=partition))

    async def watch(self, consumer: AIOKafkaConsumer) -> None:
        decode = msgspec.json.Decoder(_CaseEvent).decode
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    if CASE_CHANGED in record.value:
                        self._case_changed(decode(record.value).data)

    def _case_changed(self, change: _Change) -> None:
        if change.to == "COMPLETED":
            if ended := self._open.pop(change.key, None):  # the state topic may repeat an event
                ended.set_result(None)
        elif change.to != "RUNNING":
            raise Invalid(f"{change.key} ended as {change.to}")


def install() -> None:
    kafka_jars()


@asynccontextmanager
async def start(folder: Path, ledger: Path) -> AsyncIterator[Running]:
    async with AsyncExitStack() as stack:
        redis = stack.enter_context(Redis(folder))
        kafka = stack.enter_context(Kafka(folder, heap_mb=1024, jvm_options=["-Xms1024m"]))
        worker = WorkerProcess(
            "benchmarks.quorumbus_app:app",
            folder=folder,
            kafka=kafka.address,
            redis=redis.url,
            cwd=Path(__file__).parents[1],
            env={LEDGER_VARIABLE: str(ledger)},
        )
        stack.enter_context(worker)
        producer = AIOKafkaProducer(bootstrap_servers=kafka.address, acks="all", max_batch_size=256 << 10)
        # The broker answers a fetch as soon as it has one byte, so nothing here waits for a batch to fill.
        consumer = AIOKafkaConsumer(STATES, bootstrap_servers=kafka.address, auto_offset_reset="earliest")
        await stack.enter_async_context(producer)
        await stack.enter_async_context(consumer)
        trader = _Trader()
        group = await stack.enter_async_context(asyncio.TaskGroup())
        for job in trader.publish(producer), trader.watch(consumer):
            stack.callback(group.create_task(job).cancel)
        yield Running(trader.settle, {"worker": worker.pid, "kafka": kafka.pid, "redis": redis.pid})
