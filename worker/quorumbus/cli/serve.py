import asyncio
import logging
import socket
from pathlib import Path

import click

from quorumbus.cli.connecting import Servers, option, run, server_options
from quorumbus.cli.listening import CONSOLE_PROCESS, console_options
from quorumbus.cli.serving import comma_separated
from quorumbus.console.server import listen, serving, url_of
from quorumbus.console.settings import ConsoleSettings
from quorumbus.console.users import Users
from quorumbus.errors import SetupError
from quorumbus.events.topics import Topics


@click.command()
@console_options
@option("--topics", default="", metavar="A,B", help="Events go to the first.  [default: PREFIX.events]")
@server_options(redis=True)
def command(
    servers: Servers, host: str, port: int, users_file: Path | None, allowed_hosts: list[str], topics: str
) -> None:
    """Serve the web console and its API, and take CloudEvents at /api/events."""
    logging.basicConfig(level=logging.WARNING)
    settings = ConsoleSettings(
        Users(users_file) if users_file else None, allowed_hosts, comma_separated(topics)
    )
    for name in filter(Topics(servers.prefix).is_own, settings.topics):
        raise SetupError(f"--topics is for business events, and {name} is quorumbus's own")
    with listen(host, port, settings) as listener:
        run(_serve(servers, settings, listener))


async def _serve(servers: Servers, settings: ConsoleSettings, listener: socket.socket) -> None:
    async with servers.backend() as backend, serving(backend, settings, listener):
        stopping = asyncio.Event()
        CONSOLE_PROCESS.settle_in(stopping.set)
        click.echo(f"The console is at {url_of(listener)}")
        await stopping.wait()
