"""One partition's cases, timers and outbox in Redis."""

from __future__ import annotations

import secrets
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from redis.asyncio import Redis

from quorumbus import values
from quorumbus.engine.case import HEADER, Case, UnknownFormat, read_header
from quorumbus.engine.records import Header
from quorumbus.store.keys import PartitionKeys

REPLACES = -1
_GRACE = 3_600_000  # an ended case outlives its retention, so that it cannot expire under a turn
_ERA = 2**32  # commit numbers leap at a recovery, past any that an owner from before it can hold


class Fenced(Exception):
    """Another owner has the partition, or Redis is not as this one left it. Only a new claim can tell."""


class Conflict(Fenced):
    """A case's revision is not the one that the batch was decided on. Nothing was written."""


@dataclass(frozen=True)
class PartitionState:
    fence: str = ""
    """The owner's token. It is random, since a counter would repeat after lost writes."""
    commits: int = 0
    offset: int = 0
    """The next inbox offset to apply."""
    epoch: str = ""
    halted: str = ""
    """Why it must not run until it is recovered."""
    released: bool = True
    """Whether its last owner left in good order."""

    @classmethod
    def of(cls, stored: dict[bytes, bytes]) -> PartitionState:
        fields = {name.decode(): value.decode() for name, value in stored.items()}
        commits, offset = (int(fields.get(name, 0)) for name in ("commits", "offset"))
        fence, epoch, halted = (fields.get(name, "") for name in ("fence", "epoch", "halted"))
        return cls(fence, commits, offset, epoch, halted, fields.get("released") != "0")


class StoredCase:
    """A case, and what Redis holds of it."""

    __slots__ = (
        "ballot",
        "cached_weight",
        "case",
        "ended",
        "ends_now",
        "id",
        "index",
        "revision",
        "timer",
        "weight",
    )

    def __init__(self, identifier: str, case: Case, revision: int = 0) -> None:
        self.id = identifier
        self.case = case
        self.revision = revision
        self.index: tuple[str, str] | None = None
        self.timer: int | None = None
        self.ended: int | None = None
        self.ends_now = False
        """Whether its last commit ended it."""
        self.ballot: int | None = None
        """When its oldest open ballot was opened."""
        self.weight = 0
        """At least the bytes that it takes in Redis."""
        self.cached_weight = 0
        """As much of that as the cache has counted."""


class Batch:
    """The changes of several cases, laid out for commit.lua."""

    def __init__(self, keys: PartitionKeys, now: int) -> None:
        self.keys = [keys.partition, keys.outbox, keys.timers, keys.ballots]
        self.cases: list[tuple[Any, ...]] = []
        self.ended_indexes: dict[int, tuple[int, str, str]] = {}
        self.ballots: list[tuple[str, str]] = []
        self.retimed: list[tuple[str, str]] = []
        self.lines: list[bytes] = []
        self.document = self.values = b""
        self.sendings = 0
        self._names = keys
        self._now = now
        self._positions: dict[tuple[str, str] | None, int] = {None: 0}

    def add(self, stored: StoredCase, retention: int) -> None:
        """Takes the case's changes, and from here on regards them as stored."""
        case, header = stored.case, stored.case.header
        fields, lines = case.take_changes()
        self.lines.append(lines)
        stored.weight += len(lines)
        earliest = case.next_timer() if case.timers else None
        due = earliest[0] if earliest else None
        timer = "" if due == stored.timer else "none" if due is None else str(due)
        index = (header.version, case.status())
        leaves = enters = 0
        keep_for = ""
        if index != stored.index or header.ended != stored.ended:
            leaves, enters = self._position(stored.index), self._position(index)
            if header.ended is not None:
                keep_for = str(retention + _GRACE)
                self.ended_indexes[enters] = (enters, str(self._now - retention), keep_for)
            elif stored.ended is not None:
                keep_for = "ever"
        if case.ballots and (opened := _oldest_ballot(case)) != stored.ballot:
            self.ballots.append((stored.id, "none" if opened is None else str(opened)))
            stored.ballot = opened
        self.keys.append(self._names.cases + stored.id)
        since = str(header.ended or header.started)
        self.cases.append(
            (
                len(self.keys),
                stored.id,
                stored.revision,
                fields,
                timer,
                leaves,
                enters,
                since,
                keep_for,
            )
        )
        stored.revision = max(stored.revision, 0) + 1
        stored.ends_now = header.ended is not None and header.ended != stored.ended
        stored.timer, stored.index, stored.ended = due, index, header.ended

    def retime(self, identifier: str, due: int | None) -> None:
        """Moves or removes the timer of a case that is not in the batch."""
        self.retimed.append((identifier, "none" if due is None else str(due)))

    def seal(self) -> int:
        """Gives its size."""
        parts = {"cases": self.cases, "ballots": self.ballots, "retimed": self.retimed}
        self.document = values.encode(parts | {"ended_indexes": list(self.ended_indexes.values())})
        self.values = b"".join(self.lines)
        return len(self.document) + len(self.values)

    def _position(self, index: tuple[str, str] | None) -> int:
        if index is not None and index not in self._positions:
            self.keys.append(self._names.index(*index))
            self._positions[index] = len(self.keys)
        return self._positions[index]


