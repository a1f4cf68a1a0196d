"""Runs the systems in turn, and reports the medians."""

import gc
import json
import resource
import shutil
import signal
import statistics
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import click
import uvloop

from benchmarks import quorumbus_system, restate_system
from benchmarks.harness import System, measure
from benchmarks.isolation import enter_private_network
from rig import Unavailable

SYSTEMS = {"quorumbus": quorumbus_system, "restate": restate_system}
POSITIVE = click.IntRange(1)
Figures = Mapping[str, float]


def run_once(name: str, system: System, concurrency: int, seconds: float, scratch: Path) -> Figures:
    folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=scratch))
    try:
        figures = uvloop.run(measure(system, folder, concurrency, seconds))
    except Exception as error:
        error.add_note(f"The logs and the ledger are in {folder}")
        raise
    shutil.rmtree(folder)
    return figures


def summary(runs: Mapping[str, list[Figures]]) -> dict[str, object]:
    """A ratio is null unless both systems ran."""
    medians = {
        name: {figure: round(statistics.median(run[figure] for run in own), 2) for figure in own[0]}
        for name, own in runs.items()
    }
    ours, theirs = medians.get("quorumbus"), medians.get("restate")

    def ratio(figure: str) -> float | None:
        return round(ours[figure] / theirs[figure], 3) if ours and theirs else None

    return {
        "throughput_ratio": ratio("cases_per_s"),
        "latency_ratio": ratio("idle_p50_ms"),
        "worker_us_per_case": ours["worker_us_per_case"] if ours else None,
        **medians,
    }


@click.command(context_settings={"show_default": True})
@click.option("--only", type=click.Choice(list(SYSTEMS)), help="Run one system.")
@click.option("--runs", type=POSITIVE, default=3, help="Runs of each system, each on fresh servers.")
@click.option("--seconds", type=click.FloatRange(0.1), default=10.0, help="The length of a phase.")
@click.option("--workers", type=POSITIVE, default=1, help="quorumbus workers.")
@click.option("--quorumbus-concurrency", type=POSITIVE, default=1024, help="Trades in flight at peak.")
@click.option("--restate-concurrency", type=POSITIVE, default=256, help="Trades in flight at peak.")
@click.option(
    "--scratch",
    type=click.Path(file_okay=False, path_type=Path),
    default=".cache/benchmarks",
    help="Where the servers keep their data: a real disk, or fsync costs nothing.",
)
def main(
    only: str | None, runs: int, seconds: float, workers: int, scratch: Path, **concurrency: int
) -> None:
    """Time the trade workload on quorumbus and on Restate. The last line is JSON."""
    results: dict[str, list[Figures]] = {name: [] for name in ([only] if only else SYSTEMS)}
    starts: dict[str, System] = {
        "quorumbus": partial(quorumbus_system.start, workers=workers),
        "restate": restate_system.start,
    }
    gc.set_threshold(100_000, 20, 20)  # or the load generator's own pauses would count as latency
    scratch.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (most_files, most_files)
    )  # two connections a trade for Restate
    try:
        for name in results:
            SYSTEMS[name].install()
        enter_private_network()
        for number in range(1, runs + 1):
            for name, own in results.items():
                own.append(
                    run_once(
                        name, starts[name], concurrency[f"{name}_concurrency"], seconds, scratch.resolve()
                    )
                )
                shown = ", ".join(f"{figure} {round(value, 2)}" for figure, value in own[-1].items())
                click.echo(f"{name}, run {number} of {runs}: {shown}")
    except Unavailable as error:
        raise click.ClickException(str(error)) from None
    click.echo(json.dumps(summary(results)))


if __name__ == "__main__":
    main()
