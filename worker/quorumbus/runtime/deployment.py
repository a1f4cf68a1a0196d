"""Keeps a worker's catalog in step with what was deployed last, by any worker."""

import asyncio
import logging
import time
from collections.abc import Iterable, Sequence

from quorumbus import times
from quorumbus.engine.case import OPEN_STATUSES as OPEN_STATUSES
from quorumbus.engine.catalog import Catalog
from quorumbus.engine.plan import Plan
from quorumbus.engine.states import FAULTED
from quorumbus.store.registry import Registry

log = logging.getLogger(__name__)

LEASE_SECONDS = 1.0
"""No worker uses a catalog older than this, so after this long all of them route for a new version."""
HEARTBEAT_SECONDS = 10.0
_SILENCES = 6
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
        self._heartbeat = self._silences = 0

    @property
    def is_stale(self) -> bool:
        return time.monotonic() > self._fresh_until

    async def plans_with_cases(self, statuses: Sequence[str]) -> list[Plan]:
        counts = await self._registry.counts(
            range(self._partitions), await self._registry.versions(), statuses
        )
        return await self._registry.readable(
            sorted({version for (version, _), count in counts.items() if count})
        )

    async def deploy(self) -> None:
        before = await self._registry.current()
        await self._registry.deploy(self._own, times.now())
        await self._registry.beat()
        if before and set(before) != {plan.version for plan in self._own}:
            await asyncio.sleep(LEASE_SECONDS)
        await self.refresh()

    async def refresh(self) -> None:
        """Raises ServerError if it cannot read what is current, since it would then skip its events."""
        asked, registry = time.monotonic(), self._registry
        current = await registry.current()
        if not current:  # Redis was emptied; the partitions halt, and recovery will need these
            await registry.fix_partitions(self._partitions)
            await registry.restore(times.now())
            await registry.deploy(list(self.catalog.current.values()) or self._own, times.now())
            current = await registry.current()
        if current != self._current or asked > self._surveyed + _SURVEY_SECONDS:
            recent = [v for v, at in (await registry.versions()).items() if at > times.now() - _LINGER]
            older = await self.plans_with_cases((*OPEN_STATUSES, FAULTED))  # a faulted case may be retried
            older += await self._registry.readable(recent)
            self.catalog.deploy([await registry.plan(version) for version in current], older)
            self._current, self._surveyed = current, asked
        self._fresh_until = asked + LEASE_SECONDS

    async def uphold(self) -> None:
        """Called every HEARTBEAT_SECONDS. A deployment that no worker runs any more gives way to this one.

        So a rollback counts even if the old pods never stopped, and one that restarts in a rollout loses.
        """
        if set(await self._registry.current()) == {plan.version for plan in self._own}:
            await self._registry.beat()
        heard, self._heartbeat = self._heartbeat, await self._registry.heartbeat()
        self._silences = self._silences + 1 if heard == self._heartbeat else 0
        if self._silences >= _SILENCES:
            log.warning("no worker runs the definitions deployed last, so this worker's take new cases")
            await self._registry.deploy(self._own, times.now())

    async def load(self, versions: Iterable[str]) -> None:
        for plan in await self._registry.readable(versions):
            self.catalog.versions[plan.version] = plan
