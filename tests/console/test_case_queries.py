"""The indexes and their pages, on the embedded Redis and a real one."""

import asyncio
import random
from contextlib import aclosing

import pytest
from desk import event
from desk_app import app
from quorumbus import times, values
from quorumbus.client import Client
from quorumbus.engine.records import FORMAT, Header
from quorumbus.runtime.backend import embedded
from quorumbus.runtime.worker import Worker, WorkerSettings
from quorumbus.store.connection import connect
from quorumbus.store.keys import PartitionKeys
from quorumbus.store.queries import Queries, Selection

PLAN = next(plan for plan in app.plans if plan.name == "trade")
PARTITIONS = 3


class Shelf:
    def __init__(self, client, prefix):
        self.client, self.prefix, self.queries = client, prefix, Queries(client, prefix)
        self.indexes = {}

    async def put(self, key, status, time):
        keys = PartitionKeys(self.prefix, len(self.indexes) % PARTITIONS)
        header = Header(FORMAT, "trade", PLAN.version, key, "", "", time, 0)
        if status != "STALLED":
            header.state, header.ended = status, time
        self.indexes[key] = keys.index(PLAN.version, status)
        await self.client.hset(f"{keys.cases}trade/{key}", "@", values.encode(header))
        await self.client.zadd(self.indexes[key], {f"trade/{key}": time})

    async def keys(self, **selection):
        return [listed.header.key async for listed in self.queries.each_case(Selection(**selection))]


@pytest.fixture(params=["embedded", "real"])
def url(request):
    return request.getfixturevalue("redis_url") if request.param == "real" else None


@pytest.fixture
async def shelf(url, prefix):
    async with aclosing(await connect(url) if url else embedded().redis) as client:
        shelf = Shelf(client, prefix)
        await shelf.queries.registry.fix_partitions(PARTITIONS)
        await shelf.queries.registry.deploy([PLAN], 0)
        yield shelf


@pytest.mark.parametrize("oldest_first", [False, True])
@pytest.mark.parametrize("leaving", [False, True], ids=["still", "as the cursor's case leaves"])
async def test_pages_give_each_case_once_under_equal_times(shelf, oldest_first, leaving):
    chance, now = random.Random(6), times.now()
    made = {
        "".join(chance.choices("aB_é☃/ 1", k=chance.randint(1, 4))): now - chance.randrange(3)
        for _ in range(90)
    }
    for key, time in made.items():
        await shelf.put(key, chance.choice(["STALLED", "FAULTED"]), time)
    seen, cursor = [], None
    for _ in range(0, len(made), 7):
        page, cursor = await shelf.queries.cases(Selection(oldest_first=oldest_first), 7, cursor)
        seen += [listed.header.key for listed in page]
        if leaving:
            await shelf.client.zrem(shelf.indexes[seen[-1]], f"trade/{seen[-1]}")
    assert seen == sorted(made, key=lambda key: (made[key], key.encode()), reverse=not oldest_first)
    assert cursor is None


async def test_bounds_are_inclusive_and_only_ended_cases_pass_their_retention(shelf):
    now = times.now()
    long_ago = now - PLAN.retention - 1000
    await shelf.put("forgotten", "COMPLETED", long_ago)
    await shelf.put("old", "STALLED", long_ago)
    for age in (1, 2, 3):
        await shelf.put(str(age), "COMPLETED", now - age)
    assert await shelf.keys() == ["1", "2", "3", "old"]
    assert await shelf.keys(since=now - 2, until=now - 2) == ["2"]
    assert +(await shelf.queries.counts(Selection()))["trade"] == {"COMPLETED": 3, "STALLED": 1}
    assert +(await shelf.queries.counts(Selection(until=now - 3)))["trade"] == {"COMPLETED": 1, "STALLED": 1}


async def test_a_ballot_leaves_the_index_under_a_later_worker_too():
    backend = embedded()
    client, queries = Client.on(backend.bus), Queries(backend.redis, backend.prefix)

    async def awaiting_votes_once(status, count):
        while (await queries.counts(Selection()))["payment"][status] != count:
            await asyncio.sleep(0.01)
        cases, _ = await queries.awaiting_votes(10)
        return [case.header.key for case in cases]

    async with Worker(app, backend, WorkerSettings(partitions=1)).running():
        await client.publish(event("batch.opened", "no ballot"))
        await client.publish(*(event("payment.prepared", key, {"maker": "maker"}) for key in "AB"))
        assert await awaiting_votes_once("STALLED", 2) == ["A", "B"]
    async with Worker(app, backend).running():
        await client.cancel("payment", "A")
        assert await awaiting_votes_once("CANCELLED", 1) == ["B"]
