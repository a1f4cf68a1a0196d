"""Keeps a worker's catalog in step with what was deployed last, by any worker."""

import asyncio
import time
from collections.abc import Iterable, Sequence

from quorumbus import times
from quorumbus.engine.case import OPEN_STATUSES as OPEN_STATUSES
from quorumbus.engine.catalog import Catalog
from quorumbus.engine.plan import Plan
from quorumbus.engine.states import FAULTED
from quorumbus.store.registry import Registry

LEASE_SECONDS = 1.0
"""No worker uses a catalog older than this, so after this long all of them route for a new version."""
_SURVEY_SECONDS = 15
_LINGER = 300_000  # a replaced version may still get its first cases from records that are under way


class Deployment:
    def __init__(self, registry: Registry, partitions: int, own: Sequence[Plan]) -> None:
        self.catalog = Catalog()
        self._registry = registry
        self._partitions = partitions
        self._own = own
        self._current: list[str] = []
        self._fresh_until = 0.0
        self._surveyed = 0.0

    @property
    def is_stale(self) -> bool:
        return time.monotonic() > self._fresh_until

    async def plans_with_cases(self, statuses: Sequence[str]) -> list[Plan]:
        counts = await self._registry.counts(
            range(self._partitions), await self._registry.versions(), statuses
        )
        versions = {version for (version, _), count in counts.items() if count}
        return [await self._registry.plan(version) for version in sorted(versions)]

    async def deploy(self) -> None:
        before = await self._registry.current()
        await self._registry.deploy(self._own, times.now())
        if before and set(before) != {plan.version for plan in self._own}:
            await asyncio.sleep(LEASE_SECONDS)
        await self.refresh()

    async def refresh(self) -> None:
        asked = time.monotonic()
        current = await self._registry.current()
        if not current:  # Redis was emptied; the partitions halt, and recovery will need these
            await self._registry.fix_partitions(self._partitions)
            await self._registry.deploy(self._own, times.now())
            current = await self._registry.current()
        if current != self._current or asked > self._surveyed + _SURVEY_SECONDS:
            recent = [v for v, at in (await self._registry.versions()).items() if at > times.now() - _LINGER]
            older = await self.plans_with_cases((*OPEN_STATUSES, FAULTED))  # a faulted case may be retried
            older += [await self._registry.plan(version) for version in recent]
            self.catalog.deploy([await self._registry.plan(version) for version in current], older)
            self._current, self._surveyed = current, asked
        self._fresh_until = asked + LEASE_SECONDS

    async def load(self, versions: Iterable[str]) -> None:
        for version in versions:
            self.catalog.versions[version] = await self._registry.plan(version)
