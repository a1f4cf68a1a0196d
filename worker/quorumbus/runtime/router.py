"""Reads business events, commands, votes and results, and puts each on its case's inbox partition."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from heapq import merge
from itertools import chain
from operator import attrgetter

from quorumbus import times
from quorumbus.bus.base import BusError, Member, Outgoing, Position, Record, TopicPartition, partitions_of
from quorumbus.events.commands import read_command
from quorumbus.events.incoming import BadEvent, read_record
from quorumbus.events.inputs import AnyInput
from quorumbus.runtime.dead_letters import damage_of, dead_letter, origin_of
from quorumbus.runtime.delivery import to_inbox
from quorumbus.runtime.first_offsets import first_offsets, forget_reached
from quorumbus.runtime.owner import HANDED_OVER, Owner
from quorumbus.runtime.partition import Partition
from quorumbus.runtime.services import Services

_FEW = 4
_COURTESY_SECONDS = 0.005


class Router:
    """A router that reads every partition also hands inputs for its own worker over at once, which saves a
    trip through Kafka. Their inbox records are then marked, so that only a later owner reads them.

    Beside other routers it does not. A case could then start on another event than the inbox has first,
    and a recovery, which replays the inbox, would give its calls other idempotency keys.
    """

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
        self._is_alone = False
        self._assigned: set[TopicPartition] | None = None
        self._member: Member

    @property
    def knows_positions(self) -> bool:
        return self._assigned is not None and len(self.routed) >= len(self._assigned)

    async def choose_start(self, start_from: str | None) -> None:
        self._first_offsets = await first_offsets(self._backend, self._user_topics, start_from)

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

    async def forget_first_offsets(self) -> None:
        """Ends once Kafka's offsets say all that there is to say."""
        while self._first_offsets:
            await asyncio.sleep(1)
            outlast = self._services.outages.outlast
            self._first_offsets = await outlast(forget_reached, self._backend, self._first_offsets)

    def _on_assigned(self, member: Member, places: set[TopicPartition]) -> None:
        self._member, self._assigned = member, places
        self.routed, self._committed, self._inbox_ends = {}, {}, None

    async def _forward(self, fetched: Mapping[TopicPartition, Sequence[Record]]) -> None:
        services, topics = self._services, self._backend.topics
        ends = self._inbox_ends or await self._find_inbox_ends()
        direct: dict[int | None, Partition] = {
            number: partition
            for number, partition in self._owner.partitions.items()
            if self._is_alone
            and (partition.read_offset >= ends[number] or self._handed_to.get(number) is partition)
            and not partition.is_full
        }
        now, firsts = times.now(), self._first_offsets
        outgoing: list[Outgoing] = []
        runs = [
            [record for record in records if record.offset >= firsts[place]] if place in firsts else records
            for place, records in fetched.items()
        ]
        # By time, or after an outage a vote could overtake the event that opens its task.
        is_mixed = len(runs) > 1 and any(place.topic in self._kinds for place in fetched)
        for record in merge(*runs, key=attrgetter("timestamp")) if is_mixed else chain(*runs):
            for message, entry in self._route(record, now, outgoing):
                outgoing.append(entry)
                if partition := direct.get(entry.partition):
                    entry.headers = [(HANDED_OVER, partition.session)]
                    partition.submit(message, len(record.value or b"") + 1)
        services.counts["records"] += sum(map(len, runs))
        if 0 < len(outgoing) <= _FEW and (partition := direct.get(outgoing[0].partition)):
            await _let_finish(partition)
        for place, end in (await services.outages.outlast(services.delivery.send, outgoing)).items():
            if place.topic == topics.inbox:
                ends[place.partition] = end
                self._handed_to[place.partition] = direct.get(place.partition)

    async def _find_inbox_ends(self) -> dict[int, int]:
        assigned = self._assigned
        places = [self._owner.place(number) for number in range(self._services.partitions)]
        found = await self._services.outages.outlast(self._backend.bus.offsets, places, end=True)
        ends = {place.partition: end for place, end in found.items()}
        sources = await self._services.outages.outlast(partitions_of, self._backend.bus, self.topics)
        self._handed_to, self._is_alone = {}, assigned == set(sources) and assigned is self._assigned
        if assigned is self._assigned:  # else they may be from before another router's last records
            self._inbox_ends = ends
        return ends

    def _route(self, record: Record, now: int, outgoing: list[Outgoing]) -> list[tuple[AnyInput, Outgoing]]:
        services, topics, origin = self._services, self._backend.topics, origin_of(record)
        time = record.timestamp if 0 < record.timestamp < now else now
        routed: list[tuple[AnyInput, Outgoing]] = []
        messages: Sequence[AnyInput]
        problems: list[str]
        try:
            if damage := damage_of(record):
                raise BadEvent(damage)
            event = read_record(record.value, record.headers)
            if kind := self._kinds.get(record.topic):
                command = read_command(event, kind, time, origin)
                if "/" in command.definition:  # it would read as another definition and a longer key
                    raise BadEvent(f"no definition can be named {command.definition!r}")
                messages, problems = [command], []
            else:
                messages, problems = services.deployment.catalog.route(event, time, origin)
            if services.handlers.tracing:
                services.handlers.tracing.received(event, messages, record.topic)
            routed = [(message, to_inbox(message, topics, services.partitions)) for message in messages]
        except BadEvent as error:
            problems = [str(error)]
        except Exception as error:  # whatever a record holds, its partition must move on
            problems = [f"it could not be read: {error!r}"]
        if problems:
            services.counts["dead_letters"] += 1
            outgoing.append(dead_letter(topics.dead_letters, origin, "; ".join(problems)))
        elif not routed:
            services.counts["unmatched_events"] += 1
        return routed


async def _let_finish(partition: Partition) -> None:
    """On a quiet system, a case is waiting for its owner's work, and nobody for the inbox's copy."""
    done = asyncio.Event()
    partition.on_idle = done.set
    alarm = asyncio.get_running_loop().call_later(_COURTESY_SECONDS, done.set)
    try:
        await done.wait()
    finally:
        partition.on_idle = None
        alarm.cancel()
