"""One owner's time with one partition: take what is waiting, decide, commit, and only then act."""

import asyncio
import logging
import secrets
import time
from collections import deque
from functools import partial

from quorumbus import limits, times
from quorumbus.engine.case import WORKING
from quorumbus.engine.core import Engine
from quorumbus.engine.turn import Effects
from quorumbus.events.inputs import AnyInput, EventArrived, Result
from quorumbus.runtime.cache import CaseCache
from quorumbus.runtime.local_calls import Chore, LocalCalls
from quorumbus.runtime.relay import Relay, decode_entry, encode_entry, records_for
from quorumbus.runtime.services import Services
from quorumbus.store.keys import case_id
from quorumbus.store.partitions import REPLACES, Batch, PartitionState, StoredCase

log = logging.getLogger(__name__)
_PER_BATCH = 250  # timers, and chores, so that a storm of them leaves room for new inputs
_INPUT_OVERHEAD = 1000


class Partition:
    def __init__(self, services: Services, number: int, state: PartitionState, outbox: list[bytes]) -> None:
        self.number = number
        self.session = secrets.token_hex(8).encode()
        """Marks the inbox records that the router has already handed to this very owner."""
        self.read_offset = self.stored_offset = state.offset
        self.commits = state.commits
        self.next_timer: int | None = 0
        """No timer is earlier, though none need be this early."""
        self.horizon = 0
        """Every input that reached the bus before this time is applied or in the queue."""
        self.busy_since: float | None = None
        self.calls = LocalCalls(self, services)
        self._wake = asyncio.Event()
        self.relay = Relay(services.backend.bus, services.outages, self._wake.set)
        self._services = services
        self._state = state
        self._store = services.backend.store(number)
        self._engine = Engine(services.deployment.catalog, state.epoch)
        self._cache = CaseCache(
            limits.CACHED_CASES // services.partitions, limits.CACHED_BYTES // services.partitions
        )
        self._queue: list[AnyInput] = []
        self._queue_bytes = 0
        self._chores: deque[tuple[str, Chore]] = deque()
        self._must_commit = False
        self._leaving = False
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_for: int | None = None
        for entry in outbox:
            self.relay.add(decode_entry(entry), len(entry))

    @property
    def is_full(self) -> bool:
        return (
            self._queue_bytes > limits.QUEUE_BYTES or self._services.handlers.waiting > limits.WAITING_CALLS
        )

    @property
    def is_idle(self) -> bool:
        return not (self._queue or self._chores or self.busy_since or self.relay.depth)

    def submit(self, message: AnyInput, size: int = 0) -> None:
        self._queue.append(message)
        self._queue_bytes += size and size + _INPUT_OVERHEAD
        self._wake.set()

    def add_chore(self, identifier: str, chore: Chore) -> None:
        self._chores.append((identifier, chore))
        self._wake.set()

    def move_horizon(self, horizon: int) -> None:
        self.horizon = max(self.horizon, horizon)
        self._wake.set()

    def flush(self, always: bool = False) -> None:
        """Stores the offset and trims the outbox, which otherwise wait for the next turn's commit."""
        if always or self.relay.published or self.read_offset != self.stored_offset:
            self._must_commit = True
            self._wake.set()

    def leave(self) -> None:
        """Makes `run` commit what is waiting and return."""
        self._leaving = True
        self.flush(always=True)

    async def run(self) -> None:
        """Raises Fenced or LostWrites."""
        relay = asyncio.create_task(self.relay.run())
        relay.add_done_callback(lambda _: self._wake.set())
        try:
            await self._find_interrupted_work()
            self._wake.set()
            while True:
                await self._wake.wait()
                self._wake.clear()
                if relay.done():
                    relay.result()
                leaving = self._leaving
                if leaving or not self.relay.is_full:
                    self.busy_since = time.monotonic()
                    await self._run_batch(leaving)
                    self.busy_since = None
                if leaving:
                    return
        finally:
            self._leaving = True
            relay.cancel()
            self.calls.stop_all()
            if self._alarm:
                self._alarm.cancel()

    async def _find_interrupted_work(self) -> None:
        outlast = self._services.outages.outlast
        versions = await outlast(self._services.backend.registry.versions)
        resume = partial(self.calls.resume, after_crash=not self._state.released)
        for identifier in await outlast(self._store.with_status, versions, WORKING):
            self.add_chore(identifier, resume)

    async def _run_batch(self, leaving: bool) -> None:
        # Taken together, before any await: the offset and the horizon speak only for these inputs.
        inputs, offset, horizon, must_commit = self._queue, self.read_offset, self.horizon, self._must_commit
        self._queue, self._queue_bytes, self._must_commit = [], 0, False
        self._services.room.set()
        chores = [self._chores.popleft() for _ in range(min(_PER_BATCH, len(self._chores)))]
        due = (
            await self._due_cases(horizon)
            if self.next_timer is not None and self.next_timer <= horizon
            else []
        )
        identifiers = [case_id(message.definition, message.key) for message in inputs]
        batch = await self._load({*identifiers, *due, *(identifier for identifier, _ in chores)}, inputs)

        now, effects = times.now(), Effects()
        for identifier, message in zip(identifiers, inputs, strict=True):
            self._apply(batch, identifier, message, now, effects)
        for identifier in due:
            if identifier in batch:
                self._engine.advance(batch[identifier].case, horizon, now, effects)
        for identifier, chore in chores:
            if identifier in batch:
                chore(batch[identifier].case, effects)
        if batch or effects.refusals or effects.messages or must_commit:
            await self._commit(batch, effects, now, horizon, offset, leaving)
        if not leaving:
            self.calls.launch(effects)
        self._account(effects)
        self._cache.used(batch.values())
        self._set_alarm()
        if self._chores:
            self._wake.set()

    async def _due_cases(self, horizon: int) -> list[str]:
        timers = await self._services.outages.outlast(self._store.earliest_timers, _PER_BATCH + 1)
        due = [identifier for identifier, time in timers[:_PER_BATCH] if time <= horizon]
        self.next_timer = timers[len(due)][1] if len(timers) > len(due) else None
        return due

    async def _load(self, identifiers: set[str], inputs: list[AnyInput]) -> dict[str, StoredCase]:
        """Those of the cases that exist, with every definition that their turns can need."""
        deployment, outlast, cached = (
            self._services.deployment,
            self._services.outages.outlast,
            self._cache.cases,
        )
        versions = {message.version for message in inputs if type(message) is EventArrived}
        if missing := [identifier for identifier in identifiers if identifier not in cached]:
            for stored in await outlast(self._store.load, missing):
                cached[stored.id] = stored
                versions.add(stored.case.header.version)
        if deployment.is_stale:
            await outlast(deployment.refresh)
        if unknown := versions.difference(deployment.catalog.versions):
            await outlast(deployment.load, unknown)
        return {identifier: cached[identifier] for identifier in identifiers if identifier in cached}

    def _apply(
        self, batch: dict[str, StoredCase], identifier: str, message: AnyInput, now: int, effects: Effects
    ) -> None:
        stored = batch.get(identifier)
        case = stored.case if stored else None
        if case and (ended := case.header.ended) is not None and ended + self._retention(stored) < now:
            case = None
        if type(message) is Result:
            self.calls.launched.discard(message.token)
        after = self._engine.apply(case, message, now, effects)
        if after and case is None:
            fresh = batch[identifier] = self._cache.cases[identifier] = StoredCase(identifier, after)
            if stored:
                fresh.revision, fresh.index = REPLACES, stored.index

    def _retention(self, stored: StoredCase | None) -> int:
        assert stored
        return self._engine.catalog.versions[stored.case.header.version].retention

    async def _commit(
        self,
        cases: dict[str, StoredCase],
        effects: Effects,
        now: int,
        horizon: int,
        offset: int,
        leaving: bool,
    ) -> None:
        services, held = self._services, self.calls.held
        batch = Batch(self._store.keys, now)
        for identifier, stored in cases.items():
            timer = stored.case.next_timer() if stored.case.timers else None
            if timer and timer[0] < now and held.setdefault(identifier, now) > horizon:
                pass  # its calls stay held
            elif identifier in held:
                del held[identifier]
                self.calls.resume(stored.case, effects)
            if timer and (self.next_timer is None or timer[0] < self.next_timer):
                self.next_timer = timer[0]
            batch.add(stored, self._retention(stored))
        if services.handlers.tracing:
            services.handlers.tracing.publishing(effects)
        records = records_for(effects, services.backend.topics, self.number, services.partitions)
        entry, published = encode_entry(records) if records else b"", self.relay.published
        await services.outages.outlast(
            self._store.commit, batch, self._state.fence, self.commits + 1, offset, published, entry, leaving
        )
        self.commits += 1
        self.stored_offset = offset
        self.relay.published -= published
        if records:
            self.relay.add(records, len(entry))

    def _account(self, effects: Effects) -> None:
        counts = self._services.counts
        counts["state_changes"] += len(effects.changes)
        if effects.counts or effects.refusals or effects.crashes:
            counts.update(
                effects.counts, dead_letters=len(effects.refusals), engine_errors=len(effects.crashes)
            )
            for error in effects.crashes:
                log.error("an internal error faulted a case", exc_info=error)

    def _set_alarm(self) -> None:
        due = self.next_timer
        if due is not None and due <= self.horizon:
            self._wake.set()
        elif due != self._alarm_for:
            if self._alarm:
                self._alarm.cancel()
            self._alarm_for = due
            if due is not None:
                seconds = (due + 1 - times.now()) / 1000
                self._alarm = asyncio.get_running_loop().call_later(seconds, self._services.timers_due.set)
