"""The trade that both systems settle, the work that their handlers do, and its audit."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

LEDGER = "ledger"
LEDGER_VARIABLE = "BENCHMARK_LEDGER"

CHECKS = frozenset({"check-kyc", "check-sanctions"})
COUNTERPARTY = "enrich-counterparty"  # needs both checks
ENRICHMENTS = frozenset({COUNTERPARTY, "enrich-instrument", "enrich-market-data"})
ENRICHMENTS_NEEDED = 2
SETTLE = "settle-trade"  # needs the enrichments and the instruction

TRADE = {
    "instrument": "DE0007164600",
    "side": "sell",
    "quantity": 2400,
    "price": 231.15,
    "currency": "EUR",
    "counterparty": "CP-00731",
    "executed_at": "2027-01-04T09:30:00Z",
}
INSTRUCTION = {"account": "ACC-20418"}


class Invalid(Exception):
    """The run did not do the work that it was given, so its figures mean nothing."""


@functools.cache
def _ledger() -> int:
    return os.open(os.environ[LEDGER_VARIABLE], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)


def perform(key: str, step: str) -> dict[str, object]:
    """All that a handler does, on either system."""
    os.write(_ledger(), f"{key} {step}\n".encode())
    return {"trade": key, "step": step, "ok": True}


def audit(ledger: Path, keys: Iterable[str], may_repeat: bool = False) -> Mapping[str, list[str]]:
    """Each trade's steps in order, once it is clear that it settled exactly once and nothing ran early."""
    steps: defaultdict[str, list[str]] = defaultdict(list)
    with ledger.open() as lines:
        for key, step in map(str.split, lines):
            earlier = steps[key]
            if step == COUNTERPARTY and not CHECKS.issubset(earlier):
                raise Invalid(f"{key} looked up its counterparty before both checks: {earlier}")
            if step == SETTLE and len(ENRICHMENTS.intersection(earlier)) < ENRICHMENTS_NEEDED:
                raise Invalid(f"{key} settled before its quorum: {earlier}")
            earlier.append(step)
    if strangers := steps.keys() - (sent := set(keys)):
        raise Invalid(f"{min(strangers)} is in the ledger but was never sent")
    for key in sent:
        if (settlements := steps[key].count(SETTLE)) != 1 and not (settlements and may_repeat):
            raise Invalid(f"{key} settled {settlements} times")
    return steps
