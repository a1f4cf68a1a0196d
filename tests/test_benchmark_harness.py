import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from benchmarks import harness, isolation, quorumbus_system, restate_system
from benchmarks.__main__ import summary
from benchmarks.workload import Invalid, audit
from rig import Unavailable

ENRICHED = ["enrich-instrument", "enrich-market-data"]


@pytest.mark.parametrize(
    ("steps", "sent", "cause"),
    [
        (ENRICHED, ["T1"], "T1 settled 0 times"),
        ([*ENRICHED, "settle-trade"], ["T1", "T2"], "T2 settled 0 times"),
        ([*ENRICHED, "settle-trade", "settle-trade"], ["T1"], "T1 settled 2 times"),
        (["enrich-instrument", "enrich-instrument", "settle-trade"], ["T1"], "before its quorum"),
        (["check-kyc", "enrich-counterparty"], ["T1"], "before both checks"),
        ([*ENRICHED, "settle-trade"], [], "never sent"),
    ],
)
def test_the_audit_refuses_wrong_work(tmp_path, steps, sent, cause):
    ledger = tmp_path / "ledger"
    ledger.write_text("".join(f"T1 {step}\n" for step in steps))
    with pytest.raises(Invalid, match=cause):
        audit(ledger, sent)


async def test_a_system_that_never_answers_gives_no_figures(tmp_path, monkeypatch):
    @asynccontextmanager
    async def silent(folder):
        yield harness.Running(lambda key: asyncio.Future(), {})

    monkeypatch.setattr(harness, "STALL_S", 0)
    with pytest.raises(Invalid, match="still open"):
        await harness.measure(silent, tmp_path, concurrency=2, seconds=0.01)


def test_ratios_are_ours_over_theirs_from_the_medians():
    def runs(*figures):
        return [
            dict(zip(("cases_per_s", "idle_p50_ms", "worker_us_per_case"), f, strict=True)) for f in figures
        ]

    ours, theirs = runs((900, 2, 30), (10, 1, 90), (600, 9, 20)), runs((200, 8, 70))
    both = summary({"quorumbus": ours, "restate": theirs})
    assert (both["throughput_ratio"], both["latency_ratio"], both["worker_us_per_case"]) == (3, 0.25, 30)
    assert summary({"quorumbus": ours})["throughput_ratio"] is None


async def test_restate_is_not_started_where_it_could_reach_out(tmp_path, monkeypatch):
    monkeypatch.setattr(isolation.psutil, "net_if_stats", lambda: {"eth0": SimpleNamespace(isup=True)})
    monkeypatch.setattr(restate_system, "install", lambda: pytest.fail("went past the guard"))
    with pytest.raises(Unavailable, match="eth0"):
        await harness.measure(restate_system.start, tmp_path, concurrency=1, seconds=0.1)


async def test_quorumbus_settles_the_workload(tmp_path):
    figures = await harness.measure(quorumbus_system.start, tmp_path, concurrency=16, seconds=0.3)
    assert figures["settled_once"] > 32
    assert 3 <= figures["handlers_per_case"] <= 6
