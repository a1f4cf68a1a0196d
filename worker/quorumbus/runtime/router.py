"""Reads business events, commands, votes and results, and puts each on its case's inbox partition."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress

from quorumbus import times
from quorumbus.bus.base import BusError, Member, Outgoing, Position, Record, TopicPartition, partitions_of
from quorumbus.errors import SetupError
from quorumbus.events.commands import read_command
from quorumbus.events.incoming import BadEvent, read_record
from quorumbus.events.inputs import AnyInput
from quorumbus.runtime.dead_letters import dead_letter, origin_of
from quorumbus.runtime.owner import HANDED_OVER, Owner
from quorumbus.runtime.partition import Partition
from quorumbus.runtime.relay import to_inbox
from quorumbus.runtime.services import Services


class Router:
    """An input for a partition of this same worker is also handed over at once, which saves a trip
    through Kafka. Its inbox record is then marked, so that only a later owner reads it."""

    def __init__(self, services: Services, owner: Owner, user_topics: Sequence[str]) -> None:
        topics = services.backend.topics
        self._kinds = topics.command_kinds
        self.topics = [*user_topics, *self._kinds]
        self.routed: dict[TopicPartition, int] = {}
        """For each assigned partition, the offset before which every record is in the inbox."""
        self._services = services
        self._backend = services.backend
        self._owner = owner
        self._user_topics = user_topics
        self._first_offsets: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, int] = {}
        self._inbox_ends: dict[int, int] | None = None
        """An owner must have read this far before a hand-over, or that could overtake an earlier input."""
        self._handed_to: dict[int, Partition | None] = {}
        """Unless it is the very owner that was handed the last records too."""
        self._assigned: set[TopicPartition] | None = None
        self._member: Member

    @property
    def knows_positions(self) -> bool:
        return self._assigned is not None and len(self.routed) >= len(self._assigned)

    async def choose_start(self, start_from: str | None) -> None:
        bus = self._backend.bus
        known = {place.topic for place in await bus.committed(self._backend.routers_group)}
        places = await partitions_of(bus, [topic for topic in self._user_topics if topic not in known])
        firsts, ends = await bus.offsets(places, end=False), await bus.offsets(places, end=True)
        holding = sorted({place.topic for place in places if ends[place] > firsts[place]})
        if holding and start_from is None:
            raise SetupError(
                f"{', '.join(holding)} already holds records that no worker has read; "
                "give --start-from earliest to act on them, or --start-from latest to skip them"
            )
        self._first_offsets = ends if start_from == "latest" else firsts

    async def join(self) -> Member:
        return await self._backend.bus.join(
            self._backend.routers_group, self.topics, self._on_assigned, sticky=False
        )

    async def run(self) -> None:
        outlast, deployment = self._services.outages.outlast, self._services.deployment
        while True:
            fetched = await outlast(self._member.fetch, 1.0 if self.knows_positions else 0.02)
            routed, positions = self.routed, await self._member.positions()
            for place, first in self._first_offsets.items():
                if positions.get(place, first) < first:
                    self._member.seek(place, first)
                    positions[place] = first
            if fetched:
                if deployment.is_stale:
                    await outlast(deployment.refresh)
                await self._forward(fetched)
            routed.update(positions)  # after a rebalance meanwhile, this is a dict that nobody reads

    async def commit(self) -> None:
        moved = {
            place: offset for place, offset in self.routed.items() if self._committed.get(place) != offset
        }
        if moved:
            with suppress(BusError):  # a rebalance: the next reader repeats some records, and cases drop them
                await self._member.commit({place: Position(offset) for place, offset in moved.items()})
                self._committed |= moved

    def _on_assigned(self, member: Member, places: set[TopicPartition]) -> None:
        self._member, self._assigned = member, places
        self.routed, self._committed, self._inbox_ends = {}, {}, None

    async def _forward(self, fetched: Mapping[TopicPartition, Sequence[Record]]) -> None:
        services, topics, bus = self._services, self._backend.topics, self._backend.bus
        if self._inbox_ends is None:
            places = [self._owner.place(number) for number in range(services.partitions)]
            found = await services.outages.outlast(bus.offsets, places, end=True)
            self._handed_to = {}
            self._inbox_ends = {place.partition: end for place, end in found.items()}
        ends = self._inbox_ends
        direct: dict[int | None, Partition] = {
            number: partition
            for number, partition in self._owner.partitions.items()
            if (partition.read_offset >= ends[number] or self._handed_to.get(number) is partition)
            and not partition.is_full
        }
        now = times.now()
        outgoing: list[Outgoing] = []
        for place, records in fetched.items():
            kind, first = self._kinds.get(place.topic), self._first_offsets.get(place, 0)
            for record in records:
                for message in self._route(record, kind, now, outgoing) if record.offset >= first else ():
                    outgoing.append(entry := to_inbox(message, topics, services.partitions))
                    if partition := direct.get(entry.partition):
                        entry.headers = [(HANDED_OVER, partition.session)]
                        partition.submit(message, len(record.value or b"") + 1)
            services.counts["records"] += len(records)
        await asyncio.sleep(0)  # the owners first: their commits are what a case is waiting for
        for place, end in (await services.outages.outlast(bus.send, outgoing)).items():
            if place.topic == topics.inbox:
                ends[place.partition] = end
                self._handed_to[place.partition] = direct.get(place.partition)

    def _route(
        self, record: Record, kind: str | None, now: int, outgoing: list[Outgoing]
    ) -> Sequence[AnyInput]:
        origin = origin_of(record)
        time = record.timestamp if 0 < record.timestamp < now else now
        messages: Sequence[AnyInput] = ()
        try:
            event = read_record(record.value, record.headers)
            if kind:
                messages, problems = [read_command(event, kind, time, origin)], list[str]()
            else:
                messages, problems = self._services.deployment.catalog.route(event, time, origin)
            if tracing := self._services.handlers.tracing:
                tracing.received(event, messages, record.topic)
        except BadEvent as error:
            problems = [str(error)]
        except Exception as error:  # whatever a record holds, its partition must move on
            problems = [f"it could not be read: {error!r}"]
        if problems:
            self._services.counts["dead_letters"] += 1
            outgoing.append(dead_letter(self._backend.topics.dead_letters, origin, "; ".join(problems)))
        elif not messages:
            self._services.counts["unmatched_events"] += 1
        return messages
