"""Short chaos runs, on servers of their own."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import chaos
from chaos.checker import VIOLATIONS
from chaos.faults import KINDS
from chaos.run import Plan, run
from chaos.stage import Fleet, servers


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with servers(tmp_path_factory.mktemp("chaos")) as started:
        yield started


def test_nothing_is_lost_through_one_fault_of_each_kind(stage, tmp_path):
    kinds = [kind for kind in KINDS if kind not in ("stutter", "scale")]
    result = run(Plan(cases=2000, faults=len(kinds), workers=2, kinds=kinds), stage, tmp_path)
    assert {name: result[name] for name in (*VIOLATIONS, "worker_crashes") if result[name]} == {}
    assert result["cases"] >= 2000 and result["takeover_s"].keys() == {"kill", "sigterm"}
    assert result["handler_repeats"] > 0


@pytest.mark.parametrize(
    ("part", "fault", "violation"), [("fencing", "pause", "doubled"), ("outbox", "kill", "lost")]
)
def test_the_checker_fails_without_a_safeguard(stage, tmp_path, part, fault, violation):
    plan = Plan(cases=2000, faults=1, workers=2, kinds=[fault], without=part, patience=0)
    assert run(plan, stage, tmp_path)[violation] > 0


def test_sigterm_ends_a_worker_while_both_servers_hang(stage, tmp_path, prefix):
    with closing(Fleet(stage, tmp_path, prefix, None)) as fleet:
        fleet.add()
        fleet.wait_ready()
        try:
            stage.kafka.pause()
            stage.redis.pause()
            assert fleet.workers[0].stop(30) == 0
        finally:
            stage.kafka.resume()
            stage.redis.resume()
        assert "Traceback" not in fleet.workers[0].log


def test_the_checker_knows_nothing_of_quorumbus():
    script = "import sys, chaos.checker; sys.exit(any('quorumbus' in name for name in sys.modules))"
    subprocess.run([sys.executable, "-c", script], cwd=Path(chaos.__file__).parent.parent, check=True)
