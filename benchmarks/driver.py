"""Publishes events and watches cases end, cheaply: it shares the cores with what it measures."""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable

import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from benchmarks.workload import INSTRUCTION, TRADE, Invalid

EVENTS, STATES = "quorumbus.events", "quorumbus.plan-items"
STRUCTURED = [("content-type", b"application/cloudevents+json")]
CASE_CHANGED = b'"quorumbus.case.state-changed"'


class _Change(msgspec.Struct):
    key: str
    to: str
    error: object = None


class _CaseEvent(msgspec.Struct):
    data: _Change


def event(kind: str, key: str, data: object, number: object = "") -> bytes:
    return msgspec.json.encode(
        {
            "specversion": "1.0",
            "id": f"{key}{number}",
            "source": kind,
            "type": kind,
            "subject": key,
            "data": data,
        }
    )


class Driver:
    def __init__(self, producer: AIOKafkaProducer) -> None:
        self.producer = producer
        self.on_other_change: Callable[[str, str], bool] = lambda key, state: state == "RUNNING"
        """Hears of cases that did anything but complete, and says whether that was expected."""
        self._unsent: deque[bytes] = deque()
        self._has_unsent = asyncio.Event()
        self._open: dict[str, asyncio.Future[None]] = {}

    def send(self, *events: bytes) -> None:
        self._unsent += events
        self._has_unsent.set()

    def completion(self, key: str) -> asyncio.Future[None]:
        ended = self._open[key] = asyncio.get_running_loop().create_future()
        return ended

    def settle(self, key: str) -> asyncio.Future[None]:
        self.send(event("trade.executed", key, TRADE), event("settlement.instruction", key, INSTRUCTION))
        return self.completion(key)

    async def publish(self) -> None:
        """What is waiting goes as one batch to the next partition, as Java's producer does without keys."""
        for partition in itertools.cycle(await self.producer.partitions_for(EVENTS)):
            await self._has_unsent.wait()
            batch = self.producer.create_batch()
            while self._unsent and batch.append(
                key=None, value=self._unsent[0], timestamp=None, headers=STRUCTURED
            ):
                self._unsent.popleft()
            if not self._unsent:
                self._has_unsent.clear()
            await (await self.producer.send_batch(batch, EVENTS, partition=partition))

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
        elif not self.on_other_change(change.key, change.to):
            raise Invalid(f"{change.key} ended as {change.to}: {change.error}")
