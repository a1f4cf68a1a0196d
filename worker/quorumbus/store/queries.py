"""Reads cases for people and tools. It writes nothing, and no list costs more as cases pile up."""

import asyncio
import base64
import heapq
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from redis.asyncio import Redis

from quorumbus import times, values
from quorumbus.engine.case import HEADER, OPEN_STATUSES, Case, read_header
from quorumbus.engine.plan import Plan
from quorumbus.engine.records import Header
from quorumbus.engine.states import CANCELLED, COMPLETED, FAULTED, RUNNING
from quorumbus.errors import SetupError
from quorumbus.store.keys import PartitionKeys, case_id
from quorumbus.store.partitions import PartitionStore, script
from quorumbus.store.registry import Registry

STATUSES = (*OPEN_STATUSES, COMPLETED, FAULTED, CANCELLED)
STATES = (RUNNING, *STATUSES)


class NotFound(SetupError):
    """No such definition, version or case."""


@dataclass(frozen=True)
class Selection:
    """A case's time is its start while it is open, and its end afterwards. Both bounds are inclusive."""

    definition: str | None = None
    states: Sequence[str] = ()
    """Any of STATUSES, or RUNNING for the three open ones; all if there are none."""
    since: int = 0
    until: int | None = None
    oldest_first: bool = False

    @classmethod
    def by_age(
        cls,
        definition: str | None,
        states: Sequence[str],
        older: int | None,
        newer: int | None,
        oldest_first: bool,
    ) -> "Selection":
        if unknown := {state.upper() for state in states} - set(STATES):
            raise SetupError(f"{min(unknown)!r} is not a state; use {', '.join(STATES)}")
        now = times.now()
        since, until = 0 if newer is None else now - newer, None if older is None else now - older
        return cls(definition or None, [state.upper() for state in states], since, until, oldest_first)

    @property
    def highest(self) -> int | str:
        return "+inf" if self.until is None else self.until

    def lowest(self, plan: Plan, status: str) -> int:
        """An index is trimmed only when a case enters it, so it may name some past their retention."""
        return max(self.since, 0 if status in OPEN_STATUSES else times.now() - plan.retention)

    @property
    def statuses(self) -> list[str]:
        asked = {*self.states, *(OPEN_STATUSES if RUNNING in self.states else ())}
        return [status for status in STATUSES if status in asked or not asked]


class Listed(NamedTuple):
    header: Header
    status: str


class Found(NamedTuple):
    plan: Plan
    case: Case
    revision: int


class _Index(NamedTuple):
    key: str
    status: str
    lowest: int


class _Entry(NamedTuple):
    time: int
    id: bytes
    partition: int
    status: str


