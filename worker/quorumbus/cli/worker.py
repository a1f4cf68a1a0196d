from typing import Any

import click

from quorumbus.app import App
from quorumbus.cli.connecting import Servers, option, run, server_options
from quorumbus.cli.serving import Serving, comma_separated, serving_options
from quorumbus.runtime.worker import Worker, WorkerSettings
from quorumbus.store.fitness import require_durable


@click.command()
@click.argument("app", metavar="MODULE:APP", envvar="QUORUMBUS_APP")
@server_options(redis=True)
@option(
    "--topics", default="", metavar="A,B", help="The topics of business events.  [default: PREFIX.events]"
)
@option(
    "--start-from", type=click.Choice(["earliest", "latest"], case_sensitive=False), help="On a new topic."
)
@option(
    "--partitions",
    type=click.IntRange(1, 1024),
    help="The most workers; fixed at the first start.  [default: 8]",
)
@option("--replication-factor", type=click.IntRange(1), help="Of the topics that it creates.")
@serving_options
def command(
    app: str, servers: Servers, topics: str, start_from: str | None, partitions: int | None, **options: Any
) -> None:
    """Run an app on Kafka and Redis. Start several to share the work."""
    serving = Serving(**options)
    settings = WorkerSettings(comma_separated(topics), partitions, start_from, serving.drain_timeout / 1000)
    with serving.process(app) as loaded:
        loaded.require_handlers(loaded.plans)
        run(_serve(loaded, servers, settings, serving))


async def _serve(app: App, servers: Servers, settings: WorkerSettings, serving: Serving) -> None:
    async with servers.backend() as backend:
        await require_durable(backend.redis)
        worker = Worker(app, backend, settings)
        if serving.probes:
            from quorumbus.runtime.health import WorkerHealth

            serving.probes.watch(WorkerHealth(worker))
        serving.settle_in(worker.stop)
        await worker.run()
