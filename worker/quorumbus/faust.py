"""For apps of faust-streaming: an agent as a remote capability, and the state topic as a typed stream."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import AsyncExitStack
from typing import Any

import faust

from quorumbus.bus.kafka import KafkaBus
from quorumbus.bus.settings import KafkaSettings
from quorumbus.errors import SetupError
from quorumbus.events.outgoing import Event, StateChange
from quorumbus.events.state_topic import read_state_event
from quorumbus.events.topics import Topics
from quorumbus.remote.pool import Pool
from quorumbus.task import Permanent, Task

__all__ = ["Event", "KafkaSettings", "StateChange", "serve", "state_changes", "state_topic"]


def serve(
    agent: Any, capability: str, *, prefix: str = "quorumbus", kafka: KafkaSettings | None = None
) -> None:
    """Makes an agent the worker of a remote capability: it gets a stream of `Task`, and yields the output.

    Each task gets a run of the agent's function to itself, as many at once as the agent's `concurrency`.
    Tasks are read by a pool and not by Faust, which acknowledges a record when its agent raises, and also
    the records that are queued when a rebalance begins.
    """
    if not inspect.isasyncgenfunction(agent.fun):
        raise SetupError(f"the agent {agent.name} must yield the output of each task")
    app = agent.app

    async def handle(task: Task) -> Any:
        tasks = app.stream(_only(task))
        try:
            outputs = [output async for output in agent.fun(tasks)]
        finally:
            app.beacon.discard(tasks.beacon)  # or the app would keep every stream
            await tasks.stop()
        if len(outputs) != 1:
            raise Permanent(f"the agent {agent.name} yielded {len(outputs)} outputs for one task")
        return outputs[0]

    class Serving(faust.Service):  # type: ignore[misc, unused-ignore]
        leaving: AsyncExitStack

        async def on_start(self) -> None:
            self.leaving = AsyncExitStack()
            bus = await KafkaBus.connect(kafka or _settings_of(app))
            self.leaving.push_async_callback(bus.close)
            pool = Pool(bus, prefix, {capability: handle}, {capability: agent.concurrency})
            run = asyncio.create_task(pool.run())
            self.add_future(asyncio.shield(run))  # its failure stops the app
            self.leaving.push_async_callback(asyncio.wait, [run])
            self.leaving.callback(pool.stop)

        async def on_stop(self) -> None:
            await self.leaving.aclose()

    app.service(Serving)


def state_topic(app: Any, *, prefix: str = "quorumbus") -> Any:
    """For `@app.agent(...)`, whose stream then goes through `state_changes`."""
    return app.topic(Topics(prefix).plan_items, key_serializer="raw", value_serializer="raw")


async def state_changes(stream: AsyncIterable[bytes | None]) -> AsyncIterator[Event[StateChange]]:
    """Leaves out late results, and records that no worker wrote."""
    async for value in stream:
        event = read_state_event(value)
        if event and isinstance(event.data, StateChange):
            yield event


async def _only(task: Task) -> AsyncIterator[Task]:
    yield task


def _settings_of(app: Any) -> KafkaSettings:
    if app.conf.broker_credentials:
        raise SetupError(
            "the app's broker needs credentials, so give them as serve(kafka=KafkaSettings(...))"
        )
    return KafkaSettings(",".join(f"{url.host_subcomponent}:{url.port or 9092}" for url in app.conf.broker))
