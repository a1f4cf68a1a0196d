import asyncio
import logging
import os
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import click

from quorumbus import times
from quorumbus.app import App, import_app
from quorumbus.cli.arguments import duration, json_object
from quorumbus.cli.connecting import run
from quorumbus.cli.event_file import Entry, read_events
from quorumbus.cli.rehearsal import Rehearsal
from quorumbus.cli.timeline import DEFAULT_KEY, Timeline, json_option, note
from quorumbus.client.records import command_record
from quorumbus.definition.loader import SUFFIXES
from quorumbus.events.commands import Start
from quorumbus.remote.pool import Pool
from quorumbus.runtime.backend import Backend, embedded
from quorumbus.runtime.worker import Worker, WorkerSettings
from quorumbus.values import JsonObject

_INTERRUPTED = 130
_CANCELLING_SECONDS = 0.5


@click.command()
@click.argument("app", metavar="MODULE:APP")
@click.option("--events", metavar="FILE", help="CloudEvents, as JSON Lines or a JSON batch; - for stdin.")
@click.option("--start", "key", metavar="KEY", help="First start this case of the first definition.")
@click.option("--data", type=json_object, help="The initial context of that case.")
@click.option("--definitions", metavar="FILE", help="A file or folder to use in place of the app's files.")
@click.option(
    "--wait",
    type=duration,
    default="30s",
    show_default=True,
    help="How long to wait for a handler or a timer while nothing new happens.",
)
@json_option
def command(
    app: str,
    events: str | None,
    key: str | None,
    data: JsonObject | None,
    definitions: str | None,
    wait: int,
    as_json: bool,
) -> None:
    """Run an app's real handlers on a file of events, with no server. Nothing is kept.

    The file may also hold commands and votes. With no file, one case is started.
    """
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    out = sys.stdout
    with redirect_stdout(sys.stderr if as_json else out):  # what handlers print must not break the JSON
        loaded = App(app) if Path(app).suffix.lower() in SUFFIXES else import_app(app)
        if definitions:
            loaded.use_files(definitions)
        loaded.require_handlers(loaded.plans)
        backend = embedded()
        entries = read_events(events, backend.topics, commands=True) if events else []
        if loaded.plans and (key is not None or data is not None or not events):
            start = Start(loaded.plans[0].name, DEFAULT_KEY if key is None else key, data or {})
            entries.insert(0, Entry("--start", command_record(start.to_event(), backend.topics)))
        note("Running in memory: nothing is kept when this ends.")
        timeline = Timeline(as_json, loaded.plans, out=out)
        try:
            status = run(_play(loaded, backend, entries, timeline, wait))
        except KeyboardInterrupt:
            status = _INTERRUPTED
    sys.exit(status)


async def _play(app: App, backend: Backend, entries: list[Entry], timeline: Timeline, wait: int) -> int:
    status = 0
    worker = Worker(app, backend, WorkerSettings(partitions=1, drain_seconds=0))
    pool = Pool.of(app, backend.bus, backend.prefix, drain_seconds=0)
    async with worker.running(), pool.running():
        timeline.start = times.now()
        rehearsal = Rehearsal(worker, pool, timeline, wait)
        try:
            await rehearsal.play(entries)
        except asyncio.CancelledError:  # Ctrl-C
            note("Interrupted.")
            status = _INTERRUPTED
        await rehearsal.report()
    with suppress(TimeoutError):
        async with asyncio.timeout(_CANCELLING_SECONDS):
            while worker.services.handlers.running or pool.handlers.running:
                await asyncio.sleep(0.005)
    if worker.services.handlers.running or pool.handlers.running:
        # On a thread, or deaf to cancellation: the process would never end.
        timeline.flush()
        os._exit(status)
    return status
