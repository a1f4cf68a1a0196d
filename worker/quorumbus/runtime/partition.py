"""One owner's time with one partition: take what is waiting, decide, commit, and only then act."""

import asyncio
import logging
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from quorumbus import limits, times
from quorumbus.bus.base import Outgoing
from quorumbus.engine.case import WORKING
from quorumbus.engine.turn import Effects
from quorumbus.events.inputs import Hop
from quorumbus.runtime.intake import PER_BATCH, Intake
from quorumbus.runtime.local_calls import LocalCalls
from quorumbus.runtime.relay import Relay, encode_entry, letter_for, other_records, record_of_changes, size_of
from quorumbus.runtime.services import Services
from quorumbus.runtime.turns import InputsByCase, TooManyCases, Turns, Work, WronglyPresumed
from quorumbus.store.partitions import Batch, Conflict, PartitionState

log = logging.getLogger(__name__)
HANDED_OVER = "quorumbus_session"
_MOST_TURNS = 500  # in one commit, during which neither Redis nor the event loop does anything else
_POSTPONEMENT = 60_000


class Decision(NamedTuple):
    effects: Effects
    changes: int
    batch: Batch
    records: list[Outgoing]
    entry: bytes


class Partition:
    def __init__(self, services: Services, number: int, state: PartitionState, outbox: list[bytes]) -> None:
        self.number = number
        self.handed_over: list[tuple[str, bytes | None]] = [(HANDED_OVER, state.fence.encode())]
        """Marks the inbox records that the router has already handed to this very owner."""
        self.read_offset = self.stored_offset = state.offset
        self.commits = state.commits
        self.next_timer: int | None = 0
        """No timer is earlier, though none need be this early."""
        self.horizon = 0
        """Every input that reached the bus before this time is applied or in the intake."""
        self.busy_since: float | None = None
        self.calls = LocalCalls(self, services)
        self.intake = Intake(services.turnstile)
        self.relay = Relay(services, self.intake.wake.set)
        self._services = services
        self._state = state
        self._store = services.backend.store(number)
        self._turns = Turns(services, self._store, state.epoch, self.calls.launched)
        self._leaving = False
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_for: int | None = None
        for entry in outbox:
            self.relay.add_stored(entry)
        self.relay.publish()

    @property
    def is_full(self) -> bool:
        if self.intake.is_full:
            return True
        # A due timer waits for the input, and may be all that can end the calls of a stuck capability.
        return self._services.handlers.waiting > limits.WAITING_CALLS and not self.awaits_horizon

    @property
    def awaits_horizon(self) -> bool:
        return self.next_timer is not None and self.horizon < self.next_timer < times.now()

    @property
    def is_idle(self) -> bool:
        return self.intake.is_empty and not (self.busy_since or self.relay.depth)

    def move_horizon(self, horizon: int) -> None:
        self.horizon = max(self.horizon, horizon)
        self.intake.admit()

    def flush(self, always: bool = False) -> None:
        """Stores the offset and trims the outbox, which otherwise wait for the next turn's commit."""
        self.relay.publish()
        if always or self.relay.published or self.read_offset != self.stored_offset:
            self.intake.must_commit = True
            self.intake.line_up()

    async def catch_up(self) -> None:
        """Returns once the batch under way and the one after it are stored."""
        enough = self.commits + 2
        while self.commits < enough:
            self.flush(always=True)
            await asyncio.sleep(0.005)

    async def verify(self) -> None:
        """An idle owner commits nothing, so would not learn that it is fenced or that Redis was emptied."""
        commits = self.commits
        state = await self._store.state()
        if state.fence != self._state.fence or state.commits < commits:
            self.flush(always=True)

    def leave(self) -> None:
        """Makes `run` commit what is waiting and return."""
        self._leaving = True
        self.flush(always=True)
        self.intake.admit()

    async def run(self) -> None:
        """Raises Fenced."""
        relay = asyncio.create_task(self.relay.run())
        relay.add_done_callback(lambda _: self.intake.wake.set())
        try:
            await self._find_interrupted_work()
            self.intake.admit()
            while True:
                await self.intake.wake.wait()
                self.intake.wake.clear()
                if relay.done():
                    relay.result()
                leaving = self._leaving
                if leaving or ((self.intake.is_admitted or self.intake.answers) and not self.relay.is_full):
                    self.busy_since = time.monotonic()
                    await self._run_batch(leaving)
                    if self.calls.launched:
                        await asyncio.sleep(0)  # a handler that needs no I/O answers at once
                    self.busy_since = None
                self.relay.publish(more_is_coming=bool(self.intake.answers))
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
            self.intake.add_chore(identifier, resume)

    async def _run_batch(self, leaving: bool) -> None:
        services, intake = self._services, self.intake
        if intake.is_admitted:
            work = intake.take_all(self.read_offset, self.horizon)
            work.leaving = leaving
            services.room.set()
        else:
            work = intake.take_answers(self.stored_offset)
        if self.next_timer is not None and self.next_timer <= work.horizon:
            work.due = await self._due_cases(work.horizon)
        if services.deployment.is_stale:
            await services.outages.outlast(services.deployment.refresh)
        while len(work) > _MOST_TURNS:
            await self._settle(work.take_first(_MOST_TURNS, self.stored_offset))
            self.relay.publish()
        await self._settle(work)
        self._set_alarm()
        if intake.chores:
            intake.admit()

    async def _due_cases(self, horizon: int) -> list[str]:
        timers = await self._services.outages.outlast(self._store.earliest_timers, PER_BATCH + 1)
        due = [identifier for identifier, time in timers[:PER_BATCH] if time <= horizon]
        self.next_timer = timers[len(due)][1] if len(timers) > len(due) else None
        return due

    async def _settle(self, work: Work) -> None:
        """What cannot be decided or stored is halved, until the one turn that is to blame stands alone."""
        if (error := await self._attempt(work)) is None:
            return
        if isinstance(error, WronglyPresumed):
            self._turns.stop_presuming()
            await self._settle(work)
            return
        if len(work) > 1:
            await self._settle(work.take_first(len(work) // 2, self.stored_offset))
            await self._settle(work)
            return
        if not len(work):
            raise error
        await self._give_up(next(iter(work.by_case())), work, error)

    async def _give_up(self, identifier: str, work: Work, error: Exception) -> None:
        """Faults the case. One that cannot even be read is left as it is, for a release that can read it."""
        reason = f"the case cannot be read or stored: {error!r}"
        log.error("%r: %s", identifier, reason)
        letters = [letter_for(message, reason, self._services.backend.topics) for message in work.inputs]
        rest = replace(work, inputs=(), due=(), chores=(), letters=[*work.letters, *letters])
        abort = self._turns.abort(error, times.now())
        if await self._attempt(replace(rest, chores=[(identifier, abort)])):
            self._services.counts["engine_errors"] += 1
            await self._settle(replace(rest, postponed=work.due))

    async def _attempt(self, work: Work) -> Exception | None:
        """Gives the error if the work could not be decided, in which case nothing has changed."""
        turns, inputs = self._turns, work.by_case()
        try:
            await turns.load(work, inputs)
            decision = self._decide(work, inputs)
        except TooManyCases as error:
            return error
        except Exception as error:
            turns.cache.forget(inputs)
            return WronglyPresumed() if turns.presumed_new else error
        if decision.batch.cases or decision.records or decision.batch.retimed or work.must_commit:
            try:
                await self._commit(work, decision)
            except Conflict:
                # Of a commit that was sent twice, the first sending may yet arrive.
                if not turns.presumed_new or decision.batch.sendings > 1:
                    raise
                turns.cache.forget(inputs)
                return WronglyPresumed()
        turns.cache.make_room()
        if not self._leaving:
            self.calls.launch(decision.effects, turns.cache.typical_weight)
        self._account(decision, len(work.letters))
        return None

    def _decide(self, work: Work, inputs: InputsByCase) -> Decision:
        services, turns, now = self._services, self._turns, times.now()
        topics, tracing, held = services.backend.topics, services.handlers.tracing, self.calls.held
        effects, batch = Effects(), Batch(self._store.keys, now)
        changes, records, changed = effects.changes, [], 0
        self.calls.released.clear()
        for stored in turns.take(work, inputs, now, effects):
            batch.add(stored, turns.retention(stored))
            due = stored.timer
            if due is not None and (self.next_timer is None or due < self.next_timer):
                self.next_timer = due
            if due is not None and due < now and held.setdefault(stored.id, now) > work.horizon:
                pass  # its calls stay held
            elif stored.id in held:
                self.calls.release(stored.id, stored.case, effects)
            if changes:
                if tracing:
                    tracing.publishing(changes)
                records.append(record_of_changes(changes, topics, self.number))
                changed += len(changes)
                changes.clear()
            turns.cache.used(stored)
        for identifier in work.due:
            if identifier not in turns.cache.cases and identifier not in turns.cache.just_ended:
                batch.retime(identifier, None)  # deleted by hand
        for identifier in work.postponed:
            batch.retime(identifier, again := now + _POSTPONEMENT)
            self.next_timer = min(again, self.next_timer or again)
        if tracing:
            tracing.publishing([*effects.human_tasks, *(event for _, event in effects.tasks)])
        records += other_records(effects, topics, services.partitions)
        records += work.letters
        entry = encode_entry(records) if records else b""
        if (size := batch.seal() + len(entry)) > limits.COMMIT_BYTES:
            raise OverflowError(f"it changes {size:,} bytes, over the limit of {limits.COMMIT_BYTES:,}")
        return Decision(effects, changed, batch, records, entry)

    async def _commit(self, work: Work, decision: Decision) -> None:
        published = self.relay.published
        await self._services.outages.outlast(
            self._store.commit,
            decision.batch,
            self._state.fence,
            self.commits + 1,
            work.offset,
            published,
            decision.entry,
            work.leaving,
        )
        self.commits += 1
        self.stored_offset = work.offset
        self.relay.published -= published
        if decision.records:
            has_messages = any(type(message) is not Hop for message in decision.effects.messages)
            self.relay.add(decision.records, size_of(decision.entry), has_messages)

    def _account(self, decision: Decision, letters: int) -> None:
        counts, effects = self._services.counts, decision.effects
        counts["state_changes"] += decision.changes
        if effects.counts or effects.refusals or effects.crashes or letters:
            letters += len(effects.refusals)
            counts.update(effects.counts, dead_letters=letters, engine_errors=len(effects.crashes))
            for error in effects.crashes:
                log.error("an internal error faulted a case", exc_info=error)

    def _set_alarm(self) -> None:
        due = self.next_timer
        if due is not None and due <= self.horizon:
            self.intake.admit()
        elif due != self._alarm_for:
            if self._alarm:
                self._alarm.cancel()
            self._alarm_for = due
            if due is not None:
                self._ring(due)

    def _ring(self, due: int) -> None:
        if (wait := due + 1 - times.now()) > 0:  # again, if the loop's clock ran ahead of the wall's
            self._alarm = asyncio.get_running_loop().call_later(wait / 1000, self._ring, due)
        else:
            self._services.timers_due.set()
