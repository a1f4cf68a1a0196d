"""Follows the group's assignment of inbox partitions: claims them, feeds them and lets them go."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import msgspec

from quorumbus.bus.base import BusError, Member, Position, Record, TopicPartition
from quorumbus.events.inputs import decode_input
from quorumbus.runtime.dead_letters import damage_of, dead_letter, origin_of
from quorumbus.runtime.partition import Partition
from quorumbus.runtime.recovery import kafka_memory
from quorumbus.runtime.services import Services
from quorumbus.store.partitions import Fenced, PartitionState, PartitionStore

log = logging.getLogger(__name__)

_LEAVING_SECONDS = 1.0
_VERIFY_SECONDS = 1.0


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
        self._reached: dict[int, int] = {}
        """The last commit of each partition's earlier tenures here, which Kafka may not have been told."""
        self._closed = False
        self._member: Member

    def place(self, number: int) -> TopicPartition:
        return TopicPartition(self._backend.topics.inbox, number)

    async def join(self) -> Member:
        return await self._backend.bus.join(
            self._backend.owners_group, [self._backend.topics.inbox], self._on_assigned, sticky=True
        )

    async def read_inbox(self) -> None:
        followed = time.monotonic()
        while True:
            fetched = await self._services.outages.outlast(self._member.fetch, 1.0)
            for place, records in fetched.items():
                if partition := self.partitions.get(place.partition):
                    self._feed(partition, records)
            if time.monotonic() > followed + 1:
                followed = time.monotonic()
                await self._follow_resets()
            await self._hold_back()
            await self._services.turnstile.wait()  # the next fetch is then a larger one

    async def verify(self) -> None:
        while True:
            commits = {partition: partition.commits for partition in self.partitions.values()}
            await asyncio.sleep(_VERIFY_SECONDS)
            for partition, before in commits.items():
                if partition.commits == before:
                    await self._services.outages.outlast(partition.verify)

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
                state, outbox = await outlast(self._claim, number, store)
                if state.halted:
                    await self._await_recovery(number, store, state.halted)
                else:
                    await self._run(Partition(self._services, number, state, outbox))
                    return
            except Fenced as cause:
                log.info("partition %d must be claimed again: %s", number, cause)
                await asyncio.sleep(0.1)

    async def _claim(self, number: int, store: PartitionStore) -> tuple[PartitionState, list[bytes]]:
        told = await kafka_memory(self._backend, number)
        known = max(int(told.metadata), self._reached.get(number, 0))
        before = await store.state()
        # Kafka vouches for us between reading the token and swapping it, so a pod that slept cannot win.
        await self._member.commit({self.place(number): Position(told.offset, str(known))})
        self._reported.pop(number, None)
        return await store.claim(before.fence, known)

    async def _run(self, partition: Partition) -> None:
        place = self.place(partition.number)
        self.partitions[partition.number] = partition
        self._member.seek(place, partition.read_offset)
        self._member.resume(place)
        self._paused.discard(partition.number)
        try:
            await partition.run()
        finally:
            self._reached[partition.number] = partition.commits
            if self.partitions.get(partition.number) is partition:
                del self.partitions[partition.number]
                self._member.pause(place)

    async def _await_recovery(self, number: int, store: PartitionStore, reason: str) -> None:
        """Going on could settle a trade twice, so only an operator may decide to."""
        log.error(
            "partition %d is stopped, as Redis lost writes (%s); see `quorumbus recover`", number, reason
        )
        self.halted[number] = reason
        try:
            while (await self._services.outages.outlast(store.state)).halted:
                await asyncio.sleep(_VERIFY_SECONDS)
        finally:
            del self.halted[number]

    def _feed(self, partition: Partition, records: Sequence[Record]) -> None:
        """With no await, so that the records are for this very owner, and its offset covers its queue."""
        self._skip_to(partition, records[0].offset)
        handed_over = partition.handed_over[0]
        for record in records:
            if handed_over not in record.headers:
                value = record.value or b""
                try:
                    partition.intake.add_input(decode_input(value), len(value))
                except (msgspec.DecodeError, ValueError, ArithmeticError, RecursionError) as error:
                    reason = damage_of(record) or f"not a message of the inbox: {error}"
                    letter = dead_letter(self._backend.topics.dead_letters, origin_of(record), reason)
                    partition.intake.add_letter(letter, len(value))
        partition.read_offset = records[-1].offset + 1

    async def _follow_resets(self) -> None:
        """Timers wait for the inbox's end, which no record leads to once Kafka has deleted them all."""
        for place, position in (await self._member.positions()).items():
            if partition := self.partitions.get(place.partition):
                self._skip_to(partition, position)

    def _skip_to(self, partition: Partition, offset: int) -> None:
        if offset != partition.read_offset:
            problem = "inbox partition %d goes on at offset %d, since Kafka does not have offset %d"
            log.error(problem, partition.number, offset, partition.read_offset)
            partition.read_offset = offset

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
