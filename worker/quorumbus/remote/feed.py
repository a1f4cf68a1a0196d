"""One capability's task topic, as one member of its pool reads it.

The group's consumer takes only as many tasks as fit in memory. A second reader runs ahead of it and looks
only for cancellations, which would otherwise wait behind the backlog for the very tasks that they are to end.
"""

from __future__ import annotations

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Collection
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import partial

from quorumbus import limits, times
from quorumbus.bus.base import Bus, BusError, Member, Outgoing, Position, Record, TopicPartition
from quorumbus.events.incoming import BadEvent
from quorumbus.events.inputs import Answer
from quorumbus.events.outgoing import TaskCancellation, TaskRequest
from quorumbus.events.topics import Topics
from quorumbus.remote.progress import Progress
from quorumbus.remote.protocol import cancelled_token, read_task, result_record
from quorumbus.runtime.dead_letters import dead_letter, origin_of
from quorumbus.runtime.delivery import Delivery
from quorumbus.runtime.handlers import Handlers
from quorumbus.runtime.outages import Outages

_CLOCK_SKEW = 1000  # a task is stopped this long after it expires, when what it answers then is surely late
_COMMIT_SECONDS = 0.1
_REMEMBERED = 10_000  # tokens of finished tasks, since a worker that takes over may send a request again


@dataclass(eq=False)
class Share:
    """An assigned partition."""

    progress: Progress
    looked_to: int
    cancelled: set[str] = field(default_factory=set)
    """The tokens of the cancellations that lie between `progress.next` and `looked_to`."""
    is_ready: bool = False
    committed: Position | None = None


@dataclass(slots=True, eq=False)
class _Held:
    """A task, from when it is read until Kafka has its answer."""

    feed: Feed
    share: Share
    offset: int
    size: int
    request: TaskRequest
    expires: int | None
    timer: asyncio.TimerHandle | None = None
    is_abandoned: bool = False
    """Its next reader will run it. What a handler returns on being stopped must not pass for the result."""

    def answered(self, request: TaskRequest, answer: Answer) -> None:
        if not self.is_abandoned:
            self.feed.answer(self, request, answer)

    def reload(self, request: TaskRequest) -> None:
        asyncio.get_running_loop().call_soon(self.feed.start, self)


