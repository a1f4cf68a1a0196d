import uuid

import click

from quorumbus import times
from quorumbus.bus.base import Outgoing
from quorumbus.cli.arguments import json_value
from quorumbus.cli.connecting import Servers, run, server_options
from quorumbus.cli.event_file import read_events
from quorumbus.cli.terminal import safe
from quorumbus.cli.timeline import counted
from quorumbus.client import Client
from quorumbus.client.records import business_topic, event_record
from quorumbus.events.topics import Topics
from quorumbus.values import Json


@click.command()
@click.argument("file", required=False)
@click.option("--type", help="Of one event, in place of FILE.")
@click.option("--subject", help="The case's key, unless the definition has a `correlate`.")
@click.option("--data", type=json_value)
@click.option("--id", help="[default: a new one]")
@click.option("--source", help="[default: /quorumbus/cli]")
@click.option("--topic", help="[default: PREFIX.events]")
@server_options(redis=False)
def command(servers: Servers, file: str | None, topic: str | None, **members: Json) -> None:
    """Publish the CloudEvents in FILE (JSON Lines or a JSON batch; - for stdin), or one made from options.

    If any event is bad, none is published.
    """
    topics = Topics(servers.prefix)
    topic = business_topic(topic, topics)
    given = {name: value for name, value in members.items() if value is not None}
    if file and given:
        raise click.UsageError(f"give FILE or --{next(iter(given))}, not both")
    if file:
        records = [entry.record for entry in read_events(file, topics, topic=topic, commands=False)]
    elif "type" in given:
        made = {
            "id": str(uuid.uuid4()),
            "source": "/quorumbus/cli",
            "time": times.format_instant(times.now()),
        }
        records = [event_record({"specversion": "1.0"} | made | given, topic)]
    else:
        raise click.UsageError("give a FILE of events, or --type")
    run(_publish(servers, records))
    click.echo(safe(f"published {counted(len(records), 'event')} to {topic}"))


async def _publish(servers: Servers, records: list[Outgoing]) -> None:
    async with Client(servers.kafka, servers.prefix) as client:
        await client.send_records(records)
