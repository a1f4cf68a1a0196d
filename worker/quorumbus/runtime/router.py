"""Reads business events, commands, votes and results, and puts each on its case's inbox partition."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from heapq import merge
from itertools import chain
from operator import attrgetter

from quorumbus import times, values
from quorumbus.bus.base import BusError, Member, Outgoing, Position, Record, TopicPartition
from quorumbus.events.commands import read_command
from quorumbus.events.incoming import BadEvent, read_record
from quorumbus.events.inputs import AnyInput
from quorumbus.runtime.dead_letters import damage_of, dead_letter, origin_of
from quorumbus.runtime.delivery import to_inbox
from quorumbus.runtime.first_offsets import first_offsets, forget_reached
from quorumbus.runtime.forwarder import Forwarder
from quorumbus.runtime.owner import Owner
from quorumbus.runtime.seeds import Seeds
from quorumbus.runtime.services import Services


class Router:
    def __init__(self, services: Services, owner: Owner, user_topics: Sequence[str]) -> None:
        self._kinds = services.backend.topics.command_kinds
        self.topics = [*user_topics, *self._kinds]
        self.forwarder = Forwarder(services, owner, self.topics)
        self._seeds = Seeds(services, self.forwarder)
        self._services = services
        self._backend = services.backend
        self._user_topics = user_topics
        self._first_offsets: dict[TopicPartition, int] = {}
        self._committed: dict[TopicPartition, int] = {}
        self._member: Member

    @property
    def routed(self) -> dict[TopicPartition, int]:
        return self.forwarder.routed

    @property
    def knows_positions(self) -> bool:
        assigned = self.forwarder.assigned
        return assigned is not None and len(self.routed) >= len(assigned)

    async def choose_start(self, start_from: str | None) -> None:
        self._first_offsets = await first_offsets(self._backend, self._user_topics, start_from)

    async def join(self) -> Member:
        return await self._backend.bus.join(
            self._backend.routers_group, self.topics, self._on_assigned, sticky=False
        )

    async def run(self) -> None:
        outlast, forwarder = self._services.outages.outlast, self.forwarder
        while True:
            fetched = await outlast(self._member.fetch, 1.0 if self.knows_positions else 0.02)
            assigned, positions = forwarder.assigned, await self._member.positions()
            for place, first in self._first_offsets.items():
                if positions.get(place, first) < first:
                    self._member.seek(place, first)
                    positions[place] = first
            is_awaited = bool(fetched) and await self._forward(fetched)
            if assigned is forwarder.assigned:
                forwarder.reach(positions)
            if is_awaited or forwarder.is_full:
                await forwarder.flush()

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
        self._member, self._committed = member, {}
        self.forwarder.reassign(places)

    async def _forward(self, fetched: Mapping[TopicPartition, Sequence[Record]]) -> bool:
        """Whether any input has to reach its owner through the inbox."""
        services, outlast = self._services, self._services.outages.outlast
        if services.deployment.is_stale:
            await outlast(services.deployment.refresh)
        now, letters = times.now(), list[Outgoing]()
        records = self._in_order(fetched)
        routed = [pair for record in records for pair in self._route(record, now, letters)]
        if await outlast(self._seeds.is_taking_over):
            await outlast(self._seeds.write_on, [message for message, _ in routed])
            for message, entry in routed:
                if message.known:
                    entry.values = [values.encode(message)]
        is_awaited = await self.forwarder.take(routed, letters)
        services.counts["records"] += len(records)
        return is_awaited

    def _in_order(self, fetched: Mapping[TopicPartition, Sequence[Record]]) -> list[Record]:
        firsts = self._first_offsets
        runs = [
            [record for record in records if record.offset >= firsts[place]] if place in firsts else records
            for place, records in fetched.items()
        ]
        # By time, or after an outage a vote could overtake the event that opens its task.
        is_mixed = len(runs) > 1 and any(place.topic in self._kinds for place in fetched)
        return list(merge(*runs, key=attrgetter("timestamp")) if is_mixed else chain(*runs))

    def _route(self, record: Record, now: int, letters: list[Outgoing]) -> list[tuple[AnyInput, Outgoing]]:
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
            letters.append(dead_letter(topics.dead_letters, origin, "; ".join(problems)))
        elif not routed:
            services.counts["unmatched_events"] += 1
        return routed
