import socket
from pathlib import Path

import click

from quorumbus import times
from quorumbus.app import App
from quorumbus.cli.connecting import run
from quorumbus.cli.listening import CONSOLE_PROCESS, console_options
from quorumbus.cli.sources import load_plans
from quorumbus.console.server import listen, serving, url_of
from quorumbus.console.settings import ConsoleSettings
from quorumbus.console.users import Users
from quorumbus.engine.plan import Plan
from quorumbus.remote.pool import Pool
from quorumbus.runtime.backend import embedded
from quorumbus.runtime.worker import Worker, WorkerSettings


@click.command()
@click.argument("app", metavar="MODULE:APP", envvar="QUORUMBUS_APP")
@console_options
@click.option("--compare", multiple=True, metavar="FILE", help="An earlier version, for the console's diff.")
def command(
    app: str,
    host: str,
    port: int,
    users_file: Path | None,
    allowed_hosts: list[str],
    compare: tuple[str, ...],
) -> None:
    """Run an app, the console and the intake of events in one process, with no server. It keeps nothing."""
    settings = ConsoleSettings(Users(users_file) if users_file else None, allowed_hosts, embedded=True)
    earlier = [load_plans([reference]) for reference in compare]
    with listen(host, port, settings) as listener, CONSOLE_PROCESS.process(app) as loaded:
        run(_serve(loaded, earlier, settings, listener))


async def _serve(
    app: App, earlier: list[list[Plan]], settings: ConsoleSettings, listener: socket.socket
) -> None:
    backend = embedded()
    for plans in earlier:
        await backend.registry.deploy(plans, times.now())
    worker = Worker(app, backend, WorkerSettings(partitions=1))
    pool = Pool.of(app, backend.bus, backend.prefix)
    async with worker.running(), pool.running(), serving(backend, settings, listener):
        CONSOLE_PROCESS.settle_in(worker.stop)
        click.echo(f"The console is at {url_of(listener)}")
        click.echo(f"Post CloudEvents to {url_of(listener)}/api/events")
        click.echo("Cases are held in memory, and nothing is kept when this process ends.")
        await worker.stopping.wait()
