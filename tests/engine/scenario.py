"""The scenarios in scenarios/*.yaml: data that any runner of the engine can be held to.

A scenario has a `name`, a `definition` (or `definitions`, by name), the keys of a simulation script
(`inputs` starts the case K by default), and what it expects. An item of case K is written ITEM, and one of
another case KEY:ITEM; `case` stands for the case itself.

    expect    item to its runs, separated by commas. A run is `1s..3s STATE reason`, `3s STATE reason` if it
              never started, or `1s.. RUNNING`. An item with no change is `PENDING`
    outputs   item to its last output
    errors    item to words in its last error
    causes    item to the item whose last change caused its own
    quorums   item to the numbers in its last change
    late      the items whose results came too late
    refused   words from each dead letter, in order; none by default
    calls     item to a list with, for each attempt, some fields of its request
    notices   item to a list with, for each event on the human tasks topic, some fields of its data
    counted   how often each of these things was counted
"""

from collections import defaultdict
from pathlib import Path

from quorumbus import values
from quorumbus.definition.yaml_reader import read_yaml
from quorumbus.events.outgoing import LATE_RESULT
from quorumbus.offline.script import DEFAULT_START
from quorumbus.times import format_duration, parse_instant

SCRIPT_KEYS = {"inputs", "work", "start", "until"}
KEYS = SCRIPT_KEYS | {"name", "definition", "definitions", "expect", "outputs", "errors", "causes", "quorums"}
KEYS |= {"late", "refused", "calls", "notices", "counted"}


def read_scenarios():
    files = sorted(Path(__file__).with_name("scenarios").glob("*.yaml"))
    return [Scenario(file.stem, data) for file in files for data in read_yaml(file).value]


class Scenario:
    def __init__(self, topic, data):
        assert data.keys() <= KEYS, data.keys() - KEYS
        self.name = f"{topic}: {data['name']}"
        self.data = data
        self.definitions = data.get("definitions") or {"example": data["definition"]}
        self.script = {key: data[key] for key in SCRIPT_KEYS & data.keys()}

    def check_states(self, events, timed=True):
        """Against the state topic, as JSON. On a real clock, pass `timed=False`."""
        changes = defaultdict(list)
        for event in events:
            if event["type"] != LATE_RESULT:
                changes[address(event["data"]["key"], event["data"].get("item", "case"))].append(event)
        start = parse_instant(self.script.get("start", DEFAULT_START))
        expected, seen = self.data["expect"], {}
        for name in expected:
            seen[name] = ", ".join(_runs(changes[name], start)) or "PENDING"
        assert (seen == expected) if timed else (_untimed(seen) == _untimed(expected)), (seen, expected)
        last = {name: history[-1] for name, history in changes.items() if history}
        for name, output in self.data.get("outputs", {}).items():
            assert values.same(last[name]["data"].get("output"), output), last[name]["data"]
        for name, words in self.data.get("errors", {}).items():
            assert words in last[name]["data"]["error"]["message"], last[name]["data"]
        for name, cause in self.data.get("causes", {}).items():
            assert last[name]["causationid"] == last[cause]["id"], name
        for name, numbers in self.data.get("quorums", {}).items():
            assert last[name]["data"].get("quorum") == numbers, last[name]["data"]

    def check_world(self, world):
        """All that it expects, against a CheckedWorld."""
        self.check_states(world.events)
        late = [address(e.data.key, e.data.item) for e in world.changes if e.type == LATE_RESULT]
        assert late == self.data.get("late", []), late
        reasons, refused = [refusal.reason for refusal in world.refusals], self.data.get("refused", [])
        assert len(reasons) == len(refused) and all(map(str.__contains__, reasons, refused)), reasons
        _check_fields(self.data.get("calls", {}), world.requests, "name")
        _check_fields(self.data.get("notices", {}), [event.data for event in world.human_tasks], "item")
        for name, count in self.data.get("counted", {}).items():
            assert world.counts.count(name) == count, world.counts


def address(key, item):
    return item if key == "K" else f"{key}:{item}"


def _runs(changes, start):
    begun = ""
    for event in changes:
        data, time = event["data"], format_duration(parse_instant(event["time"]) - start)
        if data["to"] == "RUNNING":
            begun = f"{time}.."
        else:
            yield f"{begun}{time} {data['to']} {data.get('reason', '')}".rstrip()
            begun = ""
    if begun:
        yield f"{begun} RUNNING"


def _untimed(runs):
    return {name: [word for word in text.split() if not word[0].isdigit()] for name, text in runs.items()}


def _check_fields(expected, records, naming):
    records = values.copy(records)
    for name, wanted in expected.items():
        found = [record for record in records if address(record["key"], record[naming]) == name]
        assert len(found) == len(wanted), (name, found)
        seen = [
            {field: one.get(field) for field in fields} for one, fields in zip(found, wanted, strict=True)
        ]
        assert values.same(seen, wanted), (name, seen)