class PartitionStore:
    def __init__(self, client: Redis, prefix: str, partition: int) -> None:
        self.keys = PartitionKeys(prefix, partition)
        self._client: Any = client
        self._claim, self._commit, self._load, self._recover = (
            client.register_script(script(name)) for name in ("claim", "commit", "load", "recover")
        )

    async def state(self) -> PartitionState:
        return PartitionState.of(await self._client.hgetall(self.keys.partition))

    async def claim(self, seen_fence: str, known_commits: int = 0) -> tuple[PartitionState, list[bytes]]:
        """Gives the partition's state under the new fencing token, and its unpublished outbox entries."""
        keys = [self.keys.partition, self.keys.outbox]
        reply = await self._claim(keys, [seen_fence, secrets.token_hex(8), known_commits])
        if reply is None:
            raise Fenced("claimed by another")
        return PartitionState.of(_pairs(reply[0])), reply[1]

    async def commit(
        self, batch: Batch, fence: str, number: int, offset: int, published: int, entry: bytes, leaving: bool
    ) -> None:
        """Takes a sealed batch. Safe to call again with the same arguments when its outcome is unknown."""
        batch.sendings += 1
        reply = await self._commit(
            batch.keys, [fence, number, offset, published, entry, int(leaving), batch.document, batch.values]
        )
        if reply != b"ok":
            raise (Conflict if reply == b"conflict" else Fenced)(reply.decode())

    async def load(self, identifiers: Sequence[str]) -> list[StoredCase]:
        """Those of the cases that exist."""
        reply = await self._load([self.keys.cases + identifier for identifier in identifiers])
        return [_stored_case(identifiers[position - 1], flat) for position, flat in _pairs(reply).items()]

    async def earliest_timers(self, count: int) -> list[tuple[str, int]]:
        found = await self._client.zrange(self.keys.timers, 0, count - 1, withscores=True)
        return [(member.decode(), int(due)) for member, due in found]

    async def with_status(self, versions: Iterable[str], status: str) -> list[str]:
        return [
            member.decode()
            for version in versions
            for member in await self._client.zrange(self.keys.index(version, status), 0, -1)
        ]

    async def recover(self, seen_commits: int, known_commits: int) -> bool:
        """Lifts a halt, under a fresh epoch. False if the partition has moved on from `seen_commits`."""
        commits = (max(seen_commits, known_commits) // _ERA + 1) * _ERA
        epoch = f"r{secrets.token_hex(4)}"
        return bool(await self._recover([self.keys.partition], [seen_commits, commits, epoch]))


async def headers_of(
    client: Redis, prefix: str, cases: Collection[tuple[int, str]]
) -> dict[tuple[int, str], Header]:
    """Of those cases, each named by partition and id, that exist and can be read."""
    pipeline = client.pipeline(transaction=False)
    for partition, identifier in cases:
        pipeline.hget(PartitionKeys(prefix, partition).cases + identifier, HEADER)
    headers = {}
    for case, text in zip(cases, await pipeline.execute(), strict=True):
        if text:
            with suppress(UnknownFormat, ValueError, LookupError, TypeError):
                headers[case] = read_header(text)
    return headers


def _stored_case(identifier: str, flat: list[bytes]) -> StoredCase:
    fields = {name.decode(): value for name, value in _pairs(flat).items()}
    revision = int(fields.pop("#"))
    case = Case.load(fields)
    stored = StoredCase(identifier, case, revision)
    earliest = case.next_timer()
    stored.timer = earliest[0] if earliest else None
    stored.index, stored.ended = (case.header.version, case.status()), case.header.ended
    stored.weight = sum(map(len, flat))
    stored.ballot = _oldest_ballot(case) if case.ballots else None
    return stored


def _oldest_ballot(case: Case) -> int | None:
    return min((ballot.opened for ballot in case.open_ballots()), default=None)


def _pairs(flat: list[Any]) -> dict[Any, Any]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


@cache
def script(name: str) -> str:
    return (files(__package__) / "lua" / f"{name}.lua").read_text(encoding="utf-8")
