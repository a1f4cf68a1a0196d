"""An event loop whose clock jumps whenever all tasks wait, so that a run is quick and always the same."""

import asyncio
import functools
import selectors
from unittest.mock import patch

START = 1_799_053_200  # 2027-01-04T09:00:00Z


class _Selector(selectors.DefaultSelector):
    seconds = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.seconds += timeout + 1e-6
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_Selector())

    def time(self):
        return self._selector.seconds


def run_virtually(main, start=START):
    with asyncio.Runner(loop_factory=_Loop) as runner:
        clock = runner.get_loop().time
        with (
            patch("time.monotonic", clock),
            patch("time.time", lambda: start + clock()),
            patch("time.time_ns", lambda: start * 10**9 + int(clock() * 10**9)),
        ):
            return runner.run(main)


def virtual(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        run_virtually(test(*args, **kwargs))

    return run
