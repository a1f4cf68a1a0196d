"""Runs handlers. Each capability has its own slots and threads, so a stuck one starves no other."""

import asyncio
import inspect
import logging
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Mapping
from time import perf_counter
from typing import Protocol

from quorumbus import limits, times
from quorumbus.events.inputs import Answer
from quorumbus.events.outgoing import TaskRequest
from quorumbus.runtime.handler_stats import BOUNDS, HandlerStats
from quorumbus.runtime.threads import Threads
from quorumbus.runtime.tracing import Tracing
from quorumbus.task import Handler, Task, answer_for, answer_for_error

log = logging.getLogger(__name__)
_WAITING_WHOLE = 1000  # calls that wait with their input in memory; the rest are read again when near


class Caller(Protocol):
    def answered(self, request: TaskRequest, answer: Answer) -> None: ...

    def reload(self, request: TaskRequest) -> None:
        """Asks for a shelved call to be started again, whole."""


class _Call:
    __slots__ = ("caller", "expires", "has_begun", "lane", "request", "runner", "task")

    def __init__(self, request: TaskRequest, caller: Caller, lane: "Lane", expires: int | None) -> None:
        self.request = request
        self.caller = caller
        self.lane = lane
        self.expires = expires
        self.task: Task | None = None
        self.runner: asyncio.Task[None] | None = None
        self.has_begun = False
        """A runner that is cancelled before its first step would run no `finally`."""


class Lane:
    def __init__(self, name: str, handler: Handler, concurrency: int | None) -> None:
        is_async = any(map(inspect.iscoroutinefunction, (handler, type(handler).__call__)))
        self.slots = concurrency or (limits.ASYNC_CONCURRENCY if is_async else limits.THREAD_CONCURRENCY)
        self.free = self.slots
        self.stats = HandlerStats()
        self.threads = None if is_async else Threads(handler, self.slots, name)
        self.on_threads = 0
        self.waiting: OrderedDict[str, _Call] = OrderedDict()
        self.shelved: OrderedDict[str, _Call] = OrderedDict()
        self.reloading: set[str] = set()
        self.most_whole = _WAITING_WHOLE
        self.call: Handler = handler if is_async else self._on_thread

    async def _on_thread(self, task: Task) -> object:
        assert self.threads
        self.on_threads += 1
        try:
            returned, error = await self.threads.call(task)
        finally:
            self.on_threads -= 1
        if error is not None:
            raise error
        return await returned if inspect.isawaitable(returned) else returned


class Handlers:
    def __init__(self, handlers: Mapping[str, Handler], concurrency: Mapping[str, int | None]) -> None:
        self.lanes = {name: Lane(name, handler, concurrency.get(name)) for name, handler in handlers.items()}
        self.tracing = Tracing.if_configured()
        self._calls: dict[str, _Call] = {}
        self._running: set[_Call] = set()
        self._unserved: set[str] = set()
        self._loop = asyncio.get_running_loop()
        self.accepting = True

    @property
    def running(self) -> int:
        return len(self._running)

    @property
    def waiting(self) -> int:
        return max(0, len(self._calls) - len(self._running))

    def start(
        self, request: TaskRequest, caller: Caller, expires: int | None = None, weight: int = 1
    ) -> None:
        """A call that gets no slot before `expires` is dropped with no answer. It holds `weight` bytes."""
        lane = self.lanes.get(request.capability)
        if lane is None:  # a rollout: the call stays stored until a pod that has the handler takes over
            if request.capability not in self._unserved:
                self._unserved.add(request.capability)
                log.warning("calls of %s wait for a worker that has its handler", request.capability)
            return
        token = request.token
        call = self._calls[token] = _Call(request, caller, lane, expires)
        if lane.free and self.accepting and not lane.waiting and not lane.shelved and not lane.reloading:
            self._run(call)
            return
        lane.most_whole = min(_WAITING_WHOLE, limits.WAITING_BYTES // weight + 4)
        if token in lane.reloading or not (lane.shelved or len(lane.waiting) >= lane.most_whole):
            lane.reloading.discard(token)
            lane.waiting[token] = call
        else:
            call.request = request.without_payload()
            lane.shelved[token] = call
        self._fill(lane)

    def stop(self, token: str) -> None:
        """An answer that comes all the same is still passed on."""
        call = self._calls.pop(token, None)
        if call is None:
            return
        lane = call.lane
        if call.task is None:
            lane.waiting.pop(token, None)
            lane.shelved.pop(token, None)
            lane.reloading.discard(token)
            self._fill(lane)
            return
        call.task.cancelled = True
        if call.runner and call.has_begun and lane.threads is None:
            call.runner.cancel()

    def close(self) -> None:
        self.accepting = False
        for token in list(self._calls):
            self.stop(token)
        for lane in self.lanes.values():
            if lane.threads:
                lane.threads.close()

    def _run(self, call: _Call) -> None:
        call.lane.free -= 1
        call.task = Task(call.request)
        call.runner = self._loop.create_task(self._attempt(call, call.task))
        self._running.add(call)

    async def _attempt(self, call: _Call, task: Task) -> None:
        call.has_begun = True
        lane, answer, began = call.lane, None, 0.0
        try:
            if not task.cancelled and (call.expires is None or times.now() < call.expires):
                began = perf_counter()
                if self.tracing is None:
                    returned = await lane.call(task)
                else:
                    with self.tracing.handling(call.request):
                        returned = await lane.call(task)
                answer = answer_for(returned)
        except BaseException as error:  # even sys.exit() in a handler fails only its attempt
            if not (isinstance(error, asyncio.CancelledError) and task.cancelled):
                answer = answer_for_error(error)
                if answer.reject is None:
                    lane.stats.failed(task, error)
        finally:
            if began:
                seconds = perf_counter() - began
                lane.stats.seconds += seconds
                lane.stats.buckets[bisect_left(BOUNDS, seconds)] += 1
            lane.free += 1
            self._running.discard(call)
            call.runner = None
        if not task.cancelled:
            del self._calls[call.request.token]
        if answer is not None:
            call.caller.answered(call.request, answer)
        if lane.waiting or lane.shelved:
            self._fill(lane)

    def _fill(self, lane: Lane) -> None:
        if not self.accepting:
            return
        while lane.free and lane.waiting:
            self._run(lane.waiting.popitem(last=False)[1])
        while lane.shelved and len(lane.waiting) + len(lane.reloading) < lane.most_whole:
            token, call = lane.shelved.popitem(last=False)
            lane.reloading.add(token)
            call.caller.reload(call.request)
