"""One partition's cases, timers and outbox in Redis."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from redis.asyncio import Redis

from quorumbus import values
from quorumbus.engine.case import Case
from quorumbus.store.keys import PartitionKeys

REPLACES = -1
_GRACE = 3_600_000  # an ended case outlives its retention, so that it cannot expire under a turn


class Fenced(Exception):
    """Another owner has the partition, or a case is not as this one knew it."""


class LostWrites(Exception):
    """Redis has forgotten commits that it acknowledged."""


@dataclass(frozen=True)
class PartitionState:
    fence: int = 0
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
        fence, commits, offset = (int(fields.get(name, 0)) for name in ("fence", "commits", "offset"))
        released = fields.get("released") != "0"
        return cls(fence, commits, offset, fields.get("epoch", ""), fields.get("halted", ""), released)


class StoredCase:
    """A case, and what Redis holds of it."""

    __slots__ = ("ballot", "case", "ended", "id", "index", "revision", "timer", "weight")

    def __init__(self, identifier: str, case: Case, revision: int = 0) -> None:
        self.id = identifier
        self.case = case
        self.revision = revision
        self.index: tuple[str, str] | None = None
        self.timer: int | None = None
        self.ended: int | None = None
        self.ballot: int | None = None
        """When its oldest open ballot was opened."""
        self.weight = 0
        """At least the bytes that it takes in Redis."""


class Batch:
    """The changes of several cases, laid out for commit.lua."""

    def __init__(self, keys: PartitionKeys, now: int) -> None:
        self.keys = [keys.partition, keys.outbox, keys.timers, keys.ballots]
        self.cases: list[tuple[Any, ...]] = []
        self.ended_indexes: dict[int, tuple[int, str, str]] = {}
        self.ballots: list[tuple[str, str]] = []
        self._names = keys
        self._now = now
        self._positions: dict[tuple[str, str] | None, int] = {None: 0}

    def add(self, stored: StoredCase, retention: int) -> None:
        """Takes the case's changes, and from here on regards them as stored."""
        case, header = stored.case, stored.case.header
        writes, deletes = case.take_changes()
        stored.weight += sum(map(len, writes))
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
                writes,
                deletes,
                timer,
                leaves,
                enters,
                since,
                keep_for,
            )
        )
        stored.revision = max(stored.revision, 0) + 1
        stored.timer, stored.index, stored.ended = due, index, header.ended

    def _position(self, index: tuple[str, str] | None) -> int:
        if index is not None and index not in self._positions:
            self.keys.append(self._names.index(*index))
            self._positions[index] = len(self.keys)
        return self._positions[index]


class PartitionStore:
    def __init__(self, client: Redis, prefix: str, partition: int) -> None:
        self.keys = PartitionKeys(prefix, partition)
        self._client: Any = client
        self._claim, self._commit, self._load = (
            client.register_script(script(name)) for name in ("claim", "commit", "load")
        )

    async def state(self) -> PartitionState:
        return PartitionState.of(await self._client.hgetall(self.keys.partition))

    async def claim(self, seen_fence: int) -> tuple[PartitionState, list[bytes]]:
        """Gives the partition's state under the new fencing token, and its unpublished outbox entries."""
        reply = await self._claim([self.keys.partition, self.keys.outbox], [seen_fence])
        if reply is None:
            raise Fenced
        return PartitionState.of(_pairs(reply[0])), reply[1]

    async def commit(
        self, batch: Batch, fence: int, number: int, offset: int, published: int, entry: bytes, leaving: bool
    ) -> None:
        """Safe to call again with the same arguments when its outcome is unknown."""
        ended_indexes = list(batch.ended_indexes.values())
        document = values.encode(
            {"cases": batch.cases, "ended_indexes": ended_indexes, "ballots": batch.ballots}
        )
        reply = await self._commit(
            batch.keys, [fence, number, offset, published, entry, int(leaving), document]
        )
        if reply == b"lost":
            raise LostWrites(f"Redis no longer has commit {number - 1}")
        if reply != b"ok":
            raise Fenced(reply.decode())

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

    async def halt(self, reason: str) -> None:
        await self._client.hset(self.keys.partition, "halted", reason)

    async def recover(self, commits: int, epoch: str) -> None:
        """`commits` must be at least the highest number that Kafka has been told."""
        await self._client.hset(
            self.keys.partition, mapping={"halted": "", "commits": commits, "epoch": epoch}
        )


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
