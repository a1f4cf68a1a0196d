"""The Lua scripts, on the embedded Redis and on a real one."""

import pytest
from fakeredis import FakeAsyncRedis, FakeServer
from quorumbus.engine.case import STALLED, WAITING, Case
from quorumbus.engine.records import FORMAT, Header
from quorumbus.store.connection import connect
from quorumbus.store.partitions import REPLACES, Batch, Fenced, PartitionStore, StoredCase

DAY = 86_400_000


class Owner:
    def __init__(self, store, state, outbox):
        self.store, self.state, self.outbox, self.number = store, state, outbox, state.commits

    @classmethod
    async def claim(cls, store, known=0):
        return cls(store, *await store.claim((await store.state()).fence, known))

    async def commit(self, *cases, published=0, entry=b"", leaving=False, now=0):
        batch = Batch(self.store.keys, now)
        for stored in cases:
            batch.add(stored, DAY)
        batch.seal()
        self.number += 1
        self.last = (batch, self.state.fence, self.number, 10 * self.number, published, entry, leaving)
        await self.store.commit(*self.last)


def new_case(key="K"):
    return StoredCase(f"job/{key}", Case(Header(FORMAT, "job", "v1", key, "uid", "seed", 5, 1)))


@pytest.fixture(params=["embedded", "real"])
async def redis(request):
    if request.param == "real":
        return await connect(request.getfixturevalue("redis_url"))
    return FakeAsyncRedis(server=FakeServer())


@pytest.fixture(autouse=True)
def _servers_start_outside_the_loop(request):
    if request.node.callspec.params["redis"] == "real":
        request.getfixturevalue("redis_url")


@pytest.fixture
async def store(redis, prefix):
    yield PartitionStore(redis, prefix, 3)
    await redis.aclose()


async def test_values_and_keys_come_back_exactly(store):
    owner, stored = await Owner.claim(store), new_case('a/{b}\0"é\\😀')
    note = {"list": [], "map": {}, "id": 2**64 + 1, "text": "\0\u2028\\u0000", "none": None}
    stored.case.notes.put(stored.id, note)
    for number in range(9000):  # more than one unpack() takes
        stored.case.seen.put(str(number), 1)
    await owner.commit(stored)
    for number in range(8999):
        stored.case.seen.drop(str(number))
    await owner.commit(stored)
    (loaded,) = await store.load(["job/missing", stored.id])
    assert (loaded.case.notes, loaded.case.seen, loaded.revision) == ({stored.id: note}, {"8999": 1}, 2)


async def test_a_commit_that_is_sent_again_is_applied_once(store, redis):
    owner = await Owner.claim(store)
    for entry in (b"a", b"b"):
        await owner.commit(entry=entry)
    await owner.commit(new_case(), published=1, entry=b"\xff\0")
    await store.commit(*owner.last)
    assert await redis.lrange(store.keys.outbox, 0, -1) == [b"b", b"\xff\0"]
    assert (await store.load(["job/K"]))[0].revision == 1


async def test_a_new_owner_gets_the_outbox_and_the_old_one_writes_nothing_more(store):
    old, seen = await Owner.claim(store), (await store.state()).fence
    await old.commit(entry=b"unsent")
    new = await Owner.claim(store)
    assert (new.outbox, new.state.offset, new.state.released) == ([b"unsent"], 10, False)
    await new.commit(leaving=True)
    with pytest.raises(Fenced, match="fenced"):
        await old.commit(new_case(), entry=b"stale")  # the very number that the new owner has used
    with pytest.raises(Fenced):
        await store.claim(seen)
    last = await Owner.claim(store)
    assert (await store.load(["job/K"]), last.outbox, last.state.released) == ([], [b"unsent"], True)


async def test_one_stale_revision_refuses_the_whole_batch(store):
    owner = await Owner.claim(store)
    await owner.commit(new_case("old"))
    with pytest.raises(Fenced, match="conflict"):
        await owner.commit(new_case("fresh"), new_case("old"), entry=b"x")
    after = await Owner.claim(store)
    assert (await store.load(["job/fresh"]), after.outbox, after.state.commits) == ([], [], 1)


async def test_timers_indexes_and_expiry_follow_a_case(store, redis):
    owner, stored = await Owner.claim(store), new_case()
    header, name = stored.case.header, store.keys.cases + stored.id
    stored.case.arm("wait", 1_799_053_200_001)
    await owner.commit(stored)
    assert await store.earliest_timers(5) == [("job/K", 1_799_053_200_001)]
    assert await store.with_status(["v1"], WAITING) == ["job/K"]

    stored.case.timers.drop("wait")
    header.state, header.ended = "FAULTED", 100
    await owner.commit(stored, now=100)
    assert (await store.earliest_timers(5), await store.with_status(["v1"], WAITING)) == ([], [])
    assert await redis.pttl(name) > DAY

    header.state, header.ended = "RUNNING", None
    await owner.commit(stored)
    assert (await redis.pttl(name), await store.with_status(["v1"], "FAULTED")) == (-1, [])
    assert await store.with_status(["v1"], STALLED) == ["job/K"]


async def test_a_case_past_its_retention_is_replaced_whole(store, redis):
    owner, old, new = await Owner.claim(store), new_case(), new_case()
    old.case.seen.put("event", 1)
    old.case.header.state, old.case.header.ended = "COMPLETED", 100
    await owner.commit(old, now=100)
    new.revision, new.index = REPLACES, old.index
    await owner.commit(new)
    assert (await store.load(["job/K"]))[0].case.seen == {}
    assert await store.with_status(["v1"], "COMPLETED") == []
    assert await redis.pttl(store.keys.cases + new.id) == -1


async def test_an_old_owner_that_knows_of_lost_commits_halts_the_new_one_too(store, redis):
    old = await Owner.claim(store)
    for _ in range(5):
        await old.commit()
    await redis.hset(store.keys.partition, "commits", 2)
    new = await Owner.claim(store)
    for owner in (old, new):
        with pytest.raises(Fenced, match="lost"):
            await owner.commit(entry=b"x")
    assert (await Owner.claim(store)).state.halted == "Redis has commit 2 and was sent 6"


async def test_recovery_fences_every_owner_from_before_it(store, redis):
    sleeper = await Owner.claim(store)
    for _ in range(5):
        await sleeper.commit()
    await redis.delete(store.keys.partition)
    assert (await Owner.claim(store, known=3)).state.halted
    assert await store.recover(0, 3) and not await store.recover(0, 3)
    owner = await Owner.claim(store, known=3)
    with pytest.raises(Fenced, match="fenced"):
        await sleeper.commit()
    await owner.commit()
    state = await store.state()
    assert state.epoch and not state.halted and state.commits == owner.number
