"""One run: cases flow at a steady rate while the faults strike, and then the checker has its say."""

import json
import random
import subprocess
import sys
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chaos.faults import KINDS, Faults, schedule
from chaos.stage import Fleet, Servers
from chaos.traffic import Traffic


@dataclass(frozen=True)
class Plan:
    cases: int = 50_000
    faults: int = 100
    seed: int = 1
    workers: int = 3
    kinds: Sequence[str] = tuple(KINDS)
    without: str | None = None
    patience: float = 60
    """Seconds of silence on the state topic, after which open cases count as stuck."""


def run(plan: Plan, servers: Servers, folder: Path) -> dict[str, Any]:
    prefix, began = f"chaos-{uuid.uuid4().hex[:8]}", time.monotonic()
    with (
        closing(Fleet(servers, folder, prefix, plan.without)) as fleet,
        closing(Traffic(servers.kafka.address, prefix, plan.seed)) as traffic,
    ):
        for _ in range(plan.workers):
            fleet.add()
        fleet.wait_ready()
        traffic.begin()
        struck = _strike(plan, Faults(servers, fleet, traffic, max(plan.patience, 20)), traffic)
        traffic.last_heard = time.monotonic()
        while traffic.open and time.monotonic() < traffic.last_heard + plan.patience:
            fleet.revive()
            time.sleep(0.1)
        time.sleep(0.5)  # for the last dead letters
        fleet.revive()
    command = [sys.executable, "-m", "chaos.checker", servers.kafka.address, prefix, str(fleet.ledger)]
    checker = subprocess.run(command, cwd=Path(__file__).parent.parent, stdout=subprocess.PIPE, check=True)
    found: dict[str, Any] = json.loads(checker.stdout)
    seconds = round(time.monotonic() - began)
    head = {"cases": found["cases"], "faults": struck}
    return head | found | {"worker_crashes": fleet.crashes, "seed": plan.seed, "seconds": seconds}


def _strike(plan: Plan, faults: Faults, traffic: Traffic) -> int:
    chance = random.Random(plan.seed)
    rounds = schedule(plan.faults, plan.kinds, chance)
    lengths = [KINDS[name].seconds if name else 2 for name, _ in rounds]
    rate, due, struck = plan.cases / sum(lengths), 0.0, 0

    def feed(target: float) -> None:
        start, first = time.monotonic(), traffic.cases
        while traffic.cases < target:
            if traffic.cases - first > (time.monotonic() - start) * rate:
                time.sleep(0.01)
            else:
                traffic.send_case()

    def after(seconds: float, name: str, seed: float) -> None:
        time.sleep(seconds)
        KINDS[name].strike(faults, random.Random(seed))

    with ThreadPoolExecutor(16) as threads:
        for (name, overlapping), length in zip(rounds, lengths, strict=True):
            due, began = due + rate * length, time.monotonic()
            moments = [(chance.uniform(0.3, length), other) for other in overlapping]
            moments += [(0.5, name)] if name else []
            running = [threads.submit(after, *moment, chance.random()) for moment in moments]
            feed(min(due + 1, plan.cases))
            for fault in running:
                fault.result()
            struck += len(moments)
            names = " + ".join(other for _, other in reversed(moments))
            progress = f"{struck:4} faults {traffic.cases:7,} cases {len(traffic.open):6,} open"
            print(f"{progress} {time.monotonic() - began:5.1f} s  {names}", file=sys.stderr, flush=True)
    return struck
