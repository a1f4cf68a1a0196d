"""Random definitions and scripts, judged from the state topic by a second reading of the quorum rule."""

from collections import defaultdict
from itertools import groupby

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.invariants import OPEN
from tests.engine.support import Player, play, play_every_way

EVENTS = ("e0", "e1", "e2")
RETRIES = (100, 200)
on_threshold = st.sampled_from(["KEEP", "CANCEL"])


def rarely():
    return st.sampled_from([False, False, False, True])


@st.composite
def bindings(draw, name, earlier):
    binding = {"name": name, "capability": "work", "on": {"scopeActivated": {}}}
    if event := draw(st.sampled_from([None, None, *EVENTS])):
        binding["on"] = {"cloudEvent": event}
    if event and draw(rarely()):
        del binding["capability"]
    elif draw(rarely()):
        binding["forEach"] = {"in": "[0, 1, 2]", "atLeast": draw(st.integers(1, 3))}
        binding["forEach"]["onThresholdReached"] = draw(on_threshold)
    if "capability" in binding and draw(rarely()):
        binding["timeout"] = "2s"
    if earlier and not draw(rarely()):
        members = draw(st.lists(st.sampled_from(earlier), min_size=1, max_size=4, unique=True))
        binding["requires"] = {
            "bindings": members,
            "atLeast": draw(st.integers(1, len(members))),
            "mandatory": members[: draw(rarely())],
            "onThresholdReached": draw(on_threshold),
        } | ({"timeout": "3s"} if draw(rarely()) else {})
    return binding


@st.composite
def definitions(draw):
    made, compounds, loose = [], [], []
    for number in range(draw(st.integers(2, 8))):
        made.append(draw(bindings(f"b{number}", [item["name"] for item in made + compounds])))
        loose.append(f"b{number}")
        if draw(rarely()):
            members, loose = loose[-3:], []
            compounds.append(
                {
                    "name": f"c{number}",
                    "scopedBindings": members,
                    "completionSemantics": draw(st.just("all") | st.integers(1, len(members))),
                    "onThresholdReached": draw(on_threshold),
                }
            )
    if draw(rarely()):
        made.append({"name": "limit", "capability": "deadline-enforcer", "on": {"schedule": {"every": "4s"}}})
    definition = {"bindings": draw(st.permutations(made)), "compounds": compounds}
    if draw(rarely()):
        definition["planningStrategy"] = "sequential"
    return definition | ({"timeout": "5s"} if draw(rarely()) else {})


@st.composite
def scripts(draw, definition):
    """Every event comes and all work ends, so the case must end too."""
    endings = st.sampled_from([{}, {}, {}, {"error": "down"}, {"error": "down"}, {"reject": "no"}])
    work = {}
    for binding in definition["bindings"]:
        for suffix in ("[0]", "[1]", "[2]") if "forEach" in binding else ("",):
            first = draw(endings) | {"takes": f"{draw(st.integers(1, 3))}s"}
            work[binding["name"] + suffix] = [first, {}] if "error" in first else first
    arrivals = draw(st.permutations(EVENTS)) + draw(st.lists(st.sampled_from(EVENTS), max_size=3))
    inputs = [{"start": {"key": "K"}}, *(arrival(draw(st.integers(0, 4)), event) for event in arrivals)]
    for time in RETRIES:
        inputs += [{"at": f"{time}s", "retry": {"key": "K"}}, *(arrival(time + 1, event) for event in EVENTS)]
    return {"inputs": inputs, "work": work, "until": "5m"}


def arrival(time, event):
    return {"at": f"{time}s", "event": {"type": event, "subject": "K", "id": event}}


class ByRun(Player):
    """A call that is cancelled as it starts may or may not be handed out, so calls cannot pick the entry."""

    def _calls_before(self, request):
        return request.run - 1


