import base64
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from functools import wraps
from typing import Any

import click

from quorumbus import times, values
from quorumbus.cli.arguments import when
from quorumbus.cli.connecting import Command, Servers, run, server_options
from quorumbus.cli.terminal import safe
from quorumbus.client import Client
from quorumbus.client.replays import NotReplayable, replay_record
from quorumbus.errors import SetupError
from quorumbus.runtime.dead_letters import DeadLetter
from quorumbus.values import JsonObject

_WHAT_REPLAY_DOES = (
    "A case judges a replay afresh if it had refused it, and drops it if it has counted that id: "
    "to change what was counted, publish a new id. One that is refused again is a new dead letter."
)


@dataclass(frozen=True)
class Choice:
    positions: tuple[str, ...]
    since: int | None
    reason: str | None
    topic: str | None
    definition: str | None
    key: str | None

    def takes(self, letter: DeadLetter) -> bool:
        return (
            (not self.positions or letter.position in self.positions)
            and letter.time >= (self.since or 0)
            and (self.reason or "").casefold() in letter.reason.casefold()
            and self.topic in (None, letter.origin.topic)
            and self.definition in (None, letter.definition)
            and self.key in (None, letter.key)
        )

    async def letters(self, client: Client) -> AsyncIterator[DeadLetter]:
        """Only those that are there now, since a replay can add more."""
        topic = client.topics.dead_letters
        ends = {place.partition: end for place, end in (await client.offsets(topic, end=True)).items()}
        async with aclosing(client.bus.read(await client.offsets(topic, end=False), follow=False)) as batches:
            async for records in batches:
                for record in records:
                    if record.offset < ends[record.partition] and self.takes(letter := DeadLetter.of(record)):
                        yield letter


def _choosing(function: Command) -> Callable[..., None]:
    @click.argument("positions", metavar="[POSITION]...", nargs=-1)
    @click.option("--since", type=when, help="2h, or a timestamp.")
    @click.option("--reason", help="Text that the reason holds.")
    @click.option("--topic", help="Where it came from.")
    @click.option("--definition", help="Of the case that refused it.")
    @click.option("--key", help="Of the case that refused it.")
    @wraps(function)
    def with_choice(**given: Any) -> None:
        choice = Choice(**{name: given.pop(name) for name in Choice.__annotations__})
        function(choice=choice, **given)

    return with_choice


@click.group()
def command() -> None:
    """List or replay the inputs that could not be used."""


@command.command("list")
@_choosing
@click.option("--json", "as_json", is_flag=True, help="One object a line, with the record itself.")
@server_options(redis=False)
def list_letters(servers: Servers, choice: Choice, as_json: bool) -> None:
    """Show each dead letter's position, time, origin and reason."""

    async def show() -> int:
        count = 0
        async with Client(servers.kafka, servers.prefix) as client:
            async for letter in choice.letters(client):
                click.echo(values.encode(_as_json(letter)) if as_json else _line(letter))
                count += 1
        return count

    if not run(show()):
        click.echo("no dead letters", err=True)


@command.command(epilog=_WHAT_REPLAY_DOES)
@_choosing
@click.option("--all", "everything", is_flag=True, help="Needed if nothing else chooses.")
@click.option("--dry-run", is_flag=True, help="List them, and send nothing.")
@server_options(redis=False)
def replay(servers: Servers, choice: Choice, everything: bool, dry_run: bool) -> None:
    """Send dead letters again, unchanged, to the topics that they came from.

    Commands, votes and results are sent only if a POSITION or --topic asks for them.
    """
    if not (everything or any(vars(choice).values())):
        raise click.UsageError("give a POSITION from `dead-letters list`, a filter, or --all")
    sent, skipped = run(_replay(servers, choice, dry_run))
    click.echo(f"{'would replay' if dry_run else 'replayed'} {sent:,}, skipped {skipped:,}", err=True)
    if sent:
        click.echo(_WHAT_REPLAY_DOES, err=True)
    if skipped and choice.positions:
        raise SystemExit(1)


async def _replay(servers: Servers, choice: Choice, dry_run: bool) -> tuple[int, int]:
    sent = skipped = 0
    async with Client(servers.kafka, servers.prefix) as client:
        if choice.positions:
            found = {letter.position async for letter in choice.letters(client)}
            if missing := [position for position in choice.positions if position not in found]:
                raise SetupError(f"no such dead letter: {', '.join(missing)}; see `dead-letters list`")
        async for letter in choice.letters(client):
            try:
                record = replay_record(letter, client.topics, bool(choice.positions or choice.topic))
                if not dry_run:
                    await client.send_records([record])
            except (NotReplayable, SetupError) as error:
                skipped += 1
                click.echo(safe(f"skipped {letter.position}: {error}"), err=True)
            else:
                sent += 1
                click.echo(_line(letter))
    return sent, skipped


def _line(letter: DeadLetter) -> str:
    case = f"{letter.definition} {letter.key}: " if letter.definition else ""
    time = times.format_instant(letter.time)
    return safe(f"{letter.position:8}  {time}  {letter.origin.topic}  {case}{letter.reason}")


def _as_json(letter: DeadLetter) -> JsonObject:
    origin = letter.origin
    record = {"topic": origin.topic, "partition": origin.partition, "offset": origin.offset}
    headers = [{"name": name} | _bytes("value", value) for name, value in origin.headers]
    return {
        "position": letter.position,
        "time": times.format_instant(letter.time),
        "reason": letter.reason,
        "definition": letter.definition,
        "key": letter.key,
        "cut": letter.cut,
        "record": record | _bytes("key", origin.key) | _bytes("value", origin.value) | {"headers": headers},
    }


def _bytes(name: str, raw: bytes | None) -> JsonObject:
    try:
        return {name: None if raw is None else raw.decode()}
    except UnicodeDecodeError:
        return {f"{name}_base64": base64.b64encode(raw or b"").decode()}
