"""Feeds a file's events to an embedded worker, shows what follows, and knows when nothing more will."""

import asyncio
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby

from quorumbus import times
from quorumbus.bus.base import Record, TopicPartition
from quorumbus.cli.event_file import Entry
from quorumbus.cli.timeline import EXPLAINED_CASES, Outcomes, Timeline, note
from quorumbus.engine.states import FAULTED
from quorumbus.events import inputs
from quorumbus.events.commands import read_command
from quorumbus.events.incoming import read_record
from quorumbus.events.state_topic import read_state_event
from quorumbus.remote.pool import Pool
from quorumbus.runtime.dead_letters import DeadLetter
from quorumbus.runtime.worker import Worker
from quorumbus.store.queries import NotFound, Queries

_SILENCE = 3000  # after which it says that it is waiting
_LONGEST_PAUSE = 0.02
_CHILD_RUN = re.compile(r"/\d+\b")


class Rehearsal:
    """The worker has one partition, so each topic is one log."""

    def __init__(self, worker: Worker, pool: Pool, timeline: Timeline, wait: int) -> None:
        self._worker = worker
        self._pool = pool
        self._backend = worker.backend
        self._queries = Queries(worker.backend.redis, worker.backend.prefix)
        self._timeline = timeline
        self._outcomes = Outcomes()
        self._wait = wait
        self._progress = times.now()
        """When something new last happened. Repeats are not new, or a ticking case would never let it end."""
        self._known: set[tuple[str | None, ...]] = set()
        self._said_waiting = False
        self._offsets: dict[str, int] = defaultdict(int)
        self._places: dict[str, list[str]] = defaultdict(list)
        """For each topic, the FILE:LINE of each record."""

    async def play(self, entries: Sequence[Entry]) -> None:
        """Topics have no order between them, so each run of events, and each command, waits for the last."""
        for topic, group in groupby(entries, lambda entry: entry.record.topic):
            if topic == self._backend.topics.events:
                await self._send(list(group))
                continue
            for entry in group:
                message = read_command(read_record(entry.record.values[0], []), None, 0)
                await self._follow(partial(self._can_take, message))
                await self._send([entry])
        if not await self._follow(self._is_quiet):
            note(f"Nothing new has happened for {times.format_duration(self._wait)}; --wait allows longer.")

    async def report(self) -> None:
        await self._show_news()
        if unmatched := self._worker.services.counts["unmatched_events"]:
            note(f"{unmatched:,} of the events matched no trigger.")
        explained = []
        for address in self._outcomes.open[:EXPLAINED_CASES]:
            found = await self._queries.case(*address)
            explained.append((found.plan, found.case))
        self._timeline.close(self._outcomes, explained, times.now())

    async def _send(self, entries: list[Entry]) -> None:
        self._places[entries[0].record.topic] += [entry.place for entry in entries]
        await self._backend.bus.send([entry.record for entry in entries])
        self._progress = times.now()
        while not await self._is_drained():
            await self._show_news()
            await asyncio.sleep(0.001)
            if times.now() > self._progress + max(self._wait, _SILENCE):
                return

    async def _follow(self, until: Callable[[], Awaitable[bool]]) -> bool:
        """False if it gave up."""
        pause = 0.001
        while True:
            await self._show_news()
            if await until():
                return True
            silence = times.now() - self._progress
            if silence > self._wait and (await self._is_drained() or silence > self._wait + _SILENCE):
                return False
            if silence > _SILENCE and not self._said_waiting:
                self._said_waiting = True
                longest = times.format_duration(self._wait)
                note(f"Waiting up to {longest} for a handler or a timer. Ctrl-C shows what is open.")
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _can_take(self, message: inputs.AnyInput) -> bool:
        """Nobody votes before being asked, or retries before the fault."""
        address = message.definition, message.key
        if isinstance(message, inputs.Vote):
            with suppress(NotFound):
                ballot = (await self._queries.case(*address)).case.ballots.get(message.item)
                if ballot and not (ballot.notice.verdict and await self._is_working()):
                    return True
            return await self._is_quiet()
        if isinstance(message, inputs.Retry):
            return self._outcomes.states.get(address) == FAULTED or await self._is_quiet()
        return True

    async def _is_drained(self) -> bool:
        """Whether every record so far has had its turn, and what followed has been published."""
        worker, inbox = self._worker, self._worker.owner.place(0)
        sources = [TopicPartition(topic, 0) for topic in worker.router.topics]
        await worker.router.forwarder.flush()
        ends = await self._backend.bus.offsets([inbox, *sources], end=True)
        partition = worker.owner.partitions[0]
        routed = all(worker.router.routed.get(place, 0) >= ends[place] for place in sources)
        return routed and partition.read_offset >= ends[inbox] and partition.is_idle

    async def _is_working(self) -> bool:
        """Whether a handler runs whose answer is still wanted."""
        return bool(self._worker.owner.partitions[0].calls.launched) or not await self._pool.is_idle()

    async def _is_quiet(self) -> bool:
        """No handler runs and no timer is near. It holds only if no turn was taken while it looked."""
        partition = self._worker.owner.partitions[0]
        commits = partition.commits
        if await self._is_working() or not await self._is_drained():
            return False
        timers = await self._backend.store(0).earliest_timers(1)
        await self._show_news()
        if timers and timers[0][1] <= self._progress + self._wait:
            return False
        return await self._pool.is_idle() and await self._is_drained() and partition.commits == commits

    async def _show_news(self) -> None:
        async for record in self._news(self._backend.topics.plan_items):
            if event := read_state_event(record.value):
                self._timeline.show(event)
                self._outcomes.take(event)
                change = (event.data.definition, _CHILD_RUN.sub("", event.data.key), event.data.item)
                if (news := (*change, getattr(event.data, "to", None))) not in self._known:
                    self._known.add(news)
                    self._progress = times.now()
        self._timeline.flush()
        async for record in self._news(self._backend.topics.dead_letters):
            letter = DeadLetter.of(record)
            places = self._places[letter.origin.topic]
            note(f"{places[letter.origin.offset] if places else letter.key}: dead letter: {letter.reason}")

    async def _news(self, topic: str) -> AsyncIterator[Record]:
        async for records in self._backend.bus.read(
            {TopicPartition(topic, 0): self._offsets[topic]}, follow=False
        ):
            for record in records:
                self._offsets[topic] = record.offset + 1
                yield record