class Queries:
    def __init__(self, client: Redis, prefix: str, registry: Registry | None = None) -> None:
        self.registry = registry or Registry(client, prefix)
        self._client: Any = client
        self._prefix = prefix
        self._page = self._client.register_script(script("page"))

    async def plans(self, definition: str | None = None) -> list[Plan]:
        """Every version that was ever deployed."""
        plans = await self.registry.readable(await self.registry.versions())
        named = [plan for plan in plans if definition in (None, plan.name)]
        if definition is not None and not named:
            known = ", ".join(sorted({plan.name for plan in plans})) or "none"
            raise NotFound(f"no definition {definition!r} was deployed under {self._prefix}; it has {known}")
        return named

    async def version(self, version: str) -> Plan:
        if version not in await self.registry.versions():
            raise NotFound(f"no definition with the hash {version!r} was deployed")
        return await self.registry.plan(version)

    async def case(self, definition: str, key: str) -> Found:
        """With the version that it started with. Raises NotFound."""
        identifier = case_id(definition, key)
        partition, _ = await self.locate(definition, key)
        for stored in await self._store(partition).load([identifier]):
            return Found(await self.registry.plan(stored.case.header.version), stored.case, stored.revision)
        raise _no_case(definition, key)

    async def locate(self, definition: str, key: str) -> tuple[int, int]:
        """A case's partition, and its revision, which grows with each change. Raises NotFound."""
        for _, partition, revision in await self._locate([definition] if "/" not in definition else [], key):
            return partition, revision
        await self.plans(definition)
        raise _no_case(definition, key)

    async def with_key(self, key: str, selection: Selection) -> list[Listed]:
        """The selected cases with this key, one for each definition at most."""
        names = sorted({plan.name for plan in await self.plans(selection.definition)})
        listed = []
        for name, _, _ in await self._locate(names, key):
            plan, case, _ = await self.case(name, key)
            status, time = case.status(), case.header.ended or case.header.started
            is_in_time = selection.lowest(plan, status) <= time <= float(selection.highest)
            if status in selection.statuses and is_in_time:
                listed.append(Listed(case.header, status))
        return listed

    async def cases(
        self, selection: Selection, size: int, cursor: str | None = None
    ) -> tuple[list[Listed], str | None]:
        """A page, and the cursor of the next if there is one."""
        plans, partitions = await self.plans(selection.definition), await self._partitions()
        indexes = [
            [
                _Index(keys.index(plan.version, status), status, selection.lowest(plan, status))
                for plan in plans
                for status in selection.statuses
            ]
            for keys in partitions
        ]
        entries, cursor = await self._entries(indexes, selection, size, cursor)
        pipeline = self._client.pipeline(transaction=False)
        for entry in entries:
            pipeline.hget(partitions[entry.partition].cases + entry.id.decode(), HEADER)
        listed = []
        for entry, text in zip(entries, await pipeline.execute(), strict=True):
            header = read_header(text) if text else None
            # One that has ended or been reopened between the two reads now belongs elsewhere.
            if header and header.state == (RUNNING if entry.status in OPEN_STATUSES else entry.status):
                listed.append(Listed(header, entry.status))
        return listed, cursor

    async def each_case(self, selection: Selection, page_size: int = 500) -> AsyncIterator[Listed]:
        cursor = None
        while True:
            page, cursor = await self.cases(selection, page_size, cursor)
            for listed in page:
                yield listed
            if cursor is None:
                return

    async def counts(self, selection: Selection) -> Mapping[str, Counter[str]]:
        """For each definition, how many cases have each status."""
        indexes = [
            (plan, status) for plan in await self.plans(selection.definition) for status in selection.statuses
        ]
        partitions = await self._partitions()
        pipeline = self._client.pipeline(transaction=False)
        for plan, status in indexes:
            for keys in partitions:
                pipeline.zcount(
                    keys.index(plan.version, status), selection.lowest(plan, status), selection.highest
                )
        sizes = iter(await pipeline.execute())
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for plan, status in indexes:
            counts[plan.name][status] += sum(next(sizes) for _ in partitions)
        return dict(counts)

    async def awaiting_votes(self, size: int, cursor: str | None = None) -> tuple[list[Case], str | None]:
        """A page of the cases with open ballots, the longest wait first."""
        indexes = [[_Index(keys.ballots, "", 0)] for keys in await self._partitions()]
        entries, cursor = await self._entries(indexes, Selection(oldest_first=True), size, cursor)
        cases = {
            stored.id: stored.case
            for partition in {entry.partition for entry in entries}
            for stored in await self._store(partition).load(
                [entry.id.decode() for entry in entries if entry.partition == partition]
            )
        }
        found = (cases.get(entry.id.decode()) for entry in entries)
        return [case for case in found if case], cursor

    async def cases_with_ballots(self) -> int:
        pipeline = self._client.pipeline(transaction=False)
        for keys in await self._partitions():
            pipeline.zcard(keys.ballots)
        return sum(await pipeline.execute())

    async def _locate(self, definitions: Sequence[str], key: str) -> list[tuple[str, int, int]]:
        partitions = await self._partitions()
        places = [(name, number) for name in definitions for number in range(len(partitions))]
        pipeline = self._client.pipeline(transaction=False)
        for name, number in places:
            pipeline.hget(partitions[number].cases + case_id(name, key), "#")
        found = zip(places, await pipeline.execute(), strict=True)
        return [(name, number, int(revision)) for (name, number), revision in found if revision]

    async def _entries(
        self, indexes: list[list[_Index]], selection: Selection, size: int, cursor: str | None
    ) -> tuple[list[_Entry], str | None]:
        arguments = [size + 1, int(selection.oldest_first), *_position(cursor), selection.highest]

        async def read(partition: int, own: list[_Index]) -> Iterable[_Entry]:
            pages = await self._page([i.key for i in own], [*arguments, *(i.lowest for i in own)])
            return (
                _Entry(int(float(score)), member, partition, index.status)
                for index, flat in zip(own, pages, strict=True)
                for member, score in zip(flat[::2], flat[1::2], strict=True)
            )

        found = await asyncio.gather(*(read(number, own) for number, own in enumerate(indexes) if own))
        pick = heapq.nsmallest if selection.oldest_first else heapq.nlargest
        entries = pick(size + 1, (entry for partition in found for entry in partition))
        return entries[:size], _cursor(entries[size - 1]) if len(entries) > size else None

    async def _partitions(self) -> list[PartitionKeys]:
        return [PartitionKeys(self._prefix, n) for n in range(await self.registry.partitions() or 0)]

    def _store(self, partition: int) -> PartitionStore:
        return PartitionStore(self._client, self._prefix, partition)


def _no_case(definition: str, key: str) -> NotFound:
    return NotFound(f"{definition} has no case {key!r}: it has not started, or is past its retention")


def _cursor(entry: _Entry) -> str:
    return base64.urlsafe_b64encode(values.encode([entry.time, entry.id.decode()])).decode()


def _position(cursor: str | None) -> tuple[int | str, str]:
    if not cursor:
        return "", ""
    try:
        time, identifier = values.parse(base64.urlsafe_b64decode(cursor))
        return int(time), str(identifier)
    except (ValueError, TypeError, OverflowError):
        raise SetupError("the cursor is not one that an earlier page gave") from None
