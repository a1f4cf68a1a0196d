import asyncio
import json

import pytest
from quorumbus.bus.base import Outgoing
from quorumbus.errors import SetupError
from quorumbus.runtime.recovery import find_losses, recover, replay_of

from tests.runtime.bench import APPROVAL, ONE_CALL, Bench, app_of, done, until
from tests.runtime.virtual_time import virtual


async def snapshot(redis):
    return {key: await redis.dump(key) for key in await redis.keys()}


async def restore(redis, saved):
    await redis.flushall()
    for key, value in saved.items():
        await redis.restore(key, 0, value)


@virtual
async def test_a_redis_that_went_back_halts_until_it_is_recovered_under_new_ids():
    bench, keys = Bench(), []

    async def work(task):
        keys.append((task.key, task.idempotency_key))

    async with bench.running(app_of(ONE_CALL, work=work)) as worker:
        await bench.publish("kept")
        await asyncio.sleep(1)
        saved = await snapshot(bench.redis)
        await bench.publish("lost")
        await asyncio.sleep(0.01)  # too soon for Kafka to have been told
        await restore(bench.redis, saved)
        await bench.publish("next")
        await asyncio.sleep(5)
        assert list(worker.owner.halted) == [0]
        assert await bench.states() == {"kept": "COMPLETED", "lost": "COMPLETED"}

        (loss,) = await find_losses(bench.backend)
        assert (await replay_of(bench.backend, loss)).first_cases == [("job", "lost"), ("job", "next")]
        assert await recover(bench.backend, loss)
        await bench.reaches(next="COMPLETED")
        assert not await recover(bench.backend, loss)
        assert await find_losses(bench.backend) == []
    assert [key for key, _ in keys] == ["kept", "lost", "lost", "next"]
    assert keys[1] == keys[2]
    again = [event["sequence"] for event in await bench.changes() if event["data"]["key"] == "lost"]
    assert again == 2 * sorted(set(again))


@virtual
async def test_an_idle_worker_notices_an_emptied_redis_and_a_second_flush_does_not_lift_the_halt():
    bench = Bench()
    async with bench.running(app_of(APPROVAL)) as worker:
        await bench.publish("K")
        await asyncio.sleep(1)
        for _ in range(2):
            await bench.redis.flushall()
            await asyncio.sleep(5)
            assert list(worker.owner.halted) == [0]
        await recover(bench.backend, *await find_losses(bench.backend))
        await bench.reaches(K="FAULTED")


@pytest.mark.parametrize("offsets_expired", [False, True])
@virtual
async def test_a_loss_while_no_worker_ran_is_found_at_the_claim(offsets_expired):
    bench, app = Bench(), app_of(ONE_CALL, work=done)
    async with bench.running(app):
        await bench.publish("K")
        await bench.reaches(K="COMPLETED")
    await bench.redis.flushall()
    if offsets_expired:
        bench.bus.groups[bench.backend.owners_group].clear()
    published = await bench.changes()
    async with bench.running(app) as worker:
        await asyncio.sleep(5)
        assert list(worker.owner.halted) == [0]
    assert await bench.changes() == published


@virtual
async def test_recovery_needs_no_worker_and_an_unknown_prefix_is_refused():
    bench, app = Bench(), app_of(ONE_CALL, work=done)
    with pytest.raises(SetupError, match="no worker has run"):
        await find_losses(bench.backend)
    async with bench.running(app):
        await bench.publish("K")
        await bench.reaches(K="COMPLETED")
    await bench.redis.flushall()
    await recover(bench.backend, *await find_losses(bench.backend))
    await bench.publish("next")
    async with bench.running(app):
        await bench.reaches(next="COMPLETED")


@virtual
async def test_an_idle_owner_that_was_fenced_claims_again_and_fires_its_timers():
    bench = Bench()
    async with bench.running(app_of(APPROVAL)) as worker:
        await bench.publish("K")
        await asyncio.sleep(1)
        before, store = worker.owner.partitions[0], bench.backend.store(0)
        await store.claim((await store.state()).fence)
        await until(lambda: worker.owner.partitions.get(0, before) is not before, 5)
        await bench.reaches(K="FAULTED")
    await bench.histories()


