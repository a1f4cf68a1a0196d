"""Follows the group's assignment of inbox partitions: claims them, feeds them and lets them go."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import msgspec

from quorumbus.bus.base import BusError, Member, Position, Record, TopicPartition
from quorumbus.events.inputs import decode_input
from quorumbus.runtime.dead_letters import dead_letter, origin_of
from quorumbus.runtime.partition import Partition
from quorumbus.runtime.services import Services
from quorumbus.store.partitions import Fenced, LostWrites, PartitionStore

log = logging.getLogger(__name__)

HANDED_OVER = "quorumbus_session"
_LEAVING_SECONDS = 1.0


class Owner:
    def __init__(self, services: Services, tasks: asyncio.TaskGroup) -> None:
        self.partitions: dict[int, Partition] = {}
        self.halted: dict[int, str] = {}
        self.assigned: set[int] | None = None
        self._services = services
        self._backend = services.backend
        self._tasks = tasks
        self._tenures: dict[int, asyncio.Task[None]] = {}
        self._paused: set[int] = set()
        self._reported: dict[int, int] = {}
        self._closed = False
        self._member: Member

    def place(self, number: int) -> TopicPartition:
        return TopicPartition(self._backend.topics.inbox, number)

    async def join(self) -> Member:
        return await self._backend.bus.join(
            self._backend.owners_group, [self._backend.topics.inbox], self._on_assigned, sticky=True
        )

    async def read_inbox(self) -> None:
        while True:
            fetched = await self._services.outages.outlast(self._member.fetch, 1.0)
            for place, records in fetched.items():
                if partition := self.partitions.get(place.partition):
                    await self._feed(partition, records)
            await self._hold_back()

    async def keep_up(self) -> None:
        """Called a few times a second. Kafka's offsets serve lag tools, and expose a Redis that went back."""
        positions, numbers = {}, {}
        for number, partition in self.partitions.items():
            partition.flush()
            if number in self._paused and not partition.is_full:
                self._paused.discard(number)
                self._member.resume(self.place(number))
            if self._reported.get(number) != partition.commits:
                positions[self.place(number)] = Position(partition.stored_offset, str(partition.commits))
                numbers[number] = partition.commits
        if positions:
            self._reported |= numbers
            try:
                await self._member.commit(positions)
            except BusError:
                self._reported.clear()  # a rebalance is under way

    async def release_all(self) -> None:
        self.close()
        for number in list(self._tenures):
            self._release(number)
        if self._tenures:
            await asyncio.wait(list(self._tenures.values()))

    def _on_assigned(self, member: Member, places: set[TopicPartition]) -> None:
        self._member = member
        self._paused.clear()
        self.assigned = {place.partition for place in places if place.partition < self._services.partitions}
        for number in self._tenures.keys() - self.assigned:
            self._release(number)
        for place in places:
            if partition := self.partitions.get(place.partition):
                member.seek(place, partition.read_offset)
                partition.flush(always=True)  # fails if another owner had it in between
            else:
                member.pause(place)
        self._take_up()

    def _take_up(self) -> None:
        """A partition that comes back while its last tenure is still ending waits for that end."""
        for number in () if self._closed else (self.assigned or set()) - self._tenures.keys():
            self._tenures[number] = self._tasks.create_task(self._hold(number))
            self._tenures[number].add_done_callback(partial(self._on_tenure_end, number))

    def _on_tenure_end(self, number: int, tenure: asyncio.Task[None]) -> None:
        del self._tenures[number]
        if tenure.cancelled() or tenure.exception() is None:
            self._take_up()

    def close(self) -> None:
        """Takes no partition up any more."""
        self._closed = True

    def _release(self, number: int) -> None:
        tenure = self._tenures[number]
        if partition := self.partitions.pop(number, None):
            partition.leave()
            asyncio.get_running_loop().call_later(_LEAVING_SECONDS, tenure.cancel)
        else:
            tenure.cancel()

    async def _hold(self, number: int) -> None:
        """Runs a partition for as long as it is assigned, claiming it anew whenever it is fenced."""
        store, outlast = self._backend.store(number), self._services.outages.outlast
        while number in (self.assigned or ()) and not self._closed:
            try:
                partition = await outlast(self._claim, number, store)
                await self._run(partition)
                return
            except Fenced:
                log.info("partition %d was fenced", number)
                await asyncio.sleep(0.1)
            except LostWrites as error:
                await self._halt(number, store, str(error))

    async def _claim(self, number: int, store: PartitionStore) -> Partition:
        place = self.place(number)
        told = (await self._backend.bus.committed(self._backend.owners_group)).get(place, Position(0))
        before = await store.state()
        # Kafka vouches for us between reading the token and swapping it, so a pod that slept cannot win.
        await self._member.commit({place: told})
        state, outbox = await store.claim(before.fence)
        if state.halted or state.commits < int(told.metadata or 0):
            raise LostWrites(
                state.halted or f"Redis has commit {state.commits}, and Kafka saw {told.metadata}"
            )
        return Partition(self._services, number, state, outbox)

    async def _run(self, partition: Partition) -> None:
        place = self.place(partition.number)
        self.partitions[partition.number] = partition
        self._member.seek(place, partition.read_offset)
        self._member.resume(place)
        try:
            await partition.run()
        finally:
            if self.partitions.get(partition.number) is partition:
                del self.partitions[partition.number]
                self._member.pause(place)

    async def _halt(self, number: int, store: PartitionStore, reason: str) -> None:
        """Going on could settle a trade twice, so only an operator may decide to."""
        outlast = self._services.outages.outlast
        log.error(
            "partition %d is stopped, as Redis lost writes (%s); see `quorumbus recover`", number, reason
        )
        self.halted[number] = reason
        try:
            await outlast(store.halt, reason)
            while (await outlast(store.state)).halted:
                await asyncio.sleep(1)
        finally:
            del self.halted[number]

    async def _feed(self, partition: Partition, records: Sequence[Record]) -> None:
        handed_over = (HANDED_OVER, partition.session)
        unreadable = []
        for record in records:
            if handed_over not in record.headers:
                try:
                    partition.submit(decode_input(record.value or b""), len(record.value or b""))
                except (msgspec.DecodeError, ValueError, RecursionError) as error:
                    reason = f"not a message of the inbox: {error}"
                    unreadable.append(
                        dead_letter(self._backend.topics.dead_letters, origin_of(record), reason)
                    )
        if unreadable:
            await self._services.outages.outlast(self._backend.bus.send, unreadable)
        partition.read_offset = records[-1].offset + 1

    async def _hold_back(self) -> None:
        """Waits a moment for full partitions, and pauses those that stay full, so that the others go on."""

        def full() -> list[int]:
            return [
                number for number, p in self.partitions.items() if p.is_full and number not in self._paused
            ]

        if full():
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    while full():
                        self._services.room.clear()
                        await self._services.room.wait()
            for number in full():
                self._paused.add(number)
                self._member.pause(self.place(number))
