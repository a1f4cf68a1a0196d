"""One case at some size and at ten times that, through a worker on real servers."""

from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.driver import Driver, event
from benchmarks.more.apps import SIZES
from benchmarks.quorumbus_system import servers


async def measure(folder: Path, scale: float) -> dict[str, object]:
    figures: dict[str, object] = {}
    repeats = range(max(1, round(5 * scale)))
    async with servers(folder, "benchmarks.more.apps:growth") as stack:
        for kind, size in SIZES.items():
            await _one_case(stack.driver, kind, size, "warm")
            # In turn, so that a change in the machine's speed touches both sizes.
            times = [await _one_case(stack.driver, kind, size * f, str(n)) for n in repeats for f in (1, 10)]
            small, large = median(times[::2]), median(times[1::2])
            figures[kind] = {"size": size, "s": round(small, 3), "tenfold": round(large / small, 1)}
    return figures


async def _one_case(driver: Driver, kind: str, size: int, label: str) -> float:
    name, start = f"{kind}-{size}", perf_counter()
    key = f"{name}-{label}"
    driver.send(event(name, key, {}))
    if kind == "events":
        driver.send(*(event(f"{name}.line", key, {"n": n}, f"/{n}") for n in range(size)))
    await driver.completion(key)
    return perf_counter() - start
