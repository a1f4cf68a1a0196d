import asyncio

import pytest
from quorumbus.bus.base import BusError
from quorumbus.errors import ServerError, SetupError
from quorumbus.store.queries import Queries

from tests.runtime.bench import ONE_CALL, Bench, Life, app_of, done, hang, until
from tests.runtime.virtual_time import virtual

OLD = """
name: job
spec:
  bindings:
    - {name: open, on: {cloudEvent: go}}
    - {name: old, on: {cloudEvent: finish.old}, capability: work}
"""
NEW = OLD.replace("old", "new")


async def finishers(bench):
    histories = await bench.histories()
    return {
        key: history[-2]["item"] for key, history in histories.items() if history[-1]["to"] == "COMPLETED"
    }


@virtual
async def test_cases_stay_on_their_version_through_an_upgrade_and_a_rollback():
    bench = Bench()
    for key, text in [("first", OLD), ("second", NEW), ("third", OLD)]:
        async with bench.running(app_of(text, work=done)):
            await bench.publish(key)
            await bench.reaches(**{key: "RUNNING"})
    await asyncio.sleep(3600)
    async with bench.running(app_of(OLD, work=done)):
        for key, version in [("first", "old"), ("second", "new"), ("third", "old")]:
            await bench.publish(key, f"finish.{version}")
        await bench.reaches(first="COMPLETED", second="COMPLETED", third="COMPLETED")
    assert await finishers(bench) == {"first": "old", "second": "new", "third": "old"}


@virtual
async def test_an_old_worker_follows_a_rollout_and_takes_it_back_if_no_new_worker_stays():
    bench = Bench()
    async with bench.running(app_of(OLD, work=done)):
        await bench.backend.registry.deploy(app_of(NEW).plans, 0)
        for _ in range(12):
            await bench.backend.registry.beat()
            await asyncio.sleep(10)
        await bench.publish("during")
        await asyncio.sleep(80)
        await bench.publish("after")
        await bench.publish("during", "finish.new")
        await bench.publish("after", "finish.old")
        await bench.reaches(during="COMPLETED", after="COMPLETED")
    assert await finishers(bench) == {"during": "new", "after": "old"}


@virtual
async def test_a_worker_will_not_start_without_a_handler_for_live_cases_or_on_a_newer_format():
    bench = Bench()
    async with bench.running(app_of(OLD, work=done)):
        await bench.publish("K")
        await bench.reaches(K="RUNNING")
    with pytest.raises(SetupError, match=r"work .* an earlier version with live cases"):
        await bench.worker(app_of(NEW.replace("work", "other"), other=done)).run()
    with pytest.raises(SetupError, match="another app's, give this one its own --prefix"):
        await bench.worker(app_of(ONE_CALL.replace("job", "else").replace("work", "x"), x=done)).run()
    await bench.redis.hset("quorumbus:{shared}:settings", "format", 2)
    with pytest.raises(ServerError, match="format 2"):
        await bench.worker(app_of(OLD, work=done)).run()


@virtual
async def test_the_first_choice_of_where_to_start_holds_through_a_crash_and_is_then_forgotten():
    bench, app = Bench(), app_of(ONE_CALL, work=done)
    await bench.bus.create_topics([bench.topics.events], 3)
    await bench.publish("history")
    with pytest.raises(SetupError, match="--start-from"):
        await bench.worker(app).run()
    async with bench.mortal(app, Life(dies_at=0), start_from="latest"):
        pass
    await bench.publish("since")
    async with bench.running(app, start_from="latest"):
        await asyncio.sleep(3)
    await bench.publish("later")
    async with bench.running(app):
        await bench.reaches(later="COMPLETED")
    assert await bench.states() == {"since": "COMPLETED", "later": "COMPLETED"}
    assert await bench.backend.registry.start_of(bench.topics.events) is None


