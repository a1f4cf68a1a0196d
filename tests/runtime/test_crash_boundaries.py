"""The worker dies before and after each read, commit, publish and trim, and its cases still end the same."""

import asyncio
import random
from collections import defaultdict
from pathlib import Path

import pytest

import chaos
from tests.runtime.bench import Bench, Life, app_of, hang
from tests.runtime.virtual_time import run_virtually

KINDS = [
    (Path(chaos.__file__).parent / "definitions" / f"{name}.yaml").read_text()
    for name in ("trade", "basket", "leg", "approval", "script", "account")
]


class World:
    """Handlers that note their keys, and that their call had been stored."""

    def __init__(self):
        names = {"act": self.act, "flaky": self.flaky, "screen": self.act, "straggle": hang}
        self.app = app_of(*KINDS, **names, post=self.post)

    async def act(self, task):
        stored = await self.bench.backend.store(0).load([f"{task.definition}/{task.key}"])
        self.unstored += [task for case in stored or [None] if not case or not case.case.calls]
        self.keys[task.key, task.name, task.run].add(task.idempotency_key)
        await asyncio.sleep(0.05)
        return {"by": task.name}

    async def flaky(self, task):
        if task.attempt == 1:
            raise ConnectionError
        return await self.act(task)

    async def post(self, task):
        return await self.act(task) | task.event.get_data()

    async def play(self, deaths):
        """Gives the end state, and the boundaries that the first worker crossed."""
        bench = self.bench = Bench()
        self.keys, self.unstored = defaultdict(set), []
        async with bench.running(self.app):
            await send_inputs(bench, before=True)
        await send_inputs(bench, before=False)
        lives = [Life(dies_at) for dies_at in deaths]
        for life in lives:
            async with bench.mortal(self.app, life):
                await asyncio.wait([death := asyncio.create_task(life.dead.wait())], timeout=1.5)
                death.cancel()
        async with bench.running(self.app):
            await bench.reaches(T="COMPLETED", B="COMPLETED", A="COMPLETED", S="COMPLETED", P="COMPLETED")
            await bench.reaches(unvoted="FAULTED")
        keys = bench.backend.store(0).keys
        assert not await bench.redis.exists(keys.outbox, keys.timers)
        assert self.unstored == []
        ends = {
            key: sorted((d.get("item", ""), d.get("run", 0), d["to"], str(d.get("output"))) for d in history)
            for key, history in (await bench.histories()).items()
        }
        ends["A"] = [end[:3] for end in ends["A"]]  # its output holds the times of the votes
        letters = {letter.origin.value for letter in await bench.dead_letters()}
        return (ends, dict(self.keys), letters), lives[0].boundaries


async def send_inputs(bench, before):
    if before:
        await bench.publish("A", "payment.prepared", {})
        await asyncio.sleep(0.1)
        return
    await bench.publish("T", "settlement.instruction")
    for _ in range(2):
        await bench.publish("T", "trade.executed", {}, id="twice")
    await bench.publish("B", "basket.ordered")
    await bench.publish("unvoted", "payment.prepared", {})
    await bench.publish("forged", "quorumbus.vote")
    await bench.command("start", "script", "S")
    await bench.command("signal", "script", "S", name="go")
    for number in (1, 2):
        await bench.vote("A", f"u{number}")
        await bench.publish("P", "account.posted", {"number": number, "last": number == 2})


@pytest.fixture(scope="module")
def world():
    world = World()
    world.expected, world.boundaries = run_virtually(world.play([None]))
    return world


def test_a_run_is_deterministic_and_crosses_every_kind_of_boundary(world):
    assert run_virtually(world.play([None])) == (world.expected, world.boundaries)
    calls = ["MemoryBus.send", "MemoryMember.commit", "PartitionStore.claim", "PartitionStore.commit"]
    wanted = {f"{side} {call}" for side in ("before", "after") for call in calls}
    assert {*wanted, "after MemoryMember.fetch", "after PartitionStore.load"} <= set(world.boundaries)
    assert all(len(keys) == 1 for keys in world.expected[1].values())


def test_a_crash_at_any_boundary_leads_to_the_same_end(world):
    for position, boundary in enumerate(world.boundaries):
        end, crossed = run_virtually(world.play([position]))
        assert crossed == world.boundaries[: position + 1]
        assert end == world.expected, f"after a crash at {position}, {boundary}"


@pytest.mark.parametrize("seed", range(5))
def test_crashes_while_recovering_lead_to_the_same_end(world, seed):
    chance = random.Random(seed)
    end, _ = run_virtually(world.play([chance.randrange(6, 30) for _ in range(4)]))
    assert end == world.expected
