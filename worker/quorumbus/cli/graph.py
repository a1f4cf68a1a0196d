"""`quorumbus graph`."""

import click
import msgspec

from quorumbus import values
from quorumbus.analysis.drawing import to_mermaid, to_svg
from quorumbus.analysis.graph import graph_of
from quorumbus.analysis.projection import project
from quorumbus.cli.connecting import Servers, server_options
from quorumbus.cli.sources import load_plans
from quorumbus.cli.stored import stored_case
from quorumbus.definition.problems import suggest
from quorumbus.engine.case import Case
from quorumbus.engine.plan import Plan
from quorumbus.errors import SetupError


@click.command("graph")
@click.argument("sources", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--format",
    "form",
    type=click.Choice(["json", "mermaid", "svg"], case_sensitive=False),
    default="json",
    show_default=True,
    help="json is the coordination projection.",
)
@click.option("--definition", metavar="NAME", help="Which one to draw.  [default: the first]")
@click.option(
    "--case", "key", metavar="KEY", help="Draw this stored case; FILE is then its definition's name."
)
@server_options(redis=True)
def command(
    servers: Servers, sources: tuple[str, ...], form: str, definition: str | None, key: str | None
) -> None:
    """Draw a definition, or with `DEFINITION --case KEY` a case. FILE is a file, a folder or MODULE:APP."""
    if key is not None:
        if len(sources) > 1 or definition:
            raise click.UsageError("name the case as DEFINITION --case KEY")
        plan, case, _ = stored_case(servers, sources[0], key)
        click.echo(render(form, plan, case).encode(), nl=False)
        return
    plans = {plan.name: plan for plan in load_plans(sources)}
    name = definition or next(iter(plans), "")
    if name not in plans:
        raise SetupError(f"there is no definition `{name}`; {suggest(name, plans)}")
    if len(plans) > 1 and not definition:
        click.echo(f"quorumbus: drawing {name}; choose another with --definition", err=True)
    click.echo(render(form, plans[name]).encode(), nl=False)


def render(form: str, plan: Plan, case: Case | None = None) -> str:
    if form == "json":
        return msgspec.json.format(values.encode(project(plan, case))).decode() + "\n"
    return (to_svg if form == "svg" else to_mermaid)(graph_of(plan, case))
