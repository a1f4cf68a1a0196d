"""One run of one system: warm up, idle latency, peak throughput, latency at half of that, audit."""

import asyncio
import math
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import psutil

from benchmarks.workload import LEDGER, SETTLE, Invalid, audit

IDLE_PAUSE_S = 0.01
FEW = 3
QUIET_S = 0.5  # for a system to finish what trails a phase, a late duplicate included
STALL_S = 60


@dataclass(frozen=True)
class Running:
    settle: Callable[[str], Awaitable[None]]  # sends a trade's two events, and returns when it has ended
    pids: Mapping[str, int]  # by role; "worker" is the process that runs the handlers
    may_repeat: bool = False  # a settlement that runs twice is then counted, and does not void the run


# Starts a fresh system, given a scratch folder, which also holds the ledger.
System = Callable[[Path], AbstractAsyncContextManager[Running]]


class Load:
    """Sends trades, and remembers them for the audit. Each phase gives its latencies in seconds."""

    def __init__(self, running: Running) -> None:
        self._settle = running.settle
        self.keys: list[str] = []

    async def _trade(self, since: float, latencies: list[float]) -> None:
        key = f"T{len(self.keys)}"
        self.keys.append(key)
        await self._settle(key)
        latencies.append(perf_counter() - since)

    async def closed_loop(self, concurrency: int, seconds: float, pause: float = 0) -> list[float]:
        """Keeps `concurrency` trades in flight."""
        latencies: list[float] = []
        end = perf_counter() + seconds

        async def one_after_another() -> None:
            while (now := perf_counter()) < end:
                await self._trade(now, latencies)
                if pause:
                    await asyncio.sleep(pause)

        async with asyncio.timeout(seconds + STALL_S), asyncio.TaskGroup() as group:
            for _ in range(concurrency):
                group.create_task(one_after_another())
        return latencies

    async def rate(self, concurrency: int, seconds: float) -> float:
        """Cases a second, with `concurrency` in flight."""
        start = perf_counter()
        return len(await self.closed_loop(concurrency, seconds)) / (perf_counter() - start)

    async def at_rate(self, per_second: float, seconds: float) -> list[float]:
        """Sends on a schedule, and times each trade from when it was due, so that a stall cannot hide."""
        latencies: list[float] = []
        start = perf_counter()
        async with asyncio.timeout(seconds + STALL_S), asyncio.TaskGroup() as group:
            for number in range(math.ceil(per_second * seconds)):
                due = start + number / per_second
                while (early := due - perf_counter()) > 0:
                    await asyncio.sleep(max(early, 0.001))  # the loop's timers count whole milliseconds
                group.create_task(self._trade(due, latencies))
        return latencies


def percentile_ms(latencies: list[float], share: float) -> float:
    return sorted(latencies)[math.ceil(share * len(latencies)) - 1] * 1000


def _cpu_seconds(processes: Mapping[str, psutil.Process]) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    for role, process in processes.items():
        seconds[role.partition("_")[0]] += sum(process.cpu_times()[:2])  # worker_2 counts as worker
    return seconds


def _machine_cpu_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


async def measure(system: System, folder: Path, concurrency: int, seconds: float) -> dict[str, float]:
    """Each phase lasts `seconds`, but the idle one half of that, and the warm-up four times that."""
    async with system(folder) as running:
        load = Load(running)
        processes = {role: psutil.Process(pid) for role, pid in {**running.pids, "load": os.getpid()}.items()}
        try:
            await load.closed_loop(concurrency, seconds)
            await load.closed_loop(FEW, 3 * seconds)  # a JVM compiles a path only after many requests
            await asyncio.sleep(QUIET_S)
            idle = await load.closed_loop(1, seconds / 2, IDLE_PAUSE_S)

            first, before, machine_before = len(load.keys), _cpu_seconds(processes), _machine_cpu_seconds()
            start = perf_counter()
            cases = len(await load.closed_loop(concurrency, seconds))
            elapsed = perf_counter() - start
            cpu = {role: after - before[role] for role, after in _cpu_seconds(processes).items()}
            others = _machine_cpu_seconds() - machine_before - sum(cpu.values())
            worker_bytes = processes["worker"].memory_info().rss

            await asyncio.sleep(QUIET_S)
            half_load = await load.at_rate(cases / elapsed / 2, seconds)
            await asyncio.sleep(QUIET_S)
        except TimeoutError:
            raise Invalid(f"trades were still open {STALL_S} s after the last was sent") from None
    steps = audit(folder / LEDGER, load.keys, running.may_repeat)
    repeated = sum(steps[key].count(SETTLE) > 1 for key in load.keys)
    return {
        "cases_per_s": cases / elapsed,
        "idle_p50_ms": percentile_ms(idle, 0.5),
        "half_load_p99_ms": percentile_ms(half_load, 0.99),
        **{f"{role}_us_per_case": used / cases * 1e6 for role, used in cpu.items()},
        "worker_mb": worker_bytes / 2**20,
        "handlers_per_case": sum(len(steps[key]) for key in load.keys[first : first + cases]) / cases,
        "cores_busy_elsewhere": max(0, others / elapsed),
        "concurrency": concurrency,
        "settled_once": len(load.keys) - repeated,
        "settled_twice": repeated,
    }
