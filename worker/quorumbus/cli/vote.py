import click

from quorumbus.cli.arguments import json_value
from quorumbus.cli.sending import case_command
from quorumbus.events.commands import Vote
from quorumbus.values import Json


@case_command
@click.argument("item")
@click.option("--voter", required=True)
@click.option("--outcome", required=True, help="approve, reject, or another that the task lists.")
@click.option("--groups", "--group", multiple=True, metavar="A,B", help="The voter's groups.")
@click.option("--data", type=json_value, help="Goes into the task's output.")
def command(
    definition: str, key: str, item: str, voter: str, outcome: str, groups: tuple[str, ...], data: Json
) -> Vote:
    """Vote on the human task or action gate ITEM."""
    names = [name.strip() for given in groups for name in given.split(",") if name.strip()]
    return Vote(definition, key, item, voter, outcome, names, data)
