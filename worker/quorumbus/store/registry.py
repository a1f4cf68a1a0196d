"""What all partitions share: the definitions by content hash, and which of them were deployed last."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from redis.asyncio import Redis

from quorumbus import values
from quorumbus.definition.model import Definition
from quorumbus.engine.plan import Plan
from quorumbus.engine.records import FORMAT
from quorumbus.errors import ServerError
from quorumbus.store.keys import PartitionKeys

log = logging.getLogger(__name__)


class Registry:
    def __init__(self, client: Redis, prefix: str) -> None:
        self._client: Any = client
        self._prefix = prefix
        self._settings = f"{prefix}:{{shared}}:settings"
        self._definitions = f"{prefix}:{{shared}}:definitions"
        self._last_current = f"{prefix}:{{shared}}:last-current"
        self._starts = f"{prefix}:{{shared}}:starts"
        self._plans: dict[str, Plan] = {}

    async def partitions(self) -> int | None:
        """None before a worker's first start."""
        stored_format, count = await self._client.hmget(self._settings, ["format", "partitions"])
        if stored_format is not None and int(stored_format) != FORMAT:
            raise ServerError(
                f"Redis holds format {int(stored_format)}, and this release reads format {FORMAT}"
            )
        return None if count is None else int(count)

    async def fix_partitions(self, count: int) -> int:
        """The first worker's number stands, since it decides where each case lives."""
        await self._client.hsetnx(self._settings, "format", FORMAT)
        await self._client.hsetnx(self._settings, "partitions", count)
        return await self.partitions() or count

    async def current(self) -> list[str]:
        return list(values.decode(await self._client.hget(self._settings, "current") or b"[]"))

    async def store(self, plans: Iterable[Plan]) -> None:
        for plan in plans:
            self._plans[plan.version] = plan
            await self._client.hsetnx(self._definitions, plan.version, plan.definition.to_json())

    async def deploy(self, plans: Sequence[Plan], now: int) -> None:
        await self.store(plans)
        versions = [plan.version for plan in plans]
        await self.touch([*await self.current(), *versions], now)
        await self._client.hset(self._settings, "current", values.encode(versions))

    async def touch(self, versions: Iterable[str], now: int) -> None:
        if touched := dict.fromkeys(versions, now):
            await self._client.hset(self._last_current, mapping=touched)

    async def restore(self, now: int) -> None:
        """Stores again every definition that this process has read."""
        plans = list(self._plans.values())
        await self.store(plans)
        await self.touch([plan.version for plan in plans], now)

    async def heartbeat(self) -> int:
        """Rises as long as some worker runs the very definitions that are current."""
        return int(await self._client.hget(self._settings, "heartbeat") or 0)

    async def beat(self) -> None:
        await self._client.hincrby(self._settings, "heartbeat", 1)

    async def start_of(self, topic: str) -> dict[int, int] | None:
        """Where the first worker chose to begin on a user's topic, by partition."""
        found = await self._client.hget(self._starts, topic)
        return None if found is None else dict(values.decode(found))

    async def fix_start(self, topic: str, offsets: Mapping[int, int]) -> None:
        await self._client.hsetnx(self._starts, topic, values.encode(list(offsets.items())))

    async def forget_start(self, topic: str) -> None:
        await self._client.hdel(self._starts, topic)

    async def versions(self) -> dict[str, int]:
        """Every version ever deployed, and when a deployment last added or replaced it."""
        found = await self._client.hgetall(self._last_current)
        return {version.decode(): int(time) for version, time in found.items()}

    async def plan(self, version: str) -> Plan:
        if version not in self._plans:
            text = await self._client.hget(self._definitions, version)
            if text is None:
                raise ServerError(f"Redis has lost the definition with the hash {version}")
            try:
                self._plans[version] = Plan(Definition.from_json(text), version)
            except Exception as error:
                raise ServerError(
                    f"the definition with the hash {version} cannot be read; is it from a newer release?"
                ) from error
        return self._plans[version]

    async def readable(self, versions: Iterable[str]) -> list[Plan]:
        """One that a newer release left behind must not hide the others."""
        plans = []
        for version in versions:
            try:
                plans.append(await self.plan(version))
            except ServerError as error:
                log.error("%s", error)
        return plans

    async def counts(
        self, partitions: Iterable[int], versions: Iterable[str], statuses: Sequence[str]
    ) -> dict[tuple[str, str], int]:
        """The number of cases for each (version, status)."""
        indexes = [(version, status) for version in versions for status in statuses]
        pipeline = self._client.pipeline(transaction=False)
        for partition in partitions:
            keys = PartitionKeys(self._prefix, partition)
            for index in indexes:
                pipeline.zcard(keys.index(*index))
        sizes = await pipeline.execute()
        return {index: sum(sizes[position :: len(indexes)]) for position, index in enumerate(indexes)}
