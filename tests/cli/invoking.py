import json
from pathlib import Path

from click.testing import CliRunner
from quorumbus.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "trade-settlement"


def quorumbus(*arguments, status=0, **options):
    """Runs a command in this process. An exception that would be a traceback fails the test."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def last_states(events):
    """By KEY:ITEM, or by KEY for a case."""
    changes = [event["data"] for event in events if "to" in event["data"]]
    return {":".join(filter(None, (data["key"], data.get("item")))): data["to"] for data in changes}


def event(type, subject="K", id=None, **members):
    identity = {"specversion": "1.0", "source": "/test", "id": id or f"{type}-{subject}"}
    return identity | {"type": type, "subject": subject} | members