class Feed:
    def __init__(
        self, capability: str, bus: Bus, topics: Topics, handlers: Handlers, outages: Outages
    ) -> None:
        self.capability = capability
        self.topic = topics.tasks(capability)
        """Also the name of the consumer group."""
        self.shares: dict[TopicPartition, Share] = {}
        self.counts: Counter[str] = Counter()
        self.member: Member | None = None
        self._bus, self._topics, self._handlers, self._outages = bus, topics, handlers, outages
        self._delivery = Delivery(bus, topics, partitions=1)  # of the inbox, to which a pool never writes
        self._assigned: set[TopicPartition] | None = None
        self._held: dict[str, _Held] = {}
        self._bytes = 0
        self._finished: OrderedDict[str, None] = OrderedDict()
        self._unsent: list[tuple[_Held, Outgoing]] = []
        self._is_paused = False
        self._reassigned, self._has_answers, self._has_moved = (asyncio.Event() for _ in range(3))

    @property
    def is_ready(self) -> bool:
        return self._assigned == {place for place, share in self.shares.items() if share.is_ready}

    @property
    def held(self) -> int:
        return len(self._held)

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent)

    async def run(self) -> None:
        join = partial(self._bus.join, self.topic, [self.topic], self._on_assigned, sticky=True)
        self.member = member = await self._outages.outlast(join)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._read(member))
            tasks.create_task(self._send())
            tasks.create_task(self._keep_committing())
            while True:
                await self._reassigned.wait()
                self._reassigned.clear()
                lookout = tasks.create_task(self._outages.outlast(self._take_up, member))
                await self._reassigned.wait()
                lookout.cancel()

    async def commit(self) -> None:
        """Raises BusError."""
        positions = {place: (share, share.progress.position()) for place, share in self.shares.items()}
        moved = {place: now for place, (share, now) in positions.items() if now != share.committed}
        if moved and self.member:
            await self.member.commit(moved)
            for share, now in positions.values():
                share.committed = now

    def abandon(self, keep: Collection[TopicPartition] = ()) -> None:
        lost = {self.shares.pop(place) for place in self.shares.keys() - keep}
        for held in [held for held in self._held.values() if held.share in lost]:
            held.is_abandoned = True
            self._forget(held)

    def start(self, held: _Held) -> None:
        if self._held.get(held.request.token) is held:
            self._handlers.start(held.request, held, held.expires)

    def answer(self, held: _Held, request: TaskRequest, answer: Answer) -> None:
        if held.timer:
            held.timer.cancel()  # an answer in time is kept until Kafka has it
        self._unsent.append((held, result_record(self._topics.results, request, answer)))
        self._has_answers.set()

    def _on_assigned(self, member: Member, places: set[TopicPartition]) -> None:
        self.member, self._assigned = member, places
        self.abandon(keep=places)
        for place in places:
            member.pause(place)
            if share := self.shares.get(place):
                member.seek(place, share.progress.next)
        self._regulate(anew=True)
        self._reassigned.set()

    async def _take_up(self, member: Member) -> None:
        """Looks through the backlog before it starts any of it, so that what was cancelled is not run."""
        committed = await self._bus.committed(self.topic)
        for place in (self._assigned or set()) - self.shares.keys():
            position = committed.get(place, Position(0))
            self.shares[place] = Share(Progress(position), position.offset, committed=position)
        shares = dict(self.shares)
        if shares:
            await self._look_ahead(shares, follow=False)
            for place, share in shares.items():
                if not share.is_ready:
                    share.is_ready = True
                    member.seek(place, share.progress.next)
            self._regulate(anew=True)
            await self._look_ahead(shares, follow=True)

    async def _look_ahead(self, shares: dict[TopicPartition, Share], follow: bool) -> None:
        start = {place: share.looked_to for place, share in shares.items()}
        async with aclosing(self._bus.read(start, follow=follow)) as batches:
            async for records in batches:
                share = shares[TopicPartition(self.topic, records[0].partition)]
                for record in records:
                    is_ahead = record.offset >= share.progress.next
                    if is_ahead and (token := cancelled_token(record, self.capability)):
                        self._cancel(token)
                        if len(share.cancelled) < limits.POOL_CANCELLATIONS:
                            share.cancelled.add(token)
                share.looked_to = records[-1].offset + 1

    async def _read(self, member: Member) -> None:
        while True:
            unreadable = []
            for place, records in (await self._outages.outlast(member.fetch, 1.0)).items():
                share = self.shares.get(place)
                if share is None or not share.is_ready:
                    continue
                for record in records:
                    try:
                        self._take(share, record)
                    except BadEvent as error:
                        share.progress.open[record.offset] = None
                        letter = dead_letter(self._topics.dead_letters, origin_of(record), str(error))
                        unreadable.append((share, record.offset, letter))
                self._has_moved.set()
            self._regulate()
            if unreadable:
                await self._outages.outlast(self._delivery.send, [letter for _, _, letter in unreadable])
                self.counts["unreadable"] += len(unreadable)
                for share, offset, _ in unreadable:
                    share.progress.open.pop(offset, None)
                self._has_moved.set()

    def _take(self, share: Share, record: Record) -> None:
        is_due = share.progress.read(record.offset)
        if not is_due and not cancelled_token(record, self.capability):
            return
        message, expires = read_task(record, self.capability)
        token = message.token
        if isinstance(message, TaskCancellation):
            share.cancelled.discard(token)
            self._cancel(token)
        elif token in self._held or token in self._finished:
            self.counts["duplicate"] += 1
        elif token in share.cancelled:
            self.counts["cancelled"] += 1
        elif expires is not None and expires <= times.now():
            self.counts["expired"] += 1
        else:
            size = len(record.value or b"")
            held = self._held[token] = _Held(self, share, record.offset, size, message, expires)
            share.progress.open[record.offset] = None
            self._bytes += size
            if expires is not None:
                seconds = (expires + _CLOCK_SKEW - times.now()) / 1000
                held.timer = asyncio.get_running_loop().call_later(seconds, self._finish, held, "expired")
            self.start(held)

    def _cancel(self, token: str) -> None:
        if held := self._held.get(token):
            self._finish(held, "cancelled")

    def _finish(self, held: _Held, how: str) -> None:
        token = held.request.token
        if self._held.get(token) is not held:
            return
        self._forget(held)
        self.counts[how] += 1
        held.share.progress.open.pop(held.offset, None)
        self._finished[token] = None
        if len(self._finished) > _REMEMBERED:
            self._finished.popitem(last=False)
        self._has_moved.set()
        self._regulate()

    def _forget(self, held: _Held) -> None:
        del self._held[held.request.token]
        self._bytes -= held.size
        self._handlers.stop(held.request.token)
        if held.timer:
            held.timer.cancel()

    def _regulate(self, anew: bool = False) -> None:
        room = limits.POOL_WAITING // 2 if self._is_paused else limits.POOL_WAITING
        slots = self._handlers.lanes[self.capability].slots
        is_full = len(self._held) > slots + room or self._bytes > limits.POOL_BYTES
        if self.member and (anew or is_full != self._is_paused):
            self._is_paused = is_full
            for place, share in self.shares.items():
                (self.member.resume if share.is_ready and not is_full else self.member.pause)(place)

    async def _send(self) -> None:
        while True:
            await self._has_answers.wait()
            self._has_answers.clear()
            sending = list(self._unsent)
            await self._outages.outlast(self._delivery.send, [record for _, record in sending])
            del self._unsent[: len(sending)]
            for held, _ in sending:
                self._finish(held, "answered")

    async def _keep_committing(self) -> None:
        while True:
            await self._has_moved.wait()
            self._has_moved.clear()
            try:
                await self.commit()
            except BusError:  # a rebalance or an outage
                self._has_moved.set()
            await asyncio.sleep(_COMMIT_SECONDS)
