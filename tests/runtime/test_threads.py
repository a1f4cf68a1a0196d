"""Plain handlers share threads, but none waits behind another that blocks."""

import asyncio
import contextvars
import random
import threading
import time

import pytest
from quorumbus.runtime.threads import Threads


@pytest.mark.parametrize("seed", range(10))
async def test_as_many_calls_block_at_once_as_there_are_threads(seed):
    chance, size = random.Random(seed), 8
    everyone = threading.Barrier(size, timeout=30)
    threads = Threads(lambda _: everyone.wait(), size, "test")
    for _ in range(20):
        calls = []
        for _ in range(size):
            calls.append(threads.call(None))
            if chance.random() < 0.3:
                time.sleep(0)
        assert sorted(await asyncio.gather(*calls)) == [(place, None) for place in range(size)]
    threads.close()


async def test_each_call_has_its_own_context_and_outcome():
    mark, failure = contextvars.ContextVar("mark", default="clean"), SystemExit(3)

    def handler(number):
        before = mark.get()
        mark.set("used")
        if number == 500:
            raise failure
        return number, before

    threads = Threads(handler, 1000, "test")
    outcomes = await asyncio.gather(*map(threads.call, range(1000)))
    threads.close()
    assert outcomes == [(None, failure) if n == 500 else ((n, "clean"), None) for n in range(1000)]


async def test_a_call_either_runs_or_fails_when_the_system_has_no_more_threads(monkeypatch):
    ran, spare, start, may_run = [], [], threading.Thread.start, threading.Event()

    def start_if_spare(thread):
        if not spare:
            raise RuntimeError("can't start new thread")
        spare.pop()
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_if_spare)
    threads = Threads(lambda number: may_run.wait() and ran.append(number), 8, "test")
    with pytest.raises(RuntimeError):
        threads.call("refused")
    spare.append("one")
    threads._is_summoned = True  # so that all five wait before the thread starts
    calls = [threads.call(number) for number in range(4)]
    threads._is_summoned = False
    calls.append(threads.call(4))
    may_run.set()
    assert await asyncio.gather(*calls) == [(None, None)] * 5 and ran == list(range(5))
    monkeypatch.undo()
    threads.close()
