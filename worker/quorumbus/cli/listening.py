"""What `serve` and `dev` share: where the console listens, and who may use it."""

from pathlib import Path

import click

from quorumbus.cli.connecting import Command, option
from quorumbus.cli.serving import Serving, comma_separated

_OPTIONS = [
    option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs --users-file."),
    option(
        "--port", type=click.IntRange(0, 65535), default=8080, show_default=True, help="0 takes a free one."
    ),
    option("--users-file", type=click.Path(path_type=Path), help="Lines from `quorumbus passwd`."),
    option(
        "--allowed-hosts",
        default="",
        metavar="A,B",
        callback=lambda _, __, text: comma_separated(text),
        help="The only names to answer to, besides loopback.",
    ),
]

CONSOLE_PROCESS = Serving(
    definitions=None, drain_timeout=5000, http=None, log_format="text", log_level="warning"
)


def console_options(command: Command) -> Command:
    for add in reversed(_OPTIONS):
        command = add(command)
    return command
