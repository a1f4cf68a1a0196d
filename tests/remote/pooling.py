"""Plays the engine's side of a task topic, and runs whole apps with remote capabilities."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from quorumbus import times, values
from quorumbus.bus.base import Outgoing, partitions_of
from quorumbus.bus.settings import KafkaSettings
from quorumbus.events import outgoing
from quorumbus.events.topics import Topics
from quorumbus.runtime.backend import connected
from quorumbus.runtime.worker import Worker, WorkerSettings

from rig import Process

EXAMPLES = Path(__file__).parents[2] / "examples"


async def until(probe, seconds=60):
    async with asyncio.timeout(seconds):
        while not (found := await result if asyncio.iscoroutine(result := probe()) else result):
            await asyncio.sleep(0.02)
    return found


async def records_of(bus, topic):
    start = dict.fromkeys(await partitions_of(bus, [topic]), 0)
    return [record async for batch in bus.read(start, follow=False) for record in batch]


async def data_of(bus, topic):
    return [json.loads(record.value)["data"] for record in await records_of(bus, topic)]


class Tasks:
    """The topic of the capability `job`. A task's token is also its case's key."""

    def __init__(self, bus, prefix):
        self.bus, self.topics = bus, Topics(prefix)
        self.topic = self.topics.tasks("job")

    async def create(self, partitions=1):
        await self.bus.create_topics([self.topic, self.topics.results, self.topics.dead_letters], partitions)
        return self

    async def request(self, *tokens, input=None, expires=None):
        requests = [outgoing.TaskRequest("d", t, "job", "item", 1, t, 1, f"once-{t}", input) for t in tokens]
        await self._send(outgoing.TASK_REQUESTED, requests, expires and times.format_instant(expires))

    async def cancel(self, *tokens):
        await self._send(outgoing.TASK_CANCELLED, [outgoing.TaskCancellation("d", t, t) for t in tokens])

    async def results(self):
        return {result["token"]: result for result in await data_of(self.bus, self.topics.results)}

    async def answers(self, count):
        async def enough():
            return found if len(found := await self.results()) >= count else None

        return await until(enough)

    async def committed(self):
        return sum(position.offset for position in (await self.bus.committed(self.topic)).values())

    async def has_committed(self, count):
        return await self.committed() == count

    async def _send(self, kind, messages, expires=None):
        now = times.format_instant(times.now())
        events = [
            outgoing.Event("1.0", kind, "/t", m.token, now, m.key, m, expirytime=expires) for m in messages
        ]
        await self.bus.send([Outgoing(self.topic, e.id.encode(), [values.encode(e)]) for e in events])


@asynccontextmanager
async def engine(app, kafka, redis_url, prefix):
    async with (
        connected(KafkaSettings(kafka), redis_url, None, prefix) as backend,
        Worker(app, backend, WorkerSettings(partitions=1)).running() as worker,
    ):
        yield worker


async def endings(backend, count):
    """The last change of each item and case, once `count` cases have ended."""

    async def ended():
        changes = [c for c in await data_of(backend.bus, backend.topics.plan_items) if "to" in c]
        last = {(change["key"], change.get("item")): change for change in changes}
        return sum(not item and c["to"] != "RUNNING" for (_, item), c in last.items()) >= count and last

    return await until(ended)


def process(command, log, kafka, prefix, cwd):
    env = os.environ | {"QUORUMBUS_KAFKA": kafka, "QUORUMBUS_PREFIX": prefix, "PYTHONUNBUFFERED": "1"}
    return Process(command, log, env=env, cwd=cwd)


def python(*arguments):
    return [sys.executable, *arguments]
