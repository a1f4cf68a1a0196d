import asyncio
import time
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pooling import Tasks, records_of, until
from quorumbus import Permanent, Proposal, Reject, limits, times
from quorumbus.bus.base import BusError, Outgoing, Position, RecordRefused
from quorumbus.bus.memory import MemoryBus
from quorumbus.remote.pool import Pool
from quorumbus.remote.progress import Progress
from quorumbus.runtime.dead_letters import DeadLetter


@pytest.fixture
async def tasks():
    return await Tasks(MemoryBus(), "t").create()


def serving(tasks, handler, concurrency=None, drain=0):
    return Pool(tasks.bus, "t", {"job": handler}, {"job": concurrency}, drain).running()


class Job:
    """Hangs if its token starts with "hang", and otherwise gives its input back."""

    def __init__(self):
        self.started, self.stopped = [], []

    async def __call__(self, task):
        self.started.append(task.key)
        try:
            if task.key.startswith("hang"):
                await asyncio.Event().wait()
        except asyncio.CancelledError:
            self.stopped.append(task.key)
            raise
        return task.input


async def test_every_kind_of_answer_is_sent(tasks):
    raised = {"no": Reject("a hit"), "never": Permanent("closed"), "oops": ValueError("busy")}
    returned = {"yes": {"n": 1}, "ask": Proposal("pay", "", {"n": 2}), "huge": "x" * limits.EVENT_BYTES}

    def job(task):
        if task.key in raised:
            raise raised[task.key]
        return returned[task.key]

    await tasks.request(*raised, *returned)
    async with serving(tasks, job):
        found = await tasks.answers(6)
    assert found["yes"] == {"definition": "d", "key": "yes", "token": "yes", "output": {"n": 1}}
    assert found["ask"]["propose"] == {"type": "pay", "parameters": {"n": 2}}
    assert found["no"]["reject"] == "a hit"
    assert (found["never"]["error"], found["never"]["permanent"]) == ("closed", True)
    assert (found["oops"]["error"], "permanent" in found["oops"]) == ("ValueError: busy", False)
    assert "over the limit" in found["huge"]["error"] and found["huge"]["permanent"]


async def test_numbers_stay_exact(tasks):
    await tasks.request("a", input=[2**70 + 1, Decimal("0.12345678901234567890123")])
    async with serving(tasks, Job()):
        await tasks.answers(1)
    (record,) = await records_of(tasks.bus, tasks.topics.results)
    assert b"[1180591620717411303425,0.12345678901234567890123]" in record.value


async def test_a_hanging_task_holds_the_offset_and_no_other_task(tasks):
    await tasks.request("a", "hang", "b", "c")
    async with serving(tasks, first := Job()):
        assert set(await tasks.answers(3)) == {"a", "b", "c"}
    assert (await tasks.committed(), first.stopped) == (1, ["hang"])

    async with serving(tasks, second := Job()):
        await until(lambda: second.started)
        await tasks.cancel("hang")
        await until(lambda: tasks.has_committed(5))
        assert second.started == second.stopped == ["hang"]


async def test_a_cancellation_passes_a_backlog_that_memory_does_not_hold(tasks, monkeypatch):
    monkeypatch.setattr(limits, "POOL_WAITING", 10)
    await tasks.request("hang", *map(str, range(3000)))
    async with serving(tasks, job := Job(), concurrency=1) as pool:
        await until(lambda: job.started)
        await asyncio.sleep(0.05)
        assert pool.feeds[0].held <= 1000  # one fetch
        await tasks.cancel("2999", "hang")
        await until(lambda: tasks.has_committed(3003))
    assert job.started == ["hang", *map(str, range(2999))]


async def test_more_tasks_than_wait_whole_all_get_their_input(tasks):
    await tasks.request("hang", *map(str, range(1900)), input="kept")
    async with serving(tasks, Job(), concurrency=1) as pool:
        await until(lambda: pool.feeds[0].held == 1901)
        await tasks.cancel("hang")
        assert {result["output"] for result in (await tasks.answers(1900)).values()} == {"kept"}


async def test_what_was_cancelled_or_expired_while_no_pool_ran_is_not_run(tasks):
    await tasks.request("cancelled")
    await tasks.request(*map(str, range(2500)), expires=times.now() - 1)
    await tasks.cancel("cancelled")
    await tasks.request("wanted", "wanted")
    async with serving(tasks, job := Job()) as pool:
        await until(lambda: tasks.has_committed(2504))
    assert job.started == ["wanted"]
    assert pool.feeds[0].counts == {"cancelled": 1, "expired": 2500, "answered": 1, "duplicate": 1}


