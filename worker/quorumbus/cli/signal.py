import click

from quorumbus.cli.arguments import json_value
from quorumbus.cli.sending import case_command
from quorumbus.events.commands import Signal
from quorumbus.values import Json


@case_command
@click.argument("name")
@click.option("--data", type=json_value, help="What the waiting steps see as ${signal}.")
def command(definition: str, key: str, name: str, data: Json) -> Signal:
    """Fire the signal NAME in a case's steps."""
    return Signal(definition, key, name, data)
