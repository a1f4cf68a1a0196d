import click

from quorumbus import times, values
from quorumbus.analysis.explain import explain, explanation_lines
from quorumbus.cli.connecting import Servers, server_options
from quorumbus.cli.stored import stored_case
from quorumbus.cli.terminal import safe


@click.command()
@click.argument("definition")
@click.argument("key")
@click.option("--timeline/--no-timeline", default=True, help="Whether to list what has happened.")
@click.option("--json", "as_json", is_flag=True)
@server_options(redis=True)
def command(servers: Servers, definition: str, key: str, timeline: bool, as_json: bool) -> None:
    """Say what each open item of a case waits for, and trace each fault to its first cause."""
    plan, case, _ = stored_case(servers, definition, key)
    explanation = explain(plan, case, times.now())
    if as_json:
        click.echo(values.encode(explanation))
    else:
        click.echo("\n".join(map(safe, explanation_lines(explanation, timeline=timeline))))
