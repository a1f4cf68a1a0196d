"""A worker's account of itself. Only what a restart may cure counts against its health."""

import asyncio
import time

from prometheus_client.metrics_core import Metric

from quorumbus import limits
from quorumbus.bus.base import TopicPartition
from quorumbus.runtime.metrics import answer_of, lags_of, worker_metrics
from quorumbus.runtime.worker import Worker


class WorkerHealth:
    def __init__(self, worker: Worker, stuck_seconds: float = limits.STUCK_SECONDS) -> None:
        self._worker = worker
        self._stuck_seconds = stuck_seconds
        self._behind: dict[TopicPartition, tuple[int, float]] = {}
        """For a partition with records waiting: its offset, and when a probe first saw it there."""

    async def faults(self) -> list[str]:
        if not self._worker.started.is_set() or await self._outages():
            return []
        return self._stuck_partitions()

    async def obstacles(self) -> list[str]:
        worker = self._worker
        if worker.stopping.is_set():
            return ["stopping"]
        if not worker.started.is_set():
            return ["starting"]
        found = await self._outages() or self._stuck_partitions()
        owner = worker.owner
        for number, reason in sorted(owner.halted.items()):
            found.append(f"partition {number} is halted until `quorumbus recover`: {reason}")
        for number in sorted((owner.assigned or set()) - {*owner.partitions, *owner.halted}):
            found.append(f"partition {number} is not claimed yet")
        # A broker that is short of replicas answers and takes no writes, so these two call for no restart.
        for number, partition in owner.partitions.items():
            if self._is_long_since(partition.relay.sending_since):
                found.append(f"Kafka does not take the events of partition {number}")
        for place, (_, since) in self._behind.items():
            if place in worker.router.routed and self._is_long_since(since):
                found.append(f"the records of {place.topic}, partition {place.partition}, are not routed")
        return found

    async def metrics(self) -> list[Metric]:
        return await worker_metrics(self._worker) if self._worker.started.is_set() else []

    async def _outages(self) -> list[str]:
        """Asks the servers, since an idle worker would not notice that one is gone."""
        worker, backend = self._worker, self._worker.backend
        redis, coordinator, lags = await asyncio.gather(
            answer_of(backend.registry.current()),
            answer_of(backend.bus.committed(backend.owners_group)),
            answer_of(lags_of(worker)),
        )
        found = sorted(set(worker.services.outages.current.values()))
        if redis is None:
            found.append("Redis does not answer")
        if coordinator is None or lags is None:
            found.append("Kafka does not answer")
        before, self._behind = self._behind, {}
        for place, (offset, end) in () if found or not lags else lags.items():
            if offset < end and not self._is_held_back(place):
                has_moved = place not in before or before[place][0] != offset
                self._behind[place] = (offset, time.monotonic()) if has_moved else before[place]
        return found

    def _is_held_back(self, place: TopicPartition) -> bool:
        """On purpose: behind a full outbox, or too many calls that wait for a handler."""
        worker = self._worker
        partition = worker.owner.partitions.get(place.partition)
        if partition is None or place != worker.owner.place(partition.number):
            return False
        return partition.relay.is_full or worker.services.handlers.waiting > limits.WAITING_CALLS

    def _stuck_partitions(self) -> list[str]:
        owner = self._worker.owner
        return [
            f"partition {number} is stuck: it has had work for {self._stuck_seconds:g} s and stored none"
            for number, partition in sorted(owner.partitions.items())
            if self._is_long_since(partition.busy_since)
            or self._is_long_since(self._behind.get(owner.place(number), (0, None))[1])
        ]

    def _is_long_since(self, moment: float | None) -> bool:
        return moment is not None and time.monotonic() - moment > self._stuck_seconds
