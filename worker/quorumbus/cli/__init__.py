"""The `quorumbus` command. Each subcommand is a module, imported only when it is run."""

import gc
import io
import sys
from importlib import import_module
from typing import Any

import click

from quorumbus.errors import ServerError, SetupError

COMMANDS = {
    "worker": "Run an app on Kafka and Redis.",
    "run": "Run an app's real handlers on a file of events, with no server.",
    "simulate": "Play a script on a virtual clock.",
    "check": "Validate definitions and explore their orderings.",
    "dev": "Run an app and the console in one process, with no server.",
    "serve": "Serve the web console and take events over HTTP.",
    "work": "Serve an app's remote capabilities.",
    "publish": "Publish CloudEvents from a file or from options.",
    "watch": "Follow the state topic.",
    "start": "Start a case.",
    "cancel": "Cancel a case.",
    "signal": "Fire a signal in a case's steps.",
    "update": "Write keys into a case's context.",
    "vote": "Vote on a human task or an action gate.",
    "retry": "Reopen faulted cases.",
    "cases": "List cases.",
    "explain": "Say what a case waits for, or why it faulted.",
    "graph": "Draw a definition or a case.",
    "diff": "Compare two versions of a definition.",
    "dead-letters": "List or replay the inputs that could not be used.",
    "recover": "Resume partitions that stopped because Redis lost writes.",
    "passwd": "Make a line for the console's users file.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        from quorumbus.definition.problems import DefinitionError
        from quorumbus.events.incoming import BadEvent

        # Cases hold no reference cycles, so frequent collections would only walk them for nothing.
        gc.set_threshold(100_000, 20, 20)
        try:
            return super().invoke(ctx)
        except DefinitionError as error:
            click.echo(error, err=True)
            ctx.exit(2)
        except (SetupError, ServerError, BadEvent) as error:
            from quorumbus.cli.terminal import safe

            click.echo(f"quorumbus: {safe(str(error))}", err=True)
            ctx.exit(1 if isinstance(error, ServerError) else 2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="quorumbus")
def main() -> None:
    """Start work once M of N things are done, on CloudEvents that arrive in any order."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a key may not fit the terminal's encoding
