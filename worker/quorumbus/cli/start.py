import click

from quorumbus.cli.arguments import json_object
from quorumbus.cli.sending import case_command
from quorumbus.events.commands import Start
from quorumbus.values import JsonObject


@case_command
@click.option("--data", type=json_object, default="{}", help="The initial context.")
def command(definition: str, key: str, data: JsonObject) -> Start:
    """Start a case."""
    return Start(definition, key, data)
