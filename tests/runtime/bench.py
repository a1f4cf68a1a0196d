"""A backend as a user sees it, and workers on it that can be made to die at any call."""

import asyncio
import itertools
import json
import tempfile
from collections import defaultdict
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from quorumbus import App
from quorumbus.bus.base import Outgoing, partitions_of
from quorumbus.runtime.backend import Backend, embedded
from quorumbus.runtime.dead_letters import DeadLetter
from quorumbus.runtime.worker import Worker, WorkerSettings

ONE_CALL = "{name: job, spec: {bindings: [{name: do, on: {cloudEvent: go}, capability: work}]}}"
APPROVAL = """
name: approval
spec:
  bindings:
    - name: release
      on: {cloudEvent: go}
      humanTask: {expiresIn: 10s, quorum: {instances: 3, required: 2}}
"""


def app_of(*texts, **handlers):
    with tempfile.TemporaryDirectory() as folder:
        for number, text in enumerate(texts):
            Path(folder, f"{number}.yaml").write_text(text)
        app = App(folder)
        assert app.plans
    for name, handler in handlers.items():
        app.capability(name)(handler)
    return app


async def done(task):
    return {}


async def hang(task):
    await asyncio.Event().wait()


async def until(condition, seconds=60):
    """`condition` may be async."""
    async with asyncio.timeout(seconds):
        while not (await found if asyncio.iscoroutine(found := condition()) else found):
            await asyncio.sleep(0.1)


class Life:
    """Stands between a worker and its servers. Once it is dead, nothing more gets through."""

    def __init__(self, dies_at=None):
        self.boundaries = []
        self.dead = asyncio.Event()
        self._dies_at = dies_at

    async def cross(self, boundary):
        if not self.dead.is_set():
            if len(self.boundaries) == self._dies_at:
                self.dead.set()
            self.boundaries.append(boundary)
        if self.dead.is_set():
            await asyncio.Event().wait()

    def guard(self, target, *names):
        return _Guarded(self, target, names)


class _Guarded:
    def __init__(self, life, target, names):
        self._life, self._target, self._names = life, target, names

    def __getattr__(self, name):
        call = getattr(self._target, name)
        return self._crossing(name, call) if name in self._names else call

    def _crossing(self, name, call):
        label = f"{type(self._target).__name__}.{name}"

        async def crossing(*args):
            if name != "fetch":
                await self._life.cross(f"before {label}")
            if (result := await call(*args)) or name != "fetch":
                await self._life.cross(f"after {label}")
            return result

        return crossing


class _MortalBackend(Backend):
    def __init__(self, backend, life):
        super().__init__(life.guard(backend.bus, "send"), backend.redis, backend.prefix)
        self._life, self._join = life, backend.bus.join
        self.bus.join = self._join_mortally

    async def _join_mortally(self, group, topics, on_assigned, sticky):
        def assigned(member, places):
            on_assigned(self._life.guard(member, "fetch", "commit"), places)

        return await self._join(group, topics, assigned, sticky=sticky)

    def store(self, partition):
        return self._life.guard(super().store(partition), "claim", "load", "commit")


class Bench:
    def __init__(self, backend=None, partitions=1):
        self.backend = backend or embedded()
        self.bus, self.redis, self.topics = self.backend.bus, self.backend.redis, self.backend.topics
        self.partitions = partitions
        self._ids = itertools.count()

    def worker(self, app, backend=None, **settings):
        return Worker(app, backend or self.backend, WorkerSettings(partitions=self.partitions, **settings))

    def running(self, app, **settings):
        return self.worker(app, **settings).running()

    @asynccontextmanager
    async def mortal(self, app, life=None, **settings):
        """A worker that dies at the end of the block, if not before, with no goodbye."""
        life = life or Life()
        worker = self.worker(app, _MortalBackend(self.backend, life), **settings)
        run = asyncio.create_task(worker.run())
        try:
            await until(lambda: worker.started.is_set() or life.dead.is_set() or run.done())
            yield worker
        finally:
            life.dead.set()
            run.cancel()
            with suppress(asyncio.CancelledError):
                await run

    async def send(self, topic, event_type, key, data=None, id=None):
        event = {
            "specversion": "1.0",
            "id": id or str(next(self._ids)),
            "source": "/test",
            "type": event_type,
        }
        value = json.dumps(event | {"subject": key, "data": data}).encode()
        await self.bus.send([Outgoing(topic, key.encode(), [value])])
        await asyncio.sleep(0.002)

    async def publish(self, key, event_type="go", data=None, id=None):
        await self.send(self.topics.events, event_type, key, data, id)

    async def command(self, kind, definition, key, **fields):
        data = {"definition": definition, "key": key, **fields}
        await self.send(self.topics.commands, f"quorumbus.command.{kind}", key, data)

    async def vote(self, key, voter, definition="approval", item="release"):
        data = {"definition": definition, "key": key, "item": item, "voter": voter, "outcome": "approve"}
        await self.send(self.topics.votes, "quorumbus.vote", key, data)

    async def records(self, topic):
        start = dict.fromkeys(await partitions_of(self.bus, [topic]), 0)
        return [record async for records in self.bus.read(start, follow=False) for record in records]

    async def dead_letters(self):
        return [DeadLetter.of(record) for record in await self.records(self.topics.dead_letters)]

    async def changes(self):
        """First deliveries. A repeat must be identical."""
        firsts = {}
        for record in await self.records(self.topics.plan_items):
            assert firsts.setdefault(json.loads(record.value)["id"], record.value) == record.value
        return [json.loads(value) for value in firsts.values()]

    async def histories(self):
        """The data of each case's changes, which must have come in order and without gaps."""
        histories = defaultdict(list)
        for event in await self.changes():
            history = histories[event["data"]["key"]]
            history.append(event["data"])
            assert int(event["sequence"]) == len(history)
        return histories

    async def states(self):
        changes = (event["data"] for event in await self.changes())
        return {data["key"]: data["to"] for data in changes if "item" not in data}

    async def reaches(self, **wanted):
        async def has_reached():
            return wanted.items() <= (await self.states()).items()

        try:
            await until(has_reached)
        except TimeoutError:
            raise AssertionError(f"{await self.states()} never came to {wanted}") from None
