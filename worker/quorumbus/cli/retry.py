import asyncio
from collections.abc import AsyncIterator

import click

from quorumbus import times
from quorumbus.cli.arguments import when
from quorumbus.cli.connecting import Servers, run, server_options
from quorumbus.cli.terminal import safe
from quorumbus.cli.timeline import counted
from quorumbus.client import Client
from quorumbus.engine.records import Header, Item
from quorumbus.engine.states import DEADLINE, ERROR, FAULTED, QUORUM_UNREACHABLE
from quorumbus.errors import SetupError
from quorumbus.store.queries import NotFound, Queries, Selection


@click.command()
@click.argument("definition")
@click.argument("key", required=False)
@click.option("--since", type=when, help="Only cases that faulted since then: 2h, or a timestamp.")
@click.option("--reason", help="error, deadline or quorum-unreachable, or text in a fault's message.")
@click.option(
    "--rate", type=click.FloatRange(0, min_open=True), default=100, show_default=True, help="Cases a second."
)
@click.option("--dry-run", is_flag=True, help="List the cases, and change nothing.")
@server_options(redis=True)
def command(
    servers: Servers,
    definition: str,
    key: str | None,
    since: int | None,
    reason: str | None,
    rate: float,
    dry_run: bool,
) -> None:
    """Reopen the faulted cases of DEFINITION, or the one with KEY, oldest first.

    What faulted, or was cancelled with the case, gets a new run under its old idempotency key. What
    completed or was rejected is kept.
    """
    # Bounded by now, or a case that faults again would come round again.
    selection = Selection(definition, [FAULTED], since or 0, times.now(), oldest_first=True)

    async def retry() -> int:
        count, clock = 0, asyncio.get_running_loop().time
        async with servers.backend() as backend, Client.on(backend.bus, backend.prefix) as client:
            queries, turn = Queries(backend.redis, backend.prefix), clock()
            async for header in _faulted(queries, selection, key):
                if reason and not await _has_reason(queries, header, reason.casefold()):
                    continue
                if not dry_run:
                    await asyncio.sleep(turn - clock())
                    turn = max(turn + 1 / rate, clock())
                    await client.retry(definition, header.key)
                count += 1
                time = times.format_instant(header.ended or 0)
                click.echo(safe(f"{header.key}  {time}  {header.reason}  {header.error or ''}".rstrip()))
        return count

    count = run(retry())
    click.echo(f"{'would retry' if dry_run else 'asked to retry'} {counted(count, 'case')}", err=True)


async def _faulted(queries: Queries, selection: Selection, key: str | None) -> AsyncIterator[Header]:
    if key is None:
        async for listed in queries.each_case(selection):
            yield listed.header
        return
    header = (await queries.case(selection.definition or "", key)).case.header
    if header.state != FAULTED:
        raise SetupError(f"only a FAULTED case can be retried, and {key!r} is {header.state}")
    if (header.ended or 0) >= selection.since:
        yield header


async def _has_reason(queries: Queries, header: Header, reason: str) -> bool:
    """Looks at the items too, since after a cascade the case's own reason is not the first cause."""
    try:
        items = (await queries.case(header.definition, header.key)).case.items.values()
    except NotFound:
        return False  # its retention ran out meanwhile
    faults: list[Header | Item] = [header, *(item for item in items if item.state == FAULTED)]
    if reason in (ERROR, DEADLINE, QUORUM_UNREACHABLE):
        return any(fault.reason == reason for fault in faults)
    return any(reason in (fault.error or "").casefold() for fault in faults)