@pytest.mark.parametrize("call", ["partition_counts", "join", "committed"])
@virtual
async def test_a_worker_stops_while_kafka_keeps_it_from_starting(call):
    bench = Bench()
    setattr(bench.bus, call, lambda *_, **__: hang(None))
    worker = bench.worker(app_of(ONE_CALL, work=done))
    asyncio.get_running_loop().call_later(5, worker.stop)
    await asyncio.wait_for(worker.run(), 60)
    assert not worker.started.is_set()


@virtual
async def test_a_worker_that_stops_in_an_outage_leaves_its_events_to_the_next():
    bench, app = Bench(), app_of(ONE_CALL, work=done)
    send = bench.bus.send

    async def failing(records):
        raise BusError("down")

    async with asyncio.timeout(60), bench.running(app):
        await asyncio.sleep(1)
        publishing = asyncio.create_task(bench.publish("K"))
        await asyncio.sleep(0)
        bench.bus.send = failing
        await publishing
    bench.bus.send = send
    assert await bench.states() == {}
    async with bench.running(app):
        await bench.reaches(K="COMPLETED")


@virtual
async def test_the_drain_keeps_quick_results_and_leaves_slow_calls_to_the_next_owner():
    bench, calls = Bench(), []

    async def work(task):
        calls.append(task.key)
        await asyncio.sleep(1 if task.key == "quick" else 10)

    async with bench.running(app := app_of(ONE_CALL, work=work)):
        await bench.publish("quick")
        await bench.publish("slow")
    assert await bench.states() == {"quick": "COMPLETED", "slow": "RUNNING"}
    async with bench.running(app):
        await bench.reaches(slow="COMPLETED")
    assert calls == ["quick", "slow", "slow"]


@pytest.mark.parametrize("seconds", [120, 4000], ids=["still stored", "expired under the cache"])
@virtual
async def test_a_key_is_free_again_after_the_retention(seconds):
    bench, keys = Bench(), set()

    async def work(task):
        keys.add(task.idempotency_key)

    async with bench.running(
        app_of(ONE_CALL.replace("spec: {", "spec: {retention: 1m, "), work=work)
    ) as worker:
        await bench.publish("K")
        await bench.reaches(K="COMPLETED")
        owner = worker.owner.partitions[0]
        asyncio.get_running_loop()._selector.seconds += seconds
        await bench.command("cancel", "job", "K")
        await bench.publish("K")
        await until(lambda: len(keys) == 2)
        assert worker.owner.partitions[0] is owner
    assert [letter.reason for letter in await bench.dead_letters()] == ["job has no case 'K'"]
    await asyncio.sleep(4000)
    assert [key for key in await bench.redis.keys() if b"{0}" in key] == [b"quorumbus:{0}:partition"]


@virtual
async def test_a_case_that_left_the_cache_as_it_ended_still_hears_its_hops_once_it_is_retried():
    cascade = """
    {name: job, spec: {bindings: [
      {name: a, capability: work, on: {cloudEvent: go}},
      {name: gate, capability: work, on: {cloudEvent: go}, requires: {bindings: [a]}}]}}
    """
    bench, runs = Bench(), []

    async def work(task):
        runs.append(task.run)
        raise ConnectionError

    async with bench.running(app_of(cascade, work=work)):
        await bench.publish("K")
        await bench.reaches(K="FAULTED")
        await bench.command("retry", "job", "K")
        await until(lambda: runs == [1, 2])
        await asyncio.sleep(1)
        assert await bench.states() == {"K": "FAULTED"}


@virtual
async def test_a_definition_that_a_newer_release_left_behind_hides_no_other():
    bench = Bench()
    async with bench.running(app_of(ONE_CALL, work=done)):
        await bench.redis.hset("quorumbus:{shared}:definitions", "newer", '{"name": "job", "newKey": 1}')
        await bench.redis.hset("quorumbus:{shared}:last-current", "newer", 0)
        assert [plan.name for plan in await Queries(bench.redis, "quorumbus").plans()] == ["job"]