@pytest.mark.parametrize("child_had_ended", [True, False])
@virtual
async def test_a_replayed_sub_case_never_acts_under_a_second_key(child_had_ended):
    parent = "{name: parent, spec: {bindings: [{name: p, on: {cloudEvent: go}, subCase: {name: child}}]}}"
    child = "{name: child, spec: {bindings: [{name: c, on: {scopeActivated: {}}, capability: work}]}}"
    bench, keys = Bench(), []

    async def work(task):
        keys.append(task.idempotency_key)
        await asyncio.sleep(10)

    async with bench.running(app_of(parent, child, work=work)) as worker:
        await bench.publish("K")
        await asyncio.sleep(20 if child_had_ended else 1)
        await bench.redis.flushall()
        await until(lambda: worker.owner.halted)
        await recover(bench.backend, *await find_losses(bench.backend))
        await asyncio.sleep(20)
        if not child_had_ended:
            await bench.reaches(K="FAULTED")
            await bench.command("retry", "parent", "K")
        await bench.reaches(K="COMPLETED")
    assert len(keys) > 1 and len(set(keys)) == 1


BOTH = """{name: both, spec: {retention: 1h, bindings: [
    {name: a, on: {cloudEvent: first}},
    {name: b, on: {cloudEvent: second}, capability: work, requires: {bindings: [a]}}]}}"""


async def publish_on(bench, partition, kind, id=None):
    event = {"specversion": "1.0", "id": id or kind, "source": "/test", "type": kind, "subject": "K"}
    await bench.bus.send([Outgoing(bench.topics.events, None, [json.dumps(event).encode()], partition)])
    await asyncio.sleep(0.002)


@pytest.mark.parametrize("second_is_handed_over", [True, False])
@virtual
async def test_a_recovery_repeats_the_keys_of_a_case_whose_events_a_takeover_reordered(second_is_handed_over):
    bench, keys = Bench(partitions=2), []

    async def work(task):
        keys.append(task.idempotency_key)

    app = app_of(BOTH, work=work)
    async with bench.mortal(app):
        await publish_on(bench, 1, "first")
        if second_is_handed_over:
            await publish_on(bench, 0, "second")
    assert list(await bench.states()) == ["K"] and await bench.records(bench.topics.inbox) == []
    if not second_is_handed_over:
        await publish_on(bench, 0, "second")
    async with bench.running(app):
        await bench.reaches(K="COMPLETED")
        await asyncio.sleep(1)
    assert json.loads((await bench.records(bench.topics.inbox))[0].value)["id"] == "second"
    await bench.redis.flushall()
    for loss in await find_losses(bench.backend):
        await recover(bench.backend, loss)
    async with bench.running(app):
        await asyncio.sleep(1)
    assert len(keys) == 2 and keys[0] == keys[1]


@virtual
async def test_a_case_that_starts_anew_during_a_takeover_has_keys_of_its_own():
    bench, keys = Bench(), []

    async def work(task):
        keys.append(task.idempotency_key)

    app = app_of(BOTH, work=work)
    for day in "one", "two":
        async with bench.running(app):
            await publish_on(bench, 0, "first", f"first-{day}")
            await publish_on(bench, 0, "second", f"second-{day}")
            await asyncio.sleep(1)
        await asyncio.sleep(3700)  # past its retention, and still in Redis
        assert await bench.redis.exists(bench.backend.store(0).keys.cases + "both/K")
    assert len(set(keys)) == 2


@virtual
async def test_a_parent_whose_child_ended_at_once_completes_again_in_a_replay():
    parent = "{name: parent, spec: {bindings: [{name: p, on: {cloudEvent: go}, subCase: {name: child}}]}}"
    child = "{name: child, spec: {bindings: [{name: c, on: {scopeActivated: {}}, capability: work}]}}"
    bench = Bench()
    async with bench.running(app_of(parent, child, work=done)) as worker:
        await bench.publish("K")
        await asyncio.sleep(1)
        kinds = [json.loads(record.value)["kind"] for record in await bench.records(bench.topics.inbox)]
        assert kinds == ["event", "start", "child-ended"]
        await bench.redis.flushall()
        await until(lambda: worker.owner.halted)
        await recover(bench.backend, *await find_losses(bench.backend))
        await asyncio.sleep(20)
    changes = (event["data"] for event in await bench.changes())
    states = [data["to"] for data in changes if data["key"] == "K" and "item" not in data]
    assert states == ["RUNNING", "COMPLETED"] * 2
