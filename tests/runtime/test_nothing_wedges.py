"""Whatever is wrong with one record, case or call, the others go on."""

import asyncio
import json

import pytest
from quorumbus import limits
from quorumbus.bus.base import BusError, Outgoing, RecordRefused
from quorumbus.engine.case import Case
from quorumbus.runtime import handlers
from quorumbus.store.partitions import PartitionStore

from tests.runtime.bench import APPROVAL, ONE_CALL, Bench, Life, app_of, done, hang, until
from tests.runtime.virtual_time import virtual

DAMAGES = {
    "garbage": lambda header: b"\xff not JSON",
    "newer format": lambda header: b"[99" + header[2:],
    "lost definition": lambda header: json.dumps([1, "approval", "0" * 32, *json.loads(header)[3:]]),
}


@pytest.mark.parametrize("damage", DAMAGES)
@virtual
async def test_a_case_that_cannot_be_read_is_left_as_it_is_until_it_can(damage):
    bench, app = Bench(), app_of(APPROVAL)
    async with bench.running(app):
        for key in ("bad", "good", "silent"):
            await bench.publish(key)
        await bench.reaches(silent="RUNNING")
    name = bench.backend.store(0).keys.cases + "approval/bad"
    header = await bench.redis.hget(name, "@")
    await bench.redis.hset(name, "@", DAMAGES[damage](header))
    damaged = await bench.redis.hgetall(name)
    for key, voter in [("good", "u1"), ("bad", "u1"), ("good", "u2")]:
        await bench.vote(key, voter)
    async with bench.running(app):
        await bench.reaches(good="COMPLETED", silent="FAULTED")
        (letter,) = await bench.dead_letters()
        assert letter.key == "bad" and "cannot be read" in letter.reason
        assert await bench.redis.hgetall(name) == damaged
        await bench.redis.hset(name, "@", header)
        await asyncio.sleep(30)
        await bench.reaches(bad="FAULTED")


@virtual
async def test_the_timer_of_a_case_that_was_deleted_is_removed():
    bench, app = Bench(), app_of(APPROVAL)
    async with bench.running(app):
        await bench.publish("K")
        await bench.reaches(K="RUNNING")
    keys = bench.backend.store(0).keys
    await bench.redis.delete(keys.cases + "approval/K")
    async with bench.running(app):
        await asyncio.sleep(11)
    assert not await bench.redis.exists(keys.timers)


@virtual
async def test_a_turn_that_cannot_be_stored_faults_only_its_case(monkeypatch):
    take_changes = Case.take_changes

    def failing(case):
        if case.header.key == "bad" and case.header.state == "COMPLETED":
            raise TypeError("cannot encode")
        return take_changes(case)

    monkeypatch.setattr(Case, "take_changes", failing)
    bench, gate = Bench(), asyncio.Event()

    async def work(task):
        await gate.wait()

    async with bench.running(app_of(ONE_CALL, work=work)):
        for key in ("a", "b", "bad", "c", "d"):
            await bench.publish(key)
        gate.set()
        await bench.reaches(a="COMPLETED", b="COMPLETED", bad="FAULTED", c="COMPLETED", d="COMPLETED")
    assert "cannot encode" in (await bench.histories())["bad"][-1]["error"]["message"]


@virtual
async def test_a_batch_too_large_for_one_commit_takes_several(monkeypatch):
    monkeypatch.setattr(limits, "COMMIT_BYTES", 20_000)
    bench, app = Bench(), app_of(ONE_CALL, work=done)
    async with bench.running(app):
        pass
    for number in range(20):
        await bench.publish(f"K{number}", data="x" * 2000)
    async with bench.running(app):
        await bench.reaches(**{f"K{number}": "COMPLETED" for number in range(20)})
    assert len(await bench.histories()) == 20 and not await bench.dead_letters()


@virtual
async def test_unknown_inbox_records_and_outbox_entries_become_dead_letters():
    bench, app = Bench(), app_of(ONE_CALL, work=done)
    await bench.redis.rpush(bench.backend.store(0).keys.outbox, b"\xc1")
    event = {"specversion": "1.0", "id": "1", "source": "/", "type": "go", "subject": "K"}
    async with bench.running(app):
        orphan = {"kind": "event", "definition": "job", "key": "K", "id": "1", "time": 2 * 10**12}
        orphan |= {"event": event, "version": "0" * 32, "triggers": [7]}
        values = [b'{"kind": "newer"}', None, b"[" * 100_000, json.dumps(orphan).encode()]
        await bench.bus.send([Outgoing(bench.topics.inbox, None, values)])
        await bench.reaches(K="COMPLETED")
    reasons = [letter.reason.partition(":")[0] for letter in await bench.dead_letters()]
    assert reasons == ["an outbox entry cannot be read", *3 * ["not a message of the inbox"]]


@virtual
async def test_a_command_cannot_reach_a_case_under_another_name():
    bench = Bench()
    async with bench.running(app_of(ONE_CALL, work=hang)):
        await bench.publish("a/b")
        await bench.command("cancel", "job/a", "b")
        await until(bench.dead_letters)
    assert await bench.states() == {"a/b": "RUNNING"}


