"""The router's shortcut to a partition of its own worker must be invisible."""

import asyncio

from quorumbus.bus.base import TopicPartition
from quorumbus.runtime.partition import HANDED_OVER

from tests.runtime.bench import Bench, app_of
from tests.runtime.virtual_time import virtual

LOG = "{name: log, spec: {bindings: [{name: line, on: {cloudEvent: go}, repeatable: true}]}}"


async def lines(bench):
    return [change["output"] for change in (await bench.histories())["K"] if change["to"] == "COMPLETED"]


async def marks(bench):
    return [HANDED_OVER in dict(record.headers) for record in await bench.records(bench.topics.inbox)]


@virtual
async def test_inputs_handed_to_an_owner_that_is_then_fenced_are_applied_once_and_in_order():
    bench = Bench()
    async with bench.running(app_of(LOG)):
        store = bench.backend.store(0)
        for number in range(1, 201):
            if number % 80 == 0:
                await store.claim((await store.state()).fence)
            await bench.publish("K", data=number)
        await asyncio.sleep(1)
    assert set(await marks(bench)) == {True, False}
    assert await lines(bench) == list(range(1, 201))


@virtual
async def test_no_input_is_handed_over_past_one_that_waits_in_the_inbox():
    bench = Bench()
    async with bench.running(app_of(LOG)) as worker:
        worker.owner._member.pause(inbox := worker.owner.place(0))
        partition = worker.owner.partitions.pop(0)
        await bench.publish("K", data=1)
        worker.owner.partitions[0] = partition
        await bench.publish("K", data=2)
        worker.owner._member.resume(inbox)
        await asyncio.sleep(1)
    assert await lines(bench) == [1, 2]


@virtual
async def test_a_router_beside_others_leaves_the_order_to_the_inbox():
    bench = Bench()
    async with bench.running(app_of(LOG)) as worker:
        await bench.publish("K", data=1)
        worker.router._on_assigned(worker.router._member, {TopicPartition(bench.topics.events, 0)})
        await bench.publish("K", data=2)
        await asyncio.sleep(1)
    assert (await marks(bench), await lines(bench)) == ([True, False], [1, 2])


def without_inbox(bench):
    """Kafka takes no inbox record until the event is set."""
    send, is_back = bench.bus.send, asyncio.Event()

    async def send_unless_inbox(records):
        if records[0].topic == bench.topics.inbox:
            await is_back.wait()
        return await send(records)

    bench.bus.send = send_unless_inbox
    return is_back


@virtual
async def test_inputs_go_on_while_their_copies_wait_but_are_not_reported_as_routed():
    bench = Bench()
    is_back, events = without_inbox(bench), TopicPartition(bench.topics.events, 0)
    async with bench.running(app_of(LOG)):
        for number in 1, 2, 3:
            await bench.publish("K", data=number)
            await asyncio.sleep(1)
        assert await lines(bench) == [1, 2, 3]
        assert bench.bus.groups[bench.backend.routers_group][events].offset == 0
        is_back.set()
        await asyncio.sleep(1)
        assert bench.bus.groups[bench.backend.routers_group][events].offset == 3
    assert await marks(bench) == [True] * 3


@virtual
async def test_a_new_owner_is_handed_nothing_past_a_copy_that_is_not_sent_yet():
    bench = Bench()
    is_back, store = without_inbox(bench), bench.backend.store(0)
    async with bench.running(app_of(LOG)):
        await store.claim((await store.state()).fence)
        await bench.publish("K", data=1)  # handed to an owner that cannot store it
        await asyncio.sleep(1)
        await bench.publish("K", data=2)
        is_back.set()
        await asyncio.sleep(1)
    assert await lines(bench) == [1, 2]


@virtual
async def test_the_router_stops_reading_once_too_many_copies_wait(monkeypatch):
    monkeypatch.setattr("quorumbus.limits.FETCH_BYTES", 7000)
    bench = Bench()
    is_back = without_inbox(bench)
    async with bench.running(app_of(LOG)):
        for number in range(6):
            await bench.publish("K", data=str(number) * 1000)
        await asyncio.sleep(1)
        assert len(await lines(bench)) == 3
        is_back.set()
        await asyncio.sleep(1)
        assert len(await lines(bench)) == 6


@virtual
async def test_a_worker_that_stops_sends_its_copies_first():
    bench = Bench()
    async with bench.running(app_of(LOG)):
        await bench.publish("K", data=1)
    assert await marks(bench) == [True]
