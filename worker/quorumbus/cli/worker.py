import asyncio
import gc
import logging
import os
import signal
import sys
import threading
from contextlib import nullcontext

import click

from quorumbus import times
from quorumbus.app import App, import_app
from quorumbus.cli.connecting import Servers, option, run, server_options
from quorumbus.runtime.health import WorkerHealth
from quorumbus.runtime.probes import Probes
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
    "--definitions", type=click.Path(exists=True), help="A file or folder to use in place of the app's files."
)
@option(
    "--partitions",
    type=click.IntRange(1, 1024),
    help="The most workers; fixed at the first start.  [default: 8]",
)
@option("--replication-factor", type=click.IntRange(1), help="Of the topics that it creates.")
@option(
    "--drain-timeout",
    type=times.parse_duration,
    default="2s",
    show_default=True,
    metavar="DURATION",
    help="How long running handlers may take on SIGTERM.",
)
@option("--http", metavar="HOST:PORT")
@option("--log-format", default="text")
def command(
    http: str | None,
    log_format: str,
    app: str,
    servers: Servers,
    topics: str,
    start_from: str | None,
    definitions: str | None,
    partitions: int | None,
    drain_timeout: int,
) -> None:
    """Run an app on Kafka and Redis. Start several to share the work."""
    logging.basicConfig(level=logging.INFO)
    loaded = import_app(app)
    if definitions:
        loaded.use_files(definitions)
    loaded.require_handlers(loaded.plans)
    names = [name.strip() for name in topics.split(",") if name.strip()]
    probes = Probes()
    host, _, port = (http or "").rpartition(":")
    with probes.serving(host, int(port)) if http else nullcontext():
        run(
            _serve(
                loaded, servers, WorkerSettings(names, partitions, start_from, drain_timeout / 1000), probes
            )
        )
    if any(not thread.daemon and thread is not threading.main_thread() for thread in threading.enumerate()):
        sys.stdout.flush()
        os._exit(0)  # a handler that is stuck on a thread must not keep the process alive


async def _serve(app: App, servers: Servers, settings: WorkerSettings, probes: Probes) -> None:
    async with servers.backend() as backend:
        await require_durable(backend.redis)
        worker = Worker(app, backend, settings)
        probes.watch(WorkerHealth(worker))
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, worker.stop)
        # Cases hold no reference cycles, so frequent collections would only walk the cache for nothing.
        gc.freeze()
        gc.set_threshold(100_000, 20, 20)
        await worker.run()
