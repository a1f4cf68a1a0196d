"""Starts a feed for each capability, and stops them in good order."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress

from quorumbus.app import App
from quorumbus.bus.base import Bus, BusError
from quorumbus.errors import SetupError
from quorumbus.events.topics import Topics
from quorumbus.remote.feed import Feed
from quorumbus.runtime.handlers import Handlers
from quorumbus.runtime.outages import Outages
from quorumbus.task import Handler

log = logging.getLogger(__name__)
_GOODBYE_SECONDS = 2


class Pool:
    def __init__(
        self,
        bus: Bus,
        prefix: str,
        handlers: Mapping[str, Handler],
        concurrency: Mapping[str, int | None],
        drain_seconds: float = 2.0,
    ) -> None:
        self.bus = bus
        self.topics = Topics(prefix)
        self.handlers = Handlers(handlers, concurrency)
        self.outages = Outages()
        self.feeds = [Feed(name, bus, self.topics, self.handlers, self.outages) for name in handlers]
        self.missing_topics: set[str] = set()
        self.stopping = asyncio.Event()
        self._drain_seconds = drain_seconds

    @classmethod
    def of(
        cls,
        app: App,
        bus: Bus,
        prefix: str,
        names: Sequence[str] = (),
        drain_seconds: float = 2.0,
        concurrency: int | None = None,
    ) -> "Pool":
        """For `names`, or else for each remote capability that the app has a handler for."""
        served = served_by(app, names)
        caps = {name: concurrency or own for name, own in served.items()}
        return cls(bus, prefix, {name: app.handlers[name] for name in served}, caps, drain_seconds)

    @property
    def is_ready(self) -> bool:
        return all(feed.is_ready for feed in self.feeds)

    async def is_idle(self) -> bool:
        """Whether it has dealt with every task on its partitions."""
        shares = {place: share for feed in self.feeds for place, share in feed.shares.items()}
        ends = await self.bus.offsets(shares, end=True)
        has_read = all(share.progress.next >= ends[place] for place, share in shares.items())
        return self.is_ready and has_read and not any(feed.held for feed in self.feeds)

    def stop(self) -> None:
        self.stopping.set()

    async def run(self) -> None:
        """Until `stop`."""
        try:
            async with asyncio.TaskGroup() as tasks:
                loops = [tasks.create_task(self._serve(feed)) for feed in self.feeds]
                await self.stopping.wait()
                await self._drain()
                for loop in loops:
                    loop.cancel()
        finally:
            for feed in self.feeds:
                feed.abandon()
            self.handlers.close()
            with suppress(TimeoutError):
                async with asyncio.timeout(_GOODBYE_SECONDS):
                    await asyncio.gather(*(feed.member.leave() for feed in self.feeds if feed.member))

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Pool"]:
        """Runs in the background to the end of the block."""
        run = asyncio.create_task(self.run())
        try:
            yield self
        finally:
            self.stop()
            await run

    async def _serve(self, feed: Feed) -> None:
        """Workers create the topics, since they know how many partitions to give them."""
        needed = {feed.topic, self.topics.results, self.topics.dead_letters}
        while missing := needed - (await self.outages.outlast(self.bus.partition_counts, needed)).keys():
            if feed.topic not in self.missing_topics:
                log.warning("waiting for a worker to create %s", ", ".join(sorted(missing)))
                self.missing_topics.add(feed.topic)
            await asyncio.sleep(0.5)
        self.missing_topics.discard(feed.topic)
        log.info("serving %s", feed.capability)
        await feed.run()

    async def _drain(self) -> None:
        self.handlers.accepting = False
        with suppress(TimeoutError):
            async with asyncio.timeout(self._drain_seconds):
                while self.handlers.running:
                    await asyncio.sleep(0.01)
        with suppress(TimeoutError, BusError):
            async with asyncio.timeout(_GOODBYE_SECONDS):
                while any(feed.has_unsent for feed in self.feeds):
                    await asyncio.sleep(0.01)
                for feed in self.feeds:
                    await feed.commit()


def served_by(app: App, names: Sequence[str] = ()) -> dict[str, int | None]:
    """The capabilities to serve, with their concurrency. A name need not be in the present definitions,
    since cases of an earlier version may still call it."""
    used = {name: policy.capability for plan in app.plans for name, policy in plan.policies.used.items()}
    remote = {n for plan in app.plans for n, policy in plan.policies.used.items() if policy.capability.remote}
    for name in names:
        if name not in app.handlers:
            raise SetupError(f"the app has no handler for {name!r}; add one with @app.capability(NAME)")
    chosen = names or sorted(remote & app.handlers.keys())
    return {name: used[name].concurrency if name in used else None for name in chosen}