class Referee:
    def __init__(self, definition):
        self.bindings = {binding["name"]: binding for binding in definition["bindings"]}
        self.guards = {name: one["requires"] for name, one in self.bindings.items() if "requires" in one}
        self.quorums = dict(self.guards)
        self.compound_of = {}
        self.is_sequential = "planningStrategy" in definition
        for compound in definition["compounds"]:
            members, needed = compound["scopedBindings"], compound["completionSemantics"]
            self.compound_of |= dict.fromkeys(members, compound["name"])
            self.quorums[compound["name"]] = compound | {"bindings": members, "atLeast": needed}
            if needed == "all":
                named = [name for m in members for name in self.guards.get(m, {}).get("bindings", ())]
                self.quorums[compound["name"]] |= {"atLeast": len(members), "needOnlyEnd": named}
        for name, binding in self.bindings.items():
            if "forEach" in binding:
                self.quorums[f"{name}[]"] = binding["forEach"] | {
                    "bindings": [f"{name}[{n}]" for n in range(3)]
                }
        self.states = defaultdict(lambda: "PENDING")
        self.reasons = {}
        self.started = set()

    def verdict(self, name):
        quorum = self.quorums[name]
        if "scopedBindings" in quorum and self.states[name] == "COMPLETED":
            return "met"  # it stays so when a member that only had to end is retried
        still_open = {member for member in quorum["bindings"] if self.states[member] in OPEN}
        completed = {
            member
            for member in set(quorum["bindings"]) - still_open
            if self.states[member] == "COMPLETED" or member in quorum.get("needOnlyEnd", ())
        }
        mandatory = set(quorum.get("mandatory", ()))
        if len(completed) >= quorum["atLeast"] and mandatory <= completed:
            return "met"
        if len(completed | still_open) < quorum["atLeast"] or mandatory - completed - still_open:
            return "unreachable"
        return None

    def watch(self, change, later):
        if "item" not in change:
            if change["from"] == "FAULTED":  # whatever has a later run is PENDING again
                self.states |= {one["item"]: "PENDING" for one in later if "item" in one}
            self.states["case"] = change["to"]
            return
        name, to, reason = change["item"], change["to"], change.get("reason")
        if name != "limit":
            assert self.states[name] in OPEN and self.reasons.get(name) not in ("done", "rejected"), change
        own = f"{name}[]" if f"{name}[]" in self.quorums and change["from"] == "RUNNING" else name
        if to == "RUNNING" and name in self.bindings and name != "limit":
            assert name not in self.guards or self.verdict(name) == "met", change
            if name in self.compound_of and name not in self.started:
                assert self.states[self.compound_of[name]] == "RUNNING", change
            if self.is_sequential:
                assert "RUNNING" not in (self.states[other] for other in self.bindings), change
            self.started.add(name)
        if to == "COMPLETED" and own in self.quorums:
            assert self.verdict(own) == "met", change
        if reason == "quorum-unreachable":
            assert self.verdict(own) == "unreachable", change
        if reason == "quorum-met":
            assert self.is_unwanted(name), change
        self.states[name], self.reasons[name] = to, "done" if to == "COMPLETED" else reason

    def is_unwanted(self, member):
        owners = [name for name, quorum in self.quorums.items() if member in quorum["bindings"]]
        return any(
            self.quorums[name]["onThresholdReached"] == "CANCEL" and self.verdict(name) == "met"
            for name in owners
        ) and not any(
            name in self.guards and self.states[name] in OPEN and self.verdict(name) is None
            for name in owners
        )

    def check_at_rest(self):
        """Between two instants no cascade is left half done."""
        for name, quorum in self.quorums.items():
            state = self.states[name.removesuffix("[]")]
            if state == "RUNNING" or (state == "PENDING" and not name.endswith("[]")):
                assert self.verdict(name) != "unreachable", name
                assert self.verdict(name) != "met" or name in self.guards, name
                if self.verdict(name) == "met" and quorum["onThresholdReached"] == "CANCEL":
                    assert not [
                        m for m in quorum["bindings"] if self.states[m] in OPEN and self.is_unwanted(m)
                    ]


@settings(max_examples=250)
@given(st.data())
def test_no_gate_starts_early_nothing_happens_twice_and_every_cascade_ends(data):
    definition = data.draw(definitions())
    script = data.draw(scripts(definition))
    world = play_every_way(definition, script, ByRun)

    referee, changes = Referee(definition), [event["data"] for event in world.events]
    for _, instant in groupby(enumerate(world.events), key=lambda pair: pair[1]["time"]):
        for position, event in instant:
            referee.watch(event["data"], changes[position:])
        referee.check_at_rest()
    assert referee.states["case"] in ("COMPLETED", "FAULTED")

    keys = {(request.name, request.idempotency_key) for request in world.requests}
    assert len(keys) == len({name for name, _ in keys}) == len({key for _, key in keys})
    for request in world.requests:
        awaited = referee.bindings[request.name.partition("[")[0]]["on"].get("cloudEvent")
        assert (request.event or {}).get("type") == awaited


@settings(max_examples=50)
@given(st.data())
def test_duplicates_change_nothing(data):
    definition = data.draw(definitions())
    script = data.draw(scripts(definition)) | {"until": "99s"}
    firsts = {}
    for entry in sorted(script["inputs"][1:], key=lambda entry: int(entry["at"][:-1])):
        if "event" in entry:
            firsts.setdefault(entry["event"]["id"], entry)
    once = script | {"inputs": [script["inputs"][0], *firsts.values()]}
    assert play(definition, script).events == play(definition, once).events
