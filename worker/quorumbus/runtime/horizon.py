"""Lets timers fire only after every input that reached Kafka before them has reached its partition."""

import asyncio
from collections.abc import Mapping

from quorumbus import times
from quorumbus.bus.base import TopicPartition, partitions_of
from quorumbus.runtime.owner import Owner
from quorumbus.runtime.partition import Partition
from quorumbus.runtime.router import Router
from quorumbus.runtime.services import Services

_SOURCES_KNOWN_FOR = 30_000


class Horizon:
    def __init__(self, services: Services, owner: Owner, router: Router) -> None:
        self._services = services
        self._bus = services.backend.bus
        self._owner = owner
        self._router = router
        self._sources: list[TopicPartition] = []
        self._sources_asked = 0
        self._marks: dict[Partition, tuple[int, int]] = {}
        """For a partition that is still reading: the inbox offset at which it reaches a time."""

    def nudge(self) -> None:
        """Called a few times a second, since the wall clock can jump and a partition can be behind."""
        if self._marks or self._waiting():
            self._services.timers_due.set()

    async def run(self) -> None:
        due, pause = self._services.timers_due, 0.001
        while True:
            await due.wait()
            due.clear()
            if self._waiting():
                await self._services.outages.outlast(self._mark)
                pause = 0.001
            self._pass_marks()
            if self._marks:
                await asyncio.sleep(pause)
                pause = min(2 * pause, 0.05)
            self.nudge()

    def _waiting(self) -> bool:
        return any(p.awaits_horizon for p in self._owner.partitions.values() if p not in self._marks)

    def _pass_marks(self) -> None:
        for partition, (offset, time) in list(self._marks.items()):
            if partition.read_offset >= offset:
                partition.move_horizon(time)
            elif self._owner.partitions.get(partition.number) is partition:
                continue
            del self._marks[partition]

    async def _mark(self) -> None:
        time = times.now() - 1
        if time > self._sources_asked + _SOURCES_KNOWN_FOR:
            self._sources = await partitions_of(self._bus, self._router.topics)
            self._sources_asked = time
        await self._until_routed(await self._bus.offsets(self._sources, end=True))
        partitions = {self._owner.place(number): p for number, p in self._owner.partitions.items()}
        for place, end in (await self._bus.offsets(partitions, end=True)).items():
            self._marks.setdefault(partitions[place], (end, time))

    async def _until_routed(self, ends: Mapping[TopicPartition, int]) -> None:
        forwarder, pause = self._router.forwarder, 0.001
        await forwarder.flush()
        while ends := await forwarder.not_reached(ends):
            await asyncio.sleep(pause)
            pause = min(2 * pause, 0.05)
            self._pass_marks()
