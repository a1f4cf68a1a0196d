"""Where to begin on a user's topic. The first worker's choice holds for all, until Kafka has the offsets."""

from collections.abc import Mapping, Sequence

from quorumbus.bus.base import TopicPartition, partitions_of
from quorumbus.errors import SetupError
from quorumbus.runtime.backend import Backend


async def first_offsets(
    backend: Backend, topics: Sequence[str], start_from: str | None
) -> dict[TopicPartition, int]:
    """For the partitions that have no committed offset."""
    bus, registry = backend.bus, backend.registry
    chosen = {topic: await registry.start_of(topic) for topic in topics}
    known = {place.topic for place in await bus.committed(backend.routers_group)}
    new = [topic for topic in topics if topic not in known and chosen[topic] is None]
    places = await partitions_of(bus, new)
    firsts, ends = await bus.offsets(places, end=False), await bus.offsets(places, end=True)
    holding = sorted({place.topic for place in places if ends[place] > firsts[place]})
    if holding and start_from is None:
        raise SetupError(
            f"{', '.join(holding)} already holds records that no worker has read; "
            "give --start-from earliest to act on them, or --start-from latest to skip them"
        )
    offsets = ends if start_from == "latest" else firsts
    for topic in new:
        await registry.fix_start(topic, {p.partition: offsets[p] for p in places if p.topic == topic})
        chosen[topic] = await registry.start_of(topic)
    every = {TopicPartition(t, n): offset for t in topics for n, offset in (chosen[t] or {}).items()}
    return await forget_reached(backend, every)


async def forget_reached(backend: Backend, firsts: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
    """Gives the rest. A choice that was kept would skip records, were its topic ever made anew."""
    committed = await backend.bus.committed(backend.routers_group)
    rest = {place: offset for place, offset in firsts.items() if place not in committed}
    for topic in {place.topic for place in firsts} - {place.topic for place in rest}:
        await backend.registry.forget_start(topic)
    return rest
