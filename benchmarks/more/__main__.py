"""Runs the named suites, each on fresh servers, and prints a line of JSON for each."""

import json
import tempfile
from pathlib import Path

import click
import uvloop

from benchmarks.more import backlog, commands, features, growth

SUITES = {
    "waiting": backlog.waiting,
    "deadline": backlog.deadline,
    "growth": growth.measure,
    "features": features.measure,
    "commands": commands.measure,
}


@click.command(context_settings={"show_default": True})
@click.argument("suites", nargs=-1, required=True, type=click.Choice(list(SUITES)))
@click.option(
    "--scale", type=click.FloatRange(0.001, 10), default=1.0, help="Of the sizes and the durations."
)
@click.option("--scratch", type=click.Path(file_okay=False, path_type=Path), default=".cache/benchmarks")
def main(suites: tuple[str, ...], scale: float, scratch: Path) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    for name in suites:
        with tempfile.TemporaryDirectory(prefix=f"{name}-", dir=scratch.resolve()) as folder:
            click.echo(json.dumps({name: uvloop.run(SUITES[name](Path(folder), scale))}))


if __name__ == "__main__":
    main()
