"""Plays a definition and a script through the engine, in ways that must all give the same events.

plain          as `simulate` does
reloaded       each case is stored and loaded again after every turn, as if its worker had crashed
late-hops      hops wait until the clock moves, so that every other input of that instant overtakes them
repeated-hops  reloaded, and whatever cases send to the inbox is delivered twice
"""

import tempfile
from collections import defaultdict
from pathlib import Path

from quorumbus import values
from quorumbus.definition import load
from quorumbus.definition.yaml_reader import parse_yaml
from quorumbus.engine.case import Case
from quorumbus.engine.plan import Plan
from quorumbus.events.inputs import Hop, decode_input
from quorumbus.events.outgoing import LATE_RESULT
from quorumbus.offline.script import Script
from quorumbus.offline.simulation import Simulation
from quorumbus.offline.world import World
from quorumbus.times import parse_instant

from tests.engine.invariants import check_case, check_state_topic

MODES = ("plain", "reloaded", "late-hops", "repeated-hops")
START_K = [{"start": {"key": "K"}}]


def take_changes(case):
    """The fields that a commit would write, with their values, and those that it would delete."""
    fields, lines = case.take_changes()
    changes = dict(zip(fields, lines.splitlines(), strict=True))
    deletes = [field for field, text in changes.items() if text == b"null"]
    return {field: text for field, text in changes.items() if text != b"null"}, deletes


def plans_of(definitions):
    """From file stem to YAML text or its value. Commands go to the first."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{stem}.yaml") for stem in definitions]
        for file, definition in zip(files, definitions.values(), strict=True):
            file.write_bytes(
                definition.encode() if isinstance(definition, str) else values.encode(definition)
            )
        return [Plan(definition) for definition in load(files)]


def script_of(script):
    """From YAML text or its value. Without `inputs`, it starts the case K."""
    if isinstance(script, str):
        script = parse_yaml(script.encode(), "script").value
    return Script.model_validate({"inputs": START_K} | (script or {}))


class CheckedWorld(World):
    def __init__(self, plans, now, mode="plain"):
        super().__init__(plans, now)
        self.mode = mode
        self.stored = defaultdict(dict)
        self.held_hops = []
        self.requests = []
        """Every attempt that was handed out, in order."""
        self.remote = []
        """The events for remote workers."""
        self.counts = []

    @property
    def events(self):
        """The state topic, as JSON."""
        return values.copy(self.changes)

    def keep(self, case):
        if self.mode in ("reloaded", "repeated-hops"):
            fields = self.stored[case.source, case.header.uid]
            writes, deletes = take_changes(case)
            fields.update(writes)
            for field in deletes:
                fields.pop(field, None)
            case = Case.load(fields)
        check_case(self.catalog.versions[case.header.version], case)
        super().keep(case)

    def _absorb(self, case, effects):
        already = len(self.started)
        messages = [decode_input(values.encode(message)) for message in super()._absorb(case, effects)]
        self.requests += list(self.started)[already:]
        self.remote += [event for _, event in effects.tasks]
        self.counts += effects.counts
        if self.mode == "late-hops":
            self.held_hops += [message for message in messages if isinstance(message, Hop)]
            return [message for message in messages if not isinstance(message, Hop)]
        return messages * 2 if self.mode == "repeated-hops" else messages


class Player(Simulation):
    def _step(self):
        upcoming = self._upcoming()
        if self.world.held_hops and (upcoming is None or upcoming[0] > self.world.now):
            self.world.submit(self.world.held_hops.pop(0))
            return True
        return super()._step()


def play(definition, script=None, mode="plain", player=Player):
    """Gives the CheckedWorld at the end. `definition` is YAML text, its value, or a list from `plans_of`."""
    is_compiled = isinstance(definition, list) and isinstance(definition[0], Plan)
    plans = definition if is_compiled else plans_of({"example": definition})
    script = script_of(script)
    world = player(plans, script, CheckedWorld(plans, parse_instant(script.start), mode)).run()
    check_state_topic(world.events)
    return world


def play_every_way(definition, script=None, player=Player):
    """Gives the plain play, once all the others have agreed with it."""
    plain = play(definition, script, player=player)
    for mode in MODES[1:]:
        other = play(list(plain.catalog.current.values()), script, mode, player)
        if mode == "late-hops":
            assert story(other.events) == story(plain.events), mode
        else:
            assert by_case(other.events) == by_case(plain.events), mode
        if mode == "reloaded":
            assert _without_tokens(other.requests) == _without_tokens(plain.requests)
    return plain


def by_case(events):
    cases = defaultdict(list)
    for event in events:
        cases[event["source"]].append(event)
    return dict(cases)


def story(events):
    """Each case's changes and their causes, without ids: a straggler ahead of its hop adds a late result."""
    changes = {event["id"]: event["data"] for event in events}
    return {
        source: [
            (event["time"], event["data"], changes.get(event.get("causationid")), event.get("traceparent"))
            for event in of_case
            if event["type"] != LATE_RESULT
        ]
        for source, of_case in by_case(events).items()
    }


def _without_tokens(requests):
    return [request | {"token": None} for request in values.copy(requests)]
