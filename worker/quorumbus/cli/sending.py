"""What the commands that steer one case have in common."""

from collections.abc import Callable

import click

from quorumbus.cli.connecting import Command, Servers, run, server_options
from quorumbus.cli.terminal import safe
from quorumbus.client import Client
from quorumbus.events import commands


def case_command(function: Callable[..., commands.Command]) -> click.Command:
    """Makes a command line of a function that builds a command from DEFINITION, KEY and its own options."""

    def send(servers: Servers, command_id: str | None, **given: object) -> None:
        command = function(**given)
        sent = run(_send(servers, command, command_id))
        click.echo(safe(f"sent {command.type} to {command.definition} {command.key}, with the id {sent}"))

    connecting: Command = server_options(redis=False)(send)
    own, connection = click.command()(function), click.command()(connecting)
    return click.Command(
        None,
        callback=connection.callback,
        help=own.help,
        epilog="It returns once Kafka has the command. One that can have no effect goes to the dead letters.",
        params=[
            click.Argument(["definition"]),
            click.Argument(["key"]),
            *own.params,
            click.Option(["--id", "command_id"], help="Sent twice under one id, it counts once."),
            *connection.params,
        ],
    )


async def _send(servers: Servers, command: commands.Command, command_id: str | None) -> str:
    async with Client(servers.kafka, servers.prefix) as client:
        return await client.send(command, id=command_id)
