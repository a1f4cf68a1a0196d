"""A bus and a Redis under one prefix: real servers, or the embedded default."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property

from redis.asyncio import Redis

from quorumbus.bus.base import Bus
from quorumbus.bus.kafka import KafkaBus
from quorumbus.bus.memory import MemoryBus
from quorumbus.bus.settings import KafkaSettings
from quorumbus.events.topics import Topics
from quorumbus.store.connection import connect
from quorumbus.store.partitions import PartitionStore
from quorumbus.store.registry import Registry


@dataclass
class Backend:
    bus: Bus
    redis: Redis
    prefix: str = "quorumbus"

    @cached_property
    def topics(self) -> Topics:
        return Topics(self.prefix)

    @cached_property
    def registry(self) -> Registry:
        return Registry(self.redis, self.prefix)

    @property
    def owners_group(self) -> str:
        return f"{self.prefix}.workers"

    @property
    def routers_group(self) -> str:
        return f"{self.prefix}.routers"

    def store(self, partition: int) -> PartitionStore:
        return PartitionStore(self.redis, self.prefix, partition)


@asynccontextmanager
async def connected(
    kafka: KafkaSettings, redis_url: str, redis_password: str | None = None, prefix: str = "quorumbus"
) -> AsyncIterator[Backend]:
    async with AsyncExitStack() as stack:
        redis = await connect(redis_url, redis_password)
        stack.push_async_callback(redis.aclose)
        bus = await KafkaBus.connect(kafka)
        stack.push_async_callback(bus.close)
        yield Backend(bus, redis, prefix)


def embedded() -> Backend:
    """The same Lua scripts on an in-process Redis. It keeps nothing."""
    from fakeredis import FakeAsyncRedis, FakeServer

    return Backend(MemoryBus(), FakeAsyncRedis(server=FakeServer()))
