"""Puts a worker together, starts it, and stops it in good order."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from quorumbus.app import App
from quorumbus.bus.base import Member
from quorumbus.errors import ServerError, SetupError
from quorumbus.runtime.backend import Backend
from quorumbus.runtime.deployment import HEARTBEAT_SECONDS, LEASE_SECONDS, OPEN_STATUSES, Deployment
from quorumbus.runtime.handlers import Handlers
from quorumbus.runtime.horizon import Horizon
from quorumbus.runtime.outages import TRANSIENT
from quorumbus.runtime.owner import Owner
from quorumbus.runtime.router import Router
from quorumbus.runtime.services import Services

log = logging.getLogger(__name__)

DEFAULT_PARTITIONS = 8
_UPKEEP_SECONDS = 0.25
_GOODBYE_SECONDS = 2
_SETTLING_SECONDS = 0.2  # whatever is left is in the outbox or the inbox, for the next owner


@dataclass(frozen=True)
class WorkerSettings:
    topics: Sequence[str] = ()
    """The user's topics; PREFIX.events if there are none."""
    partitions: int | None = None
    start_from: str | None = None
    drain_seconds: float = 2.0


class Worker:
    def __init__(self, app: App, backend: Backend, settings: WorkerSettings | None = None) -> None:
        self.app = app
        self.backend = backend
        self.settings = settings or WorkerSettings()
        self.user_topics = list(dict.fromkeys(self.settings.topics)) or [backend.topics.events]
        self.started = asyncio.Event()
        """Set once it has joined its groups and claimed its first partitions."""
        self.stopping = asyncio.Event()
        self.services: Services
        self.owner: Owner
        self.router: Router
        self._is_prepared = False
        self._members: dict[Owner | Router, Member] = {}
        self._loops: list[asyncio.Task[None]] = []
        self._routing: list[asyncio.Task[None]] = []

    def stop(self) -> None:
        self.stopping.set()

    async def run(self) -> None:
        """Until `stop`. Raises SetupError or ServerError if it cannot start."""
        try:
            async with asyncio.TaskGroup() as tasks:
                starting = tasks.create_task(self._start(tasks))
                try:
                    await self.stopping.wait()
                    starting.cancel()
                    if self.started.is_set():
                        await self._drain()
                    for loop in self._loops:
                        loop.cancel()
                    if self._is_prepared:
                        await self.owner.release_all()
                finally:
                    if self._is_prepared:
                        self.owner.close()
                        self.services.handlers.close()
        except ExceptionGroup as group:
            error = group.exceptions[0]
            if isinstance(error, TRANSIENT):
                raise ServerError(f"cannot start: {error}") from None
            raise error from error.__cause__
        finally:
            await asyncio.gather(*map(self._leave, list(self._members)))

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Worker"]:
        """Runs in the background, from when it has started to the end of the block."""
        run, started = asyncio.create_task(self.run()), asyncio.create_task(self.started.wait())
        run.add_done_callback(lambda _: self.stop())  # a block that waits on `stopping` learns of a crash
        try:
            await asyncio.wait([run, started], return_when=asyncio.FIRST_COMPLETED)
            if run.done():
                run.result()
            yield self
        finally:
            started.cancel()
            self.stop()
            await run

    async def _prepare(self, tasks: asyncio.TaskGroup) -> None:
        plans = self.app.plans
        self.app.require_handlers(plans)
        partitions = await self._prepare_topics()
        deployment = Deployment(self.backend.registry, partitions, plans)
        await self.backend.registry.store(plans)
        live = [*await deployment.plans_with_cases(OPEN_STATUSES), *plans]
        self.app.require_handlers(live)
        used = {name: policy.capability for plan in live for name, policy in plan.policies.used.items()}
        remote = [self.backend.topics.tasks(name) for name, capability in used.items() if capability.remote]
        await self.backend.bus.create_topics(remote, partitions)
        handlers = Handlers(
            self.app.handlers, {name: capability.concurrency for name, capability in used.items()}
        )
        self.services = Services(self.backend, partitions, deployment, handlers)
        self.owner = Owner(self.services, tasks)
        self.router = Router(self.services, self.owner, self.user_topics)
        self.services.flush_copies = self.router.forwarder.flush
        self._is_prepared = True
        await self.router.choose_start(self.settings.start_from)
        await deployment.deploy()

    async def _prepare_topics(self) -> int:
        bus, registry, topics = self.backend.bus, self.backend.registry, self.backend.topics
        own = [topics.inbox, topics.plan_items, topics.commands, topics.votes, topics.results]
        own += [topics.human_tasks, topics.dead_letters]
        if misused := set(own) & set(self.user_topics):
            raise SetupError(f"--topics is for business events, and {misused.pop()} is quorumbus's own")
        counts = await bus.partition_counts([*own, *self.user_topics])
        if missing := [name for name in self.user_topics if name not in counts and name != topics.events]:
            raise SetupError(f"the topic {missing[0]} does not exist, or this user may not see it")
        asked = self.settings.partitions
        partitions = await registry.fix_partitions(counts.get(topics.inbox) or asked or DEFAULT_PARTITIONS)
        if asked not in (None, partitions):
            raise SetupError(
                f"--partitions was fixed at {partitions} by the first start, and cannot be {asked}"
            )
        for name in (topics.inbox, topics.plan_items):
            if counts.get(name, partitions) < partitions:
                raise SetupError(f"the topic {name} has {counts[name]} partitions, and needs {partitions}")
        await bus.create_topics([*own, *self.user_topics], partitions)
        return partitions

    async def _start(self, tasks: asyncio.TaskGroup) -> None:
        await self._prepare(tasks)
        services, owner, router = self.services, self.owner, self.router
        horizon, outlast = Horizon(services, owner, router), services.outages.outlast

        async def join(part: Owner | Router) -> None:
            self._members[part] = await outlast(part.join)

        async def nudge() -> None:
            horizon.nudge()

        await asyncio.gather(tasks.create_task(join(owner)), tasks.create_task(join(router)))
        self._routing = [
            tasks.create_task(router.run()),
            tasks.create_task(router.forwarder.send_copies()),
            tasks.create_task(_repeat(router.commit, _UPKEEP_SECONDS)),
        ]
        self._loops = self._routing + [
            tasks.create_task(work)
            for work in (
                owner.read_inbox(),
                owner.verify(),
                horizon.run(),
                router.forget_first_offsets(),
                _repeat(nudge, _UPKEEP_SECONDS),
                _repeat(owner.keep_up, _UPKEEP_SECONDS),
                _repeat(lambda: outlast(services.deployment.refresh), LEASE_SECONDS * 0.7),
                _repeat(lambda: outlast(services.deployment.uphold), HEARTBEAT_SECONDS),
            )
        ]
        await _until(self._has_claimed)
        self.started.set()
        log.info("serving %s", ", ".join(plan.name for plan in self.app.plans))

    async def _drain(self) -> None:
        """Other workers take over the routing at once, and the partitions when the handlers are done."""
        handlers, owner = self.services.handlers, self.owner
        handlers.accepting = False
        owner.close()

        async def stop_routing() -> None:
            for task in self._routing:
                task.cancel()
            await _within(_SETTLING_SECONDS, self.router.forwarder.flush())
            await _within(_GOODBYE_SECONDS, self.router.commit())
            await self._leave(self.router)

        def is_idle() -> bool:
            return all(partition.is_idle for partition in owner.partitions.values())

        async def finish_work() -> None:
            await _within(self.settings.drain_seconds, _until(lambda: not handlers.running))
            await _within(_SETTLING_SECONDS, _until(is_idle))
            await _within(_SETTLING_SECONDS, owner.keep_up())

        await asyncio.gather(stop_routing(), finish_work())

    async def _leave(self, part: Owner | Router) -> None:
        await _within(_GOODBYE_SECONDS, self._members.pop(part).leave())

    def _has_claimed(self) -> bool:
        owner = self.owner
        return owner.assigned == {*owner.partitions, *owner.halted} and self.router.knows_positions


async def _within(seconds: float, work: Awaitable[None]) -> None:
    with suppress(TimeoutError, *TRANSIENT):
        await asyncio.wait_for(work, seconds)


async def _repeat(action: Callable[[], Awaitable[None]], seconds: float) -> None:
    while True:
        await asyncio.sleep(seconds)
        await action()


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        await asyncio.sleep(0.01)