async def test_at_its_expiry_a_task_is_stopped_or_never_started(tasks):
    async with serving(tasks, job := Job(), concurrency=1):
        await tasks.request("hang-first")
        await until(lambda: job.started)
        await tasks.request("waits", expires=(soon := times.now() + 100))
        await until(lambda: times.now() > soon)
        await tasks.request("hang", expires=times.now() + 500)
        await tasks.cancel("hang-first")
        await until(lambda: tasks.has_committed(4))
        assert "waits" not in job.started and job.stopped == job.started
    assert not await tasks.results()


def gives_up_when_asked(task):
    while not task.cancelled:
        time.sleep(0.005)
    return "half done"


async def test_an_answer_after_a_cancellation_is_sent_for_the_record(tasks):
    await tasks.request("a")
    async with serving(tasks, gives_up_when_asked) as pool:
        await until(lambda: pool.handlers.running)
        await tasks.cancel("a")
        assert (await tasks.answers(1))["a"]["output"] == "half done"


async def test_what_a_handler_gives_on_losing_its_partition_is_no_result(tasks):
    await tasks.request("a")
    async with serving(tasks, gives_up_when_asked, drain=1) as pool:
        await until(lambda: pool.handlers.running)
        pool.feeds[0].abandon()
        await until(lambda: not pool.handlers.running)
    assert (await tasks.results(), await tasks.committed()) == ({}, 0)


async def test_nothing_is_committed_until_kafka_has_the_answer(tasks, monkeypatch):
    await tasks.request("a")
    refused, send, kafka_is_back = [], tasks.bus.send, asyncio.Event()

    async def refuse(records):
        if kafka_is_back.is_set():
            return await send(records)
        refused.append(records)
        raise BusError("down")

    monkeypatch.setattr(tasks.bus, "send", refuse)
    async with serving(tasks, Job()):
        await until(lambda: len(refused) > 3)
        assert await tasks.committed() == 0
        kafka_is_back.set()
        await until(lambda: tasks.has_committed(1))
    assert set(await tasks.results()) == {"a"}


async def test_a_result_that_kafka_will_never_take_fails_its_task_and_no_other(tasks, monkeypatch):
    await tasks.request("big", input="x" * 5000)
    await tasks.request("small", input="x")
    send = tasks.bus.send

    async def send_if_small(records):
        if any(r.topic == tasks.topics.results and len(r.values[0]) > 5000 for r in records):
            raise RecordRefused("too large")
        return await send(records)

    monkeypatch.setattr(tasks.bus, "send", send_if_small)
    async with serving(tasks, Job()):
        found = await tasks.answers(2)
    assert found["small"]["output"] == "x" and "Kafka refused" in found["big"]["error"]


async def test_stopping_lets_running_tasks_finish(tasks):
    await tasks.request("a", "b")
    async with serving(tasks, lambda _: time.sleep(0.2), concurrency=1, drain=30) as pool:
        await until(lambda: pool.handlers.running)
    assert (set(await tasks.results()), await tasks.committed()) == ({"a"}, 1)


async def test_a_record_that_is_no_task_becomes_a_dead_letter(tasks):
    junk = [None, b"\xff", b"[]", b'{"type": "quorumbus.task.cancelled"}', b'{"data":' + b"[" * 100_000]
    await tasks.bus.send([Outgoing(tasks.topic, b"k", junk)])
    await tasks.request("a")
    async with serving(tasks, Job()):
        await until(lambda: tasks.has_committed(6))
    letters = [DeadLetter.of(record) for record in await records_of(tasks.bus, tasks.topics.dead_letters)]
    assert [letter.origin.value for letter in letters] == junk
    assert all(letter.reason.startswith("not a task for job") for letter in letters)


async def test_a_pool_waits_for_its_topics():
    tasks = Tasks(MemoryBus(), "t")
    async with serving(tasks, Job()) as pool:
        await until(lambda: pool.missing_topics)
        await (await tasks.create()).request("a")
        assert set(await tasks.answers(1)) == {"a"}


@given(st.lists(st.tuples(st.integers(0, 600), st.integers(1, 5)), max_size=5))
def test_no_series_of_restarts_forgets_an_unanswered_task(lives):
    first = 10**18
    position, answered = Position(first), set()
    for count, every in lives:
        progress = Progress(position)
        for offset in range(position.offset, first + count):
            if not progress.read(offset):
                assert offset in answered
            elif offset % every == 1:
                answered.add(offset)
            else:
                progress.open[offset] = None
        position = progress.position()
        assert set(range(first, position.offset)) <= answered
        assert len(position.metadata) <= 4096
