from collections.abc import Sequence
from typing import Any

import click

from quorumbus.app import App
from quorumbus.bus.kafka import KafkaBus
from quorumbus.cli.connecting import Servers, option, run, server_options
from quorumbus.cli.serving import Serving, comma_separated, serving_options
from quorumbus.errors import SetupError
from quorumbus.remote.pool import Pool, served_by


@click.command()
@click.argument("app", metavar="MODULE:APP", envvar="QUORUMBUS_APP")
@server_options(redis=False)
@option("--capabilities", default="", metavar="A,B", help="[default: each remote one that has a handler]")
@option("--concurrency", type=click.IntRange(1), help="The most calls of each capability at once.")
@serving_options
def command(app: str, servers: Servers, capabilities: str, concurrency: int | None, **options: Any) -> None:
    """Serve an app's remote capabilities. Start several to share the tasks."""
    serving, names = Serving(**options), comma_separated(capabilities)
    with serving.process(app) as loaded:
        if not served_by(loaded, names):
            raise SetupError(
                "there is nothing to serve: declare a capability `remote: true`, and give the app its handler"
            )
        run(_serve(loaded, names, concurrency, servers, serving))


async def _serve(
    app: App, names: Sequence[str], concurrency: int | None, servers: Servers, serving: Serving
) -> None:
    bus = await KafkaBus.connect(servers.kafka)
    try:
        pool = Pool.of(app, bus, servers.prefix, names, serving.drain_timeout / 1000, concurrency)
        if serving.probes:
            from quorumbus.remote.health import PoolHealth

            serving.probes.watch(PoolHealth(pool))
        serving.settle_in(pool.stop)
        await pool.run()
    finally:
        await bus.close()
