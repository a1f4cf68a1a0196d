"""How a partition forms its batches must not show in what its cases do."""

import asyncio
import random
from collections import Counter
from contextlib import asynccontextmanager
from functools import partial

import pytest
from quorumbus.runtime import partition, turns
from quorumbus.runtime.turnstile import Turnstile
from quorumbus.store.partitions import Conflict, PartitionStore
from redis.exceptions import ConnectionError

from tests.runtime.bench import APPROVAL, ONE_CALL, Bench, app_of, done, hang, until
from tests.runtime.virtual_time import run_virtually, virtual

PAIR = """{name: pair, spec: {bindings: [
    {name: a, on: {cloudEvent: go}, capability: work},
    {name: b, on: {cloudEvent: then}, capability: work, requires: {bindings: [a]}}]}}"""
SPIN = """{name: spin, spec: {bindings: [
    {name: a, on: {cloudEvent: spin}, steps: [{action: work, loop: 1000000}]}]}}"""


@pytest.fixture
def loads(monkeypatch):
    asked, load = [], PartitionStore.load
    monkeypatch.setattr(PartitionStore, "load", lambda store, ids: asked.extend(ids) or load(store, ids))
    return asked


def counting(calls):
    async def work(task):
        calls[task.key, task.name] += 1

    return work


async def stream_new_cases(bench, name="new"):
    for number in range(20):
        await bench.publish(f"{name}{number}")


@virtual
async def test_a_stream_of_new_cases_is_not_looked_up(loads):
    bench = Bench()
    async with bench.running(app_of(ONE_CALL, work=done)):
        await stream_new_cases(bench)
        await bench.reaches(new19="COMPLETED")
    assert loads == [f"job/new{number}" for number in range(16)]


@virtual
async def test_a_case_that_was_presumed_new_goes_on_from_its_stored_state():
    bench, calls = Bench(), Counter()
    app = app_of(PAIR, work=counting(calls))
    async with bench.running(app):
        await bench.publish("waiting")
        await bench.publish("repeated", id="same")
        await asyncio.sleep(1)
    async with bench.running(app) as worker:
        tenure = worker.owner.partitions[0]
        await stream_new_cases(bench)
        await bench.publish("waiting", "then")
        await stream_new_cases(bench, "newer")
        await bench.publish("repeated", id="same")
        await bench.reaches(waiting="COMPLETED", repeated="RUNNING")
        assert worker.services.counts["duplicates"] == 1
        assert worker.owner.partitions[0] is tenure
    assert set(calls.values()) == {1} and len((await bench.histories())["waiting"]) == 6


@virtual
async def test_an_event_too_old_to_start_a_case_still_reaches_the_one_that_exists():
    bench, app = Bench(), app_of(PAIR.replace("spec: {", "spec: {retention: 1m, "), work=done)
    async with bench.running(app):
        await bench.publish("waiting")
        await asyncio.sleep(1)
    async with bench.running(app) as worker:
        await stream_new_cases(bench)
        worker.router._member.pause(*(places := [p for p in worker.router.routed if "events" in p.topic]))
        await bench.publish("waiting", "then")
        await asyncio.sleep(70)
        worker.router._member.resume(*places)
        await bench.reaches(waiting="COMPLETED")
    assert await bench.dead_letters() == []


@virtual
async def test_a_conflict_of_a_commit_that_was_sent_twice_is_left_to_a_new_claim(monkeypatch):
    bench, calls, commit = Bench(), Counter(), PartitionStore.commit
    app = app_of(PAIR, work=counting(calls))

    async def drop_first_conflict(store, batch, *rest):
        try:
            await commit(store, batch, *rest)
        except Conflict:
            if batch.sendings == 1:
                raise ConnectionError from None
            raise

    monkeypatch.setattr(PartitionStore, "commit", drop_first_conflict)
    async with bench.running(app):
        await bench.publish("waiting")
        await asyncio.sleep(1)
    async with bench.running(app) as worker:
        tenure = worker.owner.partitions[0]
        await stream_new_cases(bench)
        await bench.publish("waiting", "then")
        await bench.reaches(waiting="COMPLETED")
        assert worker.owner.partitions[0] is not tenure
    assert set(calls.values()) == {1}


