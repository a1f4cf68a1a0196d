"""A pool's account of itself. A restart would cure nothing but a blocked event loop, which the probes see."""

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from quorumbus.remote.pool import Pool
from quorumbus.runtime.metrics import answer_of, handler_metrics

_ENDS = ("answered", "cancelled", "expired", "duplicate", "unreadable")


class PoolHealth:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    async def faults(self) -> list[str]:
        return []

    async def obstacles(self) -> list[str]:
        pool = self._pool
        if pool.stopping.is_set():
            return ["stopping"]
        found = sorted(set(pool.outages.current.values()))
        if await answer_of(pool.bus.committed(pool.feeds[0].topic)) is None:
            found.append("Kafka does not answer")
        for feed in pool.feeds:
            if feed.topic in pool.missing_topics:
                found.append(f"waiting for a worker to create {feed.topic}")
            elif not feed.is_ready:
                found.append(f"taking up its partitions of {feed.topic}")
        return found

    async def metrics(self) -> list[Metric]:
        pool = self._pool
        lag = GaugeMetricFamily("quorumbus_lag", "Records not yet read.", labels=["topic", "partition"])
        shares = {place: share for feed in pool.feeds for place, share in feed.shares.items()}
        ends = await answer_of(pool.bus.offsets(shares, end=True)) if shares else None
        for place, last in (ends or {}).items():
            lag.add_metric([place.topic, str(place.partition)], max(0, last - shares[place].progress.next))
        tasks = CounterMetricFamily(
            "quorumbus_tasks", "Requests, by how they ended here.", labels=["capability", "end"]
        )
        for feed in pool.feeds:
            for end in _ENDS:
                tasks.add_metric([feed.capability, end], feed.counts[end])
        return [lag, tasks, *handler_metrics(pool.handlers)]
