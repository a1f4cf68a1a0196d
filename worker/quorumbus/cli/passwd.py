import sys

import click

from quorumbus.console.users import User, check_names, user_line
from quorumbus.errors import SetupError


@click.command()
@click.argument("name")
@click.option(
    "--group", "groups", multiple=True, metavar="GROUP", help="For candidateGroups. May be repeated."
)
def command(name: str, groups: tuple[str, ...]) -> None:
    """Print a line for the console's users file, as in `quorumbus passwd u1 >> users`.

    It asks for the password, or without a terminal takes the first line of its input.
    """
    user = User(name, list(dict.fromkeys(groups)))
    check_names(user)
    if sys.stdin.isatty():
        password = click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        try:
            password = sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise SetupError("the password is not UTF-8") from None
    click.echo(user_line(user, password))
