"""An app on real Kafka and Redis, seen as its users see it."""

import asyncio
from contextlib import asynccontextmanager

from confluent_kafka import Producer
from quorumbus import App, Client, values
from quorumbus.bus.settings import KafkaSettings
from quorumbus.runtime.backend import connected
from quorumbus.runtime.dead_letters import DeadLetter
from quorumbus.runtime.worker import Worker, WorkerSettings

from rig import WorkerProcess
from tests.cli.invoking import quorumbus
from tests.engine.support import plans_of


def app_of(definitions, **handlers):
    """From name to YAML text."""
    app = App(*(plan.definition for plan in plans_of(definitions)))
    for name, handler in handlers.items():
        app.capability(name)(handler)
    return app


async def until(probe, seconds=90):
    """Polls a function, plain or async, until it gives something true."""
    async with asyncio.timeout(seconds):
        while True:
            found = probe()
            if found := await found if asyncio.iscoroutine(found) else found:
                return found
            await asyncio.sleep(0.02)


class Live:
    def __init__(self, backend, kafka, redis_url):
        self.backend, self.kafka, self.redis_url = backend, kafka, redis_url
        self.prefix, self.topics = backend.prefix, backend.topics
        self.client = Client.on(backend.bus, backend.prefix)

    @asynccontextmanager
    async def worker(self, app, partitions=2):
        async with (
            connected(KafkaSettings(self.kafka), self.redis_url, None, self.prefix) as backend,
            Worker(app, backend, WorkerSettings(partitions=partitions, drain_seconds=0)).running() as worker,
        ):
            yield worker

    def process(self, folder, **settings):
        """`quorumbus worker app:app`, in the folder."""
        servers = {"kafka": self.kafka, "redis": self.redis_url, "prefix": self.prefix}
        return WorkerProcess("app:app", folder=folder, cwd=folder, **servers, **settings)

    def producer(self):
        """Somebody else's client."""
        return Producer({"bootstrap.servers": self.kafka, "message.max.bytes": 8_000_000, "acks": "all"})

    async def command(self, *arguments, **options):
        env = {
            "QUORUMBUS_KAFKA": self.kafka,
            "QUORUMBUS_REDIS": self.redis_url,
            "QUORUMBUS_PREFIX": self.prefix,
        }
        return await asyncio.to_thread(quorumbus, *arguments, env=env, **options)

    async def records(self, topic):
        start = await self.client.offsets(topic, end=False)
        return [record async for batch in self.backend.bus.read(start, follow=False) for record in batch]

    async def events(self):
        """The state topic so far, as JSON, without repeats."""
        changes = self.client.state_changes(from_start=True, follow=False, late_results=True)
        return [values.copy(event) async for event in changes]

    async def reached(self, expected):
        """Waits until each KEY or KEY:ITEM is in its state at once, and gives the last change of each."""
        last, unmet = {}, set(expected)
        try:
            async with asyncio.timeout(90), self.client.state_changes(from_start=True) as changes:
                async for event in changes:
                    name = ":".join(filter(None, (event.data.key, event.data.item)))
                    last[name] = event.data
                    (unmet.discard if expected.get(name, event.data.to) == event.data.to else unmet.add)(name)
                    if not unmet:
                        return last
        except TimeoutError:
            raise AssertionError(
                f"not reached: { {name: last.get(name) for name in sorted(unmet)[:9]} }"
            ) from None

    async def dead_letters(self, at_least=0):
        async def enough():
            return sum((await self.client.offsets(self.topics.dead_letters, end=True)).values()) >= at_least

        await until(enough)
        return [DeadLetter.of(record) for record in await self.records(self.topics.dead_letters)]

    async def taken(self, worker):
        """Waits until a lone worker has applied all that Kafka has, and published what followed."""
        bus, inbox = self.backend.bus, [worker.owner.place(number) for number in worker.owner.partitions]
        ends = await bus.offsets(list(worker.router.routed), end=True)
        await until(lambda: all(worker.router.routed.get(place, 0) >= end for place, end in ends.items()))
        for place, end in (await bus.offsets(inbox, end=True)).items():
            partition = worker.owner.partitions[place.partition]
            await until(
                lambda partition=partition, end=end: partition.read_offset >= end and partition.is_idle
            )
