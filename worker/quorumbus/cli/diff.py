"""`quorumbus diff`."""

from pathlib import Path

import click

from quorumbus import values
from quorumbus.analysis.diff import diff, diff_lines
from quorumbus.cli.sources import load_plans
from quorumbus.cli.terminal import safe
from quorumbus.definition.file_forms import read_definition
from quorumbus.engine.plan import Plan


@click.command("diff")
@click.argument("old")
@click.argument("new")
@click.option("--json", "as_json", is_flag=True, help="Print a list with one comparison for each definition.")
def command(old: str, new: str, as_json: bool) -> None:
    """Show what was added, removed and changed. OLD and NEW are each a file, a folder or MODULE:APP.

    Exits 0 whether or not they differ.
    """
    before, after = _plans(old), _plans(new)
    if len(before) == len(after) == 1:
        found = [diff(*before.values(), *after.values())]
    else:
        found = [diff(before.get(name), after.get(name)) for name in before | after]
    if as_json:
        click.echo(values.encode(found))
        return
    for one in found:
        heading = f"{one.new_name or one.old_name}: " if len(found) > 1 else ""
        for line in diff_lines(one):
            click.echo(safe(line if line.startswith(" ") else heading + line))


def _plans(reference: str) -> dict[str, Plan]:
    """A file is read by itself, since a comparison does not need its children."""
    if Path(reference).is_dir() or not Path(reference).exists():
        return {plan.name: plan for plan in load_plans([reference])}
    definition, _ = read_definition(Path(reference), lambda warning: click.echo(warning, err=True))
    return {definition.name: Plan(definition)}
