"""Whole commands, from the start of the process to its end."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.driver import event
from benchmarks.quorumbus_system import ROOT, TRADE_APP
from benchmarks.workload import INSTRUCTION, LEDGER, LEDGER_VARIABLE, TRADE

EXAMPLE = ROOT / "examples/trade-settlement/trade-settlement.yaml"


async def measure(folder: Path, scale: float) -> dict[str, float]:
    def seconds(*arguments: object, repeats: int = 5) -> float:
        taken = []
        for _ in range(max(1, round(repeats * scale))):
            start = perf_counter()
            subprocess.run(
                [sys.executable, "-m", "quorumbus", *map(str, arguments)],
                cwd=ROOT,
                env={LEDGER_VARIABLE: str(folder / LEDGER)},
                capture_output=True,
                check=True,
            )
            taken.append(perf_counter() - start)
        return round(median(taken), 2)

    figures = {
        "--help": seconds("--help"),
        "check --no-explore": seconds("check", "--no-explore", EXAMPLE),
        "check": seconds("check", EXAMPLE),
    }
    kinds = ("trade.executed", TRADE), ("settlement.instruction", INSTRUCTION)
    for trades in 1, 1000, round(10_000 * scale):
        events = [event(kind, f"T{n}", data) for n in range(trades) for kind, data in kinds]
        (folder / "events.jsonl").write_bytes(b"\n".join(events))
        (folder / "script.json").write_text(
            json.dumps({"inputs": [{"event": json.loads(e)} for e in events]})
        )
        repeats = 3 if trades < 10_000 else 1
        figures[f"run, {trades} trades"] = seconds(
            "run", TRADE_APP, "--events", folder / "events.jsonl", repeats=repeats
        )
        figures[f"simulate, {trades} trades"] = seconds(
            "simulate", "benchmarks/trade.yaml", "--script", folder / "script.json", "--json", repeats=repeats
        )
    return figures
