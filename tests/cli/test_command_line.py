import socket

import pytest
from quorumbus.cli import COMMANDS

from tests.cli.invoking import quorumbus


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_has_help(name):
    assert f" {name} [OPTIONS]" in quorumbus(name, "--help").stdout


@pytest.mark.parametrize(
    "command",
    [
        "publish --type t",
        "watch",
        "start d K",
        "cancel d K",
        "signal d K go",
        "update d K --data {}",
        "vote d K review --voter u1 --outcome approve",
        "dead-letters list",
        "dead-letters replay --all",
        "retry d",
    ],
)
def test_an_unreachable_server_gives_one_line_without_the_password(command, closed_port):
    settings = {
        "KAFKA": closed_port,
        "KAFKA_SECURITY_PROTOCOL": "SASL_PLAINTEXT",
        "KAFKA_USERNAME": "u1",
        "KAFKA_PASSWORD": "s3cret",
        "REDIS": f"redis://:s3cret@{closed_port}",
    }
    env = {f"QUORUMBUS_{name}": value for name, value in settings.items()}
    (line,) = quorumbus(*command.split(), env=env, status=1).output.splitlines()
    assert line.startswith("quorumbus: cannot reach") and closed_port in line and "s3cret" not in line


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("start d K --data [1]", "must be a JSON object"),
        ("start d K --data {a:1}", "not valid JSON"),
        ("publish", "give a FILE of events, or --type"),
        ("publish f --type t", "not both"),
        ("publish absent.jsonl", "absent.jsonl: cannot be read"),
        ("publish --type quorumbus.vote", "is reserved"),
        ("publish --type t --topic quorumbus.votes", "takes no business events"),
        ("retry d --since yesterday", "neither a duration"),
        ("dead-letters replay", "or --all"),
    ],
)
def test_bad_arguments_are_refused_before_connecting(command, message, closed_port):
    assert message in quorumbus(*command.split(), "--kafka", closed_port, status=2).stderr