@pytest.mark.parametrize("seed", range(6))
def test_every_call_is_made_once_whatever_is_presumed_evicted_or_split(seed, monkeypatch):
    chance, calls = random.Random(seed), Counter()
    monkeypatch.setattr(turns, "_EMPTY_LOADS", chance.randint(1, 2))
    monkeypatch.setattr(partition, "_MOST_TURNS", chance.randint(1, 5))
    monkeypatch.setattr("quorumbus.limits.CACHED_CASES", 2)
    keys = [f"K{number}" for number in range(40)]
    events = [(key, kind) for key in keys for kind in ("go", "then") for _ in range(chance.randint(1, 2))]
    chance.shuffle(events)

    async def play():
        bench = Bench(partitions=2)
        async with bench.running(app_of(PAIR, work=counting(calls))):
            while burst := [events.pop() for _ in range(min(len(events), chance.randint(1, 12)))]:
                await asyncio.gather(*(bench.publish(key, kind, id=key + kind) for key, kind in burst))
            await bench.reaches(**dict.fromkeys(keys, "COMPLETED"))
        assert await bench.dead_letters() == []
        assert {len(history) for history in (await bench.histories()).values()} == {6}

    run_virtually(play())
    assert calls == {(key, name): 1 for key in keys for name in "ab"}


@virtual
async def test_a_backlog_is_stored_in_commits_of_bounded_size(monkeypatch):
    bench, app, sizes, commit = Bench(), app_of(ONE_CALL, work=done), [], PartitionStore.commit
    monkeypatch.setattr(partition, "_MOST_TURNS", 7)
    monkeypatch.setattr(
        PartitionStore, "commit", lambda *given: sizes.append(len(given[1].cases)) or commit(*given)
    )
    async with bench.running(app):
        await asyncio.gather(*(bench.publish(f"K{number}") for number in range(30)))
        await bench.reaches(**{f"K{number}": "COMPLETED" for number in range(30)})
    assert max(sizes) == 7


async def test_a_case_that_never_rests_keeps_no_new_input_out():
    bench = Bench()
    async with bench.running(app_of(SPIN, ONE_CALL, work=done)):
        await bench.publish("busy", "spin")
        await bench.reaches(busy="RUNNING")
        await bench.publish("K")
        await bench.command("cancel", "spin", "busy")
        await bench.reaches(K="COMPLETED", busy="CANCELLED")


@virtual
async def test_a_partition_whose_redis_does_not_answer_holds_up_no_other(monkeypatch):
    bench, commit, answers = Bench(partitions=4), PartitionStore.commit, asyncio.Event()

    async def commit_only_on_the_last(store, *rest):
        if "{3}" not in store.keys.partition:
            await answers.wait()
        await commit(store, *rest)

    async def some_ended():
        return "COMPLETED" in (await bench.states()).values()

    async with bench.running(app_of(ONE_CALL, work=done)):
        monkeypatch.setattr(PartitionStore, "commit", commit_only_on_the_last)
        await asyncio.gather(*(bench.publish(f"K{number}") for number in range(20)))
        await until(some_ended)
        assert len(await bench.states()) < 20
        answers.set()
        await bench.reaches(**{f"K{number}": "COMPLETED" for number in range(20)})


CHAIN = """{name: chain, spec: {bindings: [
    {name: check, on: {cloudEvent: go}, capability: check},
    {name: pay, on: {cloudEvent: go}, capability: pay, requires: {bindings: [check]}}]}}"""


@asynccontextmanager
async def busy_loop(seconds_a_round=0.002):
    async def spin():
        while True:
            asyncio.get_running_loop()._selector.seconds += seconds_a_round
            await asyncio.sleep(0)

    spinning = asyncio.create_task(spin())
    yield
    spinning.cancel()


def hold_commits(monkeypatch):
    """Until the event is set."""
    goes_on, commit = asyncio.Event(), PartitionStore.commit

    async def held(*given):
        await goes_on.wait()
        await asyncio.sleep(0.001)
        await commit(*given)

    monkeypatch.setattr(PartitionStore, "commit", held)
    return goes_on