@virtual
async def test_records_that_kafka_refuses_leave_no_gap_and_no_case_waiting():
    far = "{name: far, spec: {capabilities: [{name: r, remote: true}], bindings: [%s]}}"
    parent = "{name: parent, spec: {bindings: [{name: p, on: {cloudEvent: nest}, subCase: {name: child}}]}}"
    child = "{name: child, spec: {bindings: [{name: c, on: {scopeActivated: {}}, capability: work}]}}"
    twice = "{name: do, on: {cloudEvent: ask}, capability: r, inputProjectionOverride: '\"x\" * 5000'}"

    async def work(task):
        return {"text": "x" * 5000}

    bench = Bench()
    send = bench.bus.send

    async def picky(records):
        if any(len(value or b"") > 2000 for record in records for value in record.values):
            raise RecordRefused("too large")
        return await send(records)

    bench.bus.send = picky
    async with bench.running(app_of(ONE_CALL, far % twice, parent, child, work=work)):
        await bench.publish("wordy")
        await bench.publish("remote", "ask")
        await bench.publish("nested", "nest")
        await bench.reaches(wordy="COMPLETED", remote="FAULTED", nested="FAULTED")
    assert "output" not in (await bench.histories())["wordy"][2]
    letters = await bench.dead_letters()
    assert all(letter.cut and "refused it: too large" in letter.reason for letter in letters)
    topics = bench.topics
    assert {letter.origin.topic for letter in letters} == {topics.plan_items, topics.inbox, topics.tasks("r")}


@pytest.mark.parametrize("fuse", [0, 3])
@virtual
async def test_a_handler_that_kills_its_process_faults_only_its_own_case(fuse):
    bench, innocents = Bench(partitions=2), [f"innocent{number}" for number in range(20)]

    async def work(task):
        await asyncio.sleep(fuse if task.key == "guilty" else 5)
        if task.key == "guilty":
            life.dead.set()
            await hang(task)

    async with bench.running(app := app_of(ONE_CALL, work=work)):
        pass
    for key in [*innocents[:10], "guilty", *innocents[10:]]:
        await bench.publish(key)
    for _ in range(limits.CRASHES):
        async with bench.mortal(app, life := Life()):
            await until(life.dead.is_set, 200)
    async with bench.running(app):
        await asyncio.sleep(60)
        await bench.reaches(guilty="FAULTED", **dict.fromkeys(innocents, "COMPLETED"))


@virtual
async def test_a_full_outbox_pauses_the_turns_and_then_the_input(monkeypatch):
    monkeypatch.setattr(limits, "OUTBOX_BYTES", 3000)
    monkeypatch.setattr(limits, "QUEUE_BYTES", 3000)
    bench, is_down = Bench(), True
    send = bench.bus.send

    async def failing(records):
        if is_down and any(record.topic == bench.topics.plan_items for record in records):
            raise BusError("not enough replicas")
        return await send(records)

    bench.bus.send = failing
    async with bench.running(app_of(ONE_CALL, work=done)) as worker:
        for number in range(60):
            await bench.publish(f"K{number}")
            await asyncio.sleep(0.2)
        assert await bench.redis.llen(bench.backend.store(0).keys.outbox) < 10
        assert worker.owner.partitions[0].read_offset < 15
        is_down = False
        await bench.reaches(**{f"K{number}": "COMPLETED" for number in range(60)})
    await bench.histories()


@virtual
async def test_shelved_calls_run_whole_and_in_order_and_leave_nothing_behind(monkeypatch):
    monkeypatch.setattr(handlers, "_WAITING_WHOLE", 2)
    monkeypatch.setattr(limits, "ASYNC_CONCURRENCY", 1)
    bench, seen = Bench(), []

    async def work(task):
        seen.append(task.input["go"])
        await asyncio.sleep(1)

    async with bench.running(app_of(ONE_CALL, work=work)) as worker:
        for number in range(10):
            await bench.publish(f"K{number}", data=number)
        await bench.command("cancel", "job", "K7")
        await bench.reaches(K9="COMPLETED")
        assert worker.services.handlers.waiting == 0 and not worker.owner.partitions[0].calls.launched
    assert seen == [0, 1, 2, 3, 4, 5, 6, 8, 9]


@virtual
async def test_large_cases_are_resumed_a_few_at_a_time_and_wait_without_their_input(monkeypatch):
    monkeypatch.setattr(limits, "LOADED_BYTES", 100_000)
    monkeypatch.setattr(limits, "WAITING_BYTES", 100_000)
    monkeypatch.setattr(limits, "ASYNC_CONCURRENCY", 1)
    bench, app, loads, load = Bench(), app_of(ONE_CALL, work=hang), [], PartitionStore.load
    async with bench.running(app):
        for number in range(60):
            await bench.publish(f"K{number}", data="x" * 20_000)
    monkeypatch.setattr(PartitionStore, "load", lambda store, ids: loads.append(len(ids)) or load(store, ids))
    async with bench.running(app) as worker:
        await asyncio.sleep(1)
        lane = worker.services.handlers.lanes["work"]
        assert (sum(loads), max(loads)) == (60, 8)
        assert len(lane.waiting) < 10 and len(lane.waiting) + len(lane.shelved) == 59
