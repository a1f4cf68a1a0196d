"""Trades that wait for their instruction: a million of them, and a hundred thousand under one deadline."""

import asyncio
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import psutil
from redis import Redis

from benchmarks.driver import Driver, event
from benchmarks.harness import Load, Running, percentile_ms
from benchmarks.quorumbus_system import ROOT, TRADE_APP, servers
from benchmarks.workload import LEDGER, SETTLE, TRADE, Invalid

_IN_FLIGHT = 4000
_CONCURRENCY = 1024
_CUT_OFF = "0 17 * * MON-FRI"


class Waiting:
    """Enriched trades, whose instruction never comes."""

    def __init__(self, driver: Driver) -> None:
        self.seen: Counter[str] = Counter()
        self._driver = driver
        driver.on_other_change = self._changed

    def _changed(self, key: str, state: str) -> bool:
        if key.startswith("W"):
            self.seen[state] += 1
        return key.startswith("W") or state == "RUNNING"

    async def add(self, count: int) -> None:
        for number in range(count):
            self._driver.send(event("trade.executed", f"W{number}", TRADE))
            await self.until("RUNNING", number - _IN_FLIGHT)
        await self.until("RUNNING", count)

    async def until(self, state: str, count: int) -> None:
        while self.seen[state] < count:
            await asyncio.sleep(0.02)


async def waiting(folder: Path, scale: float) -> dict[str, float]:
    count, seconds = round(1_000_000 * scale), max(1, 10 * scale)
    async with servers(folder) as stack:
        load, redis = Load(Running(stack.driver.settle, {})), Redis.from_url(stack.redis.url)
        await load.closed_loop(_CONCURRENCY, seconds)
        with_none = await load.rate(_CONCURRENCY, seconds)
        await asyncio.sleep(1)
        before = redis.info("memory")["used_memory"]
        await Waiting(stack.driver).add(count)
        await asyncio.sleep(1)
        stored = redis.info("memory")["used_memory"] - before
        with_all = await load.rate(_CONCURRENCY, seconds)
        worker = psutil.Process(stack.worker.pid)
        memory = worker.memory_info().rss
        await asyncio.sleep(1)
        busy = sum(worker.cpu_times()[:2])
        await asyncio.sleep(seconds)
        idle_share = (sum(worker.cpu_times()[:2]) - busy) / seconds
        stack.worker.stop()
        start = time.perf_counter()
        stack.worker.start(wait=False)
        await stack.driver.settle("after-restart")
        restart = time.perf_counter() - start
    return {
        "waiting": count,
        "cases_per_s_with_none": round(with_none),
        "throughput_ratio": round(with_all / with_none, 2),
        "worker_mb": round(memory / 2**20),
        "redis_bytes_per_case": round(stored / count),
        "idle_percent_of_a_core": round(100 * idle_share, 1),
        "restart_s": round(restart, 2),
    }


async def deadline(folder: Path, scale: float) -> dict[str, float]:
    count = round(100_000 * scale)
    due = int(time.time() + 25 + count / 2000)
    cron = datetime.fromtimestamp(due, UTC).strftime("%S %M %H * * *")
    definition = folder / "trade.yaml"
    definition.write_text((ROOT / "benchmarks/trade.yaml").read_text().replace(_CUT_OFF, cron))
    async with servers(folder, TRADE_APP, "--definitions", definition) as stack:
        trades = Waiting(stack.driver)
        await trades.add(count)
        if time.time() > due:
            raise Invalid("the deadline came before all trades were in")
        await asyncio.sleep(due + 0.05 - time.time())
        load, latencies = Load(Running(stack.driver.settle, {})), []
        ended = asyncio.create_task(trades.until("FAULTED", count))
        ended_at: list[float] = []
        ended.add_done_callback(lambda _: ended_at.append(time.time()))
        while not ended_at:
            latencies += await load.at_rate(200, 1)
    settled = [line for line in (folder / LEDGER).read_text().splitlines() if line.endswith(SETTLE)]
    if sorted(settled) != sorted(f"{key} {SETTLE}" for key in load.keys):
        raise Invalid("the settlements are not those of the new trades, once each")
    return {
        "cases": count,
        "all_ended_s": round(ended_at[0] - due, 1),
        "new_trades": len(latencies),
        "new_p50_ms": round(percentile_ms(latencies, 0.5)),
        "new_p99_ms": round(percentile_ms(latencies, 0.99)),
    }
