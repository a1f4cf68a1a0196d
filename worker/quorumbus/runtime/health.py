"""A worker's account of itself. Only what a restart may cure counts against its health."""

import asyncio
import time
from collections.abc import Awaitable
from typing import TypeVar

from prometheus_client.metrics_core import Metric

from quorumbus.runtime.outages import TRANSIENT
from quorumbus.runtime.worker import Worker

Returned = TypeVar("Returned")
STUCK_SECONDS = 60
_SERVER_SECONDS = 2


async def answer_of(call: Awaitable[Returned]) -> Returned | None:
    """None if the server does not answer soon."""
    try:
        return await asyncio.wait_for(call, _SERVER_SECONDS)
    except (TimeoutError, *TRANSIENT):
        return None


class WorkerHealth:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    async def faults(self) -> list[str]:
        worker = self._worker
        if not worker.started.is_set() or worker.services.outages.current:
            return []
        now = time.monotonic()
        return [
            f"partition {number} is stuck: one batch has taken {now - partition.busy_since:.0f} s"
            for number, partition in worker.owner.partitions.items()
            if partition.busy_since and now - partition.busy_since > STUCK_SECONDS
        ]

    async def obstacles(self) -> list[str]:
        worker = self._worker
        if worker.stopping.is_set():
            return ["stopping"]
        if not worker.started.is_set():
            return ["starting"]
        return [f"partition {n} is halted: {why}" for n, why in worker.owner.halted.items()]

    async def metrics(self) -> list[Metric]:
        return []
