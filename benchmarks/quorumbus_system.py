"""Workers with default settings, on a Kafka and a Redis of their own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from benchmarks.driver import STATES, Driver
from benchmarks.harness import Running
from benchmarks.workload import LEDGER, LEDGER_VARIABLE
from rig import Kafka, Redis, WorkerProcess
from rig.kafka import kafka_jars

ROOT = Path(__file__).parents[1]
AS_SHIPPED = ("--hash-max-listpack-value", 512, "--auto-aof-rewrite-min-size", "1gb")  # compose and chart
TRADE_APP = "benchmarks.quorumbus_app:app"


@dataclass(frozen=True)
class Stack:
    kafka: Kafka
    redis: Redis
    workers: list[WorkerProcess]
    driver: Driver

    @property
    def worker(self) -> WorkerProcess:
        return self.workers[0]


def install() -> None:
    kafka_jars()


@asynccontextmanager
async def servers(
    folder: Path, app: str = TRADE_APP, *worker_options: object, workers: int = 1
) -> AsyncIterator[Stack]:
    async with AsyncExitStack() as stack:
        redis = stack.enter_context(Redis(folder, args=AS_SHIPPED))
        kafka = stack.enter_context(Kafka(folder, heap_mb=1024, jvm_options=["-Xms1024m"]))
        env = {LEDGER_VARIABLE: str(folder / LEDGER)}
        place: dict[str, Any] = {"kafka": kafka.address, "redis": redis.url, "cwd": ROOT, "env": env}
        running = [
            stack.enter_context(WorkerProcess(app, *worker_options, folder=folder, **place))
            for _ in range(workers)
        ]
        producer = AIOKafkaProducer(bootstrap_servers=kafka.address, acks="all", max_batch_size=256 << 10)
        # The broker answers a fetch as soon as it has one byte, so nothing here waits for a batch to fill.
        consumer = AIOKafkaConsumer(STATES, bootstrap_servers=kafka.address, auto_offset_reset="earliest")
        await stack.enter_async_context(producer)
        await stack.enter_async_context(consumer)
        driver = Driver(producer)
        group = await stack.enter_async_context(asyncio.TaskGroup())
        for job in driver.publish(), driver.watch(consumer):
            stack.callback(group.create_task(job).cancel)
        yield Stack(kafka, redis, running, driver)


@asynccontextmanager
async def start(folder: Path, workers: int = 1) -> AsyncIterator[Running]:
    async with servers(folder, workers=workers) as stack:
        pids = {"worker": stack.worker.pid, "kafka": stack.kafka.pid, "redis": stack.redis.pid}
        pids |= {f"worker_{number}": other.pid for number, other in enumerate(stack.workers[1:], 2)}
        yield Running(stack.driver.settle, pids)
