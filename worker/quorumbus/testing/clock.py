"""An event loop whose time moves only when it is told to."""

import asyncio
import math
import selectors
from collections.abc import Callable, Coroutine
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, TypeVar, TypeVarTuple

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")
_RESOLUTION = 1e-4  # seconds; asyncio's own nanosecond is lost in a float of many virtual days
_SOCKET_PATIENCE = 0.25  # real seconds that an open socket gets to answer before virtual time passes


class _Selector(selectors.DefaultSelector):
    """Where a loop would sleep until its next timer, this reports that it has come to rest."""

    def __init__(self, has_busy_threads: Callable[[], bool]) -> None:
        super().__init__()
        self._has_busy_threads = has_busy_threads
        self.busy_threads = 0
        self.rest: asyncio.Future[float | None] | None = None

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is not None and timeout < _RESOLUTION / 2:
            return super().select(0)
        if self.rest is None or self.rest.done():
            return super().select(timeout)
        if self.busy_threads or self._has_busy_threads():
            return super().select()
        has_sockets = len(self.get_map()) > 1  # one is the loop's own, for waking it
        ready = super().select(_SOCKET_PATIENCE if has_sockets else 0)
        if not ready:
            self.rest.set_result(timeout)
        return ready


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self, has_busy_threads: Callable[[], bool]) -> None:
        """`has_busy_threads` speaks for those that `run_in_executor` does not know of."""
        self.elapsed = 0
        """In milliseconds."""
        self.__selector = _Selector(has_busy_threads)  # a name that no Python's own loop can take
        super().__init__(self.__selector)
        self._clock_resolution = _RESOLUTION

    def time(self) -> float:
        return self.elapsed / 1000

    def run_in_executor(
        self, executor: Executor | None, func: Callable[[*_Arguments], _Result], *args: *_Arguments
    ) -> asyncio.Future[_Result]:
        """Work on a thread takes no virtual time."""
        future = super().run_in_executor(executor, func, *args)
        self.__selector.busy_threads += 1
        future.add_done_callback(self._thread_ended)
        return future

    def _thread_ended(self, _: object) -> None:
        self.__selector.busy_threads -= 1

    async def at_rest(self) -> int | None:
        """Waits until every task waits too. Gives the milliseconds until the first of them wakes."""
        self.__selector.rest = self.create_future()
        seconds = await self.__selector.rest
        return None if seconds is None else math.ceil(seconds * 1000 - 0.01)

    def play(self, coroutine: Coroutine[Any, Any, None]) -> None:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:  # an async test has a loop of its own, and a thread can run only one
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(self.run_until_complete, coroutine).result()
        return self.run_until_complete(coroutine)
