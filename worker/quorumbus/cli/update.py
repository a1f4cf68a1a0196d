import click

from quorumbus.cli.arguments import json_object
from quorumbus.cli.sending import case_command
from quorumbus.events.commands import Update
from quorumbus.values import JsonObject


@case_command
@click.option("--data", type=json_object, required=True, help="The keys and their new values.")
def command(definition: str, key: str, data: JsonObject) -> Update:
    """Write keys into a case's context."""
    return Update(definition, key, data)
