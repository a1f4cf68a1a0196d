"""Throughput and idle latency of definitions that each lean on one feature, and of the HTTP side."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import msgspec
from quorumbus import values
from quorumbus.events.commands import Vote

from benchmarks.driver import STRUCTURED, Driver, event
from benchmarks.harness import FEW, IDLE_PAUSE_S, Load, Running, percentile_ms
from benchmarks.poster import Poster
from benchmarks.quorumbus_system import ROOT, Stack, servers
from benchmarks.workload import TRADE, Invalid
from rig.machine import free_port
from rig.process import Process, http_get

APP = "benchmarks.more.apps:features"
LARGE = TRADE | {"lines": [{"n": n, "isin": f"DE{n:010}", "note": "x" * 55} for n in range(1000)]}  # 100 KB
INTAKE = "/api/events"
PAGES = [
    "/api/cases",
    "/api/counts",
    "/api/case?definition=steps&key=steps-T1",
    "/api/approvals",
    "/api/dead-letters",
]
Settle = Callable[[str], Awaitable[None]]


async def measure(folder: Path, scale: float) -> dict[str, object]:
    figures: dict[str, object] = {}
    seconds = max(0.5, 4 * scale)
    async with servers(folder, APP) as stack:
        driver, kafka = stack.driver, ("--kafka", stack.kafka.address)
        await _time(partial(_order, driver, "plain", TRADE), "warm", 512, 2 * seconds)
        await _time(partial(_order, driver, "plain", TRADE), "warm-few", FEW, 5 * seconds)
        with Process([sys.executable, "-m", "quorumbus", "work", APP, *kafka], folder / "work.log", cwd=ROOT):
            for name in "plain", "jq", "large", "threads", "remote", "sub-cases", "steps":
                order = partial(_order, driver, name, LARGE if name == "large" else TRADE)
                figures[name] = await _time(order, name, 32 if name == "large" else 512, seconds)
        figures["votes"] = await _time(_voting(driver), "votes", 512, seconds)
        figures |= await _over_http(stack, folder, seconds)
    return figures


async def _time(settle: Settle, label: str, concurrency: int, seconds: float) -> dict[str, float]:
    load = Load(Running(lambda key: settle(f"{label}-{key}"), {}))
    await load.closed_loop(concurrency, seconds / 4)
    rate = await load.rate(concurrency, seconds)
    idle = await load.closed_loop(1, seconds / 2, IDLE_PAUSE_S)
    return {"cases_per_s": round(rate), "idle_p50_ms": round(percentile_ms(idle, 0.5), 1)}


def _order(driver: Driver, name: str, data: object, key: str) -> Awaitable[None]:
    driver.send(event(name, key, data))
    return driver.completion(key)


def _voting(driver: Driver) -> Settle:
    opened: dict[str, asyncio.Event] = {}

    def changed(key: str, state: str) -> bool:
        if key in opened:
            opened.pop(key).set()
        return state == "RUNNING"

    async def settle(key: str) -> None:
        is_open = opened[key] = asyncio.Event()
        ended = _order(driver, "votes", TRADE, key)
        await is_open.wait()
        for voter in "u1", "u2":
            vote = values.encode(Vote("votes", key, "first", voter, "approve").to_event())
            await driver.producer.send("quorumbus.votes", vote, partition=0, headers=STRUCTURED)
        await ended

    driver.on_other_change = changed
    return settle


async def _over_http(stack: Stack, folder: Path, seconds: float) -> dict[str, object]:
    port = free_port()
    address = f"127.0.0.1:{port}"
    command = [sys.executable, "-m", "quorumbus", "serve", "--port", port]
    command += ["--kafka", stack.kafka.address, "--redis", stack.redis.url]
    poster = Poster(port, b"application/cloudevents-batch+json")

    async def post(batch: int, key: str) -> None:
        keys = [f"{key}-{n}" for n in range(batch)]
        ended = [stack.driver.completion(key) for key in keys]
        await poster.post(INTAKE, [msgspec.Raw(event("plain", key, TRADE)) for key in keys])
        await asyncio.gather(*ended)

    def page(path: str) -> float:
        start = perf_counter()
        if (status := http_get(address, path)[0]) != 200:
            raise Invalid(f"{path} was answered with {status}")
        return perf_counter() - start

    console = Process(command, folder / "serve.log", ready=lambda: http_get(address, "/")[0] == 200)
    with console, closing(poster):
        batched = await _time(partial(post, 100), "batched", 8, seconds)
        return {
            "http": await _time(partial(post, 1), "http", 256, seconds),
            "http_batches_of_100": batched | {"cases_per_s": 100 * batched["cases_per_s"]},
            "console_ms": {path: round(1000 * median(page(path) for _ in range(9)), 1) for path in PAGES},
        }
