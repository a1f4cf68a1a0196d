"""The world outside: it sends cases, votes on the tasks that open, and sees which cases have ended."""

import asyncio
import json
import logging
import random
import threading
import time
from collections import deque
from contextlib import suppress
from itertools import count
from typing import Any

from aiokafka.errors import KafkaError
from aiokafka.partitioner import murmur2
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from chaos.raw_records import send_with_latin1_headers
from chaos.stage import PARTITIONS

logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # Kafka is down on purpose
_STRUCTURED = [("content-type", b"application/cloudevents+json")]
_EVENT = b'{"specversion":"1.0","id":"p","source":"/chaos","type":"%s",%s}'
_POISON: list[tuple[str, bytes | None]] = [
    ("events", b"\xff\xfe not JSON"),
    ("events", None),
    ("events", b"[" * 5000 + b"]" * 5000),
    ("events", _EVENT % (b"probe.sent", b'"subject":"big","data":"%s"' % (b"x" * 1_100_000))),
    ("events", _EVENT % (b"quorumbus.vote", b'"subject":"forged"')),
    ("commands", _EVENT % (b"quorumbus.command.start", b'"data":{"key":7}')),
    ("votes", b"{}"),
    ("inbox", b'{"kind":"unheard-of"}'),
]


class Traffic:
    def __init__(self, kafka: str, prefix: str, seed: int) -> None:
        self.cases = 0
        """Sent so far, with their children and without probes."""
        self.open: set[str] = set()
        self.last_heard = time.monotonic()
        self._prefix = prefix
        self._random = random.Random(seed)
        self._numbers = count()
        self._recent: deque[tuple[str, str, bytes]] = deque(maxlen=2000)
        self._voted: set[str] = set()
        self._closing = threading.Event()
        self._options: dict[str, Any] = {
            "bootstrap.servers": kafka,
            "reconnect.backoff.max.ms": 200,
            "log_level": 0,
        }
        self._producer = Producer(
            self._options | {"enable.idempotence": True, "message.max.bytes": 2_000_000, "linger.ms": 10}
        )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        # The broker's own time on a vote is what lets the checker say whether it beat its deadline.
        votes = NewTopic(f"{prefix}.votes", PARTITIONS, config={"message.timestamp.type": "LogAppendTime"})
        admin = AdminClient(self._options)
        admin.create_topics([votes])[votes.topic].result()

    def begin(self) -> None:
        """Once the workers have made their topics."""
        self._listener.start()

    def close(self) -> None:
        self._closing.set()
        if self._listener.is_alive():
            self._listener.join()
        self._producer.flush(30)

    def send_case(self) -> None:
        chance, number = self._random.random, self.cases
        kind = self._random.choices(["trade", "basket", "approval", "script", "account"], [10, 2, 3, 3, 2])[0]
        self.open.add(key := f"{kind}-{number}")
        self.cases += 1
        if kind == "trade":
            trade = {"flaky": chance() < 0.05, "sanctioned": chance() < 0.05, "slow": chance() < 0.1}
            events = [("trade.executed", key, trade), ("settlement.instruction", f"other-{key}", {})]
            for event_type, record_key, data in self._random.sample(events, 2):
                self._send("events", record_key, event_type, data, key)
        elif kind == "basket":
            self.cases += 2
            self._send("events", key, "basket.ordered", {}, key)
        elif kind == "approval":
            self._send("events", key, "payment.prepared", {"votes": 1 if chance() < 0.1 else 2}, key)
        elif kind == "script":
            case = {"definition": kind, "key": key}
            self._send("commands", key, "quorumbus.command.start", case)
            self._send("commands", key, "quorumbus.command.signal", case | {"name": "go"})
        else:
            for posting in (1, 2, 3):
                self._send("events", key, "account.posted", {"number": posting, "last": posting == 3}, key)

    def send_probes(self, fault: str) -> set[str]:
        """One through each partition of the events topic, to each partition of the inbox."""
        data, keys = {"fault": fault, "at": time.time_ns() // 1_000_000}, set()
        for partition in range(PARTITIONS):
            candidates = (f"probe-{number}" for number in self._numbers)
            key = next(k for k in candidates if (murmur2(k.encode()) & 0x7FFFFFFF) % PARTITIONS == partition)
            keys.add(key)
            self.open.add(key)
            self._produce("events", key, self._event("probe.sent", data, key), _STRUCTURED, partition)
        return keys

    def send_duplicates(self, chance: random.Random) -> None:
        for topic, key, value in self._recent.copy():
            if chance.random() < 0.2:
                self._produce(topic, key, value, _STRUCTURED)

    def send_poison(self) -> None:
        for topic, value in _POISON:
            self._produce(topic, f"poison-{next(self._numbers)}", value, None)
        misnamed = (b"poison", _EVENT % (b"probe.sent", b'"subject":"misnamed"'), "\xff")
        with suppress(KafkaError):  # Kafka may be restarting
            kafka = self._options["bootstrap.servers"]
            asyncio.run(send_with_latin1_headers(kafka, f"{self._prefix}.events", [misnamed]))

    def _send(self, topic: str, key: str, event_type: str, data: object, subject: str | None = None) -> None:
        value = self._event(event_type, data, subject)
        self._produce(topic, key, value, _STRUCTURED)
        self._recent.append((topic, key, value))

    def _event(self, event_type: str, data: object, subject: str | None) -> bytes:
        event = {"specversion": "1.0", "id": str(next(self._numbers)), "source": "/chaos", "type": event_type}
        return json.dumps(event | {"data": data} | ({"subject": subject} if subject else {})).encode()

    def _produce(self, topic: str, key: str, value: bytes | None, headers: Any, partition: int = -1) -> None:
        self._producer.produce(f"{self._prefix}.{topic}", value, key, partition, headers=headers)
        self._producer.poll(0)

    def _listen(self) -> None:
        consumer = Consumer(self._options | {"group.id": "unused", "enable.auto.commit": False})
        topics = (f"{self._prefix}.plan-items", f"{self._prefix}.human-tasks")
        consumer.assign(
            [TopicPartition(topic, number, 0) for topic in topics for number in range(PARTITIONS)]
        )
        while not self._closing.is_set():
            for record in consumer.consume(5000, 0.05):
                if record.error():
                    continue
                self.last_heard, value = time.monotonic(), record.value() or b""
                if b"quorumbus.case.state-changed" in value and b'"from":"RUNNING"' in value:
                    self.open.discard((record.key() or b"").decode())
                elif b"quorumbus.human-task.opened" in value:
                    self._vote(json.loads(value)["data"])
        consumer.close()

    def _vote(self, task: dict[str, Any]) -> None:
        if task["key"] not in self._voted:
            self._voted.add(task["key"])
            ballot = {name: task[name] for name in ("definition", "key", "item")} | {"outcome": "approve"}
            for voter in ("u1", "u2")[: task["input"]["votes"]]:
                self._send("votes", task["key"], "quorumbus.vote", ballot | {"voter": voter})
