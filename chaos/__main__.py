import argparse
import json
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from chaos.checker import VIOLATIONS
from chaos.faults import KINDS
from chaos.run import Plan, run
from chaos.stage import servers
from rig import Unavailable

MOST_SECONDS = {"kill": 15, "sigterm": 3}


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m chaos",
        description="Drives cases through workers on servers of its own, breaks them, and checks the topics.",
    )
    parser.add_argument("--cases", type=int, default=Plan.cases)
    parser.add_argument("--faults", type=int, default=Plan.faults)
    parser.add_argument("--seed", type=int, default=Plan.seed)
    parser.add_argument("--only", nargs="+", choices=KINDS, default=Plan.kinds, help="kinds of fault")
    parser.add_argument(
        "--without", choices=["fencing", "outbox"], help="take a safeguard out; the run fails"
    )
    parser.add_argument(
        "--patience", type=float, default=Plan.patience, help="seconds of silence before giving up"
    )
    given = parser.parse_args()
    if min(given.cases, given.faults) < 1:
        parser.error("--cases and --faults must be at least 1")
    plan = Plan(
        given.cases, given.faults, given.seed, Plan.workers, given.only, given.without, given.patience
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the servers are stopped
    folder = Path(tempfile.mkdtemp(prefix="quorumbus-chaos-"))
    print(f"Logs are in {folder}, and are kept if the run fails.", file=sys.stderr)
    try:
        with servers(folder) as started:
            result = run(plan, started, folder)
    except Unavailable as error:
        sys.exit(str(error))
    is_slow = any(seconds > MOST_SECONDS[fault] for fault, seconds in result["takeover_s"].items())
    has_failed = is_slow or any(result[name] for name in (*VIOLATIONS, "worker_crashes"))
    if not has_failed:
        shutil.rmtree(folder)
    print(json.dumps(result))
    return int(has_failed)


sys.exit(main())
