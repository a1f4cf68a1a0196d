from collections import Counter
from collections.abc import Mapping, Sequence

import click

from quorumbus import limits, times, values
from quorumbus.analysis.listing import CasePage, row_of
from quorumbus.cli.connecting import Servers, run, server_options
from quorumbus.cli.terminal import safe
from quorumbus.store.queries import STATES, Listed, Selection

_ALIGNED_CHARS = 48  # one long key must not push every other row off the screen
_NOTE_CHARS = 100


@click.command()
@click.argument("definition", required=False)
@click.option("--state", "states", multiple=True, type=click.Choice(STATES, case_sensitive=False))
@click.option("--stalled", is_flag=True, help="Those that wait for outside input, with no deadline.")
@click.option("--older-than", type=times.parse_duration, metavar="DURATION")
@click.option("--newer-than", type=times.parse_duration, metavar="DURATION")
@click.option("--oldest-first", is_flag=True)
@click.option("--limit", type=click.IntRange(1, limits.PAGE_CASES), default=50, show_default=True)
@click.option("--cursor", help="Where the last page ended.")
@click.option("--count", is_flag=True, help="Only the number of cases in each state.")
@click.option("--json", "as_json", is_flag=True)
@server_options(redis=True)
def command(
    servers: Servers,
    definition: str | None,
    states: tuple[str, ...],
    stalled: bool,
    older_than: int | None,
    newer_than: int | None,
    oldest_first: bool,
    limit: int,
    cursor: str | None,
    count: bool,
    as_json: bool,
) -> None:
    """List cases, the newest first. A case's age counts from its start, or from its end once it has one."""
    if stalled and set(states) - {"RUNNING", "STALLED"}:
        raise click.UsageError("--stalled goes with no other state; for several, repeat --state")
    selection = Selection.by_age(
        definition, ["STALLED"] if stalled else states, older_than, newer_than, oldest_first
    )

    async def show() -> None:
        async with servers.queries() as queries:
            if not await queries.registry.versions():
                click.echo(f"Nothing was deployed under the prefix {servers.prefix}.", err=True)
            if count:
                _show_counts(await queries.counts(selection), selection.statuses, as_json)
            else:
                _show_page(*await queries.cases(selection, limit, cursor), as_json)

    run(show())


def _show_page(page: list[Listed], cursor: str | None, as_json: bool) -> None:
    if as_json:
        click.echo(values.encode(CasePage(cases=[row_of(*listed) for listed in page], next=cursor)))
        return
    now = times.now()
    rows = [
        (
            header.definition,
            header.key,
            header.state if status == header.state else f"{header.state} ({status.lower()})",
            times.format_duration(max(now - (header.ended or header.started), 0) // 1000 * 1000),
            _short(": ".join(filter(None, (header.reason, header.error)))),
        )
        for header, status in page
    ]
    if rows:
        _table([("DEFINITION", "KEY", "STATE", "AGE", "CAUSE"), *rows])
    else:
        click.echo("No cases match.", err=True)
    if cursor:
        click.echo(f"There are more: add --cursor {cursor}", err=True)


def _show_counts(counts: Mapping[str, Counter[str]], statuses: Sequence[str], as_json: bool) -> None:
    if as_json:
        click.echo(values.encode({name: dict(found) for name, found in counts.items()}))
    else:
        rows = [
            (name, *(f"{found[status]:,}" for status in statuses)) for name, found in sorted(counts.items())
        ]
        _table([("DEFINITION", *statuses), *rows])


def _short(text: str) -> str:
    return text if len(text) <= _NOTE_CHARS else text[:_NOTE_CHARS] + "..."


def _table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[safe(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _ALIGNED_CHARS) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
