"""Runs plain handlers on threads, with far fewer wake-ups than `run_in_executor` takes for each call."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, copy_context

from quorumbus.task import Handler, Task

Outcome = tuple[object, BaseException | None]


class Threads:
    """One thread takes call after call. Before each it summons another, in case that call blocks."""

    def __init__(self, handler: Handler, size: int, name: str) -> None:
        self._handler = handler
        self._executor = ThreadPoolExecutor(size, name)
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[tuple[Task, Context, asyncio.Future[Outcome]]] = deque()
        self._done: deque[tuple[asyncio.Future[Outcome], Outcome]] = deque()
        self._is_summoned = self._is_reporting = False

    def call(self, task: Task) -> asyncio.Future[Outcome]:
        """Gives what the handler returned or raised. At most `size` calls may be open."""
        ended: asyncio.Future[Outcome] = self._loop.create_future()
        self._waiting.append(call := (task, copy_context(), ended))
        try:
            self._summon()
        except RuntimeError:
            with suppress(ValueError):  # a thread has taken it meanwhile
                self._waiting.remove(call)
                raise
        return ended

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
        while call := self._next():
            call[2].cancel()

    def _summon(self) -> None:
        if self._waiting and not self._is_summoned:
            self._is_summoned = True
            try:
                self._executor.submit(self._serve)
            except RuntimeError:  # it is closed, or the system has no more threads to give
                self._is_summoned = False
                raise

    def _next(self) -> tuple[Task, Context, asyncio.Future[Outcome]] | None:
        try:
            return self._waiting.popleft()
        except IndexError:
            return None

    def _serve(self) -> None:
        self._is_summoned = False
        while call := self._next():
            task, context, ended = call
            with suppress(RuntimeError):  # this thread then takes the rest in turn
                self._summon()
            try:
                outcome: Outcome = context.run(self._handler, task), None
            except BaseException as error:
                outcome = None, error
            self._done.append((ended, outcome))
            if not self._is_reporting:
                self._is_reporting = True
                self._loop.call_soon_threadsafe(self._report)

    def _report(self) -> None:
        self._is_reporting = False
        while self._done:
            ended, outcome = self._done.popleft()
            if not ended.cancelled():
                ended.set_result(outcome)