@virtual
async def test_an_answer_does_not_overtake_a_cancellation_that_waits_at_the_turnstile():
    bench, checked, paid = Bench(), asyncio.Event(), Counter()

    async def check(task):
        await checked.wait()

    async with bench.running(app_of(CHAIN, check=check, pay=counting(paid))) as worker:
        await bench.publish("K")
        await asyncio.sleep(1)
        async with busy_loop():
            for _ in range(20):
                worker.services.turnstile.join(lambda: None)
            await bench.command("cancel", "chain", "K")
            await until(lambda: not worker.owner.partitions[0].intake.is_empty)
            checked.set()
            await bench.reaches(K="CANCELLED")
    assert not paid


@virtual
async def test_a_cancellation_does_not_overtake_an_answer(monkeypatch):
    bench, worked = Bench(), asyncio.Event()

    async def work(task):
        await worked.wait()

    async with bench.running(app_of(ONE_CALL, work=work)):
        await bench.publish("K")
        await asyncio.sleep(1)
        goes_on = hold_commits(monkeypatch)
        await bench.publish("other")
        worked.set()
        await asyncio.sleep(1)
        await bench.command("cancel", "job", "K")
        goes_on.set()
        await bench.reaches(K="COMPLETED")


@virtual
async def test_a_partition_that_is_leaving_starts_no_call_in_any_part_of_its_backlog(monkeypatch):
    monkeypatch.setattr(partition, "_MOST_TURNS", 5)
    bench, calls = Bench(), Counter()
    async with bench.running(app_of(ONE_CALL, work=counting(calls))) as worker:
        owner, goes_on = worker.owner, hold_commits(monkeypatch)
        for number in range(20):
            await bench.publish(f"K{number}")
        owner._on_assigned(owner._member, set())
        goes_on.set()
        await asyncio.sleep(2)
        assert not calls
        owner._on_assigned(owner._member, {owner.place(0)})
        await bench.reaches(K0="COMPLETED", K19="COMPLETED")
    assert list(calls.values()) == [1] * 20


@virtual
async def test_an_error_in_a_case_that_was_presumed_new_is_not_held_against_the_real_one(monkeypatch):
    monkeypatch.setattr("quorumbus.limits.COMMIT_BYTES", 20_000)
    monkeypatch.setattr("quorumbus.limits.CACHED_CASES", 2)
    wide = """{name: wide, spec: {bindings: [{name: a, on: {cloudEvent: go}, humanTask: {}},
        {name: b, on: {cloudEvent: wide}, capability: work, forEach: {in: .wide}}]}}"""
    bench = Bench()
    async with bench.running(app_of(wide, work=hang)):
        await bench.publish("K", "wide", [1])
        await stream_new_cases(bench)
        await bench.publish("K", "wide", list(range(500)))
        await until(bench.dead_letters)
    (letter,) = await bench.dead_letters()
    assert "work has already started" in letter.reason and (await bench.states())["K"] == "RUNNING"


@virtual
async def test_a_storm_of_timers_does_not_wait_at_the_turnstile():
    bench = Bench()
    async with bench.running(app_of(APPROVAL)) as worker:
        await asyncio.gather(*(bench.publish(f"K{number}") for number in range(100)))
        await asyncio.sleep(9.5)
        async with busy_loop():
            for _ in range(100):
                worker.services.turnstile.join(lambda: None)
            await asyncio.sleep(2)
            assert list((await bench.states()).values()) == ["FAULTED"] * 100


@pytest.mark.parametrize(("seconds_a_round", "most_rounds"), [(0.0002, 32), (0.03, 3)])
@virtual
async def test_a_loop_that_is_never_idle_still_lets_the_next_in(seconds_a_round, most_rounds):
    turnstile, admitted = Turnstile(), []
    async with busy_loop(seconds_a_round):
        for number in range(2):
            turnstile.join(partial(admitted.append, number))
        await asyncio.sleep(0)
        assert admitted == [0]
        for _ in range(most_rounds):
            await asyncio.sleep(0)
        assert admitted == [0, 1]
