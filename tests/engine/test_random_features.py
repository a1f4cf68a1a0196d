"""Random graphs with every other feature mixed in: the invariants hold, and a crash changes nothing."""

from hypothesis import assume, given, settings
from hypothesis import strategies as st
from quorumbus.definition import DefinitionError

from tests.engine.support import by_case, plans_of, play
from tests.engine.test_random_graphs import EVENTS, definitions, rarely, scripts

CHILD = {"bindings": [{"name": "job", "capability": "work", "on": {"scopeActivated": {}}}]}
CONDITIONS = st.sampled_from([".n == 1", ".n != 1", ".errors", ".n + 1 > 1"])
TRIGGERS = st.sampled_from(
    [
        {"contextChange": {}},
        {"contextChange": {"filter": ".n + 1 > 1"}},
        {"schedule": {"every": "3s"}},
        {"schedule": {"at": ".due"}},
        {"cloudEvent": "e0"},
    ]
)
TARGETS = st.sampled_from(
    [
        {"subCase": {"name": "child"}},
        {"subCase": {"name": "child", "waitForCompletion": False}},
        {"humanTask": {"expiresIn": "3s"}},
        {"humanTask": {"quorum": {"instances": 2, "required": 1}}},
        {"steps": [{"step": "one", "action": "work"}, {"step": "two", "action": "work"}]},
        {"capability": "far", "retry": 2},
        {"capability": "gated"},
    ]
)
UPDATES = st.sampled_from([{"n": 1}, {"n": 2}, {"n": "text"}, {"due": "2027-01-04T09:00:04Z"}, {"due": 1}])


@st.composite
def mixed_definitions(draw):
    definition = draw(definitions())
    bindings, compounds = definition["bindings"], definition["compounds"]
    named = {name for one in bindings for name in one.get("requires", {}).get("bindings", ())}
    scoped = {name for compound in compounds for name in compound["scopedBindings"]}
    for binding in (one for one in bindings if one.get("capability") == "work"):
        if draw(st.booleans()):
            del binding["capability"]
            binding |= draw(TARGETS)
        if draw(rarely()):
            binding["when"] = draw(CONDITIONS)
        if draw(rarely()):
            binding["contextWrite"] = {"n": draw(st.integers(1, 2))}
        if draw(st.booleans()):
            binding["on"] = draw(TRIGGERS)
            if binding["name"] not in named and draw(st.booleans()):
                binding["repeatable"] = True
        if "repeatable" not in binding and binding["name"] not in scoped and draw(rarely()):
            binding["participation"] = "COMPANION"
        if "repeatable" not in binding and "subCase" in binding and draw(st.booleans()):
            binding["subCase"] = binding["subCase"] | {"groupId": "group", "requiredCount": 1}
    for compound in compounds:
        compound |= draw(st.dictionaries(st.sampled_from(["entryCondition", "exitCondition"]), CONDITIONS))
    return definition | {
        "timeout": "20s",
        "capabilities": [{"name": "far", "remote": True}],
        "actionGates": [{"actionType": "pay", "expiresIn": "3s"}],
    }


@st.composite
def interruptions(draw, names):
    vote = {"item": draw(st.sampled_from(names)), "voter": "u1"}
    vote["outcome"] = draw(st.sampled_from(["approve", "reject"]))
    choices = [
        {"update": {"key": "K", "data": draw(UPDATES)}},
        {"vote": {"key": "K", **vote}},
        {"event": {"type": draw(st.sampled_from(EVENTS)), "subject": "K"}},
        {"retry": {"key": "K"}},
    ]
    return draw(st.sampled_from(choices)) | {"at": f"{draw(st.integers(0, 8))}s"}


@settings(max_examples=100)
@given(st.data())
def test_a_case_that_is_stored_after_every_turn_does_the_same(data):
    definition = data.draw(mixed_definitions())
    try:
        plans = plans_of({"example": definition, "child": CHILD})
    except DefinitionError:
        assume(False)
    script = data.draw(scripts(definition))
    names = [binding["name"] for binding in definition["bindings"]]
    script["inputs"] += data.draw(st.lists(interruptions(names), max_size=8))
    for binding in definition["bindings"]:
        if binding.get("capability") == "gated":
            script["work"][binding["name"]] = [{"propose": {"type": "pay"}}, {"output": {"n": 1}}]
    script["work"]["job"] = {"takes": "2s"} | data.draw(st.sampled_from([{}, {"error": "down"}]))

    plain = play(plans, script)
    assert by_case(play(plans, script, "reloaded").events) == by_case(plain.events)
    assert not plain.running
    assert all(case.header.state != "RUNNING" for case in plain.cases.values())
    for mode in ("late-hops", "repeated-hops"):  # parents and children may race, so only the invariants
        play(plans, script, mode)
