"""Runs the commands of the example's README as they are printed."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from quorumbus.offline.script import DEFAULT_START
from quorumbus.times import parse_instant

FOLDER = Path(__file__).parents[3] / "examples" / "strategies"
RUN, SIMULATE = re.findall(r"```sh\n(.*)\n```", (FOLDER / "README.md").read_text())


def last_changes(command):
    arguments = [sys.executable, "-m", *shlex.split(command), "--json"]
    printed = subprocess.run(arguments, cwd=FOLDER, capture_output=True, check=True).stdout
    events = map(json.loads, printed.splitlines())
    return {(e["data"]["key"], e["data"].get("item")): e["data"] | {"time": e["time"]} for e in events}


def by_item(command):
    return {item: change for (_, item), change in last_changes(command).items()}


def test_the_handlers_place_an_order():
    items = by_item(RUN)
    assert items["decide"]["output"] == {"buy": True, "total": 11, "unheard": []}
    assert (items["order"]["output"]["symbol"], items[None]["to"]) == ("ACME", "COMPLETED")


def test_a_strategy_that_fails_loses_its_say():
    items = by_item(RUN.replace(', "fairValue": 115', ""))
    assert items["decide"]["output"] == {"buy": False, "total": 3, "unheard": ["value"]}
    assert (items["order"]["to"], items[None]["to"]) == ("SKIPPED", "COMPLETED")


def test_the_script_shows_the_budget():
    seen = {
        address: (change["to"], (parse_instant(change["time"]) - parse_instant(DEFAULT_START)) / 1000)
        for address, change in last_changes(SIMULATE).items()
    }
    assert seen["on-time", "all-in"] == ("COMPLETED", 5)
    assert seen["one-stuck", "value"] == ("FAULTED", 20)
    assert seen["one-stuck", "order"] == ("COMPLETED", 22)
    assert seen["over-budget", "decide"] == seen["over-budget", None] == ("FAULTED", 30)
    assert seen["over-budget", "order"] == ("SKIPPED", 30)
