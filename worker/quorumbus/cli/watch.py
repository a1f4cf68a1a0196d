from contextlib import suppress
from typing import Any

import click

from quorumbus.cli.connecting import Servers, run, server_options
from quorumbus.cli.timeline import Timeline, json_option, note
from quorumbus.client import Client


@click.command()
@click.option("--definition")
@click.option("--key")
@click.option("--item")
@click.option("--from-start", is_flag=True, help="Begin with all that the topic still holds.")
@click.option("--follow/--no-follow", default=True, help="--no-follow prints what is there, and ends.")
@json_option
@server_options(redis=False)
def command(servers: Servers, as_json: bool, from_start: bool, follow: bool, **filters: Any) -> None:
    """Follow the state topic until Ctrl-C. Repeats are dropped."""

    async def watch() -> None:
        timeline = Timeline(as_json)
        async with Client(servers.kafka, servers.prefix) as client:
            events = await client.state_changes(
                from_start=from_start or not follow, follow=follow, late_results=True, **filters
            )
            if follow:
                note(f"watching {client.topics.plan_items}")
            async for event in events:
                timeline.show(event)
                timeline.flush()

    with suppress(KeyboardInterrupt):
        run(watch())
