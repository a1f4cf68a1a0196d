"""Prometheus metrics, gathered when they are asked for. A worker speaks only for the partitions that it
holds, so that a sum over all workers counts each thing once."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Iterable, Mapping
from itertools import accumulate
from typing import Any, TypeVar

from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from quorumbus import times
from quorumbus.bus.base import TopicPartition
from quorumbus.engine.case import OPEN_STATUSES, STALLED
from quorumbus.runtime.handler_stats import BOUNDS
from quorumbus.runtime.handlers import Handlers
from quorumbus.runtime.outages import TRANSIENT
from quorumbus.runtime.worker import Worker
from quorumbus.store.keys import PartitionKeys

Returned = TypeVar("Returned")
_SERVER_SECONDS = 2
_COUNTERS = {
    "records": "Business events, commands, votes and results that were read.",
    "state_changes": "Events for the state topic.",
    "dead_letters": "Inputs that could not be used.",
    "duplicates": "Inputs and results that had been seen before.",
    "unmatched_events": "Events that matched no trigger.",
    "straggler_events": "Events for members that a met quorum had cancelled.",
    "engine_errors": "Internal errors, each of which faulted a case.",
}


async def answer_of(call: Awaitable[Returned]) -> Returned | None:
    """None if the server does not answer soon."""
    try:
        return await asyncio.wait_for(call, _SERVER_SECONDS)
    except (TimeoutError, *TRANSIENT):
        return None


def gauge(name: str, meaning: str, label: str, samples: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"quorumbus_{name}", meaning, labels=[label])
    for value, sample in samples.items():
        family.add_metric([str(value)], sample)
    return family


def handler_metrics(handlers: Handlers) -> list[Metric]:
    label, lanes = "capability", handlers.lanes
    seconds = HistogramMetricFamily("quorumbus_handler_seconds", "How long handlers ran.", labels=[label])
    failures = CounterMetricFamily("quorumbus_handler_failures", "Calls that raised.", labels=[label])
    for name, lane in lanes.items():
        buckets = zip([*map(str, BOUNDS), "+Inf"], accumulate(lane.stats.buckets), strict=True)
        seconds.add_metric([name], list(buckets), lane.stats.seconds)
        failures.add_metric([name], lane.stats.failures)
    running = {name: lane.slots - lane.free for name, lane in lanes.items()}
    waiting = {name: sum(map(len, (ln.waiting, ln.shelved, ln.reloading))) for name, ln in lanes.items()}
    return [
        seconds,
        failures,
        gauge("handlers_running", "Calls in a handler.", label, running),
        gauge("handlers_waiting", "Calls that wait for a free slot.", label, waiting),
    ]


async def worker_metrics(worker: Worker) -> list[Metric]:
    """What a server would have to tell is left out while it is down, since a zero would be a lie."""
    owner, counts = worker.owner, worker.services.counts
    held = sorted({*owner.partitions, *owner.halted})
    lags, stored = await asyncio.gather(answer_of(lags_of(worker)), answer_of(_stored(worker, held)))
    lag = GaugeMetricFamily("quorumbus_lag", "Records not yet dealt with.", labels=["topic", "partition"])
    for place, (offset, end) in (lags or {}).items():
        lag.add_metric([place.topic, str(place.partition)], max(0, end - offset))
    verdicts = CounterMetricFamily("quorumbus_quorum_verdicts", "Decided quorums.", labels=["verdict"])
    for verdict in ("met", "unreachable"):
        verdicts.add_metric([verdict], counts[f"quorum_{verdict}"])
    depths = {number: partition.relay.depth for number, partition in owner.partitions.items()}
    halted = {number: int(number in owner.halted) for number in held}
    return [
        lag,
        verdicts,
        gauge("outbox_depth", "Stored batches that Kafka does not have yet.", "partition", depths),
        gauge("partition_halted", "1 if it waits for `quorumbus recover`.", "partition", halted),
        *(stored or ()),
        *(CounterMetricFamily(f"quorumbus_{name}", text, counts[name]) for name, text in _COUNTERS.items()),
        *handler_metrics(worker.services.handlers),
    ]


async def lags_of(worker: Worker) -> dict[TopicPartition, tuple[int, int]]:
    """For each partition that it is reading: the offset that it has dealt with, and the end."""
    owner = worker.owner
    done = {owner.place(number): partition.stored_offset for number, partition in owner.partitions.items()}
    done |= worker.router.routed
    ends = await worker.backend.bus.offsets(done, end=True) if done else {}
    return {place: (done[place], end) for place, end in ends.items()}


async def _stored(worker: Worker, partitions: Iterable[int]) -> list[Metric]:
    backend = worker.backend
    plans = await backend.registry.readable(await backend.registry.versions())
    keys = {number: PartitionKeys(backend.prefix, number) for number in partitions}
    indexes = [
        (plan.name, status, names.index(plan.version, status))
        for plan in plans
        for status in OPEN_STATUSES
        for names in keys.values()
    ]
    pipeline = backend.redis.pipeline(transaction=False)
    for names in keys.values():
        pipeline.zrange(names.timers, 0, 0, withscores=True)
    for _, _, key in indexes:
        pipeline.zcard(key)
        pipeline.zrange(key, 0, 0, withscores=True)
    replies, now = iter(await pipeline.execute()), times.now()

    def age(first: list[tuple[bytes, float]]) -> float:
        return max(0, now - first[0][1]) / 1000 if first else 0

    lateness = {number: age(next(replies)) for number in keys}
    opened: Counter[str] = Counter({plan.name: 0 for plan in plans})
    stalled, oldest = opened.copy(), dict.fromkeys(opened, 0.0)
    for definition, status, _ in indexes:
        size = next(replies)
        opened[definition] += size
        stalled[definition] += size if status == STALLED else 0
        oldest[definition] = max(oldest[definition], age(next(replies)))
    return [
        gauge("open_cases", "Cases that have not ended.", "definition", opened),
        gauge("stalled_cases", "Open cases that only an input from outside can move.", "definition", stalled),
        gauge("oldest_wait_seconds", "The age of the oldest open case.", "definition", oldest),
        gauge("timer_lateness_seconds", "How long the earliest timer is overdue.", "partition", lateness),
    ]
