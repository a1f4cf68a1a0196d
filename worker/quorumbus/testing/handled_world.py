"""A World whose work is done by real handlers, run just as a worker runs them."""

import asyncio
from collections import deque
from collections.abc import Sequence

from quorumbus.engine.plan import Plan
from quorumbus.errors import SetupError
from quorumbus.events.inputs import Answer
from quorumbus.events.outgoing import TaskRequest
from quorumbus.offline.world import World
from quorumbus.runtime.handlers import Handlers
from quorumbus.task import Handler
from quorumbus.testing.clock import VirtualLoop


class HandledWorld(World):
    def __init__(self, plans: Sequence[Plan], handlers: dict[str, Handler], start: int) -> None:
        super().__init__(plans, start)
        self.handlers = handlers
        self.requests: list[TaskRequest] = []
        self.loop = VirtualLoop(self._has_busy_threads)
        self._start = start
        self._runners: dict[tuple[str, int], tuple[Handler, Handlers]] = {}
        """One for each handler that a capability has had, so that replacing it leaves its calls alone."""
        self._runner_of: dict[str, Handlers] = {}
        self._answers: deque[tuple[TaskRequest, Answer]] = deque()
        self._reloads: deque[TaskRequest] = deque()

    async def play_until(self, end: int) -> None:
        """At one instant the ends of work come before timers, as in a simulation."""
        while True:
            self._start_work()
            pause = await self.loop.at_rest()
            timer = self.next_timer()
            if self._answers:
                while self._answers:
                    self.answer(*self._answers.popleft())
            elif self._reloads:
                continue
            elif timer is not None and timer <= self.now:
                self.fire_next_timer()
            elif self.now < end:
                self.now = min(t for t in (end, timer, pause and self.now + pause) if t is not None)
                self.loop.elapsed = self.now - self._start
            else:
                return

    async def shut_down(self) -> None:
        for _, runner in self._runners.values():
            runner.close()
        for _ in range(2):  # the second time for what sleeps as it cleans up
            for task in asyncio.all_tasks() - {asyncio.current_task()}:
                task.cancel()
            await self.loop.at_rest()

    def stop(self, token: str) -> None:
        super().stop(token)
        if runner := self._runner_of.pop(token, None):
            runner.stop(token)

    def answered(self, request: TaskRequest, answer: Answer) -> None:
        self._runner_of.pop(request.token, None)
        self._answers.append((request, answer))

    def reload(self, request: TaskRequest) -> None:
        self._reloads.append(request)

    def _has_busy_threads(self) -> bool:
        return any(lane.on_threads for _, runner in self._runners.values() for lane in runner.lanes.values())

    def _start_work(self) -> None:
        while self._reloads:
            if runner := self._runner_of.get(token := self._reloads.popleft().token):
                runner.start(self.running[token], self)
        while self.started:
            request = self.started.popleft()
            if request.token in self.running:
                self.requests.append(request)
                runner = self._runner_of[request.token] = self._runner_for(request)
                runner.start(request, self)

    def _runner_for(self, request: TaskRequest) -> Handlers:
        name = request.capability
        handler = self.handlers.get(name)
        if handler is None:
            raise SetupError(
                f"{request.name} calls {name!r}, which has no handler; give it one with replace()"
            )
        if (name, id(handler)) not in self._runners:
            cap = self.catalog.current[request.definition].policies.used[name].capability.concurrency
            self._runners[name, id(handler)] = (handler, Handlers({name: handler}, {name: cap}))
        return self._runners[name, id(handler)][1]
